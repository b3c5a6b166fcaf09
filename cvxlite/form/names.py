"""What tables bring with them: column names for the coefficients, and pandas indexes that must agree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..atoms.checks import Checked
from ..atoms.data import Learnt
from ..atoms.matrices import QuadForm
from ..errors import Error
from ..expression import Constant, Expr, Variable
from ..expression.evaluation import Evaluator
from ..expression.operators import Concatenate, Divide, Index, MatMul, Multiply, Reshape, Transpose
from .template import Template

Labels = tuple[str, ...]


def coefficient_labels(template: Template, evaluator: Evaluator) -> dict[Expr, Labels]:
    """For each variable that a matrix with named columns multiplies, those names."""
    if not any(evaluator.data(leaf).labels for leaf in template.leaves):
        return {}
    columns: dict[Expr, Labels] = {}
    labels: dict[Expr, Labels] = {}
    for node in template.nodes:
        if node.is_constant:
            if (names := _column_labels(node, columns, evaluator)) is not None:
                columns[node] = names
        elif isinstance(node, MatMul | QuadForm):
            matrix, variable = node.args[:2] if isinstance(node, MatMul) else (node.args[1].args[0], node.args[0])
            if isinstance(variable, Variable) and len(columns.get(matrix, ())) == variable.shape[0]:
                labels.setdefault(variable, columns[matrix])
    return labels


def _column_labels(node: Expr, known: dict[Expr, Labels], evaluator: Evaluator) -> Labels | None:
    if isinstance(node, Constant):
        return evaluator.data(node).labels
    if not any(arg in known for arg in node.args):
        return None
    if isinstance(node, Concatenate) and node.axis == 1:
        names = [name for arg in node.args for name in known.get(arg, [""] * arg.shape[1])]
        return tuple(name or str(position) for position, name in enumerate(names))
    first = next(known[arg] for arg in node.args if arg in known)
    if isinstance(node, Index) and node.ndim == 2 and len(node.index) == 2:
        return tuple(np.array(first)[node.index[1]].ravel().tolist())
    keeps = isinstance(node, Learnt | Checked | Multiply | Divide | Index | Reshape) and node.ndim == 2
    return first if keeps and node.shape[1] == len(first) else None


def check_indexes(template: Template, evaluator: Evaluator) -> None:
    """pandas would align rows by their index, and we pair them by position, so the two must be the same."""
    if sum(evaluator.data(leaf).index is not None for leaf in template.leaves) < 2:
        return
    owners: dict[Expr, tuple[Expr, Any]] = {}
    for node in template.nodes:
        if isinstance(node, Constant):
            if (index := evaluator.data(node).index) is not None:
                owners[node] = node, index
        elif isinstance(node, MatMul):
            left, right = node.args
            rows_of_left = left.args[0] if isinstance(left, Transpose) else left if left.ndim == 1 else None
            _agreed([rows_of_left, right] if rows_of_left is not None else [], owners)
            if left.ndim == 2 and left in owners:
                owners[node] = owners[left]
        elif not isinstance(node, Transpose | Index) and not (isinstance(node, Concatenate) and node.axis == 0):
            owner = _agreed(node.args, owners)
            if owner and node.shape[:1] == (len(owner[1]),):
                owners[node] = owner
    for link in template.links:
        _agreed([link.larger, link.smaller], owners)


def _agreed(nodes: Sequence[Expr], owners: dict[Expr, tuple[Expr, Any]]) -> tuple[Expr, Any] | None:
    indexed = [owners[node] for node in nodes if node in owners]
    for other, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise Error(
                f"{indexed[0][0]} and {other} have different pandas indexes, so their rows may not match:"
                " align them, or pass .to_numpy() to pair them by position"
            )
    return indexed[0] if indexed else None
