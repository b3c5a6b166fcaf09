"""cvxlite path."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from ..errors import Error, NotConvexError
from ..problem import GRID_SIZE, Problem
from . import common
from .output import check_out, out_option, refuse, status_of_results, write


@click.command(short_help="Solve along the values of a parameter.", context_settings={"allow_extra_args": True})
@common.model_argument
@click.option("--over", required=True, metavar="NAME", help="The scalar parameter to vary.")
@common.data_option
@common.set_option
@click.option("--values", multiple=True, metavar="A,B,...", help="Its values. The default runs down from lambda max.")
@click.option("--count", default=GRID_SIZE, show_default=True, help="How many values the default grid has.")
@click.option("--cv", "folds", type=int, metavar="K", help="Cross-validate on K folds.")
@click.option("--seed", default=0, show_default=True, help="Seeds the shuffling of the folds.")
@click.option("--plot", type=common.FILE, metavar="FILE", help="Draw a .png, .svg or .pdf.")
@common.backend_option
@common.json_option
@out_option
@common.tol_option
@common.time_limit_option
@click.pass_context
def path(
    context: click.Context,
    model: Path,
    over: str,
    data: Sequence[str],
    settings: Sequence[str],
    values: Sequence[str],
    count: int,
    folds: int | None,
    seed: int,
    plot: Path | None,
    backend: str | None,
    as_json: bool,
    out: Path | None,
    tol: float,
    time_limit: float | None,
) -> NoReturn:
    """Solve a model along the values of a parameter, and choose one by cross-validation."""
    from ..analysis import export, plots

    check_out(out)
    if plot:
        plots.check_file(plot)
    if context.args and not values:
        raise Error(f"unexpected argument {context.args[0]}")
    numbers = _numbers([*values, *context.args]) if values else None
    problem = _opened(model, data, settings, over, numbers[0] if numbers else 1.0)
    try:
        traced = problem.path(over, numbers, count=count, backend=backend, tol=tol, time_limit=time_limit)
        validation = None
        if folds is not None:
            validation = problem.cross_validate(over, traced.values, folds, seed, backend=backend, tol=tol)
    except NotConvexError as error:
        refuse(problem, error, as_json)

    def content() -> dict[str, Any]:
        return traced.to_dict() | ({"cv": validation.to_dict()} if validation else {})

    scores = list(validation.table()[1:]) if validation else []
    if out:
        write(out, content, lambda: export.csv_text(traced.table(scores)))
    if plot:
        plots.plot(plot, traced, validation)
    if as_json:
        print(common.to_json(content()))
    else:
        print(export.aligned([*traced.overview(), *scores]) + (f"\n\n{validation.choices()}" if validation else ""))
    sys.exit(status_of_results(traced))


def _opened(model: Path, data: Sequence[str], settings: Sequence[str], name: str, first: float) -> Problem:
    """The parameter needs no value of its own, but one that it has is kept, since a default grid may centre on it."""
    with suppress(Error):
        problem = common.open_problem(model, data, settings)
        if name in problem.parameters:
            return problem
    return common.open_problem(model, data, [f"{name}={first!r}", *settings] if name.isidentifier() else settings)


def _numbers(items: list[str]) -> list[float]:
    words = [word for item in items for word in item.strip("[]").replace(",", " ").split()]
    try:
        return [float(word) for word in words]
    except ValueError:
        raise Error(f"--values takes numbers such as 1,0.1,0.01, not {' '.join(items)!r}") from None
