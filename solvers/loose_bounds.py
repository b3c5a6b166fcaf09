"""Sets aside inequalities such as ‖x‖ ≤ 1e20, which people write for no bound at all.

Where such a number is a model's only datum, every tolerance is relative to it, and almost any point passes. A
solution that is found without these rows and satisfies them is a solution with them, to the model's own scale.
"""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array, Indices, pick, spread
from .composite import Composite, Dual, Term
from .functions import Piecewise

LOOSE = 1e10
"""The multiple of one, and of every other datum, from which a slack at the origin is set aside."""


@dataclass(frozen=True, eq=False)
class Loosened:
    original: Composite
    problem: Composite
    kept: dict[int, Indices]
    """For each term that is left, its place in the original and the rows that it keeps."""
    bounds: tuple[Term, ...]

    def holds_at(self, x: Array) -> bool:
        return all(np.all(term.argument(x) >= 0) for term in self.bounds)

    def restored(self, z: Dual) -> Dual:
        whole = self.original.zero_dual()
        for (place, rows), part in zip(self.kept.items(), z, strict=True):
            whole[place][rows] = part
        return whole


def loosened(problem: Composite) -> Loosened | None:
    inequalities = [term for term in problem.terms if isinstance(g := term.function, Piecewise) and g.is_inequality]
    if not any(np.max(term.offset) > LOOSE for term in inequalities):
        return None
    data = (np.max(-term.offset if term in inequalities else np.abs(term.offset)) for term in problem.terms)
    least = LOOSE * max(1.0, *data)
    terms, kept, bounds = [], {}, []
    for place, term in enumerate(problem.terms):
        is_loose = (spread(term.offset, term.map.rows) > least) & (term in inequalities)
        if is_loose.any():
            bounds.append(_some_rows(term, np.flatnonzero(is_loose)))
        if len(rows := np.flatnonzero(~is_loose)):
            terms.append(_some_rows(term, rows) if is_loose.any() else term)
            kept[place] = rows
    return Loosened(problem, replace(problem, terms=tuple(terms)), kept, tuple(bounds)) if bounds else None


def _some_rows(inequality: Term, rows: Indices) -> Term:
    return Term(Piecewise.nonnegative(len(rows)), inequality.map.take(rows), pick(inequality.offset, rows))
