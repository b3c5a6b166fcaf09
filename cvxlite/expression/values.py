"""Users' numbers, arrays and frames as checked, read-only data."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..data import Table, is_frame
from ..data.lazy import is_lazy, lazy_array
from ..errors import Error
from ..solvers.arrays import Array, absolute_sum, dense, in_double
from ..solvers.blocks import Block, structured
from ..solvers.dense_products import STREAMED_ENTRIES, streamed_product

COPIED_ENTRIES = 1 << 18
"""Smaller arrays are copied, which costs next to nothing. Larger ones are viewed, and watched by a checksum."""
Complex = complex | np.complexfloating
SMALLEST_SCALE = 1e-150
CHECKSUM_WEIGHTS = 1 + np.sqrt(np.arange(1021) + np.pi) % 1
"""All different, so that swaps show, and too few for BLAS to share among threads, which would round otherwise."""


@dataclass(frozen=True, eq=False)
class Data:
    stored: Any
    """A NumPy float, a read-only ndarray, or a CSR or CSC array. Only a large dense matrix may be in float32."""
    is_moderate: bool = True
    """Whether every entry is finite, and so is its square."""
    is_mask: bool = False
    checksum: bytes | None = None
    """Set if the value shares memory with the caller's array."""
    labels: tuple[str, ...] | None = None
    """The names of the columns."""
    index: Any = None
    """The pandas index of the rows."""
    is_remote: bool = False
    """Whether the value is a Dask array, which only workers may read."""

    @cached_property
    def value(self) -> Any:
        """The same in float64."""
        if self.is_remote or (value := in_double(self.stored)) is self.stored:
            return self.stored
        value.flags.writeable = False
        return value

    @cached_property
    def block(self) -> Block:
        """A matrix as it is stored, for its products."""
        return structured(self.stored)

    @property
    def is_unread(self) -> bool:
        """Whether no problem has computed anything from it. An edit until then cannot mix two versions of it."""
        return "value" not in vars(self) and "block" in vars(self) and self.block.holds_unread(self.stored)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    @property
    def was_changed(self) -> bool:
        return self.checksum is not None and _checksum(stored_entries(self.stored)).tobytes() != self.checksum

    def __getstate__(self) -> dict[str, Any]:
        """An unpickled array is no longer the caller's."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"checksum": None}


def is_moderate(entries: Any) -> bool:
    return all(abs(float(extreme(entries, initial=0.0))) <= limits.MAGNITUDE for extreme in (np.min, np.max))


def stored_entries(value: Any) -> Any:
    return value.data if sp.issparse(value) else value


def pandas_index(value: Any) -> Any:
    return value.index if type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "iloc") else None


def as_data(value: Any, name: str, labels: tuple[str, ...] | None = None, index: Any = None) -> Data:
    if isinstance(value, Data):
        return value
    if type(value) in (int, float) and abs(value) <= limits.MAGNITUDE:
        return Data(np.float64(value))
    if is_lazy(value):
        value, columns = lazy_array(value, name)
        return Data(value, labels=labels or columns, is_remote=True)
    index = pandas_index(value) if index is None else index
    if is_frame(value):
        value = Table.from_frame(value, name)
    if isinstance(value, Table):
        value, labels = value.design()
    given = real_array(value, name)
    if given.ndim > 2:
        raise Error(f"{name} has {given.ndim} dimensions; data is a number, a vector or a matrix")
    if 0 in given.shape:
        raise Error(f"{name} is empty: its shape is {given.shape}")
    copied = given.size <= COPIED_ENTRIES or not (given.dtype == np.float64 or _stays_single(given))
    array = _as_float(given, copied)
    entries = stored_entries(array)
    checksum = _checksum(entries)
    magnitude = absolute_sum(checksum)
    moderate = magnitude <= limits.MAGNITUDE / 1e20 or is_moderate(entries)
    if not moderate and (missing := first_position(array, np.isnan)) is not None:
        raise Error(f"{name} has a missing value (NaN){missing}")
    if given.ndim and magnitude < 2 * entries.size * SMALLEST_SCALE and 0 < np.abs(entries).max() < SMALLEST_SCALE:
        raise Error(f"every entry of {name} is below {SMALLEST_SCALE:g}, so its squares vanish: change its units")
    return Data(array, moderate, given.dtype == bool, None if copied else checksum.tobytes(), labels, index)


def real_array(value: Any, name: str) -> Any:
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else ()
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds) and any(rows := list(map(np.ma.is_masked, value))):
        raise Error(f"{name} has a masked value at [{rows.index(True)}]")
    if isinstance(value, np.ma.MaskedArray) and (masked := first_position(np.ma.getmaskarray(value), np.asarray)):
        raise Error(f"{name} has a masked value{masked}")
    try:
        array = value if sp.issparse(value) and value.ndim == 2 else np.asarray(dense_if_sparse(value))
        if array.dtype == object and not any(isinstance(item, str | bytes) for item in array.flat):
            array = array.astype(complex if any(isinstance(item, Complex) for item in array.flat) else float)
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        held = "complex numbers" if array.dtype.kind == "c" else "text" if array.dtype.kind in "OSUT" else array.dtype
        raise Error(f"{name} holds {held}, but data must be real numbers")
    return array


def _stays_single(given: Any) -> bool:
    """A square matrix may be a kernel, which is known by being one array in both a loss and a quadratic form."""
    return isinstance(given, np.ndarray) and given.dtype == np.float32 and len(set(given.shape)) == 2


def _as_float(given: Any, copied: bool) -> Any:
    if sp.issparse(given):
        matrix = (sp.csc_array if given.format == "csc" else sp.csr_array)(given, dtype=float, copy=copied)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    if not given.ndim:
        return np.float64(given)
    array = given.astype(float) if copied or not given.flags.forc else given.view()
    array.flags.writeable = False
    return array


def _checksum(entries: Any) -> Array:
    """A weighted sum of each run of entries: one pass, which any NaN or infinity spoils."""
    flat, run = entries.ravel(order="K"), len(CHECKSUM_WEIGHTS)
    if len(flat) < run:
        return flat
    whole = len(flat) // run * run
    weigh = np.vecdot if flat.dtype == np.float64 and len(flat) < STREAMED_ENTRIES else streamed_product
    with np.errstate(all="ignore"):
        return np.concatenate([weigh(flat[:whole].reshape(-1, run), CHECKSUM_WEIGHTS), flat[whole:]])


def dense_if_sparse(value: Any) -> Any:
    return dense(value) if sp.issparse(value) else value


def first_position(value: Any, is_bad: Any) -> str | None:
    """Words such as " at [2, 0]" for the first bad entry, or None if there is none."""
    entries = value.tocoo() if sp.issparse(value) else None
    bad = np.asarray(is_bad(value if entries is None else entries.data))
    if not bad.any():
        return None
    first = int(bad.argmax())
    position = np.unravel_index(first, bad.shape) if entries is None else (entries.row[first], entries.col[first])
    return f" at [{', '.join(map(str, position))}]" if position else " as its value"
