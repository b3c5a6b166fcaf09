"""Affine functions of the variables, and the algebra that builds them without losing structure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Entries, Indices, Matrix, dense, has_nonzero, is_one, pick, spread
from .blocks import Block, Stencil, Stored
from .maps import LinearMap, Piece, assemble

MOST_PIECES = 8
MOST_TAPS = 16


@dataclass(frozen=True, eq=False)
class Affine:
    """x ↦ (sum of pieces) x + offset, over as many columns as there turn out to be."""

    rows: int
    pieces: tuple[Piece, ...] = ()
    offset: Entries = 0.0

    __array_ufunc__ = None

    @staticmethod
    def variable(start: int, size: int) -> "Affine":
        return Affine(size, (Piece(start, Stencil(size)),))

    @staticmethod
    def constant(values: Entries, size: int) -> "Affine":
        return Affine(size, (), values)

    def linear_map(self, cols: int) -> LinearMap:
        return LinearMap(self.rows, cols, self.pieces)

    def __add__(self, other: "Affine | Entries") -> "Affine":
        return total([self, other if isinstance(other, Affine) else Affine.constant(other, self.rows)])

    __radd__ = __add__

    def __sub__(self, other: "Affine | Entries") -> "Affine":
        return self + other * -1.0

    def __rsub__(self, other: Entries) -> "Affine":
        return -self + other

    def __neg__(self) -> "Affine":
        return self * -1.0

    def __mul__(self, scale: Entries) -> "Affine":
        """Entry by entry."""
        if is_one(scale):
            return self
        if not has_nonzero(scale):
            return Affine(self.rows)
        pieces = tuple(Piece(piece.start, piece.block, piece.scale * scale) for piece in self.pieces)
        no_offset = not isinstance(self.offset, np.ndarray) and self.offset == 0
        return Affine(self.rows, pieces, 0.0 if no_offset else self.offset * scale)

    __rmul__ = __mul__

    def take(self, rows: Indices | range) -> "Affine":
        """These rows, in this order, with repeats."""
        if not isinstance(rows, range) and len(rows) and np.array_equal(rows, np.arange(len(rows)) + rows[0]):
            rows = range(int(rows[0]), int(rows[0]) + len(rows))
        if isinstance(rows, range) and rows.step == 1:
            return self if len(rows) == self.rows else self._run(slice(rows.start, rows.stop), len(rows))
        chosen = np.asarray(rows, dtype=np.intp)
        return Affine(len(chosen), tuple(piece.take(chosen) for piece in self.pieces), pick(self.offset, chosen))

    def _run(self, run: slice, size: int) -> "Affine":
        pieces = [
            Piece(piece.start + run.start, Stencil(size, piece.block.taps), pick(piece.scale, run))
            if isinstance(piece.block, Stencil)
            else Piece(piece.start, Stored(piece.block.stored[run]), pick(piece.scale, run))
            for piece in self.pieces
        ]
        return Affine(size, tuple(pieces) if size else (), pick(self.offset, run))

    def repeated(self, size: int) -> "Affine":
        """A scalar, broadcast."""
        if self.rows == size:
            return self
        pieces = [
            Piece(piece.start, Stored(np.ones((size, 1))), float(dense(piece.matrix())[0, 0]))
            if piece.block.cols == 1
            else piece.take(np.zeros(size, dtype=np.intp))
            for piece in self.pieces
        ]
        return Affine(size, tuple(pieces), float(spread(self.offset, 1)[0]))

    def sum(self, weights: Entries = 1.0) -> "Affine":
        row = spread(weights, self.rows)
        pieces = [Piece(p.start, Stored(p.block.rmatvec(row * p.scale)[None, :])) for p in self.pieces]
        return Affine(1, tuple(pieces), float(row @ spread(self.offset, self.rows)))

    def mapped(self, block: Block) -> "Affine":
        """block @ self."""
        offset = block.matvec(np.array(spread(self.offset, self.rows))) if has_nonzero(self.offset) else 0.0
        return Affine(block.rows, tuple(_compose(block, piece) for piece in self.pieces), offset)

    def transformed(self, matrix: Matrix) -> "Affine":
        """matrix @ self."""
        return self.mapped(Stored(matrix))


def _compose(left: Block, piece: Piece) -> Piece:
    right = piece.block
    if isinstance(right, Stencil) and not isinstance(piece.scale, np.ndarray):
        if len(right.taps) == 1:
            return Piece(piece.start, left, piece.scale * right.taps[0])
        if isinstance(left, Stencil):
            return Piece(piece.start, Stencil(left.rows, tuple(np.convolve(left.taps, right.taps))), piece.scale)
    return Piece(piece.start, Stored(left.matrix @ piece.matrix()))


def total(parts: Sequence[Affine]) -> Affine:
    """The sum of affine functions with equally many rows."""
    rows = parts[0].rows
    offsets = [part.offset for part in parts if isinstance(part.offset, np.ndarray) or part.offset]
    offset = sum(offsets[1:], offsets[0]) if offsets else 0.0
    return Affine(rows, _disjoint([piece for part in parts for piece in part.pieces], rows), offset)


def _disjoint(pieces: list[Piece], rows: int) -> tuple[Piece, ...]:
    """Add up the pieces that share columns."""
    runs: list[list[Piece]] = []
    reach = 0
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if piece.start < reach:
            runs[-1].append(piece)
        else:
            runs.append([piece])
        reach = max(reach, piece.span.stop)
    return tuple(_merge(run, rows) for run in ([pieces] if len(runs) > MOST_PIECES else runs))


def _merge(pieces: list[Piece], rows: int) -> Piece:
    head = pieces[0]
    if len(pieces) == 1:
        return head
    if all(piece.block is head.block and piece.start == head.start for piece in pieces):
        return Piece(head.start, head.block, sum((piece.scale for piece in pieces[1:]), head.scale))
    first = min(piece.start for piece in pieces)
    width = max(piece.span.stop for piece in pieces) - first
    if width - rows < MOST_TAPS and (taps := _summed_taps(pieces, first, width - rows + 1)) is not None:
        return Piece(first, Stencil(rows, tuple(taps.tolist())))
    if 2 * sum(piece.block.nnz for piece in pieces if piece.block.is_dense) > rows * width:
        matrix = np.zeros((rows, width))
        for piece in pieces:
            matrix[:, piece.start - first : piece.span.stop - first] += dense(piece.matrix())
        return Piece(first, Stored(matrix))
    return Piece(first, Stored(assemble(pieces, rows, width, first)))


def _summed_taps(pieces: list[Piece], first: int, length: int) -> Array | None:
    taps = np.zeros(max(length, 0))
    for piece in pieces:
        if not isinstance(piece.block, Stencil) or isinstance(piece.scale, np.ndarray):
            return None
        taps[piece.start - first :][: len(piece.block.taps)] += piece.scale * np.array(piece.block.taps)
    return taps


def stack(parts: Sequence[Affine]) -> Affine:
    """The rows of all parts, one part after another."""
    if len(parts) == 1:
        return parts[0]
    offset = np.concatenate([spread(part.offset, part.rows) for part in parts])
    pieces = [piece for part in parts for piece in part.pieces]
    if not pieces:
        return Affine(len(offset), (), offset)
    first = min(piece.start for piece in pieces)
    width = max(piece.span.stop for piece in pieces) - first
    if 2 * sum(piece.block.nnz for piece in pieces if piece.block.is_dense) > len(offset) * width:
        matrix = np.vstack([part.linear_map(first + width).dense()[:, first:] for part in parts])
    else:
        matrix = sp.vstack([assemble(part.pieces, part.rows, width, first) for part in parts], format="csr")
    return Affine(len(offset), (Piece(first, Stored(matrix)),), offset)


def interleave(parts: Sequence[Affine]) -> Affine:
    """Row 0 of each part, then row 1 of each part, and so on."""
    count, rows = len(parts), parts[0].rows
    return stack(parts).take(np.arange(count * rows).reshape(count, rows).T.ravel())
