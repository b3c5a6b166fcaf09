"""minimise smooth losses + cost'x + a penalty that is separable over variables or disjoint groups.

Each iteration lets the worst violators of optimality into a working set (Massias, Gramfort and Salmon, 2018),
minimises a quadratic model plus the penalty over that set, and searches along the step: the proximal Newton
method (Lee, Sun and Saunders, 2014). Every test compares quantities of like units.
"""

from dataclasses import replace

import numpy as np

from ..accuracy import Judge
from ..arrays import Array
from ..composite import Composite, Dual, Outcome, Solution, Term
from ..control import Control
from ..functions import Piecewise, Smooth
from ..recession import recedes
from ..tails import down_tails
from ..units import units_of
from .descent import Carry, Descent
from .losses import is_inside
from .penalty_terms import PenaltyTerms
from .structure import Structure, classify
from .working_set import WorkingSet

CARRIED = "_cd"
MOST_REFINEMENTS = 4
SMALL_GRAM = 1e8
"""The operations that take about as long as a few rounds of admission."""


def minimise(problem: Composite, structure: Structure, control: Control, start: Solution | None = None) -> Solution:
    # Trial steps may overflow or leave a domain; the line search then turns them down.
    with np.errstate(all="ignore"):
        terms = PenaltyTerms(problem, structure)
        is_point = start is not None and start.outcome not in (Outcome.RAY, Outcome.INFEASIBLE, Outcome.STALLED)
        x = terms.start(start.x if start and is_point and np.isfinite(start.x).all() else None)
        if (farkas := terms.contradiction()) is not None:
            return Solution(Outcome.INFEASIBLE, x, _in_order(problem, farkas))
        inside = _enter_domains(problem, structure, x, control)
        if inside is not None and inside is not x:
            inside = _rescaled(problem, terms, x, inside)
        if inside is None:
            return Solution(Outcome.LIMIT if control.expired else Outcome.STALLED, x, problem.zero_dual())
        carry = _carried(problem, structure, start) or Carry(_first_working_set(problem, structure, terms, inside))
        descent = Descent(problem, structure, terms.penalty, carry, inside, control)
        outcome = descent.run()
        solution = _solution(terms, descent, outcome)
        if outcome is Outcome.STALLED:
            diverged = recedes(problem, units_of(problem), solution.x)
            return replace(solution, details={**solution.details, "diverged": diverged})
        if outcome is not Outcome.CONVERGED:
            return solution
        solution = _judged(terms, descent, solution)
    # An exact point skips the polish, which would otherwise do this.
    return down_tails(problem, solution, control.tol) or solution


def _judged(terms: PenaltyTerms, descent: Descent, first: Solution) -> Solution:
    """The first of a few refinements that passes the final test, or else the point as it was."""
    judge, solution = Judge(terms.problem, descent.control.tol), first
    for left in reversed(range(MOST_REFINEMENTS + 1)):
        if (accuracy := judge.measure(solution.x, solution.z)).error <= judge.tol:
            return judge.remember(solution, accuracy)
        if not (left and descent.refine()):
            break
        solution = _solution(terms, descent, Outcome.CONVERGED)
    return first


def _solution(terms: PenaltyTerms, descent: Descent, outcome: Outcome) -> Solution:
    point, structure, carry = descent.point, terms.structure, descent.carry
    duals = terms.duals(point.x, descent.full_gradient())
    duals.update(zip(structure.coupled + structure.diagonal, (part.z for part in point.parts), strict=True))
    details = {
        "exact": outcome is Outcome.CONVERGED,
        "sweeps": descent.sweeps,
        "working_set": len(carry.working.columns),
        CARRIED: {"carry": carry},
    }
    return Solution(outcome, point.x, _in_order(terms.problem, duals), descent.iterations, details=details)


def _in_order(problem: Composite, duals: dict[int, Array]) -> Dual:
    return tuple(duals[i] if i in duals else np.zeros(term.map.rows) for i, term in enumerate(problem.terms))


def _carried(problem: Composite, structure: Structure, start: Solution | None) -> Carry | None:
    """Take the carry over. It changes in place, so one solve alone may have it, and a path holds only one."""
    carry: Carry | None = start.details.get(CARRIED, {}).pop("carry", None) if start else None
    maps = [problem.terms[index].map for index in structure.coupled]
    return carry if carry and carry.working.serves(maps, problem.size) else None


def _first_working_set(problem: Composite, structure: Structure, terms: PenaltyTerms, x: Array) -> WorkingSet:
    """All columns, read in place, if their Gram matrix costs less than gathering some of them would."""
    coupled = [problem.terms[index] for index in structure.coupled]
    size, rows = problem.size, sum(term.map.rows for term in coupled)
    whole = size <= 128 or not coupled or (size <= rows / 2 and rows * size**2 <= SMALL_GRAM)
    if not whole and size <= min(rows, 2000):
        whole = 2 * terms.penalty.count_unheld(x) > size
    return WorkingSet([term.map for term in coupled], size, whole)


def _enter_domains(problem: Composite, structure: Structure, x: Array, control: Control) -> Array | None:
    """A point within the bounds and strictly inside every loss's domain, by least squares on the shortfalls."""
    limited = [
        t for t in problem.terms if isinstance(t.function, Smooth) and t.function.curve.domain != (-np.inf, np.inf)
    ]
    margin = 1.0
    while not all(is_inside(term.function, term.argument(x)) for term in limited):
        if margin < 1e-16 or control.expired:
            return None
        terms = [problem.terms[index] for index in structure.kinked]
        terms = [Term(_domain_of(t.function), t.map, t.offset) for t in terms if t.function.has_boundary]
        for term in limited:
            assert isinstance(term.function, Smooth)
            lowest, highest = term.function.curve.domain
            depth = margin * min(1.0, (highest - lowest) / 4)
            if lowest > -np.inf:
                terms.append(Term(Piecewise(term.map.rows, -np.inf, 0.0, 1.0), term.map, term.offset - lowest - depth))
            if highest < np.inf:
                terms.append(Term(Piecewise(term.map.rows, 0.0, np.inf, 1.0), term.map, term.offset - highest + depth))
        shortfalls = Composite(problem.size, tuple(terms), np.zeros(problem.size))
        parts = classify(shortfalls)
        assert isinstance(parts, Structure)
        x = minimise(shortfalls, parts, Control(deadline=control.deadline), Solution(Outcome.LIMIT, x, ())).x
        margin *= 1e-3
    return x


def _rescaled(problem: Composite, terms: PenaltyTerms, origin: Array, inside: Array) -> Array:
    """The best of the points at 4^k times the distance: the margin that was used knows nothing of the units."""
    best, least = inside, problem.value(inside)
    for factor in (0.25, 4.0):
        for _ in range(40):
            x = terms.start(origin + factor * (best - origin))
            value = problem.value(x)
            if not (value < least and all(is_inside(term.function, term.argument(x)) for term in problem.terms)):
                break
            best, least = x, value
    return best


def _domain_of(function: object) -> Piecewise:
    assert isinstance(function, Piecewise)
    return Piecewise(function.size, 0.0 if function.has_lower else -np.inf, 0.0 if function.has_upper else np.inf)
