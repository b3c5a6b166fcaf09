"""The two ways to solve the equations of a free set: one unknown per feature, or one per row."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from ..arrays import Array, Indices, Matrix, dense, scale_rows


class Space(ABC):
    """Where the penalised primal lives, in coordinates that make its penalty half a squared length."""

    def __init__(self, matrix: Matrix, free_columns: Array) -> None:
        self.matrix, self.free_columns = matrix, free_columns

    @abstractmethod
    def pull(self, z: Array) -> Array:
        """The gradient that these slopes of the losses make."""

    @abstractmethod
    def inner(self, vector: Array, step: Array, moves: Array) -> float:
        """The inner product with a step, given `moves = matrix @ step`."""

    @abstractmethod
    def newton(
        self, inside: Indices, stiffness: Array, gradient: Array, imbalance: Array, damping: Array
    ) -> tuple[Array, Array]:
        """The steps of the penalised and of the free variables, if only the rows `inside` have a curvature."""


class Features(Space):
    """One coordinate per feature, for a working set with more rows than columns."""

    def __init__(self, matrix: Matrix, free_columns: Array) -> None:
        super().__init__(matrix, free_columns)
        self.design = matrix
        if free_columns.size:
            parts = [matrix, free_columns]
            self.design = np.hstack(parts) if isinstance(matrix, np.ndarray) else sp.hstack(parts, format="csr")

    def pull(self, z: Array) -> Array:
        return z @ self.matrix

    def inner(self, vector: Array, step: Array, moves: Array) -> float:
        return float(vector @ step)

    def newton(
        self, inside: Indices, stiffness: Array, gradient: Array, imbalance: Array, damping: Array
    ) -> tuple[Array, Array]:
        rows, width = scale_rows(self.design[inside], np.sqrt(stiffness)), len(gradient)
        hessian = dense(rows.T @ rows).T
        diagonal = diagonal_view(hessian)
        diagonal[:width] += 1.0
        diagonal[width:] += damping
        step = -solve_definite(hessian, np.concatenate([gradient, imbalance]))
        return step[:width], step[width:]


class Gram(Space):
    """One coordinate per row, with Q as the inner product."""

    def pull(self, z: Array) -> Array:
        return z

    def inner(self, vector: Array, step: Array, moves: Array) -> float:
        return float(vector @ moves)

    def newton(
        self, inside: Indices, stiffness: Array, gradient: Array, imbalance: Array, damping: Array
    ) -> tuple[Array, Array]:
        rows, free = self.matrix[inside], self.free_columns[inside]
        system = rows.take(inside, axis=1).T
        diagonal_view(system)[:] += 1 / stiffness
        step = -gradient
        if not len(damping):
            step[inside] += solve_definite(system, rows @ gradient)
            return step, damping
        solved = solve_definite(system, np.column_stack([rows @ gradient, free]))
        reduced = free.T @ solved
        free_step: Any = np.linalg.solve(reduced[:, 1:] + np.diag(damping), reduced[:, 0] - imbalance)
        step[inside] += solved[:, 0] - solved[:, 1:] @ free_step
        return step, free_step


def diagonal_view(square: Array) -> Array:
    """Of a contiguous matrix."""
    return square.ravel("K")[:: len(square) + 1]


def solve_definite(lower_triangle: Array, right: Array) -> Array:
    """Overwrites the triangle, and raises LinAlgError unless it is positive definite."""
    if not len(right):
        return right
    _, solution, failed = lapack.dposv(lower_triangle, right, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    return solution
