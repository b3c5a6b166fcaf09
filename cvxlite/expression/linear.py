"""Nodes that are linear in their variable arguments, and what they ask of the binder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ..solvers.affine import Affine
from ..solvers.arrays import Entries, dense
from ..solvers.blocks import Block
from .node import Expr, Shape

if TYPE_CHECKING:
    from ..solvers.functions import Function

Bounds = tuple[float, float]
"""An interval that holds every entry on the feasible set."""
ANYWHERE: Bounds = (-np.inf, np.inf)
NONNEGATIVE: Bounds = (0.0, np.inf)


class Context(Protocol):
    """The binder, as nodes see it."""

    def constant(self, node: Expr) -> Any:
        """The finite value of a constant node."""

    def entries(self, node: Expr) -> Entries:
        """The same as a float or a row-major vector."""

    def block(self, node: Expr) -> Block:
        """The same as a block, for a matrix."""

    def bounds(self, node: Expr) -> Bounds: ...

    def affine(self, node: Expr) -> Affine:
        """The node, row-major, with each nonlinear atom replaced by its bound."""

    def variable(self, size: int) -> Affine: ...

    def require(self, cone: Function, argument: Affine) -> None: ...


def sign_of(bounds: Bounds) -> int:
    return 1 if bounds[0] >= 0 else -1 if bounds[1] <= 0 else 0


def hull(intervals: Sequence[Bounds]) -> Bounds:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def signed(bounds: Bounds) -> Bounds:
    """What is left of the bounds after summing an unknown number of entries."""
    return 0.0 if bounds[0] >= 0 else -np.inf, 0.0 if bounds[1] <= 0 else np.inf


class Linear(Expr):
    def __init__(self, args: Sequence[Expr], shape: Shape) -> None:
        super().__init__(args, shape)
        self.is_affine = self.is_constant or (self.is_linear and all(arg.is_affine for arg in args))

    @property
    def is_linear(self) -> bool:
        """A product is not, when both factors hold variables."""
        return True

    def apply(self, context: Context, *operands: Affine) -> Affine:
        """The operation on its arguments that are not constant."""
        raise NotImplementedError

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        """The adjoint: weights on the arguments whose weighted sum equals that of the node."""
        (arg,) = (arg for arg in self.args if not arg.is_constant)
        row = self.apply(context, Affine.variable(0, arg.size)).sum(weights)
        return [(arg, dense(row.linear_map(arg.size).matrix())[0])]

    def monotonicity(self, context: Context, position: int) -> int:
        """1 if the node rises with that argument, -1 if it falls, else 0."""
        return 1

    def bounds(self, context: Context) -> Bounds:
        return hull([context.bounds(arg) for arg in self.args])
