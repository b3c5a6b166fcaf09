"""Sweeps of coordinate descent over a quadratic model with a penalty."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Indices
from ..compiled import kernel
from .groups import Groups
from .kinks import Kinks, minimiser, piece

ROOT_STEPS = 60


class Lines(NamedTuple):
    """A vector for each variable: a row of `dense`, or if `indptr` has entries, of a compressed matrix.

    With `weights` the vectors are the columns of A, the Hessian is A' diag(weights) A, and the state is
    diag(weights) A step. Without, they are the Hessian's own columns, and the state is Hessian @ step.
    """

    dense: Array
    indptr: Indices
    indices: NDArray[np.uint32]
    data: Array
    weights: Array


@kernel(lean=True, fastmath={"reassoc", "contract"}, forceinline=True)
def _dense_dot(matrix: Array, j: int, state: Array) -> float:
    total = 0.0
    for i in range(len(state)):
        total += matrix[j, i] * state[i]
    return total


@kernel(lean=True, fastmath={"contract"}, forceinline=True)
def _slope(lines: Lines, j: int, state: Array) -> float:
    """(Hessian @ step)[j]."""
    if not len(lines.weights):
        return state[j]
    if not len(lines.indptr):
        return _dense_dot(lines.dense, j, state)
    # Two plain sums outrun the gather instructions that the compiler would choose.
    even, odd, one = 0.0, 0.0, np.uintp(1)
    k, stop = np.uintp(lines.indptr[j]), np.uintp(lines.indptr[j + 1])
    while k + one < stop:
        even += lines.data[k] * state[lines.indices[k]]
        odd += lines.data[k + one] * state[lines.indices[k + one]]
        k += one + one
    if k < stop:
        even += lines.data[k] * state[lines.indices[k]]
    return even + odd


@kernel(lean=True, fastmath={"contract"}, forceinline=True)
def _shift(lines: Lines, j: int, step: float, state: Array) -> None:
    if len(lines.weights) == 1:
        step *= lines.weights[0]
    if len(lines.indptr):
        entries = range(np.uintp(lines.indptr[j]), np.uintp(lines.indptr[j + 1]))
        if len(lines.weights) > 1:
            for k in entries:
                state[lines.indices[k]] += step * lines.data[k] * lines.weights[lines.indices[k]]
        else:
            for k in entries:
                state[lines.indices[k]] += step * lines.data[k]
    elif len(lines.weights) > 1:
        for i in range(len(state)):
            state[i] += step * lines.dense[j, i] * lines.weights[i]
    else:
        for i in range(len(state)):
            state[i] += step * lines.dense[j, i]


@kernel(fastmath={"contract"})
def slopes(lines: Lines, order: Indices, state: Array) -> Array:
    result = np.empty(len(order))
    for place in range(len(order)):
        result[place] = _slope(lines, order[place], state)
    return result


@kernel(fastmath={"contract"})
def shift(lines: Lines, order: Indices, steps: Array, state: Array) -> None:
    for place in range(len(order)):
        if steps[place] != 0:
            _shift(lines, order[place], steps[place], state)


@kernel(lean=True, fastmath={"contract"})
def sweep(lines: Lines, kinks: Kinks, order: Indices, x: Array, state: Array, table: Array) -> float:
    """Minimise over each variable in turn, and return the largest change of slope as a multiple of its limit.

    The table's rows are: the gradient but for the state's part, the ridge, the Hessian's diagonal, the limits.
    """
    worst = 0.0
    for j in order:
        moved = minimiser(kinks, j, x[j], table[0, j] + _slope(lines, j, state), table[2, j])
        step = moved - x[j]
        if step != 0:
            x[j] = moved
            table[0, j] += table[1, j] * step
            _shift(lines, j, step, state)
            worst = max(worst, abs(step) * table[2, j] / table[3, j])
    return worst


@kernel(lean=True, fastmath={"contract"})
def sweep_face(lines: Lines, order: Indices, x: Array, state: Array, table: Array, face: Array) -> float:
    """`sweep` without leaving each variable's linear piece, whose slope and ends are rows 0, 2 and 3 of `face`."""
    worst = 0.0
    for j in order:
        moved = x[j] - (table[0, j] + face[0, j] + _slope(lines, j, state)) * (1 / table[2, j])
        moved = min(max(moved, face[2, j]), face[3, j])
        step = moved - x[j]
        x[j] = moved
        table[0, j] += table[1, j] * step
        _shift(lines, j, step, state)
        worst = max(worst, abs(step) * table[2, j] / table[3, j])
    return worst


@kernel(fastmath={"contract"})
def sweep_groups(
    lines: Lines, kinks: Kinks, groups: Groups, bounds: Array, x: Array, state: Array, table: Array
) -> float:
    """A proximal step in each group, in the metric of a diagonal matrix `bounds` above the group's Hessian."""
    worst = 0.0
    gradient, moved = np.empty(len(groups.members)), np.empty(len(groups.members))
    for group in range(len(groups.weight)):
        for m in range(groups.first[group], groups.first[group + 1]):
            j = groups.members[m]
            gradient[m] = table[0, j] + _slope(lines, j, state) + bounds[m] * (groups.centre[m] - x[j])
        _group_minimiser(kinks, groups, group, gradient, bounds, moved)
        for m in range(groups.first[group], groups.first[group + 1]):
            j = groups.members[m]
            step = moved[m] - x[j]
            if step != 0:
                x[j] = moved[m]
                table[0, j] += table[1, j] * step
                _shift(lines, j, step, state)
                worst = max(worst, abs(step) * bounds[m] / table[3, j])
    return worst


@kernel(lean=True)
def _group_minimiser(kinks: Kinks, groups: Groups, group: int, gradient: Array, curvature: Array, moved: Array) -> None:
    """Minimise a separable quadratic, given at the centre, plus the kinks and the norm of one group.

    Since ‖u‖ = min (‖u‖² / r + r) / 2, the answer is that of a ridge of weight / r, at the r where ‖u(r)‖ = r.
    r / ‖u(r)‖ increases and is nearly linear, so secants find that root in a few steps.
    """
    first, last, weight = groups.first[group], groups.first[group + 1], groups.weight[group]
    strain, radius = 0.0, 0.0
    for m in range(first, last):
        moved[m] = groups.centre[m]
        column = groups.members[m]
        left, right, _, _ = piece(kinks, column, moved[m])
        strain += ((max(gradient[m] + left, 0.0) + min(gradient[m] + right, 0.0)) / groups.scale[m]) ** 2
        radius += (groups.scale[m] * (minimiser(kinks, column, moved[m], gradient[m], curvature[m]) - moved[m])) ** 2
    if strain <= weight * weight:
        return
    low, high = 0.0, np.sqrt(radius)
    radius, last_radius, last_miss = high, 0.0, weight / np.sqrt(strain) - 1
    for _ in range(ROOT_STEPS):
        length = 0.0
        for m in range(first, last):
            ridged = curvature[m] + weight * groups.scale[m] ** 2 / radius
            moved[m] = minimiser(kinks, groups.members[m], groups.centre[m], gradient[m], ridged)
            length += (groups.scale[m] * (moved[m] - groups.centre[m])) ** 2
        miss = radius / np.sqrt(length) - 1
        if not abs(miss) > 1e-15 or high - low <= 1e-15 * high:
            return
        low, high = (low, radius) if miss > 0 else (radius, high)
        secant = radius - miss * (radius - last_radius) / (miss - last_miss)
        last_radius, last_miss = radius, miss
        radius = secant if low < secant < high else (low + high) / 2


@kernel(fastmath={"contract"})
def group_bounds(lines: Lines, groups: Groups, diagonal: Array, state_size: int) -> Array:
    """A multiple of each group's diagonal that lies above its block of the Hessian, by Gershgorin's theorem."""
    bounds, state = np.empty(len(groups.members)), np.zeros(state_size)
    for group in range(len(groups.weight)):
        for m in range(groups.first[group], groups.first[group + 1]):
            j = groups.members[m]
            _shift(lines, j, 1.0, state)
            total = 1.0
            for k in groups.members[groups.first[group] : groups.first[group + 1]]:
                if k != j:
                    total += abs(_slope(lines, k, state)) / (np.sqrt(diagonal[j]) * np.sqrt(diagonal[k]))
            bounds[m] = total * diagonal[j]
            if len(lines.indptr):
                for k in range(lines.indptr[j], lines.indptr[j + 1]):
                    state[lines.indices[k]] = 0
            else:
                state.fill(0)
    return bounds


@kernel(fastmath={"reassoc", "contract"})
def squared_norms(lines: Lines, count: int) -> Array:
    """The diagonal of A' diag(weights) A."""
    norms = np.empty(count)
    stride = np.uintp(len(lines.weights) > 1)
    for j in range(count):
        total = 0.0
        if len(lines.indptr):
            for k in range(lines.indptr[j], lines.indptr[j + 1]):
                total += lines.data[k] ** 2 * lines.weights[stride * lines.indices[k]]
        elif stride:
            for i in range(lines.dense.shape[1]):
                total += lines.dense[j, i] ** 2 * lines.weights[i]
        else:
            for i in range(lines.dense.shape[1]):
                total += lines.dense[j, i] ** 2 * lines.weights[0]
        norms[j] = total
    return norms
