"""What each function family declares about its domain and its behaviour at infinity.

g∞ is the recession function, which is the support function of dom g* (Rockafellar, Convex Analysis, §8 and §13).

===================  ==========================================================================
`is_piecewise`       whether g is piecewise linear-quadratic
`domain`             dom g, as cones
`never_falls`        whether g∞ ≥ 0, that is, whether 0 lies in the closure of dom g*
`admitted`, `room`   a point of that closure, and how far it can move there
`recession_graph`    g∞, written in cones
`require_level`      {v : g∞(v) ≤ 0} in cones, for a g that never falls
===================  ==========================================================================
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, singledispatch

import numpy as np
import scipy.sparse as sp

from ..affine import Affine
from ..arrays import EPS, Array, Entries, Indices, Mask, Matrix, spread
from .base import Builder, Function
from .cones import Cone, Semidefinite
from .norms import GroupNorm, NegLogDet, NuclearNorm
from .piecewise import Piecewise
from .smooth import LogSumExp, Quadratic, Smooth


@dataclass(frozen=True, eq=False)
class Boundary:
    """sign * (u - end) lies in the cone, or in its interior if the boundary is open."""

    cone: Function
    sign: float = 1.0
    end: float = 0.0
    is_open: bool = False


@dataclass(frozen=True, eq=False)
class Room:
    """z + mixer' (margins * w) stays in the closure of dom g* whenever ‖w‖₂ ≤ 1. No mixer is the identity."""

    margins: Entries
    mixer: Callable[[Indices], Matrix] | None = None
    """Builds these rows of the mixer."""


def _everywhere(condition: bool | Mask) -> bool:
    return bool(condition.all() if isinstance(condition, np.ndarray) else condition)


def dual_ends(g: Piecewise | Smooth) -> tuple[Entries, Entries]:
    return (g.lower, g.upper) if isinstance(g, Piecewise) else g.dual_limits


def is_piecewise(g: Function) -> bool:
    return isinstance(g, Piecewise | Quadratic)


@singledispatch
def domain(g: Function) -> list[Boundary]:
    return [Boundary(g)] if g.is_constraint else []


@domain.register
def _(g: Piecewise) -> list[Boundary]:
    if not g.has_boundary:
        return []
    return [Boundary(g if g.is_equality else Piecewise.nonnegative(g.size), -1.0 if g.has_lower else 1.0)]


@domain.register
def _(g: Smooth) -> list[Boundary]:
    ends = [(sign, end) for sign, end in zip((1.0, -1.0), g.curve.domain, strict=True) if abs(end) < np.inf]
    return [Boundary(Piecewise.nonnegative(g.size), sign, end, not g.curve.closed) for sign, end in ends]


@domain.register
def _(g: NegLogDet) -> list[Boundary]:
    return [Boundary(Semidefinite(g.order), is_open=True)]


@singledispatch
def never_falls(g: Function) -> bool:
    return True


@never_falls.register
def _(g: Piecewise | Smooth) -> bool:
    lower, upper = dual_ends(g)
    return _everywhere(lower <= 0) and _everywhere(upper >= 0)


@never_falls.register
def _(g: LogSumExp) -> bool:
    totals = spread(g.slope, g.size).reshape(g.count, g.width) @ np.ones(g.width) / g.weights
    return _everywhere(g.slope <= 0) and _everywhere(np.abs(totals + 1) <= 4 * g.width * EPS)


@singledispatch
def admitted(g: Function, argument: Callable[[], Array], z: Array) -> Array:
    return g.repair_dual(argument() if isinstance(g, Quadratic) else z, z)


@admitted.register
def _(g: Smooth, argument: Callable[[], Array], z: Array) -> Array:
    return np.clip(z, *g.dual_limits)


@admitted.register
def _(g: NegLogDet, argument: Callable[[], Array], z: Array) -> Array:
    return Semidefinite(g.order).repair_dual(z, z)


@singledispatch
def room(g: Function, z: Entries) -> Room:
    """Around an admitted z, or around the scalar 0 if g never falls."""
    return Room(g.polar_margins(z) if isinstance(g, Cone) and isinstance(z, np.ndarray) else 0.0)


@room.register
def _(g: Piecewise | Smooth, z: Entries) -> Room:
    lower, upper = dual_ends(g)
    return Room(np.minimum(z - lower, upper - z))


@room.register
def _(g: Quadratic, z: Entries) -> Room:
    return Room(np.inf, lambda rows: g.matrix[rows])


def _contrasts(g: LogSumExp, shares: Array, entries: Indices) -> Matrix:
    """Each of these entries minus that of the likeliest class in its row."""
    rows = entries // g.width
    likeliest = shares.argmax(axis=1)[rows] + g.width * rows
    signs = np.outer(entries != likeliest, [1.0, -1.0]).ravel()
    columns = np.column_stack([entries, likeliest]).ravel()
    return sp.csr_array((signs, columns, 2 * np.arange(len(entries) + 1)), shape=(len(entries), g.size))


@room.register
def _(g: LogSumExp, z: Entries) -> Room:
    shares = np.maximum(g.shares(spread(z, g.size)), 0)
    likeliest = np.arange(g.count), shares.argmax(axis=1)
    margins = np.minimum(shares, shares[likeliest][:, None] / np.sqrt(g.width))
    # The likeliest class's own contrast is zero, so it has room only as far as the others do.
    margins[likeliest] = 0
    margins[likeliest] = margins.sum(axis=1) / g.width
    return Room((margins * spread(g.weights, g.count)[:, None]).ravel(), partial(_contrasts, g, shares))


@room.register
def _(g: GroupNorm, z: Entries) -> Room:
    spare = np.maximum(g.weights * (1 - 8 * EPS) - g.norms(z), 0) if isinstance(z, np.ndarray) else g.weights
    return Room(np.repeat(spare, g.sizes) if isinstance(spare, np.ndarray) else spare)


@room.register
def _(g: NuclearNorm, z: Entries) -> Room:
    used = float(np.linalg.norm(z.reshape(g.shape), 2)) if isinstance(z, np.ndarray) else 0.0
    return Room(max(g.weight * (1 - g.size * EPS) - used, 0.0))


@room.register
def _(g: NegLogDet, z: Entries) -> Room:
    return room(Semidefinite(g.order), z)


@singledispatch
def has_room_at_zero(g: Function) -> bool:
    """Whether 0 lies in the relative interior of dom g*, for a g that never falls."""
    return _everywhere(room(g, 0.0).margins > 0)


@has_room_at_zero.register
def _(g: Piecewise | Smooth) -> bool:
    lower, upper = dual_ends(g)
    return _everywhere(lower < 0) and _everywhere(upper > 0)


@has_room_at_zero.register
def _(g: LogSumExp) -> bool:
    return g.width > 1 and _everywhere(g.slope < 0)


@singledispatch
def recession_graph(g: Function, builder: Builder, v: Affine) -> Affine:
    """As `Function.graph`. Norms and cones are their own recession functions."""
    return g.graph(builder, v)


@recession_graph.register
def _(g: Piecewise | Smooth, builder: Builder, v: Affine) -> Affine:
    return Piecewise(g.size, *dual_ends(g)).graph(builder, v)


@recession_graph.register
def _(g: Quadratic | NegLogDet, builder: Builder, v: Affine) -> Affine:
    require_level(g, builder, v)
    return Affine(1)


@recession_graph.register
def _(g: LogSumExp, builder: Builder, v: Affine) -> Affine:
    largest = builder.variable(g.count)
    builder.require(Piecewise.nonnegative(g.size), largest.take(np.repeat(np.arange(g.count), g.width)) - v)
    return largest.sum(g.weights) + v.sum(g.slope)


@singledispatch
def require_level(g: Function, builder: Builder, v: Affine) -> None:
    builder.require(g if g.is_constraint else Piecewise.zero(g.size), v)


def _require_signs(builder: Builder, v: Affine, may_rise: Mask, may_fall: Mask) -> None:
    held, signed = np.flatnonzero(~may_rise & ~may_fall), np.flatnonzero(may_rise != may_fall)
    if len(held):
        builder.require(Piecewise.zero(len(held)), v.take(held))
    if len(signed):
        builder.require(Piecewise.nonnegative(len(signed)), v.take(signed) * np.where(may_rise[signed], 1.0, -1.0))


@require_level.register
def _(g: Piecewise | Smooth, builder: Builder, v: Affine) -> None:
    lower, upper = dual_ends(g)
    _require_signs(builder, v, spread(upper, g.size) == 0, spread(lower, g.size) == 0)


@require_level.register
def _(g: Quadratic, builder: Builder, v: Affine) -> None:
    builder.require(Piecewise.zero(g.size), v.transformed(g.matrix))


@require_level.register
def _(g: LogSumExp, builder: Builder, v: Affine) -> None:
    shares = g.shares(np.zeros(g.size))
    _require_signs(
        builder,
        v.transformed(_contrasts(g, shares, np.arange(g.size))),
        np.zeros(g.size, dtype=bool),
        shares.ravel() == 0,
    )


@require_level.register
def _(g: NegLogDet, builder: Builder, v: Affine) -> None:
    builder.require(Semidefinite(g.order), v)
