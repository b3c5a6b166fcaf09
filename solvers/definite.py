"""Whether a symmetric matrix is positive semidefinite to rounding, or clearly definite, whatever the units of its rows.

A Cholesky factorisation that completes on a lowered diagonal proves definiteness (Rump, 2006), and so settles
convexity and uniqueness at once. One that completes on a raised diagonal proves semidefiniteness to rounding.
"""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, lapack

from .arrays import EPS, Array, Matrix, dense
from .blocks import Stored

LARGEST_DENSE = 300
SMALLEST_SAMPLED = 400
SAMPLE_STRIDE = 4
"""A factorisation of every fourth row and column costs a sixty-fourth of the whole, and shows most singularities."""
SMALLEST_DEAR, WIDE_MARGIN = 1000, 1e-6
"""A smaller kernel is factored whole unless a part of it is this far from singular. Its numerical rank then agrees."""
BAND_ROWS, CACHED_ROWS = 128, 32


class Definiteness(IntEnum):
    INDEFINITE = 0
    SEMIDEFINITE = 1
    """After scaling to a unit diagonal, no eigenvalue lies further below zero than n eps times the largest."""
    DEFINITE = 2
    """Beyond rounding, or by theorem. A large sparse matrix is only found so if its diagonal dominates."""


def definiteness(matrix: Matrix) -> Definiteness:
    diagonal = matrix.diagonal()
    used = np.flatnonzero(diagonal)
    if np.any(diagonal < 0):
        return Definiteness.INDEFINITE
    if len(used) < len(diagonal):
        if abs(matrix[diagonal == 0]).sum():
            return Definiteness.INDEFINITE
        rest = definiteness(matrix[used][:, used]) if len(used) else Definiteness.SEMIDEFINITE
        return min(rest, Definiteness.SEMIDEFINITE)
    if sp.issparse(matrix) and len(diagonal) <= LARGEST_DENSE:
        matrix = dense(matrix)
    elif isinstance(matrix, np.ndarray) and matrix.flags.f_contiguous:
        matrix = matrix.T
    with np.errstate(all="ignore"):
        dominance = _dominance(matrix, diagonal)
        if dominance is Definiteness.DEFINITE or (isinstance(matrix, np.ndarray) and _is_clearly_definite(matrix)):
            return Definiteness.DEFINITE
        return dominance or Definiteness(_is_nearly_semidefinite(matrix, 1 / np.sqrt(diagonal)))


def gram_definiteness(matrix: Matrix, rank: int, error: float) -> Definiteness:
    """For rounded inner products of vectors with `rank` entries, each off by at most `error` times their lengths."""
    diagonal = matrix.diagonal()
    if isinstance(matrix, np.ndarray) and rank < len(matrix) and diagonal.min() > 0:
        units = 1 / np.sqrt(diagonal)
        # Leaving out rows can only understate the allowance.
        some_row_sums = units[:BAND_ROWS] * (np.abs(matrix[:BAND_ROWS]) @ units)
        if len(matrix) * error <= _rounding(len(matrix), some_row_sums):
            return Definiteness.SEMIDEFINITE
    return definiteness(matrix)


def strict_kernel_definiteness(matrix: Array, errors: Array) -> Definiteness:
    """For a kernel of non-negative entries and unit diagonal that is definite on distinct points.

    Entry (i, j) has a relative error of at most errors[i] + errors[j]. The theorem is not used to call a matrix
    definite if any pair of points, or the quarter of them where they crowd most, is singular to rounding.
    """
    size, margin = len(matrix), _margin(len(matrix))
    if size < SMALLEST_SAMPLED or not 4 * errors.max() < margin:
        return definiteness(matrix)
    row_sums, weighted, coinciding = np.empty(size), np.empty(size), -size
    for band in bands(size, CACHED_ROWS):
        rows = matrix[band]
        row_sums[band], weighted[band] = rows @ np.ones(size), rows @ errors
        coinciding += int(np.count_nonzero(rows > 1 - margin))
    if not np.max(errors * row_sums + weighted) <= _rounding(size, row_sums):
        return definiteness(matrix)
    crowd = np.sort(np.argsort(-matrix[row_sums.argmax()])[: size // SAMPLE_STRIDE])
    is_small = size < SMALLEST_DEAR
    if not coinciding and _factors(matrix.take(crowd[:, None] * size + crowd), -(WIDE_MARGIN if is_small else margin)):
        return Definiteness.DEFINITE
    return Definiteness.DEFINITE if is_small and _is_clearly_definite(matrix) else Definiteness.SEMIDEFINITE


def is_semidefinite(matrix: Matrix) -> bool:
    return definiteness(matrix) >= Definiteness.SEMIDEFINITE


def is_symmetric(matrix: Matrix) -> bool:
    if sp.issparse(matrix):
        return not (matrix != matrix.T).nnz
    return all(np.array_equal(matrix[band.start :, band], matrix[band, band.start :].T) for band in bands(len(matrix)))


def is_diagonal(matrix: Matrix) -> bool:
    if sp.issparse(matrix):
        return bool(matrix.count_nonzero() == np.count_nonzero(matrix.diagonal()))
    diagonal = matrix.diagonal()
    return all(np.count_nonzero(matrix[band]) == np.count_nonzero(diagonal[band]) for band in bands(len(matrix)))


class Symmetric(Stored):
    """A symmetric matrix, whose products read one triangle if it is dense."""

    def _product(self, x: Array) -> Array:
        matrix = self.matrix
        if not (self.is_dense and matrix.flags.forc) or self.rows <= BAND_ROWS:
            return matrix @ x
        return blas.dsymv(1.0, matrix if matrix.flags.f_contiguous else matrix.T, x)


def bands(size: int, rows: int = BAND_ROWS) -> Iterator[slice]:
    """Runs of rows, so that temporaries stay small and a test can end early."""
    return (slice(first, first + rows) for first in range(0, size, rows))


def _margin(size: int) -> float:
    """A share of the diagonal that exceeds the rounding error of a factorisation."""
    return max(1e-10, size**2 * EPS)


def _dominance(matrix: Matrix, diagonal: Array) -> Definiteness:
    """What Gershgorin's discs show."""
    worst = 0.0
    for band in bands(len(diagonal)) if isinstance(matrix, np.ndarray) else [slice(None)]:
        worst = max(worst, float(np.max(abs(matrix[band]).sum(axis=1) / diagonal[band])))
        if worst > 2:
            return Definiteness.INDEFINITE
    return Definiteness.DEFINITE if worst < 2 - _margin(len(diagonal)) else Definiteness.SEMIDEFINITE


def _factors(matrix: Array, shift: float) -> bool:
    """Whether Cholesky's method completes once the diagonal has grown by this share. It reads one triangle."""
    scratch = np.empty(matrix.shape)
    for band in bands(len(matrix)):
        scratch[band, band.start :] = matrix[band, band.start :]
    np.fill_diagonal(scratch, scratch.diagonal() * (1 + shift))
    factor, failed = lapack.dpotrf(scratch.T, lower=True, overwrite_a=True, clean=False)
    # After an overflow, OpenBLAS takes NaN for a positive pivot.
    return not failed and bool(np.isfinite(factor.diagonal()).all())


def _is_clearly_definite(matrix: Array) -> bool:
    strides = (SAMPLE_STRIDE, 1) if len(matrix) >= SMALLEST_SAMPLED else (1,)
    return all(_factors(matrix[::stride, ::stride], -_margin(len(matrix))) for stride in strides)


def _is_nearly_semidefinite(matrix: Matrix, units: Array) -> bool:
    if sp.issparse(matrix):
        scaled = sp.diags_array(units) @ matrix @ sp.diags_array(units)
        return _has_positive_pivots(scaled + _rounding(len(units), abs(scaled).sum(axis=1)) * sp.eye_array(len(units)))
    row_sums = units * np.concatenate([np.abs(matrix[band]) @ units for band in bands(len(units))])
    rounding = _rounding(len(units), row_sums)
    if not np.isfinite(rounding):
        return False
    return _is_near_a_thin_gram(matrix, units, rounding) or _factors(matrix, rounding)


def _rounding(size: int, scaled_row_sums: Array) -> float:
    return 2 * size * EPS * float(scaled_row_sums.max())


def _is_near_a_thin_gram(matrix: Array, units: Array, allowed: float) -> bool:
    """Whether the scaled matrix is within `allowed` of R'R, for an R of few rows. That costs n² times their number."""
    size, sampled = len(units), slice(None, None, SAMPLE_STRIDE)
    if size < SMALLEST_SAMPLED:
        return False
    # The remainder's entries are at most its diagonal, so this leaves half the allowance for rounding.
    least_pivot = allowed / (2 * size)
    sample = matrix[sampled, sampled] * units[sampled] * units[sampled, None]
    if 2 * lapack.dpstrf(sample.T, tol=least_pivot, lower=True, overwrite_a=True)[2] > len(sample):
        return False
    root = _pivoted_root(matrix, units, least_pivot, len(sample))
    row_sums = (len(root) + 4) * EPS * (np.abs(root).sum(axis=1) @ np.abs(root))
    for band in bands(size):
        rest = slice(band.start, None)
        remainder = np.abs(matrix[band, rest] * units[rest] * units[band, None] - root[:, band].T @ root[:, rest])
        row_sums[band] += remainder.sum(axis=1)
        row_sums[band.stop :] += remainder[:, BAND_ROWS:].sum(axis=0)
    return bool(row_sums.max() <= allowed)


def _pivoted_root(matrix: Array, units: Array, least_pivot: float, most_rows: int) -> Array:
    """The first rows of the scaled matrix's Cholesky factor, largest pivots first."""
    root, pivots = np.empty((most_rows, len(units))), np.ones(len(units))
    for rank in range(most_rows):
        best = int(pivots.argmax())
        if not pivots[best] > least_pivot:
            return root[:rank]
        root[rank] = (matrix[best] * units * units[best] - root[:rank, best] @ root[:rank]) / np.sqrt(pivots[best])
        pivots -= root[rank] ** 2
    return root


def _has_positive_pivots(matrix: Matrix) -> bool:
    from .sparse_ldl import analyse

    upper = sp.triu(matrix, format="coo")
    return analyse(matrix.shape[0], upper.row, upper.col).factor(upper.data).replaced == 0
