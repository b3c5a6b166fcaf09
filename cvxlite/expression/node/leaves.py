"""Variables, data and named expressions."""

from collections.abc import Sequence
from itertools import count
from types import GeneratorType
from typing import Any, Never

import numpy as np

from ...errors import Error
from .. import operators
from ..values import Data, as_data, dense_if_sparse
from . import constraints
from .base import Expr, Operand, Show
from .shapes import as_shape, describe_shape

_serials = count(1)


class Variable(Expr):
    """An unknown: `Variable()` is a scalar, `Variable(n)` a vector and `Variable((m, n))` a matrix."""

    def __init__(
        self,
        shape: int | Sequence[int] = (),
        name: str | None = None,
        symmetric: bool = False,
        labels: Sequence[str] | None = None,
        **attributes: Never,
    ) -> None:
        for attribute in attributes:
            raise Error(
                f"a variable takes no {attribute}=: it is real and continuous, and x >= 0 or S >> 0 is a constraint"
            )
        self.serial = next(_serials)
        self.name = _name_or_numbered(name, "var", self.serial)
        super().__init__((), as_shape(shape, self.name))
        if symmetric and (self.ndim != 2 or self.shape[0] != self.shape[1]):
            raise Error(f"{self.name} is {describe_shape(self.shape)}, but only a square matrix can be symmetric")
        if labels is not None and self.shape[:1] != (len(labels),):
            raise Error(f"{self.name} is {describe_shape(self.shape)}, but has {len(labels)} labels")
        self.symmetric, self.is_constant = symmetric, False
        self.labels = None if labels is None else tuple(map(str, labels))

    def spelled(self, show: Show) -> str:
        return self.name


class Constant(Expr):
    """Data without a name."""

    def __init__(self, value: Any, description: str = "an array in the model") -> None:
        self.data: Data = as_data(value, description)
        super().__init__((), self.data.shape)

    def spelled(self, show: Show) -> str:
        if self.size > 6:
            return f"<{'×'.join(map(str, self.shape))} data>"
        words = np.vectorize(lambda number: f"{number:.12g}")(dense_if_sparse(self.data.value))
        return str(words.tolist()).replace("'", "")


class Parameter(Constant):
    """Data with a name, by which `with_values` and `path` change it."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self.name = _name_or_numbered(name, "param", next(_serials))
        super().__init__(value, self.name)

    def spelled(self, show: Show) -> str:
        return self.name


class Alias(Expr):
    """An expression under the name that a `let` gave it."""

    takes_sparse = True

    def __init__(self, arg: Expr, name: str) -> None:
        super().__init__((arg,), arg.shape)
        self.name = name
        self.options = (name,)

    def evaluate(self, *values: Any) -> Any:
        return values[0]

    def spelled(self, show: Show) -> str:
        return self.name


def _name_or_numbered(name: str | None, stem: str, serial: int) -> str:
    if name is not None and not (isinstance(name, str) and name):
        raise Error(f"a name is text, not {name!r}: write Variable((m, n), name) or Parameter(value, name)")
    return name or f"{stem}{serial}"


def as_expr(value: Operand) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, GeneratorType):
        value = list(value)
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object and value.ndim):
        rows = [row if isinstance(row, list | tuple | np.ndarray) else [row] for row in value]
        if any(isinstance(item, Expr) for row in rows for item in row):
            return operators.literal([as_expr(item) for item in value])
    if isinstance(value, constraints.Constraint):
        raise Error(f"{value} is a constraint, where an expression is needed")
    if hasattr(value, "is_dcp"):
        raise Error(f"{value} is an expression of CVXPY: convert its whole problem with cl.from_cvxpy")
    if isinstance(value, str):
        raise Error(f"{value!r} is text, where an expression is needed; cl.parse reads a model from text")
    return Constant(value)


def number_in(node: Expr) -> float | None:
    """The value of a literal scalar; a parameter is none, since it can change."""
    return float(node.data.value) if type(node) is Constant and not node.shape else None
