"""The loops behind Gram matrices."""

import numpy as np

from .arrays import Array, Indices
from .compiled import kernel

TILE = 4


@kernel()
def add_sparse_rows(upper: Array, indptr: Indices, indices: Indices, data: Array, weights: Array) -> None:
    """Add Σ weights_i a_i a_i' over CSR rows, whose columns may come in any order and repeat."""
    for row in range(len(weights)):
        if weights[row] == 0:
            continue
        for k in range(indptr[row], indptr[row + 1]):
            column, value = indices[k], weights[row] * data[k]
            upper[column, column] += value * data[k]
            for m in range(k + 1, indptr[row + 1]):
                other = indices[m]
                upper[min(column, other), max(column, other)] += value * data[m] * (1 + (column == other))


@kernel(lean=True)
def copy_rows(matrix: Array, rows: Indices, scales: Array, lines: Array) -> None:
    """Write these rows, times their scales, into the first columns of `lines`. Either matrix may be in float32.

    Four distant rows go side by side, since memory delivers four streams faster than one.
    """
    quarter = len(rows) // 4
    for k in range(quarter):
        a, b, c, d = rows[k], rows[k + quarter], rows[k + 2 * quarter], rows[k + 3 * quarter]
        p, q, r, s = scales[a], scales[b], scales[c], scales[d]
        for j in range(matrix.shape[1]):
            entries = p * matrix[a, j], q * matrix[b, j], r * matrix[c, j], s * matrix[d, j]
            lines[j, 4 * k], lines[j, 4 * k + 1], lines[j, 4 * k + 2], lines[j, 4 * k + 3] = entries
    for k in range(4 * quarter, len(rows)):
        for j in range(matrix.shape[1]):
            lines[j, k] = scales[rows[k]] * matrix[rows[k], j]


@kernel(lean=True)
def copy_columns(transposed: Array, rows: Indices, scales: Array, lines: Array) -> None:
    """The same from the transposed matrix, for increasing rows."""
    first, count = rows[0], len(rows)
    run = scales[first:]
    for j in range(len(transposed)):
        source, line = transposed[j, first:], lines[j]
        if rows[-1] - first < count:
            for k in range(count):
                line[k] = run[k] * source[k]
        else:
            for k in range(count):
                at = np.uintp(rows[k] - first)
                line[k] = run[at] * source[at]


@kernel(lean=True, fastmath={"reassoc", "contract"})
def add_line_products(upper: Array, lines: Array) -> None:
    """Add lines @ lines.T to the upper triangle, in tiles of four by four whose sums stay in registers."""
    for j in range(0, len(lines), TILE):
        a, b, c, d = lines[j], lines[j + 1], lines[j + 2], lines[j + 3]
        for k in range(j, len(lines), TILE):
            p, q, r, t = lines[k], lines[k + 1], lines[k + 2], lines[k + 3]
            ap = aq = ar = at = bp = bq = br = bt = cp = cq = cr = ct = dp = dq = dr = dt = lines.dtype.type(0)
            for i in range(len(a)):
                ap, aq, ar, at = ap + a[i] * p[i], aq + a[i] * q[i], ar + a[i] * r[i], at + a[i] * t[i]
                bp, bq, br, bt = bp + b[i] * p[i], bq + b[i] * q[i], br + b[i] * r[i], bt + b[i] * t[i]
                cp, cq, cr, ct = cp + c[i] * p[i], cq + c[i] * q[i], cr + c[i] * r[i], ct + c[i] * t[i]
                dp, dq, dr, dt = dp + d[i] * p[i], dq + d[i] * q[i], dr + d[i] * r[i], dt + d[i] * t[i]
            for place, total in enumerate((ap, aq, ar, at, bp, bq, br, bt, cp, cq, cr, ct, dp, dq, dr, dt)):
                upper[j + place // TILE, k + place % TILE] += total
