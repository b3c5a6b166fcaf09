"""Feasible points, dual feasible points, and proofs that there is no feasible point.

A residual must be small against the terms that make it. It must also be small against the data, since far
enough out a point can hide any violation among its own magnitudes.
"""

from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.linalg import spsolve

from ...solvers.arrays import EPS, Array, Mask, spread
from ...solvers.composite import Composite, Dual
from ...solvers.curvature import is_equality
from ...solvers.functions import Cone, Function, Piecewise, recession
from ...solvers.functions.cone_geometry import centre, polar_map, whole_blocks
from ...solvers.symmetric import smat
from .lifting import System, is_polyhedral
from .linear import matrix_of, stacked, units, without_noise

Entry = TypeVar("Entry", bound=np.generic)

TOLERANCE = 1e-7
"""For the residuals of a computed solution."""
EXACT = 1e-10
"""For identities that a proof needs exactly. The checker holds its own to `SHARP`."""
SHARP = 1e-12
ROUNDING = 1e3 * EPS
"""For the feasible point and the dual point of a proof that a solution exists."""
LAST_BITS = 10 * EPS
"""A witness whose identities hold to this proves a finer failure than `EXACT` allows."""
DECISIVE = 100.0
"""How many times its tolerance a quantity must be to count as nonzero."""
VANISHED = 1e-2
"""The share of the data's usual size that stands in for terms that vanish."""
VISIBLE = 1e-5
"""The share of the data's largest size beyond which no residual is negligible."""
GREY = 1e-4
"""On the edge of a curved cone a vector can tilt by the root of the tolerance, so less than this may stand for zero."""
CLEARANCE = 1e-6
NEAR = 1e3
"""Up to this many times the data's size, a point is not far out."""
MOST_DELICATE = 200
"""Up to this many variables a curved cone gets no floor: its near misses may be all that a model has."""


def arguments(problem: Composite, x: Array) -> list[Array]:
    if x.any():
        return [term.argument(x) for term in problem.terms]
    return [spread(term.offset, term.map.rows) for term in problem.terms]


def split(problem: Composite, rows: NDArray[Entry]) -> tuple[NDArray[Entry], ...]:
    """One part per term of a vector over all rows."""
    ends = np.cumsum([0, *(term.map.rows for term in problem.terms)])
    return tuple(rows[start:stop] for start, stop in pairwise(ends))


def offsets(problem: Composite) -> Array:
    return np.concatenate([np.empty(0), *(spread(term.offset, term.map.rows) for term in problem.terms)])


def problem_units(problem: Composite) -> tuple[Array, Array]:
    return units(stacked([matrix_of(term.map) for term in problem.terms], problem.size))


def _within(cone: Function, u: Array, slack: Array) -> bool:
    if isinstance(cone, Cone):
        return cone.reaches(u, slack)
    return bool(np.all((np.abs(u) if is_equality(cone) else -u) <= slack))


def _inside(cone: Function, u: Array) -> bool:
    return bool(np.all(u > 0) if isinstance(cone, Piecewise) else np.linalg.eigvalsh(smat(u))[0] > 0)


def _usual_and_largest(data: Array, point: Array) -> tuple[float, float]:
    sizes = np.abs(data[data != 0])
    if not len(sizes):
        return 0.0, np.inf
    return max(float(np.median(sizes)), VANISHED * float(np.abs(point).mean())), float(sizes.max())


def is_feasible(system: System, x: Array, tol: float = TOLERANCE, floors: bool = True) -> bool:
    if not _satisfies(system, x, tol, floors):
        return False
    problem = system.composite
    if is_polyhedral(problem) or problem.size > MOST_DELICATE or not x.any():
        return True
    row_units, column_units = problem_units(problem)
    data = np.abs(offsets(problem) * row_units)
    if data.any() and np.abs(x / column_units).max() > NEAR**2 * data.max():
        # This far out, rounding hides the gap between a cone and its asymptote.
        return _is_inside_as_it_stands(problem, x) or is_clear_of_edges(problem, x, np.ones(len(data), dtype=bool))
    if not any(isinstance(term.function, Cone) and term.function.can_flatten for term in problem.terms):
        return True
    # exp(-40) fits under any tolerance, so the point may not rest on entries that the linear rows cannot see.
    visible = without_noise(x / column_units, TOLERANCE) * column_units
    return _satisfies(system, visible, DECISIVE * tol, floors) or _is_inside_as_it_stands(problem, x)


def _is_inside_as_it_stands(problem: Composite, x: Array) -> bool:
    """Whether every row has more room than rounding can take. With no equation to correct, distance does no harm."""
    for term in problem.terms:
        cone, u, noise = term.function, term.argument(x), ROUNDING * term.argument_size(x)
        if isinstance(cone, Cone):
            polar = cone.polar_map()
            if np.any(cone.polar_margins(polar @ u) <= np.sqrt(len(u)) * (abs(polar) @ noise)):
                return False
        elif is_equality(cone) or np.any(u < noise):
            return False
    return True


def is_exactly_feasible(system: System, x: Array) -> bool:
    """To the tolerance, x ≥ 1e9 + 1 and x ≤ 1e9 hold together."""
    return _satisfies(system, x, ROUNDING, True) and (is_polyhedral(system.composite) or is_feasible(system, x))


def _visible(tol: float) -> float:
    return min(VISIBLE, NEAR * tol)


def _satisfies(system: System, x: Array, tol: float, floors: bool) -> bool:
    problem = system.composite
    if not problem.terms:
        return True
    if not np.isfinite(x.sum()):
        return False
    doubtful = []
    for term, u, is_open in zip(problem.terms, arguments(problem, x), system.marked, strict=True):
        if is_open and not _inside(term.function, u):
            return False
        if not is_open and not _within(term.function, u, tol * np.abs(spread(term.offset, len(u)))):
            doubtful.append((term, u))
    if not doubtful or not x.any():
        return not doubtful
    data, is_flat = offsets(problem), is_polyhedral(problem)

    def ceiling(size: float, point: Array) -> float:
        # A curved cone can come ever nearer to a constraint that it never meets, at the price of a far point.
        return _visible(tol) * size * (1.0 if is_flat else min(1.0, NEAR * size / np.abs(point).max()))

    least = ceiling(np.abs(data[data != 0]).min(initial=np.inf), x)
    slacks = {term: tol * term.argument_size(x) for term, _ in doubtful}
    if all(_within(term.function, u, np.minimum(slacks[term], least)) for term, u in doubtful):
        return True
    row_units, column_units = problem_units(problem)
    usual, largest = _usual_and_largest(data * row_units, x / column_units)
    floor = tol * VANISHED * usual if floors and (is_flat or problem.size > MOST_DELICATE) else 0.0
    most, sizes = (
        ceiling(largest, x / column_units),
        dict(zip(problem.terms, split(problem, 1 / row_units), strict=True)),
    )
    for term, u in doubtful:
        # A row without entries, such as 0 ≥ 1, has no unit in which it could be nearly met.
        floors_of_rows = floor * sizes[term] * (term.map.abs_matvec(column_units) > 0)
        if not _within(term.function, u, np.minimum(slacks[term] + floors_of_rows, most * sizes[term])):
            return False
    return True


def touches_edge(cone: Function, z: Array, tol: float = EXACT) -> bool:
    """Whether a nonzero block of a point of the polar cone lies on a curved edge."""
    return isinstance(cone, Cone) and bool(np.any(cone.polar_margins(z) < 10 * tol * np.abs(z)))


def is_clear_of_edges(problem: Composite, x: Array, rows: Mask, share: float = CLEARANCE) -> bool:
    """Whether x lies clearly inside the curved cones that hold any of these rows of a system."""
    row_units, column_units = problem_units(problem)
    usual, _ = _usual_and_largest(offsets(problem) * row_units, x / column_units)
    for term, sizes, asked in zip(problem.terms, split(problem, usual / row_units), split(problem, rows), strict=True):
        if isinstance(term.function, Cone):
            polar = polar_map(term.function)
            needed = share * (abs(polar) @ (term.argument_size(x) + sizes))
            if np.any(
                (term.function.polar_margins(polar @ term.argument(x)) <= needed) & whole_blocks(term.function, asked)
            ):
                return False
    return True


def is_strictly_feasible(problem: Composite, x: Array) -> bool:
    """Slater's condition for a system of cones."""
    every_row = np.ones(sum(term.map.rows for term in problem.terms), dtype=bool)
    return is_feasible(System.unmarked(problem), x, EXACT) and is_clear_of_edges(problem, x, every_row)


def is_inside(problem: Composite, x: Array) -> bool:
    """Slater's condition, with the linear rows held to rounding."""
    return is_strictly_feasible(problem, x) and is_exactly_feasible(System.unmarked(problem), x)


def admitted_dual(problem: Composite, x: Array, z: Dual) -> Dual:
    pairs = zip(problem.terms, z, strict=True)
    return tuple(recession.admitted(term.function, partial(term.argument, x), part) for term, part in pairs)


def dual_magnitudes(problem: Composite, z: Dual, constraints: bool = True) -> Array:
    pairs = [pair for pair in zip(problem.terms, z, strict=True) if constraints or not pair[0].function.is_constraint]
    return sum((term.map.abs_rmatvec(np.abs(part)) for term, part in pairs), np.abs(problem.cost))


def is_bounded_below(problem: Composite, x: Array, z: Dual, tol: float = ROUNDING) -> bool:
    """Whether z is a dual feasible point of a piecewise linear-quadratic problem."""
    z = admitted_dual(problem, x, z)
    residual = np.abs(problem.dual_residual(z))
    if np.all(residual <= tol * np.abs(problem.cost)):
        return True
    slack, data = tol * dual_magnitudes(problem, z), dual_magnitudes(problem, z, constraints=False)
    if np.all(residual <= np.minimum(slack, _visible(tol) * data[data != 0].min(initial=np.inf))):
        return True
    if not problem.terms:
        return False
    row_units, column_units = problem_units(problem)
    usual, largest = _usual_and_largest(data * column_units, np.concatenate(z) / row_units)
    allowed = np.minimum(slack * column_units + tol * VANISHED * usual, _visible(tol) * largest)
    return bool(np.all(residual * column_units <= allowed))


def polar_point(cone: Function, z: Array) -> Array:
    """The point that `polar_map` takes to z."""
    return spsolve(sp.csc_array(polar_map(cone)), z)


def shortfall(problem: Composite, z: Dual, tol: float) -> float | None:
    """b'z against its terms, for multipliers with A'z = 0 in the polar cones. A positive one leaves no solution."""
    for term, part in zip(problem.terms, z, strict=True):
        cone = term.function
        if isinstance(cone, Cone):
            point = polar_point(cone, part)
            if not cone.reaches(point, tol * np.abs(point)):
                return None
        elif not is_equality(cone) and np.any(part > 0):
            return None
    residual = problem.dual_residual(z) - problem.cost
    if not np.all(np.abs(residual) <= tol * (dual_magnitudes(problem, z) - np.abs(problem.cost))):
        return None
    data, multipliers = offsets(problem), np.concatenate(z)
    sizes = np.abs(multipliers)
    if _on_edge(problem, z):
        row_units = problem_units(problem)[0]
        sizes = (sizes / row_units).max() * row_units * (sizes > 0)
    return float(data @ multipliers / total) if (total := np.abs(data) @ sizes) else 0.0


def exceeds_noise(problem: Composite, x: Array, z: Dual) -> bool:
    """Whether a conflict is more than rounding at the scale of a near solution. Data often has 1e-14 for zero."""
    (row_units, column_units), data, multipliers = problem_units(problem), offsets(problem), np.concatenate(z)
    size = max(_usual_and_largest(data * row_units, x / column_units)[0], float(np.abs(x / column_units).mean()))
    return bool(data @ multipliers > 10 * ROUNDING * size * np.abs(multipliers / row_units).sum())


def _on_edge(problem: Composite, z: Dual, tol: float = EXACT) -> bool:
    return any(touches_edge(term.function, part, tol) for term, part in zip(problem.terms, z, strict=True))


def proves_infeasible(system: System, z: Dual, tol: float = EXACT) -> bool:
    """Farkas's alternative, or Motzkin's where some rows are strict: the rows add up to 0 ≥ 1 or to 0 > 0."""
    problem = system.composite
    if not problem.terms or (gain := shortfall(problem, z, tol)) is None or gain < -SHARP:
        return False
    if gain > (GREY if _on_edge(problem, z) else 2 * EXACT):
        return True
    if gain > 10 * ROUNDING and not _on_edge(problem, z, SHARP) and shortfall(problem, z, LAST_BITS) is not None:
        return True
    total = dual_magnitudes(problem, z)
    for term, part, is_open in zip(problem.terms, z, system.marked, strict=True):
        if is_open:
            weights = np.abs(part) * (centre(term.function) != 0)
            has_no_variable = term.map.abs_matvec(np.ones(problem.size)) == 0
            if np.any(term.map.abs_rmatvec(weights) > DECISIVE * EXACT * total) or weights[has_no_variable].any():
                return True
    return False
