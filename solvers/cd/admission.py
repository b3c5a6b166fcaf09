"""Which columns join the working set after a pass over the data, and which stay."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .working_set import WorkingSet

FIRST_ADMITTED = 100
NEAR_URGE = 0.1
"""A variable whose gradient is within this share of moving it belongs in the working set."""
FULL = 0.75
"""A working set of which this share is in use grows faster."""


class Admission(NamedTuple):
    new: Indices
    kept: Indices
    """Places in the working set."""
    violators: int
    """Outside the working set, whether they are new or have to wait."""


def choose(working: WorkingSet, urges: Array, least_urge: float, is_rough: bool) -> Admission | None:
    """The worst violators, and near ones as in the strong rule: all that are near, while the point is rough.

    None if no column is wanted. The urges are overwritten.
    """
    new, kept, active, unheld, violators = _sort_out(urges, working.columns, least_urge)
    if not violators and not (is_rough and len(new)):
        return None
    scores, room = urges[new], _room(working, active) + unheld
    least = -NEAR_URGE if is_rough else -scores.max()
    if len(new) > room:
        least = max(least, np.partition(scores, -room)[-room])
    return Admission(new[(scores >= least).nonzero()[0]], kept, violators)


@kernel()
def _sort_out(urges: Array, columns: Indices, least_urge: float) -> tuple[Indices, Indices, int, int, int]:
    """The near columns outside the working set and the near places in it, and three counts.

    They are of the variables off their kinks inside and outside, and of the violators outside.
    """
    new, kept = np.empty(len(urges), np.intp), np.empty(len(columns), np.intp)
    new_count = kept_count = active = unheld = violators = 0
    for place, j in enumerate(columns):
        kept[kept_count] = place
        kept_count, active = kept_count + int(urges[j] > -NEAR_URGE), active + int(urges[j] == np.inf)
        urges[j] = -np.inf
    for j, urge in enumerate(urges):
        new[np.uintp(new_count)] = j
        new_count += int(urge > -NEAR_URGE)
        unheld, violators = unheld + int(urge == np.inf), violators + int(urge > least_urge)
    return new[:new_count], kept[:kept_count], active, unheld, violators


def near(urges: Array, margin: float) -> Indices:
    return (urges > -min(margin, NEAR_URGE)).nonzero()[0]


def _room(working: WorkingSet, active: int) -> int:
    """How many columns may come in. Sparse ones cost little to try, and their supports tend to be large."""
    size, rows = working.size, working.rows
    least = size // 40 if working.is_dense else max(size // 16, rows // 2)
    room = max(least, active * (2 if active > FULL * len(working.columns) else 1))
    if active < rows:
        # More columns than rows fit the data exactly, which sweeps take long to undo.
        room = min(room, max(rows - active, rows // 2))
    return max(FIRST_ADMITTED, room)
