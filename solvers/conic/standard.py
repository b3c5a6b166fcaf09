"""The standard form that the interior-point method solves.

Each rewrite of such a form has the rewritten `problem`, and `restore` to take a `Point` of it back.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices, Matrix
from .cones import Cones, NonnegativeCones, ZeroCones
from .products import Products


@dataclass(frozen=True, eq=False)
class Conic:
    """minimise x'Px / 2 + q'x subject to Ax + s = b with s in the cones. The dual has Px + A'z + q = 0.

    P and A are CSR. The rows hold `equalities` rows, then `inequalities` rows, then the `curved` batches.
    """

    P: Matrix
    q: Array
    A: Matrix
    b: Array
    equalities: int
    inequalities: int
    curved: tuple[Cones, ...]

    @property
    def linear_rows(self) -> int:
        return self.equalities + self.inequalities

    @cached_property
    def batches(self) -> list[tuple[Cones, slice]]:
        """Each batch that has rows, with those rows."""
        placed, first = [], 0
        for cones in (ZeroCones(self.equalities), NonnegativeCones(self.inequalities), *self.curved):
            if cones.size:
                placed.append((cones, slice(first, first + cones.size)))
            first += cones.size
        return placed

    @cached_property
    def linear_batches(self) -> int:
        return bool(self.equalities) + bool(self.inequalities)

    @cached_property
    def kept_rows(self) -> int:
        """The rows before those of the condensed cones, which come last."""
        return sum(cones.size for cones, _ in self.batches if not cones.condensed)

    @cached_property
    def pushing(self) -> Array:
        """b, with zeros for the inequalities that hold at x = 0."""
        b, rows = self.b.copy(), slice(self.equalities, self.linear_rows)
        b[rows] = np.minimum(b[rows], 0)
        return b

    @cached_property
    def dominance(self) -> float:
        """About how far the largest data makes the objective exceed what typical data would."""
        ratio = 1.0
        for felt, data in ((self.q, self.q), (self.pushing, self.b)):
            if felt.any():
                sizes = np.abs(data[data != 0])
                middle = (len(sizes) - 1) // 2
                ratio *= max(1.0, float(np.abs(felt[felt != 0]).mean() / np.partition(sizes, middle)[middle]))
        return ratio

    @cached_property
    def is_quadratic(self) -> bool:
        return bool(self.P.nnz)

    @cached_property
    def has_objective(self) -> bool:
        return self.is_quadratic or bool(self.q.any())

    @cached_property
    def degree(self) -> int:
        return sum(cones.degree for cones, _ in self.batches)

    @cached_property
    def transposed(self) -> Matrix:
        return self.A.T.tocsr()

    @cached_property
    def products(self) -> Products:
        return Products(self.P, self.A)


class Point(NamedTuple):
    """With tau = 1, a candidate solution. With tau = 0, a ray (x, s) or a Farkas vector z."""

    x: Array
    s: Array
    z: Array
    tau: float = 1.0


class Triplets(NamedTuple):
    rows: Indices
    columns: Indices
    values: Array


def entries_of(matrix: Matrix, rows: Indices | None = None) -> Triplets:
    """Of a CSR matrix, or of some of its rows, which are then counted from zero."""
    lengths = np.diff(matrix.indptr)
    if rows is None:
        return Triplets(np.repeat(np.arange(len(lengths)), lengths), matrix.indices.astype(np.intp), matrix.data)
    chosen = np.zeros(len(lengths), bool)
    chosen[rows] = True
    inside = np.repeat(chosen, lengths)
    places = np.repeat(np.arange(len(rows)), lengths[rows])
    return Triplets(places, matrix.indices[inside].astype(np.intp), matrix.data[inside])
