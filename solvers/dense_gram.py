"""Weighted Gram matrices of dense blocks that lie side by side, formed from chunks of rows that stay in the cache."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg.blas import dsyrk, ssyrk

from .arrays import Array, Entries, Indices, Matrix, is_one, pick
from .blocks import CHUNK_ENTRIES
from .maps import Piece

LEAST_CHUNK_ROWS = 256
SMALL = 20_000
SHORT_ROW = 16
"""NumPy is slow along rows shorter than this, so such chunks are held by column."""
SINGLE_RUN = 16
"""The chunks whose sum is kept in single precision before it joins the total."""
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
    """Add A' diag(weights) A to an upper triangle that spans just these pieces. One weight for all needs one piece."""
    if not upper.size or not pieces[0].block.rows:
        return
    total = np.ascontiguousarray(upper)
    if not isinstance(weights, np.ndarray):
        _add_product(total, pieces[0].block.matrix, weights * pieces[0].scale ** 2)
    elif is_rough:
        _add_in_single_precision(total, pieces, weights)
    elif len(pieces) == 1 and pieces[0].block.nnz < SMALL:
        _add_product(total, pieces[0].block.matrix * (np.sqrt(weights) * pieces[0].scale)[:, None], 1.0)
    else:
        for chunk in _weighted_chunks(pieces, np.sqrt(weights), np.float64):
            _add_product(total, chunk, 1.0)
    if total is not upper:
        upper[...] = total


def _add_in_single_precision(upper: Array, pieces: Sequence[Piece], weights: Array) -> None:
    heaviest = weights.max()
    if heaviest == 0:
        return
    roots = np.sqrt(np.maximum(weights / heaviest, FAINT * (weights > 0)))
    run = np.zeros(upper.shape, np.float32)
    for count, chunk in enumerate(_weighted_chunks(pieces, roots, np.float32), 1):
        _add_product(run, chunk, 1.0)
        if count % SINGLE_RUN == 0:
            upper += heaviest * run
            run.fill(0)
    upper += heaviest * run


def _weighted_chunks(pieces: Sequence[Piece], roots: Array, dtype: type) -> Iterator[Array]:
    """The rows times their roots, without those of no weight if they are many."""
    first, cols = pieces[0].start, pieces[-1].span.stop - pieces[0].start
    matrix = max(pieces, key=lambda piece: piece.block.cols).block.matrix
    shares_scale = all(np.array_equal(piece.scale, pieces[0].scale) for piece in pieces[1:])
    if shares_scale and not is_one(pieces[0].scale):
        roots = roots * pieces[0].scale
    by_column = cols < SHORT_ROW or (matrix.flags.f_contiguous and not matrix.flags.c_contiguous)
    weighty = roots != 0
    kept = np.flatnonzero(weighty) if np.count_nonzero(weighty) < 0.7 * len(roots) else None
    for part in chunks(len(roots if kept is None else kept), cols):
        rows: Indices | slice = part if kept is None else kept[part]
        scales = roots[rows]
        chunk: Array = np.empty((len(scales), cols), dtype, order="F" if by_column else "C")
        for piece in pieces:
            columns = chunk[:, piece.start - first : piece.span.stop - first]
            columns[...] = _rows_of(piece.block.matrix, rows)
            if not (shares_scale or is_one(piece.scale)):
                columns *= np.reshape(pick(piece.scale, rows), (-1, 1))
        chunk *= scales.astype(dtype, copy=False)[:, None]
        yield chunk


def _rows_of(matrix: Array, rows: Indices | slice) -> Array:
    """Indexing would cross a matrix in Fortran order against its grain."""
    if isinstance(rows, slice) or not matrix.flags.f_contiguous:
        return matrix[rows]
    return matrix.T.take(rows, axis=1).T


def _add_product(upper: Matrix, matrix: Array, weight: Entries) -> None:
    """BLAS reads Fortran order, in which our upper triangle is the lower one."""
    by_column, syrk = matrix.flags.f_contiguous, dsyrk if upper.dtype == np.float64 else ssyrk
    syrk(weight, matrix if by_column else matrix.T, 1.0, upper.T, trans=by_column, lower=True, overwrite_c=True)
