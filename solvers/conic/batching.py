"""Which batch of the interior-point method stands for each kind of cone. A new kind registers with `batch_of`."""

from functools import singledispatch
from typing import Any

import numpy as np

from ..functions import Exponential, Function, Piecewise, Power, SecondOrder, Semidefinite
from .cones import Cones, ExponentialCones, PowerCones, SecondOrderCones, SemidefiniteCones

Kind = tuple[int, int | str]
EQUALITIES: Kind = (0, 0)
INEQUALITIES: Kind = (1, 0)


def kind_of(cone: Function) -> Kind:
    """A key that is equal within a batch, and sorts batches as the standard form has them."""
    if isinstance(cone, Piecewise):
        return EQUALITIES if cone.is_equality else INEQUALITIES
    if isinstance(cone, Semidefinite):
        return 4, cone.order
    return (2, 0) if isinstance(cone, SecondOrder) else (3, type(cone).__name__)


@singledispatch
def batch_of(first: Function, *others: Any) -> Cones:
    """One batch for these cones, which are of one kind."""
    raise NotImplementedError(f"{type(first).__name__} has registered no batch")


@batch_of.register(SecondOrder)
def _(*cones: SecondOrder) -> Cones:
    rotated = np.concatenate([np.full(len(cone.sizes), cone.rotated) for cone in cones])
    return SecondOrderCones(np.concatenate([cone.sizes for cone in cones]), rotated)


@batch_of.register(Exponential)
def _(*cones: Exponential) -> Cones:
    return ExponentialCones(sum(cone.count for cone in cones))


@batch_of.register(Power)
def _(*cones: Power) -> Cones:
    return PowerCones(np.concatenate([cone.alphas for cone in cones]))


@batch_of.register(Semidefinite)
def _(*cones: Semidefinite) -> Cones:
    return SemidefiniteCones(cones[0].order, len(cones))
