"""Kernels for the verifier, by methods of its own: singular values, rational elimination and regularised solves."""

from collections.abc import Sequence
from math import comb
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..solvers.arrays import Array, Indices, Matrix, dense
from ..solvers.maps import LinearMap
from ..solvers.products import product, rounding

Stack = Sequence[tuple[LinearMap, Indices | None]]
"""Maps one above another, each with the rows that count (None for all)."""

INDEPENDENT = 1e-10
TALL = 33
"""With this many rows per column, a part of the rows is tried first."""
SIMPLIFICATIONS = 200
GEOMETRIC_SWEEPS = 6
EXACT_STEPS = 1e6
DENSE_STEPS = 2e8
DENSE_ENTRIES = 5e7


def kernel_vectors(stack: Stack, cols: int, most: int = 1) -> Array | None:
    """Columns that span the kernel, or `most` random vectors of a larger one. None if the rank is in doubt."""
    free = np.ones(cols, dtype=bool)
    for part, rows in stack:
        if part.nnz == part.rows and part.selection:
            free[part.selection[0] if rows is None else part.selection[0][rows]] = False
    if not free.any():
        return np.zeros((cols, 0))
    for part, rows in stack:
        if rows is None and (polynomials := _polynomial_kernel(part)) is not None:
            rest = [other for other in stack if other[0] is not part]
            reduced = [(LinearMap.of(product(other.matrix(), polynomials)), rows) for other, rows in rest]
            vectors = kernel_vectors(reduced, polynomials.shape[1], most)
            return None if vectors is None else product(polynomials, vectors)
    if any(rows is None and part.is_dense and part.rows > TALL * cols for part, rows in stack):
        fewer = [(part.take(np.arange(0, part.rows, TALL // 3)), None) for part, rows in stack if rows is None]
        if (vectors := kernel_vectors(fewer, cols)) is not None and not vectors.size:
            return vectors
    columns = np.flatnonzero(free)
    parts = [part.columns(columns)[slice(None) if rows is None else rows] for part, rows in stack]
    matrix = sp.vstack([sp.csr_array((0, len(columns))), *map(sp.csr_array, parts)], format="csr")
    matrix.eliminate_zeros()
    expansion = sp.eye_array(cols, format="csr")[:, columns]
    for _ in range(SIMPLIFICATIONS):
        if (simpler := _simplification(matrix)) is None:
            break
        matrix, expansion = product(matrix, simpler), expansion @ simpler
    used = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
    core = _core_vectors(matrix[np.diff(matrix.indptr) > 0][:, used], most) if used.any() else np.zeros((0, 0))
    if core is None:
        return None
    weights = _combinations(core.shape[1] + int(np.sum(~used)), most)
    return expansion[:, used] @ (core @ weights[: core.shape[1]]) + expansion[:, ~used] @ weights[core.shape[1] :]


def _combinations(dimension: int, most: int) -> Array:
    return np.eye(dimension) if dimension <= most else np.random.default_rng(1).uniform(1, 2, (dimension, most))


def _polynomial_kernel(part: LinearMap) -> Matrix | None:
    """A basis of the kernel, if the map takes differences of order two or more along a long vector."""
    if part.stencil is None or part.rows < 64 or not np.all(part.pieces[0].scale):
        return None
    taps, span = np.array(part.stencil.taps), part.pieces[0].span
    order = len(taps) - 1
    if not (
        2 <= order <= 4 and taps[0] and all(taps[k] == taps[0] * (-1) ** k * comb(order, k) for k in range(order + 1))
    ):
        return None
    length = span.stop - span.start
    powers = (np.arange(length, dtype=float) - length // 2)[:, None] ** np.arange(order)
    return sp.block_diag([sp.eye_array(span.start), sp.coo_array(powers), sp.eye_array(part.cols - span.stop)], "csr")


def _simplification(matrix: Matrix) -> Matrix | None:
    """B with fewer columns whose range holds the kernel, from rows that say x_i = 0 or x_i = x_j."""
    from scipy.sparse.csgraph import connected_components

    cols, lengths, firsts = matrix.shape[1], np.diff(matrix.indptr), matrix.indptr[:-1]
    singles, pairs = firsts[lengths == 1], firsts[lengths == 2]
    pairs = pairs[matrix.data[pairs] + matrix.data[pairs + 1] == 0]
    if len(singles) + len(pairs) == 0:
        return None
    links = sp.coo_array((np.ones(len(pairs)), (matrix.indices[pairs], matrix.indices[pairs + 1])), shape=(cols, cols))
    count, labels = connected_components(links, directed=False)
    alive = np.ones(count, dtype=bool)
    alive[labels[matrix.indices[singles]]] = False
    return sp.eye_array(count, format="csr")[labels][:, alive]


def _core_vectors(matrix: Matrix, most: int) -> Array | None:
    """Geometric means remove any units, but entries that are all but zero, as in a narrow kernel, mislead them."""
    vectors = _balanced_vectors(*_balanced(matrix, GEOMETRIC_SWEEPS), most)
    return _balanced_vectors(*_balanced(matrix, 0), most) if vectors is None else vectors


def _balanced_vectors(matrix: Matrix, units: Array, most: int) -> Array | None:
    rows, cols = matrix.shape
    steps = float(rows) * cols * min(rows, cols)
    vectors = None
    if steps > DENSE_STEPS and 8 * matrix.nnz < rows * cols:
        vectors = _by_projection(matrix, most)
    if vectors is None and rows * cols <= DENSE_ENTRIES:
        vectors = _by_singular_values(dense(matrix), most)
    if vectors is None and steps <= EXACT_STEPS:
        vectors = _by_fractions(dense(matrix))
    return None if vectors is None else vectors * units[:, None]


def _balanced(matrix: Matrix, sweeps: int) -> tuple[Matrix, Array]:
    """Scaled by powers of two, which is exact: first by geometric means, then to rows and columns of sum one."""
    entries = matrix.tocoo()
    (row, column), (rows, cols), logs = entries.coords, matrix.shape, np.log2(np.abs(entries.data))
    row_logs: Any = np.zeros(rows)
    column_logs: Any = np.zeros(cols)
    for _ in range(sweeps):
        column_logs = np.bincount(column, logs - row_logs[row], cols) / np.bincount(column)
        row_logs = np.bincount(row, logs - column_logs[column], rows) / np.bincount(row)
    row_logs = np.round(np.log2(np.bincount(row, np.exp2(logs - column_logs[column]))))
    column_logs = np.round(np.log2(np.bincount(column, np.exp2(logs - row_logs[row]))))
    data = np.ldexp(entries.data, -(row_logs[row] + column_logs[column]).astype(int))
    return sp.csr_array((data, (row, column)), shape=matrix.shape), np.exp2(-column_logs)


def _in_kernel(matrix: Matrix, vectors: Array) -> Array | None:
    """The vectors without their noise, if every row vanishes on them to rounding."""
    for noise in (1e-12, 1e-9):
        cleaned = vectors * (np.abs(vectors) > noise * np.abs(vectors).max(axis=0))
        if np.all(np.abs(matrix @ cleaned) <= rounding(matrix.shape[1]) * (abs(matrix) @ np.abs(cleaned))):
            return cleaned
    return None


def _by_singular_values(matrix: Array, most: int) -> Array | None:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = values > INDEPENDENT * values[0]
    dimension = matrix.shape[1] - int(kept.sum())
    if dimension == 0:
        return np.zeros((matrix.shape[1], 0))
    vectors = np.random.default_rng(2).normal(size=(matrix.shape[1], min(dimension, most)))
    for _ in range(3):
        vectors -= right[kept].T @ (left[:, kept].T @ (matrix @ vectors) / values[kept, None])
    return _in_kernel(matrix, vectors)


def _by_projection(matrix: Matrix, most: int) -> Array | None:
    """What is left of random vectors when their part in the row space is removed, again and again."""
    from scipy.sparse.linalg import lsmr, splu

    rows, cols = matrix.shape
    start = np.random.default_rng(3).uniform(1, 2, (cols, most))
    rest = start[:, 0]
    for _ in range(2):
        rest = rest - lsmr(matrix, matrix @ rest, atol=0, btol=1e-10, conlim=0, maxiter=1000)[0]
    if np.abs(rest).max() < 1e-7:
        return np.zeros((cols, 0))
    if most == 1 and (vectors := _in_kernel(matrix, rest[:, None])) is not None:
        return vectors
    shift = INDEPENDENT / 10
    factors = splu(
        sp.block_array([[shift * sp.eye_array(cols), matrix.T], [matrix, -shift * sp.eye_array(rows)]], format="csc")
    )
    for _ in range(6):
        start -= factors.solve(np.vstack([np.zeros_like(start), matrix @ start]))[:cols]
    if np.abs(start).max() < 1e-7:
        return np.zeros((cols, 0))
    values = np.linalg.svdvals(start)
    return _in_kernel(matrix, start[:, : np.count_nonzero(values > 1e-7 * values[0])])


def _by_fractions(matrix: Array) -> Array:
    from sympy import Matrix as Exact
    from sympy import Rational

    exact = Exact(*matrix.shape, [Rational(entry) for entry in matrix.ravel().tolist()]).to_DM().to_field()
    return np.array(exact.nullspace().to_Matrix().tolist(), dtype=float).reshape(-1, matrix.shape[1]).T
