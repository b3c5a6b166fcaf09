"""Centres columns that lie far from zero, such as years or timestamps, where a free intercept can take up their means.

Such a column is nearly parallel to the intercept's, which stalls coordinate descent and costs Newton's method twice
the digits. The change of variables leaves every argument Ax + b, and so every multiplier, as it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from .arrays import Array, Indices, Mask, in_double
from .blocks import Block, Kronecker, Stored
from .composite import Composite
from .functions import Quadratic
from .maps import LinearMap, Piece

SAMPLED_ROWS = 8
FAR = 10.0
"""A column is far from zero if its sampled entries are this many times larger than their range."""

_centred_blocks: WeakKeyDictionary[Block, tuple[Stored, Array]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Centring:
    """In `problem`, each intercept stands for the original one plus its share of `shifts` times x[shifted]."""

    problem: Composite
    shifted: Indices
    shifts: Array
    intercepts: Indices
    """For each shifted variable. A matrix of coefficients has one intercept for each of its columns."""

    def forward(self, x: Array) -> Array:
        return self._moved(x, 1.0)

    def backward(self, x: Array) -> Array:
        return self._moved(x, -1.0)

    def _moved(self, x: Array, sign: float) -> Array:
        held = self.shifted < len(x)
        return x + sign * np.bincount(self.intercepts[held], self.shifts[held] * x[self.shifted[held]], len(x))

    def carried(self, mask: Mask) -> Mask:
        """These variables, and the intercepts that any of them shifts."""
        return mask | (np.bincount(self.intercepts, mask[self.shifted], len(mask)) > 0)


def centred(problem: Composite) -> Centring | None:
    maps = list(dict.fromkeys(term.map for term in problem.terms))
    if any(each.stencil and each.rows == problem.size and each.is_selection for each in maps):
        return None  # A penalty or a bound holds every variable, so no intercept is free.
    for linear_map in maps:
        if far := [piece for piece in linear_map.pieces if _is_far(_data(piece)) and not _is_kernel(piece, problem)]:
            for piece, column in _constant_columns(linear_map):
                if centring := _centring(problem, maps, far, piece, column):
                    return centring
    return None


def _data(piece: Piece) -> Block:
    return piece.block.left if isinstance(piece.block, Kronecker) else piece.block


def _width(piece: Piece) -> int:
    """The variables that each column of the data multiplies."""
    return piece.block.width if isinstance(piece.block, Kronecker) else 1


def _is_kernel(piece: Piece, problem: Composite) -> bool:
    """A kernel machine is known by one matrix in both its loss and its penalty, so that must stay as it is."""
    functions = (term.function for term in problem.terms)
    return any(isinstance(function, Quadratic) and function.matrix is _data(piece).stored for function in functions)


def _sample(block: Block) -> Array:
    return in_double(block.stored[:: max(1, block.rows // SAMPLED_ROWS)])


def _is_far(block: Block) -> bool:
    if not block.is_dense or block.rows <= 2:
        return False
    # Two rows rule out nearly every column of data that is not far.
    first, second = (sample := _sample(block))[:2]
    suspects = FAR * np.abs(first - second) < np.abs(first)
    return bool(suspects.any() and _far_columns(sample[:, suspects]).any())


def _far_columns(sample: Array) -> Mask:
    ranges = sample.max(axis=0) - sample.min(axis=0)
    return (FAR * ranges < np.abs(sample[0])) & (ranges > 0)


def _constant_columns(linear_map: LinearMap) -> Iterator[tuple[Piece, int]]:
    for piece in linear_map.pieces:
        if (data := _data(piece)).is_dense:
            sample = _sample(data)
            for column in np.flatnonzero((np.ptp(sample, axis=0) == 0) & (sample[0] != 0)).tolist():
                if np.ptp(data.stored[:, column]) == 0:
                    yield piece, column


def _ratios(linear_map: LinearMap, far: list[Piece], constant: Piece) -> list[float] | None:
    """Each far block's scale over that of the constant column, if the map has them all and in one proportion."""
    scales = {(piece.start, piece.block): piece.scale for piece in linear_map.pieces}
    if any((piece.start, piece.block) not in scales for piece in (*far, constant)):
        return None
    with np.errstate(all="ignore"):
        ratios = [np.divide(scales[piece.start, piece.block], scales[constant.start, constant.block]) for piece in far]
        return [float(np.min(ratio)) for ratio in ratios] if all(np.ptp(ratio) == 0 for ratio in ratios) else None


def _centring(
    problem: Composite, maps: list[LinearMap], far: list[Piece], constant: Piece, column: int
) -> Centring | None:
    """None unless the intercept occurs only beside the far blocks."""
    width = _width(constant)
    if any(_width(piece) != width for piece in far):
        return None
    intercepts = constant.start + column * width + np.arange(width)
    touched = [each for each in maps if abs(each.columns(intercepts)).sum()]
    first, *others = [_ratios(each, far, constant) for each in touched] or [None]
    if problem.cost[intercepts].any() or first is None or any(other != first for other in others):
        return None
    shifts, targets, blocks = np.zeros(problem.size), np.zeros(problem.size, np.intp), {}
    for piece, ratio in zip(far, first, strict=True):
        data, centres = _centred_block(_data(piece))
        blocks[piece.start] = Kronecker(data, width) if isinstance(piece.block, Kronecker) else data
        shifts[piece.span] = np.repeat(centres * ratio / float(_data(constant).stored[0, column]), width)
        targets[piece.span] = np.tile(intercepts, data.cols)
    fresh = {
        old: LinearMap(old.rows, old.cols, [replace(p, block=blocks.get(p.start, p.block)) for p in old.pieces])
        for old in touched
    }
    terms = tuple(replace(term, map=fresh.get(term.map, term.map)) for term in problem.terms)
    shifted = np.flatnonzero(shifts)
    return Centring(replace(problem, terms=terms), shifted, shifts[shifted], targets[shifted])


def _centred_block(block: Block) -> tuple[Stored, Array]:
    if block not in _centred_blocks:
        # An entry of the column, rather than its mean, makes the subtraction exact.
        sample = _sample(block)
        centres = np.sort(sample, axis=0)[len(sample) // 2] * _far_columns(sample)
        _centred_blocks[block] = Stored(block.stored - centres), centres
    return _centred_blocks[block]
