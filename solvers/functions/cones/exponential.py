"""The exponential cone."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices, Mask, Matrix
from .base import SLIGHT, Triples, if_tight


@dataclass(frozen=True, eq=False)
class Exponential(Triples):
    """Consecutive triples (a, b, c) in the closure of b exp(a / b) ≤ c, b > 0."""

    count: int

    def __post_init__(self) -> None:
        self.lay_out(self.count)

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls(3)]

    def take(self, blocks: Indices) -> Self:
        return type(self)(len(blocks))

    def profile(self, ratios: Array, blocks: Indices) -> tuple[Array, Array, Array]:
        return (np.exp(ratios),) * 3

    def reaches(self, u: Array, slack: Array) -> bool:
        a, b, c = u[0::3] - slack[0::3], u[1::3], u[2::3] + slack[2::3]
        if np.any(c < 0) or np.any(b + slack[1::3] < 0):
            return False
        # b log(c / b) is greatest at b = c / e.
        b = np.clip(c / math.e, np.maximum(b - slack[1::3], 0), b + slack[1::3])
        with np.errstate(all="ignore"):
            return bool(np.all(a <= np.where(b > 0, b * np.log(c / b), 0)))

    def repair_dual(self, u: Array, z: Array) -> Array:
        # The polar cone is the closure of a > 0, c < 0, b ≤ a log(-c / a) + a.
        a, b, c = np.maximum(z[0::3], 0), z[1::3], np.minimum(z[2::3], 0)
        a[c == 0] = 0
        with np.errstate(all="ignore"):
            highest = np.where(a > 0, a * (np.log(-c / a) + 1), 0)
        return np.column_stack([a, np.minimum(b, highest), c]).ravel()

    def centre(self) -> Array:
        return np.tile([-1.0, 1.0, 1.0], self.count)

    def polar_map(self) -> Matrix:
        return sp.kron(sp.eye_array(self.count), [[0.0, 1, 0], [1, 1, 0], [0, 0, -1]], format="csr")

    def mirrored(self, z: Array) -> Array:
        return np.column_stack([z[1::3], z[0::3], -math.e * z[2::3]]).ravel()

    def polar_margins(self, z: Array) -> Array:
        inside = (z[0::3] > 0) & (z[2::3] < 0)
        a, c = np.where(inside, z[0::3], 1), np.where(inside, -z[2::3], 1)
        height = np.log(c) - np.log(a) + 1
        # Changing a and c by a share t ≤ 1/2 lowers the bound a * height on b by at most t * sensitivity.
        sensitivity = a * (np.abs(height) + 6)
        slack = np.maximum(a * height - z[1::3] - SLIGHT * sensitivity, 0) * inside
        share = np.minimum(slack / sensitivity, 1) / 2
        return np.column_stack([share * a, slack / 2, share * c]).ravel()

    def is_deep(self, u: Array, margin: Array) -> Mask:
        low, far = np.maximum(u - margin, 0), np.abs(u) + margin
        with np.errstate(divide="ignore", invalid="ignore"):
            highest = np.minimum(*(b * np.log(low[2::3] / b) for b in (low[1::3], far[1::3])))
        return (u + margin)[0::3] < highest

    def normals(self, block: int, v: Array, noise: Array) -> Array:
        _, b, c = v
        if b <= 0 or c <= 0:
            return np.eye(3)[1:2] if c > 0 else np.eye(3)[1:]
        return if_tight(np.array([-1, np.log(c / b) - 1, b / c]), v, noise)

    def exposes_ray(self, nonzero: Mask) -> Mask:
        # A multiple of (0, -1, 0) exposes a face of two dimensions.
        return nonzero[0::3] | nonzero[2::3]
