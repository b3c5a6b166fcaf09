"""The matrix A'H⁻¹A of a batch of semidefinite cones, whose entry (i, j) is the inner product of A_i and W A_j W.

Each constraint matrix A_j takes the cheaper of two ways (Fujisawa, Kojima and Nakata, 1997): sums over pairs of
nonzeros, or one dense product over the rows that it touches.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Array, Indices, Matrix
from ..compiled import kernel
from ..memory import require_memory
from ..sparse_ldl.blas import address, subtract_product
from ..symmetric import packed_size, svec, triangle
from .cones import Scaling, SemidefiniteCones

BYTES_PER_ENTRY = 100
"""Of the complement, counting its coordinates, their analysis and two factors."""
WORK_PER_CALL = 2e8
MOST_RECOMPUTED = 2
"""Full matrices per cone whose rows are worth computing precisely."""

at: Any = np.uint64


class SchurComplement:
    """`rows` and `columns` are the coordinates of one triangle per cone, whose values `entries` computes."""

    def __init__(self, cones: SemidefiniteCones, matrix: Matrix) -> None:
        entries, size = matrix.tocoo(), matrix.shape[1]
        cone_of, position = np.divmod(entries.row.astype(np.intp), packed_size(cones.order))
        keys, matrix_of, lengths = np.unique(cone_of * size + entries.col, return_inverse=True, return_counts=True)
        # Within a cone the fullest matrices come first, so that each is paired only with emptier ones.
        ranking = np.lexsort((-lengths, keys // size))
        order = np.argsort(np.argsort(ranking)[matrix_of], kind="stable")
        self.cone_of, self.variables = np.divmod(keys[ranking], size)
        self.starts = np.concatenate([[0], np.cumsum(lengths[ranking])])
        self.stops = np.searchsorted(self.cone_of, self.cone_of, side="right")
        left, right, factors = (part[position[order]] for part in triangle(cones.order))
        self.left, self.right = left.astype(np.uint32), right.astype(np.uint32)
        # A_j is the sum of value × (E_ab + E_ba).
        self.cones, self.size, self.positions, self.data = cones, size, entries.row[order], entries.data[order]
        self.values = self.data * factors / 2
        ranks = np.arange(len(keys)) - np.searchsorted(self.cone_of, self.cone_of)
        is_full = (lengths[ranking] > 4 * cones.order) & (ranks < MOST_RECOMPUTED)
        self.fullest = [np.flatnonzero(is_full & (ranks == rank)) for rank in np.unique(ranks[is_full])]

        partners = self.stops - np.arange(len(keys))
        self.outputs = np.concatenate([[0], np.cumsum(partners)])
        require_memory(BYTES_PER_ENTRY * float(self.outputs[-1]), "the Schur complement of the semidefinite cones")
        self.rows = np.repeat(self.variables, partners)
        self.columns = self.variables[np.arange(self.outputs[-1]) - np.repeat(self.outputs[1:] - self.stops, partners)]
        remaining = self.starts[self.stops] - self.starts[:-1]
        work = np.cumsum(np.minimum(remaining * lengths[ranking], remaining + cones.order**3 / 10))
        self.stages = np.flatnonzero(np.diff(work // WORK_PER_CALL, prepend=-1, append=-1)).tolist()

    def entries(self, scaling: Scaling, precise: bool) -> Array:
        roots, output = scaling.entries(), np.zeros(self.outputs[-1])
        weights, scratch = (roots @ roots.mT).ravel(), self._scratch()
        layout = self.cone_of, self.starts, self.stops, self.outputs, self.left, self.right, self.values
        for begin, end in pairwise(self.stages):
            _complement(begin, end, *layout, weights, *scratch, output)
        for matrices in self.fullest if precise else ():
            # The many terms of a full matrix may cancel, as those of ee' do when e'We is small.
            stacked = np.zeros(self.cones.size)
            for j in matrices:
                own = slice(self.starts[j], self.starts[j + 1])
                stacked[self.positions[own]] = self.data[own]
            products = np.add.reduceat(self.data * scaling.apply(stacked)[self.positions], self.starts[:-1])
            for j in matrices:
                output[self.outputs[j] : self.outputs[j + 1]] = products[j : self.stops[j]]
        return output

    def root(self, scaling: Scaling) -> Array:
        """The dense B whose column j holds svec(R'A_jR), so that B'B is the complement."""
        roots, order, (work, slots, cells) = scaling.entries().ravel(), self.cones.order, self._scratch()
        columns, product = np.zeros((self.size, self.cones.count, packed_size(order))), work[2].reshape(order, order)
        for j, (cone, variable) in enumerate(zip(self.cone_of, self.variables, strict=True)):
            entries = self.starts[j], self.starts[j + 1], self.left, self.right, self.values
            _half_congruence(*entries, roots, cone * order * order, work, slots, cells)
            columns[variable, cone] = svec(product + product.T)
        return columns.reshape(self.size, -1).T

    def _scratch(self) -> tuple[Array, Indices, Any]:
        return np.empty((3, self.cones.order**2)), np.full(self.cones.order, -1), np.empty(8, np.int32)


@kernel(fastmath={"contract"})
def _half_congruence(
    begin: int,
    end: int,
    left: Any,
    right: Any,
    values: Array,
    by: Array,
    corner: int,
    work: Array,
    slots: Indices,
    cells: Any,
) -> None:
    """Leave in work[2] a matrix which, added to its transpose, is M'(U + U')M. M starts at `corner` of `by`."""
    order, touched, combined, count = len(slots), work[0], work[1], 0
    for own in range(begin, end):
        row = left[own]
        if slots[row] < 0:
            slots[row] = count * order
            for k in range(order):
                touched[at(count * order + k)] = by[at(corner + row * order + k)]
                combined[at(count * order + k)] = 0.0
            count += 1
        target, source, value = slots[row], corner + right[own] * order, values[own]
        for k in range(order):
            combined[at(target + k)] -= value * by[at(source + k)]
    for own in range(begin, end):
        slots[left[own]] = -1
    product = address(work[2], 0)
    subtract_product(cells, order, order, count, address(touched, 0), order, address(combined, 0), product, False)


@kernel(fastmath={"contract"})
def _complement(
    begin: int,
    end: int,
    cone_of: Indices,
    starts: Indices,
    stops: Indices,
    outputs: Indices,
    left: Any,
    right: Any,
    values: Array,
    weights: Array,
    work: Array,
    slots: Indices,
    cells: Any,
    output: Array,
) -> None:
    order, product = len(slots), work[2]
    for j in range(begin, end):
        corner, length, shift = cone_of[j] * order * order, starts[j + 1] - starts[j], outputs[j] - j
        pairs = (length - 1) * (starts[stops[j]] - starts[j])
        if pairs <= 100 + length * order / 2 + order * order * (4 + min(2 * length, order)) / 30:
            for own in range(starts[j], starts[j + 1]):
                a, b, other = at(corner + left[own] * order), at(corner + right[own] * order), at(starts[j])
                for i in range(j, stops[j]):
                    total, stop = 0.0, at(starts[at(i + 1)])
                    while other < stop:
                        c, d = left[other], right[other]
                        total += values[other] * (weights[a + c] * weights[b + d] + weights[a + d] * weights[b + c])
                        other += at(1)
                    output[at(shift + i)] += 2 * values[own] * total
            continue
        _half_congruence(starts[j], starts[j + 1], left, right, values, weights, corner, work, slots, cells)
        for i in range(j, stops[j]):
            total = 0.0
            for entry in range(starts[i], starts[i + 1]):
                c, d = left[at(entry)], right[at(entry)]
                total += values[at(entry)] * (product[at(c * order + d)] + product[at(d * order + c)])
            output[at(shift + i)] = 2 * total
