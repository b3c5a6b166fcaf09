"""Scales rows, columns and objective so that the result does not depend on the units they came in.

`balance` removes the units. Passes of Ruiz's method (2001) then bring the largest entry of each row and column near
one, and two last factors do the same for the means of b and q.
"""

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, Matrix
from ..balance import balance
from .cones import SecondOrderCones
from .standard import Conic, Point, entries_of

RUIZ_PASSES = 2
ROUNDED_ZERO = 1e-12
"""Units cannot tell 1e-16 beside 1 from 1 beside 1e16. The first is noise and the second no bound, so both favour 1."""


class Equilibration:
    """The problem in x̃ = x / columns, with rows times `rows` and then turned, and the objective times `objective`.

    The size of x comes from the rows that push it away from zero. Inequalities that hold at zero may be of any size,
    so they count only if there are no such rows, or if the caller trusts them.
    """

    def __init__(self, original: Conic, trusts_bounds: bool) -> None:
        is_datum = trusts_bounds | (np.abs(original.b) > ROUNDED_ZERO * min(1.0, np.abs(original.b).max(initial=0.0)))
        pushing = original.pushing * is_datum
        anchors = original.b * is_datum if trusts_bounds or not pushing.any() else pushing
        matrix, hessian, diagonal = original.A, original.P, original.P.diagonal()
        self.columns, row_sizes, objective_size = balance(matrix, anchors, original.q, diagonal, _freedom(original))
        self.rows, row_of = 1 / row_sizes, entries_of(matrix).rows
        cone_of = np.concatenate([np.zeros(0, int), *(c.members() + rows.start for c, rows in original.batches)])
        entry_cones = cone_of[row_of]
        for _ in range(RUIZ_PASSES):
            sizes = np.abs(self._scaled(matrix, row_of))
            by_row = _largest(entry_cones, sizes, np.zeros(len(cone_of)))[cone_of]
            by_column = _largest(matrix.indices, sizes, diagonal * self.columns**2 / objective_size)
            self.rows /= np.sqrt(np.where(by_row > 0, by_row, 1))
            self.columns /= np.sqrt(np.where(by_column > 0, by_column, 1))
        level, room = _mean_size(pushing * self.rows), ((anchors - pushing) * self.rows)[anchors != pushing]
        if len(room):
            level = max(level * pushing.any(), float(np.partition(room, len(room) // 10)[len(room) // 10]))
        self.rows, self.columns = self.rows / level, self.columns * level
        self.objective = 1 / _mean_size(np.concatenate([original.q * self.columns, diagonal * self.columns**2]))

        matrix, b, self.turn = _like(matrix, self._scaled(matrix, row_of)), original.b * self.rows, _turn(original)
        if self.turn is not None:
            matrix, b = self.turn @ matrix, self.turn @ b
        factors = self.objective * self.columns[entries_of(hessian).rows] * self.columns[hessian.indices]
        objective = _like(hessian, hessian.data * factors), self.objective * self.columns * original.q
        self.problem = Conic(*objective, matrix, b, original.equalities, original.inequalities, original.curved)

    def _scaled(self, matrix: Matrix, row_of: Indices) -> Array:
        return matrix.data * self.rows[row_of] * self.columns[matrix.indices]

    def restore(self, point: Point) -> Point:
        s, z = (point.s, point.z) if self.turn is None else (self.turn @ point.s, self.turn @ point.z)
        return Point(point.x * self.columns, s / self.rows, z * self.rows / self.objective, point.tau)


def _like(matrix: Matrix, values: Array) -> Matrix:
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _largest(groups: Indices, values: Array, least: Array) -> Array:
    np.maximum.at(least, groups, values)
    return least


def _mean_size(values: Array) -> float:
    nonzero = np.abs(values[values != 0])
    return float(nonzero.mean()) if len(nonzero) else 1.0


def _freedom(problem: Conic) -> Matrix | None:
    """The map from free parameters to the logarithms of row scales that keep the cones; None if any do."""
    if not problem.curved:
        return None
    parameters, shares, count, height = [], [], 0, len(problem.b)
    for cones, _ in problem.batches:
        first, second, share = cones.freedom()
        parameters.append(np.column_stack([first, second]).ravel() + count)
        shares.append(np.column_stack([share, 1 - share]).ravel())
        count = int(parameters[-1].max()) + 1
    return sp.csr_array(
        (np.concatenate(shares), np.concatenate(parameters), 2 * np.arange(height + 1)), (height, count)
    )


def _turn(problem: Conic) -> Matrix | None:
    """The reflection that exchanges rotated and plain second-order cones, if there are rotated ones."""
    for cones, rows in problem.batches:
        if isinstance(cones, SecondOrderCones) and cones.rotated.any():
            heads, size = rows.start + cones.starts[:-1][cones.rotated], len(problem.b)
            diagonal, beside = np.ones(size), np.zeros(size - 1)
            diagonal[heads], diagonal[heads + 1], beside[heads] = np.sqrt(0.5), -np.sqrt(0.5), np.sqrt(0.5)
            return sp.diags_array([beside, diagonal, beside], offsets=[-1, 0, 1], format="csr")
    return None
