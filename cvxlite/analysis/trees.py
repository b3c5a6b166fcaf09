"""Rewriting the trees of a model that is already bound."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import is_

import numpy as np

from ..atoms import Call
from ..expression import Constant, Constraint, Expr, Parameter, postorder
from ..expression.evaluation import Evaluator
from ..expression.node import Alias, Membership
from ..form.binding import Binding
from ..form.template import lower
from ..model import Model, written_operands
from ..problem import Problem


def rebuilt(node: Expr, operands: Sequence[Expr]) -> Expr:
    """The node as the user would have written it with these operands."""
    if all(map(is_, written_operands(node), operands)):
        return node
    return node.with_operands(operands) if isinstance(node, Call) else node.rebuilt(operands)


def unaliased(node: Expr) -> Expr:
    while isinstance(node, Alias):
        node = node.args[0]
    return node


def function_name(node: Expr) -> str:
    return node.entry.name if isinstance(node, Call) else ""


def reads(roots: Sequence[Expr], name: str | None) -> bool:
    return any(isinstance(part, Parameter) and part.name == name for part in postorder(roots))


def with_sides(constraint: Constraint, change: Callable[[Expr], Expr]) -> Constraint:
    sides = [change(side) for side in constraint.sides]
    if all(map(is_, sides, constraint.sides)):
        return constraint
    if isinstance(constraint, Membership):
        return Membership(sides[0], constraint.cone, str(constraint.label))
    return Constraint(sides, constraint.relations, constraint.label, constraint.text)


def at_value(problem: Problem, name: str, value: float) -> Problem:
    """A .mat file stores a scalar as a 1×1 matrix, whose shape is kept."""
    present = problem.parameters.get(name)
    return problem.with_values(**{name: np.full(present.shape, value) if present and present.shape else float(value)})


def bound_like(problem: Problem, model: Model, evaluator: Evaluator) -> Problem:
    """A rewritten model of the problem, lowered once."""
    return type(problem)(problem.source, problem.values, Binding(lower(model, evaluator), evaluator))


def shares_memory(problem: Problem) -> bool:
    """Whether the caller could still change some of the problem's data."""
    return any(problem.binding.evaluator.data(leaf).checksum is not None for leaf in problem.binding.template.leaves)


def with_private_data(problem: Problem) -> Problem:
    """The problem on its own copies of the arrays that it shares with the caller."""
    if not shares_memory(problem):
        return problem
    model = problem.model
    fresh: dict[Expr, Expr] = {}
    for node in postorder([*model.roots, *model.lets.values()], children=written_operands):
        if not isinstance(node, Constant):
            fresh[node] = rebuilt(node, [fresh[operand] for operand in written_operands(node)])
            continue
        data = problem.binding.evaluator.data(node)
        if data.checksum is not None:
            copy = data.stored.copy("K") if hasattr(data.stored, "flags") else data.stored.copy()
            data = replace(data, stored=copy, checksum=None)
        fresh[node] = (
            node if data is node.data else Parameter(data, node.name) if isinstance(node, Parameter) else Constant(data)
        )
    private = replace(
        model,
        objective=fresh[model.objective],
        constraints=tuple(with_sides(constraint, fresh.__getitem__) for constraint in model.constraints),
        lets={name: fresh[node] for name, node in model.lets.items()},
    )
    return bound_like(problem, private, Evaluator())
