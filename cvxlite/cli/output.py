"""What the commands that solve have in common: --out, and how they end."""

import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import click

from ..data import write_atomically
from ..errors import Error, NotConvexError
from ..problem import Problem
from ..report.text import certificate_text
from ..result import Result
from . import common

EXITS = {"optimal": common.SOLVED, "inaccurate": common.UNDECIDED, "limit": common.UNDECIDED}

out_option = click.option("--out", type=common.FILE, metavar="FILE", help="Save the result as .csv or .json.")


def check_out(file: Path | None) -> None:
    """Before the work, so that none is lost to a misspelt name."""
    if file and file.suffix.lower() not in (".csv", ".json"):
        raise Error(f"--out writes a .csv or a .json file, and {file} is neither")
    if file and not file.parent.is_dir():
        raise Error(f"cannot write {file}: there is no folder {file.parent}")


def write(file: Path, content: Callable[[], Mapping[str, Any]], as_csv: Callable[[], str]) -> None:
    write_atomically(file, as_csv() if file.suffix.lower() == ".csv" else common.to_json(content()) + "\n")


def refuse(problem: Problem, error: NotConvexError, as_json: bool) -> NoReturn:
    certificate = error.certificate
    print(common.to_json({"certificate": certificate.to_dict()}) if as_json else certificate_text(problem, certificate))
    sys.exit(common.status_of(certificate))


def status_of_results(results: Iterable[Result]) -> int:
    return max(EXITS.get(result.status, common.DEFINITE_NO) for result in results)
