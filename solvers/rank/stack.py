"""The kernel of stacked linear maps. Structure removes columns before any number is looked at."""

from math import comb

import numpy as np
import scipy.sparse as sp

from ..arrays import Indices, Mask, Matrix, dense, has_zero, pick, scale_rows
from ..blocks import Stored
from ..gram import known_gram
from ..maps import LinearMap, Piece
from ..products import SMALL, product, still_rows
from .base import WORK, Kernel, Stack, coordinates
from .dense import clearly_definite, clearly_independent, dense_kernel
from .sparse import sparse_kernel

SAMPLING_ROUNDS = 4
SPARE_ROWS = 24


def kernel(stack: Stack, cols: int, most: int = 64, work: float = WORK) -> Kernel | None:
    """At most `most` vectors of the kernel, or None if rounding or the work limit leaves it in doubt.

    Each vector d has |Ed| ≤ rounding(cols) |E||d| in every row.
    """
    stack, pinned = without_selections(stack, cols)
    if pinned.all():
        return Kernel(np.zeros((cols, 0)))
    for part, rows in stack:
        if rows is None and part.rows > 64 and (order := _difference_order(part)) > 1:
            return _on_polynomials([other for other in stack if other[0] is not part], pinned, part, order, most, work)
    if len(stack) == 1 and _difference_order(stack[0][0]) == 1:
        return _on_runs(*stack[0], pinned, most)
    free = np.flatnonzero(~pinned)
    found = _on_columns(stack, free, most, work)
    if found is None:
        return None
    basis = np.zeros((cols, found.basis.shape[1]))
    basis[free] = found.basis
    return Kernel(basis, found.is_complete)


def without_selections(stack: Stack, cols: int) -> tuple[Stack, Mask]:
    """The maps that are no selections, and the columns that the selections pin."""
    pinned = np.zeros(cols, dtype=bool)
    rest = [(part, rows) for part, rows in _joined(stack) if _height(part, rows) and not _pin(part, rows, pinned)]
    return rest, pinned


def height(stack: Stack) -> int:
    return sum(_height(part, rows) for part, rows in stack)


def _joined(stack: Stack) -> Stack:
    """Each map once, with all its rows that count."""
    joined: dict[LinearMap, Indices | None] = {}
    for part, rows in stack:
        earlier = joined.setdefault(part, rows)
        if earlier is not rows:
            joined[part] = None if earlier is None or rows is None else _union(earlier, rows, part.rows)
    return list(joined.items())


def _union(first: Indices, second: Indices, count: int) -> Indices:
    return np.flatnonzero(np.bincount(np.concatenate([first, second]), minlength=count))


def _height(part: LinearMap, rows: Indices | None) -> int:
    return part.rows if rows is None else len(rows)


def _pin(part: LinearMap, rows: Indices | None, pinned: Mask) -> bool:
    """Mark the columns of a selection, if the map is one."""
    if (stencil := part.stencil) and len(stencil.taps) == 1:
        piece = part.pieces[0]
        chosen = slice(None) if rows is None else rows
        counts = np.not_equal(pick(piece.scale, chosen) * stencil.taps[0], 0)
        pinned[piece.span][chosen] = True if counts.all() else pinned[piece.span][chosen] | counts
        return True
    if part.nnz != part.rows or part.selection is None:
        return False
    pinned[part.selection[0][slice(None) if rows is None else rows]] = True
    return True


def _on_columns(stack: Stack, free: Indices, most: int, work: float) -> Kernel | None:
    width, count = len(free), height(stack)
    if count == 0:
        return Kernel(coordinates(width, most), width <= most)
    if any(_is_settled_alone(part, rows, free, work) for part, rows in stack):
        return Kernel(np.zeros((width, 0)))
    entries = sum(_height(part, rows) * part.nnz / part.rows for part, rows in stack)
    dense_height = sum(_height(part, rows) for part, rows in stack if part.is_dense)
    if count * width <= SMALL:
        return dense_kernel(stacked(stack, free, as_dense=True), most, np.inf)
    if dense_height >= width or (count >= 8 * width and width**2 <= entries):
        return _by_sampling(stack, free, most, work)
    if 3 * dense_height > count:
        fits = 4.0 * count * width * min(count, width) <= work
        return dense_kernel(stacked(stack, free, as_dense=True), most, work) if fits else None
    return sparse_kernel(stacked(stack, free, as_dense=False), most, work)


def _is_settled_alone(part: LinearMap, rows: Indices | None, free: Indices, work: float) -> bool:
    """Whether a Gram matrix that the solver has formed shows full rank, or else the first rows of dense data do."""
    width, total = len(free), _height(part, rows)
    if total < width:
        return False
    for piece in part.pieces:
        if piece.start <= free[0] and free[-1] < piece.span.stop and not has_zero(piece.scale):
            if rows is None and (gram := known_gram(piece.block)) is not None:
                places = free - piece.start
                return clearly_definite(gram.copy() if width == len(gram) else gram[np.ix_(places, places)], total)
            part = LinearMap(part.rows, part.cols, [Piece(piece.start, piece.block)])
    count = min(total, width + width // 64 + SPARE_ROWS)
    if not _is_plain(part) or float(count) * width * width > work:
        return False
    matrix = restricted(*leading(part, rows, count), free)
    with np.errstate(all="ignore"):
        # Sorted data may leave columns empty in these rows, which a sum shows cheaply.
        return bool((np.arange(1.0, count + 1) ** 0.5 @ matrix).all()) and clearly_independent(matrix)


def _is_plain(part: LinearMap) -> bool:
    return part.is_dense and all(isinstance(piece.block, Stored) for piece in part.pieces)


def leading(part: LinearMap, rows: Indices | None, count: int) -> tuple[LinearMap, Indices | None]:
    """The first of these rows. A run of dense rows is read in place."""
    if rows is not None or count >= part.rows:
        return part, None if rows is None else rows[:count]
    if not _is_plain(part):
        return part, np.arange(count)
    run = slice(count)
    pieces = [Piece(piece.start, Stored(piece.block.stored[run]), pick(piece.scale, run)) for piece in part.pieces]
    return LinearMap(count, part.cols, pieces), None


def _difference_order(part: LinearMap) -> int:
    """k if the map takes k-th differences for a k from 1 to 4; otherwise 0."""
    if part.stencil is None or not np.all(part.pieces[0].scale):
        return 0
    taps = part.stencil.taps
    order = len(taps) - 1
    matches = taps[0] and all(tap == taps[0] * (-1) ** k * comb(order, k) for k, tap in enumerate(taps))
    return order if matches and order <= 4 else 0


def _on_runs(differences: LinearMap, rows: Indices | None, pinned: Mask, most: int) -> Kernel:
    """First differences merge neighbours into runs, and one pinned column pins its run."""
    start, opens = differences.pieces[0].start, np.ones(len(pinned), dtype=bool)
    opens[start + 1 :][slice(differences.rows) if rows is None else rows] = False
    starts = np.flatnonzero(opens)
    free = ~np.logical_or.reduceat(pinned, starts)
    lengths = np.append(starts[1:], len(pinned)) - starts
    values = coordinates(int(free.sum()), most)
    basis = np.zeros((len(pinned), values.shape[1]))
    basis[np.repeat(free, lengths)] = np.repeat(values, lengths[free], axis=0)
    return Kernel(basis, len(values) <= most)


def _on_polynomials(
    stack: Stack, pinned: Mask, differences: LinearMap, order: int, most: int, work: float
) -> Kernel | None:
    span, cols = differences.pieces[0].span, differences.cols
    powers = np.vander(np.arange(span.stop - span.start, dtype=float) - (span.stop - span.start) // 2, order)
    expansion = sp.block_diag([sp.eye_array(span.start), sp.coo_array(powers), sp.eye_array(cols - span.stop)], "csr")
    reduced = [(LinearMap.of(product(restricted(*part, np.arange(cols)), expansion)), None) for part in stack]
    found = kernel([*reduced, (LinearMap.of(expansion), np.flatnonzero(pinned))], expansion.shape[1], most, work)
    return found and Kernel(product(expansion, found.basis), found.is_complete)


def _by_sampling(stack: Stack, free: Indices, most: int, work: float) -> Kernel | None:
    """The kernel of a few rows of tall data, then of those and the rows that its vectors fail, and so on."""
    width = len(free)
    count = width + width // 8 + SPARE_ROWS
    if float(count) * width * width > work:
        return None
    sample = [(part, _spaced(np.arange(part.rows) if rows is None else rows, count)) for part, rows in stack]
    dense_parts = [part for part in sample if part[0].is_dense]
    if dense_parts and len(dense_parts) < len(sample) and clearly_independent(stacked(dense_parts, free, True)):
        return Kernel(np.zeros((width, 0)))
    matrix = stacked(sample, free, as_dense=True)
    for _ in range(SAMPLING_ROUNDS):
        found = dense_kernel(matrix, most, work)
        if found is None:
            break
        if found.is_zero:
            return found
        failing = [(part, _spaced(_failing_rows(part, rows, free, found), 4 * count)) for part, rows in stack]
        if not any(len(rows) for _, rows in failing):
            return found
        matrix = np.vstack([matrix, stacked(failing, free, as_dense=True)])
    if not dense_parts:
        return sparse_kernel(stacked(stack, free, as_dense=False), most, work)
    return dense_kernel(stacked(stack, free, True), most, work) if height(stack) * width * width <= work else None


def _spaced(rows: Indices, count: int) -> Indices:
    """At most `count` of the rows, spread out; golden-ratio steps fall in with no period of the data."""
    if len(rows) <= count:
        return rows
    if len(rows) <= 4 * count:
        return rows[np.arange(count) * len(rows) // count]
    return rows[np.sort((np.arange(count) * 0.6180339887498949 % 1 * len(rows)).astype(np.intp))]


def _failing_rows(part: LinearMap, rows: Indices | None, free: Indices, found: Kernel) -> Indices:
    d = np.zeros(part.cols)
    d[free] = found.generic()
    fails = ~still_rows(part, d)
    return np.flatnonzero(fails) if rows is None else rows[fails[rows]]


def stacked(stack: Stack, columns: Indices, as_dense: bool) -> Matrix:
    parts = [restricted(part, rows, columns) for part, rows in stack]
    if as_dense:
        return dense(parts[0]) if len(parts) == 1 else np.vstack([dense(part) for part in parts])
    matrix = sp.csc_array(parts[0], copy=True) if len(parts) == 1 else sp.vstack([sp.csr_array(p) for p in parts])
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def restricted(part: LinearMap, rows: Indices | None, columns: Indices) -> Matrix:
    """The entries in these rows and increasing columns, dense or sparse. The caller must not change them."""
    count = _height(part, rows)
    ends = [columns.searchsorted((piece.start, piece.span.stop)).tolist() for piece in part.pieces]
    blocks = [
        (first, _piece_entries(piece, rows, columns[first:last] - piece.start))
        for piece, (first, last) in zip(part.pieces, ends, strict=True)
        if first < last
    ]
    if len(blocks) == 1 and blocks[0][1].shape[1] == len(columns):
        return blocks[0][1]
    if part.is_dense or count * len(columns) <= SMALL:
        matrix = np.zeros((count, len(columns)))
        for first, block in blocks:
            matrix[:, first : first + block.shape[1]] = dense(block)
        return matrix
    pieces = [Piece(first, Stored(block)) for first, block in blocks]
    return LinearMap(count, len(columns), pieces).sparse


def _piece_entries(piece: Piece, rows: Indices | None, columns: Indices) -> Matrix:
    return scale_rows(piece.block.entries(rows, columns), piece.scale if rows is None else pick(piece.scale, rows))
