"""The piecewise linear-quadratic family: squares, absolute values, hinges, Huber and linear constraints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..affine import Affine, interleave
from ..arrays import Array, Entries, Indices, absolute_sum, has_nonzero, pick, weighted_squares
from .base import Builder, Function
from .cones import SecondOrder


@dataclass(frozen=True, eq=False)
class Piecewise(Function):
    """g(u) = Σ max {z u - z² / (2 curvature) : lower ≤ z ≤ upper}, so that g'(u) = clip(curvature u, lower, upper).

    ==================  =========  =====  =========
    each entry          lower      upper  curvature
    ==================  =========  =====  =========
    w |u|               -w         w      None
    w max(u, 0)         0          w      None
    w u² / 2            -inf       inf    w
    w huber(u, tau)     -w tau     w tau  w
    w max(u, 0)² / 2    0          inf    w
    u ≥ 0               -inf       0      None
    u = 0               -inf       inf    None
    s u on u ≥ 0        -inf       s      None
    ==================  =========  =====  =========

    A curvature of None is an infinite one: g is polyhedral. Always lower < upper and curvature > 0; with a
    curvature, lower ≤ 0 ≤ upper. An infinite limit is a scalar, so it holds for all entries.
    """

    size: int
    lower: Entries
    upper: Entries
    curvature: Entries | None = None

    separable = True

    @staticmethod
    def nonnegative(size: int) -> "Piecewise":
        return Piecewise(size, -np.inf, 0.0)

    @staticmethod
    def zero(size: int) -> "Piecewise":
        return Piecewise(size, -np.inf, np.inf)

    @staticmethod
    def square(size: int, curvature: Entries = 1.0) -> "Piecewise":
        return Piecewise(size, -np.inf, np.inf, curvature)

    @staticmethod
    def absolute(size: int, weights: Entries = 1.0) -> "Piecewise":
        return Piecewise(size, -weights, weights)

    @cached_property
    def has_lower(self) -> bool:
        return isinstance(self.lower, np.ndarray) or bool(self.lower > -np.inf)

    @cached_property
    def has_upper(self) -> bool:
        return isinstance(self.upper, np.ndarray) or bool(self.upper < np.inf)

    @property
    def is_polyhedral(self) -> bool:
        return self.curvature is None

    @cached_property
    def is_square(self) -> bool:
        return not (self.curvature is None or self.has_lower or self.has_upper)

    @cached_property
    def is_equality(self) -> bool:
        return self.curvature is None and not (self.has_lower or self.has_upper)

    @cached_property
    def is_inequality(self) -> bool:
        """Whether g is the indicator of u ≥ 0."""
        return self.curvature is None and not (self.has_lower or has_nonzero(self.upper))

    @property
    def is_constraint(self) -> bool:
        return self.is_equality or self.is_inequality

    @property
    def has_boundary(self) -> bool:
        return self.is_polyhedral and not (self.has_lower and self.has_upper)

    def take(self, rows: Indices) -> "Piecewise":
        curvature = None if self.curvature is None else pick(self.curvature, rows)
        return Piecewise(len(rows), pick(self.lower, rows), pick(self.upper, rows), curvature)

    def slopes(self, u: Array) -> Array:
        """A subgradient at u; on a closed domain, of the linear function that g is inside it."""
        if self.curvature is not None:
            return self.curvature * u if self.is_square else (self.curvature * u).clip(self.lower, self.upper)
        left = self.lower if self.has_lower else self.upper if self.has_upper else 0.0
        return np.where(u > 0, self.upper if self.has_upper else left, left)

    def entries(self, u: Array) -> Array:
        """The value of each entry."""
        z = self.slopes(u)
        return z * u if self.curvature is None else z * (u - z / (2 * self.curvature))

    def derivatives(self, u: Array) -> tuple[float, Array, Array]:
        """Value, gradient and the diagonal of a generalised Hessian, for a function with a curvature."""
        assert self.curvature is not None
        unclipped = self.curvature * u
        if self.is_square:
            return float(unclipped @ u) / 2, unclipped, np.full(self.size, self.curvature)
        z = unclipped.clip(self.lower, self.upper)
        return float(z @ u) - self.conjugate(z), z, (z == unclipped) * self.curvature

    def value(self, u: Array) -> float:
        if self.is_constraint:
            return 0.0
        if self.curvature is not None and self.is_square:
            return weighted_squares(self.curvature, u) / 2
        if self.is_polyhedral and not has_nonzero(self.lower + self.upper):
            return float(self.upper @ np.abs(u) if isinstance(self.upper, np.ndarray) else self.upper * absolute_sum(u))
        return float(self.entries(u).sum())

    def magnitude(self, u: Array, value: float) -> float:
        is_signed = has_nonzero(self.lower > 0) or has_nonzero(self.upper < 0)
        return absolute_sum(self.entries(u)) if is_signed else value

    def excess(self, u: Array, scale: Array) -> float:
        if not self.has_boundary:
            return 0.0
        outside = np.abs(u) if self.is_equality else u if self.has_lower else -u
        violated = outside > 0
        with np.errstate(divide="ignore"):
            return float(np.max(outside[violated] / scale[violated], initial=0.0))

    def repair_dual(self, u: Array, z: Array) -> Array:
        if (self.has_lower and (z < self.lower).any()) or (self.has_upper and (z > self.upper).any()):
            return z.clip(self.lower, self.upper)
        return z

    def conjugate(self, z: Array) -> float:
        return 0.0 if self.curvature is None else weighted_squares(1 / self.curvature, z) / 2

    def gap(self, u: Array, z: Array, value: float) -> float:
        if self.has_boundary:
            return float(np.abs(self.slopes(u) - z) @ np.abs(u))
        return super().gap(u, z, value)

    def dual_noise(self, u: Array, noise: Array) -> Array | None:
        return None if self.curvature is None else self.curvature * noise

    def prox(self, v: Array, step: float) -> Array:
        softness = step if self.curvature is None else step + 1 / self.curvature
        z = np.clip(v / softness, self.lower, self.upper)
        return np.where(z == v / step, 0.0, v - step * z)

    def graph(self, builder: Builder, u: Affine) -> Affine:
        if self.curvature is None:
            return self._polyhedral_graph(builder, u)
        # The function is the infimal convolution of a square and its polyhedral limit.
        curved = u if self.is_square else builder.variable(self.size)
        bound = builder.variable(self.size)
        cones = SecondOrder(np.full(self.size, 3), rotated=True)
        builder.require(cones, interleave([bound, Affine.constant(1.0, self.size), curved]))
        if self.is_square:
            return bound * self.curvature
        return bound * self.curvature + Piecewise(self.size, self.lower, self.upper).graph(builder, u - curved)

    def _polyhedral_graph(self, builder: Builder, u: Affine) -> Affine:
        nonnegative = Piecewise.nonnegative(self.size)
        if self.is_equality:
            builder.require(self, u)
            return Affine(self.size)
        if self.has_boundary:
            builder.require(nonnegative, u if self.has_upper else -u)
            return u * (self.upper if self.has_upper else self.lower)
        positive_part = builder.variable(self.size)
        builder.require(nonnegative, positive_part)
        builder.require(nonnegative, positive_part - u)
        return u * self.lower + positive_part * (self.upper - self.lower)
