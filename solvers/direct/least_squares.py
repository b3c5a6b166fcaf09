"""minimise Σ ½ (Ax + b)'H(Ax + b) + cost'x subject to linear equalities.

One factorisation of the optimality equations is followed by refinement against the data itself: the corrected
seminormal equations (Björck, 1987). Among many minimisers, the one of least 2-norm is returned.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array, pick
from ..composite import Composite, Outcome, Solution, Term
from ..control import Control
from ..functions import Piecewise
from ..maps import LinearMap
from .dense import ByColumns, ByRows
from .plan import Method, plan, row_steps
from .squares import Residuals, Squares, System, duals_at, stacked, stiffness

MOST_REFINEMENTS = 40
ENOUGH = 1e-13
DIVERGED = 1e3
"""A correction this many times the last shows that the last did harm."""
ALWAYS_EXTENDED, EXTENDED_AFTER_QR = 2e3, 2e6
"""The most entries of data for which residuals are worked out in extended precision."""


def solve_least_squares(squares: Squares, control: Control) -> Solution:
    problem, (method, seconds) = squares.problem, plan(squares)
    try:
        if steps := row_steps(squares, seconds):
            from .sparse import ByRowIterations

            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
                if squares.ridges:
                    return _solve(squares, ByRowIterations(squares, control, steps), control)
                return _interpolate(problem, partial(ByRowIterations, control=control, steps=steps), control)
        if method is Method.ITERATE:
            from .sparse import ByConjugateGradients

            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
                return _solve(squares, ByConjugateGradients(squares, control), control)
        if method in (Method.ITERATE, Method.SPARSE):
            from .sparse import BySparseFactor

            return _solve(squares, BySparseFactor(squares, control), control)
    except TimeoutError:
        return Solution(Outcome.LIMIT, np.zeros(problem.size), problem.zero_dual())
    with suppress(np.linalg.LinAlgError):
        if method is Method.ROWS:
            return _solve(squares, ByRows(squares, most_error=1e-2), control)
        if method is Method.INTERPOLATE:
            return _interpolate(problem, partial(ByRows, most_error=1e-6), control)
    return _solve(squares, ByColumns(squares), control)


def _interpolate(problem: Composite, system: Callable[[Squares], System], control: Control) -> Solution:
    """Independent rows can all be fitted exactly, which leaves only the norm to minimise."""
    fits = (replace(term, function=Piecewise.zero(term.map.rows)) for term in problem.terms)
    norm = Term(Piecewise.square(problem.size), LinearMap.identity(problem.size))
    squares = Squares(replace(problem, terms=(norm, *fits)))
    return replace(_solve(squares, system(squares), control), z=problem.zero_dual())


def _solve(squares: Squares, system: System, control: Control) -> Solution:
    problem = squares.problem
    entries = squares.rows * squares.size
    extended = entries <= (EXTENDED_AFTER_QR if system.name == "QR" else ALWAYS_EXTENDED)
    residuals = Residuals(problem, system.kept, extended)
    ray = system.ray(problem.cost)
    if ray is not None and not squares.equalities:
        return Solution(Outcome.RAY, ray, problem.zero_dual())
    error = 1.0 if extended else system.error
    x, y, steps = _refine(
        system, residuals, np.zeros(problem.size), np.zeros(len(residuals.compliance)), error, control
    )
    if squares.equalities and (farkas := _contradiction(squares, x)) is not None:
        return Solution(Outcome.INFEASIBLE, x, farkas)
    if ray is not None:
        return Solution(Outcome.RAY, ray, problem.zero_dual())
    if (shortest := system.shortest(x)) is not x:
        x, y, more = _refine(system, residuals, shortest, y, error, control)
        steps += more
    for term in squares.equalities:
        _pin(term, x)
    outcome = Outcome.LIMIT if control.expired else Outcome.CONVERGED
    z = duals_at(problem, system.kept, x, y)
    return Solution(outcome, x, z, steps, details={"exact": True, "factorisation": system.name})


def _pin(equality: Term, x: Array) -> None:
    """Give each variable that a row fixes by itself that row's value, free of the solve's rounding."""
    matrix = equality.map.matrix()
    rows = np.flatnonzero((matrix != 0).sum(axis=1) == 1)
    if len(rows):
        entries = sp.coo_array(matrix[rows])
        x[entries.col] = 0.0 - pick(equality.offset, rows[entries.row]) / entries.data


def _refine(
    system: System, residuals: Residuals, x: Array, y: Array, error: float, control: Control
) -> tuple[Array, Array, int]:
    """Steps are measured in the norm of the equations, in which they shrink steadily until rounding takes over."""
    first, last, steps, before = 0.0, np.inf, 0, (x, y)
    while steps < MOST_REFINEMENTS:
        gradient, mismatch = residuals.at(x, y)
        dx, dy = system.step(gradient, mismatch)
        steps += 1
        size = float(
            np.sqrt(np.abs(gradient) @ np.abs(dx) + np.abs(mismatch) @ np.abs(dy) if len(y) else abs(gradient @ dx))
        )
        control.report(iteration=steps, correction=size)
        first = first or size
        if size > DIVERGED * last:
            return *before, steps
        before, x, y = (x, y), x + dx, y + dy
        if error < ENOUGH or size * error <= EPS * first or not size < 0.8 * last or control.expired:
            break
        last = size
    return x, y, steps


def _contradiction(squares: Squares, x: Array) -> tuple[Array, ...] | None:
    """The weighted residual of equalities that cannot all hold, which is then a Farkas vector."""
    terms = squares.equalities
    misses = np.concatenate([term.argument(x) for term in terms])
    sizes = np.concatenate([term.argument_size(x) for term in terms])
    if (np.abs(misses) <= 1e-9 * sizes).all():
        return None
    rows = stacked(terms, squares.size)
    weights = stiffness(rows.matrix(), squares.diagonal)
    z = np.where(np.abs(misses) * np.sqrt(weights) > 1e-12 * np.max(sizes * np.sqrt(weights)), weights * misses, 0)
    if not z.any() or (np.abs(rows.rmatvec(z)) > 1e-6 * rows.abs_rmatvec(np.abs(z))).any():
        return None
    parts = dict(zip(terms, np.split(z, np.cumsum([term.map.rows for term in terms])[:-1]), strict=True))
    return tuple(parts.get(term, np.zeros(term.map.rows)) for term in squares.problem.terms)
