"""What a cone tells the judge, the checker and the polish. tests/cones holds every subclass to it."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ...affine import Affine
from ...arrays import EPS, Array, Indices, Mask, Matrix
from ..base import Builder, Function

EXCESS_LADDER = 10.0 ** np.arange(-16, 0.5, 0.5)
SLIGHT = 8 * EPS


class Cone(Function):
    """The indicator of a closed, pointed convex cone that a linear map takes onto its polar."""

    can_flatten: ClassVar[bool] = True
    """Whether its boundary can near an asymptote as fast as exp(-x) does, so that a small residual proves nothing."""

    @classmethod
    @abstractmethod
    def examples(cls) -> list[Self]:
        """Small instances, which the shared tests run on."""

    @property
    def is_constraint(self) -> bool:
        return True

    def value(self, u: Array) -> float:
        return 0.0

    def conjugate(self, z: Array) -> float:
        return 0.0

    @abstractmethod
    def reaches(self, u: Array, slack: Array) -> bool:
        """Whether a point of the cone lies within ±slack of u."""

    def excess(self, u: Array, scale: Array) -> float:
        if self.reaches(u, 0 * scale):
            return 0.0
        low, high = 0, len(EXCESS_LADDER)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self.reaches(u, EXCESS_LADDER[middle] * scale) else (middle + 1, high)
        return float(EXCESS_LADDER[low]) if low < len(EXCESS_LADDER) else np.inf

    def graph(self, builder: Builder, u: Affine) -> Affine:
        builder.require(self, u)
        return Affine(1)

    @abstractmethod
    def centre(self) -> Array:
        """A point inside both the cone and its dual."""

    @abstractmethod
    def polar_map(self) -> Matrix:
        """An invertible matrix that takes the cone onto its polar."""

    @abstractmethod
    def polar_margins(self, z: Array) -> Array:
        """m such that z + m * w lies in the polar cone whenever ‖w‖₂ < 1. It is zero on the boundary and outside."""


class Blocks(Cone):
    """Consecutive small cones of one kind."""

    sizes: Indices

    @cached_property
    def heads(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @abstractmethod
    def take(self, blocks: Indices) -> Self:
        """Some of the cones."""

    @abstractmethod
    def is_deep(self, u: Array, margin: Array) -> Mask:
        """Whether each cone holds every point within ±margin of u."""

    @abstractmethod
    def mirrored(self, z: Array) -> Array:
        """The image of z under a map that takes the polar cone onto the cone, and only permutes and scales."""

    @abstractmethod
    def normals(self, block: int, v: Array, noise: Array) -> Array:
        """Rows N such that Nu ≥ 0 is the tangent cone at v, a nonzero point within `noise` of that one cone."""

    def exposes_ray(self, nonzero: Mask) -> Mask:
        """Whether each polar point with these nonzero entries is orthogonal to at most one ray of its cone."""
        return np.logical_or.reduceat(nonzero, self.heads)


class Triples(Blocks):
    """Consecutive triples (a, b, c) in the closure of b φ(a / b) ≤ c with b > 0, or of b φ(a / b) ≤ -|c|."""

    def lay_out(self, count: int) -> None:
        vars(self).update(size=3 * count, sizes=np.full(count, 3))

    @abstractmethod
    def profile(self, ratios: Array, blocks: Indices) -> tuple[Array, Array, Array]:
        """φ, φ' and φ'' at one ratio for each of these cones."""


def spare_share(radius: Array, tails: Array) -> Array:
    """Half the share of the radius that the tails leave unused."""
    return np.maximum(1 - SLIGHT - np.divide(tails, radius, out=np.ones_like(tails), where=radius > 0), 0) / 2


def if_tight(normal: Array, v: Array, noise: Array) -> Array:
    """The normal as one row if v lies on its plane, and else no row."""
    return normal[None, :] if normal @ v <= np.abs(normal) @ noise else np.zeros((0, len(v)))
