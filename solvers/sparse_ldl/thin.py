"""The thin columns at the bottom of the elimination tree, which are most columns of a sparse program.

Finding where their few updates go costs more than making them, so the analysis lists the places once. They come
first in the order, each as a supernode of its own, and columns of one length follow each other so that branches
are predicted.
"""

from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .numeric import Supernodes, at, safe_pivot

TALLEST = 16
MOST_UPDATES = 2e7
SORTED_LAYERS = 4


def thin_first(parent: Indices, counts: Indices) -> tuple[Indices, int]:
    """The columns in a new order that keeps children before parents, and how many are thin."""
    tallest = min(TALLEST, int(np.sqrt(2 * MOST_UPDATES / max(len(parent), 1))))
    keys = np.zeros(len(parent), np.uint8)
    count = _sort_keys(parent, counts, tallest, np.zeros(len(parent), np.intp), keys)
    return np.argsort(keys, kind="stable"), count


@kernel(lean=True)
def _sort_keys(parent: Indices, counts: Indices, tallest: int, layers: Indices, keys: Any) -> int:
    thick, count = SORTED_LAYERS + 1, 0
    for column in range(len(parent)):
        layer = thick if counts[column] > tallest else layers[column]
        keys[column] = layer * (TALLEST + 1) + (counts[column] if layer < SORTED_LAYERS else 0)
        count += layer < thick
        if parent[column] >= 0:
            layers[parent[column]] = max(layers[parent[column]], layer + (layer < SORTED_LAYERS))
    return count


@kernel(lean=True)
def list_updates(nodes: Supernodes, ends: Indices, lists: Indices, targets: Any) -> None:
    """For each thin column, from `ends` on, the place in L of each pair of its rows."""
    firsts, row_starts, panel_starts, rows, owner = nodes
    heads, successors, cursors, local = lists[0], lists[1], lists[2], lists[3]
    for node in range(len(firsts) - 1):
        top, height, child = row_starts[node], row_starts[node + 1] - row_starts[node], heads[node]
        for i in range(height if child >= 0 else 0):
            local[rows[at(top + i)]] = i
        while child >= 0:
            following, cursor, stop, end = successors[child], cursors[child], row_starts[child + 1], ends[child]
            while cursor < stop and rows[at(cursor)] < firsts[node + 1]:
                column = panel_starts[node] + (rows[at(cursor)] - firsts[node]) * height
                for i in range(cursor, stop):
                    targets[at(end + i - cursor)] = column + local[rows[at(i)]]
                end, cursor = end + stop - cursor, cursor + 1
            if cursor < stop:
                target = owner[rows[at(cursor)]]
                ends[child], cursors[child], successors[child], heads[target] = end, cursor, heads[target], child
            child = following
        if node < len(ends) and height > 1:
            target = owner[rows[top + 1]]
            cursors[node], successors[node], heads[target] = top + 1, heads[target], node


@kernel(lean=True, fastmath={"contract"})
def factor_thin(
    starts: Indices, rows: Any, targets: Any, signs: Array, values: Array, pivots: Array, mass: Array, shift: float
) -> int:
    """Factor the thin columns and update all that depends on them. Returns the number of pivots replaced."""
    replaced, update = 0, 0
    for column in range(len(starts) - 1):
        top, stop = starts[column], starts[column + 1]
        pivot, lost = safe_pivot(values[at(top)], signs[column], mass[column], shift)
        pivots[column], replaced, inverse = pivot, replaced + lost, 1 / pivot
        j = top + 1
        while j < stop:
            multiple, i = values[at(j)] * inverse, j
            mass[rows[at(j)]] += abs(multiple * values[at(j)])
            while i < stop:
                values[targets[at(update)]] -= multiple * values[at(i)]
                i, update = i + 1, update + 1
            values[at(j)], j = multiple, j + 1
    return replaced
