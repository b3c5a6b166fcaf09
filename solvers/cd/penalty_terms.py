"""From the non-smooth terms of a problem to one penalty, and back to their multipliers."""

from itertools import accumulate, pairwise

import numpy as np

from ..arrays import Array
from ..composite import Composite
from ..functions import Piecewise
from . import kinks
from .groups import Groups
from .penalty import Penalty
from .structure import Structure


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
