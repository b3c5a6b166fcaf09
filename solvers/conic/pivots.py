"""The order in which the Newton matrix's pivots are best taken, and the regularisation that each then needs.

A pivot near zero swamps the entries that it updates. Bounds give their variables a diagonal, those variables give
one to their rows, and so on. In that order the factorisation is that of the normal equations, which is stable
with almost no regularisation. Only a pivot taken out of turn needs much.
"""

import numpy as np

from ..arrays import Indices, Mask
from .bounds import Bounds
from .standard import Conic, Triplets

BOUND, CURVED_VARIABLE, ROW, FREE_VARIABLE, LAST = range(5)


def levels(problem: Conic, bounds: Bounds, coupling: Triplets, order: int) -> Indices:
    """The turn of each unknown: variables, the general rows, then the extra unknowns of cones."""
    size, kept = len(problem.q), problem.kept_rows
    turns, rows, lengths = np.full(order, LAST), np.full(kept, LAST), np.diff(problem.A.indptr)
    for cones, span in problem.batches:
        if cones.degree and not cones.condensed:
            members = cones.members()
            rows[span] = np.where(np.bincount(members, lengths[span] > 1)[members], ROW, BOUND)
    turns[size : size + len(bounds.general)] = rows[bounds.general]
    turns[:size][problem.P.diagonal() > 0] = CURVED_VARIABLE
    turns[bounds.columns] = turns[problem.A.indices[problem.A.indptr[kept] :]] = CURVED_VARIABLE
    row, column = coupling.rows + size, coupling.columns
    for level in range(BOUND, FREE_VARIABLE):
        source, target = (column, row) if level % 2 else (row, column)
        reached = target[turns[source] == level]
        turns[reached] = np.minimum(turns[reached], level + 1)
    return turns


def fragile(size: int, coupling: Triplets, turns: Indices, order: Indices) -> Mask:
    """The pivots with a neighbour still to update that are out of turn, or that no diagonal reaches in time."""
    rank, marked = np.empty_like(order), np.zeros(len(turns), bool)
    rank[order] = np.arange(len(order))
    row, column = coupling.rows + size, coupling.columns
    early = np.where(rank[row] < rank[column], row, column)
    marked[early[turns[early] > np.minimum(turns[row + column - early], ROW)]] = True
    return marked
