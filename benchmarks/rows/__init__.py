"""The rows of the scoreboard. Every module here lists its own in ROWS, and nothing else registers them."""

from importlib import import_module
from pkgutil import iter_modules

from ..row import Row


def all_rows() -> dict[str, Row]:
    """By name, the main ones first."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    rows = sorted((row for module in modules for row in module.ROWS), key=lambda row: not row.is_main)
    return {row.name: row for row in rows}
