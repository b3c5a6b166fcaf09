"""The options and exit statuses that all commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from ..build import load, read
from ..certificate import Certificate
from ..data import load as load_data
from ..errors import Error
from ..formats import is_program_file
from ..problem import Problem

SOLVED, DEFINITE_NO, BAD_INPUT, UNDECIDED = range(4)

app = typer.Typer(
    name="cvxlite",
    help="Certify and solve convex models. Exit status: 0 solved, 1 a definite no, 2 bad input, 3 undecided.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"cvxlite {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .cvx model, or an MPS, QPS, SDPA or CBF file.")]
DataFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--data", metavar="[NAME=]FILE", help="Bind a table or array, or every array of an .npz or .mat file."
    ),
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Bind a number or a list, or name the loss.")
]
BackendName = Annotated[str | None, typer.Option("--backend", help="Force this backend.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Tolerance = Annotated[float, typer.Option("--tol", help="The relative gap and residuals that count as optimal.")]
TimeLimit = Annotated[float | None, typer.Option("--time-limit", metavar="SECONDS", help="Stop after this long.")]


def open_problem(model: Path, data: list[str] | None, settings: list[str] | None) -> Problem:
    values: dict[str, Any] = {}
    for item in data or ():
        for name, value in _data_in(item).items():
            if values.setdefault(name, value) is not value:
                raise Error(f"--data binds {name} twice")
    chosen = dict(map(_setting, settings or ()))
    if is_program_file(model):
        if values or chosen:
            raise Error(f"{model} holds its own data, so --data and --set do not apply")
        return read(model)
    return load(model, **values | chosen)


def _data_in(item: str) -> Mapping[str, Any]:
    name, _, file = item.partition("=")
    if not (file and name.isidentifier()):
        name, file = "", item
    content = load_data(Path(file))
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
