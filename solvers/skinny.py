"""Products of a large matrix with one of a few columns.

BLAS copies both operands of a large product into its own layout, which costs more than the arithmetic when one of
them is this narrow. It skips the copy for small products, so the large matrix goes through in slices of rows.
"""

import numpy as np

from .arrays import Array, Matrix

SLICE_ENTRIES = 1 << 16
SLICE_PRODUCTS = 900_000
LEAST_HEIGHT = 8


def _slices(matrix: Matrix, width: int) -> list[slice]:
    """Empty where slicing does not pay."""
    rows, cols = matrix.shape
    height = min(SLICE_ENTRIES, SLICE_PRODUCTS // max(width, 1)) // max(cols, 1)
    if not isinstance(matrix, np.ndarray) or not LEAST_HEIGHT <= height < rows:
        return []
    return [slice(first, first + height) for first in range(0, rows, height)]


def skinny_product(matrix: Matrix, narrow: Array) -> Array:
    """matrix @ narrow."""
    if not (slices := _slices(matrix, narrow.shape[1])):
        return matrix @ narrow
    product = np.empty((matrix.shape[0], narrow.shape[1]), narrow.dtype)
    for rows in slices:
        np.matmul(matrix[rows], narrow, out=product[rows])
    return product


def skinny_transposed_product(matrix: Matrix, narrow: Array) -> Array:
    """matrix' @ narrow."""
    if not (slices := _slices(matrix, narrow.shape[1])):
        return matrix.T @ narrow
    product = np.zeros((narrow.shape[1], matrix.shape[1]), narrow.dtype)
    for rows in slices:
        product += narrow[rows].T @ matrix[rows]
    return product.T
