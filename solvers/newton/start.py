"""First points for the smooth methods: on the equalities, and inside every domain."""

from dataclasses import replace

import numpy as np

from ..arrays import Indices, pick
from ..barrier import solve_composite
from ..composite import Composite, Term
from ..control import Control
from ..curvature import has_domain, is_equality, pull_to_centre
from ..functions import Function, NegLog, Piecewise, Smooth
from ..maps import LinearMap
from ..recession import ABSURD
from ..systems import gram_seconds, pass_seconds
from ..units import Units
from .hessian import Curvature
from .objective import Point, evaluate

ROWS_PER_VARIABLE = 100
LEAST_THINNING = 6
WORTH_SAMPLING = 2e-3
"""Seconds per Newton step."""


def fitted(curvature: Curvature) -> Point | None:
    """The weighted least-squares fit of each argument to its centre, which is how IRLS usually starts."""
    problem, units, system = curvature.problem, curvature.units, curvature.system
    pulls = [pull_to_centre(t.function, t.offset, rows) for t, rows in zip(problem.terms, units.rows, strict=True)]
    curvature.factor([weights for weights, _ in pulls])
    step = system.solve(problem.cost, [force for _, force in pulls], 4 * system.needs_refinement)
    if units.length(step.dx) > ABSURD:
        violations = [force if index in system.equalities else None for index, (_, force) in enumerate(pulls)]
        step = system.solve(np.zeros(problem.size), violations, 4)
    return evaluate(problem, units, step.dx)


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


def is_worth_sampling(term: Term, size: int) -> bool:
    is_tall = term.map.rows > LEAST_THINNING * ROWS_PER_VARIABLE * size
    return is_tall and term.function.separable and gram_seconds(term.map) + pass_seconds(term.map) > WORTH_SAMPLING


def sampled(problem: Composite) -> Composite | None:
    """The problem with a random few of its observations standing for all, if it is tall enough for that to pay."""
    wanted = ROWS_PER_VARIABLE * problem.size
    terms = []
    for term in problem.terms:
        rows = term.map.rows
        if is_worth_sampling(term, problem.size):
            chosen = np.flatnonzero(np.random.default_rng(0).random(rows) < max(wanted / rows, 1 / 64))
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
