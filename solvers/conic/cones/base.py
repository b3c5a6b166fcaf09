"""What the interior-point method asks of a batch of cones, with s in the cones and z in their duals.

A step linearises complementarity as Δs + H Δz = -c, where H is positive definite and H z = s. The predictor
has c = s. Cones whose H is too large to store are `condensed`: they give the same equation multiplied by H⁻¹,
Δz + H⁻¹ Δs = -c, in which the predictor has c = z.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices, Matrix

_LADDER = np.concatenate([1 - np.geomspace(0.003, 0.5, 16), 0.5 * 0.8 ** np.arange(1, 48), [0]])
"""The shares of a limit that a search tries, from long to short."""


class Pattern(NamedTuple):
    """Where -H goes in a quasidefinite matrix. Indexes past the batch's size are extra unknowns to eliminate."""

    rows: Indices
    columns: Indices
    extra_signs: Array


class Freedom(NamedTuple):
    """Multiplying row i by exp(share_i p[first_i] + (1 - share_i) p[second_i]) keeps the cones, for any p."""

    first: Indices
    second: Indices
    share: Array


class Scaling(ABC):
    """The linearisation at one interior pair (s, z)."""

    @abstractmethod
    def entries(self) -> Array:
        """The values that go with the batch's pattern; for condensed cones, what their Schur complement needs."""

    @abstractmethod
    def apply(self, v: Array) -> Array:
        """H v; for condensed cones, H⁻¹ v."""

    def quick_apply(self, v: Array) -> Array:
        """`apply`, with fewer digits if that saves much."""
        return self.apply(v)

    @abstractmethod
    def corrector(self, target: float, ds: Array, dz: Array) -> Array:
        """c that aims at the central point with μ = target, allowing for the curvature along a predicted step."""

    @abstractmethod
    def step(self, ds: Array, dz: Array, limit: float) -> float:
        """A step of at most `limit`, as long as it is cheap to find, that stays in the closed cones."""

    def recentring(self, target: float, ds: Array, dz: Array) -> Array:
        """A change of c that draws the outliers of (s + ds, z + dz) toward μ = target (Gondzio, 1996)."""
        return np.zeros_like(ds)


class Cones(ABC):
    size: int
    degree: int
    """The barrier's parameter."""
    condensed: ClassVar[bool] = False

    @abstractmethod
    def centre(self) -> Array:
        """The point s = z of the central path with μ = 1."""

    @abstractmethod
    def members(self) -> Indices:
        """The cone of each row, counted from zero."""

    def freedom(self) -> Freedom:
        members = self.members()
        return Freedom(members, members, np.ones(self.size))

    def from_dual(self) -> Matrix:
        """A linear map that takes the dual cones onto the cones."""
        return sp.eye_array(self.size)

    def rebasing(self, s: Array, z: Array) -> Matrix | None:
        """An automorphism under which a lopsided pair would be less so, or None."""
        return None

    @abstractmethod
    def pattern(self) -> Pattern: ...

    @abstractmethod
    def scaling(self, s: Array, z: Array) -> Scaling:
        """Raises LinAlgError, or gives NaNs, where rounding has put the pair on the boundary."""


def search_step(is_inside: Callable[[float], bool], limit: float) -> float:
    """A step by bisection, which is finest just below the limit, where it matters most."""
    if is_inside(limit):
        return limit
    lengths = limit * _LADDER
    return float(lengths[bisect_left(lengths, True, hi=len(lengths) - 1, key=is_inside)])
