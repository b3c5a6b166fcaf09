"""Full rank where groups of variables can only move along their rays, as the active groups of a group lasso do.

A direction has group g equal to t_g r_g + w_g, where the unit ray r_g is known to an angle, so ‖w_g‖ ≤ 2 angle |t_g|.
With each group's columns of E scaled to length one in all, Ed = 0 gives ‖ERt‖ ≤ 2 angle √groups ‖t‖. A least
singular value of ER above that leaves t = 0. This tests one column for each group, in place of all of them.
"""

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, Matrix
from ..functions.hulls import Hull, Rays
from ..maps import LinearMap
from .base import Stack
from .dense import clearly_independent
from .stack import SPARE_ROWS, height, leading, stacked, without_selections

FEWEST_COLUMNS = 64
"""With fewer, the whole kernel is as cheap."""
FEW_STEPS = 1e7
"""Up to here a dense product takes less time than building a sparse matrix."""


def holds_rays(stack: Stack, part: LinearMap, hull: Hull, angle: float, work: float) -> bool:
    """Whether only zero is in the stack's kernel and keeps the argument under `part` within this angle of the hull."""
    if not isinstance(hull, Rays) or len(hull.rows) < FEWEST_COLUMNS or part.selection is None:
        return False
    columns, coefficients = part.selection[0][hull.rows], part.selection[1][hull.rows]
    stack, pinned = without_selections(stack, part.cols)
    free, rows = np.flatnonzero(~pinned), height(stack)
    if pinned[columns].any() or np.bincount(columns).max() > 1:
        return False
    # Any other free variable is a group of its own.
    places, count = np.searchsorted(free, columns), len(free) - len(columns) + len(hull.sizes)
    is_dense = any(linear.is_dense for linear, _ in stack)
    if rows < count or float(count) ** 2 * (count + rows * is_dense) > work:
        return False
    groups, units, rays = np.full(len(free), -1), np.ones(len(free)), np.ones(len(free))
    groups[places] = np.repeat(np.arange(len(hull.sizes)), hull.sizes)
    groups[groups < 0] = np.arange(len(hull.sizes), count)
    units[places], rays[places] = hull.units / coefficients, hull.through / hull.units
    few = 2 * count + SPARE_ROWS
    tries = [[leading(*some, few) for some in stack], stack] if is_dense and rows > 2 * few else [stack]
    matrices = (_along_rays(stacked(some, free, is_dense), groups, units, rays) for some in tries)
    return any(clearly_independent(matrix, 4 * angle**2 * count) for matrix in matrices)


def _along_rays(matrix: Matrix, groups: Indices, units: Array, rays: Array) -> Matrix:
    """ER, for E with each group's columns of length one in all."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.bincount(groups, (matrix * matrix).sum(axis=0) * units**2) * np.bincount(groups, rays**2))
        weights, shape = units * rays / lengths[groups], (len(groups), len(lengths))
        if isinstance(matrix, np.ndarray) and matrix.size * shape[1] <= FEW_STEPS:
            along = np.zeros(shape)
            along[np.arange(len(groups)), groups] = weights
            return matrix @ along
        return matrix @ sp.csr_array((weights, groups, np.arange(len(groups) + 1)), shape)
