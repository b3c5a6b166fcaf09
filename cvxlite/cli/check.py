"""cvxlite check."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from ..data import write_atomically
from ..report.text import certificate_text
from . import common


@click.command(short_help="Say whether a solution exists and is unique.")
@common.model_argument
@common.data_option
@common.set_option
@common.backend_option
@common.json_option
@click.option("--html", type=common.FILE, metavar="FILE", help="Also write the report as a page.")
def check(
    model: Path, data: Sequence[str], settings: Sequence[str], backend: str | None, as_json: bool, html: Path | None
) -> NoReturn:
    """Say whether a model is convex, and whether its solution exists and is unique."""
    problem = common.open_problem(model, data, settings)
    certificate = problem.check(backend)
    if html:
        from ..report.html import page

        write_atomically(html, page(problem, certificate, model.name))
    print(common.to_json(certificate.to_dict()) if as_json else certificate_text(problem, certificate))
    sys.exit(common.status_of(certificate))
