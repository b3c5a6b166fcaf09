"""Rounds of sweeps, each ended by an Anderson extrapolation (Bertrand and Massias, 2021).

The arguments are those of `sweeps.sweep` and `sweeps.sweep_groups`.
"""

import numpy as np

from ..arrays import EPS, Array, Indices
from ..compiled import kernel
from .groups import Groups
from .kinks import Kinks
from .lines import Lines, State
from .penalty import advanced, change, largest_ratio, violations
from .sweeps import add_slopes, clear, shift, sweep, sweep_groups

MEMORY = 8
"""Sweeps between extrapolations."""
MOST_ROUNDS = 6
ROUND_SECONDS = 2e-5
"""What a round is charged beside its sweeps, so that small models soon take the Newton step that makes them exact."""
KERNEL_SECONDS = 0.2


@kernel()
def run(
    lines: Lines, kinks: Kinks, groups: Groups | None, members: Array, ungrouped: Indices, x: Array, state: State,
    response: State, table: Array, line_seconds: float, newton_seconds: float, enough: float, spent: float,
) -> tuple[float, int, int, float, float, float]:  # fmt: skip
    """A few rounds, which end early if the model is solved or if more of them are due than a Newton step costs.

    Returns the violation as a multiple of the limits, the numbers of rounds and sweeps, the seconds that are due,
    and new values of `enough` and of the seconds `spent` since the last Newton step.
    """
    size, rounds, sweeps, worst, due = len(x), 0, 0, np.inf, 0.0
    most = MEMORY if size * line_seconds * MEMORY < KERNEL_SECONDS else 3
    steps, changes, order = np.empty((most, size)), np.empty(most), np.empty(len(ungrouped), np.intp)
    while rounds < MOST_ROUNDS and sweeps * size * line_seconds < KERNEL_SECONDS / 2 and not due > newton_seconds:
        for place in range(len(order)):
            order[place] = ungrouped[place]
        count, left = 0, len(order)
        for turn in range(most):
            for j in range(size):
                steps[turn, j] = 0
            worst, left = sweep(lines, kinks, order, left, x, state, table, steps[turn])
            if groups is not None:
                worst = max(worst, sweep_groups(lines, kinks, groups, members, x, state, table, steps, turn))
            changes[turn], count = worst, turn + 1
            if worst <= enough:
                break
        rounds, sweeps = rounds + 1, sweeps + count
        if worst <= enough:
            worst, rounds_left = violation(lines, kinks, groups, x, state, table), 1.0
            if not worst > 1:
                break
            # Each variable moves little, but together they undo each other's work.
            enough /= 2 if count <= 2 else 1
        elif worst < np.inf:
            gain = changes[1] / worst
            rounds_left, worst = np.log(worst) / np.log(gain) if gain > 1 else np.inf, max(worst, 2.0)
            step = _extrapolation(steps, table[2])
            for length in (1.0, 1 / 3):
                if try_step(lines, kinks, groups, x, state, response, table, step, length):
                    break
        else:
            break
        moving = 0
        for j in range(size):
            moving += int(steps[count - 1, j] != 0)
        seconds = ROUND_SECONDS + (size + count * moving) * line_seconds
        spent += seconds
        due = min(rounds_left * seconds + spent / 2, 3 * spent)
    return worst, rounds, sweeps, due, enough, spent


@kernel()
def violation(lines: Lines, kinks: Kinks, groups: Groups | None, x: Array, state: State, table: Array) -> float:
    """The worst one, as a multiple of its limit."""
    gradient = np.empty(len(x))
    for j in range(len(x)):
        gradient[j] = table[0, j]
    add_slopes(lines, state, gradient)
    return largest_ratio(violations(kinks, groups, x, gradient), table[3])


@kernel(fastmath={"reassoc", "contract"})
def _extrapolation(steps: Array, diagonal: Array) -> Array:
    """To the weighted mean of the iterates, written in their differences, which are exactly zero at kinks."""
    count, size = steps.shape
    system, step, trace = np.empty((count, count + 1)), np.empty(size), 0.0
    for a in range(count):
        for b in range(a + 1):
            total = 0.0
            for j in range(size):
                total += steps[a, j] * diagonal[j] * steps[b, j]
            system[a, b] = system[b, a] = total
        trace += system[a, a]
    for a in range(count):
        system[a, a], system[a, count] = system[a, a] + 10 * EPS * trace, trace
    for a in range(count):
        for b in range(count):
            multiple = system[b, a] / system[a, a] if b != a else 0.0
            for k in range(a, count + 1):
                system[b, k] -= multiple * system[a, k]
    for j in range(size):
        step[j] = 0
    total = 0.0
    for a in range(count):
        for j in range(size):
            step[j] -= total * steps[a, j]
        total += system[a, count] / system[a, a]
    for j in range(size):
        step[j] = step[j] / total if 0 < total < np.inf else 0.0
    return step


@kernel(fastmath={"contract"})
def try_step(
    lines: Lines, kinks: Kinks, groups: Groups | None, x: Array, state: State, response: State, table: Array,
    step: Array, length: float,
) -> bool:  # fmt: skip
    """Go this length of the step, stopping at kinks, if that lowers the model. `response` is scratch."""
    moved, taken = advanced(kinks, groups, x, step, length), np.empty(len(x))
    total = change(kinks, groups, x, moved)
    for j in range(len(x)):
        taken[j] = moved[j] - x[j]
        total += (table[0, j] + table[1, j] * taken[j] / 2) * taken[j]
    clear(response)
    shift(lines, taken, response)
    curved, along = 0.0, response.doubles if len(lines.scales) else taken
    for i in range(len(state.doubles)):
        curved += (state.doubles[i] + response.doubles[i] / 2) * along[i]
    for i in range(len(state.singles)):
        curved += (np.float64(state.singles[i]) + np.float64(response.singles[i]) / 2) * response.singles[i]
    if not total + curved * lines.unit * lines.unit < 0:
        return False
    for j in range(len(x)):
        x[j], table[0, j] = moved[j], table[0, j] + table[1, j] * taken[j]
    for i in range(len(state.doubles)):
        state.doubles[i] += response.doubles[i]
    for i in range(len(state.singles)):
        state.singles[i] += response.singles[i]
    return True
