"""The closed convex functions that a composite problem sums. Every atom reduces to these."""

from .base import Builder, Differentiable, Function
from .cones import Blocks, Cone, Exponential, Power, SecondOrder, Semidefinite, Triples
from .curves import Curve, Exp, NegLog, PowerCurve, Softplus, XLogX
from .norms import GroupNorm, NegLogDet, NuclearNorm
from .piecewise import Piecewise
from .smooth import LogSumExp, Quadratic, Smooth

__all__ = [
    "Blocks",
    "Builder",
    "Cone",
    "Curve",
    "Differentiable",
    "Exp",
    "Exponential",
    "Function",
    "GroupNorm",
    "LogSumExp",
    "NegLog",
    "NegLogDet",
    "NuclearNorm",
    "Piecewise",
    "Power",
    "PowerCurve",
    "Quadratic",
    "SecondOrder",
    "Semidefinite",
    "Smooth",
    "Softplus",
    "Triples",
    "XLogX",
]
