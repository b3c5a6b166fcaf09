"""Concave means of non-negative entries."""

from typing import Any

import numpy as np

from ..errors import Error
from ..expression.linear import NONNEGATIVE, Context
from ..expression.node import Expr, Operand
from ..solvers.affine import Affine, interleave, stack
from ..solvers.functions import Piecewise, Power
from ..solvers.functions.curves import require_mean
from .base import CONCAVE, INCREASING, Reduction, below_zero, require_nonnegative
from .registry import function

__all__ = ["concave_norm", "harmonic_mean"]


class _Mean(Reduction):
    bend, trend, range = CONCAVE, (INCREASING,), NONNEGATIVE

    def violation(self, *values: Any) -> float:
        return below_zero(values[0])

    def in_domain(self, value: Any) -> Any:
        """Bad data gives NaN, and a variable is clipped, since `violation` reports it."""
        return np.where(value >= 0, value, np.nan if self.is_constant else 0.0)


class WeightedGeoMean(_Mean):
    """Π x^w for positive weights that add up to 1."""

    name = "weighted_geo_mean"

    def __init__(self, arg: Expr, axis: int | None, weights: tuple[float, ...]) -> None:
        super().__init__(arg, axis, weights)
        self.weights = np.array(weights)

    def evaluate(self, *values: Any) -> Any:
        logarithms = np.log(self.in_domain(values[0]))
        grouped = logarithms.ravel() if self.axis is None else np.moveaxis(logarithms, self.axis, -1)
        return np.exp(grouped @ self.weights)

    def graph(self, context: Context) -> Affine:
        # Each round halves the entries of every group, by one power cone for each pair.
        level, weights = self.grouped(context), self.weights
        places = np.arange(level.rows).reshape(self.size, self.width)
        if self.width == 1:
            require_nonnegative(context, level)
        while pairs := len(weights) // 2:
            first, second, odd = slice(pairs), slice(pairs, 2 * pairs), slice(2 * pairs, None)
            means, joint = context.variable(self.size * pairs), weights[first] + weights[second]
            sides = [level.take(places[:, side].ravel()) for side in (first, second)]
            context.require(Power(np.tile(weights[first] / joint, self.size)), interleave([*sides, means]))
            places = np.hstack([level.rows + np.arange(means.rows).reshape(self.size, pairs), places[:, odd]])
            level, weights = stack([level, means]), np.concatenate([joint, weights[odd]])
        return level.take(places.ravel())


class ConcaveNorm(_Mean):
    name = "concave_norm"

    def __init__(self, arg: Expr, axis: int | None, p: float) -> None:
        super().__init__(arg, axis, p)
        self.p = p

    def evaluate(self, *values: Any) -> Any:
        powers = self.p * np.log(self.in_domain(values[0]))
        return np.exp(np.logaddexp.reduce(powers.ravel() if self.axis is None else powers, self.axis or 0) / self.p)

    def graph(self, context: Context) -> Affine:
        u, bound = self.grouped(context), context.variable(self.size)
        shares, repeated = context.variable(u.rows), self.over_groups(bound)
        if self.p > 0:
            require_mean(context, self.p, u, repeated, shares)
        else:
            require_mean(context, self.p / (self.p - 1), u, shares, repeated)
        context.require(Piecewise.zero(self.size), self.group_sums(shares) - bound)
        return bound


@function("scalar", example="concave_norm(x, 0.5)")
def concave_norm(x: Operand, p: float, *, axis: int | None = None) -> Expr:
    """(Σ x^p)^(1/p) on x ≥ 0, for p < 1 other than 0."""
    if not isinstance(p, int | float | np.number) or not -np.inf < p < 1 or p == 0:
        raise Error(f"concave_norm(x, p) needs a number p < 1 other than 0, not {p!r}")
    return ConcaveNorm(x, axis, float(p))


@function("scalar")
def harmonic_mean(x: Operand) -> Expr:
    """The harmonic mean of the entries, on x ≥ 0."""
    return x.size * ConcaveNorm(x, None, -1.0)
