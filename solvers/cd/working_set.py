"""The columns of the losses' maps that are being optimised, gathered where that makes them faster to read."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, Matrix, dense, is_one, spread
from ..compiled import kernel
from ..maps import LinearMap, Piece
from .in_place import InPlace, Run, can_stay, runs_of
from .lines import Numbers

BAND = 32
"""Rows of a C-ordered matrix are transposed this many at a time, so that whole cache lines are written."""
MANY_SPARSE = 2000
"""So many sparse columns are sorted by length, which lets the processor predict where each one ends."""
CHUNK_ENTRIES, LEAST_CHUNK_COLUMNS = 1 << 17, 32


class WorkingSet:
    """`maps` are the problem's maps over `columns` alone, in that order."""

    def __init__(self, originals: Sequence[LinearMap], size: int, whole: bool, gathers: bool = False) -> None:
        """`gathers` asks for a copy even of columns that could be read in place."""
        self.originals, self.size, self.whole = list(originals), size, whole
        self.rows = sum(linear_map.rows for linear_map in originals)
        self.is_dense = any(linear_map.is_dense for linear_map in originals)
        self.columns = np.arange(size if whole else 0)
        self.maps = list(originals)
        self._stores: list[Matrix] = []
        self._can_stay = len(originals) == 1 and can_stay(originals[0])
        if not whole:
            if gathers or not self._can_stay:
                self._stores = [np.empty((0, m.rows)) if m.is_dense else sp.csc_array((m.rows, 0)) for m in originals]
            self._publish()

    def serves(self, maps: Sequence[LinearMap], size: int) -> bool:
        """Whether these maps are made of the very blocks that the columns came from."""
        return size == self.size and len(maps) == len(self.originals) and all(map(_same, maps, self.originals))

    def add(self, new: Indices) -> None:
        """Append columns, given in increasing order. They may be kept in another."""
        count, total = len(self.columns), len(self.columns) + len(new)
        sparse = {index: m.columns(new) for index, m in enumerate(self.originals) if not m.is_dense}
        if len(sparse) == len(self.originals) and len(new) > MANY_SPARSE:
            lengths = sum(np.diff(added.indptr) for added in sparse.values())
            order = np.minimum(lengths, 255).astype(np.uint8).argsort(kind="stable")
            new, sparse = new[order], {index: added[:, order] for index, added in sparse.items()}
        self.columns = np.concatenate([self.columns, new])
        for index, store in enumerate(self._stores):
            original = self.originals[index]
            if index in sparse:
                self._stores[index] = sp.hstack([store, sparse[index]], format="csc") if count else sparse[index]
                continue
            if len(store) < total:
                # Pages that are never written cost nothing.
                self._stores[index] = np.empty((min(self.size, 4 * total + 2 * original.rows), original.rows))
                self._stores[index][:count] = store[:count]
            _gather(original, new, self._stores[index][count:total])
        self._publish()

    def widen(self) -> None:
        """Take all columns, in place."""
        self.columns, self.maps, self._stores, self.whole = np.arange(self.size), self.originals, [], True

    def keep(self, places: Indices) -> None:
        """Drop all columns but those at these increasing places."""
        self.columns = self.columns[places]
        for index, store in enumerate(self._stores):
            if isinstance(store, np.ndarray):
                compact(store, places)
            else:
                self._stores[index] = store[:, places]
        self._publish()

    def matrices(self) -> list[Matrix]:
        """Each map as a dense or a CSC matrix."""
        if not self.whole:
            return [linear_map.pieces[0].block.matrix for linear_map in self.maps]
        return [m.dense() if m.is_dense else m.columns(self.columns) for m in self.maps]

    def runs(self, start: int) -> Iterator[Run]:
        """The columns from this place on, of all maps one below another, as the rows of dense matrices."""
        if len(self._stores) == 1 and isinstance(self._stores[0], np.ndarray):
            places = np.arange(start, len(self.columns))
            yield Run(self._stores[0], places, places)
        elif self._can_stay:
            yield from runs_of(self.originals[0], self.columns, start)
        else:
            yield from self._gathered_runs(start)

    def _gathered_runs(self, start: int) -> Iterator[Run]:
        width = max(LEAST_CHUNK_COLUMNS, CHUNK_ENTRIES // self.rows)
        buffers = [np.empty((width, m.rows)) for m in self.maps]
        for first in range(start, len(self.columns), width):
            places = np.arange(first, min(first + width, len(self.columns)))
            parts = [buffer[: len(places)] for buffer in buffers]
            for linear_map, part in zip(self.maps, parts, strict=True):
                _gather(linear_map, places, part)
            yield Run(parts[0] if len(parts) == 1 else np.hstack(parts), places - first, places)

    def _publish(self) -> None:
        count = len(self.columns)
        if self._stores:
            self.maps = [LinearMap.of(s[:count].T if isinstance(s, np.ndarray) else s) for s in self._stores]
        else:
            self.maps = [LinearMap(m.rows, count, [Piece(0, InPlace(m, self.columns))]) for m in self.originals]


def _same(one: LinearMap, other: LinearMap) -> bool:
    return len(one.pieces) == len(other.pieces) and all(
        a.start == b.start
        and (a.block is b.block or (a.block.cols == b.block.cols == 1 and _equal(a.block.matrix, b.block.matrix)))
        and (a.scale is b.scale or np.array_equal(a.scale, b.scale))
        for a, b in zip(one.pieces, other.pieces, strict=True)
    )


def _equal(one: Matrix, other: Matrix) -> bool:
    """An intercept's column of ones may be made anew for each solve."""
    return np.array_equal(dense(one), dense(other))


def _gather(linear_map: LinearMap, columns: Indices, out: Array) -> None:
    """Write the columns into the rows of `out`."""
    done = 0
    for piece in linear_map.pieces:
        first, last = columns.searchsorted((piece.start, piece.start + piece.block.cols))
        if first == last:
            continue
        out[done:first], done = 0, last
        block, chosen, target = piece.block, columns[first:last] - piece.start, out[first:last]
        if block.is_dense and block.stored.flags.f_contiguous:
            if block.stored.dtype == target.dtype:
                np.take(block.stored.T, chosen, axis=0, out=target, mode="clip")
            else:
                target[:] = block.stored.T[chosen]
        elif block.is_dense:
            _transpose(block.stored, chosen, target)
        else:
            target[:] = block.columns(chosen).toarray().T
        if not is_one(piece.scale):
            target *= spread(piece.scale, linear_map.rows)
    out[done:] = 0


@kernel()
def _transpose(matrix: Numbers, columns: Indices, out: Array) -> None:
    for top in range(0, len(matrix), BAND):
        for place in range(len(columns)):
            column = np.uintp(columns[place])
            for i in range(np.uintp(top), np.uintp(min(top + BAND, len(matrix)))):
                out[place, i] = matrix[i, column]


@kernel()
def compact(store: Numbers, places: Indices) -> None:
    """Move the rows at these increasing places to the front."""
    for row in range(len(places)):
        if places[row] != row:
            target, source = store[row], store[places[row]]
            for i in range(len(target)):
                target[i] = source[i]
