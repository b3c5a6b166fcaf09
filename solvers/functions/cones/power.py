"""The three-dimensional power cone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices, Mask, Matrix
from .base import Triples, if_tight, spare_share


@dataclass(frozen=True, eq=False)
class Power(Triples):
    """Consecutive triples (a, b, c) with a^alpha b^(1 - alpha) ≥ |c| and a, b ≥ 0."""

    alphas: Array

    def __post_init__(self) -> None:
        self.lay_out(len(self.alphas))

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls(np.array([0.05, 0.3, 0.5, 0.9]))]

    def take(self, blocks: Indices) -> Self:
        return type(self)(self.alphas[blocks])

    def profile(self, ratios: Array, blocks: Indices) -> tuple[Array, Array, Array]:
        alphas = self.alphas[blocks]
        value = -(ratios**alphas)
        return value, alphas * value / ratios, alphas * (alphas - 1) * value / ratios**2

    def _mean(self, a: Array, b: Array) -> Array:
        return a**self.alphas * b ** (1 - self.alphas)

    def reaches(self, u: Array, slack: Array) -> bool:
        a, b, c = u[0::3] + slack[0::3], u[1::3] + slack[1::3], np.abs(u[2::3]) - slack[2::3]
        return bool(np.all(a >= 0) and np.all(b >= 0) and np.all(self._mean(a, b) >= c))

    def repair_dual(self, u: Array, z: Array) -> Array:
        a, b = np.maximum(-z[0::3], 0), np.maximum(-z[1::3], 0)
        radius = self._mean(a / self.alphas, b / (1 - self.alphas))
        return np.column_stack([-a, -b, np.clip(z[2::3], -radius, radius)]).ravel()

    def centre(self) -> Array:
        return np.tile([1.0, 1.0, 0.0], len(self.alphas))

    def polar_map(self) -> Matrix:
        diagonal = np.column_stack([-self.alphas, self.alphas - 1, np.ones(len(self.alphas))])
        return sp.diags_array(diagonal.ravel(), format="csr")

    def mirrored(self, z: Array) -> Array:
        return np.column_stack([-z[0::3] / self.alphas, -z[1::3] / (1 - self.alphas), z[2::3]]).ravel()

    def polar_margins(self, z: Array) -> Array:
        a, b = np.maximum(-z[0::3], 0), np.maximum(-z[1::3], 0)
        radius = self._mean(a / self.alphas, b / (1 - self.alphas))
        spare = spare_share(radius, np.abs(z[2::3]))
        return np.column_stack([spare * a, spare * b, spare * radius]).ravel()

    def is_deep(self, u: Array, margin: Array) -> Mask:
        low = np.maximum(u - margin, 0)
        return self._mean(low[0::3], low[1::3]) > np.abs(u[2::3]) + margin[2::3]

    def normals(self, block: int, v: Array, noise: Array) -> Array:
        (a, b, c), alpha = v, self.alphas[block]
        if a <= 0 or b <= 0:
            return np.eye(3)[:2][v[:2] <= 0]
        mean = a**alpha * b ** (1 - alpha)
        return if_tight(np.array([alpha * mean / a, (1 - alpha) * mean / b, -np.sign(c)]), v, noise)
