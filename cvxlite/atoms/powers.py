"""Powers, and the atoms whose conic forms are geometric means."""

from typing import Any

import numpy as np

from ..errors import Error
from ..expression.linear import ANYWHERE, NONNEGATIVE, Bounds, Context, sign_of
from ..expression.node import ATOM, POWER, Expr, Operand, Show, describe_shape
from ..expression.operators import conform
from ..solvers.affine import Affine, stack
from ..solvers.arrays import Entries
from ..solvers.functions import Piecewise, PowerCurve, SecondOrder, Smooth
from ..solvers.functions.curves import require_mean
from .base import (
    BY_SIGN,
    CONCAVE,
    CONVEX,
    DECREASING,
    INCREASING,
    Atom,
    Entrywise,
    Part,
    below_zero,
    require_nonnegative,
)
from .checks import nonnegative
from .registry import function

__all__ = ["geo_mean", "inv_pos", "quad_over_lin", "scaled_huber", "sqrt"]


class _Power(Entrywise):
    binding, takes_slope, range = POWER, True, NONNEGATIVE

    def __init__(self, base: Expr, exponent: float) -> None:
        super().__init__(base)
        self.exponent = exponent
        self.options = (exponent,)

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return [(Smooth(u.rows, PowerCurve(self.exponent), weights), u)]

    def spelled(self, show: Show) -> str:
        return f"{show(self.args[0], ATOM)}^{self.exponent:g}"


class AbsPower(_Power):
    """|x|^p for p > 1."""

    name, trend = "abs_power", (BY_SIGN,)

    def evaluate(self, *values: Any) -> Any:
        return np.abs(values[0]) ** self.exponent


class RealPower(_Power):
    """x^p on x ≥ 0, or on x > 0 for a negative p."""

    name = "power"

    def evaluate(self, *values: Any) -> Any:
        if self.is_constant:
            return np.where(values[0] >= 0, np.abs(values[0]) ** self.exponent, np.nan)[()]
        return np.maximum(values[0], 0) ** self.exponent

    def violation(self, *values: Any) -> float:
        return below_zero(values[0])

    def curvature(self, context: Context) -> int:
        return CONCAVE if 0 < self.exponent < 1 else CONVEX

    def monotonicity(self, context: Context, position: int) -> int:
        if self.exponent > 1:
            # The domain of a convex base that can be negative need not be convex.
            return int(sign_of(context.bounds(self.args[0])) > 0)
        return INCREASING if self.exponent > 0 else DECREASING

    def domain(self, context: Context) -> int:
        return int(self.exponent < 1 or sign_of(context.bounds(self.args[0])) <= 0)

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        parts = super().functions(context, u, weights)
        return [*parts, (Piecewise.nonnegative(u.rows), u)] if self.exponent > 1 and self.domain(context) else parts


class IntegerPower(_Power):
    """x^p for an odd p > 1 or a negative whole p, whose curvature depends on the known sign of x."""

    name, takes_slope = "power", False

    def evaluate(self, *values: Any) -> Any:
        return values[0] ** self.exponent

    def violation(self, *values: Any) -> float:
        return np.inf if self.exponent < 0 and not np.all(values[0]) else 0.0

    def _side(self, context: Context) -> int:
        return sign_of(context.bounds(self.args[0]))

    def curvature(self, context: Context) -> int:
        return self._side(context) if self.exponent % 2 else abs(self._side(context))

    def monotonicity(self, context: Context, position: int) -> int:
        return int(np.sign(self.exponent)) * (1 if self.exponent % 2 else self._side(context))

    def bounds(self, context: Context) -> Bounds:
        side = self._side(context) if self.exponent % 2 else 1
        return NONNEGATIVE if side > 0 else (-np.inf, 0.0) if side else ANYWHERE

    def domain(self, context: Context) -> int:
        return self._side(context) if self.exponent < 0 else 0

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return super().functions(context, u * float(self.domain(context) or 1), weights)


class Divisor(IntegerPower):
    """1 / t in x² / t or log(x / t). As in `quad_over_lin` and `rel_entr`, t may be zero where x is."""

    def violation(self, *values: Any) -> float:
        return 0.0


class GeoMean(Atom):
    name, bend, trend, range = "geo_mean", CONCAVE, (INCREASING,), NONNEGATIVE

    def __init__(self, arg: Expr) -> None:
        super().__init__((arg,), ())

    def evaluate(self, *values: Any) -> Any:
        return np.exp(np.mean(np.log(values[0] if self.is_constant else np.maximum(values[0], 0))))

    def violation(self, *values: Any) -> float:
        return below_zero(values[0])

    def graph(self, context: Context) -> Affine:
        level = context.affine(self.args[0])
        if level.rows == 1:
            require_nonnegative(context, level)
            return level
        # Padding with the mean itself gives a binary tree of second-order cones.
        bound = context.variable(1)
        padding = (1 << (level.rows - 1).bit_length()) - level.rows
        level = stack([level, bound.repeated(padding)]) if padding else level
        while level.rows > 1:
            means = context.variable(level.rows // 2) if level.rows > 2 else bound
            require_mean(context, 0.5, level.take(range(0, level.rows, 2)), level.take(range(1, level.rows, 2)), means)
            level = means
        return bound


class QuadOverLin(Atom):
    name, trend, range = "quad_over_lin", (BY_SIGN, DECREASING), NONNEGATIVE

    def __init__(self, x: Expr, y: Expr) -> None:
        if y.size != 1:
            raise Error(f"quad_over_lin divides by a scalar, but {y} is {describe_shape(y.shape)}")
        super().__init__((x, y), ())

    def evaluate(self, *values: Any) -> Any:
        squares = np.sum(np.square(values[0]))
        return squares / np.maximum(np.sum(values[1]), 0) if squares else squares

    def violation(self, *values: Any) -> float:
        return below_zero(values[1])

    def graph(self, context: Context) -> Affine:
        bound = context.variable(1)
        x, y = map(context.affine, self.args)
        context.require(SecondOrder(np.array([x.rows + 2]), rotated=True), stack([bound * 0.5, y, x]))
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
def sqrt(x: Operand) -> Expr:
    """The square root, on x ≥ 0."""
    return RealPower(x, 0.5)


@function("entrywise")
def inv_pos(x: Operand) -> Expr:
    """1 / x, on x > 0."""
    return RealPower(x, -1.0)


@function("entrywise", example="scaled_huber(x[1:], x[0], 0.7)")
def scaled_huber(x: Operand, scale: Operand, tau: Operand) -> Expr:
    """scale × huber(x / scale, 0, tau) for each entry, on scale ≥ 0. It is convex in x and scale together."""
    return ScaledHuber(x, scale, nonnegative(tau, "tau of scaled_huber"))


@function("scalar")
def geo_mean(x: Operand) -> Expr:
    """The geometric mean of the entries, on x ≥ 0."""
    return GeoMean(x)


@function("scalar", example="quad_over_lin(x[1:], x[0])")
def quad_over_lin(x: Operand, y: Operand) -> Expr:
    """sum_squares(x) / y, on y > 0 and at x = 0, y = 0."""
    return QuadOverLin(x, y)
