"""The options and exit statuses that all commands share."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ..build import load, read
from ..certificate import Certificate
from ..data import load as load_data
from ..errors import Error
from ..formats import is_program_file
from ..problem import DEFAULT_TOL, Problem

SOLVED, DEFINITE_NO, BAD_INPUT, UNDECIDED = range(4)

FILE = click.Path(readable=False, path_type=Path)
"""Whoever opens the file says what is wrong with it."""

model_argument = click.argument("model", type=FILE)
data_option = click.option(
    "--data", multiple=True, metavar="[NAME=]FILE", help="Bind a table or array, or all arrays of an .npz or .mat file."
)
set_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Bind a number or a list, or name the loss."
)
backend_option = click.option("--backend", metavar="NAME", help="Force this backend.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
tol_option = click.option(
    "--tol", default=DEFAULT_TOL, show_default=True, help="The relative gap and residuals that count as optimal."
)
time_limit_option = click.option("--time-limit", type=float, metavar="SECONDS", help="Stop after this long.")


def open_problem(model: Path, data: Sequence[str], settings: Sequence[str]) -> Problem:
    values: dict[str, Any] = {}
    for item in data:
        for name, value in _data_in(item).items():
            if values.setdefault(name, value) is not value:
                raise Error(f"--data binds {name} twice")
    chosen = dict(map(_setting, settings))
    if is_program_file(model):
        if values or chosen:
            raise Error(f"{model} holds its own data, so --data and --set do not apply")
        return read(model)
    return load(model, **values | chosen)


def _data_in(item: str) -> Mapping[str, Any]:
    name, _, file = item.partition("=")
    if not (file and name.isidentifier()):
        name, file = "", item
    content = load_data(file)
    if not isinstance(content, Mapping):
        return {name or Path(file).stem: content}
    if name and name not in content and len(content) != 1:
        raise Error(f"{file} holds {', '.join(content)}, but no array named {name}")
    return {name: content.get(name, next(iter(content.values())))} if name else content


def _setting(item: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in item.partition("="))
    if not (equals and name.isidentifier()):
        raise Error(f"--set takes NAME=VALUE, not {item}")
    try:
        return name, text if name == "loss" else json.loads(text) if text.startswith("[") else float(text)
    except (ValueError, RecursionError):
        raise Error(f"--set {name}: {text!r} is not a number such as 0.5, or a list such as [1, 2]") from None


def to_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, allow_nan=False)


def status_of(certificate: Certificate) -> int:
    verdicts = (certificate.convex.verdict, certificate.exists.verdict)
    return DEFINITE_NO if "no" in verdicts else SOLVED if verdicts == ("yes", "yes") else UNDECIDED
