"""The kernel of a dense matrix: Cholesky on its Gram matrix, then pivoted QR, then exact elimination."""

import numpy as np
from scipy.linalg import lapack, qr

from ..arrays import EPS, Array, Matrix, dense
from .base import INDEPENDENT, Kernel, coordinates, equilibrated, first_annihilated, generic_weights

EXACT_WORK = 3e5
"""The most steps of rational arithmetic."""
EXACT_DIGITS = 3e7
"""The same, weighted by the square of the rank, since the numbers lengthen with each pivot."""
MANY_COLUMNS = 1000
"""From this many on, a few are tried first: those of a smooth kernel already depend on each other."""


def clearly_independent(matrix: Matrix, margin: float = 0.0) -> bool:
    """Whether the Gram matrix stays positive definite after a shift by the margin and more than its rounding error."""
    rows, cols = matrix.shape
    if isinstance(matrix, np.ndarray) and cols >= MANY_COLUMNS and not clearly_independent(matrix[:, : cols // 4]):
        return False
    with np.errstate(all="ignore"):
        return clearly_definite(dense(matrix.T @ matrix), rows, margin)


def clearly_definite(gram: Array, rows: int, margin: float = 0.0) -> bool:
    """The same test from the Gram matrix of so many rows, which it overwrites."""
    cols = len(gram)
    squares = gram.diagonal().copy()
    if not (squares.min() > 1e-280 and squares.max() < 1e280):
        return False
    np.fill_diagonal(gram, squares * (1 - max(1e-10, cols * (rows + cols) * EPS)) - margin)
    return bool(lapack.dpotrf(gram.T, lower=True, overwrite_a=True, clean=False)[1] == 0)


def dense_kernel(matrix: Array, most: int, work: float) -> Kernel | None:
    if not (used := matrix.any(axis=1)).all():
        matrix = matrix[used]
    rows, cols = matrix.shape
    if rows == 0:
        return Kernel(coordinates(cols, most), cols <= most)
    steps = rows * cols * min(rows, cols)
    empty = ~matrix.any(axis=0)
    count = int(np.count_nonzero(empty))
    if steps <= work and rows >= cols - count and clearly_independent(matrix[:, ~empty] if count else matrix):
        basis = np.zeros((cols, min(count, most)))
        basis[empty] = coordinates(count, most)
        return Kernel(basis, count <= most)
    if 4 * steps > work:
        return None
    scaled, units = equilibrated(matrix)
    found = (_by_projection(scaled, most) if cols > rows + most else None) or _by_qr(scaled, most)
    if found is None and steps <= EXACT_WORK and steps * min(rows, cols) ** 2 <= EXACT_DIGITS:
        found = _exactly(scaled, most)
    return found and Kernel(found.basis * units[:, None], found.is_complete)


def _by_projection(matrix: Array, most: int) -> Kernel | None:
    """Random vectors of the large kernel of a wide matrix whose rows are independent."""
    factor, failed = lapack.dpotrf((matrix @ matrix.T).T, lower=True, overwrite_a=True)
    if failed:
        return None
    vectors = generic_weights(matrix.shape[1], most)
    for _ in range(3):
        vectors -= matrix.T @ lapack.dpotrs(factor, matrix @ vectors, lower=True)[0]
    checked = first_annihilated(matrix, vectors)
    return None if checked is None else Kernel(checked, is_complete=False)


def _by_qr(matrix: Array, most: int) -> Kernel | None:
    cols = matrix.shape[1]
    (reflectors, factors), r, order = qr(matrix, mode="raw", pivoting=True, check_finite=False)
    rank = int(np.count_nonzero(np.abs(r.diagonal()) > INDEPENDENT * abs(r[0, 0])))
    leading = r[:rank, :rank]
    if lapack.dtrcon(leading)[0] * rank < INDEPENDENT:
        return None
    if rank == cols:
        return Kernel(np.zeros((cols, 0)))
    free, q = coordinates(cols - rank, most), lapack.dorgqr(reflectors[:, :rank], factors[:rank], 64 * rank)[0]
    vectors = np.zeros((cols, free.shape[1]))
    vectors[order[rank:]] = free
    for _ in range(3):
        vectors[order[:rank]] -= lapack.dtrtrs(leading, q.T @ (matrix @ vectors))[0]
    checked = first_annihilated(matrix, vectors)
    return None if checked is None else Kernel(checked, cols - rank <= most)


def _exactly(matrix: Array, most: int) -> Kernel:
    from sympy import QQ
    from sympy.polys.matrices import DomainMatrix

    entries = [[QQ(*entry.as_integer_ratio()) for entry in row] for row in matrix.tolist()]
    vectors = DomainMatrix(entries, matrix.shape, QQ).nullspace().to_list()
    basis = np.array([[float(entry / max(map(abs, row))) for entry in row] for row in vectors])
    return Kernel(basis.reshape(-1, matrix.shape[1]).T @ coordinates(len(basis), most), len(basis) <= most)
