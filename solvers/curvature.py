"""What the Newton methods ask of a term's second derivatives."""

from typing import Literal

import numpy as np

from .arrays import Array, Entries, Matrix, spread
from .composite import Composite
from .functions import Differentiable, Function, LogSumExp, Piecewise, PowerCurve, Quadratic, Smooth
from .gram import Hessian, times
from .maps import LinearMap
from .systems import Rows, predicted_seconds
from .units import RowUnits

FIRST_DAMPING, LEAST_DAMPING = 1e-6, 1e-10
STEEPEST = 1e16
"""An infinite curvature, as of |u|^1.5 at zero, is taken to be this multiple of a typical one."""


def is_quadratic(function: Function) -> bool:
    return isinstance(function, Quadratic) or (isinstance(function, Piecewise) and function.is_square)


def is_smooth(function: Function) -> bool:
    """Whether the function has a gradient throughout its domain."""
    return isinstance(function, Differentiable) or (isinstance(function, Piecewise) and not function.is_polyhedral)


def is_equality(function: Function) -> bool:
    return isinstance(function, Piecewise) and function.is_equality


def has_domain(function: Function) -> bool:
    """Whether the function is a curve that is not defined on the whole line."""
    return isinstance(function, Smooth) and function.curve.domain != (-np.inf, np.inf)


def expansion(function: Function, u: Array, unit: Entries) -> tuple[float, Array, Hessian]:
    """The value, the gradient and a finite generalised Hessian of a smooth function."""
    if isinstance(function, Piecewise) and function.is_square:
        gradient = function.slopes(u)
        return float(gradient @ u) / 2, gradient, function.curvature
    assert isinstance(function, Differentiable | Piecewise)
    value, gradient, hessian = function.derivatives(u)
    if isinstance(function, Smooth) and (isinstance(function.curve, PowerCurve) or not function.curve.is_conic):
        hessian = np.where(np.isfinite(hessian), np.maximum(hessian, 0), STEEPEST * unit)
    return value, gradient, hessian


def damped(function: Function, units: RowUnits, u: Array, gradient: Array, hessian: Hessian, damping: float) -> Hessian:
    """Rows on a nearly straight tail get a share of their chord's curvature, which is the weight of classical IRLS."""
    if isinstance(function, Piecewise) and not function.is_square:
        rise = gradient
    elif damping and isinstance(function, Smooth) and np.isfinite(function.curve.slopes).all():
        rise = gradient - function.derivatives(spread(units.centre, len(u)))[1]
        # Where the loss has flattened at every row, the chords would soon outweigh all else.
        rise *= min(1.0, np.abs(gradient).max() / (np.abs(rise).max() or 1.0))
    else:
        return hessian
    return np.fmax(hessian, max(damping, LEAST_DAMPING) * rise / (u - units.centre))


def next_damping(damping: float, share: float) -> float:
    """More after a line search kept only a small share of a step, and less after it kept all."""
    if share == 1:
        return damping / 5 if damping > LEAST_DAMPING else 0.0
    return damping if share > 0.2 and not damping else min(max(damping, FIRST_DAMPING) / share, 1.0)


def hessian_pattern(function: Function) -> Matrix:
    """A Hessian, if it is a matrix rather than a diagonal."""
    if isinstance(function, Quadratic | LogSumExp):
        return function.derivatives(np.zeros(function.size))[2]
    return None


def rows_of(function: Function, linear_map: LinearMap, unit: Entries) -> Rows:
    """One term's block of a Newton system."""
    if is_equality(function):
        return Rows(linear_map, unit, "equality")
    return Rows(linear_map, unit, "constant" if is_quadratic(function) else "varying", hessian_pattern(function))


def factor_seconds(problem: Composite) -> float:
    """The predicted time to form and factor one Newton system, without a look at the data."""
    blocks = {}
    for term in problem.terms:
        pattern = term.function.matrix if isinstance(term.function, Quadratic) else None
        role: Literal["constant", "varying"] = "constant" if is_quadratic(term.function) else "varying"
        blocks[term.map, pattern is None] = Rows(term.map, 1.0, role, pattern)
    return predicted_seconds(list(blocks.values()), problem.size)


def pull_to_centre(function: Function, offset: Entries, units: RowUnits) -> tuple[Hessian, Array]:
    """The weights and the force, at x = 0, of a quadratic that stands in for the term while a start is sought."""
    distance = np.array(spread(offset - units.centre, function.size))
    if is_equality(function):
        return units.weight, distance
    if not (is_quadratic(function) or isinstance(function, Differentiable)):
        return units.weight, units.weight * distance
    _, slope, hessian = expansion(function, spread(units.centre, function.size), units.weight)
    weights = units.weight if isinstance(function, Smooth) else hessian
    return weights, slope + times(weights, distance)
