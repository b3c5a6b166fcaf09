"""The non-smooth part of the objective: kinks in single variables, and disjoint group norms."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import idamax

from ..arrays import Array, Indices
from ..compiled import kernel
from .groups import Groups, crossing, grouped_change, norm, span, strain
from .kinks import Kinks, kinked_change, least_slope, piece, pieces, taken, urge


class Face(NamedTuple):
    """The variables in which the penalty is smooth at a point; for all, its gradient and how far they may go."""

    free: Indices
    slopes: Array
    lowest: Array
    highest: Array


class Penalty(NamedTuple):
    """The penalty on some columns of the problem. Its methods and kernels take vectors over those columns."""

    kinks: Kinks
    groups: Groups | None

    def within(self, columns: Indices) -> "Penalty":
        groups = self.groups and self.groups.within(columns, len(self.kinks.first) - 1)
        return Penalty(Kinks(*taken(self.kinks, columns)), groups)

    def face(self, x: Array) -> Face:
        slopes, _, lowest, highest = pieces(self.kinks, x)
        if groups := self.groups:
            pull, resting = groups.pull(x)
            slopes[groups.members] += pull
            held = groups.members[groups.for_members(resting)]
            lowest[held] = highest[held] = x[held]
        return Face((lowest < highest).nonzero()[0], slopes, lowest, highest)

    def count_unheld(self, x: Array) -> int:
        """The variables that are free, or held by a bound alone, which lets about half of them go."""
        if self.groups:
            return len(self.face(x).free)
        left, right, lowest, highest = pieces(self.kinks, x)
        return int(np.count_nonzero((lowest < highest) | (left == 0) | (right == 0)))

    def urges(self, x: Array, gradient: Array) -> Array:
        """Positive where a variable would leave its kink, infinite where it has none."""
        return _urges(self.kinks, self.groups, x, gradient, abs(gradient[idamax(gradient)]))


@kernel()
def _urges(kinks: Kinks, groups: Groups | None, x: Array, gradient: Array, largest: float) -> Array:
    shares = np.empty(len(x))
    for j in range(np.uintp(len(x))):
        shares[j] = urge(kinks, j, x[j], gradient[j], largest)
    if groups is not None:
        for group in range(len(groups.weight)):
            share = np.inf if norm(groups, group, x) else strain(groups, group, kinks, x, gradient) - 1
            for m in span(groups, group):
                shares[groups.members[m]] = share
    return shares


@kernel()
def violations(kinks: Kinks, groups: Groups | None, x: Array, gradient: Array) -> Array:
    """The magnitudes of the shortest vector in gradient + ∂penalty(x)."""
    slopes = np.empty(len(x))
    for j in range(np.uintp(len(x))):
        slopes[j] = abs(least_slope(kinks, j, x[j], gradient[j]))
    if groups is not None:
        for group in range(len(groups.weight)):
            length = norm(groups, group, x)
            share = 1.0 if length else 1 - 1 / max(strain(groups, group, kinks, x, gradient), 1.0)
            for m in span(groups, group):
                k, scale = np.uintp(groups.members[m]), groups.scale[m]
                pull = scale * (scale * (x[k] - groups.centre[m])) * (groups.weight[group] / length) if length else 0.0
                slopes[k] = share * abs(least_slope(kinks, k, x[k], gradient[k] + pull))
    return slopes


@kernel(lean=True)
def largest_ratio(sizes: Array, limits: Array) -> float:
    """NaN if any is."""
    largest = total = 0.0
    for j in range(len(sizes)):
        ratio = sizes[j] / limits[j]
        largest, total = max(largest, ratio), total + ratio
    return largest if total >= 0 else np.nan


@kernel()
def advanced(kinks: Kinks, groups: Groups | None, x: Array, step: Array, length: float) -> Array:
    """x + length × step, with each variable stopped at its next kink and each group at its centre."""
    moved = np.empty(len(x))
    for j in range(np.uintp(len(x))):
        _, _, lowest, highest = piece(kinks, j, x[j])
        moved[j] = min(max(x[j] + length * step[j], lowest), highest)
    if groups is not None:
        for group in range(len(groups.weight)):
            if crossing(groups, group, x, step) <= length or not norm(groups, group, x):
                for m in span(groups, group):
                    moved[groups.members[m]] = groups.centre[m]
    return moved


@kernel(lean=True)
def change(kinks: Kinks, groups: Groups | None, old: Array, new: Array) -> float:
    """penalty(new) - penalty(old)."""
    total = kinked_change(kinks, old, new)
    if groups is not None:
        total += grouped_change(groups, old, new)
    return total
