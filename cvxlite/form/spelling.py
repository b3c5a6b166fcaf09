"""Rewrites that give equivalent spellings one form. None changes a value, or a domain beyond closing it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import limits
from ..atoms.affine import Sum
from ..atoms.exponential import Entr, Exp, Log, LogSumExp, RelEntr, Softplus
from ..atoms.matrices import quadratic_form
from ..atoms.norms import Norm2
from ..atoms.piecewise import Abs, DeadZone, Max, Maximum, NormInf, Pos, PosSquare, Square
from ..atoms.powers import AbsPower, Divisor, IntegerPower, RealPower
from ..errors import Error
from ..expression import Constant, Expr
from ..expression.node import number_in
from ..expression.operators import Add, Divide, Magnitude, MatMul, Multiply, Raise, is_negation
from .logarithms import logarithm_of_exponentials

Peek = Callable[[Expr], Any]
"""The value of a constant. The model is lowered again if that value changes."""
Rule = Callable[[Any, Peek], Expr | None]


def _power(node: Raise, peek: Peek) -> Expr:
    base, exponent = node.args
    if base.is_constant:
        return Exp(Log(base) * exponent)
    if not exponent.is_constant or exponent.shape:
        raise Error(f"in {node} the exponent must be one number, or else the base must be data")
    p = float(peek(exponent))
    if not abs(p) <= limits.EXPONENT:
        raise Error(f"the exponent in {node} passes the limit of {limits.EXPONENT}")
    if p in (0, 1):
        return base if p else 0 * base + 1
    if isinstance(base, Exp):
        return Exp(p * base.args[0])
    if p == 2:
        return Square(base)
    if p > 1 and isinstance(base, Abs):
        return AbsPower(base.args[0], p)
    if p % 1:
        return RealPower(base, p)
    return AbsPower(base, p) if p > 0 and p % 2 == 0 else IntegerPower(base, p)


def _quotient(node: Divide, peek: Peek) -> Expr:
    top, bottom = node.args
    if isinstance(bottom, Exp) and not bottom.is_constant:
        return Exp(-bottom.args[0]) * top
    if top.is_constant and not bottom.is_constant and isinstance(bottom, Square | AbsPower | IntegerPower):
        p = 2.0 if isinstance(bottom, Square) else bottom.exponent
        if p > 0 and (p % 2 == 0 or isinstance(bottom, IntegerPower)):
            return IntegerPower(bottom.args[0], -p) * top
    return (1 / bottom if bottom.is_constant else IntegerPower(bottom, -1.0)) * top


def _square(node: Square, peek: Peek) -> Expr | None:
    (base,) = node.args
    if isinstance(base, Norm2):
        return Sum(Square(base.args[0]), base.axis)
    return Square(base.args[0]) if isinstance(base, Abs) else PosSquare(base.args[0]) if isinstance(base, Pos) else None


def _root(node: RealPower, peek: Peek) -> Expr | None:
    (base,) = node.args
    if node.exponent == 0.5 and isinstance(base, Square):
        return Abs(base.args[0])
    if node.exponent == 0.5 and isinstance(base, Sum) and isinstance(base.args[0], Square):
        return Norm2(base.args[0].args[0], base.axis)
    return None


def _logarithm(node: Log, peek: Peek) -> Expr | None:
    (inner,) = node.args
    if isinstance(inner, Sum) and isinstance(inner.args[0], Exp):
        return LogSumExp(inner.args[0].args[0], inner.axis)
    if isinstance(inner, Add) and inner.signs == (1.0, 1.0):
        one, other = sorted(inner.args, key=lambda arg: isinstance(arg, Exp))
        if number_in(one) == 1 and isinstance(other, Exp):
            return Softplus(other.args[0])
    if inner.is_affine:
        return None
    if (respelled := logarithm_of_exponentials(inner, peek)) is not None:
        return respelled
    if (quotient := as_quotient(inner)) and quotient[0].is_constant and np.min(peek(quotient[0])) > 0:
        return Log(quotient[0]) - Log(quotient[1])
    return None


def as_quotient(node: Expr) -> tuple[Expr, Expr] | None:
    """The numerator and the denominator that a division was rewritten from."""
    factors, core = peeled(node)
    for inverse, top in (core.args, core.args[::-1]) if isinstance(core, Multiply) else [(core, None)]:
        if isinstance(inverse, IntegerPower) and inverse.exponent == -1:
            if top is None:
                top = factors.pop() if factors else Constant(1)
            return _scaled(factors, top), inverse.args[0]
    return None


def _deviance(weight: Expr, logarithm: Expr, peek: Peek) -> Expr | None:
    """y log(y / mu) for data y with zeros, which only 0 log 0 = 0 gives a meaning."""
    if not isinstance(logarithm, Log) or logarithm.args[0].is_affine:
        return None
    factors, core = peeled(logarithm.args[0])
    if len(factors) != 1 or factors[0] is not weight or np.min(peek(weight)) < 0:
        return None
    if isinstance(core, Exp):
        return weight * core.args[0] - Entr(weight)
    return RelEntr(weight, core.args[0]) if isinstance(core, IntegerPower) and core.exponent == -1 else None


def _entropy(x: Expr, logarithm: Expr, peek: Peek) -> Expr | None:
    """x log(x), x log(c x) for positive data c, and x (log(x) - log(y))."""
    if isinstance(logarithm, Log):
        factors, core = peeled(logarithm.args[0])
        if logarithm.args[0] is x:
            return -Entr(x)
        if core is x and all(np.min(peek(factor)) > 0 for factor in factors):
            return sum((Log(factor) * x for factor in factors), -Entr(x))
    elif isinstance(logarithm, Add) and logarithm.signs == (1.0, -1.0):
        top, bottom = logarithm.args
        if isinstance(top, Log) and isinstance(bottom, Log) and top.args[0] is x:
            return RelEntr(x, bottom.args[0])
    return None


def _divisor(node: Expr) -> Expr | None:
    is_reciprocal = type(node) is IntegerPower and node.exponent == -1 and node.args[0].is_affine
    return Divisor(node.args[0], -1.0) if is_reciprocal else None


def _perspective(x: Expr, other: Expr) -> Expr | None:
    """A square over t, and x log(x / t), which are zero where x and t both are."""
    square = x.args[0] if isinstance(x, Sum) else x
    if isinstance(square, Square) and (divisor := _divisor(other)) is not None:
        return divisor * x
    if isinstance(other, Log):
        factors, ratio = peeled(other.args[0])
        for top, inverse in (ratio.args, ratio.args[::-1]) if isinstance(ratio, Multiply) else ():
            if top is x and (divisor := _divisor(inverse)) is not None:
                return x * Log(_scaled(factors, divisor * x))
    return None


def peeled(node: Expr, scalars_only: bool = False) -> tuple[list[Expr], Expr]:
    """Constant factors, and what they multiply."""
    factors: list[Expr] = []
    while True:
        if is_negation(node):
            factor, rest = Constant(-1), node.args[0]
        elif isinstance(node, Multiply) and node.is_linear:
            factor, rest = sorted(node.args, key=lambda arg: (not arg.is_constant, arg.size))  # type: ignore[assignment]
        else:
            return factors, node
        if scalars_only and factor.shape:
            return factors, node
        factors.append(factor)
        node = rest


def _scaled(factors: list[Expr], node: Expr) -> Expr:
    for factor in factors:
        node = factor * node
    return node


def _product(node: Multiply, peek: Peek) -> Expr | None:
    if node.is_linear:
        return _deviance(*node.factors, peek)
    (left_factors, left), (right_factors, right) = map(peeled, node.args)
    factors = left_factors + right_factors
    if left is right:
        return _scaled(factors, Square(left))
    if isinstance(left, Exp) and isinstance(right, Exp):
        return _scaled(factors, Exp(left.args[0] + right.args[0]))
    for plain, logarithm in ((left, right), (right, left)):
        if (entropy := _entropy(plain, logarithm, peek)) is not None:
            return _scaled(factors, entropy)
        if (closed := _perspective(plain, logarithm)) is not None:
            return _scaled(factors, closed)
    return _scaled(factors, left * right) if factors else None


def _matrix_product(node: MatMul, peek: Peek) -> Expr | None:
    (left_factors, left), (right_factors, right) = (peeled(arg, scalars_only=True) for arg in node.args)
    if left_factors or right_factors:
        return _scaled(left_factors + right_factors, MatMul(left, right))
    return Sum(left * right) if not node.shape and not node.is_linear else None


def _sum(node: Sum, peek: Peek) -> Expr | None:
    factors, product = peeled(node.args[0], scalars_only=True)
    if isinstance(product, Multiply) and product.ndim == 1:
        for x, image in (product.args, product.args[::-1]):
            if isinstance(image, MatMul) and image.is_linear and image.factors[1] is x and x.shape == image.shape:
                return _scaled(factors, quadratic_form(x, image.factors[0]))
    return None


def _maximum(node: Maximum, peek: Peek) -> Expr | None:
    if len(node.args) != 2:
        return None
    top, floor = sorted(node.args, key=lambda arg: arg.is_constant)
    if number_in(floor) == 0:
        return Pos(top)
    return Pos(top - floor) + floor if floor.is_constant or (top.is_affine and floor.is_affine) else None


def _positive_part(node: Pos, peek: Peek) -> Expr | None:
    (inner,) = node.args
    if isinstance(inner, Add) and len(inner.args) == 2:
        (sign, size), (other_sign, other) = sorted(
            zip(inner.signs, inner.args, strict=True), key=lambda p: p[1].is_constant
        )
        if sign > 0 and isinstance(size, Abs) and other.is_constant:
            width = -other_sign * other
            return DeadZone(size.args[0], Pos(width)) + Pos(-width)
    return None


def _relative_entropy(node: RelEntr, peek: Peek) -> Expr | None:
    x, y = node.args
    if x.is_constant and np.min(peek(x)) >= 0:
        return -Entr(x) - x * Log(y)
    return -Entr(x) - Log(y) * x if y.is_constant and np.min(peek(y)) > 0 else None


RULES: dict[type, Rule] = {
    Raise: _power,
    Divide: _quotient,
    Magnitude: lambda node, _: Abs(node.args[0]),
    Square: _square,
    RealPower: _root,
    Log: _logarithm,
    Multiply: _product,
    MatMul: _matrix_product,
    Sum: _sum,
    Maximum: _maximum,
    Pos: _positive_part,
    Max: lambda node, _: NormInf(node.args[0].args[0], node.axis) if isinstance(node.args[0], Abs) else None,
    RelEntr: _relative_entropy,
}
"""Each sees a node that depends on a variable and whose arguments are already rewritten."""
