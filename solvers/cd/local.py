"""The quadratic model at a point, and how far that point is from optimal."""

from collections.abc import Sequence

import numpy as np

from ..arrays import EPS, Array
from ..compiled import kernel
from ..gram import Hessian
from .hessian import WorkingHessian
from .losses import Losses, Point
from .penalty import Penalty, largest_ratio, violations

FLAT = 1e-200
"""Stands in for a curvature of zero."""
TINY = float(np.finfo(float).tiny)


class Local:
    """Over the working set. A violation counts as none below `target` of its gradient, or within its rounding."""

    def __init__(
        self, losses: Losses, point: Point, curvatures: Sequence[Hessian], hessian: WorkingHessian, penalty: Penalty,
        gradient: Array, damping: float, target: float, idle: int,
    ) -> None:  # fmt: skip
        self.x, self.gradient, self.penalty = point.x[losses.working.columns], gradient, penalty
        self.ridge, sizes = losses.ridge(point, damping)
        if idle:
            sizes += losses.gradient_sizes(point)
        parts = list(zip(point.coupled, curvatures, losses.offsets, strict=True))
        energy = float(sum(part.rounded_energy(curvature, offset) for part, curvature, offset in parts))
        typical = magnitude = 0.0
        if hessian.gram is None and parts:
            typical, magnitude = min(part.typical_dual(curvature) for part, curvature, _ in parts), point.magnitude
        numbers = energy, EPS * 4 ** min(idle, 4), typical, magnitude, target
        self.limits = _limits(self.x, gradient, hessian.diagonal, self.ridge, sizes, *numbers)
        self.diagonal = np.maximum(hessian.diagonal + self.ridge, FLAT)
        self.violations = violations(*penalty, self.x, gradient)
        self.excess = largest_ratio(self.violations, self.limits)
        """The worst violation, as a multiple of its limit."""
        self.level = largest_ratio(self.violations, np.sqrt(self.diagonal))
        """The worst violation, for a column of unit length."""

    def table_for(self, share: float) -> Array:
        """The table of sweeps that leave this share of the level."""
        return _table(self.gradient, self.ridge, self.diagonal, self.limits, share * self.level)


@kernel()
def _limits(
    x: Array, gradient: Array, diagonal: Array, ridge: Array, sizes: Array,
    energy: float, rounding: float, typical: float, magnitude: float, target: float,
) -> Array:  # fmt: skip
    """The violations that count as none.

    A variable that no penalty holds has no gradient to compare with, and sweeps would chase it down to rounding. It
    takes that of a column unrelated to duals of `typical` size, or less if the gap needs that.
    """
    limits, reach = np.empty(len(x)), TINY
    for j in range(len(x)):
        energy, reach = energy + diagonal[j] * (x[j] * x[j]), reach + np.sqrt(diagonal[j]) * abs(x[j])
    chance = min(typical, 10 * magnitude / reach)
    for j in range(len(x)):
        noise = rounding * (np.sqrt(energy * diagonal[j]) + sizes[j] + ridge[j] * abs(x[j]))
        limits[j] = max(target * max(abs(gradient[j]), chance * np.sqrt(diagonal[j])) + noise, TINY)
    return limits


@kernel()
def _table(gradient: Array, ridge: Array, diagonal: Array, limits: Array, level: float) -> Array:
    table = np.empty((4, len(gradient)))
    for j in range(len(gradient)):
        table[0, j], table[1, j], table[2, j] = gradient[j], ridge[j], diagonal[j]
        table[3, j] = max(limits[j] / 2, level * np.sqrt(diagonal[j]), FLAT)
    return table
