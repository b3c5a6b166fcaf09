"""Products with |A| for a dense A, in one pass and without a copy."""

import numpy as np

from .arrays import Array, Matrix
from .compiled import kernel

COPIED_ENTRIES = 1 << 16
"""Up to here |A| stays in the processor's cache, and a small job is spared the kernels."""


def absolute_product(matrix: Array, vector: Array) -> Array:
    """|matrix| @ vector."""
    if matrix.size <= COPIED_ENTRIES or not matrix.flags.forc:
        return np.abs(matrix) @ vector
    by_rows = matrix.flags.c_contiguous
    stored = (matrix if by_rows else matrix.T).view()
    stored.flags.writeable = False  # So that one compiled signature serves all callers.
    product = np.zeros(len(matrix))
    used = len(vector) - int(np.argmax(vector[::-1] != 0))
    (_add_dots if by_rows else _add_rows)(stored, np.array(vector[:used], dtype=float), product)
    return product


def absolute_skinny_product(matrix: Matrix, narrow: Array) -> Array:
    """|matrix| @ narrow, for a few columns. A dense matrix goes by slices along its longer side."""
    rows, cols = matrix.shape
    product = np.zeros((rows, narrow.shape[1]))
    if not narrow.any():
        return product
    if not isinstance(matrix, np.ndarray):
        return abs(matrix) @ narrow
    length = max(8, COPIED_ENTRIES // min(rows, cols))
    for first in range(0, max(rows, cols), length):
        part = slice(first, first + length)
        if rows >= cols:
            product[part] = np.abs(matrix[part]) @ narrow
        elif narrow[part].any():
            product += np.abs(matrix[:, part]) @ narrow[part]
    return product


@kernel(fastmath={"reassoc", "contract"})
def _add_dots(matrix: Array, vector: Array, product: Array) -> None:
    for row in range(matrix.shape[0]):
        total = 0.0
        for column in range(len(vector)):
            total += abs(matrix[row, column]) * vector[column]
        product[row] += total


@kernel(fastmath={"contract"})
def _add_rows(matrix: Array, weights: Array, product: Array) -> None:
    for row in range(len(weights)):
        weight = weights[row]
        if weight != 0:
            for column in range(matrix.shape[1]):
                product[column] += abs(matrix[row, column]) * weight
