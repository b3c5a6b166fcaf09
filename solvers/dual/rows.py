"""The loops over the rows of a dense or sparse matrix that the machines share."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Indices, Matrix, read_only
from ..compiled import kernel


class Rows(NamedTuple):
    """A matrix in the layout of CSR. A dense one has no `columns`."""

    values: Array
    columns: Indices
    starts: Indices


def rows_of(matrix: Matrix) -> Rows:
    if isinstance(matrix, np.ndarray):
        starts = np.arange(len(matrix) + 1) * matrix.shape[1]
        return Rows(_read_only(matrix.ravel()), _read_only(np.empty(0, np.int32)), starts)
    return Rows(_read_only(matrix.data), _read_only(matrix.indices), matrix.indptr.astype(np.intp))


def _read_only(array: Any) -> Any:
    """Numba would compile once for writable data and once more for the rest."""
    return read_only(np.ascontiguousarray(array))


@kernel(lean=True, fastmath={"contract"})
def sparse_dot(values: Array, columns: Indices, first: int, last: int, weights: Array) -> float:
    """Four sums that need not wait for one another, in a fixed order that keeps slow gather instructions out."""
    a = b = c = d = 0.0
    middle = last - (last - first) % 4
    for k in range(first, middle, 4):
        a += _summand(values, columns, k, weights)
        b += _summand(values, columns, k + 1, weights)
        c += _summand(values, columns, k + 2, weights)
        d += _summand(values, columns, k + 3, weights)
    for k in range(middle, last):
        a += _summand(values, columns, k, weights)
    return (a + b) + (c + d)


@kernel(lean=True, fastmath={"contract"}, inline="always")
def _summand(values: Array, columns: Indices, k: int, weights: Array) -> float:
    return values[np.uintp(k)] * weights[np.uintp(columns[np.uintp(k)])]


@kernel(lean=True, fastmath={"reassoc", "contract"})
def dense_dot(row: Array, weights: Array) -> float:
    total = 0.0
    for j in range(len(row)):
        total += row[j] * weights[j]
    return total


@kernel(lean=True, fastmath={"contract"}, inline="always")
def subtract_row(rows: Rows, row: int, step: float, column_scales: Array, weights: Array) -> None:
    """weights -= step × the row × column_scales, which holds one entry if all are equal."""
    span = slice(rows.starts[row], rows.starts[row + 1])
    values, columns, uniform_step = rows.values[span], rows.columns[span], step * column_scales[0]
    # The compiler would leave a test of the scales inside the loop, which then takes twice as long.
    if len(columns) and len(column_scales) == 1:
        for j in range(len(values)):
            weights[np.uintp(columns[j])] -= uniform_step * values[j]
    elif len(columns):
        for j in range(len(values)):
            column = np.uintp(columns[j])
            weights[column] -= step * column_scales[column] * values[j]
    elif len(column_scales) == 1:
        for j in range(len(values)):
            weights[j] -= uniform_step * values[j]
    else:
        for j in range(len(values)):
            weights[j] -= step * column_scales[j] * values[j]


@kernel(lean=True, fastmath={"contract"})
def subtract_rows(rows: Rows, steps: Array, column_scales: Array, weights: Array) -> None:
    for row in range(len(steps)):
        if steps[row] != 0:
            subtract_row(rows, row, steps[row], column_scales, weights)


@kernel(lean=True, fastmath={"reassoc", "contract"})
def square_rows(rows: Rows, column_scales: Array, squares: Array) -> None:
    """Each row's sum of squares times column_scales."""
    for row in range(len(squares)):
        span = slice(rows.starts[row], rows.starts[row + 1])
        values, columns, total = rows.values[span], rows.columns[span], 0.0
        if len(column_scales) == 1:
            total = column_scales[0] * dense_dot(values, values)
        else:
            for j in range(len(values)):
                total += column_scales[columns[j] if len(columns) else j] * values[j] ** 2
        squares[row] = total


@kernel(lean=True)
def gather_square(rows: Rows, chosen: Indices, scales: Array, weight: float, square: Array) -> None:
    """The chosen rows and columns of a dense matrix, each times its scale, and all times the weight."""
    for i in range(len(chosen)):
        row, factor = rows.values[rows.starts[chosen[i]] :], weight * scales[i]
        for j in range(len(chosen)):
            square[i, j] = factor * scales[j] * row[np.uintp(chosen[j])]
