"""Exponential and power cones, with the primal-dual scaling and corrector of Dahl and Andersen (2022).

A batch of k cones holds all first entries, then all second, then all third, so a vector reshapes to (3, k).
f is the barrier of the dual cone, of degree three. Its Hessian G is ill-conditioned near the boundary, so it is
only used through an exact triangular factor F with G = F'F.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import wrightomega

from ...arrays import EPS, Array, Indices, Mask, Matrix
from .base import Cones, Freedom, Pattern, Scaling, search_step

NEWTON_STEPS = 50
LEAST_EXPONENT, MOST_EXPONENT = 5.0, 200.0
_UPPER = np.triu_indices(3)


def _dot(u: Array, v: Array) -> Array:
    return np.einsum("ik,ik->k", u, v)


def _cross(u: Array, v: Array) -> Array:
    return np.array([u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]])


def _times(matrices: Array, v: Array) -> Array:
    return np.einsum("ijk,jk->ik", matrices, v)


def _transposed_times(matrices: Array, v: Array) -> Array:
    return np.einsum("jik,jk->ik", matrices, v)


def _factors(block: tuple[Array, Array, Array], last_row: Array, axes: list[int]) -> tuple[Array, Array]:
    """F and F⁻ᵀ for G = B + ℓℓ', where ℓ is `last_row` and B = [a, b; b, c] acts on the first two of `axes`."""
    (a, b, c), (i, j, k) = block, axes
    factor, inverse = np.zeros((2, 3, 3, len(a)))
    first, second = np.sqrt(a), np.sqrt(c - b * b / a)
    factor[0, i], factor[0, j], factor[1, j], factor[2] = first, b / first, second, last_row
    inverse[0, i], inverse[1, i], inverse[1, j] = 1 / first, -b / (a * second), 1 / second
    inverse[2, k] = 1 / last_row[k]
    inverse[:2, k] = -(inverse[:2, i] * last_row[i] + inverse[:2, j] * last_row[j]) * inverse[2, k]
    return factor, inverse


class TripleCones(Cones, ABC):
    def __init__(self, count: int) -> None:
        self.count, self.size, self.degree = count, 3 * count, 3 * count

    def members(self) -> Indices:
        return np.tile(np.arange(self.count), 3)

    def pattern(self) -> Pattern:
        rows, columns = ((side[:, None] * self.count + np.arange(self.count)).ravel() for side in _UPPER)
        return Pattern(rows, columns, np.zeros(0))

    @abstractmethod
    def inside(self, s: Array, z: Array, cones: Indices) -> Mask:
        """Whether each pair, from these cones, is interior."""

    @abstractmethod
    def hessian_factors(self, z: Array) -> tuple[Array, Array]:
        """F and F⁻ᵀ, of shape (3, 3, k)."""

    @abstractmethod
    def shadow(self, s: Array) -> Array:
        """The z with -∇f(z) = s."""

    @abstractmethod
    def third_derivative(self, z: Array, u: Array, v: Array) -> Array:
        """∇³f(z)[u, v]."""

    def scaling(self, s: Array, z: Array) -> Scaling:
        s, z = s.reshape(3, -1), z.reshape(3, -1)
        factor, inverse = self.hessian_factors(z)
        mu = _dot(s, z) / 3
        # In the coordinates where G is the identity, z has length √3, and both deviations are orthogonal to it.
        axis = _times(factor, z)
        s_deviation = _times(inverse, s) / mu - axis
        z_deviation = axis - _times(factor, self.shadow(s)) * mu
        for deviation in (s_deviation, z_deviation):
            deviation -= axis * (_dot(deviation, axis) / 3)
        central = ~(_dot(s_deviation, z_deviation) > np.sqrt(EPS))
        if central.any():
            s_deviation[:, central] = z_deviation[:, central] = _orthogonal(axis[:, central])
        normal = _cross(axis, z_deviation)
        roots = np.array([
            s / np.sqrt(3 * mu),
            _transposed_times(factor, s_deviation) * np.sqrt(mu / _dot(s_deviation, z_deviation)),
            _transposed_times(factor, normal) * np.sqrt(mu / _dot(normal, normal)),
        ])  # fmt: skip
        return _Scaling(self, s, z, roots, inverse, _transposed_times(factor, axis))


def _orthogonal(v: Array) -> Array:
    return _cross(v, np.eye(3)[:, np.abs(v).argmin(axis=0)])


@dataclass(frozen=True, eq=False)
class _Scaling(Scaling):
    cones: TripleCones
    s: Array
    z: Array
    roots: Array
    """W with H = W'W."""
    inverse: Array
    central_s: Array
    """-∇f(z)."""

    def entries(self) -> Array:
        return -np.einsum("lik,ljk->ijk", self.roots, self.roots)[_UPPER].ravel()

    def apply(self, v: Array) -> Array:
        return _transposed_times(self.roots, _times(self.roots, v.reshape(3, -1))).ravel()

    def corrector(self, target: float, ds: Array, dz: Array) -> Array:
        pulled_back = _transposed_times(self.inverse, _times(self.inverse, ds.reshape(3, -1)))
        bend = self.cones.third_derivative(self.z, dz.reshape(3, -1), pulled_back)
        return (self.s - target * self.central_s - bend / 2).ravel()

    def step(self, ds: Array, dz: Array, limit: float) -> float:
        start, change = np.vstack([self.s, self.z]), np.concatenate([ds, dz]).reshape(6, -1)
        cones = np.arange(self.cones.count)

        def is_inside(length: float) -> bool:
            # After a failure all trials are shorter, so only the cones that failed need them.
            nonlocal start, change, cones
            trial = start + length * change
            outside = np.flatnonzero(~self.cones.inside(trial[:3], trial[3:], cones))
            if 0 < len(outside) < len(cones):
                start, change, cones = start[:, outside], change[:, outside], cones[outside]
            return not len(outside)

        return search_step(is_inside, limit)


def _log_third(value: Array, gradient: Array, along: tuple[Array, Array], bent: tuple[Array, Array],
               mixed: Array, third: Array) -> Array:  # fmt: skip
    """∇³(-log ψ)[u, v] from ψ, ∇ψ, (∇ψ'u, ∇ψ'v), (∇²ψ u, ∇²ψ v), u'∇²ψ v and ∇³ψ[u, v]."""
    u_rate, v_rate = along[0] / value, along[1] / value
    return (gradient * (mixed / value - 2 * u_rate * v_rate) + bent[0] * v_rate + bent[1] * u_rate - third) / value


class ExponentialCones(TripleCones):
    """s1 exp(s0 / s1) ≤ s2. With ψ = z1 - z0 - z0 log(-z2 / z0), f = -log ψ - log(-z0) - log z2."""

    def centre(self) -> Array:
        return np.repeat([-1.05138394375023, 0.55640961860434, 1.25896788646446], self.count)

    def from_dual(self) -> Matrix:
        return sp.kron(np.array([[1.0, -1, 0], [-1, 0, 0], [0, 0, 1]]), sp.eye_array(self.count), format="csr")

    def rebasing(self, s: Array, z: Array) -> Matrix | None:
        """(s0 - t s1, s1, s2 exp(-t)), for an exponent t on which s and z agree."""
        s, z = s.reshape(3, -1), z.reshape(3, -1)
        low, high = np.sort([s[0] / s[1], 1 - z[1] / z[0]], axis=0)
        exponents = np.clip(0.0, low, high).clip(-MOST_EXPONENT, MOST_EXPONENT)
        if not (chosen := np.abs(exponents) > LEAST_EXPONENT).any():
            return None
        exponents = np.where(chosen, exponents, 0.0)
        diagonal = np.concatenate([np.ones(2 * self.count), np.exp(-exponents)])
        return sp.diags_array([diagonal, np.append(-exponents, np.zeros(self.count))], offsets=[0, self.count])

    def inside(self, s: Array, z: Array, cones: Indices) -> Mask:
        signs = (s[1] > 0) & (z[0] < 0)
        return signs & (s[1] * np.log(s[2] / s[1]) > s[0]) & (self._face(z)[0] > 0)

    @staticmethod
    def _face(z: Array) -> tuple[Array, Array]:
        """ψ and the logarithm in it."""
        logarithm = np.log(-z[2] / z[0])
        return z[1] - z[0] - z[0] * logarithm, logarithm

    def _face_and_gradient(self, z: Array) -> tuple[Array, Array]:
        face, logarithm = self._face(z)
        return face, np.array([-logarithm, np.ones(self.count), -z[0] / z[2]])

    def hessian_factors(self, z: Array) -> tuple[Array, Array]:
        face, gradient = self._face_and_gradient(z)
        curvature = -z[0] / face
        block = (1 + curvature) / z[0] ** 2, -curvature / (z[0] * z[2]), (1 + curvature) / z[2] ** 2
        return _factors(block, gradient / face, [0, 2, 1])

    def shadow(self, s: Array) -> Array:
        margin = np.log(s[2] / s[1]) - s[0] / s[1]
        # excess + log(1 + excess) = margin; a Newton step restores the digits that subtracting one loses.
        excess = wrightomega(1 + margin) - 1
        excess -= (excess + np.log1p(excess) - margin) * (1 + excess) / (2 + excess)
        first, last = -1 / (excess * s[1]), (1 + excess) / (excess * s[2])
        return np.array([first, 1 / s[1] + first * (1 + np.log(-last / first)), last])

    def third_derivative(self, z: Array, u: Array, v: Array) -> Array:
        face, gradient = self._face_and_gradient(z)
        zeros, (u0, u2), (v0, v2) = np.zeros(self.count), u[::2] / z[::2], v[::2] / z[::2]
        direction, ratio = np.array([zeros + 1, zeros, -z[0] / z[2]]), z[0] / z[2]
        third = np.array([u2 * v2 - u0 * v0, zeros, ratio * (u0 * v2 + u2 * v0 - 2 * u2 * v2)])
        bent, mixed = (direction * (u0 - u2), direction * (v0 - v2)), z[0] * (u0 - u2) * (v0 - v2)
        total = _log_third(face, gradient, (_dot(gradient, u), _dot(gradient, v)), bent, mixed, third)
        total[0] -= 2 * u0 * v0 / z[0]
        total[2] -= 2 * u2 * v2 / z[2]
        return total


class PowerCones(TripleCones):
    """s0^α s1^β ≥ |s2| with β = 1 - α. With φ = (z0 / α)^α (z1 / β)^β, f = -log(φ² - z2²) - β log z0 - α log z1."""

    def __init__(self, alphas: Array) -> None:
        super().__init__(len(alphas))
        self.powers = np.array([alphas, 1 - alphas])

    def centre(self) -> Array:
        return np.concatenate([np.sqrt(1 + self.powers).ravel(), np.zeros(self.count)])

    def freedom(self) -> Freedom:
        share = np.concatenate([np.ones(self.count), np.zeros(self.count), self.powers[0]])
        return Freedom(self.members(), self.members() + self.count, share)

    def from_dual(self) -> Matrix:
        return sp.diags_array(np.append(1 / self.powers, np.ones(self.count)))

    @staticmethod
    def _mean(pair: Array, powers: Array) -> Array:
        return pair[0] ** powers[0] * pair[1] ** powers[1]

    def inside(self, s: Array, z: Array, cones: Indices) -> Mask:
        powers = self.powers[:, cones]
        return (self._mean(s, powers) > np.abs(s[2])) & (self._mean(z[:2] / powers, powers) > np.abs(z[2]))

    def hessian_factors(self, z: Array) -> tuple[Array, Array]:
        alpha, beta = self.powers
        mean = self._mean(z[:2] / self.powers, self.powers)
        product, squares = (mean - z[2]) * (mean + z[2]), mean**2 + z[2] ** 2
        radial, bend = 2 * mean**2 / squares, 2 * alpha * beta * mean**2 / product
        block = (
            (radial * alpha**2 + bend + beta) / z[0] ** 2,
            (radial * alpha * beta - bend) / (z[0] * z[1]),
            (radial * beta**2 + bend + alpha) / z[1] ** 2,
        )
        last_row = np.vstack([-radial * z[2] * self.powers / z[:2], np.ones(self.count)])
        return _factors(block, last_row * (np.sqrt(2 * squares) / product), [0, 1, 2])

    def shadow(self, s: Array) -> Array:
        # With t = -s2 z2, the margin 2 log(mean(s) / |s2|) is a concave increasing function of 1 / t, so Newton's
        # method rises to the root from zero.
        powers = self.powers
        margin = np.minimum(2 * np.log(self._mean(s, powers) / np.abs(s[2])), -np.log(EPS))
        rates, logs = (1 + powers) / powers, np.zeros(self.count)
        for _ in range(NEWTON_STEPS):
            inverse = np.expm1(logs)
            value = 2 * _dot(powers, np.log1p(rates * inverse)) - np.log1p(2 * inverse)
            slope = (2 * _dot(powers, rates / (1 + rates * inverse)) - 2 / (1 + 2 * inverse)) * (1 + inverse)
            change = (margin - value) / slope
            logs += change
            if not np.any(np.abs(change) > np.sqrt(EPS) * logs):
                break
        t = 1 / np.expm1(logs)
        last = np.divide(-t, s[2], out=np.zeros(self.count), where=margin < -np.log(EPS))
        return np.vstack([(1 + powers + powers * t) / s[:2], last])

    def third_derivative(self, z: Array, u: Array, v: Array) -> Array:
        powers, zeros = self.powers, np.zeros(self.count)
        mean, u_rates, v_rates = self._mean(z[:2] / powers, powers), u[:2] / z[:2], v[:2] / z[:2]
        u_turn, v_turn = u_rates[0] - u_rates[1], v_rates[0] - v_rates[1]
        bend = -mean * powers[0] * powers[1]
        direction, mixed = bend * np.array([1 / z[0], -1 / z[1], zeros]), bend * u_turn * v_turn
        crossed = (u_rates * v_turn + v_rates * u_turn) * direction[:2]
        third = np.vstack([mixed * powers / z[:2] - crossed, zeros])
        total = np.vstack([-2 * powers[::-1] * u_rates * v_rates / z[:2], zeros])
        for sign in (1, -1):
            gradient = np.vstack([mean * powers / z[:2], zeros + sign])
            along, bent = (_dot(gradient, u), _dot(gradient, v)), (direction * u_turn, direction * v_turn)
            total += _log_third(mean + sign * z[2], gradient, along, bent, mixed, third)
        return total
