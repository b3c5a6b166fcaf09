"""minimise Σ curvature_i (Ax + b)_i² / 2 + level × Σ weights_j |x_j| + a ridge, along falling levels.

Several levels are solved on a screened set of columns, and one matrix product with the data then judges them all.
Screening extrapolates each gradient, which is piecewise linear in the level; a miss only costs solving again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf

from ..arrays import EPS, Array, Indices, Mask, spread
from ..cd.factor import submatrix
from ..cd.hessian import add_last_rows
from ..cd.working_set import WorkingSet
from ..control import Control
from .active_set import solve_levels
from .problem import Lasso
from .products import products, transposed_products

BATCH = 8
FURTHEST = 0.55
"""A batch ends before the level falls below this share of the last one, beyond which screening is guesswork."""
NEAR = 0.96
"""A column is screened in when its gradient is predicted to reach this share of its weight."""
LARGEST_SUPPORT = {True: 1200, False: 300}
"""For dense and for sparse data. Beyond it, sweeps cost less than the factor's updates."""
MOST_COLUMNS = 4000
MARGIN = 0.1
"""The share of the tolerance that is accepted, so that a later measurement of one solution agrees."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive levels whose solutions passed the test of optimality."""

    columns: Indices
    solutions: Array
    """A row for each level, over `columns`. All other variables are zero."""
    objectives: Array
    gaps: Array
    systems: int
    """The linear systems solved for each level, on average."""


def solve_path(lasso: Lasso, levels: Array, control: Control) -> Iterator[Batch]:
    """For positive, falling levels. It stops where the support grows too large or the Gram matrix too inexact."""
    state, done = _State(lasso, control.tol), 0
    while done < len(levels) and not control.expired:
        with np.errstate(all="ignore"):
            batch = state.advance(levels[done:])
        if batch is None:
            return
        if len(batch.solutions):
            done += len(batch.solutions)
            yield batch


class _State:
    def __init__(self, lasso: Lasso, tol: float) -> None:
        self.map, self.curvature, self.weights, self.tol = lasso.loss.map, lasso.curvature, lasso.weights, MARGIN * tol
        self.offset, (rows, size) = spread(lasso.loss.offset, self.map.rows), (self.map.rows, self.map.cols)
        self.linear = -self.map.rmatvec(self.curvature * self.offset)
        self.energy = float(self.offset @ (self.curvature * self.offset))
        self.working = WorkingSet([self.map], size, lasso.is_narrow, gathers=True)
        self.gram = lasso.gram.copy() if self.working.whole else np.empty((0, 0))
        self.fixed_ridge, self.level_ridge = lasso.fixed_ridge, lasso.level_ridge
        room = min(size, size if lasso.ridges else rows + 1, LARGEST_SUPPORT[self.map.is_dense or self.working.whole])
        self.upper, self.support, self.count = np.empty((room, room)), np.empty(room, dtype=np.intp), 0
        self.x, self.signs = np.zeros((2, len(self.gram)))
        self.level = float(np.max(np.abs(self.linear) / np.where(self.weights > 0, self.weights, np.inf)))
        self.pulls, self.trend = self.linear, np.zeros(size)
        """Minus the loss's gradient at the last level solved, and its slope in the level."""
        self.missed = np.flatnonzero(self.weights == 0)
        self.is_started = False

    def advance(self, levels: Array) -> Batch | None:
        if not self.working.whole:
            # Without an intercept, the gradient at zero already says which columns come first.
            self.is_started |= not self.missed.size and bool(levels[0] >= NEAR * self.level)
            reach = np.count_nonzero(levels[:BATCH] >= FURTHEST * min(self.level, levels[0])) if self.is_started else 1
            levels = levels[:reach]
            if not self._screen(levels[-1]):
                return None
        columns = self.working.columns
        solutions, systems = self._solve(levels)
        solved = len(solutions)
        if not solved:
            return None
        levels = levels[:solved]
        pulls, objectives, gaps, passed = self._judge(levels, solutions, self.working.whole)
        if self.working.whole and not passed.all():
            levels, solutions = levels[: passed.argmin() + BATCH], solutions[: passed.argmin() + BATCH]
            pulls, objectives, gaps, passed = self._judge(levels, solutions, False)
        good = len(levels) if passed.all() else int(passed.argmin())
        outside = np.abs(pulls[good:]) > levels[good:, None] * self.weights
        outside[:, columns] = False
        if not (good or outside[0].any()):
            return None
        self._remember(levels, pulls, good, outside)
        return Batch(columns, solutions[:good], objectives[:good], gaps[:good], -(-systems // solved))

    def _solve(self, levels: Array) -> tuple[Array, int]:
        """The solutions on the working set at the first of these levels, and how many linear systems they took."""
        columns, places = self.working.columns, np.diag_indices(len(self.working.columns))
        plain, fixed, growing = self.gram[places], self.fixed_ridge[columns], self.level_ridge[columns]
        # A ridge that follows the level needs a new factor each time.
        is_changing = bool(self.level_ridge.any())
        runs = np.array(levels[:BATCH, None] if is_changing else [levels])
        solutions, done, systems = np.empty((runs.size, len(columns))), 0, 0
        for run in runs:
            self.gram[places] = diagonal = plain + fixed + run[0] * growing
            if is_changing and self.count:
                matrix = submatrix(self.gram, self.support[: self.count], diagonal)
                lower, failed = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
                if failed:
                    break
                self.upper[: self.count, : self.count] = lower.T
            problem = self.gram, self.linear[columns], self.weights[columns], run
            factor = self.upper, self.support, self.count
            solved, self.count, more = solve_levels(*problem, *factor, self.x, self.signs, solutions[done:])
            done, systems = done + solved, systems + more
            if solved < len(run):
                break
        self.gram[places] = plain
        return solutions[:done], systems

    def _remember(self, levels: Array, pulls: Array, good: int, outside: Mask) -> None:
        self.missed = np.flatnonzero(outside.any(axis=0))
        if len(self.missed) > (room := 100 + self.count):
            scores = np.abs(pulls[good, self.missed]) / self.weights[self.missed]
            self.missed = np.sort(self.missed[np.argpartition(scores, -room)[-room:]])
        if good:
            earlier, earlier_pulls = (levels[0], pulls[0]) if good > 2 else (self.level, self.pulls)
            self.level, self.pulls = float(levels[good - 1]), pulls[good - 1]
            if self.is_started and earlier > self.level:
                self.trend = (earlier_pulls - self.pulls) / (earlier - self.level)
            self.is_started = True

    def _screen(self, level: float) -> bool:
        """Admit the columns that were missed, and those likely to move by this level. False if there is no room."""
        scores = np.abs(self.pulls + self.trend * (level - self.level)) / (level * self.weights)
        scores[self.missed], scores[self.working.columns] = np.inf, 0.0
        # Before the intercept is fitted, the gradients say nothing.
        new = np.flatnonzero(scores > NEAR) if self.is_started or not len(self.missed) else self.missed
        if len(new) > (room := 100 + self.count + len(self.missed)):
            new = np.sort(new[np.argpartition(scores[new], -room)[-room:]])
        if not len(self.working.columns) + len(new):
            new = np.array([np.nanargmax(scores)])
        old, size = len(self.working.columns), len(self.working.columns) + len(new)
        if size == old or size > MOST_COLUMNS:
            return size == old
        if size > len(self.gram):
            grown = np.empty((min(2 * size + 256, MOST_COLUMNS) | 1,) * 2)
            grown[:old, :old], self.gram = self.gram[:old, :old], grown
        self.working.add(new)
        (data,) = self.working.matrices()
        self.gram[old:size, :size] = 0
        add_last_rows(self.gram[old:size, :size], data, self.curvature)
        self.gram[:old, old:size] = self.gram[old:size, :old].T
        self.x, self.signs = (np.concatenate([vector, np.zeros(len(new))]) for vector in (self.x, self.signs))
        return True

    def _judge(self, levels: Array, solutions: Array, by_gram: bool) -> tuple[Array, Array, Array, Array]:
        """Minus the gradients, the objectives, the relative gaps and who passes, in the measures of `accuracy`."""
        columns, sizes = self.working.columns, np.abs(solutions)
        roots = np.sqrt(np.diagonal(self.gram)[: len(columns)])
        if by_gram:
            # The Gram matrix hides cancellation, so what rounding may have done counts against each solution.
            pulls, extent = self.linear - solutions @ self.gram, np.sqrt(self.energy) + sizes @ roots
            losses = (self.energy - np.einsum("ij,ij->i", solutions, self.linear + pulls)) / 2
            doubts, doubt = 8 * EPS * np.outer(extent, roots), 8 * EPS * extent**2
        else:
            residuals = products(self.working.maps[0], solutions) + self.offset
            slopes = residuals * self.curvature
            pulls, losses = transposed_products(self.map, -slopes), np.einsum("ij,ij->i", slopes, residuals) / 2
            doubts = doubt = 0.0
        ridged = (self.fixed_ridge[columns] + np.outer(levels, self.level_ridge[columns])) * solutions
        limits, inside = np.outer(levels, self.weights[columns]), pulls[:, columns] - ridged
        kinks = np.where(solutions != 0, np.sign(solutions) * limits, np.clip(inside, -limits, limits))
        errors = inside - kinks
        floors = np.outer(np.sqrt(2 * losses / self.map.rows), roots)
        passed = np.all(
            np.abs(errors) + doubts <= self.tol * (np.maximum(np.abs(inside), floors) + np.abs(kinks)), axis=1
        )
        if not self.working.whole:
            beyond = np.abs(pulls) > np.outer(levels * (1 + self.tol), self.weights)
            beyond[:, columns] = False
            passed &= ~beyond.any(axis=1)
        objectives = losses + np.einsum("ij,ij->i", limits + np.abs(ridged) / 2, sizes)
        gaps = (np.abs(np.einsum("ij,ij->i", errors, solutions)) + doubt) / objectives
        return pulls, objectives, gaps, passed & (gaps <= self.tol)
