"""Sorts the terms of a composite problem into the parts that coordinate descent treats differently."""

from dataclasses import dataclass

import numpy as np

from ..composite import Composite
from ..curvature import is_smooth
from ..functions import GroupNorm, Piecewise


@dataclass(frozen=True)
class Structure:
    """Indexes of terms."""

    coupled: list[int]
    """Smooth terms that tie variables together."""
    diagonal: list[int]
    """Smooth terms of single variables, such as a ridge."""
    kinked: list[int]
    """Polyhedral terms of single variables, such as the 1-norm and bounds."""
    grouped: list[int]


@dataclass(frozen=True)
class Obstacle:
    term: int
    reason: str
    """Follows the term's text."""


def classify(problem: Composite) -> Structure | Obstacle:
    structure = Structure([], [], [], [])
    for index, term in enumerate(problem.terms):
        function = term.function
        if is_smooth(function):
            (structure.diagonal if function.separable and term.map.is_selection else structure.coupled).append(index)
        elif not isinstance(function, Piecewise | GroupNorm) or not term.map.is_selection:
            return Obstacle(index, "is neither smooth nor separable, so coordinate descent could stall on it")
        else:
            (structure.kinked if isinstance(function, Piecewise) else structure.grouped).append(index)
    taken = np.zeros(problem.size if structure.grouped else 0, dtype=np.intp)
    for index in structure.grouped:
        selection = problem.terms[index].map.selection
        assert selection is not None
        taken += np.bincount(selection[0], minlength=problem.size)
        if taken.max() > 1:
            return Obstacle(index, "has overlapping groups, so it is not separable")
    return structure
