"""The command-line options that the scoreboard and the report share."""

import argparse
from collections.abc import Collection, Iterable

from cvxlite.errors import did_you_mean

from .clocks import CLOCKS


def add_track_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every dimension")
    parser.add_argument("--adelie", metavar="PYTHON", help="the interpreter of an environment that has adelie")


def pythons(options: argparse.Namespace) -> dict[str, str]:
    return {"adelie": options.adelie} if options.adelie else {}


def check_names(parser: argparse.ArgumentParser, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            parser.error(f"no {kind} is named {name}.{did_you_mean(name, known)}")
