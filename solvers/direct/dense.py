"""Dense factorisations of the optimality equations, of the order of the columns or of the rows."""

import numpy as np
from scipy.linalg import lapack, pinvh, solve_triangular

from ..arrays import EPS, Array, dense
from ..gram import add_gram, gram
from ..maps import LinearMap
from ..memory import require_dense
from .pseudoinverse import Part, by_cholesky, by_qr, upper_gram
from .squares import Squares, System, compliances, hessian_of, stacked, stiffness

REDUNDANT = 1e-13
"""An eigenvalue of the equalities' Schur complement below this share of the largest counts as zero."""


class ByColumns(System):
    """Equalities enter the Hessian as springs, so that its flat directions are those of the solution set."""

    def __init__(self, squares: Squares) -> None:
        ridge, self.kept = squares.ridge, squares.equalities
        parts: list[Part] = [(term.map, hessian_of(term)) for term in squares.coupled]
        is_tall = squares.rows + np.count_nonzero(ridge) >= squares.size
        upper = upper_gram(parts, ridge) if is_tall else None
        if self.kept:
            self.rows = stacked(self.kept, squares.size).dense()
            diagonal = upper.diagonal() if upper is not None else squares.diagonal
            self.springs = stiffness(self.rows, diagonal)
            parts.append((LinearMap.of(self.rows), self.springs))
            if upper is not None:
                add_gram(upper, *parts[-1])
        self.inverse = (None if upper is None else by_cholesky(upper, parts, ridge)) or by_qr(parts, ridge)
        self.name, self.error = self.inverse.name, 1.0 if self.kept else self.inverse.error
        if self.kept:
            roots = np.sqrt(self.springs)
            self.responses = self.inverse.solve(self.rows.T)
            schur = roots[:, None] * (self.rows @ self.responses) * roots
            self.schur_inverse = roots[:, None] * pinvh((schur + schur.T) / 2, rtol=REDUNDANT) * roots

    def step(self, gradient: Array, mismatch: Array) -> tuple[Array, Array]:
        if not self.kept:
            return -self.inverse.solve(gradient), mismatch
        dx = -self.inverse.solve(gradient + (self.springs * mismatch) @ self.rows)
        dy = self.schur_inverse @ (mismatch + self.rows @ dx)
        return dx - self.responses @ dy, dy

    def shortest(self, x: Array) -> Array:
        return self.inverse.shortest(x)

    def ray(self, cost: Array) -> Array | None:
        return self.inverse.ray(cost)


class ByRows(System):
    """For wide data with a ridge on nearly all variables, which are eliminated. Raises LinAlgError if singular."""

    name = "Cholesky of the rows"

    def __init__(self, squares: Squares, most_error: float) -> None:
        self.kept = squares.coupled + squares.equalities
        self.map, self.free = stacked(self.kept, squares.size), np.flatnonzero(squares.ridge == 0)
        self.softness = 1 / np.where(squares.ridge > 0, squares.ridge, np.inf)
        require_dense(self.map.rows, self.map.rows, "the Gram matrix of the rows", copies=4)
        kernel = np.diag(compliances(self.kept))
        for piece in self.map.pieces:
            softness = self.softness[piece.span]
            if softness.any():
                weights = softness[0] if (softness == softness[0]).all() else softness
                kernel += gram(LinearMap.of(piece.block.matrix.T), weights) * np.outer(piece.scale, piece.scale)
        self.lower = np.linalg.cholesky(kernel)
        unit_rows = self.lower / np.sqrt(kernel.diagonal())[:, None]
        if lapack.dtrcon(unit_rows.T)[0] ** 2 * most_error < EPS:
            raise np.linalg.LinAlgError("the rows are nearly dependent")
        if len(self.free):
            self.whitened = self._half_solve(dense(self.map.columns(self.free)), "N")
            self.inverse = by_qr([(LinearMap.of(self.whitened), 1.0)], np.zeros(len(self.free)))

    def _half_solve(self, right_side: Array, transposed: str) -> Array:
        return solve_triangular(self.lower, right_side, trans=transposed, lower=True, check_finite=False)

    def step(self, gradient: Array, mismatch: Array) -> tuple[Array, Array]:
        dx = np.zeros(len(gradient))
        half = self._half_solve(mismatch - self.map.matvec(self.softness * gradient), "N")
        if len(self.free):
            dx[self.free] = -self.inverse.solve(gradient[self.free] + half @ self.whitened)
            half += self.whitened @ dx[self.free]
        dy = self._half_solve(half, "T")
        return dx - self.softness * (gradient + self.map.rmatvec(dy)), dy

    def shortest(self, x: Array) -> Array:
        if not len(self.free) or not len(self.inverse.others):
            return x
        shortest = x.copy()
        shortest[self.free] = self.inverse.shortest(x[self.free])
        return shortest

    def ray(self, cost: Array) -> Array | None:
        if not len(self.free) or (part := self.inverse.ray(cost[self.free])) is None:
            return None
        direction = np.zeros(len(cost))
        direction[self.free] = part
        return direction
