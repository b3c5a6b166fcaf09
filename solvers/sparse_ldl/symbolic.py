"""Kernels that find the pattern of L from a symmetric CSR pattern and an order (Liu, 1990).

`order[k]` is the row eliminated at step k, and `rank` is its inverse. Outputs are allocated by the caller.
"""

from typing import Any

from ..arrays import Indices
from ..compiled import kernel

WIDEST = 128
"""Columns in a supernode: enough for BLAS to run at full speed."""


@kernel(lean=True)
def elimination_tree(
    starts: Indices, neighbours: Any, order: Indices, rank: Indices, parent: Indices, counts: Indices, seen: Indices
) -> None:
    """Each column's parent (or -1) and its number of entries, with the diagonal."""
    for row in range(len(order)):
        parent[row], counts[row], seen[row] = -1, 1, row
        for entry in range(starts[order[row]], starts[order[row] + 1]):
            column = rank[neighbours[entry]]
            while column < row and seen[column] != row:
                seen[column] = row
                counts[column] += 1
                if parent[column] < 0:
                    parent[column] = row
                column = parent[column]


@kernel(lean=True)
def postorder(parent: Indices, counts: Indices, place: Indices, sizes: Indices, heir: Indices) -> None:
    """New places that make subtrees contiguous, each parent directly after its longest child."""
    size = len(parent)
    for column in range(size):
        sizes[column], heir[column] = 1, -1
    for column in range(size):
        above = parent[column]
        if above >= 0:
            sizes[above] += sizes[column]
            if heir[above] < 0 or counts[column] >= counts[heir[above]]:
                heir[above] = column
    free = size
    for column in range(size - 1, -1, -1):
        above, own = parent[column], sizes[column]
        if above < 0:
            place[column] = free - 1
            free -= own
        elif heir[above] == column:
            place[column] = place[above] - 1
        else:
            place[column] = sizes[above] - 1
            sizes[above] -= own
        # From here on, the end of the places left for the other children.
        sizes[column] = place[column] - (sizes[heir[column]] if heir[column] >= 0 else 0)


@kernel(lean=True)
def supernodes(parent: Indices, counts: Indices, thin: int, firsts: Indices) -> int:
    """Join chains of columns whose patterns nearly agree. Fills in their first columns and returns how many."""
    found, width, entries = 0, 0, 0
    for column in range(len(parent)):
        width += 1
        entries += counts[column]
        stored = width * counts[column] + width * (width - 1) // 2
        if column <= thin or parent[column - 1] != column or width > WIDEST or 8 * (stored - entries) > stored:
            firsts[found] = column
            found, width, entries = found + 1, 1, counts[column]
    firsts[found] = len(parent)
    return found


@kernel(lean=True)
def supernode_rows(
    starts: Indices,
    neighbours: Any,
    source: Any,
    order: Indices,
    rank: Indices,
    owner: Any,
    above: Indices,
    column_starts: Indices,
    ends: Indices,
    seen: Indices,
    rows: Any,
    places: Indices,
) -> None:
    """Append each row to the supernodes that hold it, and note the place in L of each entry of the matrix."""
    for row in range(len(order)):
        node = owner[row]
        seen[node], rows[ends[node]] = row, row
        ends[node] += 1
        for entry in range(starts[order[row]], starts[order[row] + 1]):
            column = rank[neighbours[entry]]
            if column <= row:
                node = owner[column]
                while seen[node] != row:
                    seen[node], rows[ends[node]] = row, row
                    ends[node] += 1
                    node = above[node]
                places[source[entry]] = column_starts[column] + ends[owner[column]] - 1


@kernel(lean=True)
def both_ways(rows: Indices, columns: Indices, ends: Indices, neighbours: Any, source: Any) -> None:
    """Append each entry to the lists of its row and of its column."""
    for entry in range(len(rows)):
        row, column = rows[entry], columns[entry]
        neighbours[ends[row]], source[ends[row]] = column, entry
        ends[row] += 1
        if row != column:
            neighbours[ends[column]], source[ends[column]] = row, entry
            ends[column] += 1
