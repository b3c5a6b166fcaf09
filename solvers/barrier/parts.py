"""The state of each kind of term, and its share dz = weights du + force of a Newton step."""

from abc import ABC, abstractmethod

import numpy as np

from ..arrays import EPS, Array, Entries, has_nonzero, spread, weighted_sum
from ..composite import Term
from ..curvature import damped, expansion, is_equality, is_quadratic, next_damping
from ..functions import NegLog, Piecewise, PowerCurve, Smooth
from ..gram import Hessian, times
from ..units import RowUnits
from . import kernels

SHORTEST_STEP = 1e-30
REACH = 10.0
"""A curve starts within this many units of its centre, where it neither overflows nor is flat."""


class Part(ABC):
    """A term g(Ax + offset). `product` always stands for Ax."""

    z: Array
    weights: Hessian
    force: Array | None = None
    magnitude = 0.0
    """Its share of the objective's size."""

    def __init__(self, term: Term, units: RowUnits) -> None:
        self.function, self.offset, self.units, self.size = term.function, term.offset, units, term.map.rows
        self._has_offset = has_nonzero(self.offset)

    def argument(self, product: Array) -> Array:
        return product + self.offset if self._has_offset else product

    def violation(self, product: Array) -> float:
        """How far the argument lies outside the domain, in its units."""
        return self.function.excess(self.argument(product), spread(self.units.argument, self.size))

    @abstractmethod
    def linearise(self, product: Array) -> None: ...


class Equality(Part):
    def __init__(self, term: Term, units: RowUnits) -> None:
        super().__init__(term, units)
        self.z, self.weights = np.zeros(self.size), units.weight

    def linearise(self, product: Array) -> None:
        self.force = self.argument(product)


class Box(Part):
    """A term whose multiplier has limits. -w log u is one: it is u ≥ 0 with products that end at w instead of 0."""

    weights: Array
    force: Array

    def __init__(self, term: Term, units: RowUnits) -> None:
        super().__init__(term, units)
        function = term.function
        floor: Entries = 0.0
        if isinstance(function, Smooth):
            floor, function = function.weights, Piecewise(self.size, -np.inf, function.slope)
        assert isinstance(function, Piecewise)
        self.limits = function
        self.signs = np.array([1.0] * bool(function.has_upper) + [-1.0] * bool(function.has_lower))
        self.floor = np.full(self.size, floor)
        self.softness = np.full(self.size, 0.0 if function.curvature is None else 1 / function.curvature)
        self.room, self.push, self.aim, self.dpush = np.zeros((4, len(self.signs), self.size))
        self.z, self.weights, self.force = np.zeros((3, self.size))
        self.gap = 0.0

    def imbalance(self, product: Array) -> float:
        """About Σ room push, were the pushes to account for the argument."""
        return weighted_sum(self.units.dual, np.abs(self.argument(product) - self.units.centre))

    def centre(self, product: Array, mu: float, growth: float) -> None:
        """Start with products near mu, and with multipliers `growth` times their typical size."""
        u, limits = self.argument(product), self.limits
        self.aim.fill(0.0)
        if len(self.signs) == 2:
            self.room[:] = (limits.upper - limits.lower) / 2
            self.z[:] = limits.lower + self.room[0]
            self.push[:] = np.maximum(self.signs[:, None] * (u - self.softness * self.z), 0) + mu / self.room
            return
        sign, target = self.signs[0], self.floor + mu
        self.push[0] = np.maximum(sign * u, 0) + target / (growth * self.units.dual)
        self.room[0] = target / self.push[0]
        self.z[:] = (limits.upper if sign > 0 else limits.lower) - sign * self.room[0]

    def recentre(self, product: Array, z: Array, mu: float) -> None:
        """From a nearby problem's multiplier, raise the lesser of each room and its push to a product of mu."""
        limits, signs, target = self.limits, self.signs[:, None], self.floor + mu
        ends = np.array([spread(limits.upper if sign > 0 else limits.lower, self.size) for sign in self.signs])
        z = z.clip(limits.lower, limits.upper)
        pushes = signs * (self.argument(product) - self.softness * z)
        least = target / np.maximum(pushes, np.sqrt(target / self.units.weight))
        least = np.minimum(least, (limits.upper - limits.lower) / 2)
        for sign, end, room in zip(self.signs, ends, least, strict=True):
            z = end - sign * np.maximum(sign * (end - z), room)
        self.z[:], self.room[:] = z, np.maximum(signs * (ends - z), least)
        self.push[:] = np.maximum(pushes, target / self.room)
        self.aim.fill(0.0)

    def linearise(self, product: Array) -> None:
        u = product + self.offset
        self.gap, self.magnitude = kernels.linearise(
            u, self.z, self.softness, self.floor, self.signs, self.room, self.push, self.weights, self.force
        )

    def follow(self, dz: Array) -> tuple[float, float]:
        self.dz = dz
        return kernels.follow(dz, self.floor, self.signs, self.room, self.push, self.aim, self.dpush)

    def gap_after(self, primal: float, dual: float) -> float:
        return kernels.gap_after(primal, dual, self.dz, self.floor, self.signs, self.room, self.push, self.dpush)

    def correct(self, target: float, trust: float) -> None:
        kernels.correct(target, trust, self.dz, self.signs, self.room, self.dpush, self.weights, self.aim, self.force)

    def advance(self, primal: float, dual: float) -> None:
        kernels.advance(primal, dual, self.dz, self.z, self.signs, self.room, self.push, self.aim, self.dpush)
        self._lengths = primal, dual

    def sides(self) -> Array:
        """The sign of the limit that each multiplier tends to, or zero at a kink.

        Of a room and its push, the one that shrank more in the last step is the one that vanishes (Tapia's indicator).
        """
        primal, dual = self._lengths
        push_kept = self.push / (self.push - primal * self.dpush)
        room_kept = self.room / (self.room + dual * self.signs[:, None] * self.dz)
        return self.signs @ (room_kept < push_kept)


class Curved(Part):
    """A differentiable term. It is expanded at `point`, which starts inside its domain and catches up with u."""

    def __init__(self, term: Term, units: RowUnits) -> None:
        super().__init__(term, units)
        self.is_quadratic, self.lags = is_quadratic(term.function), False
        self.damping = 0.0
        self._predicted: Array | None = None
        self.domain = term.function.curve.domain if isinstance(term.function, Smooth) else (-np.inf, np.inf)
        self.walls = [
            (sign, end, Box(Term(limits, term.map, term.offset - end), RowUnits(units.argument, units.dual)))
            for sign, end, limits in (
                (1.0, self.domain[0], Piecewise(self.size, -np.inf, 0.0)),
                (-1.0, self.domain[1], Piecewise(self.size, 0.0, np.inf)),
            )
            if np.isfinite(end)
        ]
        """A barrier at each finite end of the domain. Its push is the distance from `point` to that end."""

    def centre(self, product: Array, mu: float) -> None:
        u, units = self.argument(product), self.units
        self.point, self._predicted = u, None
        if self.walls:
            margin = units.argument / 2
            self.point = np.clip(u, self.domain[0] + margin, self.domain[1] - margin)
        if isinstance(self.function, Smooth) and not isinstance(self.function.curve, PowerCurve):
            reach = REACH * units.argument
            self.point = np.clip(self.point, units.centre - reach, np.inf if self.walls else units.centre + reach)
        self.lags = bool(self.walls) or (self.point is not u and not np.array_equal(self.point, u))
        self._tie_walls()
        for sign, _, wall in self.walls:
            wall.room[0] = mu / wall.push[0]
            wall.z[:] = -sign * wall.room[0]

    def _tie_walls(self) -> None:
        for sign, end, wall in self.walls:
            wall.push[0] = sign * (self.point - end)

    def linearise(self, product: Array) -> None:
        u = self.argument(product)
        if not self.lags:
            self.point = u
        self.value, self.z, self.weights = expansion(self.function, self.point, self.units.weight)
        self.weights = damped(self.function, self.units, self.point, self.z, self.weights, self.damping)
        self.magnitude = self.function.magnitude(self.point, self.value) if not self.is_quadratic else self.value
        if self._predicted is not None:
            # Next to an end the gradient changes faster than any expansion says. The wall there gives way instead.
            for sign, _, wall in self.walls:
                given = np.clip(sign * (self._predicted - self.z), 0, wall.room[0] / 2)
                wall.room[0] -= given
                wall.z += sign * given
            self._predicted = None
        self._lag = u - self.point if self.lags else None
        self.force = None if self._lag is None else times(self.weights, self._lag)

    def follow(self, du: Array) -> float:
        """Returns the step's squared length in the Hessian's norm."""
        self._move = du if self._lag is None else du + self._lag
        return float(self._move @ times(self.weights, self._move))

    def bend(self, length: float) -> float:
        """How far the function rises above its tangent over this share of the step, rounding aside."""
        trial = self.point + length * self._move
        if self.walls and not (self.domain[0] < trial.min() and trial.max() < self.domain[1]):
            return np.inf
        rise = self.function.value(trial) - self.value - length * float(self.z @ self._move)
        return max(rise - 50 * EPS * self.magnitude, 0.0) if np.isfinite(rise) else np.inf

    def advance(self, length: float) -> None:
        if self.lags:
            self.point = self.point + length * self._move
            self._predicted = self.z + length * times(self.weights, self._move) if self.walls else None
            self.lags = bool(self.walls) or length < 1
            self._tie_walls()

    @property
    def dual(self) -> Array:
        return sum((wall.z for _, _, wall in self.walls), self.z)


def shortened(parts: list[Curved], length: float, promise: float) -> tuple[float, float]:
    """Shorten a step until the curves rise above their tangents by less than it promises to gain, pro rata.

    This is Armijo's rule in a form that needs no feasible point. Returns the length and the rise, and adapts damping.
    """
    longest = length
    while (rise := sum(part.bend(length) for part in parts)) > length * promise and length > SHORTEST_STEP:
        length *= 0.1 if 100 * length * promise < rise < np.inf else 0.5
    for part in parts:
        part.damping = next_damping(part.damping, length / longest if length < longest else 1.0)
    return length, rise


def part_of(term: Term, units: RowUnits) -> Part:
    function = term.function
    if is_equality(function):
        return Equality(term, units)
    has_limits = isinstance(function, Piecewise) and not function.is_square
    is_logarithm = isinstance(function, Smooth) and isinstance(function.curve, NegLog)
    return Box(term, units) if has_limits or is_logarithm else Curved(term, units)
