"""Moves each cone by one of its automorphisms, so that a point at which the method stalled has entries of one size.

Scaling rows cannot do that for (t + 1, t - 1, 2√t) in a second-order cone, nor for (t, 1, exp t) in an exponential
one. For large t, such points lose their digits to the edge of the cone.
"""

from dataclasses import replace

import scipy.sparse as sp

from ..arrays import Matrix
from .standard import Conic, Point


class Rebasing:
    """The problem in `basis` @ s. It serves a fresh start, so its way back keeps x and z, and derives s."""

    def __init__(self, original: Conic, basis: Matrix | None) -> None:
        self.original = self.problem = original
        self.basis = basis
        if basis is not None:
            matrix = basis @ original.A
            matrix.eliminate_zeros()
            self.problem = replace(original, A=matrix, b=basis @ original.b)

    def suited_to(self, point: Point) -> Matrix | None:
        """A better basis for this point of `problem`, if there is one."""
        moves = [(cones.rebasing(point.s[rows], point.z[rows]), cones.size) for cones, rows in self.problem.batches]
        if all(move is None for move, _ in moves):
            return None
        basis = sp.block_diag([sp.eye_array(size) if move is None else move for move, size in moves], format="csr")
        return sp.csr_array(basis if self.basis is None else basis @ self.basis)

    def restore(self, point: Point) -> Point:
        if self.basis is None:
            return point
        s, curved = point.s.copy(), slice(self.original.linear_rows, None)
        s[curved] = (self.original.b * point.tau - self.original.A @ point.x)[curved]
        return Point(point.x, s, point.z @ self.basis, point.tau)
