"""M = diag(roots) @ the working set's columns, kept while columns come and go and the roots change."""

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .lines import NO_LINES, Floats, Lines, aligned
from .working_set import WorkingSet, compact

WIDEST_SPREAD = 1e8
"""Roots within this ratio of each other lose no entry to underflow, so they can be divided out again."""


class DenseColumns:
    """The first `count` columns, each at unit length."""

    def __init__(self, roots: Array, precision: type) -> None:
        self.roots, self.precision, self.count = roots, precision, 0
        self._store, self._lengths = np.empty((0, 0), precision), np.empty(0)

    def reweigh(self, roots: Array) -> None:
        """Change the roots where the columns lie, which reads far less than making them anew."""
        old, self.roots = self.roots, roots
        if not (self.count and _is_narrow(old) and _is_narrow(roots)):
            self.count = 0
            return
        ratios = roots / old
        largest = ratios[ratios.argmax()]
        self._lengths = self._lengths * largest
        _rescale(self._store, (ratios / largest).astype(self.precision), self._lengths)

    def keep(self, places: Indices) -> None:
        """Follow `WorkingSet.keep`."""
        places = places[places < self.count]
        compact(self._store, places)
        self.count, self._lengths = len(places), self._lengths[places]

    def lines(self, working: WorkingSet) -> Lines:
        """Of the whole working set."""
        known, count = self.count, len(working.columns)
        if len(self._store) < count:
            old = self._store
            # Pages that are never written cost nothing.
            self._store = aligned(min(working.size, 2 * count + working.rows // 2), working.rows, self.precision)
            if known:
                self._store[:known] = old[:known]
        if known < count:
            self.count, self._lengths = count, np.concatenate([self._lengths[:known], np.empty(count - known)])
            for run in working.runs(known):
                _normalise(run.lines, run.chosen, run.places, self.roots * run.scale, self._store, self._lengths)
        return Lines(self._store[:count], NO_LINES.indptr, NO_LINES.indices, NO_LINES.data, self._lengths)


def _is_narrow(roots: Array) -> bool:
    return bool(roots[roots.argmax()] < WIDEST_SPREAD * roots[roots.argmin()])


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _normalise(lines: Floats, chosen: Indices, places: Indices, roots: Array, out: Floats, lengths: Array) -> None:
    for k in range(len(chosen)):
        source, j, total = np.uintp(chosen[k]), np.uintp(places[k]), 0.0
        for i in range(len(roots)):
            total += (lines[source, i] * roots[i]) ** 2
        lengths[j] = np.sqrt(total)
        factor = 1 / lengths[j] if total else 0.0
        for i in range(len(roots)):
            out[j, i] = lines[source, i] * roots[i] * factor
        for i in range(len(roots), out.shape[1]):
            out[j, i] = 0


@kernel(lean=True, fastmath={"reassoc", "contract"})
def _rescale(lines: Floats, ratios: Floats, lengths: Array) -> None:
    for j in range(len(lengths)):
        total = lines.dtype.type(0)
        for i in range(len(ratios)):
            total += (lines[j, i] * ratios[i]) ** 2
        factor = lines.dtype.type(1 / np.sqrt(total) if total else 1.0)
        lengths[j] /= factor
        for i in range(len(ratios)):
            lines[j, i] *= ratios[i] * factor
