"""Sweeps of coordinate descent over a quadratic model with a penalty."""

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .groups import Groups, norm
from .inner import inner_kernel
from .kinks import Index, Kinks, least_slope, minimiser
from .lines import Lines, Numbers, State

ROOT_STEPS = 60
MILD = 2.0
"""A group's ridge is mild up to this multiple of the curvature that a proximal step would add."""


@inner_kernel(fastmath={"reassoc", "contract"})
def _dense_dot(matrix: Numbers, j: Index, state: Numbers) -> float:
    total = state.dtype.type(0)
    for i in range(len(state)):
        total += state.dtype.type(matrix[j, i]) * state[i]
    return float(total)


@inner_kernel(fastmath={"contract"})
def _dense_shift(matrix: Numbers, j: Index, amount: float, state: Numbers) -> None:
    rounded = state.dtype.type(amount)
    for i in range(len(state)):
        state[i] += rounded * state.dtype.type(matrix[j, i])


@inner_kernel(fastmath={"contract"}, forceinline=True)
def _slope(lines: Lines, j: Index, state: State) -> float:
    """(Hessian @ step)[j]."""
    if not len(lines.scales):
        return float(state.doubles[j])
    if len(lines.rounded):
        return _dense_dot(lines.rounded, j, state.singles) * (lines.scales[j] * lines.unit)
    if not len(lines.indptr):
        return _dense_dot(lines.dense, j, state.doubles) * (lines.scales[j] * lines.unit)
    # Two plain sums outrun the gather instructions that the compiler would choose.
    even, odd, one = 0.0, 0.0, np.uintp(1)
    k, stop = np.uintp(lines.indptr[j]), np.uintp(lines.indptr[j + 1])
    while k + one < stop:
        even += lines.data[k] * state.doubles[lines.indices[k]]
        odd += lines.data[k + one] * state.doubles[lines.indices[k + one]]
        k += one + one
    if k < stop:
        even += lines.data[k] * state.doubles[lines.indices[k]]
    return (even + odd) * (lines.scales[j] * lines.unit)


@inner_kernel(fastmath={"contract"}, forceinline=True)
def _shift(lines: Lines, j: Index, step: float, state: State) -> None:
    amount = step * (lines.scales[j] / lines.unit) if len(lines.scales) else step
    if len(lines.indptr):
        for k in range(np.uintp(lines.indptr[j]), np.uintp(lines.indptr[j + 1])):
            state.doubles[lines.indices[k]] += amount * lines.data[k]
    elif len(lines.rounded):
        _dense_shift(lines.rounded, j, amount, state.singles)
    else:
        _dense_shift(lines.dense, j, amount, state.doubles)


@inner_kernel(fastmath={"reassoc", "contract"})
def _dense_shift_and_dot(matrix: Numbers, shifted: Index, amount: float, j: Index, state: Numbers) -> float:
    total, rounded = state.dtype.type(0), state.dtype.type(amount)
    for i in range(len(state)):
        state[i] = entry = state[i] + rounded * state.dtype.type(matrix[shifted, i])
        total += state.dtype.type(matrix[j, i]) * entry
    return float(total)


@inner_kernel(fastmath={"contract"}, forceinline=True)
def _slope_after(lines: Lines, shifted: Index, step: float, j: Index, state: State) -> float:
    """`_shift` and then `_slope`. In one loop, the next dense column arrives from memory while the last is added."""
    if step != 0:
        if len(lines.scales) and not len(lines.indptr):
            amount = step * (lines.scales[shifted] / lines.unit)
            if len(lines.rounded):
                dot = _dense_shift_and_dot(lines.rounded, shifted, amount, j, state.singles)
            else:
                dot = _dense_shift_and_dot(lines.dense, shifted, amount, j, state.doubles)
            return dot * (lines.scales[j] * lines.unit)
        _shift(lines, shifted, step, state)
    return _slope(lines, j, state)


@inner_kernel()
def clear(state: State) -> None:
    for i in range(len(state.doubles)):
        state.doubles[i] = 0
    for i in range(len(state.singles)):
        state.singles[i] = 0


@kernel(lean=True, fastmath={"contract"})
def add_slopes(lines: Lines, state: State, gradient: Array) -> None:
    for j in range(np.uintp(len(gradient))):
        gradient[j] += _slope(lines, j, state)


@kernel(lean=True, fastmath={"contract"})
def shift(lines: Lines, steps: Array, state: State) -> None:
    for j in range(np.uintp(len(steps))):
        if steps[j] != 0:
            _shift(lines, j, steps[j], state)


@inner_kernel(fastmath={"contract"})
def sweep(
    lines: Lines, kinks: Kinks, order: Indices, count: int, x: Array, state: State, table: Array, steps: Array
) -> tuple[float, int]:
    """Minimise over each of the first `count` variables in `order`, which then starts with those that moved.

    Returns the largest change of slope as a multiple of its limit, and how many moved. Their steps go into `steps`.
    The table's rows are: the gradient but for the state's part, the ridge, the Hessian's diagonal, the limits.
    """
    worst, kept, j, step = 0.0, 0, np.uintp(0), 0.0
    for place in range(count):
        last, j = j, np.uintp(order[place])
        moved = minimiser(kinks, j, x[j], table[0, j] + _slope_after(lines, last, step, j, state), table[2, j])
        step = moved - x[j]
        if step != 0:
            x[j], steps[j], order[kept] = moved, step, j
            table[0, j] += table[1, j] * step
            worst, kept = max(worst, abs(step) * table[2, j] / table[3, j]), kept + 1
    if step != 0:
        _shift(lines, j, step, state)
    return worst, kept


@inner_kernel(fastmath={"contract"})
def sweep_groups(
    lines: Lines, kinks: Kinks, groups: Groups, members: Array, x: Array, state: State, table: Array,
    steps: Array, turn: int,
) -> float:  # fmt: skip
    """A step in each group. Row 0 of `members` is a diagonal above its Hessian; two more are scratch.

    After the first turn it skips the groups that did not move in the last. Each turn has a row of `steps`.
    A proximal step in that metric can reach and leave the centre, but is short where the columns are correlated.
    Far from the centre, the norm lies under a mild ridge, and each variable is minimised with that in turn.
    """
    worst, bounds, gradient, moved = 0.0, members[0], members[1], members[2]
    for group in range(len(groups.weight)):
        first, last = np.uintp(groups.first[group]), np.uintp(groups.first[group + 1])
        is_moving, slack = turn == 0, 0.0
        for m in range(first, last):
            j = np.uintp(groups.members[m])
            is_moving = is_moving or steps[turn - 1, j] != 0
            slack += (bounds[m] - table[2, j]) / groups.scale[m] ** 2
        if not is_moving:
            continue
        ridge = groups.weight[group] / norm(groups, group, x)
        is_mild = ridge * (last - first) < MILD * slack
        if not is_mild:
            for m in range(first, last):
                j = np.uintp(groups.members[m])
                gradient[m] = table[0, j] + _slope(lines, j, state) + bounds[m] * (groups.centre[m] - x[j])
            _group_minimiser(kinks, groups, group, gradient, bounds, moved)
        j, step = np.uintp(0), 0.0
        for m in range(first, last):
            before, j, curvature = j, np.uintp(groups.members[m]), bounds[m]
            if is_mild:
                own = ridge * groups.scale[m] ** 2
                slope, curvature = table[0, j] + own * (x[j] - groups.centre[m]), table[2, j] + own
                moved[m] = minimiser(kinks, j, x[j], slope + _slope_after(lines, before, step, j, state), curvature)
            elif step != 0:
                _shift(lines, before, step, state)
            step = moved[m] - x[j]
            if step != 0:
                x[j], steps[turn, j] = moved[m], step
                table[0, j] += table[1, j] * step
                worst = max(worst, abs(step) * curvature / table[3, j])
        if step != 0:
            _shift(lines, j, step, state)
    return worst


@inner_kernel()
def _group_minimiser(kinks: Kinks, groups: Groups, group: int, gradient: Array, curvature: Array, moved: Array) -> None:
    """Minimise a separable quadratic, given at the centre, plus the kinks and the norm of one group.

    Since ‖u‖ = min (‖u‖² / r + r) / 2, the answer is that of a ridge of weight / r, at the r where ‖u(r)‖ = r.
    r / ‖u(r)‖ increases and is nearly linear, so secants find that root in a few steps.
    """
    first, last, weight = groups.first[group], groups.first[group + 1], groups.weight[group]
    strain, radius = 0.0, 0.0
    for m in range(first, last):
        moved[m] = groups.centre[m]
        column = np.uintp(groups.members[m])
        strain += (least_slope(kinks, column, moved[m], gradient[m]) / groups.scale[m]) ** 2
        radius += (groups.scale[m] * (minimiser(kinks, column, moved[m], gradient[m], curvature[m]) - moved[m])) ** 2
    if strain <= weight * weight:
        return
    low, high = 0.0, np.sqrt(radius)
    radius, last_radius, last_miss = high, 0.0, weight / np.sqrt(strain) - 1
    for _ in range(ROOT_STEPS):
        length = 0.0
        for m in range(first, last):
            ridged = curvature[m] + weight * groups.scale[m] ** 2 / radius
            moved[m] = minimiser(kinks, np.uintp(groups.members[m]), groups.centre[m], gradient[m], ridged)
            length += (groups.scale[m] * (moved[m] - groups.centre[m])) ** 2
        miss = radius / np.sqrt(length) - 1
        if not abs(miss) > 1e-15 or high - low <= 1e-15 * high:
            return
        low, high = (low, radius) if miss > 0 else (radius, high)
        secant = radius - miss * (radius - last_radius) / (miss - last_miss)
        last_radius, last_miss = radius, miss
        radius = secant if low < secant < high else (low + high) / 2


@kernel(lean=True, fastmath={"contract"})
def sum_cosines(lines: Lines, groups: Groups, roots: Array, state: State, sums: Array) -> None:
    """For each member whose sum is negative: Σ |cosine| of the angles to the other columns of its group.

    `roots` are those of the Hessian's diagonal. The state is zero before and after.
    """
    for group in range(len(groups.weight)):
        if sums[groups.first[group]] >= 0:
            continue
        for m in range(groups.first[group], groups.first[group + 1]):
            sums[m] = 0
        for m in range(groups.first[group] + 1, groups.first[group + 1]):
            j = np.uintp(groups.members[m])
            _shift(lines, j, lines.unit / roots[j], state)
            for earlier in range(groups.first[group], m):
                k = np.uintp(groups.members[earlier])
                cosine = abs(_slope(lines, k, state)) / (lines.unit * roots[k])
                sums[m] += cosine
                sums[earlier] += cosine
            if len(lines.indptr):
                for entry in range(lines.indptr[j], lines.indptr[j + 1]):
                    state.doubles[lines.indices[entry]] = 0
            else:
                clear(state)
