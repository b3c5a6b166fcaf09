"""Whether the solution is unique and the objective strictly convex, and the range of each variable."""

from .intervals import ranges
from .settle import settle_uniqueness
from .strictness import settle_strict_convexity
from .structure import is_rank_dear, uniqueness_by_structure
from .words import STRICTNESS_UNTESTED

__all__ = [
    "STRICTNESS_UNTESTED",
    "is_rank_dear",
    "ranges",
    "settle_strict_convexity",
    "settle_uniqueness",
    "uniqueness_by_structure",
]
