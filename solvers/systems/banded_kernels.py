"""The loops of a banded LDL'. Arrays have `width` spare entries in front, so that no window starts before them."""

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel

SINGULAR = 1e-18
"""A pivot below this share of its variable's typical curvature marks a flat direction."""


@kernel()
def rotate_rows_in(
    lower: Array, diagonal: Array, windows: Array, last: Indices, order: Indices, weights: Array, units: Array
) -> Array:
    """Factor diag(diagonal) + Σ w a a' into `lower` and return 1/D. Rows come sorted by their last column."""
    width = windows.shape[1] - 1
    pivots = np.ones(len(lower))
    for column in range(len(diagonal)):
        pivots[column + width] = diagonal[column] + SINGULAR * units[column]
    lower.fill(0.0)
    row = np.empty(width + 1)
    for index in range(len(last)):
        weight, first = weights[order[index]], last[index]
        for k in range(width + 1):
            row[k] = windows[index, k]
        for k in range(width):
            entry, pivot = row[k], pivots[first + k]
            raised = pivot + weight * entry * entry
            inverse = 1 / raised
            kept, gained = pivot * inverse, weight * entry * inverse
            pivots[first + k] = raised
            weight *= kept
            for m in range(width - k):
                old, new = lower[first + k, m], row[k + 1 + m]
                row[k + 1 + m] = new - entry * old
                lower[first + k, m] = kept * old + gained * new
        pivots[first + width] += weight * row[width] * row[width]
    return 1 / pivots


@kernel(fastmath={"contract"})
def substitute(lower: Array, inverse: Array, residual: Array) -> Array:
    """-(LDL')⁻¹ residual. The nearest neighbour stays in a register, since each entry waits for it."""
    size, reach = len(residual), lower.shape[1]
    spare = len(lower) - size
    x = np.zeros(len(lower) + reach)
    carried = 0.0
    for column in range(spare, spare + size):
        value = x[column] - residual[column - spare] - carried
        carried = lower[column, 0] * value
        for m in range(1, reach):
            x[column + 1 + m] -= lower[column, m] * value
        x[column] = value * inverse[column]
    value = 0.0
    for column in range(spare + size - 1, spare - 1, -1):
        rest = x[column]
        for m in range(1, reach):
            rest -= lower[column, m] * x[column + 1 + m]
        value = rest - lower[column, 0] * value
        x[column] = value
    return x[spare : spare + size]
