"""Functions of data alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..errors import Error
from ..expression.node import SUM, Constant, Expr, Operand, Shape, Show, as_shape, describe_shape
from .base import check_square
from .checks import check_data
from .registry import function

__all__ = ["center", "cov", "eye", "nearest_psd", "ones", "standardize", "std", "zeros"]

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


def sample(x: Expr, name: str) -> Expr:
    if not x.shape or x.shape[0] < 2:
        raise Error(f"{name} needs at least two rows, but {x} is {describe_shape(x.shape)}")
    return x


def _std(_: Any, training: Any) -> Any:
    if sp.issparse(training):
        return _sparse_std(sp.csc_array(training))
    return np.sqrt(np.sum(center_(training, training) ** 2, axis=0) / (len(training) - 1))


def _sparse_std(columns: Any) -> Any:
    count, stored = columns.shape[0], np.diff(columns.indptr)
    means = np.clip(columns.sum(axis=0) / count, columns.min(axis=0).toarray(), columns.max(axis=0).toarray()).ravel()
    owners = np.repeat(np.arange(len(stored)), stored)
    squares = np.bincount(owners, (columns.data - means[owners]) ** 2, len(stored)) + (count - stored) * means**2
    return np.sqrt(squares / (count - 1))


def _cov(_: Any, training: Any) -> Any:
    centred = center_(training, training)
    return centred.T @ centred / (len(training) - 1)


def center_(x: Any, training: Any) -> Any:
    # The mean of equal numbers can round away from them, and the noise would be fitted as a signal.
    return x - np.clip(np.mean(training, axis=0), training.min(axis=0), training.max(axis=0))


def _standardize(x: Any, training: Any) -> Any:
    constant = np.flatnonzero(np.ptp(training, axis=0) == 0)
    if len(constant):
        raise Error(f"standardize cannot scale column {constant[0]}, which is constant: drop it, or use center")
    return center_(x, training) / _std(x, training)


@function("data")
def std(X: Operand) -> Expr:
    """Each column's standard deviation, with n-1."""
    return Learnt(_std, X.shape[1:], sample(X, "std"), X, sparse=True)


@function("data")
def cov(X: Operand) -> Expr:
    """The columns' covariance matrix, with n-1."""
    return Learnt(_cov, X.shape[1:] * 2, sample(X, "cov"), X)


@function("data")
def center(X: Operand) -> Expr:
    """Each column less its mean."""
    return Learnt(center_, X.shape, sample(X, "center"), X)


@function("data")
def standardize(X: Operand) -> Expr:
    """Each column less its mean, over its standard deviation."""
    return Learnt(_standardize, X.shape, sample(X, "standardize"), X)


def _nearest_psd(matrix: Any) -> Any:
    eigenvalues, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0))
    return root @ root.T


@function("data")
def nearest_psd(P: Operand) -> Expr:
    """The nearest positive semidefinite matrix, in the Frobenius norm."""
    check_square(P, "nearest_psd")
    return Computed(_nearest_psd, P.shape, P)
