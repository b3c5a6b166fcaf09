"""A smooth objective evaluated in one pass over its terms, and a line search along it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..arrays import EPS, Array, absolute_sum, weighted_squares
from ..composite import Composite, Dual
from ..curvature import expansion, has_domain, is_equality
from ..functions import LogSumExp, Smooth
from ..gram import Hessian, times
from ..units import Units

SUFFICIENT = 0.2
"""The share of the promised fall that a step must deliver. Full steps on |u|^1.5, which cycle, deliver none."""
MOST_TRIALS = 80


@dataclass(eq=False)
class Point:
    """Equalities count for nothing: their gradients and Hessians are zero."""

    problem: Composite
    x: Array
    u: list[Array]
    value: float
    """Without the problem's constant."""
    z: Dual
    hessians: list[Hessian]
    """For a softmax, the shares that determine it."""
    magnitude: float

    @cached_property
    def gradient(self) -> Array:
        return self.problem.dual_residual(self.z)


def evaluate(problem: Composite, units: Units, x: Array) -> Point | None:
    """None where the objective or its gradient is not finite."""
    if x.any():
        return expanded(problem, units, x, [term.argument(x) for term in problem.terms])
    return expanded(problem, units, x, [np.full(term.map.rows, term.offset, dtype=float) for term in problem.terms])


def expanded(problem: Composite, units: Units, x: Array, arguments: list[Array]) -> Point | None:
    """The point x, whose arguments are known."""
    value, magnitude = float(problem.cost @ x), float(np.abs(problem.cost) @ np.abs(x))
    z, hessians = [], []
    for term, u, rows in zip(problem.terms, arguments, units.rows, strict=True):
        function = term.function
        if isinstance(function, Smooth) and has_domain(function):
            low, high = function.curve.domain
            if not (low < u.min() and u.max() < high):
                return None
        hessian: Hessian
        if isinstance(function, LogSumExp):
            part, slope, hessian = function.first_order(u)
        else:
            part, slope, hessian = (0.0, 0 * u, 0.0) if is_equality(function) else expansion(function, u, rows.weight)
        value, magnitude = value + part, magnitude + abs(part) + abs(float(slope @ u))
        z.append(slope)
        hessians.append(hessian)
    return Point(problem, x, arguments, value, tuple(z), hessians, magnitude) if np.isfinite(magnitude) else None


def hessian_products(point: Point, dtype: type) -> list[Callable[[Array], Array]]:
    """For each term, what multiplies a move of its argument by its second derivatives."""
    products: list[Callable[[Array], Array]] = []
    for term, z, hessian in zip(point.problem.terms, point.z, point.hessians, strict=True):
        if isinstance(function := term.function, LogSumExp):
            products.append(partial(_softmax_product, function, (z - function.slope).astype(dtype, copy=False)))
        else:
            is_vector = isinstance(hessian, np.ndarray) and hessian.ndim == 1
            products.append(partial(times, np.asarray(hessian, dtype) if is_vector else hessian))
    return products


def _softmax_product(function: LogSumExp, weighted_shares: Array, move: Array) -> Array:
    product = weighted_shares * move
    sums = product.reshape(function.count, function.width) @ np.ones(function.width, product.dtype)
    sums /= function.weights
    np.subtract(move, sums.repeat(function.width), out=product)
    return np.multiply(product, weighted_shares, out=product)


def bending(point: Point, moves: Sequence[Array]) -> float:
    """The second derivative along a line on which the arguments move by these."""
    total = 0.0
    for term, z, hessian, move in zip(point.problem.terms, point.z, point.hessians, moves, strict=True):
        if isinstance(function := term.function, LogSumExp):
            product = z - function.slope
            product *= move
            sums = product.reshape(function.count, function.width) @ np.ones(function.width)
            total += float(product @ move) - weighted_squares(1 / function.weights, sums)
        else:
            total += float(move @ times(hessian, move))
    return total


def dual_level(point: Point, units: Units) -> float:
    """The ratio of the terms' gradients to their typical size, up to one."""
    typical = sum(len(z) * float(np.mean(rows.dual)) for z, rows in zip(point.z, units.rows, strict=True))
    return min(1.0, sum(map(absolute_sum, point.z)) / typical) if typical else 1.0


def search(point: Point, units: Units, dx: Array, slope: float, tilt: float = 0.0) -> tuple[Point, float] | None:
    """Backtrack from x + dx until Armijo's rule holds. None unless `slope`, the derivative along dx, falls.

    `tilt` is the share of that slope which multipliers of equalities add, so that a step may restore them.
    Where rounding hides the fall, the trapezoid rule on the gradients measures it (Hager and Zhang, 2005).
    """
    if not slope <= 0:
        return None
    length = 1.0
    for _ in range(MOST_TRIALS):
        trial, shrink = evaluate(point.problem, units, point.x + length * dx), 0.5
        if trial is not None:
            change = trial.value - point.value + length * tilt
            if max(abs(change), -length * slope) < 1e4 * EPS * point.magnitude:
                change = length * (slope + float((trial.gradient - point.gradient) @ dx) / 2)
            if change <= SUFFICIENT * length * slope:
                return trial, length
            shrink = float(np.clip(length * slope / (2 * (length * slope - change)), 0.1, 0.5))
        length *= shrink
    return None
