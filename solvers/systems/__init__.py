"""Newton systems, factored dense, by rows, banded or sparse, whichever is predicted to be cheapest."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..blocks import Kronecker, Stencil
from ..dense_gram import NARROW
from ..maps import LinearMap
from .banded import BandedSystem, bandwidth
from .base import Rows, Step, System
from .dense import ColumnSystem, RowSystem

__all__ = [
    "Rows",
    "Step",
    "System",
    "cholesky_seconds",
    "gram_seconds",
    "has_dense_data",
    "is_worth_estimating",
    "newton_system",
    "pass_seconds",
    "predicted_seconds",
]

SECONDS_PER_FLOP = 2e-11
SECONDS_PER_SPARSE_FLOP = 1.2e-10
SECONDS_PER_SPARSE_ENTRY = 1e-7
SPARSE_OVERHEAD = 6e-4
UNKNOWN_FILL = 3
"""The multiple of its least cost that a sparse factorisation is expected to take, before analysis."""
MOST_DENSE_ORDER = 12_000
HEAD = 32
WORTH_ESTIMATING = 2e-4
"""Seconds per Gram matrix."""


def has_dense_data(linear_map: LinearMap) -> bool:
    blocks = (piece.block for piece in linear_map.pieces)
    return linear_map.is_dense or any(isinstance(block, Kronecker) and block.left.is_dense for block in blocks)


def pass_seconds(linear_map: LinearMap, in_single: bool = False) -> float:
    """The time of a product with the map, one with its transpose, and a function of each row between them."""
    seconds, per_dense_entry = 1e-5 + 6e-9 * linear_map.rows, 2.2e-10 if in_single else 3.3e-10
    for piece in linear_map.pieces:
        block = piece.block
        if isinstance(block, Kronecker):
            # One reading of the data serves all columns.
            seconds += per_dense_entry * (block.left.nnz + block.nnz / 6) * (1 if block.left.is_dense else 10)
        else:
            seconds += (per_dense_entry if linear_map.is_dense else 2.5e-9) * block.nnz
    return seconds


def gram_seconds(linear_map: LinearMap, sample: float | None = None) -> float:
    """The time to form one weighted Gram matrix, or to estimate it as `add_gram` does."""
    seconds = 0.0
    for piece in linear_map.pieces:
        block, copies = piece.block, 1.0
        if isinstance(block, Kronecker):
            copies, block = block.width * (block.width + 1) / 2, block.left
        row_length = block.nnz / max(block.rows, 1)
        per_product = SECONDS_PER_FLOP / (2 if row_length <= NARROW else 1) if block.is_dense else 1e-9
        per_entry = 7e-10 + row_length * per_product
        if block.is_dense and sample is not None:
            per_entry = (8e-10 + row_length * SECONDS_PER_FLOP / 4) * min(sample / max(block.rows, 1), 1)
        seconds += copies * block.nnz * (5e-9 if isinstance(block, Stencil) else per_entry)
    return seconds


def is_worth_estimating(linear_map: LinearMap) -> bool:
    """Whether the map's Gram matrix is costly, and quicker to form in single precision."""
    is_tall = 2 * linear_map.rows >= linear_map.cols
    return is_tall and has_dense_data(linear_map) and gram_seconds(linear_map) > WORTH_ESTIMATING


def cholesky_seconds(order: int) -> float:
    return 2e-5 + 2e-9 * order**2 + SECONDS_PER_FLOP * order**3 / 2 if order <= MOST_DENSE_ORDER else float("inf")


def _direct_choices(rows: Sequence[Rows], size: int, general: Sequence[LinearMap]) -> dict[type[System], float]:
    """Seconds per factorisation of the systems whose cost needs no analysis."""
    changing = sum(gram_seconds(block.map) * (0.08 if block.role == "constant" else 1) for block in rows)
    choices: dict[type[System], float] = {ColumnSystem: cholesky_seconds(size) + changing}
    if any(block.coupled for block in rows):
        return choices
    height, entries = sum(part.rows for part in general), sum(part.nnz for part in general)
    if 0 < 2 * height < size:
        per_product = SECONDS_PER_FLOP if any(part.is_dense for part in general) else 1e-9
        choices[RowSystem] = 1e-4 + cholesky_seconds(height) + entries * (5e-9 + per_product * entries / size)
    return choices


def _sparse_floor(rows: Sequence[Rows], general: Sequence[LinearMap], size: int) -> float:
    entries = size + sum(part.nnz for part in general) + sum(block.pattern.size for block in rows if block.coupled)
    return SPARSE_OVERHEAD + SECONDS_PER_SPARSE_ENTRY * entries


def _banded_seconds(general: Sequence[LinearMap], size: int, width: int) -> float:
    return 4e-5 + (size + sum(part.rows for part in general)) * (1e-8 + 5e-9 * width + 5e-10 * width**2)


def predicted_seconds(rows: Sequence[Rows], size: int) -> float:
    """The time of one factorisation, from shapes alone."""
    general = [block.map for block in rows if block.map.nnz > block.map.rows]
    seconds = min(_direct_choices(rows, size, general).values())
    if all(part.stencil for part in general) and not any(block.coupled for block in rows):
        return min(seconds, _banded_seconds(general, size, max(map(bandwidth, general), default=0)))
    # Graphs and grids have little fill. Rows of three or more scattered entries soon make a factor dense.
    scattered = sum(part.rows for part in general if part.nnz > 2 * part.rows and not part.stencil)
    filled = SECONDS_PER_FLOP * (min(scattered, size) / 2) ** 3
    return min(seconds, UNKNOWN_FILL * _sparse_floor(rows, general, size) + filled)


def newton_system(rows: Sequence[Rows], column_units: Array) -> System:
    """`column_units` holds a typical curvature of each variable."""
    size = len(column_units)
    general = [block.map for block in rows if block.coupled or block.map.selection is None]
    choices = _direct_choices(rows, size, general)
    if not any(block.coupled or block.map.is_dense for block in rows):
        # A few rows of scattered data rule a band out, and spare a pass over all of it.
        heads = (part.take(np.arange(HEAD)) for part in general if part.rows > 100 * HEAD and not part.stencil)
        if _banded_seconds(general, size, max(map(bandwidth, heads), default=0)) < min(choices.values()):
            choices[BandedSystem] = _banded_seconds(general, size, max(map(bandwidth, general), default=0))
    best = min(choices, key=choices.__getitem__)
    floor = _sparse_floor(rows, general, size)
    if choices[best] > floor:
        from .sparse import SparseSystem

        system = SparseSystem(rows, column_units)
        system.seconds = floor + SECONDS_PER_SPARSE_FLOP * system.analysis.flops
        if system.seconds < choices[best]:
            return system
    chosen = best(rows, column_units)
    chosen.seconds = choices[best]
    return chosen
