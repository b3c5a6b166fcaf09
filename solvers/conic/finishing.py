"""Better points than the iterates themselves, each for the price of a solve or two with a factor at hand."""

import numpy as np

from ..arrays import Array, Mask
from .cones import ExponentialCones
from .embedding import INEXACTNESS, ROUNDING, Iterate, Stepper
from .kkt import Newton, Step
from .standard import Point

DUST = 1e-4


def feasible(newton: Newton, point: Iterate, c: Array) -> Step:
    """The point after a step that removes both residuals. It may lie just outside the cones."""
    f, g = -point.dual_residual, -point.primal_residual
    tolerances = (
        INEXACTNESS * point.dual_error + ROUNDING * point.z_size,
        INEXACTNESS * point.primal_error + ROUNDING * point.x_size,
    )
    return Step(point.x, point.s, point.z).plus(newton.solve(f, g, c, newton.condense(g), tolerances).step, 1.0)


def projected(stepper: Stepper, point: Iterate) -> Point:
    """The point without its residuals, which the embedding lets fall only as fast as the gap."""
    return Point(*feasible(stepper.newton, point, np.zeros(len(point.s))))


def active_rows(earlier: Iterate, point: Iterate) -> Mask:
    """The inequalities whose s vanishes. It has just fallen faster than z, whatever their units (Tapia's indicator)."""
    rows = slice(point.problem.equalities, point.problem.linear_rows)
    return point.s[rows] * earlier.z[rows] < point.z[rows] * earlier.s[rows]


def purified(stepper: Stepper, point: Iterate) -> Point:
    """The point on the face that it approaches: in each inequality, the smaller of s and z becomes zero."""
    rows, c = slice(point.problem.equalities, point.problem.linear_rows), np.zeros(len(point.s))
    earlier, is_active = stepper.point, active_rows(stepper.point, point)
    c[rows] = np.where(is_active, point.s[rows], point.z[rows] * earlier.s[rows] / earlier.z[rows])
    x, s, z = feasible(stepper.newton, point, c)
    s[rows][is_active] = z[rows][~is_active] = 0
    return Point(x, s, z)


def swept(stepper: Stepper, point: Iterate) -> Point:
    """The point without its entries that tend to zero. Where all terms of a sum vanish, only zeros are accurate."""
    pairs = (point.x, stepper.point.x, point.x_size), (point.z, stepper.point.z, point.z_size)
    x, z = (
        np.where(np.abs(now) < np.minimum(0.9 * np.abs(before), DUST * size), 0.0, now) for now, before, size in pairs
    )
    for cones, rows in point.problem.batches:
        if isinstance(cones, ExponentialCones):
            # The logarithm of zero is not near that of a tiny number.
            inside = point.problem.A[rows].indices
            x[inside] = point.x[inside]
    return Point(x, point.s, z)


def interior(stepper: Stepper, dual: bool) -> Point | None:
    """A point whose z, or else s, is feasible and well inside its cones. Its other side means nothing.

    It lies far back along the tangent of the central path, where the margin dwarfs the residual.
    """
    point, zeros = stepper.point, np.zeros(len(stepper.own))

    def longest(step: Step, limit: float) -> float:
        return stepper.longest(zeros, step.z, limit) if dual else stepper.longest(step.s, zeros, limit)

    tangent = stepper.solve(0.0, -stepper.own).step
    length = longest(tangent, max(1.0, 1 / point.mu)) / 3
    start = Step(point.x, point.s, point.z)
    end = feasible(stepper.newton, Iterate(point.problem, *start.plus(tangent, length), 0.0, 0.0), zeros)
    return Point(*end) if longest(end.plus(start, -1.0), 1.5) == 1.5 else None
