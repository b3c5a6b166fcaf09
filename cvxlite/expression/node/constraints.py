"""Relations between expressions."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import NoReturn

from ...errors import Error
from ...solvers.functions import Cone
from .. import operators
from . import leaves
from .base import Expr
from .shapes import describe_shape


class Constraint:
    """A chain of relations, such as lower <= x <= upper."""

    def __init__(
        self, sides: Sequence[Expr], relations: Sequence[str], label: str | None = None, text: str = ""
    ) -> None:
        self.sides, self.shape = operators.conform(sides, "compare")
        self.relations, self.label, self.text = tuple(relations), label, text
        if ">>" in relations or "<<" in relations:
            self._check_semidefinite()

    def _check_semidefinite(self) -> None:
        if len(self.shape) != 2 or self.shape[0] != self.shape[1]:
            raise Error(f"the semidefinite order compares square matrices, not {describe_shape(self.shape)}")
        for side in self.sides:
            if not side.shape and self.shape != (1, 1) and leaves.number_in(side) != 0:
                raise Error(f"{side} is a scalar in a matrix inequality: write {side}*eye({self.shape[0]})")

    def labelled(self, label: str) -> Constraint:
        twin = copy(self)
        twin.label = label
        return twin

    def between(self, sides: Sequence[Expr]) -> Constraint:
        """The same relations between other expressions."""
        twin = copy(self)
        Constraint.__init__(twin, sides, self.relations, self.label, self.text)
        return twin

    def __str__(self) -> str:
        links = (f" {relation} {side}" for relation, side in zip(self.relations, self.sides[1:], strict=True))
        return f"{self.sides[0]}{''.join(links)}"

    def __repr__(self) -> str:
        return f"<constraint: {self}>"

    def __bool__(self) -> NoReturn:
        raise Error(
            f"{self} has no truth value. Python cannot chain constraints: write a <= x and x <= b as two."
            " For Python's max and min, write cl.maximum and cl.minimum"
        )


class Membership(Constraint):
    """A vector lies in a cone, as problem files state it."""

    def __init__(self, vector: Expr, cone: Cone, label: str) -> None:
        super().__init__((vector, leaves.Constant(0)), ("in",), label)
        self.cone = cone

    def __str__(self) -> str:
        return f"{self.sides[0]} in {type(self.cone).__name__} cones"
