"""A Hessian as one vector for each variable, which is what a sweep reads."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Indices, Matrix
from ..compiled import kernel
from .in_place import Run

Floats = NDArray[np.floating[Any]]
"""In single or in double precision."""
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


def dense_columns(runs: Iterable[Run], count: int, roots: Array, precision: type) -> Lines:
    """For M = diag(roots) @ matrix, whose `count` columns come in runs."""
    dense, lengths = aligned(count, len(roots), precision), np.empty(count)
    dense[:, len(roots) :] = 0
    for run in runs:
        _normalise_dense(run.lines, run.chosen, run.places, roots * run.scale, dense, lengths)
    return NO_LINES._replace(dense=dense, lengths=lengths)


def aligned(count: int, least_width: int, precision: Any) -> Floats:
    """An empty matrix whose rows are whole cache lines."""
    item = np.dtype(precision).itemsize
    width = least_width + -least_width % (CACHE_LINE // item)
    memory = np.empty(count * width + CACHE_LINE // item, precision)
    first = -memory.ctypes.data % CACHE_LINE // item
    return memory[first : first + count * width].reshape(count, width)


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _normalise_dense(lines: Array, chosen: Indices, places: Indices, roots: Array, out: Floats, lengths: Array) -> None:
    for k in range(len(chosen)):
        source, j, total = np.uintp(chosen[k]), np.uintp(places[k]), 0.0
        for i in range(len(roots)):
            total += (lines[source, i] * roots[i]) ** 2
        lengths[j] = np.sqrt(total)
        factor = 1 / lengths[j] if total else 0.0
        for i in range(len(roots)):
            out[j, i] = lines[source, i] * roots[i] * factor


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
