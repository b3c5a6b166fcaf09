"""The factored Hessian of a smooth problem: estimated from large dense data for as long as that serves, then exact."""

from functools import cached_property
from math import inf

import numpy as np

from ..arrays import Array, scale_rows
from ..composite import Composite, Term
from ..curvature import damped, factor_seconds, has_domain, is_equality, is_quadratic, next_damping, rows_of
from ..functions import Function, LogSumExp, Piecewise
from ..gram import Hessian, is_diagonal, kronecker_factor
from ..single import fits_single_precision
from ..systems import Rows, System, gram_seconds, is_worth_estimating, newton_system
from ..units import Units, has_cusp
from .objective import Point

BLURRED_PIVOT = 2e-5
"""A pivot below this share of its diagonal entry is lost in single precision."""
MOST_BLOCK_ENTRIES = 20_000_000
"""A softmax's Hessian holds a square block for every row."""
LONG_ROW = 200


def _has_straight_pieces(function: Function) -> bool:
    return isinstance(function, Piecewise) and function.has_lower and function.has_upper


def is_robust_fit(problem: Composite) -> bool:
    """Whether it is least squares but for rows on straight tails, so that one Gram matrix nearly is every Hessian."""
    losses = [term.function for term in problem.terms if not is_quadratic(term.function)]
    return bool(losses) and all(map(_has_straight_pieces, losses))


def is_unconfined(problem: Composite) -> bool:
    """Whether x may move anywhere, and meets no point of infinite or vanishing curvature."""
    functions = (term.function for term in problem.terms)
    return not any(is_equality(function) or has_domain(function) or has_cusp(function) for function in functions)


def estimable_terms(problem: Composite) -> dict[int, Term]:
    """By index, the terms whose Gram matrices change from step to step, and are worth estimating."""
    if any(is_equality(term.function) for term in problem.terms):
        return {}
    terms = enumerate(problem.terms)
    return {index: term for index, term in terms if not is_quadratic(term.function) and is_worth_estimating(term.map)}


def long_softmaxes(problem: Composite) -> set[int]:
    """The log-sum-exp terms whose Hessians lose their parts of rank one, which would fill a large matrix."""
    if not is_unconfined(problem):
        return set()
    return {
        index
        for index, term in enumerate(problem.terms)
        if isinstance(term.function, LogSumExp)
        and term.function.width > LONG_ROW
        and not kronecker_factor(term.map.pieces)
    }


def hessian_seconds(problem: Composite, sample: float = inf) -> float:
    """The time to form and factor the Hessian, with dense data estimated from about `sample` rows."""
    maps = [term.map for term in estimable_terms(problem).values()]
    seconds = max(factor_seconds(problem) - sum(map(gram_seconds, maps)), 0.0)
    seconds += sum(gram_seconds(part, sample) for part in maps)
    for term in problem.terms:
        if isinstance(function := term.function, LogSumExp) and kronecker_factor(term.map.pieces):
            entries = function.size * function.width
            seconds += inf if entries > MOST_BLOCK_ENTRIES else 1e-8 * entries + 4e-5 * function.width**2
    return seconds


class Curvature:
    def __init__(self, problem: Composite, units: Units) -> None:
        self.problem, self.units = problem, units
        self.damping = 0.1 if any(_has_straight_pieces(term.function) for term in problem.terms) else 0.0
        self.estimates = bool(estimable_terms(problem)) and fits_single_precision(units)
        self._long = long_softmaxes(problem)

    @cached_property
    def system(self) -> System:
        blocks = [
            Rows(term.map, rows.weight) if index in self._long else rows_of(term.function, term.map, rows.weight)
            for index, (term, rows) in enumerate(zip(self.problem.terms, self.units.rows, strict=True))
        ]
        return newton_system(blocks, self.units.weights)

    def refresh(self, point: Point, sample: float = inf) -> None:
        """An estimate is made from about `sample` rows."""
        self.factor([self._weights(index, point) for index in range(len(point.u))], sample)

    def factor(self, weights: list[Hessian], sample: float = inf) -> None:
        system = self.system
        system.samples = dict.fromkeys(estimable_terms(self.problem), sample) if self.estimates else {}
        for index in self._long:
            if not is_diagonal(weights[index]):
                weights[index] = weights[index].diagonal()  # type: ignore[union-attr]
        system.factor(weights)
        # The classes of a softmax can shift together, so small pivots are no news there.
        has_softmax = any(isinstance(term.function, LogSumExp) for term in self.problem.terms)
        if self.estimates and system.pivots.min() < BLURRED_PIVOT and not has_softmax:
            self.estimates = sample < inf
            self.factor(weights)

    def inverse(self, gradient: Array, refinements: int = 2) -> Array:
        system = self.system
        return -system.solve(gradient, [None] * len(system.rows), refinements * system.needs_refinement).dx

    def note_step(self, length: float) -> None:
        self.damping = next_damping(self.damping, length)

    def _weights(self, index: int, point: Point) -> Hessian:
        function, hessian = self.problem.terms[index].function, point.hessians[index]
        if is_equality(function):
            return self.units.rows[index].weight
        if isinstance(function, LogSumExp):
            shares = np.asarray(hessian)
            return scale_rows(shares, function.weights).ravel() if index in self._long else function.hessian(shares)
        return damped(function, self.units.rows[index], point.u[index], point.z[index], hessian, self.damping)
