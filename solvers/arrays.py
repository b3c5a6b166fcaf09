"""Array types and constants that every numerical method shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dasum

from .memory import require_dense

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any
"""A two-dimensional ndarray or a SciPy sparse array."""
Entries: TypeAlias = float | Array
"""One number per entry, or one for all of them."""

EPS = float(np.finfo(np.float64).eps)


def dense(matrix: Matrix) -> Array:
    if isinstance(matrix, np.ndarray):
        return matrix
    require_dense(matrix.shape[0], matrix.shape[-1] if matrix.ndim > 1 else 1)
    return matrix.toarray()


def in_double(matrix: Matrix) -> Matrix:
    """In float64: the matrix itself, unless it is in float32."""
    return matrix.astype(float) if matrix.dtype == np.float32 else matrix


def spread(entries: Entries, size: int) -> Array:
    """A read-only vector of the entries, without a copy."""
    if isinstance(entries, float):
        # A tenth of the time of broadcast_to, which a small solve calls for hundreds of times.
        return np.ndarray(size, float, np.float64(entries), 0, (0,))
    vector = np.asarray(entries, dtype=float)
    return read_only(vector) if vector.shape == (size,) else np.broadcast_to(vector, size)


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def has_nonzero(entries: Entries | Mask) -> bool:
    return bool(entries.any() if isinstance(entries, np.ndarray) else entries)


def has_zero(entries: Entries) -> bool:
    return not (entries.all() if isinstance(entries, np.ndarray) else entries)


def pick(entries: Entries, rows: Indices | Mask | slice) -> Entries:
    return entries[rows] if isinstance(entries, np.ndarray) else entries


def is_one(entries: Entries) -> bool:
    return not isinstance(entries, np.ndarray) and entries == 1


def weighted_sum(weights: Entries, values: Array) -> float:
    return float(weights @ values if isinstance(weights, np.ndarray) else weights * values.sum())


def absolute_sum(values: Array) -> float:
    """Σ |values| in one pass, with no temporary."""
    return float(dasum(values)) if len(values) else 0.0


def first_magnitudes(values: Array, count: int) -> Array:
    """The magnitudes of the first entries, and zeros for the rest."""
    sizes = np.zeros(len(values))
    sizes[:count] = np.abs(values[:count])
    return sizes


def weighted_squares(weights: Entries, values: Array) -> float:
    return float(weights * values @ values if isinstance(weights, np.ndarray) else weights * (values @ values))


def scale_rows(matrix: Matrix, scale: Entries) -> Matrix:
    """diag(scale) @ matrix; the matrix itself when the scale is one."""
    if is_one(scale):
        return matrix
    if not isinstance(scale, np.ndarray):
        return matrix * scale
    if isinstance(matrix, np.ndarray):
        return matrix * scale[:, None]
    scaled = matrix.tocsr(copy=True) if matrix.format != "csc" else matrix.copy()
    scaled.data *= scale[scaled.indices] if scaled.format == "csc" else np.repeat(scale, np.diff(scaled.indptr))
    return scaled


def scale_columns(matrix: Matrix, scale: Entries) -> Matrix:
    return scale_rows(matrix.T, scale).T
