"""Atoms made of exponentials and logarithms."""

import math
from typing import Any, ClassVar

import numpy as np

from ..expression.linear import NONNEGATIVE, Bounds, Context, sign_of
from ..expression.node import Expr, Operand
from ..expression.operators import conform
from ..solvers import functions
from ..solvers.affine import Affine
from ..solvers.arrays import Entries
from ..solvers.functions.curves import require_exp, require_mean
from .base import CONCAVE, DECREASING, INCREASING, NEITHER, Atom, Entrywise, Part, Reduction, below_zero
from .data import Computed
from .registry import function

__all__ = ["entr", "exp", "kl_div", "log", "log1p", "log_sum_exp", "rel_entr", "softplus", "xexp"]


class CurveAtom(Entrywise):
    """A strictly convex curve, or its negative if the atom is concave."""

    curve: ClassVar[functions.Curve]
    takes_slope = True

    def evaluate(self, *values: Any) -> Any:
        return self.bend * self.curve.value(np.clip(values[0], *self.curve.domain))

    def violation(self, *values: Any) -> float:
        return below_zero(values[0]) if self.curve.domain[0] == 0 else 0.0

    def domain(self, context: Context) -> int:
        return int(self.curve.domain[0] == 0)

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return [(functions.Smooth(u.rows, self.curve, weights), u)]

    def bounds(self, context: Context) -> Bounds:
        if self.trend != (INCREASING,):
            return self.range
        with np.errstate(all="ignore"):
            low, high = self.evaluate(np.array(context.bounds(self.args[0])))
        return float(low), float(high)


class Exp(CurveAtom):
    name, trend, curve = "exp", (INCREASING,), functions.Exp()


class Softplus(CurveAtom):
    name, trend, curve = "softplus", (INCREASING,), functions.Softplus()


class Log(CurveAtom):
    name, bend, trend, curve = "log", CONCAVE, (INCREASING,), functions.NegLog()

    def evaluate(self, *values: Any) -> Any:
        return np.log(values[0]) if self.is_constant else super().evaluate(*values)


class Entr(CurveAtom):
    name, bend, curve, range = "entr", CONCAVE, functions.XLogX(), (-np.inf, 1 / math.e)

    def evaluate(self, *values: Any) -> Any:
        return -self.curve.value(values[0]) if self.is_constant else super().evaluate(*values)


class RelEntr(Atom):
    name, trend = "rel_entr", (NEITHER, DECREASING)

    def __init__(self, x: Expr, y: Expr) -> None:
        super().__init__(*conform((x, y), "combine"))

    def evaluate(self, *values: Any) -> Any:
        x, y = values if self.is_constant else (np.maximum(value, 0) for value in values)
        return np.where((x == 0) & (y >= 0), 0.0, x * (np.log(x) - np.log(y)))

    def violation(self, *values: Any) -> float:
        return max(map(below_zero, values))

    def graph(self, context: Context) -> Affine:
        bound = context.variable(self.size)
        x, y = (context.affine(arg).repeated(self.size) for arg in self.args)
        require_exp(context, -bound, x, y)
        return bound


class LogSumExp(Reduction):
    name, trend = "log_sum_exp", (INCREASING,)

    def __init__(self, arg: Expr, axis: int | None = None) -> None:
        super().__init__(arg, axis)
        self.takes_slope = self.axis != 0

    def evaluate(self, *values: Any) -> Any:
        return np.logaddexp.reduce(np.ravel(values[0]) if self.axis is None else values[0], axis=self.axis or 0)

    def bounds(self, context: Context) -> Bounds:
        low, high = context.bounds(self.args[0])
        return low + np.log(self.width), high + np.log(self.width)

    def parts(self, context: Context, weights: Entries) -> list[Part]:
        return [(functions.LogSumExp(self.size, self.width, weights), self.grouped(context))]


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


@function("entrywise")
def exp(x: Operand) -> Expr:
    """The exponential."""
    return Exp(x)


@function("entrywise")
def log(x: Operand) -> Expr:
    """The natural logarithm, on x > 0."""
    return Log(x)


@function("entrywise")
def log1p(x: Operand) -> Expr:
    """log(1 + x), on x > -1."""
    return Computed(np.log1p, x.shape, x) if x.is_constant else Log(1 + x)


@function("entrywise")
def softplus(x: Operand) -> Expr:
    """log(1 + exp(x))."""
    return Softplus(x)


@function("entrywise")
def entr(x: Operand) -> Expr:
    """-x log x, on x ≥ 0."""
    return Entr(x)


@function("entrywise", example="rel_entr(x, u)")
def rel_entr(x: Operand, y: Operand) -> Expr:
    """x log(x / y), on x, y ≥ 0."""
    return RelEntr(x, y)


@function("entrywise", example="kl_div(x, u)")
def kl_div(x: Operand, y: Operand) -> Expr:
    """x log(x / y) - x + y, on x, y ≥ 0."""
    return RelEntr(x, y) - x + y


@function("entrywise")
def xexp(x: Operand) -> Expr:
    """x exp(x), on x ≥ 0."""
    return XExp(x)


@function("scalar")
def log_sum_exp(x: Operand, *, axis: int | None = None) -> Expr:
    """log Σ exp(x)."""
    return LogSumExp(x, axis)
