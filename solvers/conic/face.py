"""Ends a linear or quadratic program exactly, on the face that its iterates approach (Mehrotra and Ye, 1993).

In each inequality one of s and z becomes zero, and Newton steps in which the other is free remove the residuals.
The Newton matrix of a face has the pattern of the path's, so a guess costs about one iteration.
"""

import time
from functools import cached_property

import numpy as np

from ..arrays import Mask
from . import finishing
from .embedding import Iterate
from .kkt import Newton, Step
from .products import Products, largest
from .recovery import Factoriser
from .standard import Point

FIRST_TRY = 1e-6
"""The residuals and gap at which the face has usually shown itself."""
PROGRESS = 10.0
"""The factor by which they fall before another try."""
MOST_TRIES = 5
MOST_GUESSES = 8
DEAR_FLOPS, DEAR_GUESSES = 1e9, 3
"""With factorisations of so many flops, there are only so many guesses in all."""
MOST_STEPS = 6
EXACT, SETTLED = 5e-13, 1e-14
"""A residual's share of the terms that make it: enough, and too small to improve."""
NEARLY = 1e-9
"""Below this share, the rest may be only dust."""
CONSISTENT = 2e-11
"""Beyond this share, the equations of a face have no solution, and the signs of the last step mean nothing."""
FLOOR = 1e-3
"""Stands in for terms that vanish, where the data has size one."""
DUST = 2e-15
STIFFNESS = 1e8
"""On a face, H is at least this far from one."""


class FaceSearch:
    def __init__(self, factoriser: Factoriser) -> None:
        self.factoriser, self.problem = factoriser, factoriser.kkt.problem
        self.rows = slice(self.problem.equalities, self.problem.linear_rows)
        self.tries, self.due = 0, FIRST_TRY
        self.guesses = DEAR_GUESSES if factoriser.kkt.analysis.flops > DEAR_FLOPS else MOST_TRIES * MOST_GUESSES

    @property
    def is_under_way(self) -> bool:
        return 0 < self.tries < MOST_TRIES and self.guesses > 0

    def solution(self, earlier: Iterate, point: Iterate, error: float) -> Point | None:
        """A point whose optimality conditions hold to rounding, if this iterate is due a try and it succeeds."""
        if error > self.due or self.tries == MOST_TRIES:
            return None
        self.tries, self.due = self.tries + 1, error / PROGRESS
        is_active, before = finishing.active_rows(earlier, point), np.inf
        for _ in range(min(MOST_GUESSES, self.guesses)):
            self.guesses -= 1
            end, error = self._settled(self._factored(point, is_active), point, is_active)
            wrong = np.minimum(end.s[self.rows], end.z[self.rows]) < 0
            count = int(np.count_nonzero(wrong))
            if error <= EXACT and not count:
                return Point(*end)
            if not (error <= CONSISTENT and 0 < count < 0.8 * before) or time.monotonic() > self.factoriser.deadline:
                break
            is_active, before = is_active ^ wrong, count
        return None

    def _factored(self, point: Iterate, is_active: Mask) -> Newton:
        ratios = point.s[self.rows] / point.z[self.rows]
        stiff = np.where(is_active, np.minimum(ratios, 1 / STIFFNESS), np.maximum(ratios, STIFFNESS))
        s = np.concatenate([np.zeros(self.problem.equalities), stiff])
        return self.factoriser.newton(point, self.factoriser.kkt.scalings(s, np.ones(len(s))))

    def _settled(self, newton: Newton, start: Iterate, is_active: Mask) -> tuple[Step, float]:
        """The point on the face after as many steps as help, and its error."""
        zeros, error = np.zeros(len(start.s)), np.inf
        point = self._on_face(Step(start.x, start.s.copy(), start.z.copy()), is_active)
        for _ in range(MOST_STEPS):
            before, step = error, finishing.feasible(newton, point, zeros)
            point = self._on_face(step, is_active)
            error = self._error(point)
            if error < NEARLY:
                # An equation whose terms all vanish holds only once they are zeros.
                pairs = zip(step, (point.x_size, point.x_size, point.z_size), strict=True)
                swept = self._on_face(Step(*(part * (np.abs(part) > DUST * size) for part, size in pairs)), is_active)
                if (swept_error := self._error(swept)) <= max(error, SETTLED):
                    point, error = swept, swept_error
            if not SETTLED < error < min(before / 3, 0.1):
                break
        return Step(point.x + 0.0, point.s, point.z + 0.0), error

    def _on_face(self, point: Step, is_active: Mask) -> Iterate:
        point.s[self.rows] *= ~is_active
        point.z[self.rows] *= is_active
        return Iterate(self.problem, *point, 0.0, 0.0)

    @cached_property
    def _magnitudes(self) -> Products:
        return self.problem.products.absolute()

    def _error(self, point: Iterate) -> float:
        x, s, z, q, b = map(np.abs, (point.x, point.s, point.z, self.problem.q, self.problem.b))
        dual, primal, _ = self._magnitudes(x, s, z, q + FLOOR, -b - FLOOR)
        return largest(np.concatenate([point.dual_residual / dual, point.primal_residual / primal]))
