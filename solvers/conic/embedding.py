"""Predictor-corrector steps on the homogeneous embedding with a quadratic objective (Goulart and Chen, 2024).

The embedding asks for s, z in the cones and τ, κ ≥ 0 with

    Px + A'z + qτ = 0        Ax + s = bτ        q'x + b'z + x'Px / τ + κ = 0.

Iterates are kept divided by τ, and a step is split into a multiple t of the iterate and a rest Δ. With r_d and r_p
the first two residuals, a step that removes the share η of them solves

    PΔx + A'Δz = -(η + t) r_d        AΔx + Δs = -(η + t) r_p        Δs + HΔz = -c - 2ts
    r_d'Δx - r_p'Δz - t(s'z + κ) = z'c + c_κ - η(s'z + κ)        Δκ = -c_κ - 2tκ.

Every term vanishes at a solution, so nothing cancels, and the regularisation acts only on small quantities.
"""

from dataclasses import dataclass
from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..compiled import kernel
from .cones.linear import approach
from .kkt import Newton, Solved, Step
from .products import largest
from .standard import Conic

START = 2.0
"""The size of the first s and z, where the data has size one."""
FAR_BOUND = 100.0
"""A slack that is this many times larger at x = 0 starts out large."""
INEXACTNESS = 1e-3
"""The share of a residual that a step may leave behind."""
ROUNDING = 1e-15
LONGEST_FRACTION = 0.998
LINEAR_CAUTION, CURVED_CAUTION = 0.04, 0.15
"""A step stays so much further from the boundary as the predictor falls short of a full step."""
LONG_STEP = 0.9
TRUSTED = 0.01
"""If a factor's first solve misses by less than this share of the tolerance, its others go unchecked."""


class Iterate:
    def __init__(self, problem: Conic, x: Array, s: Array, z: Array, kappa: float, step_length: float) -> None:
        self.problem, self.x, self.s, self.z, self.kappa, self.step_length = problem, x, s, z, kappa, step_length
        self.dual_residual, self.primal_residual, self.curvature = problem.products(x, s, z, problem.q, problem.b)
        self.primal_error, self.dual_error = largest(self.primal_residual), largest(self.dual_residual)
        self.largest_x, self.largest_z = largest(x), largest(z)
        self.x_size, self.z_size = max(1.0, self.largest_x), max(1.0, self.largest_z)
        self.complementarity = float(s @ z)
        self.mu = (self.complementarity + kappa) / (problem.degree + 1)

    @staticmethod
    def first(problem: Conic) -> "Iterate":
        s = START * np.concatenate([np.zeros(0), *(cones.centre() for cones, _ in problem.batches)])
        z, rows = s.copy(), slice(problem.equalities, problem.linear_rows)
        s[rows] = np.maximum(START, problem.b[rows] / FAR_BOUND)
        z[rows] = START**2 / s[rows]
        return Iterate(problem, np.zeros(len(problem.q)), s, z, START**2, 0.0)


class _Direction(NamedTuple):
    """A full step of the embedding, from τ = 1."""

    rest: Step
    tau: float
    s: Array
    z: Array
    kappa: float


@dataclass(eq=False)
class Stepper:
    """The directions from one iterate."""

    newton: Newton
    point: Iterate

    def __post_init__(self) -> None:
        point, kept = self.point, self.newton.kkt.kept
        self.own, self.partner = point.s, point.z
        """The predictor's c, and the other of s and z."""
        if kept < len(point.s):
            self.own, self.partner = (
                np.append(point.s[:kept], point.z[kept:]),
                np.append(point.z[:kept], point.s[kept:]),
            )
        # A residual far below the gap needs no care.
        self.tolerances = (
            INEXACTNESS * max(point.dual_error, 0.1 * point.mu / point.x_size) + ROUNDING * point.z_size,
            INEXACTNESS * max(point.primal_error, 0.1 * point.mu / point.z_size) + ROUNDING * point.x_size,
        )
        self.condensed_residual = self.newton.condense(point.primal_residual)
        self.per_tau = self.solve(1.0, 2 * self.own)
        self.total = point.complementarity + point.kappa
        self.tau_pivot = np.float64(self.total - self._gap_change(self.per_tau.step))

    def solve(self, reduction: float, c: Array, refine: bool = True) -> Solved:
        f, g = -reduction * self.point.dual_residual, -reduction * self.point.primal_residual
        return self.newton.solve(f, g, c, -reduction * self.condensed_residual, self.tolerances, refine)

    def _gap_change(self, step: Step) -> float:
        return float(self.point.dual_residual.dot(step.x) - self.point.primal_residual.dot(step.z))

    def _direction(self, reduction: float, c: Array, c_kappa: float) -> _Direction:
        point, per_tau = self.point, self.per_tau
        step = self.solve(reduction, c, refine=per_tau.error > TRUSTED or per_tau.refinements > 0).step
        excess = self._gap_change(step) - float(self.partner.dot(c)) - c_kappa + reduction * self.total
        tau, ds, dz = excess / self.tau_pivot, np.empty(len(c)), np.empty(len(c))
        _move_with_tau(*step, *per_tau.step, point.s, point.z, tau, ds, dz)
        return _Direction(step, tau, ds, dz, -c_kappa - tau * point.kappa)

    def longest(self, ds: Array, dz: Array, limit: float) -> float:
        for scaling, rows in self.newton.scalings:
            limit = scaling.step(ds[rows], dz[rows], limit) if limit else 0.0
        return limit

    def _lengths(self, direction: _Direction, fraction: float) -> tuple[float, float]:
        """This fraction of the way to the boundary, but no more than a full step: for x and s, and for z."""
        point, problem = self.point, self.point.problem
        least = max(fraction, -direction.tau, -direction.kappa / point.kappa)
        if problem.curved or problem.is_quadratic:
            return (fraction * self.longest(direction.s, direction.z, 1 / least),) * 2
        first = problem.equalities
        primal, dual = (approach(*pair, first, least) for pair in ((point.s, direction.s), (point.z, direction.z)))
        return fraction / primal, fraction / dual

    def advance(self, recentrings: int) -> Iterate:
        """A step of Mehrotra (1992), lengthened by at most this many correctors of Gondzio (1996)."""
        point, scalings = self.point, self.newton.scalings
        predictor = self._direction(1.0, self.own, point.kappa)
        reach = sqrt(prod(self._lengths(predictor, 1.0)))
        centring, caution = (1 - reach) ** 3, CURVED_CAUTION if point.problem.curved else LINEAR_CAUTION
        fraction = LONGEST_FRACTION - caution * (1 - reach)
        # The curvature along a predictor that is soon blocked is mostly beyond the step.
        target, damping, c = centring * point.mu, 1.0 if reach > 0.1 else reach, np.empty(len(point.s))
        for scaling, rows in scalings:
            c[rows] = scaling.corrector(target, damping * predictor.s[rows], predictor.z[rows])
        c_kappa = point.kappa + damping * predictor.tau * predictor.kappa - target
        direction = self._direction(1 - centring, c, c_kappa)
        lengths = self._lengths(direction, fraction)
        for _ in range(recentrings):
            if min(lengths) > LONG_STEP:
                break
            primal, dual = (min(1.0, 1.5 * length + 0.3) for length in lengths)
            for scaling, rows in scalings:
                c[rows] += scaling.recentring(target, primal * direction.s[rows], dual * direction.z[rows])
            candidate = self._direction(1 - centring, c, c_kappa)
            if prod(longer := self._lengths(candidate, fraction)) < 1.02 * prod(lengths):
                break
            direction, lengths = candidate, longer
        return self._moved(direction, *lengths)

    def _moved(self, direction: _Direction, primal: float, dual: float) -> Iterate:
        """After unequal lengths each side is divided by its own τ (Xu, Hung and Ye, 1996)."""
        point, rest = self.point, direction.rest
        primal_tau, dual_tau = 1 + primal * direction.tau, 1 + dual * direction.tau
        length, tau = (primal, primal_tau) if primal_tau < dual_tau else (dual, dual_tau)
        x, s = point.x + primal / primal_tau * rest.x, point.s + primal / primal_tau * rest.s
        z, kappa = point.z + dual / dual_tau * rest.z, (point.kappa + length * direction.kappa) / tau
        return Iterate(point.problem, x, s, z, kappa, min(primal, dual))


@kernel(lean=True, fastmath={"contract"})
def _move_with_tau(
    dx: Array,
    ds: Array,
    dz: Array,
    x_rate: Array,
    s_rate: Array,
    z_rate: Array,
    s: Array,
    z: Array,
    tau: float,
    full_ds: Array,
    full_dz: Array,
) -> None:
    for i in range(len(dx)):
        dx[i] += tau * x_rate[i]
    for i in range(len(s)):
        ds[i] += tau * s_rate[i]
        full_ds[i] = ds[i] + tau * s[i]
    for i in range(len(z)):
        dz[i] += tau * z_rate[i]
        full_dz[i] = dz[i] + tau * z[i]
