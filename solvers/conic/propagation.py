"""Finds the conflicts that passing bounds from row to row reveals, for the price of a few passes over the matrix.

Each row and the bounds on its other variables imply a bound on one more. If two bounds cross, the trail of such
steps, read backwards, adds up to a Farkas vector (Achterberg, 2007, chapter 11).
"""

from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .products import largest
from .standard import Conic, Point

MOST_PASSES = 12
MOST_WORK = 3e7
LEAST_GAIN = 0.05
"""The share of a variable's range, or of its bound if that is less, by which a new bound must improve."""
CLEAR = 1e-6
"""How far two bounds must cross, where the data has size one. Closer calls are left to the iteration."""
HUGE = 1e8


def propagated_conflict(problem: Conic) -> Point | None:
    """A Farkas vector of the linear rows, or None."""
    size, count, matrix = len(problem.q), problem.linear_rows, problem.products.matrix
    passes = min(MOST_PASSES, int(MOST_WORK // (len(matrix[2]) + 1)))
    trail, limits = np.empty((4 * size + 100, 3), np.intp), np.full((size, 2), np.inf)
    steps = _propagate(*matrix, problem.b[:count], problem.equalities, passes, limits, np.zeros(size, np.intp), trail)
    if not steps:
        return None
    x, s, z = np.zeros(size), np.zeros(len(problem.b)), np.zeros(len(problem.b))
    _retrace(*matrix, trail[:steps], np.zeros((size, 2)), z)
    z /= largest(z)
    return Point(x, s, z, 0.0) if -problem.b @ z > CLEAR * max(1.0, float(np.abs(problem.b) @ np.abs(z))) else None


@kernel(lean=True)
def _propagate(
    starts: Any,
    columns: Any,
    values: Array,
    b: Array,
    equalities: int,
    passes: int,
    limits: Array,
    changed: Indices,
    trail: Indices,
) -> int:
    """`limits` bound x and -x from above. Returns the length of a trail of (row, sign, entry) to a crossing, or 0."""
    steps = 0
    for sweep in range(passes):
        before = steps
        for row in range(len(b)):
            begin, end, latest = np.intp(starts[row]), np.intp(starts[row + 1]), 0
            for entry in range(begin, end):
                latest = max(latest, changed[columns[entry]])
            for sign in range(1, -2 if row < equalities else 0, -2):
                if latest < sweep:
                    break
                # The room that the row leaves when each term is least, and how many terms have no least value.
                room, unlimited = sign * b[row], 0
                for entry in range(begin, end):
                    term = abs(values[entry]) * limits[columns[entry], int(sign * values[entry] > 0)]
                    room, unlimited = (room + term, unlimited) if term < np.inf else (room, unlimited + 1)
                for entry in range(begin, end if unlimited < 2 else begin):
                    column, side = columns[entry], int(sign * values[entry] < 0)
                    old, other = limits[column, side], limits[column, 1 - side]
                    if unlimited and other < np.inf:
                        continue
                    new = room / abs(values[entry]) - (0.0 if unlimited else other)
                    crosses = new + other < -CLEAR * (1 + abs(new))
                    gain = LEAST_GAIN * min(old + other, abs(new)) + CLEAR
                    if crosses or (new < old - gain and abs(new) < HUGE):
                        trail[steps, 0], trail[steps, 1], trail[steps, 2] = row, sign, entry
                        limits[column, side], changed[column], steps = new, sweep + 1, steps + 1
                        if crosses or steps == len(trail):
                            return steps * crosses
        if steps == before:
            break
    return 0


@kernel(lean=True)
def _retrace(starts: Any, columns: Any, values: Array, trail: Indices, weights: Array, z: Array) -> None:
    """Replace each bound in the sum of the two that cross by the row and the earlier bounds that gave it."""
    last = columns[trail[len(trail) - 1, 2]]
    weights[last, 0] = weights[last, 1] = 1.0
    for step in range(len(trail) - 1, -1, -1):
        row, sign, own = trail[step, 0], trail[step, 1], trail[step, 2]
        side = int(sign * values[own] < 0)
        multiplier, weights[columns[own], side] = weights[columns[own], side] / abs(values[own]), 0.0
        z[row] += sign * multiplier
        for entry in range(np.intp(starts[row]), np.intp(starts[row + 1])):
            if entry != own:
                weights[columns[entry], int(sign * values[entry] > 0)] += multiplier * abs(values[entry])
