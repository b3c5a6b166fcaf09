"""Kernels of the left-looking supernodal LDL' (Ng and Peyton, 1993), and of its triangular solves.

Supernode s has the columns from firsts[s] and the rows listed from row_starts[s], its own columns first. Its
entries are a column-major panel from panel_starts[s]. Indexes are cast to unsigned so that loops vectorise.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import EPS, Array, Indices
from ..compiled import kernel
from .blas import address, divide_by_triangle, subtract_product

BATCH = 256
"""Columns gathered for one matrix product."""
BLAS_WORK = 1000
"""The multiplications that repay a call to BLAS."""
LOST = 4 * EPS
"""A pivot below this share of the terms that made it is rounding error."""
REPLACEMENT = 1e-10
"""The share of those terms that stands in for such a pivot."""

at: Any = np.uint64


class Supernodes(NamedTuple):
    firsts: Indices
    row_starts: Indices
    panel_starts: Indices
    rows: Any
    owner: Any
    """The supernode of each column."""


@kernel(lean=True)
def safe_pivot(pivot: float, sign: float, terms: float, shift: float) -> tuple[float, bool]:
    """The pivot to use, and whether it is a replacement."""
    pivot += sign * shift * terms
    if pivot * sign > LOST * terms:
        return pivot, False
    return sign * (max(abs(pivot), REPLACEMENT * terms) if terms > 0 else 1.0), True


@kernel(lean=True)
def add_entries(places: Indices, entries: Array, values: Array) -> None:
    for i in range(len(places)):
        values[at(places[i])] += entries[i]


@kernel(lean=True, fastmath={"contract"})
def _factor_panel(
    values: Array,
    panel: int,
    height: int,
    width: int,
    first: int,
    signs: Array,
    pivots: Array,
    mass: Array,
    cells: Any,
    shift: float,
) -> int:
    blocked = height * width * width > 8 * BLAS_WORK and height > width
    reach, replaced = width if blocked else height, 0
    for k in range(width):
        column = panel + k * height
        terms = mass[at(first + k)]
        for j in range(k):
            earlier = panel + j * height
            multiple = values[at(earlier + k)] * pivots[at(first + j)]
            terms += abs(multiple * values[at(earlier + k)])
            for i in range(k, reach):
                values[at(column + i)] -= multiple * values[at(earlier + i)]
        pivot, lost = safe_pivot(values[at(column + k)], signs[at(first + k)], terms, shift)
        replaced += lost
        pivots[at(first + k)] = pivot
        inverse = 1 / pivot
        for i in range(k + 1, reach):
            values[at(column + i)] *= inverse
    if blocked:
        divide_by_triangle(cells, height, width, address(values, panel))
        for k in range(width):
            inverse = 1 / pivots[first + k]
            for i in range(panel + k * height + width, panel + (k + 1) * height):
                values[at(i)] *= inverse
    return replaced


@kernel(lean=True, fastmath={"contract"})
def factor_supernodes(
    begin: int,
    end: int,
    nodes: Supernodes,
    signs: Array,
    values: Array,
    pivots: Array,
    mass: Array,
    lists: Indices,
    local: Any,
    work: Array,
    cells: Any,
    shift: float,
) -> int:
    """Factor these supernodes in place, and return the number of pivots replaced.

    `lists` links the finished supernodes by the next one that each must update: heads, successors, next rows.
    `mass` sums the magnitudes of the terms of each pivot. `work` has four rows of BATCH times the tallest panel.
    """
    firsts, row_starts, panel_starts, rows, owner = nodes
    heads, successors, cursors = lists[0], lists[1], lists[2]
    gathered, gathered_top, product, scaled = work[0], work[1], work[2], work[3]
    replaced = 0
    for node in range(begin, end):
        first, width = firsts[node], firsts[node + 1] - firsts[node]
        top, height, panel = row_starts[node], row_starts[node + 1] - row_starts[node], panel_starts[node]
        for i in range(height if heads[node] >= 0 else 0):
            local[rows[at(top + i)]] = i
        batched, child = 0, heads[node]
        while child >= 0:
            following, cursor, stop = successors[child], cursors[child], row_starts[child + 1]
            child_first, depth = firsts[child], firsts[child + 1] - firsts[child]
            stride, source = stop - row_starts[child], panel_starts[child] + cursor - row_starts[child]
            tall, wide = stop - cursor, 1
            while wide < tall and rows[at(cursor + wide)] < first + width:
                wide += 1
            if width >= 8 and tall * wide * (depth + 24) >= height * width * (depth + 1):
                # Children that cover much of the panel share one product, however thin each is.
                for k in range(depth):
                    for i in range(height):
                        gathered[at(batched * height + i)] = 0.0
                    for i in range(tall):
                        gathered[at(batched * height + local[rows[at(cursor + i)]])] = values[at(source + i)]
                    for i in range(width):
                        gathered_top[at(batched * width + i)] = (
                            gathered[at(batched * height + i)] * pivots[at(child_first + k)]
                        )
                    batched, source = batched + 1, source + stride
            elif depth > 2 and tall * wide * depth > BLAS_WORK:
                for k in range(depth):
                    for i in range(wide):
                        scaled[at(k * wide + i)] = values[at(source + k * stride + i)] * pivots[at(child_first + k)]
                left, right = address(values, source), address(scaled, 0)
                subtract_product(cells, tall, wide, depth, left, stride, right, address(product, 0), False)
                for j in range(wide):
                    column = panel + (rows[at(cursor + j)] - first) * height
                    for i in range(j, tall):
                        values[at(column + local[rows[at(cursor + i)]])] += product[at(j * tall + i)]
            else:
                for k in range(depth):
                    for j in range(wide):
                        column = panel + (rows[at(cursor + j)] - first) * height
                        multiple = values[at(source + j)] * pivots[at(child_first + k)]
                        for i in range(j, tall):
                            values[at(column + local[rows[at(cursor + i)]])] -= multiple * values[at(source + i)]
                    source += stride
            if wide < tall:
                target = owner[rows[at(cursor + wide)]]
                cursors[child], successors[child], heads[target] = cursor + wide, heads[target], child
            child = following
            if batched >= BATCH // 2 or (batched and child < 0):
                left, right = address(gathered, 0), address(gathered_top, 0)
                subtract_product(cells, height, width, batched, left, height, right, address(values, panel), True)
                batched = 0
        if width == 1:
            # For a single column, a call with arrays costs more than the work.
            pivots[first], lost = safe_pivot(values[at(panel)], signs[first], mass[first], shift)
            replaced, inverse = replaced + lost, 1 / pivots[first]
            for i in range(1, height):
                values[at(panel + i)] *= inverse
        else:
            replaced += _factor_panel(values, panel, height, width, first, signs, pivots, mass, cells, shift)
        if height > width:
            for k in range(width):
                size = abs(pivots[at(first + k)])
                for i in range(width, height):
                    mass[rows[at(top + i)]] += size * values[at(panel + k * height + i)] ** 2
            target = owner[rows[at(top + width)]]
            cursors[node], successors[node], heads[target] = top + width, heads[target], node
    return replaced


@kernel(lean=True, fastmath={"contract", "reassoc"})
def substitute(
    thin: int,
    nodes: Supernodes,
    order: Indices,
    values: Array,
    pivots: Array,
    right_side: Array,
    x: Array,
    solution: Array,
) -> None:
    """Solve L D L' solution = right_side, permuted. `x` is scratch; `solution` is too, until the end."""
    firsts, row_starts, panel_starts, rows, _ = nodes
    for i in range(len(order)):
        x[i] = right_side[at(order[i])]
    for column in range(thin):
        known, entry = x[column], row_starts[column] + 1
        while entry < row_starts[column + 1]:
            x[rows[at(entry)]] -= known * values[at(entry)]
            entry += 1
    for node in range(thin, len(firsts) - 1):
        first, width = firsts[node], firsts[node + 1] - firsts[node]
        top, height, panel = row_starts[node], row_starts[node + 1] - row_starts[node], panel_starts[node]
        if width < 4:
            for k in range(width):
                known = x[at(first + k)]
                for i in range(k + 1, height):
                    x[rows[at(top + i)]] -= known * values[at(panel + k * height + i)]
            continue
        for i in range(height):
            solution[i] = x[rows[at(top + i)]]
        for k in range(width):
            known = solution[k]
            for i in range(k + 1, height):
                solution[at(i)] -= known * values[at(panel + k * height + i)]
        for i in range(height):
            x[rows[at(top + i)]] = solution[i]
    for i in range(len(order)):
        x[i] /= pivots[i]
    for node in range(len(firsts) - 2, thin - 1, -1):
        first, width = firsts[at(node)], firsts[at(node + 1)] - firsts[at(node)]
        top, height = row_starts[at(node)], row_starts[at(node + 1)] - row_starts[at(node)]
        panel = panel_starts[at(node)]
        if width < 4:
            for k in range(width - 1, -1, -1):
                total = x[at(first + k)]
                entry = k + 1
                while entry < height:
                    total -= x[rows[at(top + entry)]] * values[at(panel + k * height + entry)]
                    entry += 1
                x[at(first + k)] = total
            continue
        for i in range(height):
            solution[i] = x[rows[at(top + i)]]
        for k in range(width - 1, -1, -1):
            total = 0.0
            for i in range(k + 1, height):
                total += solution[at(i)] * values[at(panel + k * height + i)]
            solution[at(k)] -= total
            x[at(first + k)] = solution[at(k)]
    for column in range(thin - 1, -1, -1):
        total, entry = x[at(column)], row_starts[at(column + 1)] - 1
        while entry > row_starts[at(column)]:
            total -= x[rows[at(entry)]] * values[at(entry)]
            entry -= 1
        x[at(column)] = total
    for i in range(len(order)):
        solution[at(order[i])] = x[i]
