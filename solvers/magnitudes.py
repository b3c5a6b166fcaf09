"""The products with a dense A that BLAS lacks, in one pass and without a copy: with |A|, and with float32 entries."""

import numpy as np

from .arrays import Array, Indices, Matrix
from .compiled import kernel

COPIED_ENTRIES = 1 << 16
"""Up to here |A| stays in the processor's cache, and a small job is spared the kernels."""


def dense_product(matrix: Array, vector: Array, is_absolute: bool = False) -> Array:
    """matrix @ vector, or |matrix| @ vector, in double precision even if the matrix is stored in single."""
    if matrix.size <= COPIED_ENTRIES or not matrix.flags.forc or (matrix.dtype == float and not is_absolute):
        return (np.abs(matrix) if is_absolute else matrix) @ vector
    by_rows = matrix.flags.c_contiguous
    lines = (matrix if by_rows else matrix.T).view()
    lines.flags.writeable = False  # So that one compiled signature serves all callers.
    product, vector = np.zeros(len(matrix)), np.array(vector, dtype=float)
    if by_rows:
        _dot_lines(lines, vector[: len(vector) - int(np.argmax(vector[::-1] != 0))], is_absolute, product)
    else:
        _add_lines(lines, np.flatnonzero(vector), vector, is_absolute, product)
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


@kernel(lean=True, forceinline=True)
def _entry(value: float, is_absolute: bool) -> float:
    return np.float64(abs(value) if is_absolute else value)


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _dot_lines(lines: Array, vector: Array, is_absolute: bool, product: Array) -> None:
    """Four distant lines at a time, which memory delivers faster than one."""
    quarter, last = (len(product) + 3) // 4, len(product) - 1
    for a in range(quarter):
        b, c, d = min(a + quarter, last), min(a + 2 * quarter, last), min(a + 3 * quarter, last)
        p = q = r = s = 0.0
        for i in range(len(vector)):
            p, q = p + _entry(lines[a, i], is_absolute) * vector[i], q + _entry(lines[b, i], is_absolute) * vector[i]
            r, s = r + _entry(lines[c, i], is_absolute) * vector[i], s + _entry(lines[d, i], is_absolute) * vector[i]
        product[a], product[b], product[c], product[d] = p, q, r, s


@kernel(lean=True, fastmath={"contract"})
def _add_lines(lines: Array, used: Indices, weights: Array, is_absolute: bool, product: Array) -> None:
    """Four lines at a time, which spares traffic on the product."""
    whole = len(used) // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = used[k], used[k + 1], used[k + 2], used[k + 3]
        p, q, r, s = weights[a], weights[b], weights[c], weights[d]
        for i in range(len(product)):
            product[i] += (p * _entry(lines[a, i], is_absolute) + q * _entry(lines[b, i], is_absolute)) + (
                r * _entry(lines[c, i], is_absolute) + s * _entry(lines[d, i], is_absolute)
            )
    for a in used[whole:]:
        for i in range(len(product)):
            product[i] += weights[a] * _entry(lines[a, i], is_absolute)
