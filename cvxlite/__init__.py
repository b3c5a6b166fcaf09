"""cvxlite: write a convex model in one line, and get it certified and solved by a specialised method."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .atoms.library import *  # noqa: F403
    from .build import find as find
    from .build import load as load
    from .build import maximize as maximize
    from .build import minimize as minimize
    from .build import parse as parse
    from .build import read as read
    from .certificate import Certificate as Certificate
    from .certificate import Verdict as Verdict
    from .errors import Error as Error
    from .errors import NotConvexError as NotConvexError
    from .expression import Constant as Constant
    from .expression import Constraint as Constraint
    from .expression import Expr as Expr
    from .expression import Parameter as Parameter
    from .expression import Variable as Variable
    from .feasibility import cone_width as cone_width
    from .feasibility import find_point as find_point
    from .interop import from_cvxpy as from_cvxpy
    from .problem import Problem as Problem
    from .result import Result as Result
    from .verification import verify as verify

__version__ = "0.1.0"

_HOMES = {
    "build": ("find", "load", "maximize", "minimize", "parse", "read"),
    "certificate": ("Certificate", "Verdict"),
    "errors": ("Error", "NotConvexError"),
    "expression": ("Constant", "Constraint", "Expr", "Parameter", "Variable"),
    "feasibility": ("cone_width", "find_point"),
    "interop": ("from_cvxpy",),
    "problem": ("Problem",),
    "result": ("Result",),
    "verification": ("verify",),
}


def _public(name: str) -> Any:
    """Each name loads its module on first use, so a program pays only for what it needs."""
    if home := next((module for module, names in _HOMES.items() if name in names), None):
        value = getattr(import_module(f".{home}", __name__), name)
    elif name == "__all__":
        value = __dir__()
    elif name.startswith("_") or not name.isidentifier():
        value = None
    elif find_spec(f".{name}", __name__):
        value = import_module(f".{name}", __name__)
    else:
        value = import_module(".atoms.registry", __name__).python_function(name)
    if value is None:
        raise AttributeError(f"module 'cvxlite' has no attribute {name!r}")
    globals()[name] = value
    return value


if not TYPE_CHECKING:  # Type checkers then still report misspelt names.
    __getattr__ = _public


def __dir__() -> list[str]:
    from .atoms import FUNCTIONS, library

    return sorted([*(name for names in _HOMES.values() for name in names), *(FUNCTIONS.keys() & dir(library))])
