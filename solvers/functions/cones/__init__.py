"""Indicators of the curved cones, one kind to a file. Duals lie in the polar cone."""

from .base import Blocks, Cone, Triples
from .exponential import Exponential
from .power import Power
from .second_order import SecondOrder
from .semidefinite import Semidefinite

__all__ = ["Blocks", "Cone", "Exponential", "Power", "SecondOrder", "Semidefinite", "Triples"]
