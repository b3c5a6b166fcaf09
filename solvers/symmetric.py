"""Symmetric matrices as vectors: the upper triangle by rows, off-diagonal entries times √2.

Inner products of such vectors equal those of the matrices.
"""

from functools import lru_cache
from math import isqrt

import numpy as np

from .affine import Affine, stack
from .arrays import Array, Indices


def packed_size(order: int) -> int:
    return order * (order + 1) // 2


def order_of(size: int) -> int:
    return (isqrt(8 * size + 1) - 1) // 2


@lru_cache(maxsize=16)
def triangle(order: int) -> tuple[Indices, Indices, Array]:
    """The row, the column and the factor of each packed entry."""
    rows, columns = np.triu_indices(order)
    return rows, columns, np.where(rows == columns, 1.0, np.sqrt(2.0))


@lru_cache(maxsize=16)
def positions(order: int) -> Indices:
    """The packed position of each entry of the matrix."""
    rows, columns, _ = triangle(order)
    table = np.empty((order, order), dtype=np.intp)
    table[rows, columns] = table[columns, rows] = np.arange(len(rows))
    return table


def svec(matrix: Array) -> Array:
    rows, columns, factors = triangle(matrix.shape[-1])
    return matrix[..., rows, columns] * factors


def smat(vector: Array) -> Array:
    order = order_of(vector.shape[-1])
    return (vector / triangle(order)[2])[..., positions(order)]


def packed(matrix: Affine, order: int) -> Affine:
    """svec of the symmetric part of a row-major square matrix."""
    rows, columns, factors = triangle(order)
    return (matrix.take(rows * order + columns) + matrix.take(columns * order + rows)) * (factors / 2)


def bordered(top_left: Affine, top_right: Affine, bottom_right: Affine) -> Affine:
    """svec of [[smat(top_left), B], [B', smat(bottom_right)]], where top_right is B, row-major."""
    upper, lower = order_of(top_left.rows), order_of(bottom_right.rows)
    table = np.zeros((upper + lower, upper + lower), dtype=np.intp)
    table[:upper, :upper] = positions(upper)
    table[:upper, upper:] = top_left.rows + np.arange(top_right.rows).reshape(upper, lower)
    table[upper:, upper:] = top_left.rows + top_right.rows + positions(lower)
    rows, columns, _ = triangle(upper + lower)
    return stack([top_left, top_right * float(np.sqrt(2.0)), bottom_right]).take(table[rows, columns])


def diagonal_matrix(diagonal: Affine) -> Affine:
    """svec of diag(diagonal)."""
    rows, columns, _ = triangle(diagonal.rows)
    return diagonal.take(rows) * (rows == columns).astype(float)


def diagonal_of(vector: Affine) -> Affine:
    return vector.take(np.diag(positions(order_of(vector.rows))))
