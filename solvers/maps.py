"""Linear maps that keep their structure, so that dense data is neither copied nor made sparse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Entries, Indices, Matrix, dense, has_zero, is_one, pick, scale_rows, spread
from .blocks import Block, Selection, Stencil, Stored
from .memory import require_dense


@dataclass(frozen=True, eq=False)
class Piece:
    """diag(scale) @ block, acting on the columns from `start` on."""

    start: int
    block: Block
    scale: Entries = 1.0

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.block.cols)

    def matrix(self) -> Matrix:
        return scale_rows(self.block.matrix, self.scale)

    def take(self, rows: Indices) -> "Piece":
        return Piece(self.start, self.block.take(rows), pick(self.scale, rows))


def assemble(pieces: Sequence[Piece], rows: int, cols: int, first: int = 0) -> Matrix:
    """The sum of the pieces as a CSR matrix whose column 0 is column `first`."""
    parts = [sp.csr_array(piece.matrix()) for piece in pieces]
    if len(parts) == 1:
        shifted = parts[0].indices + (pieces[0].start - first)
        return sp.csr_array((parts[0].data, shifted, parts[0].indptr), shape=(rows, cols), copy=True)
    if not parts:
        return sp.csr_array((rows, cols))
    row = np.concatenate([np.repeat(np.arange(rows), np.diff(part.indptr)) for part in parts])
    column = np.concatenate([part.indices + (piece.start - first) for piece, part in zip(pieces, parts, strict=True)])
    return sp.csr_array((np.concatenate([part.data for part in parts]), (row, column)), shape=(rows, cols))


class LinearMap:
    """Pieces side by side: each spans all rows, and no two share a column."""

    def __init__(self, rows: int, cols: int, pieces: Sequence[Piece]) -> None:
        self.rows, self.cols = rows, cols
        self.pieces = tuple(sorted(pieces, key=lambda piece: piece.start))
        self.nnz = sum(piece.block.nnz for piece in pieces)
        self._whole = pieces[0] if len(pieces) == 1 and pieces[0].block.cols == cols else None

    @staticmethod
    def of(matrix: Matrix) -> "LinearMap":
        return LinearMap(matrix.shape[0], matrix.shape[1], [Piece(0, Stored(matrix))])

    @staticmethod
    def identity(rows: int, cols: int | None = None, start: int = 0) -> "LinearMap":
        """x ↦ x[start : start + rows]."""
        return LinearMap(rows, rows if cols is None else cols, [Piece(start, Stencil(rows))])

    def matvec(self, x: Array) -> Array:
        """A @ x, which may be a view of x."""
        return self._forward(x, lambda piece, part: _scaled(piece.block.matvec(part), piece.scale))

    def rmatvec(self, z: Array) -> Array:
        """A' @ z, which may be a view of z."""
        return self._backward(lambda piece: piece.block.rmatvec(_scaled(z, piece.scale)))

    def abs_matvec(self, x: Array) -> Array:
        """|A| @ x."""
        return self._forward(x, lambda piece, part: _scaled(piece.block.abs_matvec(part), np.abs(piece.scale)))

    def abs_rmatvec(self, z: Array) -> Array:
        """|A|' @ z."""
        return self._backward(lambda piece: piece.block.abs_rmatvec(_scaled(z, np.abs(piece.scale))))

    def _forward(self, x: Array, product: Callable[[Piece, Array], Array]) -> Array:
        if self._whole:
            return product(self._whole, x[: self.cols])
        parts = [product(piece, x[piece.span]) for piece in self.pieces]
        return sum(parts[1:], parts[0]) if parts else np.zeros(self.rows)

    def _backward(self, product: Callable[[Piece], Array]) -> Array:
        if self._whole:
            return product(self._whole)
        result = np.zeros(self.cols)
        for piece in self.pieces:
            result[piece.span] = product(piece)
        return result

    @cached_property
    def is_dense(self) -> bool:
        """Whether dense blocks hold most of the entries."""
        return 2 * sum(piece.block.nnz for piece in self.pieces if piece.block.is_dense and piece.block.cols > 1) > (
            self.nnz
        )

    @cached_property
    def sparse(self) -> Matrix:
        """The whole map as CSR without stored zeros. The caller must not change it."""
        matrix = assemble(self.pieces, self.rows, self.cols)
        matrix.eliminate_zeros()
        return matrix

    def dense(self) -> Array:
        """The whole map as an ndarray, which is the caller's own data when one block is all of it."""
        if self._whole:
            return dense(self._whole.matrix())
        require_dense(self.rows, self.cols)
        matrix = np.zeros((self.rows, self.cols))
        for piece in self.pieces:
            matrix[:, piece.span] = dense(piece.matrix())
        return matrix

    def matrix(self) -> Matrix:
        return self.dense() if self.is_dense else self.sparse

    def columns(self, columns: Indices) -> Matrix:
        """A copy of the columns with these increasing indexes: an ndarray for a dense map, otherwise CSC."""
        parts, done = [], 0
        for piece in self.pieces:
            first, last = np.searchsorted(columns, (piece.span.start, piece.span.stop))
            if first < last:
                parts.append(self._zeros(first - done))
                parts.append(scale_rows(piece.block.columns(columns[first:last] - piece.start), piece.scale))
                done = last
        parts = [part for part in (*parts, self._zeros(len(columns) - done)) if part.shape[1]] or [self._zeros(0)]
        if self.is_dense:
            return dense(parts[0]) if len(parts) == 1 else np.hstack([dense(part) for part in parts])
        return sp.csc_array(parts[0]) if len(parts) == 1 else sp.hstack([sp.csc_array(p) for p in parts], format="csc")

    def _zeros(self, width: int) -> Matrix:
        return np.zeros((self.rows, width)) if self.is_dense or not width else sp.csc_array((self.rows, width))

    def take(self, rows: Indices) -> "LinearMap":
        return LinearMap(len(rows), self.cols, [piece.take(rows) for piece in self.pieces])

    def widened(self, cols: int) -> "LinearMap":
        """The same map, followed by columns of zeros."""
        return LinearMap(self.rows, cols, self.pieces)

    @property
    def stencil(self) -> Stencil | None:
        """The one block of this map, if that is a stencil."""
        block = self.pieces[0].block if len(self.pieces) == 1 else None
        return block if isinstance(block, Stencil) else None

    @property
    def is_selection(self) -> bool:
        """Whether it has a `selection`, without listing the columns of a long identity."""
        if (stencil := self.stencil) and len(stencil.taps) == 1:
            return not has_zero(self.pieces[0].scale * stencil.taps[0])
        return self.selection is not None

    @cached_property
    def selection(self) -> tuple[Indices, Array] | None:
        """(columns, coefficients) if each row is a nonzero multiple of one variable. Columns may repeat."""
        if (stencil := self.stencil) and len(stencil.taps) == 1:
            piece = self.pieces[0]
            if not self.is_selection:
                return None
            return np.arange(piece.start, piece.start + self.rows), spread(piece.scale * stencil.taps[0], self.rows)
        if len(self.pieces) == 1 and isinstance(block := (piece := self.pieces[0]).block, Selection):
            return None if has_zero(piece.scale) else (block.chosen + piece.start, spread(piece.scale, self.rows))
        if self.stencil or self._has_a_full_row() or np.any(np.diff(self.sparse.indptr) != 1):
            return None
        return self.sparse.indices.astype(np.intp), self.sparse.data

    def _has_a_full_row(self) -> bool:
        """A cheap sign that the map is no selection, which spares large data a conversion."""
        for piece in self.pieces:
            block = piece.block
            if block.is_dense and self.rows and np.count_nonzero(block.stored[0]) > 1:
                return True
            if not block.is_dense and block.nnz > 2 * self.rows:
                return True
        return False


def _scaled(vector: Array, scale: Entries) -> Array:
    return vector if is_one(scale) else vector * scale
