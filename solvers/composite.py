"""The one problem that every method reads, and what a method returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array, Entries, absolute_sum
from .functions import Function
from .maps import LinearMap

Dual = tuple[Array, ...]
"""One vector z_i per term. At a solution z_i ∈ ∂g_i(A_i x + b_i) and cost + Σ A_i'z_i = 0."""


@dataclass(frozen=True, eq=False)
class Term:
    """g(Ax + b)."""

    function: Function
    map: LinearMap
    offset: Entries = 0.0

    def argument(self, x: Array) -> Array:
        """Ax + b, which may be a view of x."""
        product = self.map.matvec(x)
        return product + self.offset if isinstance(self.offset, np.ndarray) or self.offset else product

    def argument_size(self, x: Array) -> Array:
        """|A||x| + |b|, against which the argument's rounding error is measured."""
        return self.map.abs_matvec(np.abs(x)) + np.abs(self.offset)


@dataclass(frozen=True, eq=False)
class Composite:
    """minimise constant + cost'x + Σ g_i(A_i x + b_i) over x of `size` entries."""

    size: int
    terms: tuple[Term, ...]
    cost: Array
    constant: float = 0.0

    @cached_property
    def has_cost(self) -> bool:
        return absolute_sum(self.cost) != 0

    def value(self, x: Array) -> float:
        """The objective, without the indicators of constraints."""
        terms = (term for term in self.terms if not term.function.is_constraint)
        return self.constant + float(self.cost @ x) + sum(term.function.value(term.argument(x)) for term in terms)

    def around(self, origin: Array) -> "Composite":
        """The same problem in x - origin."""
        terms = tuple(Term(term.function, term.map, term.argument(origin)) for term in self.terms)
        return Composite(self.size, terms, self.cost, self.constant + float(self.cost @ origin))

    def dual_residual(self, z: Sequence[Array]) -> Array:
        return self.with_cost([term.map.rmatvec(part) for term, part in zip(self.terms, z, strict=True)])

    def with_cost(self, products: Sequence[Array]) -> Array:
        """The sum of the cost and the products, in one new vector."""
        parts = [*products, self.cost] if self.has_cost or not products else products
        total = parts[0] + parts[1] if len(parts) > 1 else parts[0].copy()
        for part in parts[2:]:
            total += part
        return total

    def zero_dual(self) -> Dual:
        return tuple(np.zeros(term.map.rows) for term in self.terms)


class Outcome(Enum):
    """Why a method stopped. It is a claim, which the judge and the checker then test."""

    CONVERGED = "converged"
    INFEASIBLE = "infeasible"
    """z is a Farkas vector: Σ A_i'z_i = 0 and Σ b_i'z_i > 0, each z_i polar to its term's domain."""
    RAY = "ray"
    """x is a direction along which the objective falls, if any point is feasible."""
    STALLED = "stalled"
    LIMIT = "limit"
    """Time or iterations ran out."""


@dataclass(frozen=True, eq=False)
class Solution:
    outcome: Outcome
    x: Array
    z: Dual
    iterations: int = 0
    interior_dual: Dual | None = None
    """A dual feasible point well inside the conjugates' domains, if the method came by one. It proves attainment."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Figures for the report, such as the variant that ran."""
