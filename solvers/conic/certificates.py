"""Reads Farkas vectors and rays from iterates that grow without bound, which is how τ → 0 shows."""

from collections.abc import Iterator

import numpy as np

from ..arrays import EPS, Array, Indices
from ..composite import Outcome
from .cones import ExponentialCones
from .embedding import Iterate, Stepper
from .products import largest
from .standard import Conic, Point

LARGE = 100.0
LEAST_MARGIN = 1e-10
"""A certificate whose inequality holds by a smaller share of its size could be rounding error."""
WEAK_MARGIN = 1e-3
"""Below this share, the equations must hold so much the better."""
MOST_PROJECTIONS = 6
GAIN = 1e-5
ROUNDED = 1e-14


def certificates(point: Iterate) -> Iterator[tuple[Outcome, float, Point]]:
    """Each claim that the iterate suggests, its relative error, and its proof."""
    problem, x_size, z_size = point.problem, point.x_size, point.z_size
    if z_size > LARGE and (margin := -float(problem.b @ point.z) / z_size) > LEAST_MARGIN:
        z = point.z / z_size
        residual = problem.transposed @ z
        if not any(_farkas_leans_on_error(problem, z, residual, *rows) for rows in _exponential_rows(problem)):
            error = largest(residual) * max(1.0, WEAK_MARGIN / margin)
            yield Outcome.INFEASIBLE, error, Point(0 * point.x, 0 * point.s, z, 0.0)
    if x_size > LARGE and (margin := -float(problem.q @ point.x) / x_size) > LEAST_MARGIN:
        x, s = point.x / x_size, point.s / x_size
        residual = problem.A @ x + s
        if not any(
            _leans(s[middle], s[last], np.abs(residual[last])) for _, middle, last in _exponential_rows(problem)
        ):
            error = max(largest(residual), largest(point.curvature) / x_size) * max(1.0, WEAK_MARGIN / margin)
            yield Outcome.RAY, error, Point(x, s, 0 * point.z, 0.0)


def projected_farkas(stepper: Stepper, point: Iterate) -> Point | None:
    """The iterate's z after Newton steps toward A'z = 0, if that holds to rounding. All rows are linear."""
    problem, z, error = point.problem, point.z / point.z_size, np.inf
    x, zeros, signed = np.zeros(len(point.x)), np.zeros(len(z)), slice(problem.equalities, None)
    for _ in range(MOST_PROJECTIONS):
        residual = problem.products(x, zeros, z, x, zeros)[0]
        before, error, margin = error, largest(residual), -float(problem.b @ z)
        if not margin > LEAST_MARGIN:
            break
        if error * max(1.0, WEAK_MARGIN / margin) <= ROUNDED * largest(z):
            return Point(x, zeros, z, 0.0)
        if error > before / 10:
            break
        # Only the equation of z needs refining.
        tolerances = max(GAIN * error, ROUNDED / 10), 1 / EPS**2
        z = z + stepper.newton.solve(-residual, zeros, zeros, zeros[:0], tolerances).step.z
        z[signed] = np.maximum(z[signed], 0)
    return None


def _exponential_rows(problem: Conic) -> Iterator[Indices]:
    """The rows of the first, second and third entries of those cones."""
    for cones, rows in problem.batches:
        if isinstance(cones, ExponentialCones):
            yield np.arange(rows.start, rows.stop).reshape(3, -1)


def _farkas_leans_on_error(
    problem: Conic, z: Array, residual: Array, first: Indices, _: Indices, last: Indices
) -> bool:
    sizes = abs(problem.A[last])
    return _leans(-z[first], z[last] * sizes.power(2).sum(axis=1), sizes @ np.abs(residual))


def _leans(weights: Array, supports: Array, errors: Array) -> bool:
    """Whether a cone that matters holds only by a last entry that is mere error.

    That entry can be tiny beside the others: with an error of e⁻³⁰, any model that needs e³⁰ looks infeasible.
    """
    return bool(np.any((weights > 1e-4) & (errors > supports / 10)))
