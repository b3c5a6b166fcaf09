"""Coordinate descent with shrinking on the dual of `box.py` (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

The equations F'z + c = 0 of the free columns enter through an augmented Lagrangian, whose multipliers move after
every epoch. With a kernel a look at a coordinate is nearly free and a step is not, so only the best steps are taken.
"""

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .box import BoxDual, Coordinates, Iterate
from .rows import Rows, dense_dot, sparse_dot, subtract_row

FREE_SHARE, FREE_TOTAL = 0.1, 100.0
"""The augmented Lagrangian's curvature over Q's diagonal: at most this for each moving coordinate, and this in all."""
VISIT_WORK = 20
"""The overhead of visiting a coordinate, in multiplications."""
FEWEST_RUNS, LONGEST_RUN = 256, 32
"""Runs of neighbouring coordinates are shuffled as wholes, because memory is far quicker to read in order."""
SHRINK_MARGIN = 2.0
"""A coordinate is set aside when it presses on its bound with this many times the last epoch's typical violation."""
RESHUFFLED_RELAXATION, ORDERED_RELAXATION = 1.4, 1.7
"""Each step overshoots the coordinate's minimiser by up to this factor, as in successive over-relaxation."""
OVERSHOOT_PER_RATE = 0.7
"""The best overshoot equals the rate of convergence that it brings (Young, 1954), and more is wasted."""
QUICK_RATE, QUICK_OVERSHOOT = 0.57, 0.5
"""Nearly orthogonal rows converge soonest in one order. It stays until an epoch leaves more of the violation."""
GREED = 0.2
"""The share of the last epoch's best gain that a step with a kernel must promise."""
ENOUGH = 1e-3
"""The fall in the violation after which the coordinates that were set aside deserve another look."""


def descend(dual: BoxDual, iterate: Iterate, work: float, seed: int, reshuffle: bool) -> tuple[int, float]:
    """Improve the iterate with about `work` multiplications. Returns the epochs and the work done."""
    size = len(iterate.z)
    length = min(size // FEWEST_RUNS + 1, LONGEST_RUN)
    run_starts = np.arange(0, size, length)
    epochs, done, iterate.relaxation, iterate.is_quick = _epochs(
        dual.rows,
        dual.column_scales,
        dual.is_kernel,
        dual.coordinates,
        _free_steps(dual.coordinates, iterate.z),
        dual.imbalance(iterate.z),
        (iterate.z, iterate.weights, iterate.free),
        (np.arange(size), run_starts, np.minimum(run_starts + length, size)),
        float(work),
        0 if iterate.is_quick else seed,
        reshuffle,
        iterate.relaxation,
        iterate.is_quick,
    )
    return epochs, done


def _free_steps(at: Coordinates, z: Array) -> Array:
    if not at.free_columns.size:
        return np.zeros(0)
    moving = np.count_nonzero((at.lower < z) & (z < at.upper)) or len(z)
    level = min(FREE_SHARE, FREE_TOTAL / moving) * float(np.mean(at.diagonal + at.softness))
    # Under a strong ridge Q is slight, yet the free variables must still travel as far as the offsets.
    level = max(level, float(np.abs(at.offset).mean() / np.sum(at.upper - at.lower)))
    squares = np.mean(at.free_columns**2, axis=0)
    return np.divide(level, squares, out=np.zeros_like(squares), where=squares > 0)


@kernel(lean=True, fastmath={"contract"})
def _epochs(
    matrix: Rows,
    column_scales: Array,
    is_kernel: bool,
    at: Coordinates,
    free_steps: Array,
    imbalance: Array,
    iterate: tuple[Array, Array, Array],
    runs: tuple[Indices, Indices, Indices],
    budget: float,
    random: int,
    reshuffle: bool,
    relaxation: float,
    is_quick: bool,
) -> tuple[int, float, float, bool]:
    """Run r holds the coordinates `active[run_starts[r]:run_ends[r]]`, and the first `count` runs are not empty."""
    rows, scales, offsets, lower, upper, softness, diagonal, free_columns = at
    (values, columns, starts), (z, weights, free), (active, run_starts, run_ends) = matrix, iterate, runs
    work, epochs, count, margin, least_gain = 0.0, 0, len(run_starts), np.inf, np.inf if is_kernel else 0.0
    worst_violation = last_violation = 0.0
    most_relaxation = RESHUFFLED_RELAXATION if reshuffle or is_kernel else ORDERED_RELAXATION
    while work < budget and count:
        for place in range(count - 1 if (reshuffle and not is_quick) or not epochs else 0):
            random = (random * 1103515245 + 12345) & 0x7FFFFFFF
            other = place + ((random * (count - place)) >> 31)
            run_starts[place], run_starts[other] = run_starts[other], run_starts[place]
            run_ends[place], run_ends[other] = run_ends[other], run_ends[place]
        kept_runs, movable, moved, violation, best_gain = 0, 0, 0, 0.0, 0.0
        for run in range(count):
            kept = run_starts[run]
            for slot in range(kept, run_ends[run]):
                k = np.uintp(active[np.uintp(slot)])
                first, last = starts[rows[k]], starts[rows[k] + 1]
                if is_kernel:
                    product = weights[rows[k]]
                elif len(columns):
                    product = sparse_dot(values, columns, first, last, weights)
                else:
                    product = dense_dot(values[first:last], weights)
                work += VISIT_WORK if is_kernel else VISIT_WORK + last - first
                slope, curvature = scales[k] * product + offsets[k] - softness[k] * z[k], diagonal[k] + softness[k]
                for j in range(len(free)):
                    slope += free_columns[k, j] * (free[j] - free_steps[j] * imbalance[j])
                    curvature += free_steps[j] * free_columns[k, j] ** 2
                pressing = (z[k] == lower[k] and slope < 0) or (z[k] == upper[k] and slope > 0)
                if pressing and abs(slope) > margin:
                    continue
                active[np.uintp(kept)] = k
                kept += 1
                if pressing or slope == 0:
                    continue
                target = min(max(z[k] + slope * (relaxation / curvature), lower[k]), upper[k])
                if not np.isfinite(target):
                    continue
                change = target - z[k]
                movable, violation, best_gain = movable + 1, violation + slope * slope, max(best_gain, change * slope)
                if change * slope < least_gain:
                    continue
                z[k], moved, work = target, moved + 1, work + last - first
                for j in range(len(free)):
                    imbalance[j] += change * free_columns[k, j]
                subtract_row(matrix, rows[k], change * scales[k], column_scales, weights)
            if kept > run_starts[run]:
                run_starts[kept_runs], run_ends[kept_runs] = run_starts[run], kept
                kept_runs += 1
        for j in range(len(free)):
            free[j] -= free_steps[j] * imbalance[j] * min(1.0, 3 * (moved + 1) / (movable + 1))
        count, epochs, violation = kept_runs, epochs + 1, np.sqrt(violation / max(movable, 1))
        if last_violation:
            rate = violation / last_violation
            is_quick = is_quick and rate <= QUICK_RATE
            relaxation = min(1 + rate * (QUICK_OVERSHOOT if is_quick else OVERSHOOT_PER_RATE), most_relaxation)
        margin, least_gain = SHRINK_MARGIN * violation, GREED * best_gain if is_kernel else 0.0
        worst_violation, last_violation = max(worst_violation, violation), violation
        if violation <= ENOUGH * worst_violation:
            break
    return epochs, work, relaxation, is_quick and epochs > 1
