"""The kernel of a stack of linear maps: zero, spanned by checked vectors, or unknown."""

from ..products import rounding
from .base import WORK, Kernel, Stack, generic_weights
from .rays import holds_rays
from .stack import height, kernel, restricted, without_selections

__all__ = [
    "WORK",
    "Kernel",
    "Stack",
    "generic_weights",
    "height",
    "holds_rays",
    "kernel",
    "restricted",
    "rounding",
    "without_selections",
]
