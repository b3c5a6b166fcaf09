"""Weighted Gram matrices of dense blocks that lie side by side, formed from chunks of rows that stay in the cache."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg.blas import dgemm, dsyrk, ssyrk

from .alignment import CACHE_LINE, aligned
from .arrays import Array, Entries, Matrix, is_one, read_only, spread
from .blocks import CHUNK_ENTRIES
from .gram_kernels import TILE, add_line_products, copy_columns, copy_rows
from .maps import Piece

LEAST_CHUNK_ROWS = 256
SHORT_ROW = 16
NARROW = 160
"""Up to this many columns BLAS spends much of its time on copying, and a kernel is faster."""
SINGLE_RUN = 16
"""The chunks whose sum BLAS keeps in their own precision before it joins the total."""
FAINT = 1e-12
"""In single precision a weight below this share of the greatest is raised to it, since subnormal numbers are slow."""


def is_dense_run(pieces: Sequence[Piece]) -> bool:
    """Whether the pieces are dense, with no columns between them."""
    touch = all(left.span.stop == right.start for left, right in pairwise(pieces))
    return bool(pieces) and touch and all(piece.block.is_dense for piece in pieces)


def chunks(rows: int, cols: int) -> Iterator[slice]:
    height = max(LEAST_CHUNK_ROWS, CHUNK_ENTRIES // max(cols, 1))
    return (slice(first, first + height) for first in range(0, rows, height))


def sampled_weights(weights: Array, count: float) -> Array:
    """Weights with the same expectation, of which about `count` are not zero. Heavy rows are likelier to stay."""
    if 2 * count > len(weights) or not (total := weights.sum()) > 0:
        return weights
    least = total / count
    return np.maximum(weights, least) * (least * np.random.default_rng(0).random(len(weights)) < weights)


def add_dense_gram(upper: Array, pieces: Sequence[Piece], weights: Entries, is_rough: bool = False) -> None:
    """Add A' diag(weights) A to an upper triangle that spans just these pieces."""
    first, rows = pieces[0], pieces[0].block.rows
    if not upper.size or not rows:
        return
    if len(pieces) == 1 and not isinstance(weights, np.ndarray) and first.block.stored.dtype == np.float64:
        _add_product(upper, first.block.stored, weights * first.scale**2)
    elif rows * len(upper) <= CHUNK_ENTRIES:
        # Small data is spared the kernels, and so the wait for Numba.
        roots = np.sqrt(weights)
        lines = [piece.block.stored.T * spread(roots * piece.scale, rows) for piece in pieces]
        _add_product(upper, (lines[0] if len(lines) == 1 else np.vstack(lines)).T, 1.0)
    elif not is_rough:
        _add_chunks(upper, pieces, np.sqrt(spread(weights, rows)), 1.0, np.float64)
    elif heaviest := np.max(weights):
        shares = spread(weights, rows) / heaviest
        if shares.min() < FAINT:
            np.maximum(shares, FAINT * (shares > 0), out=shares)
        _add_chunks(upper, pieces, np.sqrt(shares, out=shares), heaviest, np.float32)


def _add_chunks(upper: Array, pieces: Sequence[Piece], roots: Array, weight: float, dtype: type) -> None:
    if (cols := len(upper)) <= NARROW:
        total = np.zeros((-(-cols // TILE) * TILE,) * 2)
        for lines in _weighted_chunks(pieces, roots, len(total), dtype):
            add_line_products(total, lines)
        upper += weight * total[:cols, :cols]
    elif dtype is np.float64 and upper.flags.c_contiguous:
        for lines in _weighted_chunks(pieces, roots, cols, dtype):
            _add_product(upper, lines.T, weight)
    else:
        run: Matrix = np.zeros(upper.shape, dtype)
        for count, lines in enumerate(_weighted_chunks(pieces, roots, cols, dtype), 1):
            _add_product(run, lines.T, 1.0)
            if count % SINGLE_RUN == 0:
                upper += np.float64(weight) * run
                run.fill(0)
        upper += np.float64(weight) * run


def _weighted_chunks(pieces: Sequence[Piece], roots: Array, cols: int, dtype: type) -> Iterator[Array]:
    """Transposed chunks of the rows that have weight, times their roots. All share one buffer, padded with zeros."""
    weighty = roots != 0
    kept = np.flatnonzero(weighty) if np.count_nonzero(weighty) < 0.7 * len(roots) else np.arange(len(roots))
    count = -(-len(kept) // max(LEAST_CHUNK_ROWS, CHUNK_ENTRIES // cols))
    lines = _aligned_lines(cols, len(kept) // max(count, 1) + 1, dtype)
    by_column = max(pieces, key=lambda piece: piece.block.cols).block.stored.flags.f_contiguous
    copy, copies = copy_columns if by_column else copy_rows, []
    for piece in pieces:
        matrix = read_only(piece.block.stored)  # So that one compiled signature serves all callers.
        scales = roots if is_one(piece.scale) else roots * piece.scale
        copies.append((matrix.T if by_column else matrix, scales, lines[piece.start - pieces[0].start :]))
    for first in range(0, len(kept), height := lines.shape[1]):
        rows = kept[first : first + height]
        lines[:, len(rows) :] = 0
        for source, scales, target in copies:
            copy(source, rows, scales, target)
        yield lines


def _aligned_lines(count: int, length: int, dtype: type) -> Array:
    """Zeros, in lines at least this long. Each fills an odd number of cache lines, so that none evicts the next."""
    per_line = CACHE_LINE // np.dtype(dtype).itemsize
    lines = aligned(count, (-(-length // per_line) | 1) * per_line, dtype)
    lines.fill(0)
    return lines


def _add_product(upper: Matrix, matrix: Array, weight: Entries) -> None:
    """BLAS reads Fortran order, in which our upper triangle is the lower one."""
    total, by_column = np.ascontiguousarray(upper), matrix.flags.f_contiguous
    operand = matrix if by_column else matrix.T
    if matrix.shape[1] < SHORT_ROW:
        # The symmetric routine would spend its time on copying so few columns into its own layout.
        dgemm(weight, operand, operand, 1.0, total.T, by_column, not by_column, overwrite_c=True)
    else:
        syrk = dsyrk if upper.dtype == np.float64 else ssyrk
        syrk(weight, operand, 1.0, total.T, trans=by_column, lower=True, overwrite_c=True)
    if total is not upper:
        upper[...] = total
