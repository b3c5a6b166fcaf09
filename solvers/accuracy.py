"""How far a primal-dual pair is from optimal, in measures that do not depend on the data's units.

Each residual is divided by the summed magnitudes of the terms that make it, and the gap by those of the
objective. Where such terms vanish, two floors from the data stand in: the rounding error of each argument, and
the typical sizes of `typical.py`. Floors and passes over |A| are paid for only when a cheaper test fails.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, isfinite, isnan
from weakref import WeakKeyDictionary

import numpy as np

from .arrays import EPS, Array, absolute_sum, first_magnitudes, spread
from .composite import Composite, Dual, Solution, Term
from .typical import Sizes, Typical, typical_of

ROUNDING = 200 * EPS
"""The relative error of a computed argument Ax + b."""
MOST_NOISE = 1e-5
"""Rounding errors grow with x, so they excuse no more than this share of the objective's size in the data."""
FLOOR = 1e-3
"""The share of a typical size below which terms count as vanished."""
DRIFT = 1e3
"""The multiple of its typical size beyond which a variable whose cost cancels counts for no more."""
SAMPLED_ROWS = 2048
FEW_COLUMNS = 64
"""Fewer than one in this many, such as an intercept, are cheaper to copy than all are to pass over."""


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Upper bounds on the three relative errors, and the dual point that was measured."""

    objective: float
    primal: float
    dual: float
    gap: float
    z: Dual
    is_blurred: bool = False
    """Whether the objective is far from zero, yet only the rounding of large arguments excuses its gap."""

    @property
    def error(self) -> float:
        errors = (self.primal, self.dual, self.gap)
        return inf if any(map(isnan, errors)) else float(max(errors))


class Judge:
    """Measures many points of one problem, and finds the problem's units at most once."""

    def __init__(self, problem: Composite, tol: float) -> None:
        self.problem, self.tol = problem, tol

    @cached_property
    def typical(self) -> Typical:
        return typical_of(self.problem)

    def measure(self, x: Array, z: Dual) -> Accuracy:
        with np.errstate(all="ignore"):
            if not isfinite(sum(map(absolute_sum, (x, *z)))):
                return Accuracy(np.nan, inf, inf, inf, z)
            return _Measurement(self, x, z).accuracy()

    def remember(self, solution: Solution, accuracy: Accuracy) -> Solution:
        """Keep this judge's measure of a method's final point, which spares `measure_solution` the same work."""
        if accuracy.error <= self.tol:
            _PASSED[solution] = (self, accuracy)
        return solution


_PASSED: WeakKeyDictionary[Solution, tuple[Judge, Accuracy]] = WeakKeyDictionary()


def measure_solution(problem: Composite, solution: Solution, tol: float) -> Accuracy:
    if (passed := _PASSED.pop(solution, None)) and passed[0].problem is problem and passed[0].tol <= tol:
        return passed[1]
    return measure(problem, solution.x, solution.z, tol)


def measure(problem: Composite, x: Array, z: Dual, tol: float) -> Accuracy:
    """The errors of (x, z). One below `tol` may be overstated, but never beyond `tol`."""
    return Judge(problem, tol).measure(x, z)


def infeasibility(problem: Composite, x: Array, tol: float) -> float:
    """The primal error alone, which is infinite outside an open domain."""
    with np.errstate(all="ignore"):
        measurement = _Measurement(Judge(problem, tol), x, problem.zero_dual())
        return measurement.primal() if isfinite(measurement.objective) else inf


def _worst(residual: Array, scale: Array) -> float:
    return float(np.divide(residual, scale, out=np.zeros(len(residual)), where=residual != 0).max(initial=0.0))


class _Measurement:
    def __init__(self, judge: Judge, x: Array, z: Dual) -> None:
        problem, self.judge, self.tol = judge.problem, judge, judge.tol
        self.problem, self.terms, self.x, self.given_z = problem, problem.terms, x, z
        self.u = [term.argument(x) for term in self.terms]
        self.values = [term.function.value(u) for term, u in zip(self.terms, self.u, strict=True)]
        self.objective = problem.constant + float(problem.cost @ x) + sum(self.values)
        self.is_blurred = False
        self._row_magnitudes: dict[Term, Array] = {}

    def accuracy(self) -> Accuracy:
        if not isfinite(self.objective):
            return Accuracy(self.objective, inf, inf, inf, self.given_z)
        primal, dual, gap = self.primal(), self.dual(), self.gap()
        return Accuracy(self.objective, primal, dual, gap, self.z, self.is_blurred)

    @cached_property
    def z(self) -> Dual:
        return tuple(t.function.repair_dual(u, z) for t, u, z in zip(self.terms, self.u, self.given_z, strict=True))

    @cached_property
    def typical(self) -> Sizes:
        return self.judge.typical.sizes(self.x, self.given_z)

    def row_magnitudes(self, term: Term) -> Array:
        if term not in self._row_magnitudes:
            self._row_magnitudes[term] = term.argument_size(self.x)
        return self._row_magnitudes[term]

    def primal(self) -> float:
        worst = 0.0
        for term, u in zip(self.terms, self.u, strict=True):
            if not term.function.has_boundary:
                continue
            excess = term.function.excess(u, np.abs(u - term.offset) + np.abs(term.offset))
            if excess > self.tol:
                excess = term.function.excess(u, self.row_magnitudes(term))
            if excess > self.tol:
                floor = FLOOR * term.map.abs_matvec(self.typical.variables)
                excess = term.function.excess(u, self.row_magnitudes(term) + floor)
            worst = max(worst, excess)
        return worst

    @cached_property
    def products(self) -> list[Array]:
        return [term.map.rmatvec(z) for term, z in zip(self.terms, self.z, strict=True)]

    @cached_property
    def residual(self) -> Array:
        return self.problem.with_cost(self.products)

    def _through(self, rows: list[Array | None]) -> Array:
        """Σ |A_i|' rows_i."""
        products = (term.map.abs_rmatvec(part) for term, part in zip(self.terms, rows, strict=True) if part is not None)
        return sum(products, np.zeros(self.problem.size))

    @cached_property
    def dual_noise(self) -> list[Array | None]:
        """The error that rounding the arguments leaves in the gradients."""
        return [
            None if term.function.is_constraint else term.function.dual_noise(u, ROUNDING * self.row_magnitudes(term))
            for term, u in zip(self.terms, self.u, strict=True)
        ]

    def dual(self) -> float:
        if absolute_sum(self.residual) == 0:
            return 0.0
        residual, cost = np.abs(self.residual), np.abs(self.problem.cost)
        cheap = sum(map(np.abs, self.products), cost)
        if (error := _worst(residual, cheap)) <= self.tol:
            return error
        failing = np.flatnonzero(residual > self.tol * cheap)
        if FEW_COLUMNS * len(failing) < len(residual) and any(term.map.is_dense for term in self.terms):
            pairs = zip(self.terms, self.z, strict=True)
            cheap[failing] = sum((np.abs(z) @ abs(term.map.columns(failing)) for term, z in pairs), cost[failing])
            if (error := _worst(residual, cheap)) <= self.tol:
                return error
        count: float = SAMPLED_ROWS
        while any(len(z) > 4 * count for z in self.z):
            first_rows = self._through([first_magnitudes(z, int(count)) for z in self.z])
            if (error := _worst(residual, cost + first_rows)) <= self.tol:
                return error
            count *= 2 * error / self.tol
        scale = cost + self._through([np.abs(z) for z in self.z])
        if (error := _worst(residual, scale)) <= self.tol:
            return error
        scale += self._through(self.dual_noise) * (self.trust / self.tol)
        if (error := _worst(residual, scale)) <= self.tol:
            return error
        return _worst(residual, scale + FLOOR * self._through(list(self.typical.duals)))

    def gap(self) -> float:
        parts = list(zip(self.terms, self.u, self.z, self.values, strict=True))
        gap = sum(term.function.gap(u, z, value) for term, u, z, value in parts) + abs(float(self.residual @ self.x))
        if gap == 0:
            return 0.0
        # The constant is left out: adding one must not loosen the test.
        scale = float(np.abs(self.problem.cost) @ np.abs(self.x)) if self.problem.has_cost else 0.0
        values = sum(map(abs, self.values))
        if self.tol * scale >= gap > self.tol * DRIFT * (abs(float(self.problem.cost @ self.x)) + values):
            # A point that drifted along a level line of the cost must not widen its own tolerance.
            scale = float(np.abs(self.problem.cost) @ np.minimum(np.abs(self.x), DRIFT * self.typical.variables))
        if gap <= self.tol * (cheap := scale + values):
            return gap / cheap
        scale += sum(term.function.magnitude(u, value) for term, u, _, value in parts)
        if gap <= self.tol * scale:
            return gap / scale
        self.is_blurred = 10 * self.tol * scale < gap and self.value_noise < FLOOR * scale
        scale += self.value_noise * (self.trust / self.tol)
        if gap > self.tol * scale:
            scale += FLOOR * self.typical.objective
        if not scale and not any(np.any(term.offset) for term in self.terms):
            # Nothing gives the variables a unit, so the objective at one is as good a size as any.
            scale = FLOOR * sum(abs(t.function.value(np.ones(t.map.rows))) for t in self.terms if t.function.separable)
        return gap / scale if scale else inf

    @cached_property
    def trust(self) -> float:
        """The share of the rounding noise that counts. At a diverged point it would excuse anything."""
        size = 0.0
        for term, z in zip(self.terms, self.z, strict=True):
            offset = np.array(spread(term.offset, len(z)))
            if term.function.is_constraint:
                size += float(np.abs(z) @ np.abs(offset))
            elif isfinite(value := term.function.value(offset)):
                size += term.function.magnitude(offset, value)
        if self.value_noise > MOST_NOISE * size:
            size += self.typical.objective
        return 1.0 if self.value_noise <= MOST_NOISE * size else MOST_NOISE * size / self.value_noise

    @cached_property
    def value_noise(self) -> float:
        """The error that rounding the arguments leaves in the objective and in the multipliers' products."""
        total = 0.0
        for term, u, z, value, wobble in zip(self.terms, self.u, self.z, self.values, self.dual_noise, strict=True):
            noise = ROUNDING * self.row_magnitudes(term)
            total += float(np.abs(z) @ noise)
            if wobble is not None:
                total += float(wobble @ noise) + abs(float((u - term.offset) @ np.clip(z, -wobble, wobble)))
            elif not term.function.is_constraint:
                changes = (abs(term.function.value(u + sign * noise) - value) for sign in (1, -1))
                total += max((change for change in changes if isfinite(change)), default=0.0)
        return total
