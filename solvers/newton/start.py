"""First points for the smooth methods: from a sample, on the equalities, and inside every domain."""

from dataclasses import replace

import numpy as np

from ..arrays import Array, Indices, pick
from ..barrier import solve_composite
from ..composite import Composite, Term
from ..control import Control
from ..curvature import has_domain, is_equality, is_quadratic, pull_to_centre
from ..functions import Function, NegLog, Piecewise, Smooth
from ..gram import times
from ..maps import LinearMap
from ..recession import ABSURD
from ..systems import gram_seconds, pass_seconds
from ..units import Units, units_of
from .hessian import Curvature, is_robust_fit
from .memory import Inverse
from .objective import Point, evaluate, search

ROWS_PER_VARIABLE = 100
LEAST_THINNING, MOST_THINNING = 6, 12
SAMPLE_ITERATIONS = 6
LEAST_CURVED = 0.4
"""The share of its rows that must curve for a robust fit to keep its first factor."""
FEWEST_CURVED = 0.125
"""Rows per variable."""
WORTH_SAMPLING = 1.2e-3
"""Seconds per Newton step."""


def cold_start(curvature: Curvature) -> tuple[Point | None, Inverse | None]:
    """The better of zero and a least-squares fit, and the fit's matrix if that can stand for the Hessian there."""
    problem, units = curvature.problem, curvature.units
    fit = _fitted(curvature)
    if curvature.system.equalities:
        return fit, None
    zero = evaluate(problem, units, np.zeros(problem.size))
    if not fit or (zero and zero.value < fit.value):
        return zero, None
    return fit, _rescaled(curvature, fit) if _keeps_its_fit(curvature) else None


def _keeps_its_fit(curvature: Curvature) -> bool:
    return curvature.estimates and is_robust_fit(curvature.problem)


def _fitted(curvature: Curvature) -> Point | None:
    """The weighted least-squares fit of each argument to its centre, which is how IRLS usually starts."""
    problem, units, system = curvature.problem, curvature.units, curvature.system
    pulls = [pull_to_centre(t.function, t.offset, rows) for t, rows in zip(problem.terms, units.rows, strict=True)]
    curvature.factor([weights for weights, _ in pulls])
    step = system.solve(problem.cost, [force for _, force in pulls], 4 * system.needs_refinement)
    if units.length(step.dx) > ABSURD:
        violations = [force if index in system.equalities else None for index, (_, force) in enumerate(pulls)]
        step = system.solve(np.zeros(problem.size), violations, 4)
    return evaluate(problem, units, step.dx)


def _rescaled(curvature: Curvature, fit: Point) -> Inverse | None:
    """The fit's factor, made as stiff along x as the Hessian is. None if too few rows curve to tell."""
    stiffness = bending = 0.0
    for term, u, weights, hessian in zip(fit.problem.terms, fit.u, curvature.system.weights, fit.hessians, strict=True):
        if isinstance(hessian, np.ndarray) and np.count_nonzero(hessian) < LEAST_CURVED * len(u):
            return None
        move = u - term.offset
        stiffness += float(move @ times(weights, move))
        bending += float(move @ times(hessian, move))
    return (lambda gradient: stiffness / bending * curvature.inverse(gradient)) if bending > 0 else None


def inside_domains(problem: Composite, units: Units, control: Control) -> Point | None:
    """Phase one: a rough minimiser of d / size - log d over the distances d to the ends of the domains."""
    terms = [term for term in problem.terms if is_equality(term.function)]
    for term, rows in zip(problem.terms, units.rows, strict=True):
        if isinstance(term.function, Smooth) and has_domain(term.function):
            for sign, end in zip((1.0, -1.0), term.function.curve.domain, strict=True):
                if np.isfinite(end):
                    pieces = [replace(piece, scale=sign * piece.scale) for piece in term.map.pieces]
                    distance = LinearMap(term.map.rows, term.map.cols, pieces)
                    wall = Smooth(term.map.rows, NegLog(), 1.0, 1 / rows.argument)
                    terms.append(Term(wall, distance, sign * (term.offset - end)))
    centring = Composite(problem.size, tuple(terms), np.zeros(problem.size))
    return evaluate(problem, units, solve_composite(centring, Control(deadline=control.deadline)).x)


def is_nearly_polyhedral(point: Point) -> bool:
    """Whether a robust fit has so few rows on their curved pieces that Newton's method would find one at a time."""
    if not is_robust_fit(point.problem):
        return False
    pairs = zip(point.problem.terms, point.hessians, strict=True)
    curved = sum(term.map.rows if is_quadratic(term.function) else np.count_nonzero(part) for term, part in pairs)
    return bool(curved < FEWEST_CURVED * min(point.problem.size, sum(map(len, point.u))))


def by_interior_point(curvature: Curvature, control: Control) -> Point | None:
    """A point so near the solution that its steps need no damping."""
    curvature.damping, problem = 0.0, curvature.problem
    return evaluate(problem, curvature.units, solve_composite(problem, Control(control.tol, control.deadline)).x)


def is_worth_sampling(term: Term, size: int) -> bool:
    is_tall = term.map.rows > LEAST_THINNING * ROWS_PER_VARIABLE * size
    return is_tall and term.function.separable and gram_seconds(term.map) + pass_seconds(term.map) > WORTH_SAMPLING


def fit_to_sample(whole: Curvature) -> tuple[Array, Inverse] | None:
    """A sample's minimiser, to within the sampling error, and its factored Hessian.

    None if no sample pays, or if Newton's method does not soon end on it, as when the sample is separable.
    """
    problem = whole.problem
    is_confined = any(is_equality(term.function) or has_domain(term.function) for term in problem.terms)
    if is_confined or _keeps_its_fit(whole) or not (sample := _sampled(problem)):
        return None
    curvature = Curvature(sample, units_of(sample))
    point, _ = cold_start(curvature)
    for _ in range(SAMPLE_ITERATIONS):
        if point is None:
            break
        curvature.refresh(point)
        dx = -curvature.inverse(point.gradient)
        slope = float(point.gradient @ dx)
        if not (found := search(point, curvature.units, dx, slope)):
            break
        point, length = found
        curvature.note_step(length)
        if -slope < 10 * curvature.units.stake * len(dx):
            return point.x, curvature.inverse
    return None


def _sampled(problem: Composite) -> Composite | None:
    """The problem with a random few of its observations standing for all, if it is tall enough for that to pay."""
    wanted = ROWS_PER_VARIABLE * problem.size
    terms = []
    for term in problem.terms:
        rows = term.map.rows
        if is_worth_sampling(term, problem.size):
            stride = min(rows // wanted, MOST_THINNING)
            firsts = np.arange(0, rows - stride + 1, stride)
            chosen = firsts + np.random.default_rng(0).integers(stride, size=len(firsts))
            term = Term(_standing_for_all(term.function, chosen), term.map.take(chosen), pick(term.offset, chosen))
        terms.append(term)
    return None if tuple(terms) == problem.terms else replace(problem, terms=tuple(terms))


def _standing_for_all(function: Function, rows: Indices) -> Function:
    factor = function.size / len(rows)
    assert isinstance(function, Smooth | Piecewise)
    few = function.take(rows)
    if isinstance(few, Smooth):
        return replace(few, weights=factor * few.weights, slope=factor * few.slope)
    assert few.curvature is not None
    return Piecewise(few.size, factor * few.lower, factor * few.upper, factor * few.curvature)
