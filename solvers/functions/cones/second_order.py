"""The second-order cone, plain or rotated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices, Mask, Matrix
from .base import Blocks, if_tight, spare_share


@dataclass(frozen=True, eq=False)
class SecondOrder(Blocks):
    """Consecutive cones of these sizes: u0 ≥ ‖u1:‖, or if rotated 2 u0 u1 ≥ ‖u2:‖² with u0, u1 ≥ 0."""

    sizes: Indices
    rotated: bool = False
    can_flatten = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", int(self.sizes.sum()))

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls(np.array([2, 3, 6])), cls(np.array([3, 5]), rotated=True)]

    def take(self, blocks: Indices) -> Self:
        return type(self)(self.sizes[blocks], self.rotated)

    def tail_norms(self, u: Array) -> Array:
        squares = u * u
        squares[self.heads] = 0
        if self.rotated:
            squares[self.heads + 1] = 0
        return np.sqrt(np.add.reduceat(squares, self.heads))

    def reaches(self, u: Array, slack: Array) -> bool:
        tails, raised = self.tail_norms(np.maximum(np.abs(u) - slack, 0)), u + slack
        first = raised[self.heads]
        if not self.rotated:
            return bool(np.all(first >= tails))
        second = raised[self.heads + 1]
        return bool(np.all((first >= 0) & (second >= 0) & (2 * first * second >= tails**2)))

    def repair_dual(self, u: Array, z: Array) -> Array:
        repaired, tails = -z, self.tail_norms(z)
        if not self.rotated:
            repaired[self.heads] = np.maximum(repaired[self.heads], tails)
            return -repaired
        first, second = np.maximum(repaired[self.heads], 0), np.maximum(repaired[self.heads + 1], 0)
        repaired[self.heads], repaired[self.heads + 1] = first, second
        radius = np.sqrt(2 * first * second)
        shrink = np.repeat(np.divide(radius, tails, out=np.ones_like(tails), where=tails > radius), self.sizes)
        shrink[self.heads] = shrink[self.heads + 1] = 1
        return -repaired * shrink

    def centre(self) -> Array:
        point = np.zeros(self.size)
        point[self.heads] = point[self.heads + self.rotated] = 1
        return point

    def polar_map(self) -> Matrix:
        return -sp.eye_array(self.size, format="csr")

    def mirrored(self, z: Array) -> Array:
        return -z

    def polar_margins(self, z: Array) -> Array:
        first, second = np.maximum(-z[self.heads], 0), np.maximum(-z[self.heads + self.rotated], 0)
        radius = np.sqrt(2 * first * second) if self.rotated else first
        spare = spare_share(radius, self.tail_norms(z))
        margins = np.repeat(spare * radius, self.sizes)
        margins[self.heads], margins[self.heads + self.rotated] = spare * first, spare * second
        return margins

    def is_deep(self, u: Array, margin: Array) -> Mask:
        low = np.maximum(u - margin, 0)
        heads = np.sqrt(2 * low[self.heads] * low[self.heads + 1]) if self.rotated else low[self.heads]
        return (heads > self.tail_norms(np.abs(u) + margin)) & (heads > 0)

    def normals(self, block: int, v: Array, noise: Array) -> Array:
        return if_tight(np.concatenate([v[1::-1], -v[2:]] if self.rotated else [v[:1], -v[1:]]), v, noise)
