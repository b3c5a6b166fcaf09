"""Faces of curved cones. Each cone's point is inside it, at its apex, or on its rim h(u) = 0.

All the rims have one shape, h = d Σ φ(n / d) + c l, for some entries n, a denominator d and a linear entry l.
So the Hessian of h is Σ φ''(n / d) / d times the square of the row dn - (n / d) dd.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, Mask, Matrix, spread
from ..composite import Term
from ..functions import SecondOrder, Triples
from ..gram import Hessian
from ..units import RowUnits
from .faces import DUAL_NOISE, PRIMAL_NOISE, Face

DOMINANT = 1e-4
"""Of a cone's argument and its multiplier, one counts as zero if it is below this share of the other."""


@dataclass(frozen=True, eq=False)
class Tangent:
    """The cones on their rims, to second order at one point."""

    heights: Array
    normals: Matrix
    bends: Matrix
    curvatures: Array
    """The weight of each row of `bends`, per unit of its cone's multiplier."""
    owners: Indices


class Rims(Face):
    def __init__(self, term: Term, units: RowUnits, u: Array, z: Array) -> None:
        super().__init__(term, units, u, z)
        cone = self.cone = term.function
        assert isinstance(cone, SecondOrder | Triples)
        self.heads = heads = cone.heads
        self.cone_of = np.repeat(np.arange(len(heads)), cone.sizes)
        relative = np.abs(u / units.argument)
        if not isinstance(cone, SecondOrder):
            self.denominator, self.linear = heads + 1, heads + 2
            self.slope = np.where(z[self.linear] > 0, 1.0, -1.0)
        elif cone.rotated:
            swapped = relative[heads] > relative[heads + 1]
            self.denominator, self.linear, self.slope = heads + ~swapped, heads + swapped, np.full(len(heads), -1.0)
        else:
            self.denominator, self.linear, self.slope = heads, heads, np.full(len(heads), -0.5)
        self.is_numerator = np.ones(self.size, dtype=bool)
        self.is_numerator[self.denominator] = self.is_numerator[self.linear] = False
        primal, dual = (np.maximum.reduceat(part, heads) for part in (relative, np.abs(z / units.dual)))
        orthogonal = np.abs(np.add.reduceat(u * z, heads)) < DOMINANT * np.add.reduceat(np.abs(u * z), heads)
        self.on_rim = orthogonal | (np.minimum(primal, dual) > DOMINANT * np.maximum(primal, dual))
        self.at_apex = ~self.on_rim & (primal < dual)
        self.tight = self.at_apex[self.cone_of]

    @property
    def multipliers(self) -> Array:
        """Those of the starting point. The rim's normal is ±1 at the linear entry."""
        return np.abs(self.z[self.linear[self.on_rim]])

    @property
    def rim_units(self) -> RowUnits:
        rows = self.linear[self.on_rim]
        return RowUnits(spread(self.units.argument, self.size)[rows], spread(self.units.dual, self.size)[rows])

    def expand(self, u: Array) -> tuple[Array, Hessian]:
        return np.zeros(self.size), 0.0

    def _profile(self, ratios: Array, cones: Indices) -> tuple[Array, Array, Array]:
        if isinstance(self.cone, Triples):
            return self.cone.profile(ratios, cones)
        return ratios**2 / 2, ratios, np.ones(len(ratios))

    def tangent(self, u: Array, chosen: Mask) -> Tangent:
        entries, count = np.flatnonzero(self.is_numerator & chosen[self.cone_of]), int(chosen.sum())
        cones = self.cone_of[entries]
        owners, below = (np.cumsum(chosen) - 1)[cones], self.denominator[cones]
        ratios = u[entries] / u[below]
        value, first, second = self._profile(ratios, cones)
        linear, slope = self.linear[chosen], self.slope[chosen]
        heights = np.bincount(owners, u[below] * value, count) + slope * u[linear]
        places = np.concatenate([owners, owners, np.arange(count)]), np.concatenate([entries, below, linear])
        normals = sp.csr_array((np.concatenate([first, value - ratios * first, slope]), places), (count, self.size))
        places = np.tile(np.arange(len(entries)), 2), np.concatenate([entries, below])
        bends = sp.csr_array((np.concatenate([np.ones(len(entries)), -ratios]), places), (len(entries), self.size))
        return Tangent(heights, normals, bends, second / u[below], owners)

    def crossings(self, u: Array, z: Array) -> Array:
        inside, crossed = ~self.on_rim & ~self.at_apex, np.zeros(len(self.heads), dtype=bool)
        if inside.any():
            sizes = spread(self.units.argument, self.size)[self.linear[inside]]
            crossed[inside] = self.tangent(u, inside).heights > PRIMAL_NOISE * sizes
        pull = (z[self.linear] * np.sign(self.slope))[self.on_rim]
        crossed[self.on_rim] = pull < -DUAL_NOISE * self.rim_units.dual
        return np.where(crossed[self.cone_of], 0.5, np.inf)

    def flip(self, rows: Mask, z: Array) -> None:
        self.on_rim = self.on_rim ^ rows[self.heads]
