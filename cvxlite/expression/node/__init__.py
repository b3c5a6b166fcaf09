"""Expression nodes, their leaves, and the constraints between them."""

from .base import ATOM, POWER, PRODUCT, SUM, Expr, Operand, Show
from .constraints import Constraint, Membership
from .leaves import Alias, Constant, Parameter, Variable, as_expr, number_in
from .shapes import Shape, as_shape, describe_shape
from .walks import postorder, unless_constant

__all__ = [
    "ATOM",
    "POWER",
    "PRODUCT",
    "SUM",
    "Alias",
    "Constant",
    "Constraint",
    "Expr",
    "Membership",
    "Operand",
    "Parameter",
    "Shape",
    "Show",
    "Variable",
    "as_expr",
    "as_shape",
    "describe_shape",
    "number_in",
    "postorder",
    "unless_constant",
]
