"""Eliminates from the Newton equations the inequalities that bound one variable, which are most rows of an LP.

Such a row says a Δx - H Δz = g + c. It adds a² / H to the diagonal of its variable, and takes no pivot of its own.
"""

from typing import Any

import numpy as np

from ..arrays import Array
from ..compiled import kernel
from .standard import Conic


class Bounds:
    """The reduced unknowns are Δx, then Δz on the `general` rows, then any extra ones."""

    def __init__(self, problem: Conic) -> None:
        matrix, self.size = problem.A, len(problem.q)
        is_bound = np.diff(matrix.indptr[: problem.kept_rows + 1]) == 1
        is_bound[: problem.equalities] = is_bound[problem.linear_rows :] = False
        rows, self.general = np.flatnonzero(is_bound), np.flatnonzero(~is_bound)
        self.count, self.columns = len(rows), matrix.indices[matrix.indptr[rows]]
        general, own, columns = (each.astype(np.uint32) for each in (self.general, rows, self.columns))
        self.layout = general, own, columns, matrix.data[matrix.indptr[rows]]

    def add_diagonal(self, ratios: Array, diagonal: Array) -> Array:
        """Add the part of all linear rows, whose H is `ratios`. Returns 1 / H of the bounds."""
        weights = np.empty(self.count)
        _add_diagonal(*self.layout, ratios, self.size, diagonal, weights)
        return weights

    def reduce(self, weights: Array, f: Array, g: Array, c: Array, order: int) -> Array:
        right_side = np.zeros(order)
        _reduce(*self.layout, weights, f, g, c, right_side)
        return right_side

    def expand(self, weights: Array, ratios: Array, solution: Array, g: Array, c: Array) -> tuple[Array, Array]:
        """Δs, set on the linear rows, and Δz, set on all rows that are not condensed."""
        ds, dz = np.empty(len(g)), np.empty(len(g))
        _expand(*self.layout, weights, ratios, self.size, solution, g, c, ds, dz)
        return ds, dz


@kernel(lean=True)
def _add_diagonal(
    general: Any, rows: Any, columns: Any, slopes: Array, ratios: Array, size: int, diagonal: Array, weights: Array
) -> None:
    for i in range(len(ratios) - len(rows)):
        diagonal[size + i] -= ratios[general[i]]
    for i in range(len(rows)):
        weights[i] = 1 / ratios[rows[i]]
        diagonal[columns[i]] += slopes[i] * slopes[i] * weights[i]


@kernel(lean=True)
def _reduce(
    general: Any, rows: Any, columns: Any, slopes: Array, weights: Array, f: Array, g: Array, c: Array, reduced: Array
) -> None:
    for i in range(len(f)):
        reduced[i] = f[i]
    for i in range(len(general)):
        reduced[len(f) + i] = g[general[i]] + c[general[i]]
    for i in range(len(rows)):
        reduced[columns[i]] += slopes[i] * weights[i] * (g[rows[i]] + c[rows[i]])


@kernel(lean=True)
def _expand(
    general: Any,
    rows: Any,
    columns: Any,
    slopes: Array,
    weights: Array,
    ratios: Array,
    size: int,
    solution: Array,
    g: Array,
    c: Array,
    ds: Array,
    dz: Array,
) -> None:
    for i in range(len(general)):
        dz[general[i]] = solution[size + i]
    for i in range(len(rows)):
        dz[rows[i]] = weights[i] * (slopes[i] * solution[columns[i]] - (g[rows[i]] + c[rows[i]]))
    for i in range(len(ratios)):
        ds[i] = -c[i] - ratios[i] * dz[i]
