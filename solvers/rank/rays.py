"""Full rank where groups of variables can only move along their rays, as the active groups of a group lasso do.

A direction has group g equal to t_g r_g + w_g, where the unit ray r_g is known to an angle, so ‖w_g‖ ≤ 2 angle |t_g|.
With each group's columns of E scaled to length one in all, Ed = 0 gives ‖ERt‖ ≤ 2 angle √groups ‖t‖. A least
singular value of ER above that leaves t = 0. This tests one column for each group, in place of all of them.
"""

import numpy as np
import scipy.sparse as sp

from ..functions.hulls import Hull, Rays
from ..maps import LinearMap
from .base import Stack
from .dense import clearly_independent
from .stack import height, stacked, without_selections

FEWEST_COLUMNS = 64
"""With fewer, the whole kernel is as cheap."""


def holds_rays(stack: Stack, part: LinearMap, hull: Hull, angle: float, work: float) -> bool:
    """Whether only zero is in the stack's kernel and keeps the argument under `part` within this angle of the hull."""
    if not isinstance(hull, Rays) or len(hull.rows) < FEWEST_COLUMNS or part.selection is None:
        return False
    columns, coefficients = part.selection[0][hull.rows], part.selection[1][hull.rows]
    stack, pinned = without_selections(stack, part.cols)
    free, rows = np.flatnonzero(~pinned), height(stack)
    if pinned[columns].any() or len(np.unique(columns)) < len(columns):
        return False
    # Any other free variable is a group of its own.
    places, count = np.searchsorted(free, columns), len(free) - len(columns) + len(hull.sizes)
    if rows < count or float(count) ** 2 * (count + rows * any(linear.is_dense for linear, _ in stack)) > work:
        return False
    groups, units, rays = np.full(len(free), -1), np.ones(len(free)), np.ones(len(free))
    groups[places] = np.repeat(np.arange(len(hull.sizes)), hull.sizes)
    groups[groups < 0] = np.arange(len(hull.sizes), count)
    units[places], rays[places] = hull.units / coefficients, hull.through / hull.units
    matrix = stacked(stack, free, as_dense=any(linear.is_dense for linear, _ in stack))
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.bincount(groups, (matrix * matrix).sum(axis=0) * units**2) * np.bincount(groups, rays**2))
        along = sp.csr_array((units * rays / lengths[groups], groups, np.arange(len(free) + 1)), (len(free), count))
    return clearly_independent(matrix @ along, 4 * angle**2 * count)
