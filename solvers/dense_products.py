"""Products with a dense A or with |A|, in one pass and without a copy, whether A is in float64 or float32."""

from contextvars import ContextVar

import numpy as np

from .arrays import Array, Matrix, read_only
from .compiled import kernel

COPIED_ENTRIES = 1 << 16
"""Up to here |A| stays in the processor's cache, and a small job is spared the kernels."""
STREAMED_ENTRIES = 1_000_000
"""From here on the kernels beat one thread of BLAS at its own product."""

has_threads = ContextVar("has_threads", default=True)
"""Whether NumPy's BLAS may be running on several."""


def dense_product(matrix: Array, vector: Array, is_absolute: bool = False) -> Array:
    """matrix @ vector, or |matrix| @ vector, in double precision even if the matrix is stored in single."""
    is_for_blas = matrix.dtype == float and not is_absolute and (matrix.size < STREAMED_ENTRIES or has_threads.get())
    if is_for_blas or matrix.size <= COPIED_ENTRIES or not matrix.flags.forc:
        return (np.abs(matrix) if is_absolute else matrix) @ vector
    return streamed_product(matrix, vector, is_absolute)


def streamed_product(matrix: Array, vector: Array, is_absolute: bool = False) -> Array:
    """The same by the kernels, whose rounding does not depend on the number of threads."""
    by_rows, product = matrix.flags.c_contiguous, np.zeros(len(matrix))
    if vector[-1] == 0:
        vector = vector[: len(vector) - int(np.argmax(vector[::-1] != 0))]
    # Read-only, so that one compiled signature serves all callers.
    lines, vector = read_only(matrix if by_rows else matrix.T), read_only(np.ascontiguousarray(vector, dtype=float))
    (_dot_lines if by_rows else _add_lines)(lines, vector, is_absolute, product)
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
def _add_lines(lines: Array, weights: Array, is_absolute: bool, product: Array) -> None:
    """Four distant lines at a time, which also spares traffic on the product."""
    quarter = len(weights) // 4
    for a in range(quarter):
        b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
        p, q, r, s = weights[a], weights[b], weights[c], weights[d]
        if p != 0 or q != 0 or r != 0 or s != 0:
            for i in range(len(product)):
                near = p * _entry(lines[a, i], is_absolute) + q * _entry(lines[b, i], is_absolute)
                product[i] += near + (r * _entry(lines[c, i], is_absolute) + s * _entry(lines[d, i], is_absolute))
    for a in range(4 * quarter, len(weights)):
        for i in range(len(product)):
            product[i] += weights[a] * _entry(lines[a, i], is_absolute)
