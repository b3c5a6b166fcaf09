"""The table of functions, which the parser, the Python interface and the reference page all read."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from types import GeneratorType
from typing import Any, Literal, NamedTuple, ParamSpec

import numpy as np

from ..errors import Error
from ..expression.node import SUM, Expr, Operand, Show, as_expr

Arguments = ParamSpec("Arguments")
Group = Literal["data", "entrywise", "affine", "scalar", "loss"]


class Inputs(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    arguments: dict[str, Any]
    """Both, by the parameters' names."""


@dataclass(frozen=True)
class Entry:
    name: str
    group: Group
    build: Callable[..., Expr]
    """From expressions to an expression. Parameters annotated `Operand` take expressions; the others plain numbers."""
    signature: inspect.Signature
    example: str

    @cached_property
    def _by_position(self) -> tuple[list[str], int]:
        """The parameters that take one argument by position, and the least number of arguments."""
        parameters = self.signature.parameters.values()
        names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        return names, sum(each.default is each.empty for each in parameters)

    def bind(self, args: Sequence[Any], keywords: dict[str, Any]) -> inspect.BoundArguments:
        if self.name in ("max", "min") and len(args) > 1:
            raise Error(f"{self.name} takes one array. Write {self.name}imum(a, b) to compare two, or name the axis=")
        names, least = self._by_position
        # Signature.bind is slow enough to show in a small model's solve.
        if not keywords and least <= len(args) <= len(names):
            return inspect.BoundArguments(self.signature, OrderedDict(zip(names, args, strict=False)))
        try:
            return self.signature.bind(*args, **keywords)
        except TypeError as error:
            note = ". A loss takes the prediction u and the data y, and sums its entries" * (self.group == "loss")
            raise Error(f"{self.usage}: {error}{note}") from None

    def takes_expression(self, parameter: str) -> bool:
        return self.signature.parameters[parameter].annotation is Operand

    @property
    def usage(self) -> str:
        plain = [parameter.replace(annotation=parameter.empty) for parameter in self.signature.parameters.values()]
        return f"{self.name}{inspect.Signature(plain)}"

    def call(self, bound: inspect.BoundArguments) -> "Call":
        for name, value in bound.arguments.items():
            if not self.takes_expression(name):
                if isinstance(value, Expr):
                    raise Error(f"{name} of {self.name} must be a plain number, not the expression {value}")
                bound.arguments[name] = value.item() if isinstance(value, np.generic) else value
            elif self.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
                items = value[0] if len(value) == 1 and isinstance(value[0], list | tuple | GeneratorType) else value
                bound.arguments[name] = tuple(map(as_expr, items))
            elif value is not None or self.signature.parameters[name].default is not None:
                bound.arguments[name] = as_expr(value)
        return Call(self, Inputs(bound.args, bound.kwargs, bound.arguments))


class Call(Expr):
    """A function as the user called it. Its one argument is what the function stands for."""

    takes_sparse = True

    def __init__(self, entry: Entry, inputs: Inputs) -> None:
        body = entry.build(*inputs.args, **inputs.kwargs)
        super().__init__((body,), body.shape)
        self.entry, self.inputs = entry, inputs

    def __reduce__(self) -> tuple[Any, ...]:
        """The body may hold closures, so it is built again."""
        return _called, (_PYTHON_FUNCTIONS[self.entry.name], self.inputs.args, self.inputs.kwargs)

    @property
    def operands(self) -> list[Expr]:
        return [value for value in (*self.inputs.args, *self.inputs.kwargs.values()) if isinstance(value, Expr)]

    def with_operands(self, operands: Sequence[Expr]) -> "Call":
        fresh = iter(operands)
        args = [next(fresh) if isinstance(value, Expr) else value for value in self.inputs.args]
        named = {name: next(fresh) if isinstance(value, Expr) else value for name, value in self.inputs.kwargs.items()}
        return self.entry.call(self.entry.bind(args, named))

    def evaluate(self, *values: Any) -> Any:
        return values[0]

    def spelled(self, show: Show) -> str:
        def word(value: Any) -> str:
            return show(value, SUM) if isinstance(value, Expr) else str(value)

        words = [*map(word, self.inputs.args), *(f"{name}={word(value)}" for name, value in self.inputs.kwargs.items())]
        return f"{self.entry.name}({', '.join(words)})"


def _called(function: Callable[..., Expr], args: tuple[Any, ...], keywords: dict[str, Any]) -> Expr:
    return function(*args, **keywords)


FUNCTIONS: dict[str, Entry] = {}
_PYTHON_FUNCTIONS: dict[str, Callable[..., Expr]] = {}

REFUSED = {
    "poisson": "poisson needs its link: write poisson_log(u, y) for a log-mean u, or poisson_identity(u, y) for a mean",
    "norm0": "norm0 is not convex; norm1 is its convex relaxation",
    "rank": "rank is not convex; norm_nuc is its convex relaxation",
    "multiply": "there is no multiply: the entrywise product is a .* b in .cvx, and a * b in Python",
    "power": "there is no power: write x^p in .cvx, and x**p in Python",
    "pnorm": "there is no pnorm: write norm(x, p), or concave_norm(x, p) for p < 1",
    "ln": "there is no ln: log is the natural logarithm",
    "tr": "there is no tr: write trace",
    "det": "there is no det: log_det(S) is the concave log(det(S))",
    "inv": "there is no inv: matrix_frac(x, P) is x'P⁻¹x, tr_inv(S) the inverse's trace, and inv_pos(x) is 1/x",
    "Minimize": "there is no Minimize: write minimize, in Python as cl.minimize(objective, constraints)",
    "Maximize": "there is no Maximize: write maximize, in Python as cl.maximize(objective, constraints)",
}


def function(group: Group, example: str = "") -> Callable[[Callable[Arguments, Expr]], Callable[Arguments, Expr]]:
    """Register a function for .cvx models and for Python. A final underscore is dropped from its name.

    The shared tests run on `example`, a call in .cvx text, which by default passes each required parameter by its name.
    It may use the positive variables x[4] and u[4], the variable X[2, 3], the definite one S[3, 3], and the data y[4].
    """

    def register(build: Callable[Arguments, Expr]) -> Callable[Arguments, Expr]:
        name, signature = build.__name__.rstrip("_"), inspect.signature(build, eval_str=True)
        required = (each.name for each in signature.parameters.values() if each.default is each.empty)
        entry = Entry(name, group, build, signature, example or f"{name}({', '.join(required)})")
        if entry.name in FUNCTIONS:
            raise Error(f"there is a function {entry.name} already")
        FUNCTIONS[entry.name] = entry

        @wraps(build)
        def call(*args: Arguments.args, **keywords: Arguments.kwargs) -> Expr:
            return entry.call(entry.bind(args, keywords))

        _PYTHON_FUNCTIONS[entry.name] = call
        return call

    return register


def python_function(name: str) -> Callable[..., Expr] | None:
    def refuse(*_args: Any, **_keywords: Any) -> Expr:
        raise Error(REFUSED[name])

    return _PYTHON_FUNCTIONS.get(name, refuse if name in REFUSED else None)
