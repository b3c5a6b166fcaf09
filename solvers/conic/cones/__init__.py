"""The cones of the standard form, batched by kind behind the contract of `base.py`."""

from .base import Cones, Scaling
from .linear import NonnegativeCones, ZeroCones
from .nonsymmetric import ExponentialCones, PowerCones, TripleCones
from .second_order import SecondOrderCones
from .semidefinite import SemidefiniteCones

__all__ = [
    "Cones",
    "ExponentialCones",
    "NonnegativeCones",
    "PowerCones",
    "Scaling",
    "SecondOrderCones",
    "SemidefiniteCones",
    "TripleCones",
    "ZeroCones",
]
