"""The two ways to solve the equations of a free set: one unknown per feature, or one per row."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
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

    def pull(self, z: Array) -> Array:
        return z @ self.matrix

    def inner(self, vector: Array, step: Array, moves: Array) -> float:
        return float(vector @ step)

    def newton(
        self, inside: Indices, stiffness: Array, gradient: Array, imbalance: Array, damping: Array
    ) -> tuple[Array, Array]:
        roots, width = np.sqrt(stiffness), len(gradient)
        rows, free = scale_rows(self.matrix[inside], roots), scale_rows(self.free_columns[inside], roots)
        hessian = np.zeros((width + len(damping),) * 2, order="F")
        hessian[:width, :width] = dense(rows.T @ rows).T
        hessian[width:, :width], hessian[width:, width:] = free.T @ rows, free.T @ free
        hessian[np.diag_indices_from(hessian)] += np.concatenate([np.ones(width), damping])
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
        system[np.diag_indices_from(system)] += 1 / stiffness
        solved = solve_definite(system, np.column_stack([rows @ gradient, free]))
        reduced = free.T @ solved
        free_step: Any = np.linalg.solve(reduced[:, 1:] + np.diag(damping), reduced[:, 0] - imbalance)
        step = -gradient
        step[inside] += solved[:, 0] - solved[:, 1:] @ free_step
        return step, free_step


def solve_definite(lower_triangle: Array, right: Array) -> Array:
    """Overwrites the triangle, and raises LinAlgError unless it is positive definite."""
    if not len(right):
        return right
    _, solution, failed = lapack.dposv(lower_triangle, right, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    return solution
