"""What each function family does along one ray u + t v.

`trend` gives the recession function g∞(v), and the rows that fall strictly faster than it. `limit` gives the limit
of g(u + t v) - t g∞(v), as a function of u.
"""

from dataclasses import dataclass, field
from functools import singledispatch

import numpy as np

from ..arrays import Array, Entries, Indices, Mask, pick, spread
from .base import Function
from .cone_geometry import Part, tangent
from .cones import Cone, Semidefinite
from .norms import GroupNorm, NegLogDet, NuclearNorm
from .piecewise import Piecewise
from .recession import dual_ends
from .smooth import LogSumExp, Quadratic, Smooth


@dataclass(frozen=True, eq=False)
class Trend:
    gradient: Entries = 0.0
    """g∞(v) = gradient'v."""
    falling: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """The rows along which g is strictly convex, so that its slope stays below g∞(v) from every start."""
    bottomless: bool = False
    """Whether g(u + t v) - t g∞(v) has no lower bound."""


@dataclass(frozen=True, eq=False)
class Limit:
    """The sum of the parts, linear'u and the constant."""

    parts: list[Part]
    linear: Entries = 0.0
    constant: float = 0.0


@singledispatch
def trend(g: Function, v: Array, noise: Array) -> Trend | None:
    """None where g∞(v) is infinite. v is known to within `noise`, and its entries below that are zero."""
    assert isinstance(g, Cone)
    return Trend() if g.reaches(v, noise) else None


def _slopes_along(g: Piecewise | Smooth, v: Array) -> Array:
    lower, upper = dual_ends(g)
    return np.where(v > 0, upper, np.where(v < 0, lower, 0.0))


def _tails_along(g: Smooth, v: Array) -> Array:
    return g.weights * np.where(v > 0, g.curve.tails[1], np.where(v < 0, g.curve.tails[0], 0.0))


@trend.register
def _(g: Piecewise | Smooth, v: Array, noise: Array) -> Trend | None:
    slopes = _slopes_along(g, v)
    if not np.isfinite(slopes).all():
        return None
    if isinstance(g, Piecewise):
        return Trend(slopes)
    return Trend(slopes, np.flatnonzero(v), bool(np.isinf(_tails_along(g, v)).any()))


@trend.register
def _(g: Quadratic, v: Array, noise: Array) -> Trend | None:
    return Trend() if np.all(np.abs(g.matrix @ v) <= abs(g.matrix) @ noise) else None


def _leading_classes(g: LogSumExp, v: Array, noise: Array) -> Mask:
    rows, errors = v.reshape(g.count, g.width), noise.reshape(g.count, g.width)
    return rows >= rows.max(axis=1, keepdims=True) - 2 * errors.max(axis=1, keepdims=True)


@trend.register
def _(g: LogSumExp, v: Array, noise: Array) -> Trend | None:
    leading = _leading_classes(g, v, noise)
    shares = leading * (g.weights / leading.sum(axis=1))[:, None]
    return Trend(shares.ravel() + g.slope, np.flatnonzero(~leading))


@trend.register
def _(g: GroupNorm, v: Array, noise: Array) -> Trend | None:
    norms = g.norms(v)
    return Trend(v * np.repeat(g.weights / np.where(norms > 0, norms, 1), g.sizes))


@trend.register
def _(g: NuclearNorm, v: Array, noise: Array) -> Trend | None:
    left, _, right = np.linalg.svd(v.reshape(g.shape), full_matrices=False)
    return Trend(g.weight * (left @ right).ravel())


@trend.register
def _(g: NegLogDet, v: Array, noise: Array) -> Trend | None:
    return Trend(0.0, np.flatnonzero(v), bool(v.any())) if Semidefinite(g.order).reaches(v, noise) else None


@singledispatch
def limit(g: Function, v: Array, noise: Array) -> Limit | None:
    """For a nonzero v whose trend is not bottomless. None where the family cannot express it."""
    return Limit(tangent(g, v, noise)) if g.is_constraint else None


@limit.register
def _(g: Piecewise | Smooth, v: Array, noise: Array) -> Limit | None:
    still, slopes = np.flatnonzero(v == 0), _slopes_along(g, v)
    if isinstance(g, Smooth):
        constant = float(_tails_along(g, v).sum())
    else:
        constant = 0.0 if g.curvature is None else -float(np.sum(slopes**2 / g.curvature)) / 2
    return Limit([(g.take(still), still)] if len(still) else [], slopes, constant)


@limit.register
def _(g: Quadratic, v: Array, noise: Array) -> Limit | None:
    return Limit([(g, np.arange(g.size))])


@limit.register
def _(g: LogSumExp, v: Array, noise: Array) -> Limit | None:
    leading = _leading_classes(g, v, noise)
    widths, linear = leading.sum(axis=1), np.array(spread(g.slope, g.size))
    parts: list[Part] = []
    for width in np.unique(widths):
        chosen = widths == width
        entries = np.flatnonzero(leading & chosen[:, None])
        if width == 1:
            linear[entries] += pick(g.weights, chosen)
        else:
            parts.append((LogSumExp(int(chosen.sum()), int(width), pick(g.weights, chosen), linear[entries]), entries))
            linear[entries] = 0
    return Limit(parts, linear)
