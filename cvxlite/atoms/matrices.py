"""Functions of matrices and of their eigenvalues."""

from typing import Any

import numpy as np

from ..errors import Error
from ..expression.linear import ANYWHERE, NONNEGATIVE, Bounds, Context
from ..expression.node import SUM, Expr, Operand, Show, describe_shape
from ..expression.operators import as_vector
from ..solvers.affine import Affine
from ..solvers.arrays import EPS, Entries
from ..solvers.definite import Definiteness, is_diagonal
from ..solvers.functions import NegLogDet, NuclearNorm, Piecewise, Quadratic, Semidefinite
from ..solvers.symmetric import bordered, diagonal_matrix, diagonal_of, packed_size
from .base import CONCAVE, CONVEX, Atom, Part, below_zero, check_square, packed_symmetric
from .form_matrix import SignedDefiniteness, SymmetricPart
from .registry import function

__all__ = ["lambda_max", "lambda_min", "log_det", "matrix_frac", "norm_nuc", "quad_form", "sigma_max"]


def _symmetric_part(matrix: Any) -> Any:
    return (matrix + matrix.T) / 2


class QuadForm(Atom):
    """x'Px. Its arguments are x, the symmetric part of P, and its `Definiteness`, negated if it is concave."""

    name, takes_sparse = "quad_form", True

    def __init__(self, x: Expr, matrix: Expr, curvature: Expr) -> None:
        super().__init__((x, matrix, curvature), ())

    def evaluate(self, *values: Any) -> Any:
        x = np.ravel(values[0])
        return x @ (values[1] @ x)

    def curvature(self, context: Context) -> int:
        return int(np.sign(context.constant(self.args[2])))

    def bounds(self, context: Context) -> Bounds:
        return {CONVEX: NONNEGATIVE, CONCAVE: (-np.inf, 0.0)}.get(self.curvature(context), ANYWHERE)

    def parts(self, context: Context, weights: Entries) -> list[Part]:
        u, matrix = context.affine(self.args[0]), context.constant(self.args[1])
        signed, weight, diagonal = int(context.constant(self.args[2])), 2 * float(np.sum(weights)), matrix.diagonal()
        used = np.flatnonzero(diagonal)
        if not len(used):
            return []
        if is_diagonal(matrix):
            return [(Piecewise.square(len(used), weight * np.abs(diagonal[used])), u.take(used))]
        # The weight goes into the argument, so that a kernel matrix stays the loss's own and is never copied.
        return [(Quadratic(matrix if signed > 0 else -matrix, Definiteness(abs(signed))), u * weight**0.5)]

    def graph(self, context: Context) -> Affine:
        return super().graph(context).sum() if self.parts(context, 1.0) else Affine(1)

    def spelled(self, show: Show) -> str:
        return f"quad_form({show(self.args[0], SUM)}, {show(self.args[1].args[0], SUM)})"


def quadratic_form(x: Expr, matrix: Expr) -> Expr:
    symmetric = SymmetricPart(matrix)
    return QuadForm(x, symmetric, SignedDefiniteness(symmetric))


class _OfMatrix(Atom):
    def __init__(self, arg: Expr) -> None:
        if arg.ndim != 2:
            raise Error(f"{self.name} needs a matrix, but {arg} is {describe_shape(arg.shape)}")
        super().__init__((arg,), ())
        self.rows, self.cols = arg.shape


class OfSymmetric(Atom):
    def __init__(self, arg: Expr) -> None:
        self.order = check_square(arg, self.name)
        super().__init__((arg,), ())

    def packed(self, context: Context) -> Affine:
        return packed_symmetric(context.affine(self.args[0]), self.order, self.__str__)


def eigenvalues_of(matrix: Any) -> Any:
    return np.linalg.eigvalsh(_symmetric_part(matrix)) if np.isfinite(matrix).all() else np.full(len(matrix), np.nan)


def _singular_values(matrix: Any) -> Any:
    return np.linalg.svdvals(matrix) if np.isfinite(matrix).all() else np.full(1, np.nan)


class NormNuc(_OfMatrix):
    name, range = "norm_nuc", NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return _singular_values(values[0]).sum()

    def parts(self, context: Context, weights: Entries) -> list[Part]:
        return [(NuclearNorm((self.rows, self.cols), float(np.sum(weights))), context.affine(self.args[0]))]


class SigmaMax(_OfMatrix):
    name, range = "sigma_max", NONNEGATIVE

    def evaluate(self, *values: Any) -> Any:
        return _singular_values(values[0])[0]

    def graph(self, context: Context) -> Affine:
        bound = context.variable(1)
        left, right = (diagonal_matrix(bound.repeated(order)) for order in (self.rows, self.cols))
        context.require(Semidefinite(self.rows + self.cols), bordered(left, context.affine(self.args[0]), right))
        return bound


class LambdaMax(OfSymmetric):
    name = "lambda_max"

    def evaluate(self, *values: Any) -> Any:
        return eigenvalues_of(values[0])[-1]

    def graph(self, context: Context) -> Affine:
        bound = context.variable(1)
        context.require(Semidefinite(self.order), diagonal_matrix(bound.repeated(self.order)) - self.packed(context))
        return bound


class LogDet(OfSymmetric):
    name, bend = "log_det", CONCAVE

    def evaluate(self, *values: Any) -> Any:
        try:
            return 2 * np.log(np.diag(np.linalg.cholesky(_symmetric_part(values[0])))).sum()
        except np.linalg.LinAlgError:
            return np.float64(-np.inf)

    def violation(self, *values: Any) -> float:
        return below_zero(eigenvalues_of(values[0]))

    def parts(self, context: Context, weights: Entries) -> list[Part]:
        return [(NegLogDet(self.order, float(np.sum(weights))), self.packed(context))]


class MatrixFrac(Atom):
    name, range = "matrix_frac", NONNEGATIVE

    def __init__(self, x: Expr, matrix: Expr) -> None:
        _check_sizes(x, matrix, self.name)
        super().__init__((x, matrix), ())

    def evaluate(self, *values: Any) -> Any:
        # On the closure of the domain, x must lie in the range of P.
        roots = np.sqrt(np.where(np.diag(values[1]) > 0, np.diag(values[1]), 1.0))
        eigenvalues, vectors = np.linalg.eigh(_symmetric_part(values[1]) / np.outer(roots, roots))
        squares = np.sum((vectors.T @ (values[0].reshape(len(roots), -1) / roots[:, None])) ** 2, axis=1)
        return np.sum(squares / np.maximum(np.abs(eigenvalues), EPS))

    def violation(self, *values: Any) -> float:
        return below_zero(eigenvalues_of(values[1]))

    def graph(self, context: Context) -> Affine:
        x, matrix = self.args
        order, width = matrix.shape[0], x.size // matrix.shape[0]
        bound = context.variable(packed_size(width))
        corner = packed_symmetric(context.affine(matrix), order, self.__str__)
        context.require(Semidefinite(order + width), bordered(corner, context.affine(x), bound))
        return diagonal_of(bound).sum()


def _check_sizes(x: Expr, matrix: Expr, name: str) -> None:
    if x.shape[:1] != (check_square(matrix, name),):
        raise Error(f"{name}: {x} is {describe_shape(x.shape)}, but {matrix} is {describe_shape(matrix.shape)}")


@function("scalar", example="quad_form(x, eye(4) + 1)")
def quad_form(x: Operand, P: Operand) -> Expr:
    """x'Px: convex if P is positive semidefinite, concave if it is negative semidefinite."""
    x = as_vector(x)
    if x.ndim == 2:
        raise Error(f"quad_form needs a vector, but {x} is {describe_shape(x.shape)}")
    _check_sizes(x, P, "quad_form")
    return quadratic_form(x, P) if P.is_constant and not x.is_constant else x @ (P @ x)


@function("scalar", example="matrix_frac(X', S)")
def matrix_frac(x: Operand, P: Operand) -> Expr:
    """x'P⁻¹x, or its trace for a matrix x, on positive definite P."""
    return MatrixFrac(x, P)


@function("scalar")
def norm_nuc(X: Operand) -> Expr:
    """The sum of the singular values."""
    return NormNuc(X)


@function("scalar")
def sigma_max(X: Operand) -> Expr:
    """The largest singular value."""
    return SigmaMax(X)


@function("scalar")
def lambda_max(S: Operand) -> Expr:
    """The largest eigenvalue of a symmetric matrix."""
    return LambdaMax(S)


@function("scalar")
def lambda_min(S: Operand) -> Expr:
    """The smallest eigenvalue of a symmetric matrix."""
    return -LambdaMax(-S)


@function("scalar")
def log_det(S: Operand) -> Expr:
    """The logarithm of the determinant, on positive definite matrices."""
    return LogDet(S)
