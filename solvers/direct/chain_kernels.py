"""The exact pass along a chain.

The flow z_i = Σ_{k ≤ i} w_k (x_k - y_k) must stay within the limits of link i, meet the upper one where x rises
and the lower one where it falls, and end at zero. Weights and limits hold one number per entry, or one for all.
"""

import numpy as np

from ..arrays import Array, read_only
from ..compiled import kernel

RESCANS = 12
"""How often the scan may read the average entry before dynamic programming takes over."""


def denoise(y: Array, weights: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """x, and the flows with a zero at either end."""
    x, flows = np.empty(len(y)), np.empty(len(y) + 1)
    y = read_only(y)  # One signature serves the caller's data and ours.
    flows[0] = 0
    if not (np.isfinite(lower[0]) and np.isfinite(upper[0]) and _scan(y, weights, lower, upper, x, flows)):
        _by_messages(y, weights, lower, upper, x, np.empty((2 * len(y), 3)), np.empty(len(y)))
        _relevel(y, weights, lower, upper, x, flows)
    return x, flows


@kernel(lean=True, forceinline=True)
def _at(entries: Array, i: int) -> float:
    return entries[np.uintp(i if len(entries) > 1 else 0)]


@kernel(lean=True, forceinline=True)
def _fill(y: Array, weights: Array, first: int, last: int, rise: float, x: Array, flows: Array) -> None:
    """One constant run. Its level is given as a rise above its first target, which keeps the flows accurate."""
    base, flow = y[first], flows[first]
    for i in range(np.uintp(first), np.uintp(last + 1)):
        x[i] = base + rise
        flow += _at(weights, i) * (rise - (y[i] - base))
        flows[i + np.uintp(1)] = flow


@kernel(lean=True)
def _scan(y: Array, weights: Array, lower: Array, upper: Array, x: Array, flows: Array) -> bool:
    """The taut string, run by run (Davies and Kovac, 2001; Condat, 2013). False if that takes too long.

    Each link allows the run an interval of levels. The run ends at the tightest link once the intervals part.
    """
    final, first, budget = len(y) - 1, 0, RESCANS * len(y)
    while first <= final:
        base, total, mass = y[first], -flows[first], 0.0
        floor, ceiling, at_floor, at_ceiling = -np.inf, np.inf, first, first
        i = first
        while True:
            weight = _at(weights, i)
            total += weight * (y[np.uintp(i)] - base)
            mass += weight
            if i == final:
                low = high = total / mass
                break
            share = 1 / mass
            low, high = (total + _at(lower, i)) * share, (total + _at(upper, i)) * share
            if low > ceiling or high < floor:
                break
            at_floor, at_ceiling = i if low >= floor else at_floor, i if high <= ceiling else at_ceiling
            floor, ceiling = low if low > floor else floor, high if high < ceiling else ceiling
            i += 1
        budget -= i - first
        if budget < 0:
            return False
        if low > ceiling:
            last, rise, flow = at_ceiling, ceiling, _at(upper, at_ceiling)
        elif high < floor:
            last, rise, flow = at_floor, floor, _at(lower, at_floor)
        else:
            last, rise, flow = final, low, 0.0
        _fill(y, weights, first, last, rise, x, flows)
        first = last + 1
        flows[first] = flow
    return True


@kernel(lean=True)
def _by_messages(y: Array, weights: Array, lower: Array, upper: Array, x: Array, knots: Array, floors: Array) -> None:
    """Dynamic programming (Johnson, 2013), which is linear in the worst case.

    The derivative of the best cost so far is piecewise linear. A double-ended queue holds its knots, each as a
    position and the changes of slope and intercept there; each link clips it to its limits.
    """
    size = len(y)
    head = tail = size
    left_slope = left_intercept = right_slope = right_intercept = 0.0
    for i in range(size):
        weight = _at(weights, i)
        left_slope, left_intercept = left_slope + weight, left_intercept - weight * (y[i] - y[0])
        right_slope, right_intercept = right_slope + weight, right_intercept - weight * (y[i] - y[0])
        low, high = (_at(lower, i), _at(upper, i)) if i < size - 1 else (0.0, np.inf)
        floors[i], x[i] = -np.inf, np.inf
        if low > -np.inf:
            while head < tail and left_slope * knots[head, 0] + left_intercept < low:
                left_slope, left_intercept = left_slope + knots[head, 1], left_intercept + knots[head, 2]
                head += 1
            floors[i] = (low - left_intercept) / left_slope
        if high < np.inf:
            while head < tail and right_slope * knots[tail - 1, 0] + right_intercept > high:
                tail -= 1
                right_slope, right_intercept = right_slope - knots[tail, 1], right_intercept - knots[tail, 2]
            x[i] = (high - right_intercept) / right_slope
            knots[tail, 0], knots[tail, 1], knots[tail, 2] = x[i], -right_slope, high - right_intercept
            tail, right_slope, right_intercept = tail + 1, 0.0, high
        if low > -np.inf:
            head -= 1
            knots[head, 0], knots[head, 1], knots[head, 2] = floors[i], left_slope, left_intercept - low
            left_slope, left_intercept = 0.0, low
    x[size - 1] = floors[size - 1]
    for i in range(size - 2, -1, -1):
        x[i] = min(max(x[i + 1], floors[i]), x[i])


@kernel(lean=True)
def _relevel(y: Array, weights: Array, lower: Array, upper: Array, x: Array, flows: Array) -> None:
    """Keep the runs of x, and work out their levels and flows afresh."""
    first, total, mass = 0, 0.0, 0.0
    for i in range(len(y)):
        total += _at(weights, i) * (y[i] - y[first])
        mass += _at(weights, i)
        if i == len(y) - 1 or x[i + 1] != x[i]:
            flow = 0.0 if i == len(y) - 1 else _at(upper if x[i + 1] > x[i] else lower, i)
            _fill(y, weights, first, i, (total + flow - flows[first]) / mass, x, flows)
            first, total, mass = i + 1, 0.0, 0.0
            flows[first] = flow
