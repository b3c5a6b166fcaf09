"""Sums over the eigenvalues of a symmetric matrix."""

from typing import Any

import numpy as np

from ..errors import Error
from ..expression.linear import Context
from ..expression.node import Constant, Expr, Operand
from ..solvers import functions
from ..solvers.affine import Affine
from ..solvers.symmetric import diagonal_matrix, diagonal_of
from .base import CONCAVE, below_zero, check_square, require_nonnegative
from .matrices import MatrixFrac, OfSymmetric, eigenvalues_of
from .piecewise import largest_summed
from .registry import function

__all__ = ["lambda_sum_largest", "tr_inv", "von_neumann_entr"]


class _OfEigenvalues(OfSymmetric):
    def largest(self, context: Context, matrix: Affine, count: float) -> Affine:
        """A bound on the sum of the largest eigenvalues: count × threshold + the trace of what exceeds it."""
        threshold, excess = context.variable(1), context.variable(matrix.rows)
        cone = functions.Semidefinite(self.order)
        context.require(cone, excess)
        context.require(cone, excess + diagonal_matrix(threshold.repeated(self.order)) - matrix)
        return threshold * count + diagonal_of(excess).sum()


class LambdaSumLargest(_OfEigenvalues):
    name = "lambda_sum_largest"

    def __init__(self, arg: Expr, count: float) -> None:
        super().__init__(arg)
        if not isinstance(count, int | float | np.number) or not 0 < count <= self.order:
            raise Error(f"lambda_sum_largest of {arg} needs 0 < k <= {self.order}, not {count}")
        self.count = float(count)
        self.options = (count,)

    def evaluate(self, *values: Any) -> Any:
        return largest_summed(eigenvalues_of(values[0]), self.count)

    def graph(self, context: Context) -> Affine:
        matrix = self.packed(context)
        return diagonal_of(matrix).sum() if self.count == self.order else self.largest(context, matrix, self.count)


class VonNeumannEntr(_OfEigenvalues):
    name, bend = "von_neumann_entr", CONCAVE

    def evaluate(self, *values: Any) -> Any:
        return -functions.XLogX().value(np.maximum(eigenvalues_of(values[0]), 0)).sum()

    def violation(self, *values: Any) -> float:
        return below_zero(eigenvalues_of(values[0]))

    def graph(self, context: Context) -> Affine:
        # Entropy falls under majorisation, so it is the most that a vector which majorises the eigenvalues has.
        matrix, spectrum = self.packed(context), context.variable(self.order)
        context.require(functions.Piecewise.zero(1), spectrum.sum() - diagonal_of(matrix).sum())
        for count in range(1, self.order):
            require_nonnegative(context, spectrum.take(range(count)).sum() - self.largest(context, matrix, count))
        return -functions.Smooth(self.order, functions.XLogX(), 1.0).graph(context, spectrum).sum()


@function("scalar", example="lambda_sum_largest(S, 2)")
def lambda_sum_largest(S: Operand, k: float) -> Expr:
    """The sum of the k largest eigenvalues of a symmetric matrix."""
    return LambdaSumLargest(S, k)


@function("scalar")
def tr_inv(S: Operand) -> Expr:
    """The trace of the inverse, on positive definite matrices."""
    return MatrixFrac(Constant(np.eye(check_square(S, "tr_inv"))), S)


@function("scalar")
def von_neumann_entr(S: Operand) -> Expr:
    """-Σ λ log λ over the eigenvalues, on positive semidefinite matrices."""
    return VonNeumannEntr(S)
