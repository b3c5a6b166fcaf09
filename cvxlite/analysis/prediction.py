"""The loss's prediction argument on new rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..data import Table
from ..errors import Error, did_you_mean
from ..expression import Constant, Expr, Parameter, postorder
from ..expression.evaluation import Evaluator
from ..expression.node import describe_shape
from ..expression.operators import MatMul, Reshape
from ..expression.values import Data, as_data, dense_if_sparse
from ..form.form import Point
from ..language.scope import Frame, prepared
from ..model import written_operands
from ..problem import Problem
from .learning import applied, is_row_by_row, is_statistic
from .observations import SIZES, find_prediction
from .trees import function_name, rebuilt


def predict(problem: Problem, point: Point, values: Mapping[str, Any]) -> Any:
    """The prediction of these variables, with the named data replaced; with none, the fitted values."""
    evaluator = problem.binding.evaluator
    prediction = find_prediction(problem.model, evaluator)
    nodes = postorder([prediction], children=_row_operands)
    leaves = [node for node in nodes if isinstance(node, Constant) and node.shape]
    fresh: dict[Expr, Expr] = {}
    for name, value in values.items():
        for leaf in _leaves_named(name, leaves):
            fresh[leaf] = Constant(_new_data(problem, name, leaf, value))
    rows = {new.shape[0] for old, new in fresh.items() if old.shape[:1] == prediction.shape[:1]}
    try:
        for node in nodes:
            if node not in fresh:
                fresh[node] = _on_new_rows(node, fresh, prediction.shape[:1], min(rows, default=None))
    except Error as error:
        raise Error(f"{prediction} needs the same new rows in all its data: {error}") from None
    if any(isinstance(node, Constant) and evaluator.data(node).was_changed for node in postorder([fresh[prediction]])):
        problem.check_unchanged()
    # The problem's own evaluator would keep every new array alive.
    scratch, root = Evaluator(evaluator.overrides, dict(evaluator.known)), fresh[prediction]
    value = np.array(dense_if_sparse(scratch.at([root], point)[0][root]))
    return value if value.ndim else float(value)


def _row_operands(node: Expr) -> Sequence[Expr]:
    """The operands that new rows reach. Statistics, and coefficients such as X'a, stay those of the training rows."""
    if is_statistic(node) or function_name(node) in (*SIZES, "sum"):
        return () if node.is_constant else written_operands(node)
    is_design = isinstance(node, MatMul) and node.args[0].is_constant and node.args[0].ndim == 2
    return written_operands(node)[:1] if is_design or is_row_by_row(node) else written_operands(node)


def _on_new_rows(node: Expr, fresh: Mapping[Expr, Expr], old_rows: tuple[int, ...], rows: int | None) -> Expr:
    if function_name(node) in ("ones", "zeros") and node.shape[:1] == old_rows and rows:
        return Constant(np.full((rows, *node.shape[1:]), float(function_name(node) == "ones")))
    operands, reached = written_operands(node), [fresh[operand] for operand in _row_operands(node)]
    if is_row_by_row(node):
        return applied(node, reached[0], operands[0])
    if isinstance(node, Reshape) and reached[0].size != node.size and node.shape[:1] == old_rows and rows:
        return Reshape(reached[0], (rows, *node.shape[1:]))
    return rebuilt(node, [*reached, *operands[len(reached) :]])


def _leaves_named(name: str, leaves: list[Constant]) -> list[Constant]:
    """The array of this name, or the columns of this table. In Python, a lone matrix needs no name."""
    names = {leaf: _table_name(leaf.name) for leaf in leaves if isinstance(leaf, Parameter)}
    if found := [leaf for leaf in names if names[leaf] == name]:
        return list(found)
    unnamed = [leaf for leaf in leaves if leaf not in names and leaf.ndim == 2]
    if name == "X" and len(unnamed) == 1:
        return unnamed
    known = list(dict.fromkeys(names.values()))
    offer = f"it reads {', '.join(known)}" if known else "name its data with cl.Parameter(array, name=...)"
    raise Error(f"the prediction does not read {name}; {offer}.{did_you_mean(name, known)}")


def _table_name(leaf_name: str) -> str:
    return leaf_name.partition("[")[0].partition(".")[0]


def _new_data(problem: Problem, name: str, leaf: Constant, value: Any) -> Data:
    """Tables are matched by column name, and their text is coded as in training."""
    old, new, trained = problem.binding.evaluator.data(leaf), prepared(value, name), problem.values.get(name)
    suffix = leaf.name[len(name) :] if isinstance(leaf, Parameter) else ""
    if isinstance(new, Frame):
        table, columns = new.table, None
        if not isinstance(table, Table):
            raise Error(f"the new {name} is a Dask frame, which is never gathered silently: pass {name}.compute()")
        if isinstance(trained, Frame) and isinstance(trained.table, Table):
            table = table.with_levels_of(trained.table)
            columns = (
                suffix[2:-2].split('", "') if suffix[:1] == "[" else [suffix[1:]] if suffix else trained.table.names
            )
        elif old.labels:
            columns = list(dict.fromkeys(label if label in table else label.partition("[")[0] for label in old.labels))
        matrix, labels = table.design(columns)
        if old.labels and labels != old.labels:
            raise Error(f"the new {name} makes the columns {', '.join(labels)}, not {', '.join(old.labels)}")
        new = as_data(matrix[:, 0] if leaf.ndim == 1 and len(labels) == 1 else matrix, name)
    elif suffix:
        raise Error(f"the model reads {leaf}, so the new {name} must be a table with named columns")
    if len(new.shape) == 1 and leaf.ndim == 2 and leaf.shape[1] in (1, new.shape[0]):
        new = as_data(new.value.reshape(-1, leaf.shape[1]), name)
    if not new.shape or new.shape[1:] != leaf.shape[1:]:
        raise Error(f"the new {name} is {describe_shape(new.shape)}, but in training {describe_shape(leaf.shape)}")
    if not new.is_moderate:
        raise Error(f"the new {name} has an entry that is infinite or too large")
    return new
