"""Solves the dual of `box.py` exactly over a working set of coordinates, the others staying at their bounds.

This is the proximal point method on the dual with semismooth Newton steps (Li, Sun and Toh, 2018). Each step solves
the optimality equations on the coordinates strictly inside their bounds. The proximal term keeps those equations
regular while that free set is too large, and vanishes as the iterates settle.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array, Indices
from ..compiled import kernel
from ..control import Control
from ..functions.curves import TINY
from .box import BoxDual, Coordinates, Iterate
from .spaces import Features, Gram, Space

MOST_STEPS = 300
STIFFEST = 1e12
"""The largest ratio of Q's diagonal to the proximal term. Beyond it a Cholesky factor loses that term."""
GROWTH, QUICK_GROWTH = 10, 100
"""Of that ratio after each proximal step: quick if one or two Newton steps were enough."""
DAMPING = 1e-12
LONG_STAGE = 4
"""A proximal step that takes this many Newton steps has moved far enough to deserve a new working set."""


class Progress(NamedTuple):
    iterate: Iterate | None
    """None if the search failed."""
    steps: int
    ratio: float | None = None
    """Of Q's diagonal to the next proximal term, if the search paused short of the minimiser."""


def uses_features(dual: BoxDual, size: int) -> bool:
    return not dual.is_kernel and 2 * dual.matrix.shape[1] < size


def solve_working_set(
    dual: BoxDual, iterate: Iterate, arguments: Array, chosen: Indices, control: Control, ratio: float | None
) -> Progress:
    """Minimise over the chosen coordinates, or pause on the way. `ratio` is that of the pause to go on from."""
    at = dual.coordinates.take(chosen)
    by_features = uses_features(dual, len(chosen))
    space = Features(dual.features(at), at.free_columns) if by_features else Gram(dual.gram(at), at.free_columns)
    search = _Search(space, at, iterate.z[chosen], arguments[chosen], dual.imbalance(iterate.z))
    try:
        if not search.run(control, ratio, may_pause=len(chosen) < len(iterate.z)):
            return Progress(None, search.steps)
    except np.linalg.LinAlgError:
        return Progress(None, search.steps)
    z = iterate.z.copy()
    z[chosen] = search.z
    # Adding the steps, rather than summing over z afresh, spares the weights the cancellation of a weak ridge.
    if by_features:
        change = np.sqrt(dual.inverse_ridge) * search.point.penalised
    else:
        implied = np.zeros(len(z))
        implied[chosen] = -search.point.penalised
        change = dual.response(implied)
    return Progress(Iterate(z, iterate.weights + change, iterate.free + search.point.free), search.steps, search.paused)


class _Point(NamedTuple):
    """The primal, measured from the given iterate, and the losses' arguments there. Also a step between two such."""

    penalised: Array
    free: Array
    u: Array

    def moved(self, step: "_Point", length: float) -> "_Point":
        if length != 1:
            step = _Point(length * step.penalised, length * step.free, length * step.u)
        return _Point(self.penalised + step.penalised, self.free + step.free, self.u + step.u)


class _Search:
    """The given iterate's weights must be those that its dual implies."""

    def __init__(self, space: Space, at: Coordinates, z: Array, arguments: Array, imbalance: Array) -> None:
        self.space, self.at, self.z = space, at, z
        self.first_z, self.first_imbalance = z, imbalance
        self.point = _Point(np.zeros(space.matrix.shape[1]), np.zeros(len(imbalance)), arguments)
        self.diagonal = np.maximum(at.diagonal, 1e-3 * (float(at.diagonal.mean()) or 1.0))
        self.steps = 0
        self.paused: float | None = None

    def run(self, control: Control, ratio: float | None, may_pause: bool) -> bool:
        at = self.at
        unit = float(np.mean(np.abs(self.point.u - at.offset) + np.abs(at.offset)))
        ratio, last = ratio or self._first_ratio(unit), np.inf
        while self.steps < MOST_STEPS:
            self.centre, before, proximal = self.z, self.steps, self.diagonal / ratio
            self.stiffness = 1 / (proximal + at.softness)
            self.anchor = self.centre - self.stiffness * at.softness * self.centre
            damping = DAMPING * (self.stiffness @ at.free_columns**2) / len(proximal)
            self.damping = np.where(damping > 0, damping, 1.0)
            if not (self._guess_free_sets(control) or self._descend(control)):
                return False
            residual = float(np.max(np.abs(self.z - self.centre) * proximal))
            if residual <= EPS * unit or last / 2 < residual <= 1e3 * EPS * unit:
                return True
            ratio, last = min(ratio * (QUICK_GROWTH if self.steps - before <= 2 else GROWTH), STIFFEST), residual
            if may_pause and self.steps - before >= LONG_STAGE and ratio < STIFFEST:
                self.paused = ratio
                return True
        return False

    def _first_ratio(self, unit: float) -> float:
        """Round the losses' kinks off over a width like that of the present errors in the arguments."""
        at, slopes = self.at, self.point.u - self.at.softness * self.z
        violations = slopes[np.where(slopes > 0, self.z < at.upper, self.z > at.lower)]
        widths = np.where(np.isfinite(at.upper - at.lower), at.upper - at.lower, np.abs(self.z))
        tilt = np.abs(self.first_imbalance) / (widths @ np.abs(at.free_columns) + np.abs(self.first_imbalance) + TINY)
        error = max(float(np.abs(violations).sum()) / max(len(violations), 1), unit * float(tilt.max(initial=1e-6)))
        reach = float(np.mean(widths * self.diagonal))
        return min(reach / error, 1e6) if reach and error else 1.0

    def _duals(self, point: _Point) -> tuple[Array, Array, Array]:
        """The proximal step's dual before and after clipping, and the bound it lies at: -1, 1, or 0 for none."""
        unclipped = self.anchor + self.stiffness * point.u
        z = np.minimum(np.maximum(unclipped, self.at.lower), self.at.upper)
        return unclipped, z, np.sign(unclipped - z)

    def _guess_free_sets(self, control: Control) -> bool:
        """Full steps from the last free set, for as long as each changes fewer coordinates than the one before.

        These need not descend, so unless they settle, only the part of their sum that does is kept.
        """
        at, point, changes = self.at, self.point, len(self.centre) + 1
        sides = (self.centre == at.upper).astype(float) - (self.centre == at.lower)
        unclipped = self._duals(point)[0]
        while np.count_nonzero(sides == 0) > len(self.damping) and not control.expired:
            z = np.where(sides == 0, unclipped, np.where(sides > 0, at.upper, at.lower))
            point = point.moved(self._newton(*self._gradients(point, z), sides), 1.0)
            unclipped, new_z, new_sides = self._duals(point)
            last_changes, changes = changes, int(np.count_nonzero(new_sides != sides))
            if not changes:
                return self._settle(point, new_z, sides, z)
            if changes >= last_changes or changes > np.count_nonzero(sides == 0):
                break
            # A coordinate that leaps from one bound to the other is most likely free.
            sides = np.where(new_sides == -sides, 0.0, new_sides)
        total, (unclipped, z, _) = point.moved(self.point, -1.0), self._duals(self.point)
        self.point = self.point.moved(total, self._length(*self._gradients(self.point, z), total, unclipped, 0.0))
        return False

    def _descend(self, control: Control) -> bool:
        """Newton's method with a line search. It ends when a full step keeps the free set."""
        unclipped, z, sides = self._duals(self.point)
        while self.steps < MOST_STEPS and not control.expired:
            gradients, last_z, last_sides = self._gradients(self.point, z), z, sides
            step = self._newton(*gradients, sides)
            length = self._length(*gradients, step, unclipped, 1.0)
            self.point = self.point.moved(step, length)
            unclipped, z, sides = self._duals(self.point)
            if length == 1 and np.array_equal(sides, last_sides):
                return self._settle(self.point, z, sides, last_z)
        return False

    def _settle(self, point: _Point, z: Array, sides: Array, last_z: Array) -> bool:
        """Adopt the point, unless a full step left the imbalance in place: these coordinates cannot remove it."""
        if isinstance(self.space, Gram):
            # The same numbers, without the rounding error that the stiffness magnifies.
            z = np.where(sides == 0, np.clip(self.first_z - point.penalised, self.at.lower, self.at.upper), z)
        if len(self.damping):
            noise = 1e-9 * ((np.abs(z) + np.abs(self.first_z)) @ np.abs(self.at.free_columns))
            if np.any(np.abs(self._imbalance(z)) > np.abs(self._imbalance(last_z)).max() / 2 + noise):
                return False
        self.point, self.z = point, z
        return True

    def _imbalance(self, z: Array) -> Array:
        return self.first_imbalance + (z - self.first_z) @ self.at.free_columns

    def _gradients(self, point: _Point, z: Array) -> tuple[Array, Array]:
        change = z - self.first_z
        return point.penalised + self.space.pull(change), self.first_imbalance + change.dot(self.at.free_columns)

    def _newton(self, gradient: Array, imbalance: Array, sides: Array) -> _Point:
        self.steps += 1
        (inside,) = (sides == 0).nonzero()
        step, free_step = self.space.newton(inside, self.stiffness[inside], gradient, imbalance, self.damping)
        return _Point(step, free_step, self.space.matrix @ step + self.at.free_columns.dot(free_step))

    def _length(self, gradient: Array, imbalance: Array, step: _Point, unclipped: Array, if_uphill: float) -> float:
        moves = step.u - self.at.free_columns.dot(step.free)
        slope = self.space.inner(gradient, step.penalised, moves) + float(imbalance @ step.free)
        if slope >= 0:
            return if_uphill
        curvature = self.space.inner(step.penalised, step.penalised, moves)
        return _line_search(slope, curvature, unclipped, self.stiffness, step.u, self.at.lower, self.at.upper)


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _line_search(
    slope: float, curvature: float, unclipped: Array, stiffness: Array, moves: Array, lower: Array, upper: Array
) -> float:
    """The minimiser in [0, 1] of a piecewise quadratic, by Newton's method on its slope, guarded by bisection."""
    low, high, length = 0.0, 1.0, 1.0
    for _ in range(100):
        first, second = slope + length * curvature, curvature
        for k in range(len(moves)):
            moved = unclipped[k] + length * stiffness[k] * moves[k]
            first += (min(max(moved, lower[k]), upper[k]) - min(max(unclipped[k], lower[k]), upper[k])) * moves[k]
            second += ((lower[k] < moved) & (moved < upper[k])) * stiffness[k] * moves[k] ** 2
        if abs(first) <= -1e-6 * slope or (first < 0 and length == 1):
            break
        low, high = (length, high) if first < 0 else (low, length)
        length -= first / second
        if not low < length < high:
            length = (low + high) / 2
    return length
