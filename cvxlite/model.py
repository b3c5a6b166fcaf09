"""A model as its author wrote it: a goal, constraints and the names in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import is_
from typing import Any, Literal

from .atoms import Call
from .errors import Error
from .expression import Constraint, Expr, Parameter, Variable, postorder
from .expression.node import describe_shape
from .expression.operators import Reshape
from .expression.values import Data

Goal = Literal["minimize", "maximize", "find"]


@dataclass(frozen=True, eq=False)
class Model:
    goal: Goal
    objective: Expr
    constraints: tuple[Constraint, ...] = ()
    variables: tuple[Variable, ...] = ()
    """Those that were declared. Lowering adds any others that occur."""
    lets: Mapping[str, Expr] = field(default_factory=dict)
    structural: frozenset[str] = frozenset()
    """Names whose values fixed a size or an index, so that the model must be read again when they change."""
    row_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By label, for the constraints of a problem file that names its rows."""

    def __post_init__(self) -> None:
        if self.objective.size != 1:
            shape = describe_shape(self.objective.shape)
            raise Error(f"the objective must be a scalar, but {self.objective} is {shape}: wrap it in sum()")
        if self.objective.shape:
            object.__setattr__(self, "objective", Reshape(self.objective, ()))
        labels: set[str] = set()
        for constraint in self.constraints:
            if self.goal != "find" and ("<" in constraint.relations or ">" in constraint.relations):
                raise Error(f"{constraint}: only a find model can have a strict relation; write <= or >=")
            if constraint.label in labels:
                raise Error(f"two constraints have the label {constraint.label}")
            if constraint.label is not None:
                labels.add(constraint.label)

    def __getstate__(self) -> tuple[list[Expr], dict[str, Any]]:
        """Operands go first, so that pickle need not recurse down a long sum."""
        return postorder([*self.roots, *self.lets.values()], children=written_operands), vars(self)

    def __setstate__(self, state: tuple[list[Expr], dict[str, Any]]) -> None:
        vars(self).update(state[1])

    @property
    def roots(self) -> list[Expr]:
        return [self.objective, *(side for constraint in self.constraints for side in constraint.sides)]

    def labels(self) -> list[str]:
        """Each constraint's label, or else its text."""
        taken = {constraint.label: 1 for constraint in self.constraints if constraint.label is not None}
        labels = []
        for constraint in self.constraints:
            if (label := constraint.label) is None:
                text = constraint.text or str(constraint)
                taken[text] = taken.get(text, 0) + 1
                label = text if taken[text] == 1 else f"{text} ({taken[text]})"
            labels.append(label)
        return labels

    def substituted(self, values: Mapping[str, Data]) -> "Model":
        """The model with other data under these names, which may have other shapes."""
        fresh = substitute([*self.roots, *self.lets.values()], values)
        constraints = tuple(old.between([fresh[side] for side in old.sides]) for old in self.constraints)
        lets = {name: fresh[node] for name, node in self.lets.items()}
        return replace(self, objective=fresh[self.objective], constraints=constraints, lets=lets)


def substitute(roots: Sequence[Expr], values: Mapping[str, Data]) -> dict[Expr, Expr]:
    """Each written node with other data under these names. Functions are called again, since sizes may differ."""
    fresh: dict[Expr, Expr] = {}
    for node in postorder(roots, children=written_operands):
        old = written_operands(node)
        new = [fresh[operand] for operand in old]
        if isinstance(node, Parameter) and node.name in values:
            fresh[node] = Parameter(values[node.name], node.name)
        elif all(map(is_, old, new)):
            fresh[node] = node
        else:
            fresh[node] = node.with_operands(new) if isinstance(node, Call) else node.rebuilt(new)
    return fresh


def written_operands(node: Expr) -> Sequence[Expr]:
    """The arguments that the user wrote, rather than what a function stands for."""
    return node.operands if isinstance(node, Call) else node.args
