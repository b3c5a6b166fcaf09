"""Sharpen a nearly optimal point: guess its face, solve the optimality equations there, and repair the guess.

Zeros, flat runs and active bounds come out exact, and other active rows hold to rounding. The repair is that of
primal-dual active-set methods (Hintermüller, Ito and Kunisch, 2002).
"""

from dataclasses import replace

import numpy as np

from ..accuracy import measure
from ..arrays import EPS
from ..composite import Composite, Outcome, Solution, Term
from ..control import Control
from ..curvature import is_smooth
from ..functions import (
    Function,
    GroupNorm,
    NegLogDet,
    Piecewise,
    SecondOrder,
    Triples,
)
from ..tails import down_tails
from ..thinning import thinned
from ..units import RowUnits, Units, has_cusp, units_of, without_dust
from .equations import Budget, Equations, OverBudgetError
from .faces import PRIMAL_NOISE, Cusps, Determinant, Face, Groups, Kinks, Level, Sheet
from .rims import Rims
from .snap import snapped

__all__ = ["polish"]

MOST_GUESSES = 8
LARGEST_DETERMINANT = 40
NEAR = 1e-7
"""Where no face is confirmed, only arguments below this share of their size are snapped to zero."""
SOLVED = 1e-12
"""The error, in the problem's units, up to which a face's equations count as solved."""
SECOND_SEARCH = 2e-3
"""Predicted seconds for a face that the method itself has looked for in vain."""


def polish(problem: Composite, solution: Solution, control: Control) -> Solution | None:
    """A candidate for the judge, or None if there is nothing to sharpen."""
    if solution.details.get("on_face"):
        return _only_snapped(problem, solution)
    candidate = _on_face(problem, solution, control)
    return down_tails(problem, candidate or solution, control.tol) or candidate


def _only_snapped(problem: Composite, solution: Solution) -> Solution | None:
    """For a method that has solved the equations of the face itself."""
    x, vanishing = solution.x, []
    for term in problem.terms:
        if _face_type(term.function) in (Kinks, Level):
            noise = PRIMAL_NOISE * term.argument_size(x)
            vanishing.append((term, np.abs(term.argument(x)) <= noise))
    x = snapped(x, vanishing)
    return None if np.array_equal(x, solution.x) else replace(solution, x=x)


def _on_face(problem: Composite, solution: Solution, control: Control) -> Solution | None:
    known = [_face_type(term.function) is not None for term in problem.terms]
    indexes = np.flatnonzero(known).tolist()
    if not indexes or not problem.size or not np.isfinite(solution.x).all():
        return None
    part = thinned(problem if all(known) else replace(problem, terms=tuple(problem.terms[index] for index in indexes)))
    with np.errstate(all="ignore"):
        units = units_of(part)
        faces = [
            kind(term, _sharper(term, rows, units), term.argument(solution.x), solution.z[index])
            for index, term, rows in zip(indexes, part.terms, units.rows, strict=True)
            if (kind := _face_type(term.function))
        ]
        sides = solution.details.get("sides")
        for index, face in zip(indexes, faces, strict=True):
            if sides and isinstance(face, Kinks):
                face.adopt(sides[index])
            face.allow_for(solution.x)
        guess = [(face.term, face.tight & (np.abs(face.u) <= NEAR * face.scale)) for face in faces]
        if solution.outcome is not Outcome.CONVERGED and not any(face.tight.any() for face in faces):
            return None
        if all(known) and (solved := _search(part, units, faces, solution, control)):
            return solved
        x = snapped(solution.x, guess)
    return None if np.array_equal(x, solution.x) else replace(solution, x=x)


def _face_type(function: Function) -> type[Face] | None:
    """None for the matrix functions whose faces are too large to solve on. Their variables can still be snapped."""
    if has_cusp(function):
        return Cusps
    if is_smooth(function):
        return Sheet
    if isinstance(function, Piecewise):
        return Level if function.is_equality else Kinks
    if isinstance(function, SecondOrder | Triples):
        return Rims
    if isinstance(function, NegLogDet) and function.order <= LARGEST_DETERMINANT:
        return Determinant
    return Groups if isinstance(function, GroupNorm) else None


def _sharper(term: Term, rows: RowUnits, units: Units) -> RowUnits:
    """A penalty's weight alone misjudges the size of its argument, which the other terms on its variables limit."""
    if term.map.is_dense or not isinstance(term.function, Piecewise | GroupNorm) or is_smooth(term.function):
        return rows
    reach = term.map.abs_matvec(units.variables) + np.abs(term.offset)
    return replace(rows, argument=np.where(reach > 0, np.minimum(rows.argument, reach), rows.argument))


def _budget(problem: Composite, solution: Solution) -> Budget:
    """A few factorisations after a method that made many, and otherwise about a hundred passes over the data."""
    if "on_face" in solution.details:
        return Budget(SECOND_SEARCH, 0)
    factored = "system" in solution.details
    return Budget(
        0.02 + 1e-7 * sum(term.map.nnz for term in problem.terms), solution.iterations // 4 * factored + factored
    )


def _candidate(equations: Equations, solution: Solution) -> Solution:
    faces = equations.faces
    x, z = equations.x, tuple(face.settled(part) for face, part in zip(faces, equations.z, strict=True))
    x, z = without_dust(equations.problem, equations.units, x, z, EPS) or (x, z)
    vanishing = [(face.term, face.vanishing(u)) for face, u in zip(faces, equations.u, strict=True)]
    details = {**solution.details, "on_face": True}
    return replace(solution, outcome=Outcome.CONVERGED, x=snapped(x, vanishing), z=z, details=details)


def _search(
    problem: Composite, units: Units, faces: list[Face], solution: Solution, control: Control
) -> Solution | None:
    budget, wrong = _budget(problem, solution), 0
    for _ in range(MOST_GUESSES):
        equations = Equations(problem, units, faces, solution.x, budget)
        try:
            error = equations.solve()
        except (OverBudgetError, np.linalg.LinAlgError, MemoryError):
            return None
        crossings = [face.crossings(u, z) for face, u, z in zip(faces, equations.u, equations.z, strict=True)]
        first = min(float(np.min(shares, initial=np.inf)) for shares in crossings)
        if first == np.inf:
            if not error <= NEAR:
                return None
            candidate = _candidate(equations, solution)
            holds = error <= SOLVED or measure(problem, candidate.x, candidate.z, control.tol).error <= control.tol
            return candidate if holds else None
        if control.expired or np.isnan(first):
            return None
        before, wrong = wrong, sum(int(np.count_nonzero(shares < np.inf)) for shares in crossings)
        if 2 * wrong <= before and "system" in solution.details:
            budget.factorisations += 1
        reach = 1.0 if error <= control.tol else 3 * first
        for face, shares, reached in zip(faces, crossings, equations.z, strict=True):
            face.flip(shares <= reach, reached)
    return None
