"""Nodes that only move entries: transposes, reshapes and stacks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...errors import Error
from ...solvers.affine import Affine, stack
from ...solvers.arrays import Entries, Indices
from ..linear import Context, Linear
from ..node import ATOM, SUM, Expr, Shape, Show, describe_shape


class Gather(Linear):
    """Each entry is one entry of the argument."""

    takes_sparse = True

    @cached_property
    def positions(self) -> Indices | range:
        """The row-major position in the argument of each entry."""
        (arg,) = self.args
        return np.ravel(self.evaluate(np.arange(arg.size).reshape(arg.shape)))

    def apply(self, context: Context, *operands: Affine) -> Affine:
        return operands[0].take(self.positions)


class Transpose(Gather):
    def __init__(self, arg: Expr) -> None:
        super().__init__((arg,), arg.shape[::-1])

    def evaluate(self, *values: Any) -> Any:
        return values[0].T

    def spelled(self, show: Show) -> str:
        return f"{show(self.args[0], ATOM)}'"


class Reshape(Linear):
    """Row-major."""

    def __init__(self, arg: Expr, shape: Shape) -> None:
        super().__init__((arg,), shape)
        self.options = (shape,)
        if self.size != arg.size:
            raise Error(f"cannot reshape {arg}, {describe_shape(arg.shape)}, into {describe_shape(shape)}")

    def rebuilt(self, args: Sequence[Expr]) -> Expr:
        return Reshape(args[0], (args[0].size,) if self.ndim == 1 else self.shape)

    def evaluate(self, *values: Any) -> Any:
        return np.reshape(values[0], self.shape)[()]

    def apply(self, context: Context, *operands: Affine) -> Affine:
        return operands[0]

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        return [(self.args[0], weights)]

    def spelled(self, show: Show) -> str:
        return show(self.args[0], ATOM)


class Concatenate(Linear):
    """Vectors end to end, or matrices along an axis."""

    takes_sparse = True

    def __init__(self, parts: Sequence[Expr], axis: int) -> None:
        for part in parts:
            if part.ndim == 2 and part.shape[1 - axis] != parts[0].shape[1 - axis]:
                first = f"{parts[0]}, {describe_shape(parts[0].shape)}"
                raise Error(f"cannot stack {first}, and {part}, {describe_shape(part.shape)}")
        shape = list(parts[0].shape) or [1]
        shape[axis] = sum(part.shape[axis] if part.shape else 1 for part in parts)
        super().__init__(parts, tuple(shape))
        self.axis = axis
        self.options = (axis,)

    def rebuilt(self, args: Sequence[Expr]) -> Expr:
        return Concatenate(args, self.axis)

    def evaluate(self, *values: Any) -> Any:
        if any(map(sp.issparse, values)):
            return (sp.hstack if self.axis else sp.vstack)([sp.csr_array(value) for value in values], format="csr")
        return np.concatenate([np.atleast_1d(value) for value in values], axis=self.axis)

    @cached_property
    def _sources(self) -> Indices:
        """The position of each entry among those of the parts, one part after another."""
        ends = np.cumsum([arg.size for arg in self.args])
        numbered = (np.arange(end - arg.size, end).reshape(arg.shape) for arg, end in zip(self.args, ends, strict=True))
        return self.evaluate(*numbered).ravel()

    def apply(self, context: Context, *operands: Affine) -> Affine:
        variable = iter(operands)
        parts = [Affine(arg.size, (), context.entries(arg)) if arg.is_constant else next(variable) for arg in self.args]
        return stack(parts).take(self._sources) if self.axis else stack(parts)

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        if not isinstance(weights, np.ndarray):
            return [(arg, weights) for arg in self.args]
        by_part = np.empty(self.size)
        by_part[self._sources] = weights
        return list(zip(self.args, np.split(by_part, np.cumsum([arg.size for arg in self.args])[:-1]), strict=True))

    def spelled(self, show: Show) -> str:
        return f"[{', '.join(show(arg, SUM) for arg in self.args)}]"


def literal(items: Sequence[Expr]) -> Expr:
    """[a, b] of scalars is a vector, and of equally long vectors a matrix with those rows."""
    if all(not item.shape for item in items):
        return Concatenate(items, 0)
    if any(item.ndim != 1 for item in items):
        shapes = ", ".join(sorted({describe_shape(item.shape) for item in items}))
        raise Error(f"a list holds scalars, or rows of one length, not {shapes}: join blocks with hstack and vstack")
    return Concatenate([Reshape(item, (1, item.size)) for item in items], 0)
