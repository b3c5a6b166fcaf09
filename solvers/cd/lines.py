"""A Hessian as one vector for each variable, which is what a sweep reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Indices, Matrix
from ..compiled import kernel

Floats = NDArray[np.floating[Any]]
"""In single or in double precision."""
Singles = NDArray[np.float32]
CACHE_LINE = 64
"""In bytes."""


class Lines(NamedTuple):
    """The rows of `dense`, or if `indptr` has entries, of a compressed matrix.

    With `lengths`, the Hessian is M'M, the vectors are M's columns at unit length, and the state is M @ step / unit,
    so that single precision never overflows. Without, they are its own columns, and the state is Hessian @ step.
    """

    dense: Floats
    indptr: Indices
    indices: NDArray[np.uint32]
    data: Array
    lengths: Array
    unit: float = 1.0


NO_LINES = Lines(np.empty((0, 0)), np.empty(0, dtype=np.intp), np.empty(0, dtype=np.uint32), np.empty(0), np.empty(0))


def own_columns(matrix: Matrix) -> Lines:
    """Of a dense or a compressed matrix, in the types that the kernels are compiled for."""
    if isinstance(matrix, np.ndarray):
        return Lines(np.ascontiguousarray(matrix), *NO_LINES[1:])
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    indices, data = (np.require(part, requirements=["C", "W"]) for part in (indices, matrix.data))
    return Lines(NO_LINES.dense, matrix.indptr.astype(np.intp), indices, data, NO_LINES.lengths)


def sparse_columns(matrix: Matrix, roots: Array) -> Lines:
    """For M = diag(roots) @ matrix, which is CSC."""
    given = own_columns(matrix)
    lines = given._replace(data=np.empty(len(given.data)), lengths=np.empty(matrix.shape[1]))
    _normalise_sparse(given.data, roots, lines)
    return lines


def aligned(count: int, least_width: int, precision: Any) -> NDArray[Any]:
    """An empty matrix whose rows are whole cache lines."""
    item = np.dtype(precision).itemsize
    width = least_width + -least_width % (CACHE_LINE // item)
    memory = np.empty(count * width + CACHE_LINE // item, precision)
    first = -_address(memory.view(np.uint8)) % CACHE_LINE // item
    return memory[first : first + count * width].reshape(count, width)


@kernel(lean=True)
def _address(memory: NDArray[np.uint8]) -> int:
    """Many times faster than in the interpreter."""
    return int(np.intp(memory.ctypes.data))


@kernel(lean=True)
def _normalise_sparse(data: Array, roots: Array, out: Lines) -> None:
    for j in range(len(out.lengths)):
        total = 0.0
        for k in range(np.uintp(out.indptr[j]), np.uintp(out.indptr[j + 1])):
            out.data[k] = data[k] * roots[out.indices[k]]
            total += out.data[k] ** 2
        out.lengths[j] = np.sqrt(total)
        factor = 1 / out.lengths[j] if total else 0.0
        for k in range(np.uintp(out.indptr[j]), np.uintp(out.indptr[j + 1])):
            out.data[k] *= factor
