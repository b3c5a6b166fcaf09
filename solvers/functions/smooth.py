"""Differentiable terms: entrywise curves, quadratic forms and log-sum-exp."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..affine import Affine, stack
from ..arrays import EPS, Array, Entries, Indices, Matrix, dense, is_one, pick, scale_rows, weighted_sum
from ..definite import Definiteness, Symmetric, definiteness
from ..memory import require_dense
from .base import Builder, Differentiable
from .cones import SecondOrder
from .curves import TINY, Curve, Exp
from .piecewise import Piecewise


@dataclass(frozen=True, eq=False)
class Smooth(Differentiable):
    """Σ weights_i φ(u_i) + slope_i u_i, with positive weights."""

    size: int
    curve: Curve
    weights: Entries = 1.0
    slope: Entries = 0.0

    separable = True

    def take(self, rows: Indices) -> "Smooth":
        return Smooth(len(rows), self.curve, pick(self.weights, rows), pick(self.slope, rows))

    @cached_property
    def dual_limits(self) -> tuple[Entries, Entries]:
        """The ends of the conjugate's domain."""
        lower, upper = (end if np.isinf(end) else end * self.weights + self.slope for end in self.curve.slopes)
        return lower, upper

    @property
    def has_boundary(self) -> bool:
        return self.curve.closed

    def _inside(self, u: Array) -> Array:
        return np.clip(u, *self.curve.domain) if self.curve.closed else u

    def entries(self, u: Array) -> Array:
        return self.weights * self.curve.value(self._inside(u)) + self.slope * u

    def value(self, u: Array) -> float:
        return weighted_sum(self.weights, self.curve.value(self._inside(u))) + weighted_sum(self.slope, u)

    def magnitude(self, u: Array, value: float) -> float:
        curved = weighted_sum(self.weights, np.abs(self.curve.value(self._inside(u))))
        return curved + weighted_sum(np.abs(self.slope), np.abs(u))

    def excess(self, u: Array, scale: Array) -> float:
        return Piecewise.zero(self.size).excess(u - self._inside(u), scale)

    def derivatives(self, u: Array) -> tuple[float, Array, Array]:
        values, first, second = self.curve.derivatives(self._inside(u))
        value = weighted_sum(self.weights, values)
        if not is_one(self.weights):
            first, second = self.weights * first, self.weights * second
        if isinstance(self.slope, np.ndarray) or self.slope or first is second:
            return value + weighted_sum(self.slope, u), first + self.slope, second
        return value, first, second

    def repair_dual(self, u: Array, z: Array) -> Array:
        return np.clip(z, *self.dual_limits) if self.curve.is_conic else self.derivatives(u)[1]

    def conjugate(self, z: Array) -> float:
        unweighted = np.clip((z - self.slope) / self.weights, *self.curve.slopes)
        return weighted_sum(self.weights, self.curve.conjugate(unweighted))

    def gap(self, u: Array, z: Array, value: float) -> float:
        return super().gap(u, z, value) if self.curve.is_conic else 0.0

    @property
    def has_graph(self) -> bool:
        return self.curve.is_conic

    def graph(self, builder: Builder, u: Affine) -> Affine:
        return self.curve.graph(builder, u) * self.weights + u * self.slope


@dataclass(frozen=True, eq=False)
class Quadratic(Differentiable):
    """u'Pu / 2 for a symmetric positive semidefinite P, dense or sparse."""

    matrix: Matrix
    known: Definiteness | None = None
    """What the test of convexity found, which spares a second factorisation."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", self.matrix.shape[0])

    @cached_property
    def _block(self) -> Symmetric:
        return Symmetric(self.matrix)

    @cached_property
    def is_definite(self) -> bool:
        """Whether P is shown to be positive definite beyond rounding."""
        is_testable = self.known is None and isinstance(self.matrix, np.ndarray)
        return (definiteness(self.matrix) if is_testable else self.known) == Definiteness.DEFINITE

    def value(self, u: Array) -> float:
        return float(u @ self._block.matvec(u)) / 2

    def derivatives(self, u: Array) -> tuple[float, Array, Matrix]:
        gradient = self._block.matvec(u)
        return float(u @ gradient) / 2, gradient, self.matrix

    def repair_dual(self, u: Array, z: Array) -> Array:
        return self._block.matvec(u)

    def conjugate(self, z: Array) -> float:
        return float(np.sum(np.linalg.lstsq(self.root.T, z)[0] ** 2)) / 2

    def gap(self, u: Array, z: Array, value: float) -> float:
        return 0.0

    @cached_property
    def root(self) -> Array:
        """R of full row rank with R'R = P to rounding."""
        require_dense(self.size, self.size, "the root of a quadratic form", copies=5)
        matrix = dense(self.matrix)
        units = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1.0))
        eigenvalues, vectors = np.linalg.eigh(matrix / np.outer(units, units))
        kept = eigenvalues > self.size * EPS * eigenvalues[-1]
        return (vectors[:, kept] * np.sqrt(eigenvalues[kept])).T * units

    def graph(self, builder: Builder, u: Affine) -> Affine:
        return half_squared_norm(builder, u.transformed(self.root))


def half_squared_norm(builder: Builder, u: Affine) -> Affine:
    """An upper bound on ‖u‖² / 2, with one cone."""
    bound = builder.variable(1)
    builder.require(SecondOrder(np.array([u.rows + 2]), rotated=True), stack([bound, Affine.constant(1.0, 1), u]))
    return bound


@dataclass(frozen=True, eq=False)
class LogSumExp(Differentiable):
    """Σ_i weights_i log Σ_k exp(U_ik) + slope'u, where u is the row-major matrix U with `count` rows."""

    count: int
    width: int
    weights: Entries = 1.0
    slope: Entries = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", self.count * self.width)

    def softmax(self, u: Array) -> tuple[Array, Array]:
        """Each row's log-sum-exp, and the shares of its entries, which lie in Fortran order."""
        # NumPy reduces many short rows slowly, so they become columns.
        shares = u.reshape(self.count, self.width).T.copy()
        tops = shares.max(axis=0)
        shares -= tops
        totals = np.exp(shares, out=shares).sum(axis=0)
        shares *= 1 / totals
        return tops + np.log(totals), shares.T

    def first_order(self, u: Array) -> tuple[float, Array, Array]:
        """The value, the gradient and the shares, which determine the Hessian and are far smaller."""
        values, shares = self.softmax(u)
        gradient = scale_rows(shares, self.weights).flatten()
        gradient += self.slope
        return weighted_sum(self.weights, values) + weighted_sum(self.slope, u), gradient, shares

    def hessian(self, shares: Array) -> Matrix:
        require_dense(self.size, self.width, "the Hessian of log_sum_exp", copies=3)
        blocks = np.einsum("ik,im->ikm", scale_rows(shares, -self.weights), shares, order="C")
        blocks.reshape(self.count, -1)[:, :: self.width + 1] = scale_rows(shares * (1 - shares), self.weights)
        return sp.bsr_array((blocks, np.arange(self.count), np.arange(self.count + 1)), shape=(self.size,) * 2)

    def value(self, u: Array) -> float:
        return weighted_sum(self.weights, self.softmax(u)[0]) + weighted_sum(self.slope, u)

    def magnitude(self, u: Array, value: float) -> float:
        return weighted_sum(self.weights, np.abs(self.softmax(u)[0])) + weighted_sum(np.abs(self.slope), np.abs(u))

    def derivatives(self, u: Array) -> tuple[float, Array, Matrix]:
        value, gradient, shares = self.first_order(u)
        return value, gradient, self.hessian(shares)

    def shares(self, z: Array) -> Array:
        """The point of the simplex that each row of a dual stands for."""
        return scale_rows((z - self.slope).reshape(self.count, self.width), 1 / self.weights)

    def repair_dual(self, u: Array, z: Array) -> Array:
        shares = self.shares(z)
        totals = shares @ np.ones(self.width)
        if shares.min() >= 0 and np.abs(totals - 1).max() <= 4 * self.width * EPS:
            return z
        shares = np.maximum(shares, TINY)
        return scale_rows(shares, self.weights / (shares @ np.ones(self.width))).ravel() + self.slope

    def conjugate(self, z: Array) -> float:
        shares = np.maximum(self.shares(z), TINY)
        return weighted_sum(self.weights, (shares * np.log(shares)) @ np.ones(self.width))

    def graph(self, builder: Builder, u: Affine) -> Affine:
        bound = builder.variable(self.count)
        row_sums = sp.kron(sp.eye_array(self.count), np.ones((1, self.width)), format="csr")
        shares = Exp().graph(builder, u - bound.take(np.repeat(np.arange(self.count), self.width)))
        builder.require(Piecewise.nonnegative(self.count), 1.0 - shares.transformed(row_sums))
        return bound * self.weights + (u * self.slope).transformed(row_sums)
