"""Sizes of variables, arguments and multipliers, read from the data before any point is known.

One number, the `stake`, is the objective's size per row. A row's argument and multiplier have sizes whose product
is about the stake, and a variable moves by the stake over the forces on it. All of them change with the units of
rows, columns and objective exactly as the solution does, so a method that measures in them has no units.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from .arrays import Array, Entries, spread
from .blocks import CHUNK_ENTRIES, Kronecker
from .composite import Composite, Dual, Term
from .functions import (
    Differentiable,
    Exp,
    Function,
    GroupNorm,
    LogSumExp,
    NegLog,
    NegLogDet,
    Piecewise,
    PowerCurve,
    Quadratic,
    Smooth,
    Softplus,
    XLogX,
)
from .maps import LinearMap

LEAST_SAMPLED_ROWS = 64
STAKE_SAMPLE = 4096
PROPAGATIONS = 4
LEAST_BENDING = 1e-6


@dataclass(frozen=True, eq=False)
class RowUnits:
    argument: Entries
    dual: Entries
    centre: Entries = 0.0
    """An argument at which the term is at ease: its minimiser, or a point well inside its domain."""

    @cached_property
    def weight(self) -> Entries:
        return self.dual / self.argument


@dataclass(frozen=True, eq=False)
class Units:
    stake: float
    variables: Array
    forces: Array
    """About |cost| + Σ |A_i|'|z_i|."""
    weights: Array
    """A curvature for each variable: that of the terms which have one, or else force over size."""
    rows: tuple[RowUnits, ...]

    def length(self, x: Array) -> float:
        """The largest entry of a point or a step, in these units."""
        return float(np.max(np.abs(x) / self.variables, initial=0.0))


_known: WeakKeyDictionary[Composite, Units] = WeakKeyDictionary()


def units_of(problem: Composite) -> Units:
    """Kept for as long as the problem lives, since a method and the polish both ask."""
    if (units := _known.get(problem)) is None:
        units = _known[problem] = _found_units(problem)
    return units


def _found_units(problem: Composite) -> Units:
    stakes = [(stake, term.map.rows) for term in problem.terms if (stake := _stake(term)) > 0 and term.map.rows]
    if stakes:
        return _units_at(problem, sum(stake * rows for stake, rows in stakes) / sum(rows for _, rows in stakes))[0]
    # Only constraints or the cost carry a scale. The mismatch is nearly a power of the stake, so use secants.
    log_stake, slope = 0.0, -1.0
    units, mismatch = _units_at(problem, 1.0)
    for _ in range(4):
        if abs(mismatch) < 1e-3:
            break
        step = float(np.clip(-mismatch / slope, -100, 100))
        log_stake += step
        before, (units, mismatch) = mismatch, _units_at(problem, float(np.exp(log_stake)))
        slope = (mismatch - before) / step
        if abs(slope) < 0.05:
            break
    return units


def without_dust(problem: Composite, units: Units, x: Array, z: Dual, share: float) -> tuple[Array, Dual] | None:
    """Zero the variables, and the multipliers of piecewise terms and powers, that are below this share of their units.

    An equation whose terms all tend to zero holds in a relative sense only once they are zero. None if nothing changes.
    """
    limits = [share * units.variables] + [
        share * rows.dual * (isinstance(term.function, Piecewise) or has_cusp(term.function))
        for term, rows in zip(problem.terms, units.rows, strict=True)
    ]
    swept = [np.where(np.abs(part) <= limit, 0.0, part) for part, limit in zip((x, *z), limits, strict=True)]
    return None if all(map(np.array_equal, swept, (x, *z))) else (swept[0], tuple(swept[1:]))


def has_cusp(function: Function) -> bool:
    """Whether the function is |u|^p, whose curvature at its minimum is none or infinite."""
    return isinstance(function, Smooth) and isinstance(function.curve, PowerCurve) and function.curve.p > 1


def _mean(entries: Entries) -> float:
    return float(entries.sum()) / max(len(entries), 1) if isinstance(entries, np.ndarray) else float(entries)


def _stake(term: Term) -> float:
    """The objective per row that this term's own data suggests, or zero."""
    function, distance = term.function, np.abs(term.offset)
    if isinstance(function, Piecewise):
        limit = _limit(function)
        if function.curvature is None:
            return 0.0 if limit is None or function.has_boundary else _mean(limit * distance)
        slope = function.curvature * distance
        return _mean((slope if limit is None else np.minimum(slope, limit)) * distance)
    if isinstance(function, GroupNorm):
        return _mean(function.weights) * _mean(distance)
    if isinstance(function, Quadratic):
        return _mean(function.matrix.diagonal() * distance**2)
    if isinstance(function, LogSumExp):
        return _mean(function.weights)
    if isinstance(function, NegLogDet):
        return function.weight
    if not isinstance(function, Smooth) or _is_plain_entropy(function):
        return 0.0
    if isinstance(function.curve, PowerCurve):
        return _mean(function.weights * distance**function.curve.p) if function.curve.p > 1 else 0.0
    if isinstance(function.curve, NegLog):
        return _mean(function.weights)
    rows = _curve_units(function.take(np.arange(0, function.size, function.size // STAKE_SAMPLE | 1)))
    return _mean(rows.argument * rows.dual)


def _is_plain_entropy(function: Smooth) -> bool:
    """A change of units adds only a linear function to u log u, so without one it favours no scale."""
    return isinstance(function.curve, XLogX) and not np.any(function.slope)


def _limit(function: Piecewise) -> Entries | None:
    """The size of the slopes, where the limits give one."""
    if function.has_lower and function.has_upper:
        return (function.upper - function.lower) / 2
    end = function.lower if function.has_lower else function.upper
    return np.abs(end) if (function.has_lower or function.has_upper) and np.all(end) else None


def _curve_units(function: Smooth) -> RowUnits:
    """For a curve with a scale of its own."""
    curve, weights = function.curve, function.weights
    if isinstance(curve, Softplus):
        return RowUnits(2.0, weights / 2)
    if isinstance(curve, Exp):
        rate = np.maximum(-function.slope, 0) / weights
        rate = rate + 0.1 * _mean(rate) * (rate == 0) if np.any(rate) else 1.0
        return RowUnits(1.0, weights * rate, np.log(rate))
    if isinstance(curve, XLogX):
        least = np.exp(np.clip(-1 - function.slope / weights, -50, 50))
        return RowUnits(least, weights, least)
    low, high = curve.domain
    width = min(1.0, (high - low) / 2)
    centre = float(np.clip(0.0, low + width, high - width))
    slopes = curve.derivatives(centre + width * np.array([-0.5, 0.5]))[1]
    return RowUnits(width, weights * float(slopes[1] - slopes[0]), centre)


def _own_units(function: Function, stake: float) -> RowUnits | None:
    """None for a term, such as a constraint, that looks the same at every scale."""
    dual: Entries | None
    if isinstance(function, Piecewise):
        dual = _limit(function)
        if function.curvature is not None:
            curved = np.sqrt(stake * function.curvature)
            dual = curved if dual is None else np.minimum(curved, dual)
        return None if dual is None else RowUnits(stake / dual, dual)
    if isinstance(function, GroupNorm):
        dual = np.repeat(function.weights / np.sqrt(function.sizes), function.sizes)
        return RowUnits(stake / dual, dual)
    if isinstance(function, Quadratic):
        dual = np.sqrt(stake * np.maximum(function.matrix.diagonal(), 0))
        return RowUnits(stake / np.where(dual > 0, dual, 1.0), dual)
    if isinstance(function, LogSumExp):
        return RowUnits(1.0, np.repeat(spread(function.weights, function.count), function.width) / function.width)
    if not isinstance(function, Smooth):
        return None
    if _is_plain_entropy(function):
        return RowUnits(stake / function.weights, function.weights, stake / function.weights)
    if isinstance(function.curve, PowerCurve):
        size = (stake / function.weights) ** (1 / function.curve.p)
        return RowUnits(size, stake / size, size if function.curve.p < 1 else 0.0)
    if isinstance(function.curve, NegLog):
        if not np.all(function.slope > 0):
            return None
        centre = function.weights / function.slope
        return RowUnits(centre, function.slope, centre)
    return _curve_units(function)


def pull(linear_map: LinearMap, duals: Entries) -> Array:
    """|A|' duals, from a sample of the rows of a large dense block if that leaves no column out."""
    total = np.zeros(linear_map.cols)
    for piece in linear_map.pieces:
        block, rows = piece.block, spread(duals * np.abs(piece.scale), linear_map.rows)
        data, width = (block.left, block.width) if isinstance(block, Kronecker) else (block, 1)
        stride = data.rows // max(LEAST_SAMPLED_ROWS, CHUNK_ENTRIES // max(data.cols, 1)) | 1
        if data.is_dense and stride > 1:
            total[piece.span] = stride * (np.abs(data.stored[::stride]).T @ rows.reshape(-1, width)[::stride]).ravel()
        if not total[piece.span].all():
            total[piece.span] = block.abs_rmatvec(rows)
    return total


def _units_at(problem: Composite, stake: float) -> tuple[Units, float]:
    """The units under a trial stake, and the logarithm of the factor by which the data outgrows them."""
    terms = problem.terms
    rows = [_own_units(term.function, stake) for term in terms]
    free = [index for index, units in enumerate(rows) if units is None]
    own, bending = np.zeros((2, problem.size))
    for term, units in zip(terms, rows, strict=True):
        if units:
            own += (force := pull(term.map, units.dual))
            if isinstance(term.function, Differentiable) or getattr(term.function, "curvature", None) is not None:
                bending += force
    forces = own + np.abs(problem.cost)
    count = int(np.count_nonzero(problem.cost)) + sum(t.map.rows for t, units in zip(terms, rows, strict=True) if units)
    share = stake * max(count / max(int(np.count_nonzero(forces)), 1), 1.0)
    variables = _over(share, forces)
    # Variables that only constraints hold take their sizes from the rows that they share with others.
    for sweep in range(PROPAGATIONS + 1):
        reaches = [terms[index].map.abs_matvec(variables) for index in free]
        if forces.all() or sweep == PROPAGATIONS:
            break
        sizes = [
            reach + np.abs(terms[index].offset) * ((reach > 0) | (sweep == PROPAGATIONS - 2))
            for index, reach in zip(free, reaches, strict=True)
        ]
        pulls = (pull(terms[index].map, _over(stake, size)) for index, size in zip(free, sizes, strict=True))
        forces = np.where(forces > 0, forces, sum(pulls, np.zeros(problem.size)))
        if sweep == PROPAGATIONS - 1:
            forces[forces == 0] = share
        variables = _over(share, forces)
    ratios = [np.zeros(0)]
    for index, reach in zip(free, reaches, strict=True):
        distance = np.abs(spread(terms[index].offset, len(reach)))
        size = np.where(reach + distance > 0, reach + distance, 1.0)
        rows[index] = RowUnits(size, stake / size, 0.0 if terms[index].function.is_constraint else size)
        ratios.append(_over(distance, reach))
    telling = np.concatenate(ratios)
    if not telling.any():
        telling = _over(np.abs(problem.cost), own)
    mismatch = float(np.log(telling[telling > 0]).mean()) if telling.any() else 0.0
    weights = np.where(bending > 0, np.maximum(bending, LEAST_BENDING * forces), forces) ** 2 / share
    return Units(stake, variables, forces, weights, tuple(units for units in rows if units)), mismatch


def _over(numerator: Entries, denominator: Array) -> Array:
    return np.divide(numerator, denominator, out=np.zeros(len(denominator)), where=denominator > 0)
