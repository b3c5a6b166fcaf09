"""Adapters from the composite form to each numerical method."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint

from .. import plugins
from ..errors import Error, did_you_mean
from ..form.form import Form
from ..solvers.composite import Outcome, Solution
from ..solvers.control import Control
from .base import Backend, Offer, Refusal
from .guarded import Guarded

__all__ = [
    "Backend",
    "Control",
    "Form",
    "Guarded",
    "Offer",
    "Outcome",
    "Refusal",
    "Solution",
    "built_in",
    "named",
    "on_request",
]

_MODULES = ("direct", "cd", "dual_cd", "newton", "gradient", "proximal", "feasibility", "barrier")
"""Each has a `BACKEND`, or several `BACKENDS`."""
_CLARABEL = EntryPoint("clarabel", f"{__name__}.clarabel:Clarabel", plugins.BACKENDS)


@cache
def built_in() -> Mapping[str, Backend]:
    """The backends that bid for every model."""
    modules = (vars(import_module(f".{name}", __name__)) for name in _MODULES)
    return {backend.name: backend for module in modules for backend in module.get("BACKENDS") or [module["BACKEND"]]}


def on_request() -> dict[str, list[EntryPoint]]:
    """The plugins, which run only when they are named."""
    return {_CLARABEL.name: [_CLARABEL]} | plugins.installed(plugins.BACKENDS)


def named(name: str) -> Backend:
    if not isinstance(name, str):
        raise Error(f'backend takes a name, as in backend="barrier", not {name!r}')
    return built_in().get(name) or _plugin(name)


@cache
def _plugin(name: str) -> Backend:
    found = on_request()
    if name not in found:
        known = list(dict.fromkeys([*built_in(), *found]))
        raise Error(f"there is no backend {name}; there are {', '.join(known)}.{did_you_mean(name, known)}")
    return Guarded(name, plugins.load(found[name]))
