"""Vector norms and the penalties made of them."""

from typing import Any

import numpy as np

from ..errors import Error
from ..expression.linear import NONNEGATIVE, Context
from ..expression.node import Expr, Operand, describe_shape
from ..expression.operators import as_vector, conform
from ..solvers import functions
from ..solvers.affine import Affine
from ..solvers.arrays import Entries
from ..solvers.functions.curves import require_mean
from .affine import Diff, Sum
from .base import BY_SIGN, Atom, Part, Reduction
from .checks import Checked
from .piecewise import Abs, NormInf, Square
from .registry import function

__all__ = ["group_norm", "norm", "norm1", "norm2", "norm_fro", "norm_inf", "sum_squares", "tv"]


class Norm2(Reduction):
    name, trend, range = "norm2", (BY_SIGN,), NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return np.sqrt(np.sum(np.square(values[0]), axis=self.axis))

    def parts(self, context: Context, weights: Entries) -> list[Part]:
        return [(functions.GroupNorm(np.full(self.size, self.width), weights), self.grouped(context))]


class PNorm(Reduction):
    name, trend, range = "norm", (BY_SIGN,), NONNEGATIVE

    def __init__(self, arg: Expr, axis: int | None, p: float) -> None:
        super().__init__(arg, axis, p)
        self.p = p

    def evaluate(self, *values: Any) -> Any:
        sizes = np.abs(values[0])
        largest = np.max(sizes) or 1.0
        return largest * np.sum((sizes / largest) ** self.p, axis=self.axis) ** (1 / self.p)

    def graph(self, context: Context) -> Affine:
        u, bound = self.grouped(context), context.variable(self.size)
        shares = context.variable(u.rows)
        require_mean(context, 1 / self.p, shares, self.over_groups(bound), u)
        context.require(functions.Piecewise.zero(self.size), self.group_sums(shares) - bound)
        return bound


class GroupNorm(Atom):
    name, trend, range = "group_norm", (BY_SIGN,), NONNEGATIVE

    def __init__(self, arg: Expr, groups: Expr) -> None:
        if arg.size != groups.size:
            shapes = f"{arg} is {describe_shape(arg.shape)} and {groups} is {describe_shape(groups.shape)}"
            raise Error(f"group_norm needs one label per entry, but {shapes}")
        super().__init__(conform((arg, groups), "group")[0], ())

    def evaluate(self, *values: Any) -> Any:
        members = np.unique(np.ravel(values[1]), return_inverse=True)[1]
        return np.sqrt(np.bincount(members, np.square(np.ravel(values[0])))).sum()

    def parts(self, context: Context, weights: Entries) -> list[Part]:
        labels = np.ravel(context.entries(self.args[1]))
        u = context.affine(self.args[0]).take(np.argsort(labels, kind="stable"))
        return [(functions.GroupNorm(np.unique(labels, return_counts=True)[1], float(np.sum(weights))), u)]

    def graph(self, context: Context) -> Affine:
        return super().graph(context).sum()


@function("scalar")
def sum_squares(x: Operand, *, axis: int | None = None) -> Expr:
    """Σ x²."""
    return Sum(Square(x), axis)


@function("scalar")
def norm1(x: Operand, *, axis: int | None = None) -> Expr:
    """Σ |x|, over all entries of a matrix too."""
    return Sum(Abs(x), axis)


@function("scalar")
def norm2(x: Operand, *, axis: int | None = None) -> Expr:
    """√Σ x², over all entries of a matrix too."""
    return Norm2(x, axis)


@function("scalar")
def norm_inf(x: Operand, *, axis: int | None = None) -> Expr:
    """max |x|, over all entries of a matrix too."""
    return NormInf(x, axis)


@function("scalar", example="norm(x, 3)")
def norm(x: Operand, p: float = 2, *, axis: int | None = None) -> Expr:
    """(Σ |x|^p)^(1/p) for p ≥ 1, over all entries of a matrix too; p may be inf."""
    if isinstance(p, str):
        raise Error(f"p of norm is a number, not {p!r}: write norm_inf, norm_fro or norm_nuc")
    if not isinstance(p, int | float | np.number) or not p >= 1:
        raise Error(f"norm(x, p) is convex only for a number p >= 1, not {p!r}; norm1 is the nearest convex one")
    if p == 1:
        return Sum(Abs(x), axis)
    return Norm2(x, axis) if p == 2 else NormInf(x, axis) if p == np.inf else PNorm(x, axis, float(p))


@function("scalar")
def norm_fro(X: Operand) -> Expr:
    """The Frobenius norm, √Σ X²."""
    return Norm2(X)


@function("scalar")
def tv(x: Operand) -> Expr:
    """Total variation: norm1(diff(x)), and on a matrix along both axes."""
    x = as_vector(x)
    if x.ndim == 2:
        return Sum(Abs(Diff(x, 1, 0))) + Sum(Abs(Diff(x, 1, 1)))
    return 0 * Sum(x) if x.shape == (1,) else Sum(Abs(Diff(x, 1, None)))


def _is_fractional(value: Any) -> Any:
    return value % 1 != 0


@function("scalar", example="group_norm(x, [0, 1, 0, 1])")
def group_norm(x: Operand, groups: Operand) -> Expr:
    """The sum of the groups' 2-norms; groups holds an integer label per entry."""
    return GroupNorm(x, Checked(groups, "group labels", "whole numbers", _is_fractional))
