"""Products of matrices in which what cancels to rounding counts as zero."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .arrays import EPS, Array, Indices, Mask, Matrix, dense
from .blocks import Block
from .maps import LinearMap, Piece

SMALL = 4096
"""A matrix with this many entries is dense, whatever it holds."""


def rounding(cols: int) -> float:
    """The share of |E||d| below which an entry of Ed is zero. It allows for data that was itself computed."""
    return (500 + 10 * min(cols, 1000)) * EPS


def product(matrix: Matrix, basis: Matrix) -> Matrix:
    """matrix @ basis with the entries that cancel to rounding set to zero, so that no scaling blows them up."""
    values, noise = matrix @ basis, rounding(matrix.shape[1]) * (abs(matrix) @ abs(basis))
    if isinstance(values, np.ndarray):
        return np.where(np.abs(values) > noise, values, 0.0)
    kept = sp.csr_array(values.multiply(abs(values) > noise))
    kept.eliminate_zeros()
    return kept


def still_rows(part: LinearMap, d: Array) -> Mask:
    """The rows that are zero on d, to rounding."""
    return np.abs(part.matvec(d)) <= rounding(part.cols) * part.abs_matvec(np.abs(d))


def mixed(left: Matrix, right: LinearMap) -> LinearMap:
    """left @ right, multiplied out only if someone reads its entries."""
    return LinearMap(left.shape[0], right.cols, [Piece(0, _Product(left, right))])


class _Product(Block):
    def __init__(self, left: Matrix, right: LinearMap) -> None:
        self.left, self.right = left, right
        self.rows, self.cols = left.shape[0], right.cols
        self.is_dense = isinstance(left, np.ndarray) or right.is_dense
        self.nnz = self.rows * self.cols if self.is_dense else left.nnz * -(-right.nnz // max(right.rows, 1))

    @cached_property
    def matrix(self) -> Matrix:
        return product(self.left, self.right.matrix())

    def take(self, rows: Indices) -> "_Product":
        left = self.left[rows]
        if isinstance(left, np.ndarray):
            return _Product(left, self.right)
        used = np.unique(sp.csr_array(left).indices)
        return _Product(left[:, used], self.right.take(used))

    def columns(self, columns: Indices) -> Matrix:
        return product(self.left, self.right.columns(columns))

    def entries(self, rows: Indices | None, columns: Indices) -> Matrix:
        if rows is not None and self.right.rows * len(columns) > SMALL:
            return self.take(rows).entries(None, columns)
        right = self.right.columns(columns)
        whole = product(self.left, dense(right) if right.shape[0] * len(columns) <= SMALL else right)
        return whole if rows is None else whole[rows]

    def matvec(self, x: Array) -> Array:
        return self.left @ self.right.matvec(x)

    def rmatvec(self, z: Array) -> Array:
        return self.right.rmatvec(self.left.T @ z)

    def abs_matvec(self, x: Array) -> Array:
        return self._absolute_left @ self.right.abs_matvec(x)

    def abs_rmatvec(self, z: Array) -> Array:
        return self.right.abs_rmatvec(self._absolute_left.T @ z)

    @cached_property
    def _absolute_left(self) -> Matrix:
        return abs(self.left)
