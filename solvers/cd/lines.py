"""A Hessian as one vector for each variable, which is what a sweep reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Entries, Indices, Matrix
from ..compiled import kernel
from .inner import inner_kernel

Numbers = NDArray[Any]
"""In double or in single precision, or whole."""
Singles = NDArray[np.float32]
SHIFT = np.float32(1.5 * 2**23)
"""Added to a small number, it leaves the nearest whole number in the low bits."""


class Lines(NamedTuple):
    """The rows of `dense` or of `rounded`, or if `indptr` has entries, of a compressed matrix.

    With `scales`, the Hessian is M'M, M's columns are the vectors times their scales, and the state is M @ step / unit,
    so that single precision never overflows. Without, they are its own columns, and the state is Hessian @ step.
    Every form has the same type, so that the kernels are compiled once.
    """

    dense: Array
    rounded: NDArray[np.int16]
    indptr: Indices
    indices: NDArray[np.uint32]
    data: Array
    scales: Array
    unit: float = 1.0


class State(NamedTuple):
    """In single precision for rounded lines. The other part is empty."""

    doubles: Array
    singles: Singles


NO_STATE = State(np.empty(0), np.empty(0, np.float32))
NO_LINES = Lines(
    np.empty((0, 0)),
    np.empty((0, 0), np.int16),
    np.empty(0, dtype=np.intp),
    np.empty(0, dtype=np.uint32),
    np.empty(0),
    np.empty(0),
)


def own_columns(matrix: Matrix) -> Lines:
    """Of a dense or a compressed matrix, in the types that the kernels are compiled for."""
    if isinstance(matrix, np.ndarray):
        return Lines(np.ascontiguousarray(matrix), *NO_LINES[1:])
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    indices, data = (np.require(part, requirements=["C", "W"]) for part in (indices, matrix.data))
    return Lines(*NO_LINES[:2], matrix.indptr.astype(np.intp), indices, data, NO_LINES.scales)


def sparse_columns(matrix: Matrix, roots: Entries) -> tuple[Lines, Array]:
    """For M = diag(roots) @ matrix, which is CSC, and the diagonal of M'M."""
    lines, count = own_columns(matrix), matrix.shape[1]
    if isinstance(roots, np.ndarray):
        lines, roots = lines._replace(data=_weighted(lines, roots)), 1.0
    return lines._replace(scales=np.full(count, roots)), _squares(lines.indptr, lines.data, roots)


@inner_kernel(forceinline=True)
def nearest_whole(value: np.float32) -> np.int32:
    """In the low 16 bits."""
    return np.float32(value + SHIFT).view(np.int32)


@inner_kernel(forceinline=True)
def magnitude_bits(value: np.float32) -> np.int32:
    """Magnitudes are ordered as their bits are, and the compiler vectorises a maximum of whole numbers."""
    return np.float32(abs(value)).view(np.int32)


@kernel()
def _weighted(lines: Lines, roots: Array) -> Array:
    data = np.empty(len(lines.data))
    for k in range(len(data)):
        data[k] = lines.data[k] * roots[lines.indices[k]]
    return data


@kernel(fastmath={"reassoc", "contract"})
def _squares(indptr: Indices, data: Array, scale: float) -> Array:
    squares = np.empty(len(indptr) - 1)
    for j in range(len(squares)):
        total = 0.0
        for k in range(np.uintp(indptr[j]), np.uintp(indptr[j + 1])):
            total += (scale * data[k]) ** 2
        squares[j] = total
    return squares
