"""Entrywise and matrix products."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ...errors import Error
from ...solvers.affine import Affine
from ...solvers.arrays import Entries, spread
from ...solvers.blocks import Kronecker, Stored, structured
from ..linear import Bounds, Context, Linear, sign_of, signed
from ..node import ATOM, POWER, PRODUCT, Expr, Show, describe_shape
from ..values import dense_if_sparse
from .broadcasting import as_vector, conform, summed_for


class Product(Linear):
    """Linear when one factor is constant."""

    binding, takes_sparse = PRODUCT, True

    @property
    def is_linear(self) -> bool:
        return self.args[0].is_constant or self.args[1].is_constant

    @property
    def factors(self) -> tuple[Expr, Expr]:
        """The constant factor, then the other."""
        left, right = self.args
        return (left, right) if left.is_constant else (right, left)

    def monotonicity(self, context: Context, position: int) -> int:
        return sign_of(context.bounds(self.args[1 - position]))

    def bounds(self, context: Context) -> Bounds:
        return _interval_product(*map(context.bounds, self.args))


def _interval_product(one: Bounds, other: Bounds) -> Bounds:
    corners = [a * b if a and b else 0.0 for a in one for b in other]
    return min(corners), max(corners)


class Multiply(Product):
    """Entry by entry."""

    def __init__(self, left: Expr, right: Expr) -> None:
        super().__init__(*conform((left, right), "multiply"))

    def evaluate(self, *values: Any) -> Any:
        left, right = values
        product = left * right
        if self.is_constant or sp.issparse(product) or not np.isnan(product).any():
            return product
        # A weight of zero cancels an infinite value at the edge of a domain, as in 0 log 0.
        return np.where((left == 0) | (right == 0), 0.0, product)

    def apply(self, context: Context, *operands: Affine) -> Affine:
        scale = context.entries(self.factors[0])
        if isinstance(scale, np.ndarray) and operands[0].rows < self.size:
            return operands[0].transformed(scale[:, None])
        return operands[0].repeated(self.size) * scale

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        constant, other = self.factors
        return [(other, summed_for(other, self, weights * context.entries(constant)))]

    def spelled(self, show: Show) -> str:
        left, right = self.args
        return f"{show(left, PRODUCT)}{' .* ' if left.shape and right.shape else '*'}{show(right, POWER)}"


class MatMul(Product):
    def __init__(self, left: Expr, right: Expr) -> None:
        if not (left.shape and right.shape):
            raise Error(f"a matrix product of {left} and {right} needs vectors or matrices: scale with * instead")
        if left.shape[-1] != right.shape[0] or (left.ndim == 1 and right.is_constant and right.shape[1:] == (1,)):
            left, right = (as_vector(node) if node.is_constant else node for node in (left, right))
        if left.shape[-1] != right.shape[0]:
            raise Error(
                f"cannot multiply {left}, {describe_shape(left.shape)}, by {right}, {describe_shape(right.shape)}:"
                f" {left.shape[-1]} is not {right.shape[0]}"
            )
        super().__init__((left, right), left.shape[:-1] + right.shape[1:])

    def evaluate(self, *values: Any) -> Any:
        left, right = values
        product = left @ right
        if self.is_constant or sp.issparse(product) or not np.isnan(product).any():
            return product
        # As in Multiply: only the nonzero weights count.
        if self.args[0].is_constant:
            return (sp.csr_array(np.atleast_2d(dense_if_sparse(left))) @ right).reshape(self.shape)
        return (sp.csr_array(np.atleast_2d(dense_if_sparse(right).T)) @ left.T).T.reshape(self.shape)

    def apply(self, context: Context, *operands: Affine) -> Affine:
        constant, other = self.factors
        on_left = self.args[0].is_constant
        if on_left and constant.shape[1:] == (other.size,):
            return operands[0].mapped(context.block(constant))
        value = context.constant(constant)
        matrix = value[None, :] if constant.ndim == 1 else value if on_left else value.T
        copies = other.size // matrix.shape[1]
        if copies == 1:
            return operands[0].mapped(structured(matrix))
        if on_left:
            return operands[0].mapped(Kronecker(Stored(matrix), copies))
        return operands[0].transformed(sp.kron(sp.eye_array(copies), sp.csr_array(matrix), format="csr"))

    def pull(self, context: Context, weights: Entries) -> list[tuple[Expr, Entries]]:
        constant, other = self.factors
        value, full = context.constant(constant), np.array(spread(weights, self.size))
        if self.args[0].is_constant:
            matrix = value[None, :] if constant.ndim == 1 else value
            return [(other, (matrix.T @ full.reshape(matrix.shape[0], -1)).ravel())]
        matrix = value[:, None] if constant.ndim == 1 else value
        return [(other, (matrix @ full.reshape(-1, matrix.shape[1]).T).T.ravel())]

    def bounds(self, context: Context) -> Bounds:
        return signed(super().bounds(context))

    def spelled(self, show: Show) -> str:
        left, right = self.args
        return (
            f"{show(left, ATOM)}'{show(right, ATOM)}"
            if left.ndim == 1
            else f"{show(left, PRODUCT)}*{show(right, POWER)}"
        )
