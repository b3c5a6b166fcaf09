"""The piecewise linear-quadratic atoms."""

from functools import reduce
from typing import Any

import numpy as np

from ..errors import Error
from ..expression.linear import NONNEGATIVE, Bounds, Context
from ..expression.node import Expr, Operand
from ..expression.operators import conform
from ..solvers.affine import Affine
from ..solvers.arrays import Entries
from ..solvers.functions import Piecewise
from .base import BY_SIGN, INCREASING, Atom, Entrywise, Part, Reduction, normal_axis, require_nonnegative
from .registry import function

__all__ = ["cummax", "maximum", "minimum", "neg", "pos", "square", "sum_largest"]


class Abs(Entrywise):
    name, trend, range = "abs", (BY_SIGN,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return np.abs(values[0])

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return [(Piecewise.absolute(u.rows, weights), u)]


class Pos(Entrywise):
    name, trend, range = "pos", (INCREASING,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return np.maximum(values[0], 0)

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return [(Piecewise(u.rows, 0.0, weights), u)]


class Square(Entrywise):
    name, trend, range = "square", (BY_SIGN,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return np.square(values[0])

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return [(Piecewise.square(u.rows, 2 * weights), u)]


class PosSquare(Entrywise):
    name, trend, range = "square_of_pos", (INCREASING,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return np.square(np.maximum(values[0], 0))

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return [(Piecewise(u.rows, 0.0, np.inf, 2 * weights), u)]


class Huber(Entrywise):
    name, trend, range = "huber", (BY_SIGN,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        size, knot = np.abs(values[0]), values[1]
        return np.where(size <= knot, size * size / 2, knot * (size - knot / 2))

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        steepest = weights * constants[0]
        return [(Piecewise(u.rows, -steepest, steepest, weights), u)]


class Pinball(Entrywise):
    """max(-q r, (1 - q) r)."""

    name, trend, range = "pinball", (BY_SIGN,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        residual, level = values
        return np.maximum(-level * residual, (1 - level) * residual)

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        return [(Piecewise(u.rows, -weights * constants[0], weights * (1 - constants[0])), u)]


class DeadZone(Entrywise):
    """max(|r| - width, 0) for a non-negative width."""

    name, trend, range = "dead_zone", (BY_SIGN,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return np.maximum(np.abs(values[0]) - values[1], 0)

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        (width,) = constants
        return [(Piecewise(u.rows, 0.0, weights), u - width), (Piecewise(u.rows, -weights, 0.0), u + width)]


class Maximum(Atom):
    name, trend = "maximum", (INCREASING,)

    def __init__(self, *args: Expr) -> None:
        if len(args) < 2:
            raise Error("maximum and minimum compare two or more arrays; max and min take the entries of one")
        super().__init__(*conform(args, "compare"))

    def evaluate(self, *values: Any) -> Any:
        return reduce(np.maximum, values)

    def bounds(self, context: Context) -> Bounds:
        lows, highs = zip(*map(context.bounds, self.args), strict=True)
        return max(lows), max(highs)

    def graph(self, context: Context) -> Affine:
        bound = context.variable(self.size)
        for arg in self.args:
            require_nonnegative(context, bound - context.affine(arg).repeated(self.size))
        return bound


class Max(Reduction):
    name, trend = "max", (INCREASING,)

    def evaluate(self, *values: Any) -> Any:
        return np.max(values[0], axis=self.axis)

    def bounds(self, context: Context) -> Bounds:
        return context.bounds(self.args[0])

    def graph(self, context: Context) -> Affine:
        bound = context.variable(self.size)
        require_nonnegative(context, self.over_groups(bound) - self.grouped(context))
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


class NormInf(Reduction):
    name, trend, range = "norm_inf", (BY_SIGN,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return np.max(np.abs(values[0]), axis=self.axis)

    def graph(self, context: Context) -> Affine:
        bound, u = context.variable(self.size), self.grouped(context)
        require_nonnegative(context, self.over_groups(bound) - u)
        require_nonnegative(context, self.over_groups(bound) + u)
        return bound


def largest_summed(entries: Any, count: float) -> Any:
    descending = np.sort(entries, axis=None)[::-1]
    return descending @ np.clip(count - np.arange(len(descending)), 0, 1)


class SumLargest(Atom):
    name, trend = "sum_largest", (INCREASING,)

    def __init__(self, arg: Expr, count: float) -> None:
        if not isinstance(count, int | float | np.number) or not 0 < count <= arg.size:
            raise Error(f"sum_largest of {arg} needs 0 < k <= {arg.size}, not {count}")
        super().__init__((arg,), ())
        self.count = float(count)
        self.options = (count,)

    def evaluate(self, *values: Any) -> Any:
        return largest_summed(values[0], self.count)

    def bounds(self, context: Context) -> Bounds:
        low, high = context.bounds(self.args[0])
        return low * self.count, high * self.count

    def graph(self, context: Context) -> Affine:
        u, threshold = context.affine(self.args[0]), context.variable(1)
        return threshold * self.count + Piecewise(u.rows, 0.0, 1.0).graph(context, u - threshold.repeated(u.rows)).sum()


@function("entrywise")
def abs_(x: Operand) -> Expr:
    """|x|."""
    return Abs(x)


@function("entrywise")
def pos(x: Operand) -> Expr:
    """max(x, 0)."""
    return Pos(x)


@function("entrywise")
def neg(x: Operand) -> Expr:
    """max(-x, 0)."""
    return Pos(-x)


@function("entrywise")
def square(x: Operand) -> Expr:
    """x²."""
    return Square(x)


@function("entrywise", example="maximum(x, u, 1)")
def maximum(*arrays: Operand) -> Expr:
    """The largest of the arrays, entry by entry."""
    return Maximum(*arrays)


@function("entrywise", example="minimum(x, u, 1)")
def minimum(*arrays: Operand) -> Expr:
    """The smallest of the arrays, entry by entry."""
    return -Maximum(*(-array for array in arrays))


@function("entrywise")
def cummax(x: Operand, *, axis: int | None = None) -> Expr:
    """Running maxima; of a matrix, down its columns unless an axis is given."""
    return CumMax(x, axis)


@function("scalar")
def max_(x: Operand, *, axis: int | None = None) -> Expr:
    """The largest entry."""
    return Max(x, axis)


@function("scalar")
def min_(x: Operand, *, axis: int | None = None) -> Expr:
    """The smallest entry."""
    return -Max(-x, axis)


@function("scalar", example="sum_largest(x, 2.5)")
def sum_largest(x: Operand, k: float) -> Expr:
    """The sum of the k largest entries; a fraction of k counts that much of the next."""
    return SumLargest(x, k)
