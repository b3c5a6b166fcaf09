"""The protocol that every backend follows, ours or a plugin's."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ..form.form import Form
from ..solvers.composite import Solution
from ..solvers.control import Control

Run = Callable[[Control, Solution | None], Solution]
"""Solves the form. The second argument is the solution of a nearby problem of the same size, to start from."""


@dataclass(frozen=True)
class Offer:
    """A backend can take the form."""

    cost: float
    """Predicted seconds on one core; only ratios matter. With `inf` the backend runs only when it is forced."""
    reason: str
    """The structure that it found, as in "a smooth loss with a separable penalty"."""
    run: Run


@dataclass(frozen=True)
class Refusal:
    reason: str
    """What stands in the way, as in "tv(f) is not separable"."""


class Backend(ABC):
    name: ClassVar[str]
    options: ClassVar[frozenset[str]] = frozenset()
    """The keywords of `solve` that it reads from `Control.options`."""

    @abstractmethod
    def offer(self, form: Form) -> Offer | Refusal:
        """Decide from the structure alone. Most solves ask every backend, so this takes microseconds."""
