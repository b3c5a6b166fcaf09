"""Which built-in backend offers to solve a form soonest."""

from collections.abc import Iterator, Mapping
from math import inf

from ..form.form import Form
from . import built_in
from .base import Offer, Refusal

GENERAL_BACKEND = "barrier"
QUICK_SECONDS = 3e-4
"""An offer this low is taken at once: asking the others would cost more than any could save."""


class Answers(Mapping[str, Offer | Refusal]):
    """What each backend says. It is asked when someone first wants to know."""

    def __init__(self, form: Form) -> None:
        self._form = form
        self._known: dict[str, Offer | Refusal] = {}

    def __getitem__(self, name: str) -> Offer | Refusal:
        if name not in self._known:
            self._known[name] = built_in()[name].offer(self._form)
        return self._known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(built_in())

    def __len__(self) -> int:
        return len(built_in())

    def cheapest(self) -> str:
        costs = {}
        for name in self:
            costs[name] = getattr(self[name], "cost", inf)
            if costs[name] <= QUICK_SECONDS:
                return name
        return min(costs, key=lambda name: (costs[name], name != GENERAL_BACKEND))
