"""Affine functions."""

from collections.abc import Sequence
from math import comb
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..errors import Error
from ..expression.linear import ANYWHERE, Bounds, Context, Linear, signed
from ..expression.node import SUM, Expr, Operand, Show, as_shape, describe_shape
from ..expression.operators import Concatenate, Index, MatMul, Reshape, as_vector
from ..solvers.affine import Affine
from ..solvers.arrays import Entries, Matrix
from ..solvers.blocks import Stencil
from ..solvers.functions import Piecewise
from .base import check_square, normal_axis, reduced_shape
from .data import Computed, shape_from
from .registry import function

__all__ = ["conv", "cumsum", "diag", "diff", "dot", "hstack", "kron", "mean", "reshape", "trace", "vstack"]

LONGEST_EXPLICIT_CUMSUM = 512


def _along(matrix: Matrix, arg: Expr, axis: int | None) -> Matrix:
    """The map that applies a matrix along one axis of a row-major argument."""
    if axis is None:
        return matrix
    others = sp.eye_array(arg.shape[1 - axis])
    return sp.kron(others, matrix, format="csr") if axis else sp.kron(matrix, others, format="csr")


def _length(arg: Expr, axis: int | None) -> int:
    return arg.size if axis is None else arg.shape[axis]


class Sum(Linear):
    takes_sparse = True

    def __init__(self, arg: Expr, axis: int | None = None) -> None:
        self.axis = normal_axis(arg, axis)
        super().__init__((arg,), reduced_shape(arg, self.axis))
        self.options = (self.axis,)

    def evaluate(self, *values: Any) -> Any:
        return values[0].sum(axis=self.axis)

    def apply(self, context: Context, *operands: Affine) -> Affine:
        if self.axis is None:
            return operands[0].sum()
        return operands[0].transformed(_along(np.ones((1, self.args[0].shape[self.axis])), self.args[0], self.axis))

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        if not isinstance(weights, np.ndarray) or self.axis is None:
            return [(self.args[0], weights.item() if isinstance(weights, np.ndarray) else weights)]
        return [(self.args[0], np.broadcast_to(np.expand_dims(weights, self.axis), self.args[0].shape).ravel())]

    def bounds(self, context: Context) -> Bounds:
        low, high = context.bounds(self.args[0])
        count = self.args[0].size // self.size
        return low * count, high * count


class Cumsum(Linear):
    def __init__(self, arg: Expr, axis: int | None) -> None:
        self.axis = normal_axis(arg, axis)
        super().__init__((arg,), (arg.size,) if self.axis is None else arg.shape)
        self.options = (self.axis,)

    def evaluate(self, *values: Any) -> Any:
        return np.cumsum(values[0], axis=self.axis)

    def apply(self, context: Context, *operands: Affine) -> Affine:
        length = _length(self.args[0], self.axis)
        if length <= LONGEST_EXPLICIT_CUMSUM:
            return operands[0].transformed(_along(np.tri(length), self.args[0], self.axis))
        # The triangular matrix has length²/2 entries; its inverse has two per row.
        sums = context.variable(self.size)
        steps = sp.eye_array(length, format="csr") - sp.eye_array(length, k=-1, format="csr")
        context.require(Piecewise.zero(self.size), sums.transformed(_along(steps, self, self.axis)) - operands[0])
        return sums

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        flipped = np.flip(np.broadcast_to(weights, self.size).reshape(self.shape), self.axis)
        return [(self.args[0], np.flip(np.cumsum(flipped, axis=self.axis), self.axis).ravel())]

    def bounds(self, context: Context) -> Bounds:
        return signed(context.bounds(self.args[0]))


class Diff(Linear):
    def __init__(self, arg: Expr, order: int, axis: int | None) -> None:
        self.order, self.axis = order, normal_axis(arg, axis)
        if type(order) is not int or not 0 <= order <= limits.DIFFERENCE_ORDER:
            raise Error(f"the order of diff is a whole number from 0 to {limits.DIFFERENCE_ORDER}, not {order}")
        if order >= _length(arg, self.axis) or not arg.shape:
            raise Error(f"cannot take differences of order {order} of {arg}, {describe_shape(arg.shape)}")
        shape = list(arg.shape)
        shape[self.axis or 0] -= order
        super().__init__((arg,), tuple(shape))
        self.options = (order, self.axis)

    def evaluate(self, *values: Any) -> Any:
        return np.diff(values[0], self.order, axis=self.axis or 0)

    def apply(self, context: Context, *operands: Affine) -> Affine:
        taps = tuple(float((-1) ** (self.order - k) * comb(self.order, k)) for k in range(self.order + 1))
        stencil = Stencil(self.shape[self.axis or 0], taps)
        if self.axis is None:
            return operands[0].mapped(stencil)
        return operands[0].transformed(_along(stencil.matrix, self.args[0], self.axis))

    def monotonicity(self, context: Context, position: int) -> int:
        return int(self.order == 0)

    def bounds(self, context: Context) -> Bounds:
        return ANYWHERE


class DiagonalMatrix(Linear):
    def __init__(self, arg: Expr) -> None:
        super().__init__((arg,), (arg.size, arg.size))

    def evaluate(self, *values: Any) -> Any:
        return sp.diags_array(values[0], format="csr") if self.is_constant else np.diag(values[0])

    def apply(self, context: Context, *operands: Affine) -> Affine:
        order = np.arange(self.shape[0])
        entries = (np.ones(len(order)), (order * (len(order) + 1), order))
        return operands[0].transformed(sp.csr_array(entries, shape=(self.size, len(order))))

    def bounds(self, context: Context) -> Bounds:
        low, high = context.bounds(self.args[0])
        return min(low, 0.0), max(high, 0.0)

    def spelled(self, show: Show) -> str:
        return f"diag({show(self.args[0], SUM)})"


@function("affine")
def sum_(x: Operand, *, axis: int | None = None) -> Expr:
    """The sum of the entries."""
    return Sum(x, axis)


@function("affine")
def mean(x: Operand, *, axis: int | None = None) -> Expr:
    """The mean of the entries."""
    summed = Sum(x, axis)
    return summed / (x.size // summed.size)


@function("affine")
def cumsum(x: Operand, *, axis: int | None = None) -> Expr:
    """Running sums; of a matrix, down its columns unless an axis is given."""
    return Cumsum(x, 0 if axis is None and x.ndim == 2 else axis)


@function("affine")
def diff(x: Operand, k: int = 1, *, axis: int | None = None) -> Expr:
    """Differences of order k; of a matrix, down its columns unless an axis is given."""
    return Diff(x, k, 0 if axis is None and x.ndim == 2 else axis)


@function("affine", example="trace(S)")
def trace(X: Operand) -> Expr:
    """The sum of the diagonal."""
    return Sum(Index(X, (np.arange(check_square(X, "trace")),) * 2))


@function("affine")
def diag(x: Operand) -> Expr:
    """The diagonal of a square matrix, or the diagonal matrix of a vector."""
    if x.ndim == 1 or (x.ndim == 2 and x.shape[1] == 1 < x.size):
        return DiagonalMatrix(as_vector(x))
    return Index(x, (np.arange(check_square(x, "diag")),) * 2)


@function("affine", example="reshape(X, 3, 2)")
def reshape(x: Operand, *shape: int) -> Expr:
    """The same entries in another shape, in row-major order. One size may be -1."""
    sizes = list(np.ravel(shape).tolist())
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = x.size // max(1, -int(np.prod(sizes)))
    return Reshape(x, shape_from((sizes,), "the reshaped array"))


def _blocks(parts: Sequence[Expr], axis: int) -> Expr:
    if not parts:
        raise Error("there is nothing to stack")
    matrices = [p if p.ndim == 2 else Reshape(p, (p.size, 1) if axis else (1, p.size)) for p in parts]
    return Concatenate(matrices, axis)


@function("affine", example="hstack(x, 1)")
def hstack(*parts: Operand) -> Expr:
    """Vectors and scalars end to end, or matrices side by side, among which a vector is a column."""
    return Concatenate(parts, 0) if parts and all(part.ndim < 2 for part in parts) else _blocks(parts, 1)


@function("affine", example="vstack(X, S)")
def vstack(*parts: Operand) -> Expr:
    """Matrices one above another; a vector is a row."""
    return _blocks(parts, 0)


@function("affine", example="dot(y, x)")
def dot(a: Operand, b: Operand) -> Expr:
    """The sum of the entrywise product of two arrays of one shape."""
    if bool(a.shape) != bool(b.shape) and a.size != b.size:
        raise Error(f"dot needs one shape, but {a} is {describe_shape(a.shape)} and {b} is {describe_shape(b.shape)}")
    return Sum(a * b)


def _kron(a: Any, b: Any) -> Any:
    return sp.kron(a, b, format="csr") if sp.issparse(a) or sp.issparse(b) else np.kron(a, b)


@function("affine", example="kron(y, X)")
def kron(A: Operand, B: Operand) -> Expr:
    """The Kronecker product. Beside a matrix, a vector is a row."""
    left, right = (x if x.ndim == 2 else Reshape(x, (1, x.size)) for x in (A, B))
    shape = (left.shape[0] * right.shape[0], left.shape[1] * right.shape[1])
    if A.is_constant and B.is_constant:
        product: Expr = Computed(_kron, shape, left, right, sparse=True)
    else:
        i, j = np.indices(as_shape(shape, "kron"))
        m, n = right.shape
        product = Index(left, (i // m, j // n)) * Index(right, (i % m, j % n))
    return product if 2 in (A.ndim, B.ndim) else Reshape(product, (product.size,))


@function("affine", example="conv(y, x)")
def conv(c: Operand, x: Operand) -> Expr:
    """The full convolution of two vectors, one of them data."""
    kernel, signal = map(as_vector, (c, x) if c.is_constant else (x, c))
    if kernel.ndim != 1 or signal.ndim != 1:
        raise Error(f"conv needs two vectors, not {describe_shape(c.shape)} and {describe_shape(x.shape)}")
    shape = (kernel.size + signal.size - 1, signal.size)

    def conv(taps: Any) -> Any:
        return sp.diags_array(list(taps), offsets=-np.arange(len(taps)), shape=shape, format="csr")

    return MatMul(Computed(conv, shape, kernel), signal)
