"""The non-smooth part of the objective: kinks in single variables, and disjoint group norms."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import idamax

from ..arrays import Array, Indices
from ..composite import Composite
from ..functions import Piecewise
from . import kinks
from .groups import Groups
from .structure import Structure


class Face(NamedTuple):
    """The variables in which the penalty is smooth at a point; for all, its gradient and how far they may go."""

    free: Indices
    slopes: Array
    lowest: Array
    highest: Array


@dataclass(frozen=True, eq=False)
class Penalty:
    """The penalty on some columns of the problem. Its methods take vectors over those columns."""

    kinks: kinks.Kinks
    groups: Groups | None

    def within(self, columns: Indices) -> "Penalty":
        groups = self.groups and self.groups.within(columns, len(self.kinks.first) - 1)
        return Penalty(kinks.taken(self.kinks, columns), groups)

    def change(self, old: Array, new: Array) -> float:
        total = kinks.change(self.kinks, old, new)
        return total + self.groups.change(old, new) if self.groups else total

    def violations(self, x: Array, gradient: Array) -> Array:
        """The magnitudes of the shortest vector in gradient + ∂penalty(x)."""
        if not (groups := self.groups):
            return np.abs(kinks.least_slopes(self.kinks, x, gradient))
        pull, resting = groups.pull(x)
        pulled = gradient.copy()
        pulled[groups.members] += pull
        slopes = kinks.least_slopes(self.kinks, x, pulled)
        slopes[groups.members] *= groups.for_members(np.where(resting, 1 - 1 / np.maximum(groups.strain(slopes), 1), 1))
        return np.abs(slopes)

    def face(self, x: Array) -> Face:
        slopes, _, lowest, highest = kinks.pieces(self.kinks, x)
        if groups := self.groups:
            pull, resting = groups.pull(x)
            slopes[groups.members] += pull
            held = groups.members[groups.for_members(resting)]
            lowest[held] = highest[held] = x[held]
        return Face((lowest < highest).nonzero()[0], slopes, lowest, highest)

    def advanced(self, x: Array, step: Array) -> Array:
        """x + step, with each variable stopped at its next kink and each group at its centre."""
        moved = kinks.advanced(self.kinks, x, step)
        if groups := self.groups:
            crossed = groups.for_members(groups.crossings(x, step) <= 1)
            moved[groups.members[crossed]] = groups.centre[crossed]
        return moved

    def urges(self, x: Array, gradient: Array) -> Array:
        """For the whole problem: positive where a variable would leave its kink, infinite where it has none."""
        shares = kinks.urges(self.kinks, x, gradient, abs(gradient[idamax(gradient)]))
        if groups := self.groups:
            strain = groups.strain(kinks.least_slopes(self.kinks, x, gradient))
            shares[groups.members] = groups.for_members(np.where(groups.pull(x)[1], strain - 1, np.inf))
        return shares


class PenaltyTerms:
    """The penalty of a whole problem, and the way back to the multipliers of its terms."""

    def __init__(self, problem: Composite, structure: Structure) -> None:
        self.problem, self.structure = problem, structure
        terms = [problem.terms[index] for index in structure.kinked]
        ends = list(accumulate((term.map.rows for term in terms), initial=0))
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.columns = np.empty(ends[-1], dtype=np.intp)
        self.scale, self.position, self.left, self.right = np.empty((4, ends[-1]))
        for term, span in zip(terms, self.spans, strict=True):
            function, selection = term.function, term.map.selection
            assert isinstance(function, Piecewise) and selection is not None
            self.columns[span], self.scale[span] = selection
            scale = self.scale[span]
            self.position[span] = 0.0 - term.offset / scale
            one, other = function.lower * scale, function.upper * scale
            np.minimum(one, other, out=self.left[span])
            np.maximum(one, other, out=self.right[span])
        groups = Groups.of([problem.terms[index] for index in structure.grouped]) if structure.grouped else None
        total = kinks.summed(problem.size, self.columns, self.position, self.left, self.right)
        self.penalty = Penalty(total, groups)

    def start(self, guess: Array | None) -> Array:
        """The guess within the bounds, or else a point where the penalty is least."""
        x = np.zeros(self.problem.size) if guess is None else np.array(guess, dtype=float)
        if guess is None and (groups := self.penalty.groups):
            x[groups.members] = groups.centre
        kinks.settle(self.penalty.kinks, x, guess is None)
        return x

    def contradiction(self) -> dict[int, Array] | None:
        """A Farkas vector, if some lower bound exceeds an upper one."""
        if not np.isnan(self.penalty.kinks.right).any():
            return None
        column = np.searchsorted(self.penalty.kinks.first, np.isnan(self.penalty.kinks.right).argmax(), "right") - 1
        own = self.columns == column
        shares = np.zeros(len(own))
        shares[np.where(own & np.isinf(self.left), self.position, -np.inf).argmax()] = -1
        shares[np.where(own & np.isinf(self.right), self.position, np.inf).argmin()] = 1
        return self._by_term(shares)

    def duals(self, x: Array, gradient: Array) -> dict[int, Array]:
        """Subgradients that cancel as much of the gradient as they can, by term."""
        owed, groups = -gradient, self.penalty.groups
        if groups:
            pull, resting = groups.pull(x)
            owed[groups.members] -= pull
        duals = self._by_term(kinks.share_out(self.columns, self.position, self.left, self.right, x, owed))
        if groups:
            z = np.where(groups.for_members(resting), owed[groups.members], pull) / groups.scale
            ends = np.cumsum([self.problem.terms[index].map.rows for index in self.structure.grouped])
            duals.update(zip(self.structure.grouped, np.split(z, ends[:-1]), strict=True))
        return duals

    def _by_term(self, shares: Array) -> dict[int, Array]:
        z = shares / self.scale
        return {index: z[span] for index, span in zip(self.structure.kinked, self.spans, strict=True)}
