"""Products of a linear map with many vectors at once."""

import numpy as np

from ..arrays import Array
from ..maps import LinearMap


def products(linear_map: LinearMap, points: Array) -> Array:
    """Ax for each row x."""
    parts = ((piece.block.matrix @ points[:, piece.span].T).T * piece.scale for piece in linear_map.pieces)
    return sum(parts, np.zeros((len(points), linear_map.rows)))


def transposed_products(linear_map: LinearMap, duals: Array) -> Array:
    """A'z for each row z."""
    result = np.zeros((len(duals), linear_map.cols))
    for piece in linear_map.pieces:
        result[:, piece.span] = (duals * piece.scale) @ piece.block.matrix
    return result
