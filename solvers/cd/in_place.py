"""Some columns of Fortran-ordered data, read where they lie."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Entries, Indices, read_only
from ..blocks import Block, Stored
from ..compiled import kernel
from ..maps import LinearMap
from .lines import Numbers

FEWEST_ENTRIES = 100_000


class Run(NamedTuple):
    """The columns at `places` of a working set are scale × the rows `chosen` of `lines`."""

    lines: Numbers
    chosen: Indices
    places: Indices
    scale: Entries = 1.0


def can_stay(linear_map: LinearMap) -> bool:
    """Whether every column is contiguous, in data so large that a copy of some would be felt."""
    blocks = [piece.block for piece in linear_map.pieces]
    is_covered = linear_map.nnz > FEWEST_ENTRIES and sum(block.cols for block in blocks) == linear_map.cols
    return is_covered and all(block.is_dense and block.stored.flags.f_contiguous for block in blocks)


def runs_of(linear_map: LinearMap, columns: Indices, start: int = 0) -> list[Run]:
    """Of the columns from this place on."""
    runs, places, columns = [], np.arange(start, len(columns)), columns[start:]
    for piece in linear_map.pieces:
        own = (columns >= piece.start) & (columns < piece.span.stop) if len(linear_map.pieces) > 1 else slice(None)
        lines = read_only(piece.block.stored.T)  # Like the data, so that an intercept needs no kernels of its own.
        runs.append(Run(lines, columns[own] - piece.start, places[own], piece.scale))
    return runs


class InPlace(Block):
    is_dense = True

    def __init__(self, linear_map: LinearMap, columns: Indices) -> None:
        self.rows, self.cols, self.nnz = linear_map.rows, len(columns), linear_map.rows * len(columns)
        self.runs = runs_of(linear_map, columns)

    @cached_property
    def matrix(self) -> Array:
        lines = np.empty((self.cols, self.rows))
        for run in self.runs:
            for place, source in zip(run.places.tolist(), run.chosen.tolist(), strict=True):
                np.multiply(run.lines[source], run.scale, out=lines[place], dtype=float)
        return lines.T

    def matvec(self, x: Array) -> Array:
        parts = (_combination(run.lines, run.chosen, x[run.places]) * run.scale for run in self.runs)
        return sum(parts, np.zeros(self.rows))

    def rmatvec(self, z: Array) -> Array:
        product = np.empty(self.cols)
        for run in self.runs:
            product[run.places] = _dots(run.lines, run.chosen, z * run.scale)
        return product

    def abs_matvec(self, x: Array) -> Array:
        return Stored(self.matrix).abs_matvec(x)

    def abs_rmatvec(self, z: Array) -> Array:
        return Stored(self.matrix).abs_rmatvec(z)


@kernel(fastmath={"contract"})
def _combination(lines: Numbers, chosen: Indices, weights: Array) -> Array:
    """Four lines at a time, as in `_dots`."""
    total, used = np.zeros(lines.shape[1]), weights.nonzero()[0]
    for k in range(0, len(used) - 3, 4):
        p, q, r, s = used[k], used[k + 1], used[k + 2], used[k + 3]
        a, b, c, d = lines[chosen[p]], lines[chosen[q]], lines[chosen[r]], lines[chosen[s]]
        wa, wb, wc, wd = weights[p], weights[q], weights[r], weights[s]
        for i in range(len(total)):
            total[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for p in used[len(used) // 4 * 4 :]:
        a, wa = lines[chosen[p]], weights[p]
        for i in range(len(total)):
            total[i] += wa * a[i]
    return total


@kernel(fastmath={"reassoc", "contract"})
def _dots(lines: Numbers, chosen: Indices, vector: Array) -> Array:
    """Four lines at a time, which memory delivers faster than one."""
    dots, last = np.empty(len(chosen) + 3), len(chosen) - 1
    for k in range(0, len(chosen), 4):
        a, b = lines[chosen[k]], lines[chosen[min(k + 1, last)]]
        c, d = lines[chosen[min(k + 2, last)]], lines[chosen[min(k + 3, last)]]
        p = q = r = s = 0.0
        for i in range(len(vector)):
            p, q, r, s = p + a[i] * vector[i], q + b[i] * vector[i], r + c[i] * vector[i], s + d[i] * vector[i]
        dots[k], dots[k + 1], dots[k + 2], dots[k + 3] = p, q, r, s
    return dots[: len(chosen)]
