"""Row-by-row sparse Gaussian elimination with threshold pivoting, which stops at a step limit."""

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel

THRESHOLD = 0.1
CANCELLED = 1e-13


@kernel()
def choose_pivots(
    indptr: Indices, indices: Indices, data: Array, counts: Indices, least: float, limit: int
) -> tuple[Indices, int]:
    """Each CSR row's pivot column, or -1 if less than `least` is left of it; and the steps taken.

    `counts` holds the columns' numbers of entries, and is used up.
    """
    rows, cols = len(indptr) - 1, len(counts)
    pivot_of, row_of = np.full(rows, -1), np.full(cols, -1)
    starts = np.zeros(rows + 1, np.intp)
    kept_columns, kept_values = np.empty(len(data) + cols, np.intp), np.empty(len(data) + cols)
    row, seen, pattern = np.zeros(cols), np.full(cols, -1), np.empty(cols, np.intp)
    heap = np.empty(cols + 1, np.intp)
    steps = rank = 0
    for i in range(rows):
        if rank == cols or steps > limit:
            break
        length = waiting = 0
        columns, values, first, last, factor = indices, data, indptr[i], indptr[i + 1], 1.0
        for entry in range(first, last):
            counts[indices[entry]] -= 1
        while True:
            steps += last - first + 1
            for entry in range(first, last):
                j, change = columns[entry], factor * values[entry]
                if seen[j] != i:
                    seen[j], row[j], pattern[length] = i, 0.0, j
                    length += 1
                    if row_of[j] >= 0:
                        waiting += 1
                        _push(heap, waiting, row_of[j])
                row[j] = row[j] + change if abs(row[j] + change) > CANCELLED * abs(change) else 0.0
            factor = 0.0
            while waiting and factor == 0:
                earlier = _pop(heap, waiting)
                waiting -= 1
                factor, row[pivot_of[earlier]] = -row[pivot_of[earlier]], 0.0
                columns, values, first, last = kept_columns, kept_values, starts[earlier], starts[earlier + 1]
            if factor == 0:
                break
        largest, pivot, end = 0.0, -1, starts[i]
        for place in range(length):
            largest = max(largest, abs(row[pattern[place]]))
        if largest > least:
            for place in range(length):
                j = pattern[place]
                if abs(row[j]) >= THRESHOLD * largest and (pivot < 0 or counts[j] < counts[pivot]):
                    pivot = j
            if end + length > len(kept_values):
                kept_columns = np.concatenate((kept_columns, kept_columns))
                kept_values = np.concatenate((kept_values, kept_values))
            for place in range(length):
                j = pattern[place]
                if j != pivot and row[j] != 0:
                    kept_columns[end], kept_values[end] = j, row[j] / row[pivot]
                    end += 1
            pivot_of[i], row_of[pivot] = pivot, i
            rank += 1
        starts[i + 1] = end
    return pivot_of, steps


@kernel()
def _push(heap: Indices, size: int, item: int) -> None:
    """Add to a heap that starts at position 1 and has `size` items afterwards."""
    while size > 1 and heap[size // 2] > item:
        heap[size] = heap[size // 2]
        size //= 2
    heap[size] = item


@kernel()
def _pop(heap: Indices, size: int) -> int:
    """Remove the least of `size` items."""
    least, item, place = heap[1], heap[size], 1
    while 2 * place < size:
        child = 2 * place + (2 * place + 1 < size and heap[2 * place + 1] < heap[2 * place])
        if heap[child] >= item:
            break
        heap[place], place = heap[child], child
    heap[place] = item
    return int(least)
