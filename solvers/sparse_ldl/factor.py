"""The analysis of a pattern, and the factors of matrices that have it."""

import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..memory import require_memory
from . import numeric, symbolic
from .ordering import minimum_degree
from .thin import factor_thin, list_updates, thin_first

COSTLY = 1000
"""The flops per entry of the matrix beyond which a second order is worth a try."""
FLOPS_PER_CALL = 4e9
"""The work after which a kernel returns to Python, so that interrupts and deadlines are seen."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """An order, the supernodes of L, and the place in L of each entry of the matrix."""

    order: Indices
    nodes: numeric.Supernodes
    places: Indices
    diagonal: Indices
    thin: int
    targets: Any
    """The places of the updates that the thin columns make."""
    tallest: int
    stages: tuple[int, ...]
    flops: float
    """Of one factorisation."""

    @property
    def entries(self) -> int:
        """The numbers that a factor stores."""
        return int(self.nodes.panel_starts[-1])

    def factor(
        self, values: Array, signs: Array | None = None, deadline: float = np.inf, shift: float = 0.0
    ) -> "Factor":
        """Factor the matrix with these values at the analysed coordinates.

        `signs` holds each pivot's expected sign, +1 by default. Each pivot moves away from zero by `shift` times
        the summed magnitudes of its terms. A pivot that is lost to rounding or has the wrong
        sign is replaced, so the result is the factor of a nearby quasidefinite matrix. Raises TimeoutError if a
        long factorisation passes the deadline, which is on the clock of `time.monotonic`.
        """
        size = len(self.order)
        if len(values) != len(self.places):
            raise ValueError(f"{len(values)} values for {len(self.places)} coordinates")
        panels, pivots = np.zeros(self.entries), np.empty(size)
        numeric.add_entries(self.places, np.ascontiguousarray(values, dtype=float), panels)
        expected = np.ones(size) if signs is None else signs[self.order].astype(float, copy=False)
        numbers = expected, panels, pivots, np.abs(panels[self.diagonal])
        starts, rows = self.nodes.row_starts[: self.thin + 1], self.nodes.rows
        replaced = factor_thin(starts, rows, self.targets, *numbers, float(shift))
        lists, local = np.full((3, len(self.nodes.firsts)), -1), np.empty(size, np.uint32)
        scratch = lists, local, np.empty((4, numeric.BATCH * self.tallest)), np.empty(8, np.int32)
        for begin, end in pairwise(self.stages):
            if begin > self.thin and time.monotonic() > deadline:
                raise TimeoutError("the deadline passed during a factorisation")
            replaced += numeric.factor_supernodes(begin, end, self.nodes, *numbers, *scratch, float(shift))
        return Factor(self, panels, pivots, replaced)


@dataclass(frozen=True, eq=False)
class Factor:
    analysis: Analysis
    panels: Array
    pivots: Array
    """D, in the order of elimination."""
    replaced: int
    """How many pivots were replaced. With none, the matrix has the expected inertia to working precision."""

    def solve(self, right_side: Array) -> Array:
        shape, size = self.analysis, len(self.pivots)
        given, solution = np.ascontiguousarray(right_side, dtype=float), np.empty(size)
        numbers = self.panels, self.pivots, given, np.empty(size), solution
        numeric.substitute(shape.thin, shape.nodes, shape.order, *numbers)
        return solution


def analyse(size: int, rows: Indices, columns: Indices, levels: Indices | None = None) -> Analysis:
    """Plan for symmetric matrices with entries at these coordinates.

    An entry off the diagonal is given once, in either triangle. Repeated coordinates add up. Unless it costs much
    fill, a row is eliminated after its neighbours of lower `levels`. Raises MemoryError if a factor would not fit.
    """
    rows, columns = np.ascontiguousarray(rows, dtype=np.intp), np.ascontiguousarray(columns, dtype=np.intp)
    starts = _offsets(np.bincount(rows, minlength=size) + np.bincount(columns[rows != columns], minlength=size))
    neighbours, source = np.empty((2, starts[-1]), np.uint32)
    symbolic.both_ways(rows, columns, starts[:-1].copy(), neighbours, source)

    tree = _cheap_order(starts, neighbours, np.zeros(size, np.intp) if levels is None else levels)
    columns_in_turn, thin = thin_first(*tree[1:])
    order, parent, counts = _reordered(*tree, columns_in_turn)
    rank = _inverse(order)

    firsts = np.empty(size + 1, np.intp)
    firsts = firsts[: symbolic.supernodes(parent, counts, thin, firsts) + 1]
    widths, lasts = np.diff(firsts), firsts[1:] - 1
    heights = counts[lasts] + widths - 1
    row_starts, panel_starts = _offsets(heights), _offsets(heights * widths)
    # A caller holds the last factor while it makes the next.
    require_memory(16.0 * panel_starts[-1] + 4.0 * row_starts[-1], "the sparse factorisation")

    owner = np.repeat(np.arange(len(widths), dtype=np.uint32), widths)
    panel_rows, places = np.empty(row_starts[-1], np.uint32), np.empty(len(rows), np.intp)
    above, ends, seen = owner[parent[lasts]].astype(np.intp), row_starts[:-1].copy(), np.full(len(widths), -1)
    column_starts = (panel_starts[:-1] - row_starts[:-1])[owner] + (np.arange(size) - firsts[owner]) * heights[owner]
    diagonal = column_starts + row_starts[owner] + np.arange(size) - firsts[owner]
    symbolic.supernode_rows(
        starts, neighbours, source, order, rank, owner, above, column_starts, ends, seen, panel_rows, places
    )
    nodes = numeric.Supernodes(firsts, row_starts, panel_starts, panel_rows, owner)
    ends = _offsets(counts[:thin] * (counts[:thin] - 1) // 2)
    targets = np.empty(ends[-1], np.uint32 if panel_starts[-1] < 2**32 else np.uint64)
    list_updates(nodes, ends[:-1], np.full((4, size), -1), targets)

    work = np.cumsum(widths * (heights - widths / 2) ** 2)
    flops = float(work[-1]) if size else 0.0
    breaks = np.searchsorted(work, np.arange(FLOPS_PER_CALL, flops, FLOPS_PER_CALL)).clip(thin)
    stages = (thin, *breaks.tolist(), len(widths))
    tallest = int(heights.max(initial=0))
    return Analysis(order, nodes, places, diagonal, thin, targets, tallest, stages, flops)


def _cheap_order(starts: Indices, neighbours: Any, levels: Indices) -> tuple[Indices, Indices, Indices]:
    """The order that respects the levels, unless it is costly and one that ignores them is far cheaper."""
    stable = _postordered(starts, neighbours, minimum_degree(starts, neighbours, levels.astype(np.intp)))
    flops = np.square(stable[2], dtype=float).sum()
    if flops < COSTLY * (len(neighbours) + 10_000) or not np.ptp(levels):
        return stable
    sparse = _postordered(starts, neighbours, minimum_degree(starts, neighbours, np.zeros(len(levels), np.intp)))
    return sparse if 3 * np.square(sparse[2], dtype=float).sum() < flops else stable


def _postordered(starts: Indices, neighbours: Any, order: Indices) -> tuple[Indices, Indices, Indices]:
    """An order with the same fill in which supernodes are contiguous, with its tree and its column counts."""
    parent, counts, place, first_scratch, second_scratch = np.empty((5, len(order)), np.intp)
    symbolic.elimination_tree(starts, neighbours, order, _inverse(order), parent, counts, first_scratch)
    symbolic.postorder(parent, counts, place, first_scratch, second_scratch)
    return _reordered(order, parent, counts, _inverse(place))


def _reordered(order: Indices, parent: Indices, counts: Indices, old: Indices) -> tuple[Indices, Indices, Indices]:
    """`old` lists the columns in their new order."""
    return order[old], np.append(_inverse(old), -1)[parent[old]], counts[old]


def _offsets(counts: Indices) -> Indices:
    return np.concatenate([[0], np.cumsum(counts)])


def _inverse(permutation: Indices) -> Indices:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
