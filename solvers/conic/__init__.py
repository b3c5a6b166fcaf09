"""A primal-dual interior-point method for any composite problem whose functions have graphs in cones.

The problem is lowered to `standard.Conic`, presolved and equilibrated, and solved on the homogeneous embedding
of `embedding.py`. Importing this package does not import Numba.
"""

from ..composite import Composite, Solution
from ..control import Control
from ..functions import NegLogDet, NuclearNorm, Piecewise, Quadratic, Semidefinite

__all__ = ["predicted_cost", "solve_conic"]

ITERATIONS = 20
LINEAR_ITERATIONS = 10
"""Without curved cones there are fewer, and each is cheaper."""


def solve_conic(problem: Composite, control: Control) -> Solution:
    """Raises MemoryError, before allocating, if the linear algebra would not fit."""
    from .driver import solve

    return solve(problem, control)


def predicted_cost(problem: Composite) -> float:
    """Rough seconds, from sizes alone."""
    per_iteration = 3e-4
    for term in problem.terms:
        rows, entries = term.map.rows, term.map.nnz
        per_iteration += 3e-7 * rows + 4e-8 * entries
        if term.map.is_dense:
            per_iteration += 5e-11 * entries * min(rows, problem.size)
        if isinstance(term.function, Semidefinite | NuclearNorm | NegLogDet):
            per_iteration += 1e-8 * rows**1.5 + 1e-11 * min(rows, problem.size) ** 3
    has_cones = not all(isinstance(term.function, Piecewise | Quadratic) for term in problem.terms)
    return (ITERATIONS if has_cones else LINEAR_ITERATIONS) * per_iteration
