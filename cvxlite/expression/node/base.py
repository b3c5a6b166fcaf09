"""The node of an expression tree, and Python's operators on it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import prod
from operator import attrgetter
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ... import limits
from ...errors import Error
from .shapes import Shape, describe_shape

Operand: TypeAlias = Any
"""An expression, a number, or data: an array, a sparse matrix, a frame or a list."""
Show: TypeAlias = Callable[["Expr", int], str]
"""Prints an operand, in brackets if it binds less tightly than the given level."""

SUM, PRODUCT, POWER, ATOM = range(4)
DEEPEST_PRINTED = 24
_is_constant = attrgetter("is_constant")


class Expr:
    """A scalar, vector or matrix that depends on data and variables. Operators follow NumPy."""

    binding = ATOM
    takes_sparse = False
    options: tuple[Any, ...] = ()
    """What the constructor takes after the arguments."""

    # NumPy, SciPy and pandas then leave `data @ expression` to us.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def __init__(self, args: Sequence[Expr], shape: Shape) -> None:
        self.args = tuple(args)
        self.shape = shape
        self.size = prod(shape)
        self.is_constant: bool = all(map(_is_constant, args))
        self.is_affine: bool = self.is_constant
        if self.size > limits.ENTRIES and not self.is_constant:
            raise Error(f"an expression of shape {shape} passes the limit of {limits.ENTRIES:,} entries")

    def evaluate(self, *values: Any) -> Any:
        """The value, from those of the arguments."""
        raise NotImplementedError

    def violation(self, *values: Any) -> float:
        """How far the arguments lie outside the domain."""
        return 0.0

    def rebuilt(self, args: Sequence[Expr]) -> Expr:
        """The same operation on other arguments."""
        constructor: Callable[..., Expr] = type(self)
        return constructor(*args, *self.options)

    @property
    def key(self) -> Hashable:
        """Equal for nodes of one type that do the same to their arguments."""
        return self.options

    def spelled(self, show: Show) -> str:
        return f"{type(self).__name__.lower()}({', '.join(show(arg, SUM) for arg in self.args)})"

    def __str__(self) -> str:
        budget = iter(range(2000))

        def show_at(depth: int) -> Show:
            def show(node: Expr, level: int) -> str:
                if node.args and (depth > DEEPEST_PRINTED or next(budget, None) is None):
                    return "…"
                text = node.spelled(show_at(depth + 1))
                return f"({text})" if node.binding < level else text

            return show

        return show_at(0)(self, SUM)

    def __repr__(self) -> str:
        return f"<{describe_shape(self.shape)}: {self}>"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> Expr:
        return operators.Transpose(self) if self.ndim == 2 else self

    @property
    def value(self) -> NoReturn:
        raise Error(f"an expression holds no value: write result = problem.solve(), and read result[{self}]")

    @value.setter
    def value(self, _: Any) -> NoReturn:
        raise Error(f"{self} cannot be changed: problem.with_values(name=value) gives a problem with other parameters")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        # SciPy's operators make way only for what converts to one object. Elsewhere, as in X.dot(x) or np.mean(x),
        # that object would count as a scalar, and give a wrong model.
        caller = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        if caller == "pandas":
            raise Error(f"pandas does not hand its @ over to {self}: write cl.Constant(frame) @ {self}")
        if self.shape and caller != "scipy":
            raise Error(f"NumPy's functions cannot take {self}: write @, and cvxlite's functions such as cl.mean")
        boxed = np.empty((), dtype=object)
        boxed[()] = self
        return boxed

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self} is a scalar and has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Expr]:
        return (self[position] for position in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise Error(f"{self} has no truth value")

    def __getitem__(self, key: Any) -> Expr:
        return operators.Index(self, key)

    def __neg__(self) -> Expr:
        return operators.Add((self,), (-1.0,))

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return operators.Magnitude(self)

    def __add__(self, other: Operand) -> Expr:
        return operators.Add((self, leaves.as_expr(other)), (1.0, 1.0))

    def __radd__(self, other: Operand) -> Expr:
        return self if type(other) is int and other == 0 else leaves.as_expr(other) + self

    def __sub__(self, other: Operand) -> Expr:
        return operators.Add((self, leaves.as_expr(other)), (1.0, -1.0))

    def __rsub__(self, other: Operand) -> Expr:
        return leaves.as_expr(other) - self

    def __mul__(self, other: Operand) -> Expr:
        return operators.Multiply(self, leaves.as_expr(other))

    def __rmul__(self, other: Operand) -> Expr:
        return operators.Multiply(leaves.as_expr(other), self)

    def __truediv__(self, other: Operand) -> Expr:
        return operators.Divide(self, leaves.as_expr(other))

    def __rtruediv__(self, other: Operand) -> Expr:
        return operators.Divide(leaves.as_expr(other), self)

    def __matmul__(self, other: Operand) -> Expr:
        return operators.MatMul(self, leaves.as_expr(other))

    def __rmatmul__(self, other: Operand) -> Expr:
        return operators.MatMul(leaves.as_expr(other), self)

    def __pow__(self, other: Operand) -> Expr:
        return operators.Raise(self, leaves.as_expr(other))

    def __rpow__(self, other: Operand) -> Expr:
        return operators.Raise(leaves.as_expr(other), self)

    def __xor__(self, other: Operand) -> NoReturn:
        raise Error(f"Python's power is **, not ^: write ({self})**{other}")

    def __le__(self, other: Operand) -> constraints.Constraint:
        return constraints.Constraint((self, leaves.as_expr(other)), ("<=",))

    def __ge__(self, other: Operand) -> constraints.Constraint:
        return constraints.Constraint((self, leaves.as_expr(other)), (">=",))

    def __lt__(self, other: Operand) -> constraints.Constraint:
        return constraints.Constraint((self, leaves.as_expr(other)), ("<",))

    def __gt__(self, other: Operand) -> constraints.Constraint:
        return constraints.Constraint((self, leaves.as_expr(other)), (">",))

    def __eq__(self, other: Operand) -> constraints.Constraint:  # type: ignore[override]
        return constraints.Constraint((self, leaves.as_expr(other)), ("==",))

    def __ne__(self, other: Operand) -> NoReturn:
        raise Error("!= is not a convex constraint")

    def __rshift__(self, other: Operand) -> constraints.Constraint:
        return constraints.Constraint((self, leaves.as_expr(other)), (">>",))

    def __lshift__(self, other: Operand) -> constraints.Constraint:
        return constraints.Constraint((self, leaves.as_expr(other)), ("<<",))

    __rlshift__, __rrshift__ = __rshift__, __lshift__
    __hash__ = object.__hash__


from .. import operators  # noqa: E402  What the methods build are nodes too, so they need the class above.
from . import constraints, leaves  # noqa: E402
