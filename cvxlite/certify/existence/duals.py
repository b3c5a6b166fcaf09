"""Dual points with room around them, made from those that a solver returns."""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy.sparse as sp

from ...solvers.arrays import Array, Matrix
from ...solvers.composite import Composite, Dual
from ...solvers.functions import Cone, Piecewise, recession
from ...solvers.functions.cone_geometry import centre
from ...verifier.existence.interior import DualPoint, Hold
from ...verifier.existence.linear import MOST_FLOPS, TooLargeError, definite_solver, unit_gram
from ...verifier.existence.points import admitted_dual, is_bounded_below

CORRECTIONS = 3
FILLED = 250_000
"""The entries that one row may add to a Gram matrix."""
MOST_CORRECTED_VARIABLES = 10_000
LONGEST_MOVE = 0.7
"""Of the way to the edge of the conjugate's domain."""
FARTHEST = 30.0
"""The longest correction, in margins, that is worth a damped step."""
PUSH = 1e-3
SLIVER = 1e-7
"""The share of a term's largest multiplier below which a margin is the solver's, not the problem's."""


def cancelling_move(weighted: Matrix, residual: Array) -> Array:
    """The shortest w with weighted' w = -residual, as nearly as there is one."""
    if sp.issparse(weighted) and np.square(np.diff(weighted.tocsr().indptr), dtype=float).max(initial=0) > FILLED:
        return _without_gram(sp.coo_array(weighted), residual)
    gram, lengths = unit_gram(weighted)
    lengths[lengths == 0] = np.inf
    move = np.zeros(weighted.shape[0])
    if solve := definite_solver(gram, 1e-13):
        for _ in range(3):
            move -= weighted @ (solve((residual + weighted.T @ move) / lengths) / lengths)
    return move


def _without_gram(weighted: Matrix, residual: Array) -> Array:
    """The same from [I, W; W', 0], which a long row does not fill."""
    from ...solvers.sparse_ldl import analyse

    (count, size), lengths = weighted.shape, np.sqrt(np.bincount(weighted.col, weighted.data**2, len(residual)))
    lengths[lengths == 0] = np.inf
    every, levels = np.arange(count + size), np.repeat([0, 1], [count, size])
    analysis = analyse(len(every), np.append(every, weighted.row), np.append(every, count + weighted.col), levels)
    if analysis.flops > MOST_FLOPS:
        raise TooLargeError
    values = np.append(np.where(levels, -1e-13, 1.0), weighted.data / lengths[weighted.col])
    factor, move = analysis.factor(values, 1.0 - 2 * levels), np.zeros(count)
    for _ in range(3):
        move -= factor.solve(np.append(np.zeros(count), (residual + weighted.T @ move) / lengths))[:count]
    return move


def _corrected(point: DualPoint, z: Dual, farthest: float) -> Dual | None:
    """z after a Newton step toward A'z = -cost that stays within its margins; None if no short one gets there."""
    chosen = [np.flatnonzero(rows.margins > 0) for rows in point.rows]
    move = cancelling_move(point.weighted(chosen), point.residual)
    longest = np.abs(move).max(initial=0.0)
    if not 0 < longest < farthest:
        return None
    moved, parts = list(z), np.split(move * min(1, LONGEST_MOVE / longest), np.cumsum([len(c) for c in chosen]))
    for rows, some, part in zip(point.rows, chosen, parts, strict=False):
        change = np.zeros(len(rows.margins))
        change[some] = part * rows.margins[some]
        moved[rows.term] = z[rows.term] + (change if rows.mixer is None else rows.mixer.T @ change)
    return tuple(moved)


def balanced_dual(problem: Composite, x: Array, z: Dual) -> Dual | None:
    """Nearly feasible multipliers of a piecewise problem, corrected until they balance to rounding."""
    for _ in range(CORRECTIONS):
        z = admitted_dual(problem, x, z)
        if (moved := _corrected(DualPoint(problem, z), z, FARTHEST)) is None:
            return None
        if is_bounded_below(problem, x, z := moved):
            return z
    return None


def pushed_inside(problem: Composite, z: Dual) -> Dual:
    """Multipliers of constraints lie on the edge at a solution. This moves them a little way in."""
    usual = max((np.abs(part).max(initial=0.0) for part in z), default=0.0) or 1.0
    pushed = []
    for term, part in zip(problem.terms, z, strict=True):
        g = term.function
        if isinstance(g, Cone) or (isinstance(g, Piecewise) and g.is_inequality):
            part = part - PUSH * max(np.abs(part).mean(), PUSH * usual) * centre(g)
        pushed.append(part)
    return tuple(pushed)


def without_slivers(problem: Composite, z: Dual) -> Dual:
    """Put the multipliers that an interior method left just inside an edge on that edge."""
    snapped = []
    for term, part in zip(problem.terms, z, strict=True):
        if isinstance(g := term.function, Piecewise):
            near = recession.room(g, part).margins <= SLIVER * max(np.abs(other).max(initial=0.0) for other in z)
            part = np.where(near, np.where(part - g.lower < g.upper - part, g.lower, g.upper), part)
        snapped.append(part)
    return tuple(snapped)


def roomy_dual(
    problem: Composite, x: Array, candidates: Iterable[Dual], curved: Sequence[bool] | None = None
) -> tuple[Dual, Hold] | None:
    """The first of the candidates that, as it is or corrected, rules out descent along every ray."""
    # Without cones, a correction that would cross an edge is the mark of separation.
    has_cones = any(isinstance(term.function, Cone) for term in problem.terms)
    farthest = FARTHEST if has_cones else LONGEST_MOVE
    corrections = 0 if has_cones and problem.size > MOST_CORRECTED_VARIABLES else CORRECTIONS
    for candidate in candidates:
        z: Dual | None = candidate
        for attempt in range(corrections + 1):
            if z is None or not all(np.isfinite(part.sum()) for part in z):
                break
            z = admitted_dual(problem, x, z)
            point = DualPoint(problem, z, curved)
            if hold := point.hold():
                return z, hold
            z = _corrected(point, z, farthest) if attempt < corrections else None
    return None
