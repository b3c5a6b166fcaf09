"""CVXPY's arithmetic and its affine atoms."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..atoms import affine
from ..expression import Expr
from ..expression.operators import Add, Concatenate, Index, is_negation
from .layout import Node, broadcast, flat, gathered, group_places, grouped, joined, kind_of, numbered, scattered, shaped

if TYPE_CHECKING:
    from .translator import Rule, Translator


def _add(to: Translator, node: Node, *args: Expr) -> Expr:
    terms = to.entrywise(node.args, node.shape)
    negated = list(map(is_negation, terms))
    plain = [term.args[0] if minus else term for term, minus in zip(terms, negated, strict=True)]
    return Add(plain, tuple(-1.0 if minus else 1.0 for minus in negated))


def _matrix_product(to: Translator, node: Node, left: Expr, right: Expr) -> Expr:
    if not (left.shape and right.shape):
        return left * right
    shapes = [arg.shape for arg in node.args]
    if max(map(len, shapes)) <= 2:
        return left @ right
    # A batch of products: the pairs of factors of each entry, summed.
    rows, columns = np.atleast_2d(numbered(shapes[0])), numbered(shapes[1] if len(shapes[1]) > 1 else (*shapes[1], 1))
    first, second = np.broadcast_arrays(rows[..., :, None, :], columns.mT[..., None, :, :])
    inner = first.shape[-1]
    return affine.sum_(gathered(left, first.reshape(-1, inner)) * gathered(right, second.reshape(-1, inner)), axis=1)


def _rearranged(to: Translator, node: Node, *args: Expr) -> Expr:
    """An atom that only moves entries shows where they go when it is run on their numbers."""
    firsts = np.cumsum([0, *(arg.size for arg in args)])
    places = node.numeric([numbered(arg.shape, first) for arg, first in zip(node.args, firsts, strict=False)])
    return gathered(joined(args) if len(args) > 1 else args[0], np.reshape(places, node.shape))


def _index(to: Translator, node: Node, arg: Expr) -> Expr:
    """Plain subscripts stay as they are, which keeps data sparse and differences recognisable."""
    key = node.get_data()[-1]
    parts = key if isinstance(key, tuple) else (key,)
    is_plain = all(isinstance(part, int | np.integer | slice) for part in parts)
    return Index(arg, key) if is_plain and node.args[0].ndim <= 2 else _rearranged(to, node, arg)


def _transpose(to: Translator, node: Node, arg: Expr) -> Expr:
    return arg.T if node.ndim == 2 and node.axes is None else _rearranged(to, node, arg)


def _reshape(to: Translator, node: Node, arg: Expr) -> Expr:
    if node.order == "C":
        return arg
    return shaped(arg.T, node.shape[::-1]).T if max(node.ndim, node.args[0].ndim) <= 2 else _rearranged(to, node, arg)


def _stack(to: Translator, node: Node, *args: Expr) -> Expr:
    ranks = {arg.ndim for arg in node.args}
    if ranks == {2}:
        return Concatenate(args, int(kind_of(node) == "Hstack"))
    return joined(args) if max(ranks) < 2 else _rearranged(to, node, *args)


def _sum(to: Translator, node: Node, arg: Expr) -> Expr:
    values, axis = grouped(arg, node.args[0].shape, node.axis)
    return affine.sum_(values, axis=axis)


def _trace(to: Translator, node: Node, arg: Expr) -> Expr:
    if node.args[0].ndim == 2:
        return affine.trace(arg)
    diagonals = np.linalg.diagonal(numbered(node.args[0].shape))
    return affine.sum_(gathered(arg, diagonals.reshape(node.size, -1)), axis=1)


def _diagonal_matrix(to: Translator, node: Node, arg: Expr) -> Expr:
    if node.k == 0:
        return affine.diag(flat(arg))
    return scattered(arg, np.diagonal(numbered(node.shape), node.k), node.shape)


def running(function: Rule) -> Rule:
    """The rule of an atom that accumulates along an axis, from our function of an expression and `axis`."""

    def rule(to: Translator, node: Node, arg: Expr) -> Expr:
        shape = node.args[0].shape
        if node.axis is None or len(shape) < 2:
            return function(flat(arg))
        if len(shape) == 2:
            return function(arg, axis=int(node.axis))
        places = group_places(shape, node.axis)
        return gathered(function(gathered(arg, places), axis=1), np.argsort(places, axis=None))

    return rule


def _multiply(to: Translator, node: Node, *args: Expr) -> Expr:
    left, right = to.entrywise(node.args, node.shape)
    return left * right


def _divide(to: Translator, node: Node, *args: Expr) -> Expr:
    left, right = to.entrywise(node.args, node.shape)
    return left / right


_PROMISES = ("psd_wrap", "nsd_wrap", "symmetric_wrap", "hermitian_wrap", "skew_symmetric_wrap", "nonneg_wrap")

RULES: dict[str, Rule] = {
    "AddExpression": _add,
    "NegExpression": lambda to, node, arg: -arg,
    "MulExpression": _matrix_product,
    "multiply": _multiply,
    "DivExpression": _divide,
    "index": _index,
    "transpose": _transpose,
    "reshape": _reshape,
    "Hstack": _stack,
    "Vstack": _stack,
    "Sum": _sum,
    "Trace": _trace,
    "cumsum": running(affine.cumsum),
    "diag_vec": _diagonal_matrix,
    "kron": lambda to, node, left, right: affine.kron(left, right),
    "imag": lambda to, node, arg: 0 * arg,
    **dict.fromkeys(("conv", "convolve"), lambda to, node, left, right: affine.conv(flat(left), flat(right))),
    **dict.fromkeys(("Promote", "broadcast_to"), lambda to, node, arg: broadcast(arg, node.args[0].shape, node.shape)),
    **dict.fromkeys(("special_index", "Concatenate", "diag_mat", "upper_tri"), _rearranged),
    # What a wrapper promises is checked on the numbers instead.
    **dict.fromkeys((*_PROMISES, "nonpos_wrap", "real", "conj"), lambda to, node, arg: arg),
}
