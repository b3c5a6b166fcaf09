"""A nearly exact line search that passes over the data once, since every argument moves along a known line."""

from collections.abc import Sequence
from math import inf, isfinite, sqrt

import numpy as np

from ..arrays import Array
from ..maps import LinearMap
from ..units import Units
from .objective import Point, bending, expanded

FLAT_ENOUGH = 0.3
"""The share of the first slope at which the search ends."""
MOST_TRIALS = 40
STRETCH = 10.0
BLUR = 1e-7
"""A rise below this share of the objective's size may come from products in single precision."""


def glide(point: Point, units: Units, maps: Sequence[LinearMap], dx: Array) -> tuple[Point, float] | None:
    """Newton's method on the slope along dx, kept inside a bracket. `maps` stand for the terms' own."""
    slope, moves = float(point.gradient @ dx), [linear_map.matvec(dx) for linear_map in maps]
    if not slope < 0:
        return None
    curve = bending(point, moves)
    low, high, length = 0.0, inf, -slope / curve if 0 < curve < inf else 1.0
    # Slopes are taken as changes from the first, which is known to more digits than the moves are.
    start = slope - _pull(point, moves)
    for _ in range(MOST_TRIALS):
        arguments = [length * move + u for u, move in zip(point.u, moves, strict=True)]
        trial, guess = expanded(point.problem, units, point.x + length * dx, arguments), np.nan
        rise = inf
        if trial is not None and trial.value <= point.value + BLUR * point.magnitude:
            rise = start + _pull(trial, moves)
            if abs(rise) <= -FLAT_ENOUGH * slope:
                return trial, length
            if curve := bending(trial, moves):
                guess = length - rise / curve
        low, high = (length, high) if rise < 0 else (low, length)
        if low < guess < min(high, STRETCH * length):
            length = guess
        else:
            length = STRETCH * length if not isfinite(high) else sqrt(low * high) if low else high / 4
    return None


def _pull(point: Point, moves: Sequence[Array]) -> float:
    return sum(float(z @ move) for z, move in zip(point.z, moves, strict=True))
