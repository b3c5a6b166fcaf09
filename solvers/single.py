"""Large dense data in single precision, whose products take half the time because they read half the memory."""

from dataclasses import replace

import numpy as np

from .arrays import Array, Matrix
from .blocks import Block, Kronecker, Stored
from .maps import LinearMap
from .skinny import skinny_product, skinny_transposed_product
from .units import Units

LEAST_ENTRIES = 200_000
WIDEST_RANGE = 1e10
"""Sizes within this factor of one leave room for squares, and for the small steps at the end."""


class _Single(Stored):
    def matvec(self, x: Array) -> Array:
        return (self.stored @ x.astype(np.float32, copy=False)).astype(x.dtype, copy=False)

    def rmatvec(self, z: Array) -> Array:
        return (z.astype(np.float32, copy=False) @ self.stored).astype(float)


class _SingleKronecker(Kronecker):
    def matvec(self, x: Array) -> Array:
        return skinny_product(self.left.stored, self._columns(x)).astype(x.dtype, copy=False).ravel()

    def rmatvec(self, z: Array) -> Array:
        return skinny_transposed_product(self.left.stored, self._columns(z)).astype(float, order="C").ravel()

    def _columns(self, vector: Array) -> Matrix:
        return vector.astype(np.float32, copy=False).reshape(-1, self.width)


def fits_single_precision(units: Units) -> bool:
    sizes = np.concatenate([[units.stake], units.variables, units.forces])
    return bool(sizes.min() > 1 / WIDEST_RANGE and sizes.max() < WIDEST_RANGE)


def in_single_precision(linear_map: LinearMap) -> LinearMap:
    """A copy that is good only for `matvec` and `rmatvec`, which it gives to about seven digits.

    Vectors may come in single precision too, and `matvec` then leaves them so.
    """
    pieces = [replace(piece, block=_rounded(piece.block)) for piece in linear_map.pieces]
    return LinearMap(linear_map.rows, linear_map.cols, pieces)


def _rounded(block: Block) -> Block:
    data = block.left if isinstance(block, Kronecker) else block
    if not data.is_dense or data.cols == 1 or block.nnz < LEAST_ENTRIES:
        return block
    single = _Single(data.stored.astype(np.float32, copy=False))
    return _SingleKronecker(single, block.width) if isinstance(block, Kronecker) else single
