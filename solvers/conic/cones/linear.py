"""Equalities, where s = 0 and z is free, and inequalities."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Indices
from ...compiled import kernel
from .base import Cones, Pattern, Scaling

CENTRAL_BAND = 5.0
"""Products within this factor of their target need no recentring."""


@dataclass(eq=False)
class _Rows(Cones):
    size: int

    def members(self) -> Indices:
        return np.arange(self.size)

    def pattern(self) -> Pattern:
        return Pattern(self.members(), self.members(), np.zeros(0))


class ZeroCones(_Rows):
    degree = 0

    def centre(self) -> Array:
        return np.zeros(self.size)

    def scaling(self, s: Array, z: Array) -> Scaling:
        return _ZeroScaling(self.centre())


@dataclass(frozen=True, eq=False)
class _ZeroScaling(Scaling):
    zeros: Array

    def entries(self) -> Array:
        return self.zeros

    def apply(self, v: Array) -> Array:
        return self.zeros

    def corrector(self, target: float, ds: Array, dz: Array) -> Array:
        return self.zeros

    def step(self, ds: Array, dz: Array, limit: float) -> float:
        return limit


class NonnegativeCones(_Rows):
    def __init__(self, size: int) -> None:
        self.size = self.degree = size

    def centre(self) -> Array:
        return np.ones(self.size)

    def scaling(self, s: Array, z: Array) -> Scaling:
        return _NonnegativeScaling(s, z, s / z)


@dataclass(frozen=True, eq=False)
class _NonnegativeScaling(Scaling):
    s: Array
    z: Array
    ratios: Array

    def entries(self) -> Array:
        return -self.ratios

    def apply(self, v: Array) -> Array:
        return self.ratios * v

    def corrector(self, target: float, ds: Array, dz: Array) -> Array:
        return self.s + (ds * dz - target) / self.z

    def step(self, ds: Array, dz: Array, limit: float) -> float:
        return 1 / approach(self.z, dz, 0, approach(self.s, ds, 0, 1 / limit))

    def recentring(self, target: float, ds: Array, dz: Array) -> Array:
        products = (self.s + ds) * (self.z + dz)
        return outside_band(products, target) / self.z


@kernel(lean=True)
def approach(u: Array, step: Array, first: int, least: float) -> float:
    """The inverse of the longest step that keeps u[first:] nonnegative, or `least` if that is more."""
    u, step = u[first:], step[first:]
    for i in range(len(u)):
        if -step[i] > least * u[i]:
            least = -step[i] / u[i]
    return least


def outside_band(products: Array, target: float) -> Array:
    """How far products lie above or below the band round the target; large ones count only so much."""
    highest = target * CENTRAL_BAND
    return np.minimum(products - np.minimum(np.maximum(products, target / CENTRAL_BAND), highest), highest)
