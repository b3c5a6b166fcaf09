"""Large dense data at a quarter of its size, for the passes that only choose which columns to try next.

An entry keeps its leading 16 bits: the sign, the whole exponent and four binary digits. Such a pass is bound by the
speed of memory, and a gradient from it is good to about a hundredth.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array
from ..blocks import Block, Stored
from ..compiled import kernel
from ..maps import LinearMap

FEWEST_ENTRIES = 1_000_000

Heads = NDArray[np.uint16]


def sketched(linear_map: LinearMap) -> LinearMap:
    """A map with a rough `rmatvec`, or this very map if that would be no faster."""
    if not any(_pays(piece.block) for piece in linear_map.pieces):
        return linear_map
    pieces = [replace(p, block=_Sketch(p.block.matrix)) if _pays(p.block) else p for p in linear_map.pieces]
    return LinearMap(linear_map.rows, linear_map.cols, pieces)


def _pays(block: Block) -> bool:
    """Tall data takes few passes."""
    return block.is_dense and block.nnz > FEWEST_ENTRIES and 2 * block.cols >= block.rows and block.matrix.flags.forc


class _Sketch(Stored):
    def __init__(self, matrix: Array) -> None:
        super().__init__(matrix)
        self._by_column = matrix.flags.f_contiguous
        lines = matrix.T if self._by_column else matrix
        self._heads = np.empty(lines.shape, dtype=np.uint16)
        _round(lines.ravel().view(np.uint64), self._heads.ravel())

    def rmatvec(self, z: Array) -> Array:
        product = np.zeros(self.cols)
        (_dot_lines if self._by_column else _add_lines)(self._heads, np.array(z), product)
        return product


@kernel(lean=True)
def _round(bits: NDArray[np.uint64], heads: Heads) -> None:
    for i in range(len(bits)):
        heads[i] = (bits[i] + np.uint64(1 << 47)) >> np.uint64(48)


@kernel(lean=True, forceinline=True)
def _entry(head: np.uint16) -> float:
    return float(np.uint64(np.uint64(head) << np.uint64(48)).view(np.float64))


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _dot_lines(heads: Heads, vector: Array, out: Array) -> None:
    """Four distant lines at a time, which memory delivers faster than one."""
    quarter = (len(out) + 3) // 4
    for a in range(quarter):
        b, c, d = (a + quarter) % len(out), (a + 2 * quarter) % len(out), (a + 3 * quarter) % len(out)
        p = q = r = s = 0.0
        for i in range(len(vector)):
            p, q = p + _entry(heads[a, i]) * vector[i], q + _entry(heads[b, i]) * vector[i]
            r, s = r + _entry(heads[c, i]) * vector[i], s + _entry(heads[d, i]) * vector[i]
        out[a], out[b], out[c], out[d] = p, q, r, s


@kernel(lean=True, fastmath={"contract"})
def _add_lines(heads: Heads, weights: Array, out: Array) -> None:
    """Two lines at a time, which halves the traffic on `out`."""
    last = len(weights) - 1
    for i in range(0, len(weights), 2):
        one, other = heads[i], heads[min(i + 1, last)]
        weight, other_weight = weights[i], weights[i + 1] if i < last else 0.0
        for j in range(len(out)):
            out[j] += weight * _entry(one[j]) + other_weight * _entry(other[j])
