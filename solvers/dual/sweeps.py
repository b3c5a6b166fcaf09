"""Coordinate descent with shrinking on the dual of `box.py` (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

The equations F'z + c = 0 of the free columns enter through an augmented Lagrangian, whose multipliers move after
every epoch.
"""

from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .box import BoxDual, Coordinates, Iterate

FREE_SHARE = 0.1
"""The augmented Lagrangian's curvature as a share of Q's diagonal."""
VISIT_WORK = 20
"""The overhead of visiting a coordinate, in multiplications."""
SHRINK_MARGIN = 2.0
"""A coordinate is set aside when it presses on its bound with this many times the last epoch's typical violation."""
RESHUFFLED_RELAXATION, ORDERED_RELAXATION = 1.4, 1.7
"""Each step overshoots the coordinate's minimiser by this factor, as in successive over-relaxation."""
ENOUGH = 1e-3
"""The fall in the violation after which the coordinates that were set aside deserve another look."""


def descend(dual: BoxDual, iterate: Iterate, work: float, seed: int, reshuffle: bool) -> tuple[int, float]:
    """Improve the iterate with about `work` multiplications. Returns the epochs and the work done."""
    matrix, at = dual.matrix, dual.coordinates
    if isinstance(matrix, np.ndarray):
        values, columns, starts = matrix.ravel(), np.empty(0, np.int32), np.arange(len(matrix) + 1) * matrix.shape[1]
    else:
        values, columns, starts = matrix.data, matrix.indices, matrix.indptr.astype(np.intp)
    squares = np.mean(at.free_columns**2, axis=0)
    level = FREE_SHARE * float(np.mean(at.diagonal + at.softness))
    # Under a strong ridge Q is slight, yet the free variables must still travel as far as the offsets.
    level = max(level, float(np.abs(at.offset).mean() / np.sum(at.upper - at.lower)))
    free_steps = np.divide(level, squares, out=np.zeros_like(squares), where=squares > 0)
    return _epochs(
        _read_only(values),
        _read_only(columns),
        starts,
        dual.inverse_ridge,
        dual.is_kernel,
        at,
        free_steps,
        dual.imbalance(iterate.z),
        iterate.z,
        iterate.weights,
        iterate.free,
        float(work),
        seed,
        reshuffle,
    )


def _read_only(array: Any) -> Any:
    """Numba would compile once for writable data and once more for the rest."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel(lean=True, fastmath={"contract"})
def _sparse_dot(values: Array, columns: Indices, first: int, last: int, weights: Array) -> float:
    """Sums in a fixed order, which keeps the compiler from choosing slow gather instructions."""
    total = 0.0
    for k in range(np.uintp(first), np.uintp(last)):
        total += values[k] * weights[np.uintp(columns[k])]
    return total


@kernel(fastmath={"reassoc", "contract"}, inline="always")
def _dot(values: Array, columns: Indices, first: int, last: int, weights: Array) -> float:
    if len(columns):
        return _sparse_dot(values, columns, first, last, weights)
    total, row = 0.0, values[first:last]
    for j in range(len(row)):
        total += row[j] * weights[j]
    return total


@kernel(fastmath={"reassoc", "contract"})
def _epochs(
    values: Array,
    columns: Indices,
    starts: Indices,
    inverse_ridge: Array,
    is_kernel: bool,
    at: Coordinates,
    free_steps: Array,
    imbalance: Array,
    z: Array,
    weights: Array,
    free: Array,
    budget: float,
    seed: int,
    reshuffle: bool,
) -> tuple[int, float]:
    rows, scales, offsets, lower, upper, softness, diagonal, free_columns = at
    active, count = np.arange(len(z)), len(z)
    work, epochs, margin, first_violation, random = 0.0, 0, np.inf, 0.0, seed
    relaxation = RESHUFFLED_RELAXATION if reshuffle else ORDERED_RELAXATION
    is_uniform = inverse_ridge.min() == inverse_ridge.max()
    while work < budget and count:
        for place in range(count - 1 if reshuffle or not epochs else 0):
            random = (random * 1103515245 + 12345) & 0x7FFFFFFF
            other = place + ((random * (count - place)) >> 31)
            active[place], active[other] = active[other], active[place]
        kept, moved, violation = 0, 0, 0.0
        for place in range(count):
            k = active[place]
            first, last = starts[rows[k]], starts[rows[k] + 1]
            product = weights[rows[k]] if is_kernel else _dot(values, columns, first, last, weights)
            work += VISIT_WORK if is_kernel else VISIT_WORK + last - first
            slope, curvature = scales[k] * product + offsets[k] - softness[k] * z[k], diagonal[k] + softness[k]
            for j in range(len(free)):
                slope += free_columns[k, j] * (free[j] - free_steps[j] * imbalance[j])
                curvature += free_steps[j] * free_columns[k, j] ** 2
            pressing = (z[k] == lower[k] and slope < 0) or (z[k] == upper[k] and slope > 0)
            if pressing and abs(slope) > margin:
                continue
            active[kept] = k
            kept += 1
            target = min(max(z[k] + relaxation * slope / curvature, lower[k]), upper[k])
            if pressing or slope == 0 or not np.isfinite(target):
                continue
            change, z[k] = target - z[k], target
            moved, violation = moved + 1, violation + slope * slope
            for j in range(len(free)):
                imbalance[j] += change * free_columns[k, j]
            row, step = values[first:last], change * scales[k]
            if len(columns):
                places = columns[first:last]
                for j in range(len(row)):
                    column = np.uintp(places[j])
                    weights[column] -= step * row[j] * inverse_ridge[np.uintp(0) if is_uniform else column]
            else:
                for j in range(len(row)):
                    weights[j] -= step * row[j] * inverse_ridge[j]
            work += last - first
        for j in range(len(free)):
            free[j] -= free_steps[j] * imbalance[j]
        count, epochs, violation = kept, epochs + 1, np.sqrt(violation / max(moved, 1))
        margin, first_violation = SHRINK_MARGIN * violation, max(first_violation, violation)
        if violation <= ENOUGH * first_violation:
            break
    return epochs, work
