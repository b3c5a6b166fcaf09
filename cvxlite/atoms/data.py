"""Functions of data alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..errors import Error
from ..expression.node import SUM, Constant, Expr, Operand, Shape, Show, as_shape, describe_shape
from .base import check_square
from .checks import Checked, check_data, positive
from .registry import function

__all__ = ["center", "cov", "eye", "nearest_psd", "ones", "poly_kernel", "rbf_kernel", "standardize", "std", "zeros"]

LARGEST_DENSE_IDENTITY = 32


class Computed(Expr):
    """A NumPy function of data."""

    def __init__(self, compute: Callable[..., Any], shape: Shape, *args: Expr, sparse: bool = False) -> None:
        name = compute.__name__.strip("_")
        super().__init__([check_data(arg, f"the argument of {name}") for arg in args], shape)
        self.compute, self.name = compute, name
        self.options = (compute, shape, sparse)
        self.takes_sparse = sparse

    def rebuilt(self, args: Any) -> Expr:
        return Computed(self.compute, self.shape, *args, sparse=self.takes_sparse)

    def evaluate(self, *values: Any) -> Any:
        return self.compute(*values)

    def spelled(self, show: Show) -> str:
        return f"{self.name}({', '.join(dict.fromkeys(show(arg, SUM) for arg in self.args))})"


class Learnt(Computed):
    """A function of rows (its first argument) and of the training rows (its second), which start as the same."""

    def rebuilt(self, args: Any) -> Expr:
        return Learnt(self.compute, self.shape, *args, sparse=self.takes_sparse)


def _size(x: Expr, axis: int, name: str) -> Expr:
    if not x.shape:
        raise Error(f"{x} is a scalar and has no {name}")
    return Constant((*x.shape, 1)[axis])


@function("data")
def len_(x: Operand) -> Expr:
    """The length of a vector, or the rows of a matrix."""
    return _size(x, 0, "length")


@function("data")
def rows(x: Operand) -> Expr:
    """The number of rows."""
    return _size(x, 0, "rows")


@function("data")
def cols(x: Operand) -> Expr:
    """The number of columns; a vector has one."""
    return _size(x, 1, "columns")


def shape_from(sizes: tuple[Any, ...], name: str) -> Shape:
    return as_shape(sizes[0] if len(sizes) == 1 else sizes, name)


@function("data")
def ones(*shape: int) -> Expr:
    """A vector or matrix of ones."""
    return Constant(np.ones(shape_from(shape, "ones")))


@function("data")
def zeros(*shape: int) -> Expr:
    """A vector or matrix of zeros."""
    return Constant(np.zeros(shape_from(shape, "zeros")))


@function("data")
def eye(n: int) -> Expr:
    """The identity matrix."""
    (order,) = as_shape(n, "eye")
    return Constant(np.eye(order) if order <= LARGEST_DENSE_IDENTITY else sp.eye_array(order, format="csr"))


def _sample(x: Expr, name: str) -> Expr:
    if not x.shape or x.shape[0] < 2:
        raise Error(f"{name} needs at least two rows, but {x} is {describe_shape(x.shape)}")
    return x


def _std(_: Any, training: Any) -> Any:
    if sp.issparse(training):
        return _sparse_std(sp.csc_array(training))
    return np.sqrt(np.sum(_center(training, training) ** 2, axis=0) / (len(training) - 1))


def _sparse_std(columns: Any) -> Any:
    count, stored = columns.shape[0], np.diff(columns.indptr)
    means = np.clip(columns.sum(axis=0) / count, columns.min(axis=0).toarray(), columns.max(axis=0).toarray()).ravel()
    owners = np.repeat(np.arange(len(stored)), stored)
    squares = np.bincount(owners, (columns.data - means[owners]) ** 2, len(stored)) + (count - stored) * means**2
    return np.sqrt(squares / (count - 1))


def _cov(_: Any, training: Any) -> Any:
    centred = _center(training, training)
    return centred.T @ centred / (len(training) - 1)


def _center(x: Any, training: Any) -> Any:
    # The mean of equal numbers can round away from them, and the noise would be fitted as a signal.
    return x - np.clip(np.mean(training, axis=0), training.min(axis=0), training.max(axis=0))


def _standardize(x: Any, training: Any) -> Any:
    constant = np.flatnonzero(np.ptp(training, axis=0) == 0)
    if len(constant):
        raise Error(f"standardize cannot scale column {constant[0]}, which is constant: drop it, or use center")
    return _center(x, training) / _std(x, training)


@function("data")
def std(X: Operand) -> Expr:
    """Each column's standard deviation, with n-1."""
    return Learnt(_std, X.shape[1:], _sample(X, "std"), X, sparse=True)


@function("data")
def cov(X: Operand) -> Expr:
    """The columns' covariance matrix, with n-1."""
    return Learnt(_cov, X.shape[1:] * 2, _sample(X, "cov"), X)


@function("data")
def center(X: Operand) -> Expr:
    """Each column less its mean."""
    return Learnt(_center, X.shape, _sample(X, "center"), X)


@function("data")
def standardize(X: Operand) -> Expr:
    """Each column less its mean, over its standard deviation."""
    return Learnt(_standardize, X.shape, _sample(X, "standardize"), X)


def _nearest_psd(matrix: Any) -> Any:
    eigenvalues, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0))
    return root @ root.T


@function("data")
def nearest_psd(P: Operand) -> Expr:
    """The nearest positive semidefinite matrix, in the Frobenius norm."""
    check_square(P, "nearest_psd")
    return Computed(_nearest_psd, P.shape, P)


def _as_rows(x: Any) -> Any:
    return x.reshape(len(x), -1)


def _rbf_kernel(x: Any, training: Any, gamma: Any) -> Any:
    # Centring first keeps the squared distances from cancelling.
    right = _center(_as_rows(training), _as_rows(training))
    left = right if x is training else _center(_as_rows(x), _as_rows(training))
    exponent = left @ right.T
    exponent -= np.add.outer(np.sum(left**2, axis=1) / 2, np.sum(right**2, axis=1) / 2)
    if x is training:
        np.fill_diagonal(exponent, 0)
    exponent *= 2 * gamma
    return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)


def _poly_kernel(x: Any, training: Any, degree: Any) -> Any:
    return (1 + _as_rows(x) @ _as_rows(training).T) ** degree


def _kernel(compute: Callable[..., Any], x: Expr, setting: Expr) -> Expr:
    if setting.shape:
        raise Error(f"the setting of a kernel is one number, but {setting} is {describe_shape(setting.shape)}")
    return Learnt(compute, as_shape(_sample(x, "a kernel").shape[:1] * 2, "the kernel matrix"), x, x, setting)


@function("data")
def rbf_kernel(X: Operand, gamma: Operand) -> Expr:
    """exp(-gamma ‖a - b‖²) for each pair of rows a, b."""
    return _kernel(_rbf_kernel, X, positive(gamma, "gamma"))


def _is_not_a_count(value: Any) -> Any:
    return (value < 1) | (value % 1 != 0)


@function("data")
def poly_kernel(X: Operand, degree: Operand) -> Expr:
    """(1 + a'b)^degree for each pair of rows a, b."""
    return _kernel(_poly_kernel, X, Checked(degree, "the degree", "a positive whole number", _is_not_a_count))
