"""Newton systems by a dense Cholesky factor, in the number of columns or in the number of rows."""

from collections.abc import Sequence
from math import isfinite, sqrt

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import dsyrk, dtrsm, dtrsv
from scipy.linalg.lapack import dpotrf

from ..arrays import EPS, Array, dense
from ..gram import Hessian, add_gram
from ..maps import LinearMap
from ..memory import require_dense
from .base import Forces, Rows, System, add_selection

PENALTY = 1e8
"""The stiffness of equalities that are too many to border the matrix with."""
DEPENDENCE = 1e-11
"""The share of its diagonal by which the Schur complement of possibly dependent equalities is raised."""
PROXIMAL = 1e-10
"""The least curvature of a variable that is eliminated first, in its units."""
SINGLE_BLUR = 1e-6
"""The share of its diagonal that covers the rounding of a matrix formed in single precision."""


class Cholesky:
    """The factor of a semidefinite matrix, whose diagonal is raised by as small a share as lets it succeed."""

    def __init__(self, upper: Array, empty: Array | float = 1.0) -> None:
        """Overwrites `upper`, whose upper triangle is the matrix. `empty` replaces zeros on the diagonal."""
        entries = np.einsum("ii->i", upper)
        if not isfinite(entries.sum()):
            raise np.linalg.LinAlgError("the Newton matrix is not finite")
        diagonal = np.where(entries > 0, entries, empty)
        for attempt in range(8):
            np.multiply(diagonal, 1 + EPS * (4 + sqrt(len(upper))) * 100.0**attempt, out=entries)
            self.lower, failed = dpotrf(upper.T, lower=True, clean=False)
            if not failed:
                return
        raise np.linalg.LinAlgError("the Newton matrix is not positive semidefinite")

    def forward(self, vector: Array) -> Array:
        return dtrsv(self.lower, vector, lower=True) if len(vector) else vector

    def backward(self, vector: Array) -> Array:
        return dtrsv(self.lower, vector, lower=True, trans=True) if len(vector) else vector

    def solve(self, vector: Array) -> Array:
        return self.backward(self.forward(vector))


class ColumnSystem(System):
    """Factors Σ A_i'W_iA_i. Equalities border it, which makes them exact, unless that costs too much."""

    name = "dense"

    def __init__(self, rows: Sequence[Rows], column_units: Array) -> None:
        super().__init__(rows, column_units)
        self._constant: Array | None = None
        require_dense(self.size, self.size, "the Newton system", copies=2)
        self._upper = np.zeros((self.size, self.size))
        few = sum(rows[index].map.rows for index in self.equalities) <= min(self.size, 64 + self.size // 2)
        self.kept = self.equalities if few else []
        self.needs_refinement, self.errs_slightly = bool(self.equalities), few
        if self.kept:
            self._border = np.vstack([rows[index].map.dense() for index in self.kept])

    def _factor(self, weights: list[Hessian]) -> list[Hessian]:
        if not self.kept:
            for index in self.equalities:
                weights[index] = np.minimum(weights[index], 1e3 * self.rows[index].unit) * PENALTY
        if self._constant is None:
            self._constant = self._constant_part(weights)
        if self._constant.ndim == 2:
            np.copyto(self._upper, self._constant)
        else:
            self._upper.fill(0.0)
            np.fill_diagonal(self._upper, self._constant)
        diagonal = np.einsum("ii->i", self._upper)
        for index, (block, part) in enumerate(zip(self.rows, weights, strict=True)):
            if index in self.samples:
                before = diagonal.copy()
                add_gram(self._upper, block.map, part, self.samples[index])
                diagonal += SINGLE_BLUR * (diagonal - before)
            elif block.role != "constant":
                add_gram(self._upper, block.map, part)
        # A loss that is flat to underflow at every row must still give a finite step.
        diagonal += (diagonal > 0) * (EPS**2 * self.column_units)
        self._cholesky = Cholesky(self._upper, self.column_units)
        if self.samples:
            self.pivots = self._cholesky.lower.diagonal() ** 2 / diagonal
        if self.kept:
            self._reach = dtrsm(1.0, self._cholesky.lower, self._border.T, lower=True)
            schur = dsyrk(1.0, self._reach, trans=True, lower=True).T
            schur[np.diag_indices_from(schur)] *= 1 + DEPENDENCE
            self._springs = self.joined(weights)
            self._schur = Cholesky(schur, 1 / self._springs)
        return weights

    def _constant_part(self, weights: list[Hessian]) -> Array:
        """As a matrix, or just the diagonal where there is no more, as with a ridge."""
        blocks = [(block, part) for block, part in zip(self.rows, weights, strict=True) if block.role == "constant"]
        is_diagonal = all(not block.coupled and block.map.is_selection for block, _ in blocks)
        total = np.zeros(self.size if is_diagonal else self._upper.shape)
        for block, part in blocks:
            (add_selection if is_diagonal else add_gram)(total, block.map, part)
        return total

    def _solve(self, residual: Array, forces: Forces) -> tuple[Array, dict[int, Array]]:
        half = self._cholesky.forward(-self.pulled(residual, forces))
        if not self.kept:
            return self._cholesky.backward(half), {}
        # At the solution the springs are relaxed, so they add nothing to the multipliers.
        violations = self.joined(forces) / self._springs
        multipliers = self._schur.solve(half @ self._reach + violations)
        dx = self._cholesky.backward(half - self._reach @ multipliers)
        return dx, self.split(multipliers)


class RowSystem(System):
    """For wide data. Selections make a diagonal D; the other rows, A, give the matrix W⁻¹ + A D⁻¹ A'."""

    name = "dense, by rows"
    needs_refinement = errs_slightly = True

    def __init__(self, rows: Sequence[Rows], column_units: Array) -> None:
        super().__init__(rows, column_units)
        self.kept = [index for index, block in enumerate(rows) if block.map.selection is None]
        maps = [rows[index].map for index in self.kept]
        if len(maps) == 1:
            matrix = maps[0].matrix()
        elif any(linear_map.is_dense for linear_map in maps):
            matrix = np.vstack([dense(linear_map.matrix()) for linear_map in maps])
        else:
            matrix = sp.vstack([linear_map.sparse for linear_map in maps], format="csc")
        require_dense(matrix.shape[0], matrix.shape[0], "the Newton system", copies=2)
        self._transposed = LinearMap.of(matrix.T.tocsr() if sp.issparse(matrix) else matrix.T)

    def _factor(self, weights: list[Hessian]) -> list[Hessian]:
        # Where a loss has flattened at every row, a fixed floor would soon outweigh it.
        stiffest = max(float(np.max(weights[index] / self.rows[index].unit)) for index in self.kept)
        diagonal = PROXIMAL * (1.0 if self.equalities else np.clip(stiffest, EPS**2, 1.0)) * self.column_units
        for index, block in enumerate(self.rows):
            if block.role == "equality":
                weights[index] = block.unit * (PENALTY**2 if index in self.kept else PENALTY)
            if index in self.kept:
                weights[index] = np.maximum(weights[index], EPS**2 * block.unit)
            else:
                add_selection(diagonal, block.map, weights[index])
        self._inverse, self._springs = 1 / diagonal, self.joined(weights)
        upper = np.diag(1 / self._springs)
        add_gram(upper, self._transposed, self._inverse)
        self._cholesky = Cholesky(upper)
        return weights

    def _solve(self, residual: Array, forces: Forces) -> tuple[Array, dict[int, Array]]:
        eliminated = [None if index in self.kept else force for index, force in enumerate(forces)]
        free_move = -self._inverse * self.pulled(residual, eliminated)
        shifts = self.joined(forces) / self._springs
        dz = self._cholesky.solve(self._transposed.rmatvec(free_move) + shifts)
        return free_move - self._inverse * self._transposed.matvec(dz), self.split(dz)
