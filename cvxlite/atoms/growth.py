"""Further convex atoms with one value for each entry."""

from typing import Any

import numpy as np

from ..expression.linear import NONNEGATIVE, Bounds, Context, sign_of
from ..expression.node import Expr, Operand
from ..expression.operators import conform
from ..solvers.affine import Affine
from ..solvers.functions import Piecewise
from ..solvers.functions.curves import require_exp, require_mean
from .base import BY_SIGN, DECREASING, INCREASING, Atom, below_zero, normal_axis, require_nonnegative
from .data import nonnegative
from .registry import function

__all__ = ["cummax", "scaled_huber", "xexp"]


class XExp(Atom):
    name, range = "xexp", NONNEGATIVE

    def __init__(self, arg: Expr) -> None:
        super().__init__((arg,), arg.shape)

    def evaluate(self, *values: Any) -> Any:
        inside = np.where(values[0] >= 0, values[0], np.nan if self.is_constant else 0.0)
        return inside * np.exp(inside)

    def violation(self, *values: Any) -> float:
        return below_zero(values[0])

    def monotonicity(self, context: Context, position: int) -> int:
        # The domain of a convex argument that can be negative need not be convex.
        return int(sign_of(context.bounds(self.args[0])) > 0)

    def graph(self, context: Context) -> Affine:
        # x exp(x) = x exp(x² / x), the perspective of exp at x².
        x, squares, bound = context.affine(self.args[0]), context.variable(self.size), context.variable(self.size)
        require_mean(context, 0.5, squares, Affine.constant(1.0, self.size), x)
        require_exp(context, squares, x, bound)
        return bound


class CumMax(Atom):
    name, trend = "cummax", (INCREASING,)

    def __init__(self, arg: Expr, axis: int | None) -> None:
        self.axis = normal_axis(arg, axis) or 0
        super().__init__((arg,), arg.shape or (1,))
        self.options = (axis,)

    def evaluate(self, *values: Any) -> Any:
        return np.maximum.accumulate(np.atleast_1d(values[0]), axis=self.axis)

    def bounds(self, context: Context) -> Bounds:
        return context.bounds(self.args[0])

    def graph(self, context: Context) -> Affine:
        bound = context.variable(self.size)
        require_nonnegative(context, bound - context.affine(self.args[0]))
        places = np.moveaxis(np.arange(self.size).reshape(self.shape), self.axis, 0)
        if len(places) > 1:
            require_nonnegative(context, bound.take(places[1:].ravel()) - bound.take(places[:-1].ravel()))
        return bound


class ScaledHuber(Atom):
    name, trend, range = "scaled_huber", (BY_SIGN, DECREASING), NONNEGATIVE

    def __init__(self, x: Expr, scale: Expr, knot: Expr) -> None:
        super().__init__(*conform((x, scale, knot), "combine"))

    def evaluate(self, *values: Any) -> Any:
        size, scale, knot = np.abs(values[0]), np.maximum(values[1], 0), values[2]
        return np.where(size < knot * scale, size * size / (2 * scale), knot * (size - knot * scale / 2))

    def violation(self, *values: Any) -> float:
        return below_zero(values[1])

    def graph(self, context: Context) -> Affine:
        # The least of inlier² / (2 scale) + knot |x - inlier|.
        x, scale = (context.affine(arg).repeated(self.size) for arg in self.args[:2])
        inlier, squares = context.variable(self.size), context.variable(self.size)
        require_mean(context, 0.5, squares * 2.0, scale, inlier)
        return squares + Piecewise.absolute(self.size, 1.0).graph(context, x - inlier) * context.entries(self.args[2])


@function("entrywise")
def xexp(x: Operand) -> Expr:
    """x exp(x), on x ≥ 0."""
    return XExp(x)


@function("entrywise")
def cummax(x: Operand, *, axis: int | None = None) -> Expr:
    """Running maxima; of a matrix, down its columns unless an axis is given."""
    return CumMax(x, axis)


@function("entrywise", example="scaled_huber(x[1:], x[0], 0.7)")
def scaled_huber(x: Operand, scale: Operand, tau: Operand) -> Expr:
    """scale × huber(x / scale, 0, tau) for each entry, on scale ≥ 0. It is convex in x and scale together."""
    return ScaledHuber(x, scale, nonnegative(tau, "tau of scaled_huber"))
