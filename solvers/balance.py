"""Sizes of variables, rows and objective that change with the data's units exactly as a solution does.

Their logarithms minimise the squared logarithms of the data measured in them (Curtis and Reid, 1972). The matrix
ties rows to variables. Offsets, slopes and curvatures anchor the sizes; since rounded zeros and huge bounds are
common there, a second fit gives outliers little weight.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, Matrix
from .compiled import kernel

MOST_STEPS = 200
LOG_TOLERANCE = 0.02
OUTLIER = 3.0
"""The logarithm of the misfit at which an anchor has half its weight."""


class Balance(NamedTuple):
    columns: Array
    rows: Array
    objective: float
    """The size of one of its terms."""


def balance(matrix: Matrix, offsets: Array, slopes: Array, curvatures: Array, freedom: Matrix | None = None) -> Balance:
    """The matrix is CSR without stored zeros, and has one offset per row. A zero anchor is ignored.

    The objective's slopes and curvatures are those in the variables, then optionally in the rows. If `freedom` is
    given, the logarithms of the rows' sizes are confined to its range.
    """
    height, width = matrix.shape
    count, lengths, logs = width + height, np.diff(matrix.indptr), np.log(np.abs(matrix.data))
    degrees = np.concatenate([np.bincount(matrix.indices, minlength=width), lengths])
    row_of = np.repeat(np.arange(height), lengths)
    pulls = np.concatenate([-np.bincount(matrix.indices, logs, width), np.bincount(row_of, logs, height)])
    pattern = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
    gather = None if freedom is None else freedom.T

    # An anchor asks that log |value| + power × log size = log objective, or zero for an offset.
    data = np.zeros((3, count))
    data[0, width:], data[1, : len(slopes)], data[2, : len(curvatures)] = offsets, slopes, curvatures
    kinds, nodes = np.divmod(np.flatnonzero(data != 0), max(count, 1))
    values, powers, in_objective = np.log(np.abs(data[kinds, nodes])), np.array([-1.0, 1, 2])[kinds], np.sign(kinds)

    def expanded(v: Array) -> Array:
        """From the unknowns to the logarithms of all sizes. The objective's is the last of both."""
        return v if freedom is None else np.concatenate([v[:width], freedom @ v[width:-1], v[-1:]])

    def reduced(v: Array) -> Array:
        return v if gather is None else np.concatenate([v[:width], gather @ v[width:-1], v[-1:]])

    def normal(diagonal: Array, border: Array, v: Array) -> Array:
        product = np.empty(count + 1)
        _multiply(*pattern, diagonal, border, expanded(v), product)
        return reduced(product)

    solution, weights = reduced(np.zeros(count + 1)), np.ones(len(nodes))
    for _ in range(2):
        diagonal = np.append(degrees + np.bincount(nodes, weights * powers**2, count), weights @ in_objective)
        border = np.bincount(nodes, weights * powers * in_objective, count).astype(float)
        weighted = weights * values
        right_side = np.append(pulls - np.bincount(nodes, weighted * powers, count), weighted @ in_objective)
        _conjugate_gradients(partial(normal, diagonal, border), reduced(diagonal), reduced(right_side), solution)
        misfits = (values + powers * expanded(solution)[nodes] - in_objective * solution[-1]) / OUTLIER
        weights = 1 / (1 + np.square(misfits * misfits))
    sizes = np.exp(expanded(solution))
    return Balance(sizes[:width], sizes[width:-1], float(sizes[-1]))


def _conjugate_gradients(apply: Callable[[Array], Array], diagonal: Array, right_side: Array, solution: Array) -> None:
    """Improve the solution in place until no single unknown wants to move."""
    residual, inverse = right_side - apply(solution), 1 / np.where(diagonal > 0, diagonal, 1)
    direction = residual * inverse
    descent = float(residual @ direction) if np.abs(direction).max() > LOG_TOLERANCE else 0.0
    for _ in range(MOST_STEPS):
        if not descent:
            break
        descent = _step(apply(direction), inverse, descent, direction, residual, solution)


@kernel(lean=True, fastmath={"contract", "reassoc"})
def _step(product: Array, inverse: Array, last: float, direction: Array, residual: Array, solution: Array) -> float:
    """Returns the residual's square in the metric of `inverse`, or zero once it is small enough."""
    bend, descent, restless = 0.0, 0.0, 0
    for i in range(len(product)):
        bend += direction[i] * product[i]
    length = last / bend
    for i in range(len(product)):
        solution[i] += length * direction[i]
        residual[i] -= length * product[i]
        descent += residual[i] * residual[i] * inverse[i]
        restless += abs(residual[i] * inverse[i]) > LOG_TOLERANCE
    for i in range(len(product)):
        direction[i] = residual[i] * inverse[i] + direction[i] * (descent / last)
    return descent if restless else 0.0


@kernel(lean=True, fastmath={"contract", "reassoc"})
def _multiply(starts: Any, columns: Any, diagonal: Array, border: Array, sizes: Array, product: Array) -> None:
    """By the normal matrix: a diagonal, less a one for each entry of the matrix, less a last row and column."""
    count, objective = len(border), sizes[len(border)]
    width, last = count + 1 - len(starts), diagonal[count] * objective
    for i in range(count):
        product[i] = diagonal[i] * sizes[i] - border[i] * objective
        last -= border[i] * sizes[i]
    product[count] = last
    for row in range(len(starts) - 1):
        total, own, entry = 0.0, sizes[width + row], starts[row]
        while entry < starts[row + 1]:
            total += sizes[columns[entry]]
            product[columns[entry]] -= own
            entry += np.uint64(1)
        product[width + row] -= total
