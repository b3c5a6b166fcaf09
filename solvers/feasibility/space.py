"""The cone in which a system's point is sought, and the way back from it.

Equalities are eliminated, offsets move into a last coordinate t > 0, and rows get length one.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lstsq, null_space

from ..accuracy import SAMPLED_ROWS
from ..arrays import EPS, Array, Matrix, dense, scale_columns, scale_rows
from ..functions import SecondOrder, Semidefinite
from ..rank.base import equilibrated
from .alternative import width_of
from .oracles import Curved, Halfspaces, Intersection, Oracle, screened
from .rows import column_sizes, reciprocal, rounding, row_norms, stack_rows, unit_rows
from .system import System

MOST_COLUMN_SPREAD = 1e6
"""Variables keep their units, and so the cone its width, unless their columns differ in size by more than this."""
NULL_SPACE_NOISE = 64
"""How many times the error of a sum the error of a computed null space is taken to be."""
FARTHEST = 1e140
"""Distances beyond this, or below its inverse, would overflow when they are squared."""


def length_scale(norms: Array, offsets: Array) -> float:
    """How far the origin is from the row that it violates most, or else from the nearest row that misses it."""
    distances = -offsets[norms > 0] / norms[norms > 0]
    distances = distances[(np.abs(distances) > 1 / FARTHEST) & (distances > -FARTHEST)]
    if np.any(distances > 0):
        return min(float(distances.max()), FARTHEST)
    return float(-distances.max()) if len(distances) else 1.0


def with_column(rows: Matrix, column: Array) -> Matrix:
    if isinstance(rows, np.ndarray):
        return np.column_stack([rows, column])
    return sp.hstack([rows, sp.csr_array(column[:, None])], format="csr")


class Space:
    def __init__(self, system: System) -> None:
        self.is_affine = not system.is_cone
        blocks = [system.stacked(terms) for terms in (system.inequalities, *([term] for term in system.curved))]
        equations, levels = system.stacked(system.equalities)
        # A null space is accurate only relative to its largest entries, so equalities need balanced units.
        self._units = _column_units([*(rows for rows, _ in blocks), equations], always=bool(system.equalities))
        if np.any(self._units != 1):
            blocks = [(scale_columns(rows, self._units), offsets) for rows, offsets in blocks]
        self._basis: Array | None = None
        self._base: Array = np.zeros(system.problem.size)
        if system.equalities:
            blocks = self._eliminate(equations, levels, blocks)
        strict = system.strict_rows(system.inequalities)
        if self.is_affine:
            blocks, strict = self._homogenise(blocks), np.append(strict, True)
        rows, norms = blocks[0][0], row_norms(blocks[0][0])
        # 0 ≥ 0 always holds, but the methods ask every row to be positive.
        if not (kept := strict | (norms > 0)).all():
            rows, norms = rows[np.flatnonzero(kept)], norms[kept]
        self.halfspaces = Halfspaces(scale_rows(rows, reciprocal(norms)))
        self._curved = []
        for term, (rows, _) in zip(system.curved, blocks[1:], strict=True):
            assert isinstance(term.function, SecondOrder | Semidefinite)
            self._curved.append(Curved(term.function, rows))

    def _eliminate(
        self, equations: Matrix, levels: Array, blocks: list[tuple[Matrix, Array]]
    ) -> list[tuple[Matrix, Array]]:
        equations = dense(equations) * self._units
        scale = reciprocal(row_norms(equations))
        equations, noise = equations * scale[:, None], NULL_SPACE_NOISE * rounding(len(self._units))
        basis, self._base = null_space(equations), lstsq(equations, -levels * scale, cond=EPS * max(equations.shape))[0]
        # Where the equalities leave no freedom, an idle coordinate spares the methods a space of no dimensions.
        self._basis = basis if basis.size else np.zeros((len(self._units), 1))
        reduced = []
        for rows, offsets in blocks:
            inside, moved = rows @ self._basis, offsets + rows @ self._base
            inside[row_norms(inside) <= noise * row_norms(rows)] = 0
            moved[np.abs(moved) <= noise * (np.abs(offsets) + abs(rows) @ np.abs(self._base))] = 0
            reduced.append((inside, moved))
        return reduced

    def _homogenise(self, blocks: list[tuple[Matrix, Array]]) -> list[tuple[Matrix, Array]]:
        norms = np.concatenate([row_norms(rows) for rows, _ in blocks])
        # Every row of a curved cone counts, whatever the sign of its offset.
        offsets = np.concatenate([blocks[0][1], *(-np.abs(offsets) for _, offsets in blocks[1:])])
        self._length = length_scale(norms, offsets)
        reach = FARTHEST * self._length
        lifted = [(with_column(rows, offsets.clip(-reach, reach) / self._length), offsets) for rows, offsets in blocks]
        dim = lifted[0][0].shape[1]
        lifted[0] = (stack_rows([lifted[0][0], np.eye(1, dim, dim - 1)]), lifted[0][1])
        return lifted

    def oracle(self, scans_all_rows: bool) -> Oracle:
        linear = self.halfspaces if scans_all_rows else screened(self.halfspaces)
        return Intersection([linear, *self._curved]) if self._curved else linear

    def point(self, y: Array) -> Array:
        if self.is_affine:
            y = y[:-1] * (self._length / y[-1] if y[-1] > self._length / FARTHEST**2 else 0.0)
        return self._units * (y if self._basis is None else self._base + self._basis @ y)

    def width(self) -> float:
        """Of the linear inequalities alone."""
        return width_of(self.halfspaces.rows)


def _column_units(blocks: list[Matrix], always: bool) -> Array:
    rows = stack_rows(blocks)
    sample = rows[:: 1 + rows.shape[0] // SAMPLED_ROWS] if isinstance(rows, np.ndarray) else rows
    if always or _is_lopsided(unit_rows(sample)):
        return equilibrated(rows)[1]
    return np.ones(rows.shape[1])


def _is_lopsided(rows: Matrix) -> bool:
    sizes = column_sizes(rows)
    return bool(sizes.max() > MOST_COLUMN_SPREAD * sizes.min(initial=np.inf, where=sizes > 0))
