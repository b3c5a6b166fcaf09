"""Approximate minimum degree (Amestoy, Davis and Duff, 1996), with a preference for a stable order.

A pivot that is nearly zero until its neighbours are eliminated should wait for them. No library's ordering can
be told so. Here each row has a level, and one with a remaining neighbour of a lower level is eliminated only if
its degree is far below that of every row which is ready.

Eliminated rows become elements, which stand for the cliques that they made. A remaining row lists its elements
and then its other neighbours. Rows with equal lists merge, and their weight counts them.
"""

from typing import Any

import numpy as np

from ..arrays import Indices, Mask
from ..compiled import kernel
from .numeric import at

WAIT_FACTOR, WAIT_MARGIN = 3, 30
"""A row that is not ready counts as having this multiple of its degree, plus the margin."""
REMAINING, ELEMENT, GONE = 0, 1, 2


def minimum_degree(starts: Indices, neighbours: Any, levels: Indices) -> Indices:
    """An order for a symmetric CSR pattern. Rows that are nearly full go last, where they cause no fill."""
    size = len(levels)
    crowded = _crowded(np.diff(starts))
    steps, leaders = np.full(size, size), np.arange(size)
    room = int(np.diff(starts)[~crowded].sum()) + 2 * size
    state = np.where(crowded, GONE, REMAINING)
    pools, tables = np.empty((2, room + room // 2), np.uint32), np.zeros((10, size + 1), np.int64)
    _start(starts, neighbours, levels, state, pools[0], tables)
    steps[state == ELEMENT] = -1
    _eliminate(starts, neighbours, levels, state, pools, tables, np.full((6, size + 1), -1), leaders, steps)
    return np.lexsort((levels, steps))


def _crowded(degrees: Indices) -> Mask:
    """Long rows slow the search. Less long ones are set aside too if they are so few that their block is cheap."""
    root, half = np.sqrt(len(degrees)), len(degrees) / 2
    long = degrees > min(4 * root, half) + 16
    return long if long.sum() <= 3 * root else degrees > min(10 * root, half) + 16


@kernel(lean=True)
def _leader(leaders: Indices, row: Any) -> int:
    while leaders[row] != row:
        leaders[row] = leaders[leaders[row]]
        row = leaders[row]
    return row


@kernel(inline="always")
def _enqueue(queue: Indices, scores: Indices, row: Any, degree: int, waits: int) -> int:
    """The queue's rows are the head of each score's list, and each row's successor and predecessor."""
    score = min(WAIT_FACTOR * degree + WAIT_MARGIN if waits else degree, len(scores) - 1)
    head = queue[0, score]
    scores[row], queue[0, score], queue[1, row], queue[2, row] = score, row, head, -1
    if head >= 0:
        queue[2, head] = row
    return score


@kernel(inline="always")
def _dequeue(queue: Indices, scores: Indices, row: int) -> None:
    after, before = queue[1, row], queue[2, row]
    if after >= 0:
        queue[2, after] = before
    if before >= 0:
        queue[1, before] = after
    else:
        queue[0, scores[row]] = after


@kernel(lean=True)
def _start(starts: Indices, neighbours: Any, levels: Indices, state: Indices, pool: Any, tables: Indices) -> None:
    """Write the first lists. Short rows that all their neighbours wait for become elements at once."""
    first, length, elements, weight, degree = tables[0], tables[1], tables[2], tables[3], tables[4]
    size, used, waits, mark = len(levels), 0, tables[5], tables[7]
    for row in range(size):
        is_early = state[row] == REMAINING
        for entry in range(starts[row], starts[row + 1]):
            other = neighbours[entry]
            if other != row and state[other] != GONE:
                excess = starts[row + 1] - starts[row] - (starts[other + 1] - starts[other])
                is_early = is_early and levels[other] > levels[row] and excess <= WAIT_MARGIN
        if is_early:
            state[row] = ELEMENT
    for row in range(size):
        first[row], weight[row], mark[row] = used, 1, -1 - row
        for entry in range(starts[row], starts[row + 1] if state[row] != GONE else 0):
            other = neighbours[entry]
            waits[row] += state[other] == REMAINING and levels[other] < levels[row]
            if state[other] != GONE and mark[other] != -1 - row:
                mark[other], pool[used] = -1 - row, other
                if state[other] == ELEMENT:
                    boundary = first[row] + elements[row]
                    pool[used], pool[boundary], elements[row] = pool[boundary], other, elements[row] + 1
                used += 1
        length[row] = degree[row] = used - first[row]
    first[size] = used
    for row in range(size):
        if elements[row]:
            mark[row], count = row + 1, length[row] - elements[row]
            for entry in range(first[row], first[row] + elements[row]):
                element = pool[at(entry)]
                for member in range(first[element], first[element] + length[element]):
                    count += mark[pool[at(member)]] != row + 1
                    mark[pool[at(member)]] = row + 1
            degree[row] = count


@kernel(lean=True)
def _eliminate(
    starts: Indices,
    neighbours: Any,
    levels: Indices,
    state: Indices,
    pools: Any,
    tables: Indices,
    links: Indices,
    leaders: Indices,
    steps: Indices,
) -> None:
    size, pool, spare = len(levels), pools[0], pools[1]
    first, length, elements, weight, degree = tables[0], tables[1], tables[2], tables[3], tables[4]
    waits, scores, mark, outside, hashes = tables[5], tables[6], tables[7], tables[8], tables[9]
    buckets, chain, merged = links[3], links[4], links[5]
    used, left, stamp = first[size], 0, size
    for row in range(size - 1, -1, -1):
        if state[row] == REMAINING:
            left += 1
            _enqueue(links, scores, row, degree[row], waits[row])

    lowest, step = 0, 0
    while left:
        while links[0, lowest] < 0:
            lowest += 1
        pivot = links[0, lowest]
        _dequeue(links, scores, pivot)
        if used + left > len(pool):
            used = 0
            for row in range(size):
                if state[row] != GONE:
                    for i in range(length[row]):
                        spare[used + i] = pool[first[row] + i]
                    first[row], used = used, used + length[row]
            pool, spare = spare, pool
        state[pivot], steps[pivot], step, left = ELEMENT, step, step + 1, left - weight[pivot]
        row = pivot
        while row >= 0:
            for entry in range(starts[row], starts[row + 1]):
                if levels[neighbours[entry]] > levels[row]:
                    waits[_leader(leaders, np.intp(neighbours[entry]))] -= 1
            row = merged[row]

        # The new element: the pivot's neighbours and the members of its elements, which it absorbs.
        stamp += 1
        begin, clique, inside = used, 0, stamp
        for i in range(elements[pivot] + 1):
            low, high = first[pivot] + i, first[pivot] + length[pivot]
            if i < elements[pivot]:
                element = pool[low]
                low, high, state[element] = first[element], first[element] + length[element], GONE
            for entry in range(low, high):
                row = pool[at(entry)]
                if state[row] == REMAINING and mark[row] != inside:
                    mark[row], pool[used] = inside, row
                    used, clique = used + 1, clique + weight[row]
                    _dequeue(links, scores, row)
        first[pivot], length[pivot], degree[pivot] = begin, used - begin, clique

        # The weight of each other element outside the new one bounds the degrees.
        for member in range(begin, used):
            row = pool[at(member)]
            for entry in range(first[row], first[row] + elements[row]):
                element = pool[at(entry)]
                if mark[element] != inside:
                    mark[element], outside[element] = inside, degree[element]
                outside[element] -= weight[row]
        for member in range(begin, used):
            row = pool[at(member)]
            end, external, total = first[row], 0, 0
            for entry in range(first[row], first[row] + elements[row]):
                element = pool[at(entry)]
                if state[element] == ELEMENT and outside[element] > 0:
                    pool[at(end)], end, external, total = element, end + 1, external + outside[element], total + element
                else:
                    state[element] = GONE
            boundary = end
            for entry in range(first[row] + elements[row], first[row] + length[row]):
                other = pool[at(entry)]
                if state[other] == REMAINING and mark[other] != inside:
                    pool[at(end)], end, external, total = other, end + 1, external + weight[other], total + other
            pool[end], pool[boundary] = pool[boundary], pivot
            elements[row], length[row] = boundary + 1 - first[row], end + 1 - first[row]
            degree[row], hashes[row] = min(degree[row], external), (total + levels[row]) % size
            chain[row], buckets[hashes[row]] = buckets[hashes[row]], row

        for member in range(begin, used):
            row = buckets[hashes[pool[at(member)]]]
            buckets[hashes[pool[at(member)]]] = -1
            while row >= 0 and chain[row] >= 0:
                stamp += 1
                for entry in range(first[row], first[row] + length[row]):
                    mark[pool[at(entry)]] = stamp
                previous, other = row, chain[row]
                while other >= 0:
                    entry, end = first[other], first[other] + length[other]
                    while entry < end and mark[pool[at(entry)]] == stamp:
                        entry += 1
                    if entry == end and length[other] == length[row] and levels[other] == levels[row]:
                        state[other], leaders[other], chain[previous] = GONE, row, chain[other]
                        weight[row], waits[row] = weight[row] + weight[other], waits[row] + waits[other]
                        last = other
                        while merged[last] >= 0:
                            last = merged[last]
                        merged[last], merged[row] = merged[row], other
                    else:
                        previous = other
                    other = chain[other]
                row = chain[row]

        for member in range(begin, used):
            row = pool[at(member)]
            if state[row] == REMAINING:
                degree[row] = min(degree[row] + clique, left) - weight[row]
                lowest = min(lowest, _enqueue(links, scores, np.intp(row), degree[row], waits[row]))
    for row in range(size):
        steps[row] = steps[_leader(leaders, row)]
