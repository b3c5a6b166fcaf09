"""What the rank methods share: the answer, the scaling, and the test of a kernel vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, Matrix
from ..maps import LinearMap
from ..products import rounding

Stack: TypeAlias = Sequence[tuple[LinearMap, Indices | None]]
"""Maps one above another, each with the rows that count (None for all)."""

WORK = 2e9
"""The default work limit, in dense floating-point operations."""
SPARSE_STEP = 30
"""What one step on a sparse matrix costs, in dense operations."""
INDEPENDENT = 1e-8
"""The least ratio of singular values that shows full rank."""
SCALING_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Kernel:
    basis: Array
    """Kernel vectors as columns: a basis if `is_complete`, otherwise random combinations of one."""
    is_complete: bool = True

    @property
    def is_zero(self) -> bool:
        return self.basis.shape[1] == 0

    def generic(self) -> Array:
        """A kernel vector that a linear function vanishes on only if it vanishes on the whole kernel."""
        return self.basis @ generic_weights(self.basis.shape[1], 1)[:, 0]


def generic_weights(rows: int, cols: int) -> Array:
    """Reproducible random numbers of either sign, none of them small."""
    draws = np.random.default_rng(rows).uniform(-0.5, 0.5, (rows, cols))
    return draws + np.copysign(0.5, draws)


def coordinates(dimension: int, most: int) -> Array:
    """The coordinates, in a basis, of the vectors to return."""
    return np.eye(dimension) if dimension <= most else generic_weights(dimension, most)


def annihilates(matrix: Matrix, vectors: Array) -> bool:
    return bool(np.all(np.abs(matrix @ vectors) <= rounding(matrix.shape[1]) * (abs(matrix) @ np.abs(vectors))))


def first_annihilated(matrix: Matrix, vectors: Array) -> Array | None:
    """The vectors with their noise set to zero, under the first notion of noise that puts them in the kernel."""
    sizes = np.abs(vectors)
    for noise in (1e-12, 1e-9, 1e-15):
        cleaned = np.where(sizes > noise * sizes.max(axis=0), vectors, 0.0)
        if annihilates(matrix, cleaned):
            return cleaned
    return None


def equilibrated(matrix: Matrix) -> tuple[Matrix, Array]:
    """The matrix, dense or as CSR, with rows and columns scaled by powers of two, and the columns' factors.

    Geometric means remove the units; then each row, and each column, gets a largest entry near one.
    """
    if isinstance(matrix, np.ndarray):
        scaled = matrix * (units := _units((matrix != 0).astype(float), np.frexp(matrix)[1]))
        scaled *= _inverse_powers(np.abs(scaled).max(axis=1))[:, None]
        peaks = _inverse_powers(np.abs(scaled).max(axis=0))
        return scaled * peaks, units * peaks
    matrix = matrix.tocsr()

    def holding(data: Array) -> Matrix:
        return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)

    units = _units(holding(np.ones(matrix.nnz)), holding(np.frexp(matrix.data)[1].astype(float)))
    data = matrix.data * units[matrix.indices]
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    for places, count in zip((rows, matrix.indices), matrix.shape, strict=True):
        largest = np.zeros(count)
        np.maximum.at(largest, places, np.abs(data))
        data *= (peaks := _inverse_powers(largest))[places]
    return holding(data), units * peaks


def _units(present: Matrix, exponents: Matrix) -> Array:
    row_ones, column_ones = map(np.ones, present.shape)
    transposed = present.T
    per_row, per_column = np.maximum(present @ column_ones, 1), np.maximum(transposed @ row_ones, 1)
    row_sums, column_sums, row_logs = exponents @ column_ones, exponents.T @ row_ones, 0 * row_ones
    for _ in range(SCALING_SWEEPS):
        column_logs = -(column_sums + transposed @ row_logs) / per_column
        row_logs = -(row_sums + present @ column_logs) / per_row
    return np.exp2(np.round(column_logs))


def _inverse_powers(peaks: Array) -> Array:
    return np.ldexp(1.0, -np.frexp(peaks)[1])
