"""M = diag(roots) @ the working set's columns, kept while columns come and go and the roots change."""

import numpy as np

from ..alignment import aligned
from ..arrays import Array, Indices
from ..compiled import kernel
from .inner import inner_kernel
from .lines import NO_LINES, Lines, Numbers, Singles, magnitude_bits, nearest_whole
from .working_set import WorkingSet, compact

LARGEST = np.float32(32767)
MOST_BLUR = 20.0
"""The multiple of a fresh column's rounding error up to which columns are weighed anew where they lie."""


class DenseColumns:
    """The first `count` columns: in double precision, or scaled and rounded to 16-bit whole numbers."""

    def __init__(self, roots: Array, is_rounded: bool) -> None:
        self.roots, self.is_rounded, self.count = roots, is_rounded, 0
        self._store = np.empty((0, 0), np.int16 if is_rounded else float)
        self._facts = np.empty((3, 0))
        """Of each column: its scale, its squared length, and its error as a multiple of one rounding."""

    @property
    def diagonal(self) -> Array:
        return self._facts[1, :]

    def reweigh(self, roots: Array) -> None:
        """Change the roots where the columns lie, which reads far less than making them anew."""
        ratios, self.roots = roots / self.roots, roots
        typical = float(np.sqrt(ratios @ ratios / len(ratios)))
        if not (self.is_rounded and self.count and 0 < typical < np.inf):
            self.count = 0
            return
        factors, scratch = np.zeros((2, self._store.shape[1]), np.float32)
        np.divide(ratios, typical, out=factors[: len(ratios)])
        self.count = _reweigh(factors, typical, scratch, self._store, self._facts)

    def keep(self, places: Indices) -> None:
        """Follow `WorkingSet.keep`."""
        places = places[places < self.count]
        compact(self._store, places)
        self.count, self._facts = len(places), self._facts.take(places, axis=1)

    def lines(self, working: WorkingSet) -> Lines:
        """Of the whole working set."""
        known, self.count = self.count, len(working.columns)
        if len(self._store) < self.count:
            old, room = self._store, min(working.size, 2 * self.count + working.rows // 2)
            self._store = aligned(room, working.rows, old.dtype)  # Pages that are never written cost nothing.
            if known:
                self._store[:known] = old[:known]
        if known < self.count:
            facts, write = np.empty((3, self.count)), _round if self.is_rounded else _copy
            facts[:, :known], self._facts = self._facts[:, :known], facts
            for run in working.runs(known):
                write(run.lines, run.chosen, run.places, self.roots * run.scale, self._store, facts)
        store = self._store[: self.count]
        dense, rounded = (NO_LINES.dense, store) if self.is_rounded else (store, NO_LINES.rounded)
        return Lines(dense, rounded, NO_LINES.indptr, NO_LINES.indices, NO_LINES.data, self._facts[0])


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _copy(lines: Numbers, chosen: Indices, places: Indices, roots: Array, out: Numbers, facts: Array) -> None:
    for k in range(len(chosen)):
        source, j, square = np.uintp(chosen[k]), np.uintp(places[k]), 0.0
        for i in range(len(roots)):
            out[j, i] = entry = lines[source, i] * roots[i]
            square += entry * entry
        for i in range(len(roots), out.shape[1]):
            out[j, i] = 0
        facts[0, j], facts[1, j], facts[2, j] = 1.0, square, 0.0


@kernel(fastmath={"reassoc", "contract"})
def _round(lines: Numbers, chosen: Indices, places: Indices, roots: Array, out: Numbers, facts: Array) -> None:
    """By way of unit length, so that single precision never overflows."""
    scratch = np.zeros(out.shape[1], np.float32)
    for k in range(len(chosen)):
        source, j, square, top = np.uintp(chosen[k]), np.uintp(places[k]), 0.0, np.int32(0)
        for i in range(len(roots)):
            square += (lines[source, i] * roots[i]) ** 2
        factor = 1 / np.sqrt(square) if square else 0.0
        for i in range(len(roots)):
            scratch[i] = entry = np.float32(lines[source, i] * roots[i] * factor)
            top = max(top, magnitude_bits(entry))
        facts[0, j], facts[1, j], facts[2, j] = np.sqrt(square) * _put(scratch, top, out, j), square, 1.0


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _reweigh(factors: Singles, common: float, scratch: Singles, lines: Numbers, facts: Array) -> int:
    """By common × factors, whose mean square is one. Returns how many were done before one grew too blurred."""
    for j in range(facts.shape[1]):
        square, top = np.float32(0), np.int32(0)
        for i in range(len(factors)):
            scratch[i] = entry = np.float32(lines[np.uintp(j), i]) * factors[i]
            square, top = square + entry * entry, max(top, magnitude_bits(entry))
        scale, shrinkage = facts[0, j] * common, _put(scratch, top, lines, np.uintp(j))
        blur = np.sqrt((facts[2, j] / shrinkage) ** 2 + 1) if facts[1, j] else 1.0
        if not blur < MOST_BLUR:
            return j
        facts[0, j], facts[1, j], facts[2, j] = scale * shrinkage, square * scale * scale, blur
    return len(facts[0])


@inner_kernel(fastmath={"contract"})
def _put(column: Singles, top: np.int32, out: Numbers, j: np.uintp) -> float:
    """Round a column, given the bits of its largest magnitude. Returns what one then stands for."""
    factor = LARGEST / np.int32(top).view(np.float32) if top else LARGEST
    for i in range(len(column)):
        out[j, i] = nearest_whole(column[i] * factor)
    return 1 / float(factor)
