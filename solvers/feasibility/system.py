"""A composite of constraints, some of them strict, and the tests that an answer to it must pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..accuracy import infeasibility
from ..affine import Affine, stack
from ..arrays import Array, Mask, Matrix, spread
from ..composite import Composite, Dual, Outcome, Solution, Term
from ..curvature import is_equality
from ..functions import Function, Piecewise, SecondOrder, Semidefinite
from .oracles import CACHED_ENTRIES
from .rows import rounding


def is_inequality(function: Function) -> bool:
    return isinstance(function, Piecewise) and function.is_inequality


def has_oracle(function: Function) -> bool:
    return is_inequality(function) or is_equality(function) or isinstance(function, SecondOrder | Semidefinite)


@dataclass(frozen=True, eq=False)
class System:
    problem: Composite
    strict: Sequence[bool]
    """For each term, whether its u ≥ 0 stands for u > 0."""

    @cached_property
    def inequalities(self) -> list[Term]:
        return [term for term in self.problem.terms if is_inequality(term.function)]

    @cached_property
    def equalities(self) -> list[Term]:
        return [term for term in self.problem.terms if is_equality(term.function)]

    @cached_property
    def curved(self) -> list[Term]:
        return [term for term in self.problem.terms if not isinstance(term.function, Piecewise)]

    @cached_property
    def strict_terms(self) -> list[Term]:
        return [term for term, strict in zip(self.problem.terms, self.strict, strict=True) if strict]

    @cached_property
    def is_cone(self) -> bool:
        return not any(np.any(term.offset) for term in self.problem.terms)

    def strict_rows(self, terms: Sequence[Term]) -> Mask:
        strict = set(self.strict_terms)
        return np.repeat(np.array([term in strict for term in terms], bool), [term.map.rows for term in terms])

    def stacked(self, terms: Sequence[Term]) -> tuple[Matrix, Array]:
        """The rows of these terms as one dense or CSR matrix, which may be the caller's own, and their offsets."""
        if not terms:
            return np.empty((0, self.problem.size)), np.empty(0)
        whole = stack([Affine(term.map.rows, term.map.pieces, term.offset) for term in terms])
        rows = whole.linear_map(self.problem.size)
        matrix = rows.dense() if rows.rows * rows.cols <= CACHED_ENTRIES else rows.matrix()
        return matrix, spread(whole.offset, whole.rows)

    def holds_at_origin(self) -> bool:
        return all(np.all(term.offset > 0) for term in self.strict_terms) and not any(
            term.function.excess(spread(term.offset, term.map.rows), np.ones(term.map.rows))
            for term in self.problem.terms
        )

    def accepts(self, x: Array, tol: float) -> bool:
        """Whether strict rows hold beyond rounding, and the others within `tol`."""
        return self.clears(x, rounding(self.problem.size) / 4) and infeasibility(self.problem, x, tol) <= tol

    def clears(self, x: Array, share: float) -> bool:
        """Whether each strict row exceeds this share of the summed magnitudes of its terms."""
        return all(np.all(term.argument(x) > share * term.argument_size(x)) for term in self.strict_terms)

    def is_refuted_by(self, z: Dual, tol: float, least_gain: float) -> bool:
        """Whether a polar z has Σ A_i'z_i = 0, and Σ b_i'z_i > 0, or = 0 with weight on a strict row."""
        parts = list(zip(self.problem.terms, z, strict=True))
        magnitudes = sum(term.map.abs_rmatvec(np.abs(part)) for term, part in parts)
        if np.any(np.abs(self.problem.dual_residual(z)) > tol * magnitudes):
            return False
        gains = np.concatenate([term.offset * part for term, part in parts])
        gain, scale = gains.sum(), np.abs(gains).sum()
        on_strict = any(strict and part.any() for strict, part in zip(self.strict, z, strict=True))
        return bool(gain > least_gain * scale or (on_strict and gain >= -tol * scale))

    def solved(self, x: Array, iterations: int, **details: Any) -> Solution:
        """A feasible point needs no multipliers, and a polish could only move it to the boundary."""
        return Solution(Outcome.CONVERGED, x, self.problem.zero_dual(), iterations, details={**details, "exact": True})
