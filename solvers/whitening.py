"""Changes to variables in which the columns of all maps together are orthonormal: x = T w.

Newton systems square the condition number, so a method stalls on columns that agree to six digits. A QR
factorisation does not square it, and leaves the method a well-conditioned problem with the same multipliers.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular

from .arrays import Array
from .composite import Composite, Term
from .maps import LinearMap
from .rank.base import equilibrated

MOST_ENTRIES, MOST_WORK = 2e7, 5e9
"""Every map becomes dense."""
DEPENDENT = 1e-13
"""The share of the longest column below which what is left of another is rounding. Its variable stays at zero."""


@dataclass(frozen=True, eq=False)
class Whitening:
    problem: Composite
    basis: Array
    """T."""


def whitened(problem: Composite) -> Whitening | None:
    """None if the problem is too large, or has no map to go by."""
    entries = sum(term.map.rows for term in problem.terms) * problem.size
    if not 0 < entries <= min(MOST_ENTRIES, MOST_WORK / problem.size):
        return None
    matrices = [term.map.dense() for term in problem.terms]
    scaled, units = equilibrated(np.vstack(matrices))
    _, triangle, order = qr(scaled, mode="raw", pivoting=True)
    if not (rank := int(np.count_nonzero(np.abs(triangle.diagonal()) > DEPENDENT * abs(triangle[0, 0])))):
        return None
    basis = np.zeros((problem.size, rank))
    basis[order[:rank]] = solve_triangular(triangle[:rank, :rank], np.eye(rank)) * units[order[:rank], None]
    pairs = zip(problem.terms, matrices, strict=True)
    terms = tuple(Term(term.function, LinearMap.of(matrix @ basis), term.offset) for term, matrix in pairs)
    return Whitening(Composite(rank, terms, problem.cost @ basis, problem.constant), basis)
