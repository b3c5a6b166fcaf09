"""The kernel of a sparse matrix: rows that pin or merge columns first, then LU, or iterations where LU fills in.

LU and LSQR show full rank by recovering a random vector r from the product Er, which cannot be done for the
part of r that lies in a kernel.
"""

import numpy as np
import scipy.sparse as sp

from ..arrays import Indices, Matrix
from ..products import product
from .base import (
    INDEPENDENT,
    SPARSE_STEP,
    WORK,
    Kernel,
    coordinates,
    equilibrated,
    first_annihilated,
    generic_weights,
)
from .dense import clearly_independent, dense_kernel

DENSE_STEPS = 3e6
"""Below this, dense elimination is the quicker."""
FEW_ENTRIES, FIRST_STEPS = 30_000, 3e6
"""A matrix this small is eliminated sooner than it is reduced, so that many steps of LU come first."""
PEELING_ROUNDS = 50
MERGING_ROUNDS = 2
RECOVERED = 1e-7


def sparse_kernel(matrix: Matrix, most: int, work: float) -> Kernel | None:
    """The matrix has no stored zeros."""
    if 0 < matrix.nnz <= FEW_ENTRIES:
        scaled, units = equilibrated(matrix)
        if found := _by_lu(scaled, most, min(FIRST_STEPS, work / SPARSE_STEP)):
            return Kernel(found.basis * units[:, None], found.is_complete)
    return _after_reduction(matrix, most, work)


def _after_reduction(matrix: Matrix, most: int, work: float) -> Kernel | None:
    cols = matrix.shape[1]
    matrix, expansion = _reduced(matrix)
    used = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
    core = matrix if used.all() else matrix[:, used]
    found = _core_kernel(core, most, work) if used.any() else Kernel(np.zeros((0, 0)))
    if found is None:
        return None
    inner, outer = found.basis.shape[1], int(np.count_nonzero(~used))
    if inner + outer == 0:
        return Kernel(np.zeros((cols, 0)))
    weights = coordinates(inner + outer, most)
    vectors = np.empty((len(used), weights.shape[1]))
    vectors[used], vectors[~used] = found.basis @ weights[:inner], weights[inner:]
    return Kernel(expansion @ vectors, found.is_complete and inner + outer <= most)


def _reduced(matrix: Matrix, merges: int = MERGING_ROUNDS) -> tuple[Matrix, Matrix]:
    """A CSR matrix R without empty rows and a 0-1 matrix B such that the kernel is B ker R."""
    cols = matrix.shape[1]
    free = _unpinned(matrix)
    expansion = sp.csr_array((np.ones(len(free)), (free, np.arange(len(free)))), shape=(cols, len(free)))
    matrix = sp.csr_array(matrix if len(free) == cols else matrix[:, free])
    pairs = matrix.indptr[:-1][np.diff(matrix.indptr) == 2]
    pairs = pairs[matrix.data[pairs] == -matrix.data[pairs + 1]]
    if len(pairs) == 0 or merges == 0:
        indptr = np.r_[0, matrix.indptr[1:][np.diff(matrix.indptr) > 0]].astype(matrix.indices.dtype)
        return sp.csr_array((matrix.data, matrix.indices, indptr), shape=(len(indptr) - 1, len(free))), expansion
    from scipy.sparse.csgraph import connected_components

    links = sp.coo_array((np.ones(len(pairs)), (matrix.indices[pairs], matrix.indices[pairs + 1])), (len(free),) * 2)
    count, labels = connected_components(links, directed=False)
    merging = sp.csr_array((np.ones(len(free)), labels, np.arange(len(free) + 1)), shape=(len(free), count))
    matrix, rest = _reduced(product(matrix, merging), merges - 1)
    return matrix, expansion @ merging @ rest


def _unpinned(matrix: Matrix) -> Indices:
    """The columns left when each row with one entry has pinned its column, round after round."""
    pattern = type(matrix)((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape)
    transposed, free = pattern.T, np.ones(matrix.shape[1])
    for _ in range(PEELING_ROUNDS):
        single = pattern @ free == 1
        if not single.any():
            break
        free[transposed @ single > 0] = 0
    return np.flatnonzero(free)


def _core_kernel(matrix: Matrix, most: int, work: float) -> Kernel | None:
    rows, cols = matrix.shape
    steps = float(rows) * cols * min(rows, cols)
    if steps <= DENSE_STEPS:
        return dense_kernel(matrix.toarray(), most, np.inf)
    gram_steps = SPARSE_STEP * float(np.sum(np.diff(matrix.indptr) ** 2.0)) + cols**3 / 3
    first_steps = min(work, 1000 * matrix.nnz)
    if rows >= cols and gram_steps <= first_steps and clearly_independent(matrix):
        return Kernel(np.zeros((cols, 0)))
    if 8 * matrix.nnz > rows * cols:
        return dense_kernel(matrix.toarray(), most, work)
    budget = work / SPARSE_STEP
    if rows > cols and matrix.nnz > 4 * rows:
        from .lanczos import independent_by_lanczos

        if independent_by_lanczos(matrix, int(min(budget / matrix.nnz, 1000))):
            return Kernel(np.zeros((cols, 0)))
    if budget > matrix.nnz and (twins := _twins(matrix)) is not None:
        # Each round may uncover only a few more, so the rounds share the work limit.
        return _without_twins(matrix, *twins, most, work - 10 * SPARSE_STEP * matrix.nnz)
    scaled, units = equilibrated(matrix)
    # A brief LU settles banded and nearly triangular matrices; LSQR those that are like random ones.
    found = (
        _by_lu(scaled, most, min(budget / 4, 20.0 * matrix.nnz))
        or _by_lsqr(scaled, min(budget / 4 / matrix.nnz, 500))
        or _by_lu(scaled, most, min(budget / 2, 5e8))
    )
    if found is None:
        if rows >= cols and first_steps < gram_steps <= max(work, WORK) and clearly_independent(matrix):
            return Kernel(np.zeros((cols, 0)))
        return dense_kernel(matrix.toarray(), most, work) if 4 * steps <= work and rows * cols <= 3e7 else None
    return Kernel(found.basis * units[:, None], found.is_complete)


def _twins(matrix: Matrix) -> tuple[Indices, Matrix] | None:
    """The columns that are multiples of others, and a kernel vector for each. Random sketches sort them together."""
    cols = matrix.shape[1]
    first, second = (matrix.T @ generic_weights(matrix.shape[0], 2)).T
    with np.errstate(all="ignore"):
        order = np.argsort(keys := second / first)
        alike = np.flatnonzero(np.abs(np.diff(keys[order])) <= 1e-11 * np.abs(keys[order[1:]]))
    kept, copies = order[alike], order[alike + 1]
    by_column, count = sp.csc_array(matrix), len(alike)
    leading = by_column.data[by_column.indptr[:-1]]
    places = (np.r_[copies, kept], np.tile(np.arange(count), 2))
    vectors = sp.csc_array((np.r_[np.ones(count), -leading[copies] / leading[kept]], places), shape=(cols, count))
    exact = np.bincount(product(matrix, vectors).indices, minlength=count) == 0
    return (copies[exact], vectors[:, exact]) if exact.any() else None


def _without_twins(matrix: Matrix, copies: Indices, vectors: Matrix, most: int, work: float) -> Kernel | None:
    kept = np.bincount(copies, minlength=matrix.shape[1]) == 0
    if (found := _after_reduction(matrix[:, kept], most, work)) is None:
        return None
    weights = coordinates(len(copies) + found.basis.shape[1], most)
    basis = vectors @ weights[: len(copies)]
    basis[kept] += found.basis @ weights[len(copies) :]
    return Kernel(basis, found.is_complete and len(weights) <= most)


def _by_lu(matrix: Matrix, most: int, limit: float) -> Kernel | None:
    from scipy.sparse.linalg import splu

    from .pivots import choose_pivots

    cols = matrix.shape[1]
    matrix = matrix[np.argsort(np.diff(matrix.indptr), kind="stable")]
    indptr, indices = matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp)
    counts = np.bincount(indices, minlength=cols)
    pivot_of, steps = choose_pivots(indptr, indices, matrix.data, counts, INDEPENDENT, int(limit))
    if steps > limit:
        return None
    chosen, basic = matrix[pivot_of >= 0], pivot_of[pivot_of >= 0]
    square = chosen[:, basic]
    try:
        factors = splu(square.T, permc_spec="NATURAL", diag_pivot_thresh=0.01)
    except RuntimeError:
        return None
    probe = generic_weights(len(basic), 1)
    if not np.abs(factors.solve(square @ probe, "T") - probe).max() <= RECOVERED:
        return None
    if len(basic) == cols:
        return Kernel(np.zeros((cols, 0)))
    free = coordinates(cols - len(basic), most)
    vectors = np.zeros((cols, free.shape[1]))
    vectors[np.bincount(basic, minlength=cols) == 0] = free
    for _ in range(2):
        vectors[basic] -= factors.solve(chosen @ vectors, "T")
    checked = first_annihilated(matrix, vectors)
    return None if checked is None else Kernel(checked, cols - len(basic) <= most)


def _by_lsqr(matrix: Matrix, iterations: float) -> Kernel | None:
    from scipy.sparse.linalg import lsqr

    if iterations < 20:
        return None
    rows, cols = matrix.shape
    norms = np.sqrt(np.bincount(matrix.indices, matrix.data**2, cols)) if rows >= cols else np.ones(cols)
    matrix = sp.csr_array(matrix / norms)
    rest = generic_weights(cols, 1)[:, 0]
    for gain in (1e-10, 1e-6):
        step, stop = lsqr(matrix, matrix @ rest, atol=0, btol=gain, conlim=0, iter_lim=int(iterations))[:2]
        rest = rest - step
        if np.abs(rest).max() <= RECOVERED:
            return Kernel(np.zeros((cols, 0)))
        if stop != 1:
            break
    checked = first_annihilated(matrix, rest[:, None])
    return None if checked is None else Kernel(checked / norms[:, None], is_complete=False)
