"""Strictly convex functions of one number, from which smooth losses are made."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..affine import Affine, interleave
from ..arrays import Array
from .base import Builder
from .cones import Exponential, Power, SecondOrder
from .piecewise import Piecewise

INF = np.inf
TINY = float(np.finfo(float).tiny)


class Curve(ABC):
    """φ, strictly convex and differentiable on an open interval, with an infinite slope at any finite end.

    `slopes` holds the limits of φ' at the two ends, so the conjugate's domain lies between them. For a finite
    slope s, `tails` holds the limit of φ(u) - s u toward that end: a number, or -inf if there is no asymptote.
    """

    name: str
    domain: tuple[float, float] = (-INF, INF)
    slopes: tuple[float, float] = (-INF, INF)
    tails: tuple[float, float] = (-INF, -INF)
    closed: bool = False
    """Whether φ is finite at the finite ends of its domain."""
    is_conic: bool = False
    """Whether `conjugate` and `graph` are known."""

    @abstractmethod
    def value(self, u: Array) -> Array:
        """φ(u), which is inf outside the domain."""

    @abstractmethod
    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        """φ, φ' and φ'' inside the domain. The three may be one array."""

    def conjugate(self, z: Array) -> Array:
        raise NotImplementedError(f"{self.name} has no known conjugate")

    def graph(self, builder: Builder, u: Affine) -> Affine:
        """An upper bound on each φ(u_i) that the added constraints allow to be tight."""
        raise NotImplementedError(f"{self.name} has no conic form")


def _one(like: Affine) -> Affine:
    return Affine.constant(1.0, like.rows)


def _xlogx(z: Array) -> Array:
    return z * np.log(np.maximum(z, TINY))


def require_mean(builder: Builder, alpha: float, a: Affine, b: Affine, c: Affine) -> None:
    """a^alpha b^(1 - alpha) ≥ |c|, entry by entry."""
    if alpha == 0.5:
        builder.require(SecondOrder(np.full(a.rows, 3), rotated=True), interleave([a * 0.5, b, c]))
    else:
        builder.require(Power(np.full(a.rows, alpha)), interleave([a, b, c]))


def require_exp(builder: Builder, a: Affine, b: Affine, c: Affine) -> None:
    """b exp(a / b) ≤ c, entry by entry."""
    builder.require(Exponential(a.rows), interleave([a, b, c]))


class Exp(Curve):
    name, slopes, tails, is_conic = "exp", (0.0, INF), (0.0, -INF), True

    def value(self, u: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(u)

    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        value = self.value(u)
        return value, value, value

    def conjugate(self, z: Array) -> Array:
        return _xlogx(z) - z

    def graph(self, builder: Builder, u: Affine) -> Affine:
        bound = builder.variable(u.rows)
        require_exp(builder, u, _one(u), bound)
        return bound


class Softplus(Curve):
    """log(1 + exp(u))."""

    name, slopes, tails, is_conic = "softplus", (0.0, 1.0), (0.0, 0.0), True

    def value(self, u: Array) -> Array:
        return np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u)))

    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        small = np.abs(u)
        np.exp(np.negative(small, out=small), out=small)
        value, likelier = np.log1p(small), 1 + small
        value += np.maximum(u, 0)
        np.reciprocal(likelier, out=likelier)
        # A choice by `where` mispredicts its branches, and would take longer than all the rest.
        slope = np.maximum(small, u >= 0)
        slope *= likelier
        small *= likelier
        return value, slope, np.multiply(small, likelier, out=small)

    def conjugate(self, z: Array) -> Array:
        return _xlogx(z) + (1 - z) * np.log1p(-np.minimum(z, np.nextafter(1, 0)))

    def graph(self, builder: Builder, u: Affine) -> Affine:
        bound = builder.variable(u.rows)
        shares = Exp().graph(builder, u - bound) + Exp().graph(builder, -bound)
        builder.require(Piecewise.nonnegative(u.rows), 1.0 - shares)
        return bound


class NegLog(Curve):
    name, domain, slopes, is_conic = "-log", (0.0, INF), (-INF, 0.0), True

    def value(self, u: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -np.log(np.maximum(u, 0))

    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        inverse = 1 / u
        return self.value(u), -inverse, inverse * inverse

    def conjugate(self, z: Array) -> Array:
        return self.value(-z) - 1

    def graph(self, builder: Builder, u: Affine) -> Affine:
        bound = builder.variable(u.rows)
        require_exp(builder, -bound, _one(u), u)
        return bound


class XLogX(Curve):
    name, domain, closed, is_conic = "u log u", (0.0, INF), True, True

    def value(self, u: Array) -> Array:
        return np.where(u >= 0, _xlogx(u), INF)

    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        inside = np.maximum(u, TINY)
        return self.value(u), np.log(inside) + 1, 1 / inside

    def conjugate(self, z: Array) -> Array:
        return Exp().value(z - 1)

    def graph(self, builder: Builder, u: Affine) -> Affine:
        bound = builder.variable(u.rows)
        require_exp(builder, -bound, u, _one(u))
        return bound


@dataclass(eq=False)
class PowerCurve(Curve):
    """|u|^p for p > 1; -u^p on u ≥ 0 for 0 < p < 1; u^p on u > 0 for p < 0."""

    p: float

    def __post_init__(self) -> None:
        self.name, self.is_conic = f"power {self.p:g}", True
        self.sign = -1.0 if 0 < self.p < 1 else 1.0
        if self.p < 1:
            self.domain, self.slopes, self.closed = (0.0, INF), (-INF, 0.0), self.p > 0
            self.tails = (-INF, 0.0 if self.p < 0 else -INF)

    def value(self, u: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return np.where(u >= self.domain[0], self.sign * np.abs(u) ** self.p, INF)

    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        p, size = self.p, np.abs(u)
        direction = np.sign(u) if p > 1 else self.sign
        with np.errstate(divide="ignore", over="ignore"):
            return self.value(u), direction * p * size ** (p - 1), abs(p * (p - 1)) * size ** (p - 2)

    def conjugate(self, z: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return self.sign * (self.p - 1) * np.abs(z / self.p) ** (self.p / (self.p - 1))

    def graph(self, builder: Builder, u: Affine) -> Affine:
        bound = builder.variable(u.rows)
        if self.p > 1:
            require_mean(builder, 1 / self.p, bound, _one(u), u)
        elif self.p > 0:
            require_mean(builder, self.p, u, _one(u), bound)
        else:
            require_mean(builder, 1 / (1 - self.p), bound, u, _one(u))
        return bound
