"""Large dense data at one byte an entry, for the passes that only choose which columns to try next.

Each column is scaled and rounded to whole numbers. Such a pass is bound by the speed of memory, and a gradient from it
is good to about a hundredth. A column beyond the range of single precision is left for the exact passes to find.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import idamax

from ..alignment import aligned
from ..arrays import Array
from ..blocks import Block, Stored
from ..compiled import kernel
from ..maps import LinearMap
from .lines import Numbers, Singles, magnitude_bits, nearest_whole

FEWEST_ENTRIES = 400_000
LARGEST = np.float32(127)
SAMPLED_ROWS, HEADROOM = 32, 2.5
"""Data that lies by rows takes its scales from a sample, and entries beyond this multiple of its largest are cut."""

Bytes = NDArray[np.int8]


def sketched(linear_map: LinearMap) -> LinearMap:
    """A map with a rough `rmatvec`, or this very map if that would be no faster."""
    if not any(_pays(piece.block) for piece in linear_map.pieces):
        return linear_map
    pieces = [replace(p, block=_Sketch(p.block.stored)) if _pays(p.block) else p for p in linear_map.pieces]
    return LinearMap(linear_map.rows, linear_map.cols, pieces)


def _pays(block: Block) -> bool:
    """Tall data takes few passes."""
    return block.is_dense and block.nnz > FEWEST_ENTRIES and 2 * block.cols >= block.rows and block.stored.flags.forc


class _Sketch(Stored):
    def __init__(self, matrix: Numbers) -> None:
        super().__init__(matrix)
        self._by_column = matrix.flags.f_contiguous
        if self._by_column:
            self._bytes, self._units = aligned(self.cols, self.rows, np.int8), np.empty(self.cols)
            _round_columns(matrix.T, np.zeros((2, self._bytes.shape[1]), np.float32), self._bytes, self._units)
            self._units[~np.isfinite(self._units)] = 0
            return
        tops = np.abs(matrix[:: self.rows // SAMPLED_ROWS | 1]).max(axis=0).astype(float)
        self._bytes = aligned(self.rows, self.cols, np.int8)
        self._units = np.where(tops > 0, tops, tops.mean() or 1.0) * (HEADROOM / LARGEST)
        _round_rows(matrix, 1 / self._units, self._bytes)

    def rmatvec(self, z: Array) -> Array:
        largest, (count, width) = abs(z[idamax(z)]) or 1.0, self._bytes.shape
        along, across = np.zeros(width, np.float32), np.zeros(count, np.float32)
        weights, product = (along, across) if self._by_column else (across, along)
        np.divide(z, largest, out=weights[: self.rows])
        (_dot_lines if self._by_column else _add_lines)(self._bytes, weights, product)
        return np.asarray(product[: self.cols] * self._units * largest)


@kernel(lean=True, fastmath={"contract"})
def _round_columns(columns: Numbers, pair: Singles, out: Bytes, units: Array) -> None:
    """Two distant columns at a time, by way of the scratch rows in `pair`."""
    half = (len(columns) + 1) // 2
    for a in range(half):
        b, top, other_top = (a + half) % len(columns), np.int32(0), np.int32(0)
        for i in range(columns.shape[1]):
            pair[0, i], pair[1, i] = one, other = np.float32(columns[a, i]), np.float32(columns[b, i])
            top, other_top = max(top, magnitude_bits(one)), max(other_top, magnitude_bits(other))
        for side in range(2):
            j = np.uintp(b if side else a)
            units[j] = np.int32(other_top if side else top).view(np.float32) / LARGEST
            factor = np.float32(1 / units[j])
            for i in range(out.shape[1]):
                out[j, i] = nearest_whole(pair[side, i] * factor)


@kernel(lean=True, fastmath={"nnan", "nsz"})
def _round_rows(rows: Numbers, factors: Array, out: Bytes) -> None:
    for i in range(len(rows)):
        for j in range(len(factors)):
            out[i, j] = nearest_whole(min(max(np.float32(rows[i, j] * factors[j]), -LARGEST), LARGEST))


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _dot_lines(lines: Bytes, vector: Singles, out: Singles) -> None:
    """Four distant lines at a time, which memory delivers faster than one."""
    quarter = (len(out) + 3) // 4
    for a in range(quarter):
        b, c, d = (a + quarter) % len(out), (a + 2 * quarter) % len(out), (a + 3 * quarter) % len(out)
        p = q = r = s = np.float32(0)
        for i in range(len(vector)):
            p, q = p + np.float32(lines[a, i]) * vector[i], q + np.float32(lines[b, i]) * vector[i]
            r, s = r + np.float32(lines[c, i]) * vector[i], s + np.float32(lines[d, i]) * vector[i]
        out[a], out[b], out[c], out[d] = p, q, r, s


@kernel(lean=True, fastmath={"contract"})
def _add_lines(lines: Bytes, weights: Singles, out: Singles) -> None:
    """Four lines at a time, which spares traffic on `out`."""
    quarter = len(weights) // 4
    for a in range(quarter):
        b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
        p, q, r, s = weights[a], weights[b], weights[c], weights[d]
        for j in range(len(out)):
            pair = p * np.float32(lines[a, j]) + q * np.float32(lines[b, j])
            out[j] += pair + r * np.float32(lines[c, j]) + s * np.float32(lines[d, j])
    for a in range(4 * quarter, len(weights)):
        for j in range(len(out)):
            out[j] += weights[a] * np.float32(lines[a, j])
