"""How operands of different shapes meet."""

from collections.abc import Sequence

import numpy as np

from ...errors import Error
from ...solvers.arrays import Entries
from ..node import Expr, Shape, describe_shape
from .layout import Reshape


def conform(operands: Sequence[Expr], verb: str) -> tuple[tuple[Expr, ...], Shape]:
    """The operands in one shape. Only scalars broadcast, and one-column data serves as a vector."""
    shapes = {operand.shape for operand in operands} - {()}
    if len(shapes) < 2:
        return tuple(operands), shapes.pop() if shapes else ()
    leader = max(operands, key=lambda operand: (operand.size, not operand.is_constant, -operand.ndim))
    return tuple(_fitted(operand, leader, verb) for operand in operands), leader.shape


def _fitted(operand: Expr, leader: Expr, verb: str) -> Expr:
    if operand.shape in ((), leader.shape):
        return operand
    if operand.size == 1 and (leader.size == 1 or (operand.is_constant and operand.ndim == 2)):
        return Reshape(operand, ())
    if operand.size == leader.size and operand.ndim != leader.ndim and 1 in operand.shape + leader.shape:
        return Reshape(operand, leader.shape)
    raise Error(
        f"cannot {verb} {leader}, {describe_shape(leader.shape)}, and {operand}, {describe_shape(operand.shape)}:"
        f" the shapes differ, and only scalars broadcast{_advice(operand, leader, verb)}"
    )


def _advice(vector: Expr, matrix: Expr, verb: str) -> str:
    if (vector.ndim, matrix.ndim) != (1, 2) or vector.size not in matrix.shape:
        return ""
    if verb == "multiply" and vector.size == matrix.shape[1]:
        return ". The matrix product is @"
    if verb == "multiply":
        return ". Products group from the left, so bracket a matrix product; diag(v) @ M scales the rows of M"
    rows, columns = matrix.shape
    if vector.size == columns:
        return f". To repeat a vector v as rows, write ones({rows}, 1) @ reshape(v, 1, {columns})"
    return f". To repeat a vector v as columns, write reshape(v, {rows}, 1) @ ones(1, {columns})"


def as_vector(node: Expr) -> Expr:
    """A matrix with one column or one row as a vector; anything else as it is."""
    return Reshape(node, (node.size,)) if node.ndim == 2 and 1 in node.shape else node


def summed_for(arg: Expr, node: Expr, weights: Entries) -> Entries:
    """The adjoint of broadcasting."""
    if arg.size == node.size:
        return weights
    return float(weights.sum()) if isinstance(weights, np.ndarray) else weights * node.size
