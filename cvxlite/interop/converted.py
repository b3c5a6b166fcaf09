"""A CVXPY problem as one of ours, and its result by CVXPY's variables and constraints."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error, NotConvexError
from ..expression.values import Data
from ..model import Goal, Model, substitute
from ..pipeline import certificate_without_convexity
from ..problem import Problem
from ..result import Result
from .constraints import Converted, as_value
from .layout import Node, kind_of
from .translator import Translator, held_data, parameter_value, unused

if TYPE_CHECKING:
    from ..analysis.path import Path
    from ..analysis.validation import CrossValidation


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvertedModel(Model):
    translator: Translator = field(repr=False)
    places: Mapping[int, tuple[int, Converted]] = field(repr=False)
    """By the id of a CVXPY constraint, its position among ours."""


def _name_in(model: Model, key: Any) -> Any:
    """Our name for a variable or a parameter of CVXPY; any other key as it is."""
    assert isinstance(model, ConvertedModel)
    return model.translator.names.get(key.id, str(key)) if hasattr(key, "is_dcp") else key


class Duals(dict[Any, Any]):
    """Multipliers by label. A CVXPY constraint serves as a key too, and gives what its `dual_value` would be."""

    def __init__(self, by_label: Mapping[str, Any], model: ConvertedModel) -> None:
        super().__init__(by_label)
        self._places, self._labels = model.places, list(by_label)

    def __missing__(self, key: Any) -> Any:
        if not hasattr(key, "dual_value"):
            raise KeyError(key)
        if key.id not in self._places:
            raise Error(f"{key} is not a constraint of this problem")
        if not self._labels:
            raise Error("there is no solution, so there are no multipliers")
        position, converted = self._places[key.id]
        if converted.dual is None:
            raise Error(f"the multipliers of {kind_of(key)} are not recovered")
        return converted.dual(self[self._labels[position]])


class ConvertedResult(Result):
    @property
    def _model(self) -> ConvertedModel:
        assert isinstance(self.problem.model, ConvertedModel)
        return self.problem.model

    @cached_property
    def duals(self) -> Duals:
        return Duals(super().duals, self._model)

    def __getitem__(self, key: Any) -> Any:
        """Also the value of a CVXPY variable or expression, in its shape."""
        if not hasattr(key, "is_dcp"):
            return super().__getitem__(key)
        if hasattr(key, "dual_value"):
            raise Error(f"{key} is a constraint: read its multipliers from result.duals")
        node = self._model.translator.reading(key)
        current = substitute([node], self.problem.parameters)[node]
        return as_value(np.asarray(super().__getitem__(current)), key.shape)

    def ranges(self, name: Any) -> tuple[Any, Any]:
        return super().ranges(_name_in(self._model, name))


class ConvertedProblem(Problem):
    def attempt(self, *args: Any, **keywords: Any) -> ConvertedResult:
        result = super().attempt(*args, **keywords)
        return ConvertedResult(self, result.finding, result.seconds)

    def path(self, name: Any, *args: Any, **keywords: Any) -> Path:
        """Also over a CVXPY parameter."""
        return super().path(_name_in(self.model, name), *args, **keywords)

    def cross_validate(self, name: Any, *args: Any, **keywords: Any) -> CrossValidation:
        """Also of a CVXPY parameter."""
        return super().cross_validate(_name_in(self.model, name), *args, **keywords)

    if TYPE_CHECKING:

        def solve(self, *args: Any, **keywords: Any) -> ConvertedResult: ...


def from_cvxpy(problem: Any) -> ConvertedProblem:
    """A `cvxpy.Problem` with its structure kept. Parameters keep their names, and are read as they are now."""
    if not all(hasattr(problem, part) for part in ("objective", "constraints", "is_dcp")):
        raise Error(f"from_cvxpy takes a cvxpy.Problem, not a {type(problem).__name__}")
    names: dict[int, str] = {}
    values: dict[str, Data] = {}
    taken: set[str] = set()
    for leaf in (*problem.parameters(), *problem.variables()):
        taken.add(names.setdefault(leaf.id, unused(leaf.name(), taken)))
        if leaf.is_constant():
            # CVXPY does not copy a parameter's array, and its users change such arrays freely.
            value = parameter_value(leaf)
            values[names[leaf.id]] = held_data(value.copy() if np.ndim(value) else value, names[leaf.id])
    converted = ConvertedProblem(partial(_model, problem, names), values)
    if converted.convex.verdict != "yes" and not problem.is_dcp() and problem.is_dqcp():
        reason = f"it is quasiconvex by CVXPY's rules, and such problems do not convert; {converted.convex.reason}"
        raise NotConvexError(certificate_without_convexity(replace(converted.convex, reason=reason)))
    return converted


def _model(problem: Node, names: Mapping[int, str], values: Mapping[str, Any]) -> ConvertedModel:
    to = Translator(problem, names, {name: held_data(value, name) for name, value in values.items()})
    objective = to.expression(problem.objective.expr)
    places: dict[int, tuple[int, Converted]] = {}

    def add(constraints: list[Node]) -> None:
        # The list may grow as it is read, since an atom in a constraint can hold others.
        for constraint in constraints:
            if constraint.id not in places:
                places[constraint.id] = len(places), to.constraint(constraint)

    add(problem.constraints)
    add(to.implied)
    add([rule for variable, _ in to.variables for rule in variable.domain])
    goal: Goal = "maximize" if problem.objective.NAME == "maximize" else "minimize"
    constraints = (*(converted.constraint for _, converted in places.values()), *to.symmetries)
    variables = tuple(ours for _, ours in sorted(to.variables, key=lambda pair: pair[0].id))
    return ConvertedModel(
        goal, objective, constraints, variables, {}, frozenset(to.peeked), translator=to, places=places
    )
