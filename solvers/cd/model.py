"""Minimises a quadratic model plus the penalty over the working set.

Sweeps find the support, and Anderson extrapolation (Bertrand and Massias, 2021) speeds them up. Newton steps on the
support finish the job wherever the sweeps' rate says that they would cost more.
"""

from collections.abc import Iterable
from math import log

import numpy as np
from scipy.linalg.lapack import dposv

from ..arrays import EPS, Array, Indices
from ..control import Control
from . import sweeps
from .conjugate import CONJUGATE_STEPS, conjugate_gradients, wide_seconds
from .factor import UPDATE_SECONDS, damped_cholesky, factor_seconds, solve_factored, submatrix
from .hessian import WorkingHessian
from .lines import Floats
from .penalty import Face, Penalty

FLAT = 1e-200
"""Stands in for a curvature of zero."""
MEMORY = 8
"""Sweeps between extrapolations."""
MOST_ROUNDS, IDLE_ROUNDS = 2000, 30
ROUND_SECONDS, NEWTON_SECONDS, GROUP_NEWTON_SECONDS = 5e-5, 5e-5, 3e-4
"""What each costs in the interpreter."""
KERNEL_SECONDS = 0.2
GROUP_NEWTON_STEPS = 30


class Model:
    """gradient'(x - start) + (x - start)'(Hessian + diag(ridge))(x - start) / 2 + penalty(x)."""

    def __init__(
        self, hessian: WorkingHessian, ridge: Array, penalty: Penalty, start: Array, gradient: Array, limits: Array
    ) -> None:
        self.hessian, self.penalty, self.x = hessian, penalty, start.copy()
        self.table = np.array((gradient, ridge, diagonal_of(hessian, ridge), np.maximum(limits, FLAT)))
        self.linear, self.ridge, self.diagonal, self.limits = self.table
        self._follow_hessian()
        self.ungrouped, self.members = np.arange(len(start)), np.empty((0, 0))
        self.sweeps, self.spent, self.enough = 0, 0.0, 1.0
        if groups := penalty.groups:
            self.ungrouped = np.delete(self.ungrouped, groups.members)
            self.members = np.ones((3, len(groups.members)))
            sweeps.bound_groups(self.lines, groups, np.sqrt(self.diagonal), self.state, self.members[0])
            self.members[0] *= self.diagonal[groups.members]

    def minimise(self, control: Control) -> Array:
        """A point where no violation of optimality exceeds its limit, or the best one that was in reach."""
        if self.hessian.factor_for(self.ridge).count:
            self._factored_newton(control)
        least, idle = np.inf, 0
        for _ in range(MOST_ROUNDS):
            change = self._round(control)
            least, idle = (change, 0) if change < 0.9 * least else (least, idle + 1)
            if change <= 1 or not change < np.inf or idle > IDLE_ROUNDS or control.expired:
                break
        return self.x

    def _follow_hessian(self) -> None:
        self.lines, self.state = self.hessian.lines, self.hessian.zero_state()
        if self.hessian.is_single:
            self.lines = self.lines._replace(unit=float((self.limits / np.sqrt(self.diagonal)).max()))

    def _round(self, control: Control) -> float:
        """A few sweeps, and then a step on the support. Returns the violation, as a multiple of the limits."""
        size, line_seconds, penalty = len(self.x), self.hessian.line_seconds, self.penalty
        most = MEMORY if size * line_seconds * MEMORY < KERNEL_SECONDS else 3
        steps, changes = np.zeros((most, size)), np.empty(most)
        fixed = self.lines, penalty.kinks, penalty.groups, self.members, self.ungrouped.copy()
        count = sweeps.sweep(*fixed, self.x, self.state, self.table, steps, changes, self.enough)
        self.sweeps += count
        change, moving = float(changes[count - 1]), (steps[count - 1] != 0).nonzero()[0]
        if (is_settled := change <= self.enough) and (change := self._violation()) <= 1:
            return change
        seconds = ROUND_SECONDS + (size + count * len(moving)) * line_seconds
        self.spent += seconds
        if is_settled:
            # Each variable moves little, but together they undo each other's work.
            self.enough /= 2 if count <= 2 else 1
            rounds_left = 1.0
        else:
            gain = changes[1] / change
            rounds_left = log(change) / log(gain) if gain > 1 and change > 0 else np.inf
        due = min(rounds_left * seconds + self.spent / 2, 3 * self.spent)
        if due > NEWTON_SECONDS and due > self._newton_seconds(moving):
            self.spent = 0.0
            self._newton(control)
            return self._violation()
        if not is_settled:
            self._extrapolate(steps)
        return max(change, 2.0)

    def _gradient(self) -> Array:
        gradient = self.linear.copy()
        sweeps.add_slopes(self.lines, self.state, gradient)
        return gradient

    def _violation(self) -> float:
        return float((self.penalty.violations(self.x, self._gradient()) / self.limits).max())

    def _extrapolate(self, steps: Array) -> None:
        products = (steps * self.diagonal) @ steps.T
        products.flat[:: len(steps) + 1] += 10 * EPS * products.trace()
        _, weights, failed = dposv(products / products[0, 0], np.ones(len(steps)))
        if not failed and (totals := weights.cumsum())[-1] > 0:
            # The weighted mean of the iterates, written in their differences, which are exactly zero at kinks.
            self._try(totals[:-1] / -totals[-1] @ steps[1:], (1, 1 / 3))

    def _try(self, step: Array, lengths: Iterable[float]) -> float:
        """Go the first of these lengths that lowers the model, stopping at kinks. Returns the length, or zero."""
        for length in lengths:
            moved = self.penalty.advanced(self.x, length * step)
            taken, response = moved - self.x, self.hessian.zero_state()
            sweeps.shift(self.lines, taken, response)
            pull = self.ridge * taken
            change = (self.linear + pull / 2) @ taken + self._curved_change(taken, response)
            if change + self.penalty.change(self.x, moved) < 0:
                self.linear += pull
                self.state += response
                self.x = moved
                return length
        return 0.0

    def _curved_change(self, step: Array, response: Floats) -> float:
        if not len(self.lines.lengths):
            return float((self.state + response / 2) @ step)
        precise = response.astype(float, copy=False)
        return float(self.state @ precise + precise @ precise / 2) * self.lines.unit * self.lines.unit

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

    def _newton(self, control: Control) -> None:
        hessian = self.hessian
        if hessian.gram is None:
            face = self.penalty.face(self.x)
            if not len(face.free):
                return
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
            self._factored_newton(control)

    def _search(self, face: Face, free_step: Array) -> float:
        """Try the whole step, then shorter ones, among them that to the first kink. Returns the length."""
        step = np.zeros(len(self.x))
        step[face.free] = free_step
        room = np.where(step > 0, face.highest, face.lowest) - self.x
        first = float(np.min(room / step, where=step != 0, initial=1.0))
        if groups := self.penalty.groups:
            first = min(first, float(groups.crossings(self.x, step).min()))
        first *= 1 + 16 * EPS
        longer = [length for length in (1, 1 / 3, 1 / 9) if length > first]
        return self._try(step, [*longer, *(min(first, 1) / 3**k for k in range(8))])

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

    def _factored_newton(self, control: Control) -> None:
        gram, factor, finished = self.hessian.gram, self.hessian.factor, False
        assert gram is not None
        while not finished:
            free, slopes, lowest, highest = self.penalty.face(self.x)
            if not len(free) or not factor.cover(free, gram, self.diagonal):
                return
            before = self.x.copy()
            finished = factor.descend(self.x, self.linear + self.state + slopes, lowest, highest) or control.expired
            step = self.x - before
            self.linear += self.ridge * step
            sweeps.shift(self.lines, step, self.state)


def diagonal_of(hessian: WorkingHessian, ridge: Array) -> Array:
    return np.maximum(hessian.diagonal + ridge, FLAT)
