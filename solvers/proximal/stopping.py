"""Decides when a first-order method stops, calling the costly shared measure only when it is likely to pass."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..accuracy import Judge
from ..arrays import Array
from ..composite import Composite, Dual, Outcome, Solution
from ..control import Control

MARGIN = 1e-2
"""The share of the tolerance that the method's own residual must reach before the first measurement."""
PATIENCE = 2000
"""The iterations allowed for halving the residual."""
PLATEAU = 10
"""A residual within the tolerance is worth a measurement once it has not halved for this many iterations."""
LOGGED_EVERY = 10


class Stopping:
    def __init__(self, problem: Composite, control: Control, variant: str) -> None:
        self.judge, self.control, self.variant = Judge(problem, control.tol), control, variant
        self.iterations, self.target = 0, MARGIN * control.tol
        self.best, self.best_iteration = np.inf, 0

    def check(self, residual: float, candidate: Callable[[], tuple[Array, Dual]]) -> Solution | None:
        """Count one iteration with this relative residual, and return the solution if it is the last."""
        self.iterations += 1
        if self.iterations % LOGGED_EVERY == 1:
            self.control.report(iteration=self.iterations, residual=residual)
        if residual < self.best / 2:
            self.best, self.best_iteration = residual, self.iterations
        stalled = not residual > 0 or self.iterations - self.best_iteration > PATIENCE
        expired = self.control.expired
        has_paused = residual <= self.control.tol and self.iterations - self.best_iteration == PLATEAU
        if residual > self.target and not (stalled or expired or has_paused):
            return None
        x, z = candidate()
        if solution := self.accepted(x, z):
            return solution
        if residual <= self.target:
            self.target = residual / 10
        if stalled or expired:
            return self._solution(Outcome.LIMIT if expired else Outcome.STALLED, x, z, {})
        return None

    def accepted(self, x: Array, z: Dual, **details: Any) -> Solution | None:
        if (accuracy := self.judge.measure(x, z)).error > self.control.tol:
            return None
        return self.judge.remember(self._solution(Outcome.CONVERGED, x, z, details), accuracy)

    def _solution(self, outcome: Outcome, x: Array, z: Dual, details: Mapping[str, Any]) -> Solution:
        return Solution(outcome, x, z, self.iterations, details={"variant": self.variant, **details})


def length(vector: Array) -> float:
    return float(np.sqrt(vector @ vector))


def relative(error: float, size: float) -> float:
    return error / max(size, error) if error else 0.0
