"""Coordinate descent: smooth losses with separable or group penalties and bounds."""

import numpy as np

from ..form.form import Form
from ..solvers.cd.structure import Obstacle, Structure, classify
from ..solvers.composite import Composite, Solution, Term
from ..solvers.control import Control
from ..solvers.curvature import is_quadratic
from ..solvers.functions import LogSumExp, Quadratic, Smooth
from ..solvers.systems import gram_seconds, has_dense_data
from .base import Backend, Offer, Refusal

NEWTON_STEPS = 8


class CoordinateDescent(Backend):
    name = "cd"

    def offer(self, form: Form) -> Offer | Refusal:
        if form.goal == "find":
            return Refusal("there is nothing to minimise")
        problem = form.composite
        structure = classify(problem)
        if isinstance(structure, Obstacle):
            return Refusal(f"{form.origins[structure.term].text} {structure.reason}")

        def run(control: Control, start: Solution | None) -> Solution:
            from ..solvers.cd.driver import minimise

            return minimise(problem, structure, control, start)

        return Offer(_seconds(problem, structure), _reason(structure), run)


def _reason(structure: Structure) -> str:
    if structure.grouped:
        return "a smooth loss with a penalty on disjoint groups"
    return "a smooth loss with a separable penalty" if structure.kinked else "a smooth loss"


def _seconds(problem: Composite, structure: Structure) -> float:
    terms = [problem.terms[index] for index in structure.coupled]
    is_exact = all(is_quadratic(problem.terms[index].function) for index in structure.coupled + structure.diagonal)
    models = 1 if is_exact else NEWTON_STEPS
    seconds = (2.5e-4 + 3e-8 * problem.size) * (1 + models) / 2 * (3 if structure.grouped else 1)
    seconds += sum(_term_seconds(term, problem.size, models) for term in terms)
    if structure.kinked or structure.grouped:
        return seconds
    # A penalty without kinks leaves every variable in the support, where the other backends are at home.
    seconds *= 1.5 if not is_exact and all(map(_is_tall_and_scattered, terms)) else 3
    for term in terms:
        if has_dense_data(term.map):
            # Dense columns are correlated as a rule, so each model goes through their Gram matrix.
            seconds += (1 + models) / 2 * gram_seconds(term.map) * min(1.0, term.map.rows / problem.size)
        if term.map.rows < problem.size and (has_dense_data(term.map) or not _flattens(term)):
            # Only the ridge curves the directions that wide data misses, and sweeps creep along them.
            seconds *= 2
    return seconds


def _is_tall_and_scattered(term: Term) -> bool:
    """Such columns are nearly orthogonal as a rule, so a few sweeps solve each model."""
    is_scattered = not (has_dense_data(term.map) or term.map.stencil)
    return is_scattered and term.function.separable and term.map.rows > 2 * term.map.cols


def _flattens(term: Term) -> bool:
    """Whether the loss has straight tails, so that its curvature falls as the fit improves."""
    return isinstance(term.function, Smooth) and bool(np.isfinite(term.function.curve.slopes).all())


def _term_seconds(term: Term, size: int, models: int) -> float:
    rows, entries, is_dense = term.map.rows, term.map.nnz, term.map.is_dense
    if isinstance(term.function, Quadratic):
        matrix = term.function.matrix
        entries, is_dense = entries + matrix.size, is_dense or isinstance(matrix, np.ndarray)
    support = min(rows, size) / 2
    factoring = 1e-8 * support**2 + 1e-10 * support**3
    if isinstance(term.function, LogSumExp):
        # Each entry of the data meets every class.
        return (3e-8 * rows + (6e-9 if has_dense_data(term.map) else 4e-8) * entries) * models
    if is_dense:
        return 2e-8 * rows * models + 3e-9 * entries * models**0.6 + min(factoring, 1e-8 * entries)
    if term.map.stencil or isinstance(term.function, Quadratic):
        # A sweep carries news one link along a chain or a mesh, so large ones take very many.
        return models * (1e-7 * entries + min(3 * factoring, 2e-8 * entries * size**0.5))
    return 2e-8 * rows * models + 6e-8 * entries * models**0.3


BACKEND = CoordinateDescent()
