"""A'HA for a linear map A, without copying its data.

H is a number, a vector (a non-negative diagonal) or a symmetric matrix, dense or sparse.
"""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from .arrays import EPS, Array, Entries, Matrix, dense, scale_rows, spread
from .blocks import Block, Kronecker, Stencil
from .dense_gram import add_dense_gram, chunks, is_dense_run, sampled_weights
from .gram_kernels import add_sparse_rows
from .maps import LinearMap, Piece
from .memory import require_dense

Hessian: TypeAlias = Entries | Matrix

NARROW = 4
"""A block with at most this many columns is multiplied one column at a time."""

_unweighted: WeakKeyDictionary[Block, Array] = WeakKeyDictionary()


def gram(linear_map: LinearMap, hessian: Hessian = 1.0, sample: float | None = None) -> Array:
    """A'HA as a new dense matrix."""
    require_dense(linear_map.cols, linear_map.cols, "a Gram matrix", copies=2)
    upper = np.zeros((linear_map.cols, linear_map.cols))
    add_gram(upper, linear_map, hessian, sample)
    return mirrored(upper)


def block_gram(block: Block) -> Array:
    """B'B, read-only, and kept for as long as the block lives."""
    if (product := _unweighted.get(block)) is None:
        require_dense(block.cols, block.cols, "a Gram matrix", copies=2)
        upper = np.zeros((block.cols, block.cols))
        _add_weighted(upper, block, 1.0)
        product = _unweighted[block] = mirrored(upper)
        product.flags.writeable = False
    return product


def known_gram(block: Block) -> Array | None:
    """B'B, if some method has formed it."""
    return _unweighted.get(block)


def add_gram(upper: Array, linear_map: LinearMap, hessian: Hessian = 1.0, sample: float | None = None) -> None:
    """Add A'HA to the upper triangle of a square matrix. What lies below the diagonal becomes meaningless.

    With a `sample` an estimate will do: dense data gives it in single precision, from about that many of its rows.
    """
    pieces = linear_map.pieces
    if not is_diagonal(hessian):
        if (factor := kronecker_factor(pieces)) and is_blocked(hessian, linear_map.rows // factor.rows):
            span = slice(pieces[0].start, pieces[-1].span.stop)
            return _add_kronecker(upper[span, span], factor, np.asarray(hessian.data), sample)  # type: ignore[union-attr]
    elif is_dense_run(pieces) and (isinstance(hessian, np.ndarray) or sample is not None):
        weights = spread(hessian, linear_map.rows)
        if sample is not None:
            weights = sampled_weights(weights, sample)
        span = slice(pieces[0].start, pieces[-1].span.stop)
        return add_dense_gram(upper[span, span], pieces, weights, is_rough=sample is not None)
    for piece in pieces:
        _add_square(upper[piece.span, piece.span], piece, hessian)
    for left, right in combinations(pieces, 2):
        upper[left.span, right.span] += _cross(left, right, hessian)
    return None


def kronecker_factor(pieces: Sequence[Piece]) -> LinearMap | None:
    """X, if the pieces are X ⊗ I from the first one's start on."""
    factors: list[Piece] = []
    for piece in pieces:
        block, first = piece.block, pieces[0]
        if not isinstance(block, Kronecker) or isinstance(piece.scale, np.ndarray):
            return None
        start, misfit = divmod(piece.start - first.start, block.width)
        if misfit or not block.rows or (factors and factors[0].block.rows != block.left.rows):
            return None
        factors.append(Piece(start, block.left, piece.scale))
    return LinearMap(factors[0].block.rows, factors[-1].span.stop, factors) if factors else None


def mirrored(upper: Array) -> Array:
    """The symmetric matrix with this upper triangle."""
    indexes = np.arange(len(upper))
    return np.where(indexes[:, None] > indexes, upper.T, upper)


def gram_diagonal(linear_map: LinearMap, weights: Entries, sample: int) -> Array:
    """About the diagonal of A' diag(weights) A. Dense data gives it from `sample` rows if they miss no column."""
    diagonal = np.zeros(linear_map.cols)
    for piece in linear_map.pieces:
        diagonal[piece.span] = _block_diagonal(piece.block, spread(weights * piece.scale**2, linear_map.rows), sample)
    return diagonal


def _block_diagonal(block: Block, weights: Array, sample: int) -> Array:
    """The columns of a Kronecker product that belong to one column of its factor share their mean."""
    if isinstance(block, Kronecker):
        means = weights.reshape(-1, block.width) @ np.full(block.width, 1 / block.width)
        return np.repeat(_block_diagonal(block.left, means, sample), block.width)
    if isinstance(block, Stencil):
        return np.convolve(weights, np.square(block.taps))
    matrix = block.stored
    if not block.is_dense:
        return weights @ type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    stride = block.rows // sample | 1
    few, few_weights = matrix[::stride], stride * weights[::stride]
    diagonal = sum(
        (few_weights[rows] @ np.square(few[rows], dtype=float) for rows in chunks(*few.shape)), np.zeros(block.cols)
    )
    return diagonal if stride == 1 or diagonal.all() else _block_diagonal(block, weights, block.rows)


def is_diagonal(hessian: Hessian) -> bool:
    return getattr(hessian, "ndim", 0) < 2


def times(hessian: Hessian, operand: Matrix) -> Matrix:
    """H @ operand, for a vector or a matrix."""
    if not is_diagonal(hessian):
        return hessian @ operand
    return hessian * operand if operand.ndim == 1 else scale_rows(operand, hessian)


def _add_square(upper: Array, piece: Piece, hessian: Hessian) -> None:
    block = piece.block
    if is_diagonal(hessian):
        weights = hessian * piece.scale**2
        if isinstance(weights, np.ndarray) or isinstance(block, Stencil):
            _add_weighted(upper, block, weights)
        else:
            upper += block_gram(block) if weights == 1 else weights * block_gram(block)
    elif (factor := kronecker_factor([piece])) and is_blocked(hessian, block.rows // factor.rows):
        _add_kronecker(upper, factor, np.asarray(hessian.data), None)  # type: ignore[union-attr]
    else:
        upper += _cross(piece, piece, hessian)


def is_blocked(hessian: Matrix, width: int | None = None) -> bool:
    """Whether it is block diagonal and stored as such, in square blocks of this width if one is given."""
    if not isinstance(hessian, sp.bsr_array) or hessian.blocksize != (width or hessian.blocksize[0],) * 2:
        return False
    steps = np.arange(len(hessian.indptr))
    return np.array_equal(hessian.indptr, steps) and np.array_equal(hessian.indices, steps[:-1])


def _add_weighted(upper: Array, block: Block, weights: Entries) -> None:
    if isinstance(block, Stencil):
        for first, second in combinations_with_replacement(range(len(block.taps)), 2):
            band = np.einsum("ii->i", upper[first : first + block.rows, second : second + block.rows])
            band += block.taps[first] * block.taps[second] * weights
    elif isinstance(block, Kronecker):
        by_column = spread(weights, block.rows).reshape(-1, block.width)
        for k in range(block.width):
            _add_weighted(upper[k :: block.width, k :: block.width], block.left, by_column[:, k])
    elif block.is_dense:
        add_dense_gram(upper, [Piece(0, block)], weights)
    else:
        matrix, total = block.matrix.tocsr(), np.ascontiguousarray(upper)
        indptr, indices = (np.asarray(part, dtype=np.intp) for part in (matrix.indptr, matrix.indices))
        add_sparse_rows(
            total,
            indptr,
            indices,
            np.require(matrix.data, requirements=("C", "W")),
            np.array(spread(weights, block.rows)),
        )
        if total is not upper:
            upper[...] = total


def _add_kronecker(upper: Array, factor: LinearMap, blocks: Array, sample: float | None) -> None:
    """Entries (k, m) of the diagonal blocks of H weigh one Gram matrix of the left factor."""
    width = blocks.shape[1]
    if (blocks[-1] == blocks[0]).all() and (blocks == blocks[0]).all():
        upper += np.kron(gram(factor), blocks[0])
        return
    # Where each block's rows sum to zero, as for log-sum-exp, the diagonal follows from the rest.
    diagonals = blocks.diagonal(axis1=1, axis2=2)
    row_sums = (blocks.reshape(-1, width) @ np.ones(width)).reshape(diagonals.shape)
    is_balanced = np.abs(row_sums).max() <= 4 * width * EPS * diagonals.max()
    for k, m in (combinations if is_balanced else combinations_with_replacement)(range(width), 2):
        product, entries = np.zeros((factor.cols, factor.cols)), blocks[:, k, m].copy()
        for sign in (1.0, -1.0):
            if (weights := np.maximum(sign * entries, 0)).any():
                product += sign * gram(factor, weights, sample)
        upper[k::width, m::width] += product
        if k != m:
            upper[m::width, k::width] += product
        if is_balanced:
            upper[k::width, k::width] -= product
            upper[m::width, m::width] -= product


def _cross(left: Piece, right: Piece, hessian: Hessian) -> Array:
    """L'HR."""
    if left.block.cols < right.block.cols:
        return _cross(right, left, hessian).T
    if right.block.cols <= NARROW or isinstance(left.block, Kronecker):
        columns = (right.block.matvec(unit) * right.scale for unit in np.eye(right.block.cols))
        return np.column_stack([left.block.rmatvec(times(hessian, column) * left.scale) for column in columns])
    if not (left.block.is_dense and right.block.is_dense and is_diagonal(hessian)):
        return dense(left.block.matrix.T @ scale_rows(times(hessian, right.matrix()), left.scale))
    weights = spread(hessian * left.scale * right.scale, left.block.rows)[:, None]
    product = np.zeros((left.block.cols, right.block.cols))
    for rows in chunks(right.block.rows, right.block.cols):
        product += left.block.stored[rows].T @ (right.block.stored[rows] * weights[rows])
    return product
