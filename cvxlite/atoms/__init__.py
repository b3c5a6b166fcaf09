"""The functions of the language: what an atom declares, the registry, and the built-in library."""

from . import library
from .base import Atom, Entrywise
from .registry import FUNCTIONS, Call, function

__all__ = ["FUNCTIONS", "Atom", "Call", "Entrywise", "function", "library"]
