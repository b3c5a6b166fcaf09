"""Directions whose rows only compare variables. If all compare neighbours, two sweeps replace the graph search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...solvers.arrays import Array, Entries, Indices, Mask, Matrix
from ...solvers.compiled import kernel
from ...solvers.maps import LinearMap
from ...solvers.orders import grounded, lift, order_graph
from ...solvers.rank import Stack


@dataclass(frozen=True, eq=False)
class Graph:
    arcs: Matrix

    def grounded(self) -> Mask:
        return grounded(self.arcs)

    def lift(self, column: int) -> Array:
        return lift(self.arcs, column)


@dataclass(frozen=True, eq=False)
class Chain:
    """Where d[i + 1] ≥ d[i], where d[i + 1] ≤ d[i], where d ≥ 0 and where d ≤ 0."""

    rises: Mask
    falls: Mask
    nonnegative: Mask
    nonpositive: Mask

    def grounded(self) -> Mask:
        """The variables that are zero in every direction."""
        return _reached(self.nonnegative, self.rises, self.falls) & _reached(self.nonpositive, self.falls, self.rises)

    def lift(self, column: int) -> Array:
        """A direction that moves a variable that is not grounded, with all that must go along."""
        seed = np.arange(len(self.nonnegative)) == column
        raised = _reached(seed, self.rises, self.falls)
        if not np.any(raised & self.nonpositive):
            return raised.astype(float)
        return np.where(_reached(seed, self.falls, self.rises), -1.0, 0.0)


@kernel()
def _reached(seeds: Mask, rightward: Mask, leftward: Mask) -> Mask:
    """The entries that links lead to from a seed."""
    reached, is_carried = seeds.copy(), False
    for i in range(len(rightward)):
        is_carried = (is_carried | seeds[i]) & rightward[i]
        reached[i + 1] |= is_carried
    is_carried = False
    for i in range(len(leftward) - 1, -1, -1):
        is_carried = (is_carried | seeds[i + 1]) & leftward[i]
        reached[i] |= is_carried
    return reached


def comparisons(equal: Stack, ordered: Sequence[tuple[LinearMap, Indices, Array]], size: int) -> Chain | Graph | None:
    """The system Ed = 0 and sign * Gd ≥ 0, or None if some row is no comparison."""
    if chain := _chain([*((part, rows, 0.0) for part, rows in equal), *ordered], size):
        return chain
    arcs = order_graph(equal, ordered, size)
    return None if arcs is None else Graph(arcs)


def _chain(parts: list[tuple[LinearMap, Indices | None, Entries]], size: int) -> Chain | None:
    chain = Chain(*(np.zeros(length, dtype=bool) for length in (size - 1, size - 1, size, size)))
    for part, rows, sign in parts:
        rows = np.arange(part.rows) if rows is None else rows
        if part.stencil and part.stencil.taps == (-1.0, 1.0) and np.all(part.pieces[0].scale > 0):
            places, signs = part.pieces[0].start + rows, np.full(len(rows), sign)
            above, below = chain.rises, chain.falls
        elif part.nnz <= 2 * part.rows and part.selection is not None:
            places, signs = part.selection[0][rows], sign * part.selection[1][rows]
            above, below = chain.nonnegative, chain.nonpositive
        else:
            return None
        above[places[signs >= 0]] = below[places[signs <= 0]] = True
    return chain
