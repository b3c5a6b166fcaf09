"""Rules that a function's data must obey, such as a loss's labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Error
from ..expression.node import ATOM, Expr, Show
from ..expression.values import first_position


def check_data(arg: Expr, role: str) -> Expr:
    if not arg.is_constant:
        raise Error(f"{role} must be data, but {arg} depends on a variable")
    return arg


class Checked(Expr):
    """Data that must obey a rule, whatever values are bound later."""

    def __init__(self, arg: Expr, role: str, rule: str, is_bad: Callable[[Any], Any]) -> None:
        super().__init__((check_data(arg, role),), arg.shape)
        self.role = role
        self.options = (role, rule, is_bad)

    def evaluate(self, *values: Any) -> Any:
        role, rule, is_bad = self.options
        if position := first_position(values[0], is_bad):
            bad = np.asarray(values[0])[is_bad(values[0])].flat[0]
            raise Error(f"{role} must be {rule}, but {self.args[0]} has {bad:g}{position}")
        return values[0]

    def spelled(self, show: Show) -> str:
        return show(self.args[0], ATOM)


def _is_negative(value: Any) -> Any:
    return value < 0


def _is_not_positive(value: Any) -> Any:
    return value <= 0


def nonnegative(arg: Expr, role: str) -> Expr:
    return Checked(arg, role, "non-negative", _is_negative)


def positive(arg: Expr, role: str) -> Expr:
    return Checked(arg, role, "positive", _is_not_positive)
