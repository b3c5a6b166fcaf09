"""Infers the shapes that a model leaves open, from how its variables are used.

The reader evaluates the model with an `Open` in place of each such variable. Operations on them leave clues
here, and the reader starts again with what the clues settle.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..atoms import FUNCTIONS
from ..errors import Error
from ..expression import Expr
from ..expression.node import Shape, describe_shape
from ..expression.operators import as_vector
from .products import Row, multiply, plain

USE_AS_ARRAY = frozenset(
    {"tv", "diff", "cumsum", "norm_nuc", "sigma_max", "lambda_max", "lambda_min", "log_det", "trace"}
)
LENGTH_FROM_SECOND = frozenset({"dot", "quad_form", "matrix_frac", "group_norm"})


@dataclass(frozen=True, eq=False)
class Open:
    """A value of unknown shape. If `name` is set, it has that variable's shape, and holds no other variable."""

    name: str | None = None
    is_row: bool = False
    partner: Expr | None = None
    """The data vector that it was added to, which counts only if no other variable joins the sum."""


Value: TypeAlias = Any
"""An Expr, a Row or an Open."""


def any_open(values: Iterable[Any]) -> bool:
    return Open in map(type, values)


def shape_after(left: Value) -> Shape | None:
    """That of an open variable which `left` multiplies as a matrix or a row."""
    is_matrix = isinstance(left, Row) or (isinstance(left, Expr) and left.ndim == 2)
    return plain(left).shape[-1:] if is_matrix else None


@dataclass
class Clues:
    seen: dict[str, None] = field(default_factory=dict)
    fixed: dict[str, Shape] = field(default_factory=dict)
    partners: dict[str, Expr] = field(default_factory=dict)
    factors: dict[str, Expr] = field(default_factory=dict)
    used_as_array: set[str] = field(default_factory=set)

    def settled(self, value: Any) -> Any:
        """Called when a sum is complete."""
        if isinstance(value, Open) and value.name and value.partner is not None:
            self.partners.setdefault(value.name, value.partner)
            return Open(value.name, value.is_row)
        return value

    def added(self, operands: Sequence[Any]) -> Open:
        opens = [operand for operand in operands if isinstance(operand, Open)]
        known = [plain(operand) for operand in operands if isinstance(operand, Expr | Row)]
        if len({value.name for value in opens}) > 1 or not all(value.is_constant for value in known):
            return Open()
        arrays = [value for value in (*known, opens[0].partner) if value is not None and value.size > 1]
        return Open(opens[0].name, opens[0].is_row, arrays[0] if arrays else None)

    def multiplied(self, left: Any, operator: str, right: Any) -> Value:
        if not any_open((left, right)):
            return multiply(left, operator, right)
        left, right = self.settled(left), self.settled(right)
        unknown, other = (left, right) if isinstance(left, Open) else (right, left)
        if isinstance(other, Open) or unknown.name is None:
            return Open()
        known = plain(other)
        if not known.shape:
            return unknown if known.is_constant else Open()
        if operator in (".*", "./"):
            self.factors.setdefault(unknown.name, known)
        elif unknown is right and not unknown.is_row and (shape := shape_after(other)):
            self.fixed.setdefault(unknown.name, shape)
        elif unknown is left and unknown.is_row:
            self.fixed.setdefault(unknown.name, known.shape[:1])
        return Open()

    def indexed(self, value: Open) -> Open:
        if name := self.settled(value).name:
            self.used_as_array.add(name)
        return Open()

    def called(self, name: str, operands: Sequence[Any]) -> Open:
        group = FUNCTIONS[name].group
        if group in ("loss", "entrywise"):
            result = self.settled(self.added(operands[:2] if group == "loss" else operands))
            return result if group == "entrywise" else Open()
        first, *rest = [self.settled(operand) for operand in operands] or [None]
        if name in USE_AS_ARRAY and isinstance(first, Open):
            self.indexed(first)
        elif name in LENGTH_FROM_SECOND and rest:
            unknown, other = (rest[0], first) if name == "dot" and isinstance(rest[0], Open) else (first, rest[0])
            if isinstance(unknown, Open) and unknown.name and isinstance(other, Expr | Row) and plain(other).shape:
                shape = as_vector(plain(other)).shape
                self.fixed.setdefault(unknown.name, shape if name in ("dot", "group_norm") else shape[:1])
        return Open()

    def shapes(self) -> dict[str, Shape]:
        """The shapes that are now known. Firm clues come first, since they may uncover more."""
        if self.fixed:
            return self.fixed
        examples = self.factors | self.partners
        if arrays := {name: as_vector(examples[name]).shape for name in self.used_as_array & examples.keys()}:
            return arrays
        for name in self.seen:
            if (data := self.partners.get(name)) is not None:
                size = f"len({data})" if as_vector(data).ndim == 1 else f"rows({data}), cols({data})"
                raise Error(
                    f"{name} meets {data}, {describe_shape(data.shape)}, and could be a scalar or have that shape:"
                    f" declare var {name}[] or var {name}[{size}]"
                )
            if name in self.used_as_array:
                raise Error(f"{name} is used as a vector, but nothing fixes its length: declare var {name}[n]")
        return dict.fromkeys(self.seen, ())
