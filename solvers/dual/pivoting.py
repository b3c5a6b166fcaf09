"""Block principal pivoting on the dual of `box.py` (Júdice and Pires, 1994).

Each step solves the optimality equations on the coordinates that are off their bounds. Then all that overshoot a bound
stop there, and the keenest to leave one do. From a good guess this ends in a few steps; from a poor one it gives up.
"""

from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..control import Control
from .box import BoxDual, Iterate
from .spaces import diagonal_view, solve_definite

MOST_STEPS = 12
MOST_CHANGING = 0.6
"""The share of the free set whose change shows a guess to be poor."""
ENTERING_SHARE, FEWEST_ENTERING = 0.1, 5
"""Similar rows want to leave their bounds together, yet few of them need to. So the free set grows by this share."""


def pivot(dual: BoxDual, iterate: Iterate, control: Control) -> tuple[Iterate | None, int]:
    """The minimiser, unless the changes grew many, and the number of steps."""
    at, z, weights, free = dual.coordinates, iterate.z, iterate.weights, iterate.free
    is_inside = (at.lower < z) & (z < at.upper)
    most_changes = int(is_inside.sum()) * MOST_CHANGING + FEWEST_ENTERING
    for steps in range(1, MOST_STEPS + 1):
        inside, moved = np.flatnonzero(is_inside), z.copy()
        try:
            step, free_step = _newton(dual, Iterate(z, weights, free), inside)
        except np.linalg.LinAlgError:
            break
        moved[inside] += step
        clipped = np.clip(moved, at.lower, at.upper)
        # A singular system overshoots by so much that taking the excess back would leave only its rounding error.
        z, weights, free = clipped, weights + dual.response(clipped - z), free + free_step
        overshot = Iterate(z, weights + dual.response(moved - z), free)
        pressures = np.where(is_inside, 0.0, dual.pressures(overshot))
        entering = np.flatnonzero(pressures < 0)
        entering = entering[np.argsort(pressures[entering])[: FEWEST_ENTERING + int(ENTERING_SHARE * len(inside))]]
        changing = z != moved
        changing[entering] = True
        changes = int(changing.sum())
        if not changes:
            return Iterate(z, weights, free), steps
        if changes >= most_changes or control.expired:
            break
        is_inside, most_changes = is_inside ^ changing, min(most_changes, 2 * changes + FEWEST_ENTERING)
    return None, steps


def _newton(dual: BoxDual, iterate: Iterate, inside: Indices) -> tuple[Array, Array]:
    at = dual.coordinates.take(inside)
    if len(inside) <= len(iterate.free):
        raise np.linalg.LinAlgError
    system = dual.gram(at)
    diagonal_view(system)[:] += at.softness
    slopes = dual.arguments(iterate)[inside] - at.softness * iterate.z[inside]
    solved = solve_definite(system.T, np.column_stack([slopes, at.free_columns]))
    reduced = at.free_columns.T @ solved
    free_step: Any = -np.linalg.solve(reduced[:, 1:], reduced[:, 0] + dual.imbalance(iterate.z))
    return solved[:, 0] + solved[:, 1:] @ free_step, free_step
