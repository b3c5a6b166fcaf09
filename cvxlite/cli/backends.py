"""cvxlite backends."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial

import click

from .. import backends as table
from .. import plugins
from ..atoms import FUNCTIONS
from ..errors import Error
from ..report.text import printable
from . import common


@click.command(short_help="List the backends and plugins.")
@common.json_option
def backends(as_json: bool) -> None:
    """List the backends, and the functions that plugins add. A broken plugin is listed with its error."""
    rows = list(_rows())
    if as_json:
        print(common.to_json({"entries": rows}))
        return
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        print(printable(f"{row['name']:{width}}  {row['kind']:8}  {row['status']:11}  {row['about']}"))


def _rows() -> Iterator[dict[str, str]]:
    for name, backend in table.built_in().items():
        yield {"name": name, "kind": "backend", "status": "built in", "about": _summary(inspect.getmodule(backend))}
    for name, points in table.on_request().items():
        yield _plugin_row(name, "backend", partial(_about_backend, name, points[0].value))
    for name, points in plugins.installed(plugins.ATOMS).items():
        yield _plugin_row(name, "function", partial(_about_function, name, points[0].value))


def _plugin_row(name: str, kind: str, about: Callable[[], str]) -> dict[str, str]:
    try:
        return {"name": name, "kind": kind, "status": "on request", "about": about()}
    except Error as error:
        return {"name": name, "kind": kind, "status": "unavailable", "about": " ".join(str(error).split())}


def _about_backend(name: str, source: str) -> str:
    backend = table.named(name)
    if not isinstance(backend, table.Guarded):
        raise Error(f"{source} is not used: its name is that of a built-in backend")
    return f"{_summary(backend.backend)} ({source})".strip()


def _about_function(name: str, source: str) -> str:
    plugins.load_function(name)
    build = FUNCTIONS[name].build
    if build.__module__.partition(".")[0] == "cvxlite":
        raise Error(f"{source} is not used: its name is that of a built-in function")
    return f"{_summary(build)} ({source})".strip()


def _summary(documented: object) -> str:
    return (documented.__doc__ or "").strip().partition("\n")[0]
