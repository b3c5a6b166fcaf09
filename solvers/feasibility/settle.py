"""Decide a system that a method could not finish: by Motzkin's alternative, it has a point or a refutation.

Curved cones enter through their cuts, so they can be refuted but yield no point here.
"""

from collections.abc import Callable
from math import isqrt

import numpy as np

from ..arrays import Array, Matrix, dense, scale_columns, scale_rows
from ..composite import Dual, Outcome, Solution, Term
from ..control import Control
from ..functions import SecondOrder, Semidefinite
from ..rank.base import equilibrated
from .alternative import Alternative, alternative, cancellations
from .oracles import tightest_multiplier
from .rows import column_sizes, norm, reciprocal, rounding, row_norms, smallest, stack_rows
from .space import with_column
from .system import System

CUT_ROUNDS_PER_DIMENSION = 20
CURVED_RESIDUAL = 1e-10
"""Cuts only converge to a refutation on the boundary of a cone, so this much of a residual may remain."""
CURVED_GAINS = (1e-4, 1e-2)
"""The least gains without and with that residual: weak infeasibility has near-refutations that gain a root of it."""


def settle(system: System, near: Array, control: Control) -> Solution | None:
    """A point or a refutation that passed its test, starting from the rows that are tightest at `near`."""
    for units in (_peak_units,) if system.curved else (_peak_units, _mean_units):
        if (solution := _Settlement(system, units, control).run(near)) or control.expired:
            break
    return solution


class _Settlement:
    """Rows over (x, t): inequalities, equalities with each sign, t > 0, and then the cuts."""

    def __init__(self, system: System, units: Callable[[Matrix], Array], control: Control) -> None:
        self.units = units
        self.system, self.control, self.size = system, control, system.problem.size
        self.terms = system.inequalities + 2 * system.equalities
        self.signs = [1.0] * (len(self.terms) - len(system.equalities)) + [-1.0] * len(system.equalities)
        rows = with_column(*system.stacked(self.terms))
        rows = scale_rows(rows, np.repeat(self.signs, [term.map.rows for term in self.terms]))
        self.rows = stack_rows([rows, np.eye(1, self.size + 1, self.size)])
        self.strict = np.append(system.strict_rows(self.terms), True)
        self.cuts: list[tuple[Term, Array]] = []

    def run(self, near: Array) -> Solution | None:
        start = smallest(self.rows @ np.append(near, 1.0) * reciprocal(row_norms(self.rows)), 2 * self.size)
        for _ in range(CUT_ROUNDS_PER_DIMENSION * (self.size + 1)):
            units = self.units(self.rows)
            balanced = scale_columns(self.rows, units)
            row_scale = reciprocal(row_norms(balanced))
            balanced = scale_rows(balanced, row_scale)
            found = alternative(balanced, np.append(self.strict, np.zeros(len(self.cuts))), start, self.control)
            x = None if found.point is None or found.point[-1] <= 0 else _dehomogenised(found.point * units)
            if x is not None and not self.system.curved and self.system.accepts(x, self.control.tol):
                return self.system.solved(x, 0)
            if (z := self._refutation(found, balanced, row_scale)) is not None:
                return Solution(Outcome.INFEASIBLE, near, z)
            known = self.rows.shape[0]
            if x is None or not self._add_cuts(x):
                return None
            start = np.append(found.support, np.arange(known, self.rows.shape[0]))
        return None

    def _add_cuts(self, x: Array) -> bool:
        normals = []
        for term in self.system.curved:
            assert isinstance(term.function, SecondOrder | Semidefinite)
            u = term.argument(x)
            multiplier = tightest_multiplier(term.function, u)
            if multiplier @ u < -rounding(self.size) * (np.abs(multiplier) @ np.abs(u)):
                self.cuts.append((term, multiplier))
                normals.append(np.append(term.map.rmatvec(multiplier), np.sum(term.offset * multiplier)))
        if normals:
            self.rows = stack_rows([self.rows, np.array(normals)])
        return bool(normals)

    def _refutation(self, found: Alternative, balanced: Matrix, row_scale: Array) -> Dual | None:
        rows, weights = dense(balanced[found.support]), np.zeros(len(row_scale))
        if norm(found.weights @ rows) > CURVED_RESIDUAL * found.weights.sum():
            return None
        tol = 16 * rounding(isqrt(self.size))
        tests = [(tol, CURVED_GAINS[0]), (CURVED_RESIDUAL, CURVED_GAINS[1])] if self.cuts else [(tol, tol)]
        for cleaned in cancellations(rows, found.weights):
            weights[found.support] = cleaned
            z = self._dual(weights * row_scale)
            if any(self.system.is_refuted_by(z, *test) for test in tests):
                return z
        return None

    def _dual(self, weights: Array) -> Dual:
        z = dict(zip(self.system.problem.terms, self.system.problem.zero_dual(), strict=True))
        first = 0
        for term, sign in zip(self.terms, self.signs, strict=True):
            z[term] -= sign * weights[first : first + term.map.rows]
            first += term.map.rows
        for (term, multiplier), weight in zip(self.cuts, weights[len(self.strict) :], strict=True):
            z[term] -= weight * multiplier
        return tuple(z.values())


def _dehomogenised(y: Array) -> Array:
    return y[:-1] / y[-1]


def _peak_units(rows: Matrix) -> Array:
    """Units that give each column the same largest entry. Tiny entries, as in a kernel, do not sway them."""
    # Rows with one entry, such as bounds and t > 0, say nothing about the units of their column.
    coupling = (rows != 0).sum(axis=1) > 1
    return reciprocal(column_sizes(scale_rows(rows, reciprocal(row_norms(rows)) * coupling)))


def _mean_units(rows: Matrix) -> Array:
    """Units from geometric means, which undo any scaling of the rows and the columns."""
    return equilibrated(rows)[1]
