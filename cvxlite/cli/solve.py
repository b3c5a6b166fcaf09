"""cvxlite solve."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import click

from ..analysis.progress import progress
from ..errors import NotConvexError
from ..report.text import result_text
from . import common
from .output import check_out, out_option, refuse, status_of_results, write


@click.command(short_help="Solve a model and certify the answer.")
@common.model_argument
@common.data_option
@common.set_option
@common.backend_option
@common.json_option
@common.tol_option
@common.time_limit_option
@click.option("--verbose", is_flag=True, help="Show the iterations and the other backends.")
@click.option("--summary", is_flag=True, help="Add standard errors and p-values.")
@out_option
def solve(
    model: Path,
    data: Sequence[str],
    settings: Sequence[str],
    backend: str | None,
    as_json: bool,
    tol: float,
    time_limit: float | None,
    verbose: bool,
    summary: bool,
    out: Path | None,
) -> NoReturn:
    """Solve a model, and say whether its solution exists and is unique."""
    check_out(out)
    try:
        with redirect_stdout(sys.stderr), nullcontext() if verbose else progress("Solving"):
            problem = common.open_problem(model, data, settings)
            result = problem.solve(backend, tol=tol, time_limit=time_limit, verbose=verbose)
            table = result.summary() if summary and result.variables else None
    except NotConvexError as error:
        refuse(problem, error, as_json)

    def content() -> dict[str, Any]:
        return result.to_dict() | ({"summary": table.to_dict()} if table else {})

    print(common.to_json(content()) if as_json else result_text(result, verbose) + (f"\n\n{table}" if table else ""))
    if out:
        write(out, content, (table or result).to_csv)
    sys.exit(status_of_results([result]))
