"""Second-order cones s0 ≥ ‖s1:‖ with Nesterov-Todd scaling.

With J = diag(1, -I), H = W² = η²(2ww' - J) where w'Jw = 1, and λ = Wz. A large cone's H is a diagonal plus two
terms of rank one, which take two extra unknowns and no fill (Domahidi, Chu and Boyd, 2013).
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ...arrays import EPS, Array, Indices, Matrix
from ...compiled import kernel
from .base import Cones, Freedom, Pattern, Scaling

LARGEST_DENSE = 5
LEAST_ANGLE, MOST_ANGLE = 2.0, 9.0
"""Beyond the second, a pair is running off to infinity, and a rotation would only hide that."""
LEAST_GAP = 16 * EPS
"""The share of s0 z0 below which s'z is rounding error. A cone waits there while the others go on."""


class SecondOrderCones(Cones):
    """`rotated` marks cones stated as 2 s0 s1 ≥ ‖s2:‖², whose first two rows equilibration turns by 45°."""

    def __init__(self, sizes: Indices, rotated: Indices) -> None:
        self.sizes, self.starts = sizes, np.concatenate([[0], np.cumsum(sizes)])
        self.size, self.degree = int(self.starts[-1]), len(sizes)
        self.rotated = rotated.astype(bool)
        self.stored = int(np.where(sizes > LARGEST_DENSE, 3 * sizes + 2, sizes * (sizes + 1) // 2).sum())

    def centre(self) -> Array:
        point = np.zeros(self.size)
        point[self.starts[:-1]] = 1
        return point

    def members(self) -> Indices:
        return np.repeat(np.arange(self.degree), self.sizes)

    def freedom(self) -> Freedom:
        members, heads = self.members(), self.starts[:-1][self.rotated]
        share = np.where(self.rotated, 0.5, 1.0)[members]
        share[heads], share[heads + 1] = 1, 0
        partners = np.where(self.rotated, self.degree + np.cumsum(self.rotated) - 1, 0)
        return Freedom(members, partners[members], share)

    def rebasing(self, s: Array, z: Array) -> Matrix | None:
        """A hyperbolic rotation in the plane of each cone's head and its largest other entry."""
        heads, sizes = self.starts[:-1], np.abs(s)
        sizes[heads] = -1
        others = np.lexsort((sizes, self.members()))[self.starts[1:] - 1]
        angles = (np.arctanh(s[others] / s[heads]) - np.arctanh(z[others] / z[heads])) / 2
        if not (chosen := (np.abs(angles) > LEAST_ANGLE) & (np.abs(angles) < MOST_ANGLE) & ~self.rotated).any():
            return None
        heads, others, angles, diagonal = heads[chosen], others[chosen], angles[chosen], np.ones(self.size)
        diagonal[heads] = diagonal[others] = np.cosh(angles)
        beside = sp.coo_array((-np.sinh(angles), (heads, others)), shape=(self.size,) * 2)
        return sp.diags_array(diagonal) + beside + beside.T

    def pattern(self) -> Pattern:
        rows, columns = np.empty((2, self.stored), np.intp)
        _pattern(self.starts, rows, columns)
        return Pattern(rows, columns, np.tile([-1.0, 1.0], np.count_nonzero(self.sizes > LARGEST_DENSE)))

    def scaling(self, s: Array, z: Array) -> Scaling:
        (w, scaled), eta = np.empty((2, self.size)), np.empty(self.degree)
        _nesterov_todd(self.starts, s, z, w, eta, scaled)
        return _Scaling(self, s, z, w, eta, scaled)


@dataclass(frozen=True, eq=False)
class _Scaling(Scaling):
    cones: SecondOrderCones
    s: Array
    z: Array
    w: Array
    eta: Array
    scaled: Array
    """λ."""

    def _root(self, v: Array, inverse: bool = False) -> Array:
        product = np.empty(len(v))
        _multiply(self.cones.starts, self.w, self.eta, v, inverse, product)
        return product

    def entries(self) -> Array:
        values = np.empty(self.cones.stored)
        _entries(self.cones.starts, self.w, self.eta, values)
        return values

    def apply(self, v: Array) -> Array:
        return self._root(self._root(v))

    def corrector(self, target: float, ds: Array, dz: Array) -> Array:
        quotient = np.empty(len(ds))
        heads = self.cones.starts[:-1]
        targets = np.maximum(target, LEAST_GAP * self.s[heads] * self.z[heads])
        _divided_product(self.cones.starts, self.scaled, self._root(ds, True), self._root(dz), targets, quotient)
        return self.s + self._root(quotient)

    def step(self, ds: Array, dz: Array, limit: float) -> float:
        return 1 / max(1 / limit, _approach(self.cones.starts, self.s, ds), _approach(self.cones.starts, self.z, dz))


@kernel()
def _tail_dot(u: Array, v: Array, head: int, stop: int) -> float:
    total = 0.0
    for i in range(head + 1, stop):
        total += u[i] * v[i]
    return total


@kernel()
def _hyperbolic_norm(u: Array, head: int, stop: int) -> float:
    tail = np.sqrt(_tail_dot(u, u, head, stop))
    return np.sqrt((u[head] - tail) * (u[head] + tail))


@kernel()
def _nesterov_todd(starts: Indices, s: Array, z: Array, w: Array, eta: Array, scaled: Array) -> None:
    for cone in range(len(eta)):
        head, stop = starts[cone], starts[cone + 1]
        s_norm, z_norm = _hyperbolic_norm(s, head, stop), _hyperbolic_norm(z, head, stop)
        s0, z0, mean = s[head] / s_norm, z[head] / z_norm, np.sqrt(s_norm * z_norm)
        gamma = np.sqrt((1 + max(1.0, s0 * z0 + _tail_dot(s, z, head, stop) / (s_norm * z_norm))) / 2)
        eta[cone], scaled[head] = np.sqrt(s_norm / z_norm), gamma * mean
        for i in range(head + 1, stop):
            si, zi = s[i] / s_norm, z[i] / z_norm
            w[i] = (si - zi) / (2 * gamma)
            scaled[i] = mean * ((gamma + z0) * si + (gamma + s0) * zi) / (s0 + z0 + 2 * gamma)
        w[head] = np.sqrt(1 + _tail_dot(w, w, head, stop))


@kernel()
def _multiply(starts: Indices, w: Array, eta: Array, v: Array, inverse: bool, product: Array) -> None:
    """W v, or W⁻¹ v."""
    sign = -1.0 if inverse else 1.0
    for cone in range(len(eta)):
        head, stop = starts[cone], starts[cone + 1]
        factor, overlap = 1 / eta[cone] if inverse else eta[cone], _tail_dot(w, v, head, stop)
        product[head] = factor * (w[head] * v[head] + sign * overlap)
        along = sign * v[head] + overlap / (1 + w[head])
        for i in range(head + 1, stop):
            product[i] = factor * (v[i] + along * w[i])


@kernel()
def _divided_product(starts: Indices, scaled: Array, u: Array, v: Array, targets: Array, quotient: Array) -> None:
    """The solution of λ ∘ quotient = u ∘ v - target e, where ∘ is the Jordan product."""
    for cone in range(len(starts) - 1):
        head, stop = starts[cone], starts[cone + 1]
        for i in range(head + 1, stop):
            quotient[i] = u[head] * v[i] + v[head] * u[i]
        first = u[head] * v[head] + _tail_dot(u, v, head, stop) - targets[cone]
        determinant = _hyperbolic_norm(scaled, head, stop) ** 2
        quotient[head] = (scaled[head] * first - _tail_dot(scaled, quotient, head, stop)) / determinant
        for i in range(head + 1, stop):
            quotient[i] = (quotient[i] - quotient[head] * scaled[i]) / scaled[head]


@kernel()
def _approach(starts: Indices, u: Array, step: Array) -> float:
    """The inverse of the longest step, found after a hyperbolic rotation that takes u to the axis."""
    fastest = 0.0
    for cone in range(len(starts) - 1):
        head, stop = starts[cone], starts[cone + 1]
        norm = _hyperbolic_norm(u, head, stop)
        axial = (u[head] * step[head] - _tail_dot(u, step, head, stop)) / norm
        along, squares = (axial + step[head]) / (u[head] + norm), 0.0
        for i in range(head + 1, stop):
            squares += (step[i] - along * u[i]) ** 2
        fastest = max(fastest, (np.sqrt(squares) - axial) / norm)
    return fastest


@kernel()
def _pattern(starts: Indices, rows: Indices, columns: Indices) -> None:
    entry, extra = 0, starts[-1]
    for cone in range(len(starts) - 1):
        head, stop = starts[cone], starts[cone + 1]
        large = stop - head > LARGEST_DENSE
        for i in range(head, stop):
            for j in range(3 if large else stop - i):
                rows[entry], columns[entry] = i, extra + j - 1 if large and j else i + j
                entry += 1
        for _ in range(2 if large else 0):
            rows[entry], columns[entry] = extra, extra
            entry, extra = entry + 1, extra + 1


@kernel()
def _entries(starts: Indices, w: Array, eta: Array, values: Array) -> None:
    entry = 0
    for cone in range(len(eta)):
        head, stop, scale = starts[cone], starts[cone + 1], -(eta[cone] ** 2)
        if stop - head <= LARGEST_DENSE:
            for i in range(head, stop):
                for j in range(i, stop):
                    values[entry] = scale * (2 * w[i] * w[j] + (0 if i != j else -1 if i == head else 1))
                    entry += 1
            continue
        # 2ww' - J = I + uu' - vv', where u and v lie along its eigenvectors (‖w1:‖, ±w1:).
        tail = np.sqrt(_tail_dot(w, w, head, stop))
        stretch = w[head] + tail
        u = scale * np.sqrt(stretch / tail) if tail else 0.0
        v = u / stretch
        values[entry], values[entry + 1], values[entry + 2] = scale, -v * tail, u * tail
        for i in range(head + 1, stop):
            entry += 3
            values[entry], values[entry + 1], values[entry + 2] = scale, v * w[i], u * w[i]
        values[entry + 3], values[entry + 4] = scale, -scale
        entry += 5
