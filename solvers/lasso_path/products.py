"""Products of a linear map with many vectors at once."""

import numpy as np

from ..arrays import Array, Matrix, in_double
from ..maps import LinearMap

UNPACKED_WORK = 1_000_000
"""The multiplications up to which OpenBLAS does not repack the factors of a product."""
LEAST_WIDTH, CONVERTED_WIDTH = 24, 96


def products(linear_map: LinearMap, points: Array) -> Array:
    """Ax for each row x."""
    parts = ((piece.block.matrix @ points[:, piece.span].T).T * piece.scale for piece in linear_map.pieces)
    return sum(parts, np.zeros((len(points), linear_map.rows)))


def transposed_products(linear_map: LinearMap, duals: Array) -> Array:
    """A'z for each row z."""
    result = np.zeros((len(duals), linear_map.cols))
    for piece in linear_map.pieces:
        result[:, piece.span] = _row_products(duals * piece.scale, piece.block.stored)
    return result


def _row_products(rows: Array, matrix: Matrix) -> Array:
    """rows @ matrix. Contiguous columns go to BLAS in slices so small that it reads them without a copy.

    Data in single precision is converted slice by slice.
    """
    width = UNPACKED_WORK // max(rows.size, 1) // LEAST_WIDTH * LEAST_WIDTH
    if matrix.dtype == np.float32:
        width = width or CONVERTED_WIDTH
    elif not (isinstance(matrix, np.ndarray) and matrix.flags.f_contiguous and width):
        return np.asarray(rows @ matrix)
    columns, product = np.ascontiguousarray(rows.T), np.empty((matrix.shape[1], len(rows)))
    for first in range(0, len(product), width):
        np.matmul(in_double(matrix.T[first : first + width]), columns, out=product[first : first + width])
    return product.T
