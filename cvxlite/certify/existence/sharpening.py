"""From a point that is feasible to the tolerance, one that is feasible to rounding, or the conflict that it hid."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...form.form import Form
from ...solvers.arrays import Array, scale_columns
from ...solvers.composite import Composite, Term
from ...solvers.control import Control
from ...solvers.curvature import is_equality
from ...solvers.functions import Piecewise, recession
from ...solvers.functions.cone_geometry import centre
from ...verifier.existence.lifting import System, is_polyhedral, size_of
from ...verifier.existence.linear import matrix_of, rows_of, stacked, units, without_noise
from ...verifier.existence.points import arguments, is_exactly_feasible, is_feasible
from .conic import MOST_PROBED_ENTRIES, Probe, homogenised, is_small, points_of, solve_auxiliary
from .duals import cancelling_move
from .feasibility import by_conflict, cleaned
from .findings import Existence
from .polyhedral import Balanced, polyhedral_point

PROJECTIONS = 4
MOST_LINEAR_ENTRIES = 20_000
"""The nonzeros up to which one linear program looks for a conflict or a ray that the tolerance hides."""
FINE_TOLERANCE = 1e-14
TIGHTENING = 1e-3


def exact_point(form: Form, domain: System, x: Array, searches: bool, control: Control) -> Array | Existence | None:
    """Without `searches`, a conflict is looked for only in a linear system of modest size."""
    problem = domain.composite
    if (found := _exact_near(domain, x)) is not None:
        return found
    if not is_polyhedral(problem) and size_of(problem) <= MOST_PROBED_ENTRIES:
        # With no objective, an interior method ends well inside the cones.
        inside = solve_auxiliary(problem, control, interior=True)
        if inside.accuracy is not None and (found := _exact_near(domain, inside.solution.x)) is not None:
            return found
    if not searches and not (is_polyhedral(problem) and size_of(problem) <= MOST_LINEAR_ENTRIES):
        return None
    if rows := Balanced.around(problem, x):
        if (step := polyhedral_point(domain, rows, control)) is None:
            return by_conflict(form, domain, rows, None, control, x)
        if (found := _exact_near(domain, x + step)) is not None:
            return found
    if is_polyhedral(problem) or not (probe := Probe.of(homogenised(problem), replace(control, tol=FINE_TOLERANCE))):
        return None
    found = next((point for point in points_of(probe) if is_exactly_feasible(domain, point)), None)
    if found is not None:
        return found
    return by_conflict(form, domain, Balanced.of(problem, with_offsets=True), probe.z[:-1], control, x)


def inner_point(problem: Composite, domain: System, x: Array, control: Control) -> Array | None:
    """For a solution too far out to count as feasible on an edge: that of the model with tighter constraints."""
    if not is_small(problem) or any(is_equality(term.function) for term in problem.terms):
        return None
    terms = tuple(_tightened(term, x) if term.function.is_constraint else term for term in problem.terms)
    point = solve_auxiliary(replace(problem, terms=terms), control).solution.x
    return point if is_feasible(domain, point) else None


def _tightened(term: Term, x: Array) -> Term:
    (edge,) = recession.domain(term.function)
    return replace(term, offset=term.offset - TIGHTENING * edge.sign * centre(edge.cone) * term.argument_size(x))


def _exact_near(domain: System, x: Array) -> Array | None:
    return next((point for point in _candidates(domain, x) if is_exactly_feasible(domain, point)), None)


def _candidates(domain: System, x: Array) -> Iterator[Array]:
    if np.isfinite(x).all():
        yield x
        yield from _projections(domain, x)
        for clean in cleaned(domain, x):
            yield clean
            if not np.array_equal(clean, x):
                yield from _projections(domain, clean)
                x = clean
        yield from _onto_equations(domain.composite, x)


def _onto_equations(problem: Composite, x: Array) -> Iterator[Array]:
    """x moved onto a system of equalities alone, its zeros too: a sparse point may have too few entries."""
    equations = [term for term in problem.terms if is_equality(term.function)]
    if len(equations) == len(problem.terms) and sum(term.map.rows for term in equations) <= problem.size:
        matrix = stacked([matrix_of(term.map) for term in equations], problem.size)
        column_units = units(matrix)[1]
        residuals = np.concatenate([term.argument(x) for term in equations])
        yield x + column_units * cancelling_move(scale_columns(matrix, column_units).T, residuals)


def _projections(domain: System, x: Array) -> Iterator[Array]:
    """x moved onto the equalities and the linear rows that it breaks, each entry in proportion to its size."""
    problem = domain.composite
    held = [np.full(term.map.rows, is_equality(term.function)) for term in problem.terms]
    for _ in range(PROJECTIONS):
        parts, residuals = [], []
        for term, u, mask in zip(problem.terms, arguments(problem, x), held, strict=True):
            mask |= (u < 0) & isinstance(term.function, Piecewise)
            if mask.any():
                parts.append(rows_of(term.map, np.flatnonzero(mask)))
                residuals.append(u[mask])
        if not 0 < sum(map(len, residuals)) <= 2 * problem.size:
            return
        shares = cancelling_move(scale_columns(stacked(parts, problem.size), x).T, np.concatenate(residuals))
        x = x * without_noise(1 + shares, 1e-6)
        yield x
