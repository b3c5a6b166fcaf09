"""Sums, and the operations that lowering rewrites: quotients, powers and abs()."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...solvers.affine import Affine, total
from ...solvers.arrays import Entries
from ..linear import Bounds, Context, Linear
from ..node import ATOM, POWER, PRODUCT, SUM, Expr, Show
from ..values import dense_if_sparse
from .broadcasting import conform, summed_for


class Add(Linear):
    takes_sparse = True

    def __init__(self, terms: Sequence[Expr], signs: tuple[float, ...]) -> None:
        super().__init__(*conform(terms, "add"))
        self.signs = signs
        self.options = (signs,)
        self.binding = SUM if len(signs) > 1 else PRODUCT

    def rebuilt(self, args: Sequence[Expr]) -> Expr:
        return Add(args, self.signs)

    def evaluate(self, *values: Any) -> Any:
        terms = values if all(map(sp.issparse, values)) else list(map(dense_if_sparse, values))
        result = terms[0] if self.signs[0] > 0 else -terms[0]
        for sign, term in zip(self.signs[1:], terms[1:], strict=True):
            result = result + term if sign > 0 else result - term
        return result

    def apply(self, context: Context, *operands: Affine) -> Affine:
        variable = iter(operands)
        return total(
            [
                (Affine(self.size, (), context.entries(arg)) if arg.is_constant else next(variable).repeated(self.size))
                * sign
                for arg, sign in zip(self.args, self.signs, strict=True)
            ]
        )

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        pairs = zip(self.args, self.signs, strict=True)
        return [(arg, summed_for(arg, self, weights if sign > 0 else -weights)) for arg, sign in pairs]

    def monotonicity(self, context: Context, position: int) -> int:
        return int(self.signs[position])

    def bounds(self, context: Context) -> Bounds:
        ends = [
            sorted(sign * end for end in context.bounds(arg)) for arg, sign in zip(self.args, self.signs, strict=True)
        ]
        return sum(low for low, _ in ends), sum(high for _, high in ends)

    def spelled(self, show: Show) -> str:
        head = show(self.args[0], SUM) if self.signs[0] > 0 else "-" + show(self.args[0], PRODUCT)
        rest = zip(self.args[1:], self.signs[1:], strict=True)
        words = [f" + {show(arg, SUM)}" if sign > 0 else f" - {show(arg, PRODUCT)}" for arg, sign in rest]
        return head + "".join(" - " + word[4:] if word.startswith(" + -") else word for word in words)


def is_negation(node: Expr) -> bool:
    """Whether the node is minus its one argument."""
    return isinstance(node, Add) and node.signs == (-1.0,)


def without_sign(node: Expr) -> tuple[Expr, float]:
    """u and ±1, from a node that is u or -u."""
    return (node.args[0], -1.0) if is_negation(node) else (node, 1.0)


class Divide(Expr):
    """Entry by entry. Lowering turns it into a product."""

    binding, takes_sparse = PRODUCT, True

    def __init__(self, left: Expr, right: Expr) -> None:
        super().__init__(*conform((left, right), "divide"))

    def evaluate(self, *values: Any) -> Any:
        left, right = values
        return (dense_if_sparse(left) if right.shape else left) / dense_if_sparse(right)

    def spelled(self, show: Show) -> str:
        left, right = self.args
        return f"{show(left, PRODUCT)}{' ./ ' if right.shape else '/'}{show(right, POWER)}"


class Raise(Expr):
    """The entrywise power as written. Lowering picks the atom."""

    binding = POWER

    def __init__(self, base: Expr, exponent: Expr) -> None:
        super().__init__(*conform((base, exponent), "raise"))

    def evaluate(self, *values: Any) -> Any:
        return values[0] ** values[1]

    def spelled(self, show: Show) -> str:
        return f"{show(self.args[0], ATOM)}^{show(self.args[1], ATOM)}"


class Magnitude(Expr):
    """Python's abs(), which lowering turns into the atom."""

    def __init__(self, arg: Expr) -> None:
        super().__init__((arg,), arg.shape)

    def evaluate(self, *values: Any) -> Any:
        return np.abs(values[0])

    def spelled(self, show: Show) -> str:
        return f"abs({show(self.args[0], SUM)})"
