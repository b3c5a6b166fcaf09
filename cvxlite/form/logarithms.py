"""The logarithm of a ratio of sums of exponentials, such as log(1 - 1/(1 + exp(-u))), as softplus and log-sum-exp."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from ..atoms.affine import Sum
from ..atoms.exponential import Exp, LogSumExp, Softplus
from ..atoms.piecewise import Square
from ..atoms.powers import IntegerPower
from ..expression import Constant, Expr, postorder
from ..expression.node import Shape
from ..expression.operators import Add, Concatenate, Multiply, Reshape, without_sign
from ..expression.values import dense_if_sparse

MOST_TERMS = 32
Exponent = tuple[tuple[int, float], ...]
"""A combination of the expressions that occur under exp, each by its number."""
Series = dict[Exponent, Any]
"""Σ coefficient · exp(exponent)."""
Ratio = tuple[Series, Series]


def logarithm_of_exponentials(inner: Expr, peek: Callable[[Expr], Any]) -> Expr | None:
    """None unless every denominator, and the whole, is positive whatever the exponents are."""
    nodes = postorder([inner], children=_operands)
    if not all(node.is_constant or _operands(node) or _exponent(node) for node in nodes):
        return None
    numbers: dict[Expr, int] = {}
    ratios: dict[Expr, Ratio] = {}
    for node in nodes:
        if node.is_constant:
            ratio: Ratio = {(): dense_if_sparse(peek(node))}, {(): 1.0}
        elif exponent := _exponent(node):
            ratio = {((numbers.setdefault(exponent[0], len(numbers)), exponent[1]),): 1.0}, {(): 1.0}
        else:
            ratio = _combined(node, [ratios[arg] for arg in node.args])
        if max(map(len, ratio)) > MOST_TERMS or not _is_positive(ratio[1]):
            return None
        ratios[node] = ratio
    top, bottom = ratios[inner]
    kept = {number for exponent in (*top, *bottom) for number, _ in exponent}
    if not _is_positive(top) or any(not part.is_affine and number not in kept for part, number in numbers.items()):
        return None
    parts = _logarithm(top, list(numbers), inner.shape), _logarithm(bottom, list(numbers), inner.shape)
    result = _total([(1.0, part) for part in parts[0]] + [(-1.0, part) for part in parts[1]])
    return None if result.is_constant else _broadcast(result, inner.shape)


def _operands(node: Expr) -> Sequence[Expr]:
    inverts = isinstance(node, IntegerPower) and node.exponent in (-1, -2)
    return node.args if not node.is_constant and (inverts or isinstance(node, Add | Multiply | Square)) else ()


def _exponent(node: Expr) -> tuple[Expr, float] | None:
    if isinstance(node, Sum) and isinstance(node.args[0], Exp):
        return LogSumExp(node.args[0].args[0], node.axis), 1.0
    return without_sign(node.args[0]) if isinstance(node, Exp) else None


def _combined(node: Expr, operands: list[Ratio]) -> Ratio:
    (top, bottom), (last_top, last_bottom) = operands[0], operands[-1]
    if isinstance(node, IntegerPower):
        return (bottom, top) if node.exponent == -1 else (_product(bottom, bottom), _product(top, top))
    if not isinstance(node, Add):
        return _product(top, last_top), _product(bottom, last_bottom)
    top = {}
    for sign, (other_top, other_bottom) in zip(node.signs, operands, strict=True):
        if max(len(top), len(bottom)) > MOST_TERMS:
            break
        if _collected([*bottom.items(), *_product(other_bottom, {(): -1.0}).items()]):
            top, other_top = _product(top, other_bottom), _product(other_top, bottom)
            bottom = _product(bottom, other_bottom)
        top = _collected([*top.items(), *_product(other_top, {(): sign}).items()])
    return top, bottom


def _collected(terms: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    totals: dict[Any, Any] = {}
    for key, coefficient in terms:
        totals[key] = totals.get(key, 0.0) + coefficient
    return {key: total for key, total in totals.items() if np.any(total)}


def _product(one: Series, other: Series) -> Series:
    return _collected(
        [(tuple(sorted(_collected(a + b).items())), one[a] * other[b]) for a in one for b in other],
    )


def _is_positive(series: Series) -> bool:
    return bool(series) and all(np.all((c > 0) & np.isfinite(c)) for c in series.values())


def _logarithm(series: Series, expressions: list[Expr], shape: Shape) -> list[Expr]:
    """Parts that add up to it."""

    def linear(exponent: Exponent, coefficient: Any) -> Expr:
        offset = [] if np.all(coefficient == 1) else [(1.0, Constant(np.log(coefficient)))]
        return _total([(weight, expressions[number]) for number, weight in exponent] + offset)

    (first, scale), *rest = sorted(series.items(), key=lambda term: len(term[0]))
    parts = [linear(first, scale)] if first or np.any(scale != 1) else []
    if len(rest) == 1 and (not first or all(expressions[number].is_affine for key in series for number, _ in key)):
        (second, other_scale) = rest[0]
        difference = tuple(_collected([*second, *((number, -weight) for number, weight in first)]).items())
        return [*parts, Softplus(linear(difference, other_scale / scale))]
    if rest:
        columns = [Reshape(_broadcast(linear(*term), shape), (prod(shape), 1)) for term in series.items()]
        return [Reshape(LogSumExp(Concatenate(columns, 1), 1), shape)]
    return parts


def _total(terms: list[tuple[float, Expr]]) -> Expr:
    parts = [part if abs(weight) == 1 else abs(weight) * part for weight, part in terms]
    signs = tuple(float(np.sign(weight)) for weight, _ in terms)
    return parts[0] if signs == (1.0,) else Add(parts, signs) if parts else Constant(0)


def _broadcast(node: Expr, shape: Shape) -> Expr:
    return node if node.shape == shape else node + np.zeros(shape)
