"""The cone of positive semidefinite matrices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Matrix
from ...symmetric import packed_size, smat, svec, triangle
from .base import SLIGHT, Cone


def _is_definite(matrix: Array) -> bool:
    """Several times cheaper than an eigenvalue."""
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


@dataclass(frozen=True, eq=False)
class Semidefinite(Cone):
    """smat(u) ⪰ 0."""

    order: int
    can_flatten = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", packed_size(self.order))

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls(3)]

    def reaches(self, u: Array, slack: Array) -> bool:
        return self.excess(u, slack) <= 1

    def excess(self, u: Array, scale: Array) -> float:
        # A diagonal congruence makes the measure independent of the units of each row.
        roots = np.sqrt(np.diag(smat(scale)))
        matrix, unscaled = smat(u), roots == 0
        if np.any(matrix[unscaled]):
            return 0.0 if np.linalg.eigvalsh(matrix)[0] >= 0 else np.inf
        roots[unscaled] = 1
        matrix /= np.outer(roots, roots)
        return 0.0 if _is_definite(matrix) else max(0.0, -float(np.linalg.eigvalsh(matrix)[0]))

    def repair_dual(self, u: Array, z: Array) -> Array:
        return z if _is_definite(-smat(z)) else -self.prox(-z, 1.0)

    def prox(self, v: Array, step: float) -> Array:
        eigenvalues, vectors = np.linalg.eigh(smat(v))
        return svec(vectors * np.maximum(eigenvalues, 0) @ vectors.T)

    def centre(self) -> Array:
        return svec(np.eye(self.order))

    def polar_map(self) -> Matrix:
        return -sp.eye_array(self.size, format="csr")

    def polar_margins(self, z: Array) -> Array:
        matrix = -smat(z)
        if np.any(np.diag(matrix) <= 0):
            return np.zeros(self.size)
        roots = np.sqrt(np.diag(matrix))
        least = np.linalg.eigvalsh(matrix / np.outer(roots, roots))[0] - self.order * SLIGHT
        rows, columns, _ = triangle(self.order)
        return max(least, 0.0) * roots[rows] * roots[columns]
