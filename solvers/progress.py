"""When a Newton-like method stops: the judge accepts its point, or its iterates run away or make no headway."""

from math import isfinite
from typing import Any

import numpy as np

from .accuracy import Accuracy, Judge
from .arrays import Array
from .composite import Composite, Dual, Outcome, Solution
from .control import Control
from .recession import ABSURD, recedes
from .units import Units, without_dust

MARGIN = 0.1
"""Methods aim this far below the tolerance."""
AIM = 0.4
"""A closer aim, for methods whose steps are costly and whose errors fall steadily."""
VANISHED = 1e-4
"""The share of the stake at which an objective that tends to zero is first shown to the judge."""
NEARLY = 1e-5
"""A stalled method returns its best point if that has this error, and otherwise its last, which shows where it ran."""
EXHAUSTED = 1e-12
"""Further steps cannot satisfy the judge once the method's own measure is this share of its goal."""
DUST = 1e-12
PATIENCE = 15


class Progress:
    def __init__(
        self, problem: Composite, units: Units, control: Control, details: dict[str, Any], aim: float = MARGIN
    ) -> None:
        self.problem, self.units, self.control, self.details = problem, units, control, details
        self.iterations, self._judge = -1, Judge(problem, control.tol / 2)
        self._last = self._best = (np.zeros(problem.size), problem.zero_dual())
        self._error = self._residual = self._value = self._magnitude = np.inf
        self._nearest: tuple[float, ...] = ()
        self.ran_away = False
        self._idle = self._judged_in_vain = self._long_steps = 0
        self._step_length, self._aim = np.inf, aim * control.tol
        self._accuracy: Accuracy | None = None

    def relative(self, residual: Array) -> float:
        """A dual residual's size in the problem's units."""
        return float((np.abs(residual) / self.units.forces).max(initial=0.0))

    def forget(self) -> None:
        """After a restart, headway is measured afresh."""
        self._nearest, self._idle = (), 0

    def keep(self, x: Array, z: Dual) -> None:
        self._last = (x, z)

    def judge(self, x: Array, z: Dual) -> bool:
        """Whether to stop at the best point so far: it has a margin, or a further try for one was made."""
        tol, passed_before = self.control.tol, self._error <= self.control.tol
        accuracy = self._judge.measure(x, z)
        if accuracy.error > tol and (swept := without_dust(self.problem, self.units, x, z, DUST)):
            other = self._judge.measure(*swept)
            if other.error < accuracy.error:
                accuracy, (x, z) = other, swept
        error = accuracy.error
        self._judged_in_vain = 0 if error < 0.9 * self._error else self._judged_in_vain + 1
        if error < self._error:
            self._best, self._error, self._accuracy = (x, z), error, accuracy
        return error <= tol / 2 or passed_before

    def accepted(self, solution: Solution) -> Solution | None:
        """A solution that was found aside from the iterates, if the judge passes it."""
        accuracy = self._judge.measure(solution.x, solution.z)
        return self._judge.remember(solution, accuracy) if accuracy.error <= self._judge.tol else None

    @property
    def shortfall(self) -> float:
        """The share to which the error of the best point judged has yet to fall."""
        return self.control.tol / 2 / self._error

    def record(
        self,
        x: Array,
        z: Dual,
        residual: float,
        gap: float,
        magnitude: float,
        distances: tuple[float, ...],
        value: float = np.inf,
    ) -> Outcome | None:
        """Note an iterate, and say whether to stop. Headway is a fall of `value`, or of a distance toward zero."""
        self.iterations += 1
        if not isfinite(residual + gap + magnitude):
            return Outcome.STALLED
        self.keep(x, z)
        aim, distance = self._aim, sum(distances)
        is_vanishing = magnitude < max(self._magnitude / 2, DUST**1.5 * self.units.stake)
        goal, self._magnitude = aim * (magnitude + VANISHED * self.units.stake * is_vanishing), magnitude
        settled = residual <= aim or (distance <= 10 * goal and residual > self._residual / 2)
        if gap <= goal and settled:
            if self.judge(x, z):
                return Outcome.CONVERGED
            if distance < EXHAUSTED * goal and residual >= self._residual / 2:
                return Outcome.STALLED
        nearest = self._nearest or (np.inf,) * len(distances)
        nearer = any(EXHAUSTED * goal < now < 0.9 * best for now, best in zip(distances, nearest, strict=True))
        self._idle = 0 if nearer or value < self._value - goal else self._idle + 1
        self._residual, self._nearest, self._value = residual, tuple(map(min, distances, nearest)), value
        if self.control.expired:
            return Outcome.LIMIT
        return Outcome.STALLED if self._idle > PATIENCE or self._judged_in_vain > PATIENCE else None

    def runs_away(self, dx: Array) -> bool:
        """Whether steps have stopped shrinking, and this one points along a ray on which the objective falls.

        A step so long that rounding would swamp the data at its end is never taken either.
        """
        length = self.units.length(dx)
        self._long_steps = self._long_steps + 1 if length > 0.7 * self._step_length and length > 1e-3 else 0
        self._step_length = length
        is_suspect = length > ABSURD or (self._long_steps >= 4 and self._long_steps % 2 == 0)
        self.ran_away = is_suspect and recedes(self.problem, self.units, dx)
        return self.ran_away or length > 100 * ABSURD

    def finish(self, outcome: Outcome) -> Solution:
        if self._error > self.control.tol and outcome is not Outcome.CONVERGED and not self.ran_away:
            self.judge(*self._last)
        if self._error <= self.control.tol and not self.ran_away:
            outcome = Outcome.CONVERGED
        x, z = self._best if self._error <= NEARLY and not self.ran_away else self._last
        if self.ran_away:
            self.details["diverged"] = True
        solution = Solution(outcome, x, z, max(self.iterations, 0), details=self.details)
        has_passed = self._error <= self.control.tol / 2 and not self.ran_away
        return self._judge.remember(solution, self._accuracy) if self._accuracy and has_passed else solution
