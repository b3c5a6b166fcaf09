"""cvxlite verify."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from ..errors import Error
from ..report.text import printable
from . import common


@click.command(short_help="Re-check a saved result.")
@common.model_argument
@click.argument("result", type=common.FILE, metavar="RESULT.json")
@common.data_option
@common.set_option
def verify(model: Path, result: Path, data: Sequence[str], settings: Sequence[str]) -> NoReturn:
    """Re-check a saved result against the model and its data, without solving."""
    from ..verifier.result import objection

    try:
        saved = json.loads(result.read_bytes())
    except OSError as error:
        raise Error(f"cannot read {result}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Error(f"{result} is not JSON: {error}") from None
    complaint = objection(common.open_problem(model, data, settings).binding, saved)
    print(f"rejected: {printable(complaint)}" if complaint else "verified: every claim holds")
    sys.exit(common.DEFINITE_NO if complaint else common.SOLVED)
