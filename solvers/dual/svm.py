"""Minimises piecewise losses plus a ridge or kernel penalty, through the dual of `box.py`.

Rounds of coordinate descent, each twice as long as the last, find roughly which rows lie on their kinks. Once they
have cost about as much as an exact solve on those rows would, that solve takes over. The duality gap ends the run.
"""

from math import log

import numpy as np

from ..accuracy import Judge
from ..arrays import EPS, Array, Indices
from ..composite import Outcome, Solution, Term
from ..control import Control
from ..functions.curves import TINY
from .box import BoxDual, Iterate
from .free_set import solve_working_set, uses_features
from .machine import Machine
from .pivoting import pivot
from .sweeps import VISIT_WORK, descend

FIRST_PASSES = 6
LONGEST_ROUND = 2e8
"""In multiplications. It keeps the compiled loop short enough to interrupt."""
MOST_PASSES = 20_000
MOST_FAILURES = 4
UNDENTED_GAP, IMPATIENCE = 0.98, 16
LARGEST_SYSTEM = 5000
SMALLEST_WORKING_SET = 150
MOST_WORKING_SETS = 32
MANY_STEPS, FEW_STEPS, PIVOTS = 20, 10, 5
"""The Newton steps to expect: many where far more rows lie near their kinks than can lie on them."""
BLAS_SPEED = 15.0
"""How many multiplications a dense factorisation does while a sweep does one."""
STEP_WORK, SETTLED_GAP = 5e4, 1e-4
"""The interpreter's time for a Newton step, in multiplications. It is left out below this gap, so the end is exact."""
MARGIN = 0.45
"""The share of the tolerance that coordinate descent aims for."""
CLEAR_MARGIN = 1e-3
LATE_GAP = 1e-3
"""From this gap on, rounds are short, so that the last does not overshoot."""
LONG_RUN = 100
"""In epochs."""


def solve_machine(machine: Machine, control: Control, start: Solution | None = None) -> Solution:
    run = _Run(BoxDual(machine), control, start)
    return (start and run.as_it_stands()) or run.solve()


def _has_exact_rows(term: Term) -> bool:
    """Whether the term may hold zeros, flat runs or constraints, which a user expects to hold exactly."""
    return term.function.has_boundary or term.map.nnz <= 2 * term.map.rows


class _Run:
    def __init__(self, dual: BoxDual, control: Control, start: Solution | None) -> None:
        self.dual, self.control, self.iterate = dual, control, dual.first_iterate(start)
        self.judge = Judge(dual.machine.problem, control.tol)
        self.size = len(self.iterate.z)
        self.row_work = dual.matrix.size / dual.matrix.shape[0]
        self.has_exact_rows = any(map(_has_exact_rows, dual.machine.losses))
        self.epochs = self.newton_steps = self.pivotings = 0

    def as_it_stands(self) -> Solution | None:
        """The iterate, if it is already far inside the tolerance."""
        error = self._error(self.iterate, self.dual.arguments(self.iterate))
        is_clear = error <= CLEAR_MARGIN * self.control.tol
        return self._accepted(self.iterate, error, exact=not self.has_exact_rows) if is_clear else None

    def solve(self) -> Solution:
        one_pass = self.size * (self.row_work + VISIT_WORK)
        budget, spent, failures = (1 if self.dual.is_kernel else FIRST_PASSES) * one_pass, 0.0, 0
        gap, rates = np.inf, {True: np.inf, False: np.inf}
        while spent < MOST_PASSES * one_pass and failures < MOST_FAILURES:
            # Late in a long run, keeping one order is several times faster on some data and slower on other.
            reshuffle = gap > LATE_GAP or self.epochs < LONG_RUN or rates[True] >= rates[False]
            allowed = min(budget, max(LONGEST_ROUND, one_pass))
            epochs, work = descend(self.dual, self.iterate, allowed, self.epochs, reshuffle)
            self.epochs, spent = self.epochs + epochs, spent + max(work, one_pass / 10)
            arguments, last_gap = self.dual.arguments(self.iterate), gap
            gap = self._error(self.iterate, arguments)
            rates[reshuffle] = (log(last_gap + EPS) - log(gap + EPS)) / work
            budget = 2 * budget if gap > LATE_GAP else max(spent / 3, 2 * FIRST_PASSES * one_pass)
            if gap <= LATE_GAP and 0 < rates[reshuffle] < np.inf:
                needed = log((gap + EPS) / (MARGIN * self.control.tol)) / rates[reshuffle]
                budget = min(budget, max(1.25 * needed, FIRST_PASSES * one_pass / 2))
            self.control.report(epoch=self.epochs, gap=gap)
            if not np.isfinite(gap):
                break
            if self.control.expired:
                return self._solution(Outcome.LIMIT, self.iterate)
            chosen = self._working_set(self.iterate, arguments, 1)
            # Sweeps that have not yet dented the gap are a poor investment.
            price = self._exact_work(chosen, STEP_WORK if gap > SETTLED_GAP else 0.0)
            is_affordable = price <= spent * (IMPATIENCE if gap > UNDENTED_GAP else 1)
            if not is_affordable:
                budget = min(budget, max(price - spent, spent / 4))
            if is_affordable and (gap > EPS or failures or self.has_exact_rows):
                if self.dual.is_kernel and (solution := self._pivoted()):
                    return solution
                if self.pivotings == 1 and gap > LATE_GAP:
                    # One more round of sweeps usually mends the guess, and costs less than the search below.
                    continue
                exact = self._finish(arguments, chosen)
                if exact is not None and (solution := self._accepted(*exact, exact=True)):
                    return solution
                failures, spent = failures + 1, 0.0
            if gap <= MARGIN * self.control.tol:
                # A polish would face the very system that has been too dear here, and has nothing to make exact.
                is_final = not (failures or self.has_exact_rows)
                if solution := self._accepted(self.iterate, gap, exact=is_final):
                    return solution
        return self._solution(Outcome.LIMIT if self.control.expired else Outcome.STALLED, self.iterate)

    def _error(self, iterate: Iterate, arguments: Array) -> float:
        """The relative duality gap or imbalance, whichever is larger. A constraint counts with its multiplier."""
        at, z = self.dual.coordinates, iterate.z
        with np.errstate(all="ignore"):
            best = np.clip(np.where(arguments == 0, 0.0, arguments / at.softness), at.lower, at.upper)
            best = np.where(np.isfinite(best), best, z + np.copysign(z, arguments))
            gap = float((best - z) @ (arguments - at.softness * (best + z) / 2))
            scale = abs(float(best @ arguments)) + abs(float(z @ (arguments - at.offset)))
            imbalance = np.abs(self.dual.imbalance(z)) / (np.abs(z) @ np.abs(at.free_columns) + TINY)
        return max(gap / (max(scale, gap) + TINY), float(imbalance.max(initial=0)))

    def _working_set(self, iterate: Iterate, arguments: Array, growth: int) -> Indices:
        """The coordinates that can move, and as many again of those nearest to moving."""
        pressures = self.dual.pressures(iterate, arguments)
        moving = int(np.count_nonzero(pressures <= 0))
        size = growth * (moving + max(moving // 2, SMALLEST_WORKING_SET))
        return np.arange(self.size) if size >= self.size else np.sort(np.argpartition(pressures, size)[:size])

    def _exact_work(self, chosen: Indices, overhead: float = 0.0) -> float:
        at, z = self.dual.coordinates, self.iterate.z
        inside = int(np.count_nonzero((at.lower < z) & (z < at.upper)))
        by_features = uses_features(self.dual, len(chosen))
        width = self.dual.matrix.shape[1] if by_features else len(chosen)
        if width > LARGEST_SYSTEM:
            return np.inf
        if by_features:
            factoring, products = width**3 / 6 + inside * self.row_work * width / 2, len(chosen) * self.row_work
        else:
            factoring, products = inside**3 / 6, width**2 / 2
        steps = MANY_STEPS if by_features and not at.softness.all() else FEW_STEPS
        return (PIVOTS if self.dual.is_kernel else steps) * (factoring / BLAS_SPEED + products + overhead)

    def _pivoted(self) -> Solution | None:
        iterate, steps = pivot(self.dual, self.iterate, self.control)
        self.newton_steps, self.pivotings = self.newton_steps + steps, self.pivotings + 1
        if iterate is None:
            return None
        return self._accepted(iterate, self._error(iterate, self.dual.arguments(iterate)), exact=True)

    def _finish(self, arguments: Array, chosen: Indices) -> tuple[Iterate, float] | None:
        """Solve on the working set, and enlarge it until no coordinate outside it wants to move. With its error."""
        iterate, first_arguments, growth, last_error = self.iterate, arguments, 1, np.inf
        ratio = None
        for _ in range(MOST_WORKING_SETS):
            solved, steps, ratio = solve_working_set(self.dual, iterate, arguments, chosen, self.control, ratio)
            self.newton_steps += steps
            if solved is None:
                if len(chosen) == self.size or self.control.expired:
                    return None
                growth *= 4
                chosen = np.union1d(chosen, self._working_set(self.iterate, first_arguments, growth))
            elif ratio:
                iterate, arguments = solved, self.dual.arguments(solved)
                chosen = self._working_set(iterate, arguments, growth)
            else:
                iterate, arguments = solved, self.dual.arguments(solved)
                pressures = self.dual.pressures(iterate, arguments)
                pressures[chosen] = np.inf
                wanting = int(np.count_nonzero(pressures < 0))
                if not wanting:
                    # Solving again from freshly computed arguments removes the rounding errors of the first solve.
                    error = self._error(iterate, arguments)
                    if error <= CLEAR_MARGIN * self.control.tol or not error < last_error / 2:
                        return iterate, error
                    last_error = error
                    continue
                added = min(2 * wanting + SMALLEST_WORKING_SET // 3, len(chosen), self.size - len(chosen))
                chosen = np.union1d(chosen, np.argpartition(pressures, added)[:added])
            if np.isinf(self._exact_work(chosen)):
                break
        return None

    def _accepted(self, iterate: Iterate, error: float, exact: bool) -> Solution | None:
        """The solution, if it is accurate. A clear case spares the shared measure its passes over the data."""
        solution, tol = self._solution(Outcome.CONVERGED, iterate, exact), self.control.tol
        # Without free columns or a centre, the measure's gap is this one, over at least half the scale.
        is_plain = not (self.dual.is_kernel or len(iterate.free) or self.dual.origin.any())
        if error > (MARGIN if is_plain else CLEAR_MARGIN) * tol or any(
            term.function.has_boundary for term in self.dual.machine.losses
        ):
            accuracy = self.judge.measure(solution.x, solution.z)
            solution, error = self.judge.remember(solution, accuracy), accuracy.error
        self.control.report(epoch=self.epochs, gap=error)
        return solution if error <= tol else None

    def _solution(self, outcome: Outcome, iterate: Iterate, exact: bool = False) -> Solution:
        variant = "kernel" if self.dual.is_kernel else "linear"
        details = {"variant": variant, "exact": exact, "newton_steps": self.newton_steps}
        return Solution(outcome, *self.dual.recover(iterate), self.epochs, details=details)
