"""The search along the step to a model's minimiser."""

from math import isfinite

import numpy as np
from scipy.linalg.blas import idamax

from ..arrays import EPS, Array, absolute_sum
from ..curvature import is_quadratic
from ..functions import Piecewise
from .losses import Losses, Point
from .penalty import Penalty, advanced, change

ARMIJO = 0.2
"""Strict enough to refuse the overshoot with which Newton's method cycles on |u|^1.5."""
FLATTENED, STRETCH = 0.54, 7.0
"""A quadratic falls by half of what its slope predicts. A loss that falls by more has flattened along the step, and a
step that is longer by this multiple of the surplus is tried as well."""


class Search:
    """It learns from each step how much to damp the next model, and whether the points are running away."""

    def __init__(self, losses: Losses, first: Point) -> None:
        self.losses, self.first_magnitude = losses, first.magnitude
        functions = [part.function for part in first.parts]
        self.is_quadratic = all(map(is_quadratic, functions))
        self.damping = float(any(isinstance(f, Piecewise) and not f.is_square for f in functions) and not first.x.any())
        self.drifting = 0
        """How many steps in a row have only carried the point further out."""

    def next_point(self, point: Point, penalty: Penalty, gradient: Array, target: Array) -> Point | None:
        """Backtrack from the target until the objective falls. The vectors are over the working set."""
        start, moved, length = point.x[self.losses.working.columns], target, 1.0
        if not isfinite(absolute_sum(target)):
            return None
        for attempt in range(60):
            trial = self._at(point, moved)
            if self.is_quadratic:
                return trial if isfinite(trial.value) else None
            step, penalty_change = moved - start, change(*penalty, start, moved)
            predicted = float(gradient @ step) + penalty_change
            if abs(predicted) > 1e-10 * point.magnitude:
                actual = self._change(point, trial, step) + penalty_change
            else:
                # Values are too blunt here, so the trapezoid rule takes the change from the slopes.
                pairs = zip(trial.parts, point.parts, strict=True)
                actual = predicted + sum(float((new.z - old.z) @ (new.u - old.u)) for new, old in pairs) / 2
            if isfinite(trial.value) and actual <= ARMIJO * predicted + EPS**1.5 * point.magnitude:
                self.damping = self.damping / 10 if attempt == 0 else min(1.0, max(self.damping / length, 1e-4))
                self.drifting = self.drifting + 1 if self._drifts(point, trial, penalty, actual) else 0
                if attempt == 0 and actual < FLATTENED * predicted < -1e-4 * point.magnitude:
                    return self._further(trial, penalty, step, min(STRETCH * (actual / predicted - 0.5), 1.0))
                return trial
            length /= 2 if attempt < 4 else 10
            moved = start + length * (target - start)
        return None

    def _at(self, point: Point, moved: Array) -> Point:
        x = point.x.copy()
        x[self.losses.working.columns] = moved
        return self.losses.at(x)

    def _change(self, point: Point, trial: Point, step: Array) -> float:
        """Of all but the penalty."""
        return trial.value - point.value + float(self.losses.working_cost @ step)

    def _further(self, point: Point, penalty: Penalty, step: Array, length: float) -> Point:
        """The better of the point and one further along the step."""
        start = point.x[self.losses.working.columns]
        moved = advanced(*penalty, start, step, float(length))
        trial = self._at(point, moved)
        gain = self._change(point, trial, moved - start) + change(*penalty, start, moved)
        return trial if -np.inf < gain < 0 else point

    def _drifts(self, point: Point, trial: Point, penalty: Penalty, gain: float) -> bool:
        """Whether the arguments grow while the objective has stopped falling and no penalty holds them back."""
        if abs(gain) > 1e-7 * (self.first_magnitude + trial.magnitude):
            return False
        if not _is_further_out(trial, point):
            return False
        pairs, columns = zip(trial.parts, point.parts, strict=True), self.losses.working.columns
        if any(is_quadratic(new.function) and new.value > 1.001 * old.value for new, old in pairs):
            return False
        old, new = point.x[columns], trial.x[columns]
        slopes = np.abs(penalty.face(new).slopes)
        slopes[slopes == np.inf] = 0
        if slopes @ np.abs(new - old) > 1e-3 * slopes @ np.abs(new):
            return False
        # A held variable whose column has an outlier moves one argument far, and yet comes to rest.
        return _is_further_out(self._at(point, np.where(slopes > 0, old, new)), point)


def _is_further_out(trial: Point, point: Point) -> bool:
    pairs = zip(trial.parts, point.parts, strict=True)
    return any(abs(new.u[idamax(new.u)]) > 1.001 * abs(old.u[idamax(old.u)]) for new, old in pairs)
