"""An interior-point method that keeps the composite form. Importing this package does not import Numba."""

from ..composite import Composite, Solution
from ..control import Control
from ..curvature import factor_seconds
from ..functions import Differentiable, Piecewise
from ..systems import pass_seconds

__all__ = ["is_direct", "predicted_cost", "solve_composite"]

ITERATIONS = 13
ROW_SECONDS = 1.2e-8
"""For a row's slacks and multipliers, in each iteration."""


def is_direct(problem: Composite) -> bool:
    """Whether every term can enter the Newton system as it is, with no cone."""
    return all(isinstance(term.function, Piecewise | Differentiable) for term in problem.terms)


def solve_composite(problem: Composite, control: Control, start: Solution | None = None) -> Solution:
    """For a problem that `is_direct`."""
    from .driver import solve

    return solve(problem, control, start)


def predicted_cost(problem: Composite) -> float:
    maps = {term.map for term in problem.terms}
    passes = sum(3e-5 + 3 * pass_seconds(part) for part in maps)
    rows = sum(term.map.rows for term in problem.terms)
    return ITERATIONS * (factor_seconds(problem) + passes + ROW_SECONDS * rows)
