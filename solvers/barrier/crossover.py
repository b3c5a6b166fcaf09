"""An early end for a piecewise linear-quadratic problem, by the polish, once the iterates have shown their face."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..composite import Outcome, Solution
from ..polish import polish
from ..progress import Progress
from .iterate import Iterate

NEAR = 1e-4
"""The relative gap, and the residual, from which a face is worth a try."""
MOST_CHANGES = 3


class Crossover:
    """Makes one try, when two steps in a row have cut the gap sharply and nearly agree on the face."""

    def __init__(self, point: Iterate, progress: Progress) -> None:
        self._point, self._progress = point, progress
        is_piecewise = bool(point.boxes) and not point.bending and not any(box.floor.any() for box in point.boxes)
        self._may_try = is_piecewise and bool(progress.control.options.get("polish"))
        self._sides: Array | None = None

    def attempt(self, residual: float) -> Solution | None:
        point, progress, before, self._sides = self._point, self._progress, self._sides, None
        if not (self._may_try and point.is_closing_in):
            return None
        self._sides = np.concatenate([box.sides() for box in point.boxes])
        is_near = point.gap < NEAR * point.magnitude and residual < NEAR
        if not is_near or before is None or np.count_nonzero(before != self._sides) > MOST_CHANGES:
            return None
        self._may_try, details = False, {**progress.details, "sides": point.sides}
        rough = Solution(Outcome.CONVERGED, point.x, point.z, progress.iterations, details=details)
        sharp = polish(point.problem, rough, progress.control)
        if not (sharp and sharp.details.get("on_face")):
            return None
        return progress.accepted(replace(sharp, details={**sharp.details, "exact": True}))
