"""Finishes basis pursuit exactly: minimise c'x plus a weighted ℓ1 norm subject to Ax + b = 0.

A support well below the number of equations is solved by least squares, and the multipliers are corrected until they
prove it. A support near that number is a basis, from which a few simplex pivots reach the optimal vertex.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lu_factor, lu_solve
from scipy.linalg.blas import dger

from ..arrays import Array, Indices, dense, spread
from ..composite import Dual
from ..functions import Piecewise
from .anchors import Anchor, Kinks, Projection, has_one_kink_each
from .stopping import Stopping, length

TRIED_EVERY = 10
FIRST_PIVOTING = 100
LARGEST_BASIS = 4000
MOST_CORRECTIONS = 8
NEGLIGIBLE = 1e-11
DEGENERATE = 1e-13
CLEARANCE = 0.02
"""How far inside its interval, as a share of the width, a slope off the support is put back."""


class Pursuit:
    def __init__(self, anchor: Projection) -> None:
        self.anchor, self.equations, (self.norm,) = anchor, anchor.equations, anchor.split
        self.kinks = Kinks(self.norm, anchor.problem.size)
        self.lower, self.upper = self.kinks.lower + anchor.problem.cost, self.kinks.upper + anchor.problem.cost
        self.target = -spread(self.equations.argument(self.kinks.places), self.equations.map.rows)
        self.next_pivoting = FIRST_PIVOTING

    @staticmethod
    def of(anchor: Anchor) -> "Pursuit | None":
        if not isinstance(anchor, Projection) or len(anchor.split) != 1 or anchor.equations.map.rows > LARGEST_BASIS:
            return None
        function = anchor.split[0].function
        is_norm = isinstance(function, Piecewise) and not function.has_boundary and has_one_kink_each(anchor.split[0])
        return Pursuit(anchor) if is_norm else None

    def finish(self, stopping: Stopping, u: Array, z: Array) -> tuple[Array, Dual] | None:
        """The exact solution, if the norm's argument u and its dual z are near enough to show it."""
        if stopping.iterations % TRIED_EVERY:
            return None
        sizes = self.norm.map.abs_rmatvec(np.abs(u))
        support, found = np.flatnonzero(sizes), None
        try:
            if len(support) < len(self.target):
                found = self._on_support(support)
            if found is None and stopping.iterations >= self.next_pivoting and 2 * len(support) > len(self.target):
                self.next_pivoting = 3 * stopping.iterations
                slopes = self.norm.map.rmatvec(z)
                room = np.minimum(slopes - self.kinks.lower, self.kinks.upper - slopes) / (self.upper - self.lower)
                found = self._pivot(np.sort(np.lexsort((room, -sizes))[: len(self.target)]), stopping)
        except np.linalg.LinAlgError:
            return None
        return None if found is None else self._assembled(*found)

    def _columns(self, chosen: Indices) -> Array:
        return dense(self.equations.map.columns(chosen))

    def _slopes(self, multipliers: Array) -> Array:
        """The slope that each variable's cost and kink must have to balance these multipliers."""
        return -self.equations.map.rmatvec(multipliers)

    def _outside(self, slopes: Array) -> Array:
        return np.maximum(slopes - self.upper, self.lower - slopes) / (self.upper - self.lower)

    def _on_support(self, support: Indices) -> tuple[Indices, Array, Array] | None:
        values, miss = _least_squares(self._columns(support), self.target)
        if miss > NEGLIGIBLE * length(self.target):
            return None
        support = support[np.abs(values) > NEGLIGIBLE * np.abs(values).max(initial=0)]
        values, _ = _least_squares(self._columns(support), self.target)
        multipliers, held, wanted = self.anchor.exact_dual(), support, np.zeros(len(self.lower))
        wanted[support] = np.where(values > 0, self.upper[support], self.lower[support])
        clearance = CLEARANCE * (self.upper - self.lower)
        for _ in range(MOST_CORRECTIONS):
            columns = self._columns(held)
            factor = cho_factor(columns.T @ columns, check_finite=False)
            for _ in range(2):
                multipliers = multipliers - columns @ cho_solve(factor, wanted[held] + multipliers @ columns)
            slopes = self._slopes(multipliers)
            outside = self._outside(slopes)
            outside[held] = -np.inf
            if outside.max() <= NEGLIGIBLE:
                return support, values, multipliers
            near = np.flatnonzero(outside > -CLEARANCE)
            wanted[near] = np.clip(slopes, self.lower + clearance, self.upper - clearance)[near]
            held = np.union1d(held, near)
            if len(held) > len(self.target):
                break
        return None

    def _pivot(self, basis: Indices, stopping: Stopping) -> tuple[Indices, Array, Array] | None:
        """The primal simplex method with long steps. Every basis is feasible, since a variable may take either sign."""
        inverse = np.asfortranarray(np.linalg.inv(self._columns(basis)))
        for _ in range(4 * len(basis)):
            values = inverse @ self.target
            if stopping.control.expired or np.abs(values).min() <= DEGENERATE * np.abs(values).max():
                return None
            costs = np.where(values > 0, self.upper[basis], self.lower[basis])
            slopes = self._slopes(-costs @ inverse)
            outside = self._outside(slopes)
            outside[basis] = 0
            entering = int(outside.argmax())
            if outside[entering] <= NEGLIGIBLE:
                order = np.argsort(basis)
                factor = lu_factor(self._columns(basis[order]))
                return basis[order], lu_solve(factor, self.target), -lu_solve(factor, costs[order], trans=1)
            column = inverse @ self._columns(np.array([entering]))[:, 0]
            falls = column if slopes[entering] > self.upper[entering] else -column
            crossing = np.flatnonzero(falls * values > 0)
            crossing = crossing[np.argsort(values[crossing] / falls[crossing])]
            widths = self.upper - self.lower
            rises = np.cumsum(np.abs(falls[crossing]) * widths[basis[crossing]])
            stop = int(np.searchsorted(rises, outside[entering] * widths[entering]))
            if stop == len(crossing):
                return None
            leaving = crossing[stop]
            row = inverse[leaving] / column[leaving]
            inverse = dger(-1.0, column, row, a=inverse, overwrite_a=True)
            inverse[leaving], basis[leaving] = row, entering
        return None

    def _assembled(self, support: Indices, values: Array, multipliers: Array) -> tuple[Array, Dual]:
        problem, x = self.anchor.problem, self.kinks.places.copy()
        x[support] += values
        slopes = np.clip(self._slopes(multipliers) - problem.cost, self.kinks.lower, self.kinks.upper)
        slopes[support] = np.where(values > 0, self.kinks.upper[support], self.kinks.lower[support])
        return x, tuple(multipliers if term is self.equations else self.kinks.dual(slopes) for term in problem.terms)


def _least_squares(columns: Array, target: Array) -> tuple[Array, float]:
    """The coefficients, after one refinement, and the length of the residual."""
    factor = cho_factor(columns.T @ columns, check_finite=False)
    values = cho_solve(factor, target @ columns)
    values += cho_solve(factor, (target - columns @ values) @ columns)
    return values, length(target - columns @ values)
