"""Some columns of Fortran-ordered data, read where they lie."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Entries, Indices
from ..blocks import Block, Stored
from ..compiled import kernel
from ..maps import LinearMap

FEWEST_ENTRIES = 1_000_000


class Run(NamedTuple):
    """The columns at `places` of a working set are scale × the rows `chosen` of `lines`."""

    lines: Array
    chosen: Indices
    places: Indices
    scale: Entries = 1.0


def can_stay(linear_map: LinearMap) -> bool:
    """Whether every column is contiguous, in data so large that a copy of some would be felt."""
    blocks = [piece.block for piece in linear_map.pieces]
    is_covered = linear_map.nnz > FEWEST_ENTRIES and sum(block.cols for block in blocks) == linear_map.cols
    return is_covered and all(block.is_dense and block.matrix.flags.f_contiguous for block in blocks)


class InPlace(Block):
    is_dense = True

    def __init__(self, linear_map: LinearMap, columns: Indices) -> None:
        self.rows, self.cols, self.nnz = linear_map.rows, len(columns), linear_map.rows * len(columns)
        self.runs = []
        for piece in linear_map.pieces:
            places = ((columns >= piece.start) & (columns < piece.span.stop)).nonzero()[0]
            self.runs.append(Run(piece.block.matrix.T, columns[places] - piece.start, places, piece.scale))

    @cached_property
    def matrix(self) -> Array:
        lines = np.empty((self.cols, self.rows))
        for run in self.runs:
            for place, source in zip(run.places.tolist(), run.chosen.tolist(), strict=True):
                np.multiply(run.lines[source], run.scale, out=lines[place])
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
def _combination(lines: Array, chosen: Indices, weights: Array) -> Array:
    total = np.zeros(lines.shape[1])
    for k in range(len(chosen)):
        line, weight = lines[chosen[k]], weights[k]
        if weight != 0:
            for i in range(len(total)):
                total[i] += weight * line[i]
    return total


@kernel(fastmath={"reassoc", "contract"})
def _dots(lines: Array, chosen: Indices, vector: Array) -> Array:
    dots = np.empty(len(chosen))
    for k in range(len(chosen)):
        line, total = lines[chosen[k]], 0.0
        for i in range(len(vector)):
            total += line[i] * vector[i]
        dots[k] = total
    return dots
