"""Solve a model whose constraints leave no interior, on the face that holds every feasible point.

Such a model may have no multipliers, and a solver then nears its solution only as the root of its residuals. On the
face there are multipliers. Adding ever more of those that expose the face makes them as nearly valid as the judge asks.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...dispatch import Attempt
from ...form.form import Form
from ...solvers.accuracy import measure
from ...solvers.arrays import Array, Indices, pick
from ...solvers.composite import Composite, Dual, Outcome, Term
from ...solvers.control import Control
from ...solvers.curvature import is_equality
from ...solvers.functions import Cone, Smooth, recession
from ...solvers.maps import LinearMap
from ...verifier.existence.lifting import System, domain_of
from ...verifier.existence.linear import TooLargeError
from .conic import Probe, first_face, homogenised, is_small, multipliers_of, solve_auxiliary

MULTIPLES = 10.0 ** np.arange(-12, 25)


def solved_on_face(form: Form, attempt: Attempt, control: Control) -> Attempt | None:
    """An accurate attempt in place of one that stalled, or None."""
    problem = form.composite
    if form.goal == "find" or not is_small(problem):
        return None
    try:
        with np.errstate(all="ignore"):
            for x, z in _pairs(problem, control):
                if form.evaluate and not np.isfinite(form.evaluate(form.point(x))).all():
                    break
                if (accuracy := measure(problem, x, z, control.tol)).error <= control.tol:
                    solution = replace(attempt.solution, outcome=Outcome.CONVERGED, x=x, z=accuracy.z)
                    return replace(attempt, solution=solution, accuracy=accuracy, accurate=True)
    except TooLargeError:
        pass
    return None


def _pairs(problem: Composite, control: Control) -> Iterator[tuple[Array, Dual]]:
    """The solution on the face, with ever larger multipliers."""
    domain = domain_of(problem)
    probe = Probe.of(homogenised(domain.composite), control)
    if not (step := first_face(domain.composite, multipliers_of(probe))):
        return
    cut, narrowed = step
    exposing = _by_source(problem, domain, cut)
    kept = {
        index: _free_rows(t, exposing[index]) for index, t in enumerate(problem.terms) if not t.function.is_constraint
    }
    kept = {index: rows for index, rows in kept.items() if len(rows)}
    losses = tuple(_widened(problem.terms[index], rows, narrowed.size) for index, rows in kept.items())
    cost = np.pad(problem.cost, (0, narrowed.size - problem.size))
    solved = solve_auxiliary(Composite(narrowed.size, losses + narrowed.terms, cost), control)
    if not solved.accurate:
        return
    z = _by_source(problem, domain, tuple(_gathered(domain.composite, cut, narrowed, solved.solution.z[len(losses) :])))
    for (index, rows), part in zip(kept.items(), solved.solution.z, strict=False):
        z[index][rows] += part
    for multiple in MULTIPLES:
        parts = zip(problem.terms, z, exposing, strict=True)
        yield solved.solution.x[: problem.size], tuple(_blended(t, part, multiple * cut) for t, part, cut in parts)


def _blended(term: Term, z: Array, exposing: Array) -> Array:
    """Their sum. It leaves a curved polar cone at second order, so it is pushed back by as much."""
    if not isinstance(term.function, Cone) or not exposing.any():
        return z + exposing
    return z + exposing - (z @ z) / np.abs(exposing).max() * term.function.centre()


def _by_source(problem: Composite, domain: System, z: Dual) -> Dual:
    """Multipliers of the domain, as those of the terms that it came from."""
    edges = (edge for term in problem.terms for edge in recession.domain(term.function))
    total = problem.zero_dual()
    for edge, source, part in zip(edges, domain.sources, z, strict=True):
        total[source][:] += edge.sign * part
    return total


def _free_rows(term: Term, exposing: Array) -> Indices:
    """A curve's rows that the face holds at the end of its domain are constant, but may have no slope there."""
    return np.flatnonzero(exposing == 0) if isinstance(term.function, Smooth) else np.arange(term.map.rows)


def _widened(term: Term, rows: Indices, size: int) -> Term:
    wide = replace(term, map=LinearMap(term.map.rows, size, term.map.pieces))
    if len(rows) == term.map.rows or not isinstance(term.function, Smooth):
        return wide
    return Term(term.function.take(rows), wide.map.take(rows), pick(term.offset, rows))


def _gathered(problem: Composite, cut: Dual, narrowed: Composite, z: Dual) -> Iterator[Array]:
    """For each term of a system, the multipliers of the rows that `face` put in its place."""
    parts = iter(zip(narrowed.terms, z, strict=True))
    for term, exposing in zip(problem.terms, cut, strict=True):
        if is_equality(term.function) or not exposing.any():
            yield next(parts)[1]
        elif isinstance(term.function, Cone):
            yield next(part for inner, part in parts if is_equality(inner.function))
        else:
            whole = np.zeros(len(exposing))
            for rows in (exposing != 0, exposing == 0):
                if rows.any():
                    whole[rows] = next(parts)[1]
            yield whole
