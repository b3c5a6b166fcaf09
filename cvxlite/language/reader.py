"""Builds the model of a script for the data at hand, in as many passes as its open shapes need."""

from pathlib import Path
from typing import Any

from ..errors import Error
from ..expression import Constant, Variable
from ..expression.node import Shape
from ..model import Goal, Model
from .expressions import Expressions
from .inference import Open
from .products import plain
from .scope import Declarations, Scope
from .tree import Node

GOALS: dict[str, Goal] = {"MINIMIZE": "minimize", "MAXIMIZE": "maximize", "FIND": "find"}


def read_model(script: Node, values: dict[str, Any], folder: Path | None = None) -> Model:
    scope = Scope(Declarations(script), values, folder)
    shapes: dict[str, Shape] = {}
    while (model := _model(reader := Expressions(scope, shapes))) is None:
        shapes |= reader.clues.shapes()
    scope.check_unused()
    if isinstance(values.get("loss"), str) and not reader.calls.calls_loss:
        raise Error(f"the loss {values['loss']} was chosen, but the model never calls loss(u, y)")
    return model


def _model(reader: Expressions) -> Model | None:
    """None if a shape is still open."""
    declared, names = reader.scope.declarations, reader.names
    for kind, item in declared.names.values():
        if kind != "data":
            reader.read(item, {})
    goal = declared.goal
    keyword, *parts = goal.parts
    for name in parts if goal.kind == "find" else ():
        found = reader.read(Node("name", (name,), name.start, name.end, goal.text), {})
        if not isinstance(found, Variable | Open):
            raise goal.error(f"find names a variable, and {name.word} is not one", name)
    objective = Constant(0) if goal.kind == "find" else reader.clues.settled(reader.read(parts[0], {}))
    constraints = tuple(reader.read(node, {}) for node in declared.constraints)
    if reader.clues.seen:
        return None
    variables = tuple(names.resolved[name] for name in (*declared.of_kind("var"), *names.undeclared))
    lets = {name: plain(names.resolved[name]) for name in declared.of_kind("let")}
    return Model(GOALS[keyword.kind], plain(objective), constraints, variables, lets, frozenset(names.known.structural))
