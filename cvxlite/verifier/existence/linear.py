"""The linear algebra of the proofs: units, Gram factors and dependent columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve, lapack, qr

from ...solvers.arrays import EPS, Array, Indices, Matrix, dense, scale_columns, scale_rows
from ...solvers.maps import LinearMap

Solve = Callable[[Array], Array]

SMALL = 20_000
"""Up to this many entries, dense arithmetic beats the overhead of sparse."""
MOST_GRAM_ENTRIES = 25_000_000
MOST_FILLED_ENTRIES = 4_000_000
MOST_FILL = 100
"""A few long rows can make a Gram matrix this many times larger than its matrix. Then the lower limit holds."""
MOST_FLOPS = 2e10
MOST_QR_WORK = 2e9
LEAST_PIVOT = 1e-11
LONG_ROW = 100
HEAVY_ROW = 30.0
SWEEPS = 6
REFINEMENTS = 3
NOISE = 1e-13
"""The share of a computed vector's largest entry, in balanced units, below which an entry is taken for zero."""


class TooLargeError(Exception):
    """A step would exceed its work limit."""


def matrix_of(linear: LinearMap) -> Matrix:
    return linear.dense() if linear.rows * linear.cols <= SMALL else linear.matrix()


def rows_of(linear: LinearMap, rows: Indices) -> Matrix:
    if linear.rows * linear.cols <= SMALL:
        return linear.dense()[rows]
    return matrix_of(linear if len(rows) == linear.rows else linear.take(rows))


def stacked(parts: Sequence[Matrix], cols: int) -> Matrix:
    """The parts one above another: dense if that is small or mostly filled, otherwise CSR."""
    entries = cols * sum(part.shape[0] for part in parts)
    if entries <= max(SMALL, 10 * sum(part.size for part in parts)):
        return np.vstack([np.zeros((0, cols)), *map(dense, parts)])
    return sp.vstack([sp.csr_array(part) for part in parts], format="csr")


def units(matrix: Matrix) -> tuple[Array, Array]:
    """Powers of two for the rows and the columns that bring the entries' geometric means near one."""
    rows, cols = matrix.shape
    if isinstance(matrix, np.ndarray):
        present = (matrix != 0).astype(float)
        logs = np.log2(np.abs(matrix), out=np.zeros(matrix.shape), where=matrix != 0)
    else:
        present, logs = sp.csr_array(matrix, copy=True), sp.csr_array(matrix, copy=True)
        present.data = (logs.data != 0).astype(float)
        logs.data = np.log2(np.abs(logs.data) + (logs.data == 0))
    across, down, transposed = logs.sum(axis=1), logs.sum(axis=0), present.T
    per_row, per_column = np.maximum(present.sum(axis=1), 1), np.maximum(present.sum(axis=0), 1)
    row_logs, column_logs = np.zeros(rows), np.zeros(cols)
    for _ in range(SWEEPS):
        column_logs = -(down + transposed @ row_logs) / per_column
        row_logs = -(across + present @ column_logs) / per_row
    return np.exp2(np.round(row_logs)), np.exp2(np.round(column_logs))


def without_noise(vector: Array, share: float = NOISE) -> Array:
    return np.where(np.abs(vector) > share * np.abs(vector).max(initial=0.0), vector, 0.0)


def _row_lengths(matrix: Matrix) -> Indices:
    return np.diff(matrix.tocsr().indptr)


def lightened(matrix: Matrix) -> Matrix | None:
    """A sparse matrix whose Gram matrix is smaller, sparser and better conditioned; None if it would be the same.

    The rows that would fill the Gram matrix are left out, and those that would drown the others are scaled down.
    """
    if isinstance(matrix, np.ndarray):
        return None
    rows = sp.csr_array(matrix)[_row_lengths(matrix) <= LONG_ROW]
    sizes = abs(rows).sum(axis=1)
    heavy = HEAVY_ROW * np.quantile(sizes[sizes > 0], 0.1) if sizes.any() else np.inf
    if rows.shape == matrix.shape and np.all(sizes <= heavy):
        return None
    return scale_rows(rows, np.minimum(1, heavy / np.where(sizes > 0, sizes, 1)))


def unit_gram(matrix: Matrix) -> tuple[Matrix, Array]:
    """The Gram matrix of the columns scaled to length one, and their lengths. A zero column stays zero."""
    cols = matrix.shape[1]
    entries = cols**2 if isinstance(matrix, np.ndarray) else np.square(_row_lengths(matrix), dtype=float).sum()
    if min(entries, cols**2) > min(MOST_GRAM_ENTRIES, max(MOST_FILLED_ENTRIES, MOST_FILL * matrix.size)):
        raise TooLargeError
    gram = matrix.T @ matrix
    lengths = np.sqrt(gram.diagonal())
    inverse = 1 / np.where(lengths > 0, lengths, 1)
    gram = scale_columns(scale_rows(gram, inverse), inverse)
    return dense(gram) if cols**2 <= max(SMALL, 10 * gram.size) else gram, lengths


def _sparse_factor(gram: Matrix, shift: float) -> tuple[Solve | None, Array]:
    """The solver of gram + shift I if that is positive definite, and each column's pivot."""
    from ...solvers.sparse_ldl import analyse

    upper = sp.triu(gram + shift * sp.eye_array(gram.shape[0]), format="coo")
    analysis = analyse(gram.shape[0], upper.row, upper.col)
    if analysis.flops > MOST_FLOPS:
        raise TooLargeError
    factor, pivots = analysis.factor(upper.data), np.empty(gram.shape[0])
    pivots[analysis.order] = factor.pivots
    return None if factor.replaced else factor.solve, pivots


def definite_solver(gram: Matrix, shift: float) -> Solve | None:
    """Solves with gram + shift I, if that is positive definite."""
    if not gram.shape[0]:
        return lambda right: right
    if isinstance(gram, np.ndarray):
        factor, failed = lapack.dpotrf(gram + shift * np.eye(len(gram)))
        return None if failed else lambda right: lapack.dpotrs(factor, right)[0]
    return _sparse_factor(gram, shift)[0]


@dataclass(frozen=True, eq=False)
class Dependence:
    """A guess at which columns depend on the others. Whoever uses a kernel vector checks it against the rows."""

    balanced: Matrix
    column_units: Array
    basis: Indices
    dependent: Indices
    solve: Solve

    @staticmethod
    def of(matrix: Matrix) -> "Dependence":
        row_units, column_units = units(matrix)
        balanced = scale_columns(scale_rows(matrix, row_units), column_units)
        gram, lengths = unit_gram(balanced)
        lengths[lengths == 0] = 1
        rounding = EPS * (100 + 10 * np.sqrt(sum(matrix.shape)))
        if isinstance(gram, np.ndarray):
            _, order, rank, _ = lapack.dpstrf(gram, tol=10 * rounding)
            independent = np.isin(np.arange(len(gram)), order[:rank] - 1) & (gram.diagonal() > 0)
        else:
            independent = _sparse_factor(gram, rounding)[1] > np.sqrt(EPS)
        basis = np.flatnonzero(independent)
        solve = definite_solver(gram[basis][:, basis], 0.0) or np.zeros_like
        unit_columns = scale_columns(balanced, 1 / lengths)
        return Dependence(unit_columns, column_units / lengths, basis, np.flatnonzero(~independent), solve)

    def sharpened(self) -> "Dependence":
        """The same by QR, if the Gram matrix took columns that agree to six digits or more for dependent."""
        matrix = self.balanced
        if not isinstance(matrix, np.ndarray) or matrix.size * matrix.shape[1] > MOST_QR_WORK:
            return self
        vector = self.generic() / self.column_units
        if np.linalg.norm(matrix @ vector) <= NOISE * np.linalg.norm(vector):
            return self
        triangle, order = qr(matrix, mode="r", pivoting=True)
        rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > LEAST_PIVOT))
        solve = partial(cho_solve, (triangle[:rank, :rank], False))
        return replace(self, basis=order[:rank], dependent=order[rank:], solve=solve)

    def _completed(self, values: Array) -> Array:
        vector = np.zeros(len(self.column_units))
        vector[self.dependent] = values
        for _ in range(REFINEMENTS):
            vector[self.basis] -= self.solve((self.balanced.T @ (self.balanced @ vector))[self.basis])
        return without_noise(vector) * self.column_units

    def projected(self, vector: Array) -> Array:
        """The kernel vector that agrees with this one on the dependent columns."""
        return self._completed((vector / self.column_units)[self.dependent])

    def generic(self) -> Array:
        """A kernel vector in general position: it moves whatever any kernel vector moves."""
        return self._completed(np.random.default_rng(0).uniform(1, 2, len(self.dependent)))
