"""The ways to make a problem: from text, from a file, or from Python expressions."""

import sys
from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from .atoms.matrices import quad_form
from .data.lazy import LazyTable, is_lazy_frame
from .errors import Error, within_memory
from .expression import Constant, Constraint, Expr, Operand, Variable, as_expr, postorder
from .expression.evaluation import Evaluator
from .expression.node import Membership
from .expression.values import Data, as_data
from .form.binding import Binding
from .form.template import lower
from .language.scope import Frame
from .model import Goal, Model
from .problem import Problem, Source
from .solvers.functions import Cone, Piecewise

Constraints = Constraint | Iterable[Constraint] | Mapping[str, Constraint]


def parse(text: str, /, **values: Any) -> Problem:
    """A model in the .cvx language, with its data and parameters by name."""
    return _from_text(text, values, None)


def load(path: str | PathLike[str], /, **values: Any) -> Problem:
    """A .cvx file. The data files that it names are found beside it."""
    from .language.syntax import read_file

    return _from_text(read_file(path), values, Path(path).parent)


def _from_text(text: str, values: dict[str, Any], folder: Path | None) -> Problem:
    from .language.reader import read_model
    from .language.syntax import read_script

    return make_problem(partial(read_model, read_script(text), folder=folder), values)


@within_memory()
def make_problem(source: Source, values: dict[str, Any]) -> Problem:
    """A problem in memory, or one on Dask if the model reads a Dask collection."""
    if "dask" not in sys.modules:
        return Problem(source, values)
    values = {name: Frame(LazyTable(value, name)) if is_lazy_frame(value) else value for name, value in values.items()}
    model = source(values)
    if any(isinstance(node, Constant) and node.data.is_remote for node in postorder(model.roots)):
        from .distributed.problem import DistributedProblem

        return DistributedProblem(source, values, model)
    evaluator = Evaluator()
    return Problem(source, values, Binding(lower(model, evaluator), evaluator))


@within_memory()
def read(path: str | PathLike[str]) -> Problem:
    """An MPS, QPS, SDPA sparse or CBF file, gzipped or not. Its variable is x."""
    from .formats import read_program

    program = read_program(path)
    x = Variable(program.size, "x", labels=program.names)
    objective = Constant(program.cost) @ x + program.constant
    if program.P is not None:
        objective += quad_form(x, program.P) / 2
    constraints: list[Constraint] = []
    for block in program.constraints:
        rows = Constant(block.matrix) @ x + block.offset
        if isinstance(block.cone, Cone):
            constraints.append(Membership(rows, block.cone, block.label))
        else:
            is_equality = isinstance(block.cone, Piecewise) and block.cone.is_equality
            constraints.append((rows == 0 if is_equality else rows >= 0).labelled(block.label))
    goal: Goal = "maximize" if program.maximize else "minimize"
    row_names = {block.label: block.row_names for block in program.constraints}
    return make_problem(partial(_with_data, Model(goal, objective, tuple(constraints), row_names=row_names)), {})


def minimize(objective: Operand, constraints: Constraints = ()) -> Problem:
    """Constraints are a list, or a dictionary by label."""
    return _embedded("minimize", as_expr(objective), constraints)


def maximize(objective: Operand, constraints: Constraints = ()) -> Problem:
    """Constraints are a list, or a dictionary by label."""
    return _embedded("maximize", as_expr(objective), constraints)


def find(variables: Variable | Iterable[Variable], constraints: Constraints = ()) -> Problem:
    """Any feasible point. The strict relations > and < are allowed."""
    sought = tuple(variables) if isinstance(variables, Iterable) and not isinstance(variables, Expr) else (variables,)
    if not all(isinstance(variable, Variable) for variable in sought):
        raise Error("find takes a variable, or a list of variables, and then the constraints")
    return _embedded("find", Constant(0), constraints, sought)


def _embedded(goal: Goal, objective: Expr, given: Constraints, variables: tuple[Variable, ...] = ()) -> Problem:
    labelled = given.items() if isinstance(given, Mapping) else ((None, item) for item in _listed(given))
    constraints = []
    for label, constraint in labelled:
        if not isinstance(constraint, Constraint):
            raise Error(f"a constraint is a relation between expressions, such as x >= 0, not {constraint!r}")
        constraints.append(constraint if label is None else constraint.labelled(str(label)))
    return make_problem(partial(_with_data, Model(goal, objective, tuple(constraints), variables)), {})


def _with_data(model: Model, values: dict[str, Any]) -> Model:
    return model.substituted({name: _data(value, name) for name, value in values.items()}) if values else model


def _listed(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, Expr) else [given]


def _data(value: Any, name: str) -> Data:
    return as_data(value.table, name, index=value.index) if isinstance(value, Frame) else as_data(value, name)
