"""Minimises a quadratic model plus the penalty over the working set.

Rounds of sweeps find the support. Newton steps on it finish the job wherever the sweeps' rate says that they would
cost more.
"""

import numpy as np

from ..arrays import EPS, Array, Indices
from ..control import Control
from . import rounds, sweeps
from .conjugate import CONJUGATE_STEPS, conjugate_gradients, wide_seconds
from .factor import UPDATE_SECONDS, damped_cholesky, factor_seconds, solve_factored, submatrix
from .groups import first_crossing
from .hessian import WorkingHessian
from .local import FLAT
from .penalty import Face, Penalty, largest_ratio

MOST_ROUNDS, IDLE_ROUNDS = 2000, 30
NEWTON_SECONDS, GROUP_NEWTON_SECONDS = 5e-5, 3e-4
"""What each costs in the interpreter."""
GROUP_NEWTON_STEPS = 30

_NO_MEMBERS = np.empty((0, 0))


class Model:
    """gradient'(x - start) + (x - start)'(Hessian + diag(ridge))(x - start) / 2 + penalty(x)."""

    def __init__(self, hessian: WorkingHessian, penalty: Penalty, start: Array, table: Array, overlaps: Array) -> None:
        """The table is that of `sweeps.sweep`. Negative `overlaps`, which are by variable of the problem, are found."""
        self.hessian, self.penalty, self.x, self.table = hessian, penalty, start.copy(), table
        self.linear, self.ridge, self.diagonal, self.limits = self.table
        self._follow_hessian()
        self.ungrouped, self.sweeps = np.arange(len(start)), 0
        self.members: Array = _NO_MEMBERS
        if groups := penalty.groups:
            self.ungrouped[groups.members] = -1
            self.ungrouped, self.members = self.ungrouped[self.ungrouped >= 0], np.empty((3, len(groups.members)))
            variables = hessian.working.columns[groups.members]
            sums = overlaps[variables]
            sweeps.sum_cosines(self.lines, groups, np.sqrt(np.maximum(hessian.diagonal, FLAT)), self.state, sums)
            overlaps[variables] = sums
            # By Gershgorin's theorem, this diagonal lies above each group's block.
            self.members[0] = self.diagonal[groups.members] + sums * hessian.diagonal[groups.members]

    def minimise(self, control: Control) -> Array:
        """A point where no violation of optimality exceeds its limit, or the best one that was in reach."""
        hessian, penalty = self.hessian, self.penalty
        if hessian.factor_for(self.ridge).count:
            self._factored_newton(penalty.face(self.x), control)
        least, idle, total, enough, spent, price = np.inf, 0, 0, 1.0, 0.0, self._least_newton_seconds()
        while True:
            violation, count, swept, due, enough, spent = rounds.run(
                self.lines, penalty.kinks, penalty.groups, self.members, self.ungrouped, self.x, self.state,
                self.response, self.table, hessian.line_seconds, price, enough, spent,
            )  # fmt: skip
            total, self.sweeps = total + count, self.sweeps + swept
            if violation > 1 and (due > price or (count == rounds.MOST_ROUNDS and due > NEWTON_SECONDS)):
                face = penalty.face(self.x)
                if due > (price := self._newton_seconds(face.free)):
                    self._newton(face, control)
                    violation = rounds.violation(self.lines, *penalty, self.x, self.state, self.table)
                    spent, price = 0.0, NEWTON_SECONDS
            least, idle = (violation, 0) if violation < 0.9 * least else (least, idle + count)
            if not 1 < violation < np.inf or idle > IDLE_ROUNDS or total >= MOST_ROUNDS or control.expired:
                return self.x

    def _follow_hessian(self) -> None:
        self.lines, self.state, self.response = self.hessian.lines, self.hessian.zero_state(), self.hessian.zero_state()
        if self.hessian.is_rounded:
            self.lines = self.lines._replace(unit=largest_ratio(self.limits, np.sqrt(self.diagonal)))

    def _gradient(self) -> Array:
        gradient = self.linear.copy()
        sweeps.add_slopes(self.lines, self.state, gradient)
        return gradient

    def _least_newton_seconds(self) -> float:
        """Columns that are not too wide for it have to form their Gram matrix first."""
        hessian = self.hessian
        seconds = hessian.gram_seconds() if hessian.gram is None and len(self.x) <= hessian.working.rows else 0.0
        return NEWTON_SECONDS + (seconds if seconds < np.inf else 0.0)

    def _newton_seconds(self, free: Indices) -> float:
        hessian = self.hessian
        if hessian.gram is None:
            return min(self._gram_seconds(free), self._iterative_seconds(free))
        return self._factor_seconds(free)

    def _factor_seconds(self, free: Indices) -> float:
        if self.penalty.groups:
            # Their norms are curved, so they take several steps.
            return GROUP_NEWTON_SECONDS + 3 * factor_seconds(len(free))
        # Variables beyond the rank have to leave one by one.
        surplus = max(len(free) - int(np.count_nonzero(self.ridge[free])) - self.hessian.working.rows, 0)
        leaving = surplus * UPDATE_SECONDS * len(free) ** 2
        return NEWTON_SECONDS + self.hessian.factor.seconds(free, len(self.x)) + leaving

    def _gram_seconds(self, free: Indices) -> float:
        return self.hessian.gram_seconds() + self._factor_seconds(free)

    def _iterative_seconds(self, free: Indices) -> float:
        if self.penalty.groups:
            return np.inf
        seconds = wide_seconds(self.lines, self.ridge[free])
        if seconds == np.inf and self.hessian.gram_seconds() == np.inf:
            # Each step reads the columns twice, and gains half as much as a sweep where those make headway.
            return 4 * CONJUGATE_STEPS * len(free) * self.hessian.line_seconds
        return seconds

    def _newton(self, face: Face, control: Control) -> None:
        hessian = self.hessian
        if not len(face.free):
            return
        if hessian.gram is None:
            # Each of these steps starts afresh, so many of them cost more than one factor that is kept.
            hessian.iterated_seconds += self._iterative_seconds(face.free)
            is_iterative = hessian.iterated_seconds <= self._gram_seconds(face.free)
            self.linear[:] = self._gradient()
            (hessian.sharpen if is_iterative else hessian.form_gram)()
            self._follow_hessian()
            if is_iterative:
                downhill = -(self.linear + face.slopes)[face.free]
                self._search(face, conjugate_gradients(hessian, face.free, downhill, self.table, control))
                return
        if self.penalty.groups:
            self._group_newton(control)
        else:
            self._factored_newton(face, control)

    def _search(self, face: Face, free_step: Array) -> float:
        """Try the whole step, then shorter ones, among them that to the first kink. Returns the length."""
        step = np.zeros(len(self.x))
        step[face.free] = free_step
        room = np.where(step > 0, face.highest, face.lowest) - self.x
        first = float(np.min(room / step, where=step != 0, initial=1.0))
        if groups := self.penalty.groups:
            first = min(first, first_crossing(groups, self.x, step))
        first *= 1 + 16 * EPS
        longer = [length for length in (1.0, 1 / 3, 1 / 9) if length > first]
        for length in (*longer, *(min(first, 1.0) / 3**k for k in range(8))):
            if rounds.try_step(self.lines, *self.penalty, self.x, self.state, self.response, self.table, step, length):
                return length
        return 0.0

    def _group_newton(self, control: Control) -> None:
        """Steps go on while they are cut short, since sweeps would bring back the groups that were dropped."""
        gram, groups = self.hessian.gram, self.penalty.groups
        assert gram is not None and groups is not None
        for _ in range(GROUP_NEWTON_STEPS):
            face = self.penalty.face(self.x)
            matrix = submatrix(gram, face.free, self.diagonal)
            groups.add_hessian(matrix, self.x, face.free)
            if not len(face.free) or (upper := damped_cholesky(matrix)) is None:
                return
            step = -(self._gradient() + face.slopes)[face.free]
            solve_factored(upper, step)
            if not 0 < self._search(face, step) < 1 or control.expired:
                return

    def _factored_newton(self, face: Face, control: Control) -> None:
        gram, factor = self.hessian.gram, self.hessian.factor
        assert gram is not None
        while len(face.free) and factor.cover(face.free, gram, self.diagonal):
            before = self.x.copy()
            finished = factor.descend(self.x, self.linear + self.state.doubles + face.slopes, face.lowest, face.highest)
            step = self.x - before
            self.linear += self.ridge * step
            sweeps.shift(self.lines, step, self.state)
            if finished or control.expired:
                return
            face = self.penalty.face(self.x)
