"""The budgets for starting up, for building a model, and for solving it again."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cvxlite as cl

from ..cells import Cells, figure, marked, times
from ..clocks import fastest, timed
from ..commands import SOLVE, python_seconds
from ..our_runs import problem_for
from ..race import FULL_BUDGET
from ..row import Row
from ..rows import all_rows
from ..storage import load
from ..worker import CHECKOUT
from .page import Table
from .run import Lines, Run, Section

EXAMPLES = CHECKOUT / "examples"
IMPORT_SHARE, COMMAND_SHARE, LOOP_SHARE, FIRST_SECONDS = 0.5, 1, 0.2, 15
STARTS, CONSTRAINTS, CHANGE = 5, 10_000, 0.95
RESOLVED = ("lasso_dense", "logistic_l1", "svm", "headline")
ANSWERED = (0, 1, 3)
"""The exit statuses of a model that was read and judged, whatever the verdict."""

LOAD_SCRIPT = "import sys, cvxlite; cvxlite.load(sys.argv[1]).solve()"
HUBER_SCRIPT = """
import sys
import cvxpy as cp
import numpy as np
plant = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
intercept, beta = cp.Variable(), cp.Variable(3)
cp.Problem(cp.Minimize(cp.sum(cp.huber(intercept + plant[:, 1:] @ beta - plant[:, 0], 2)) / 2)).solve()
print(intercept.value, beta.value)
"""

BUDGETS = Table(
    "Budgets",
    "The share is our time over the other's, so here less is better. Imports and commands are whole processes. The "
    "loop's time includes lowering for us, and compiling for Clarabel for CVXPY. A re-solve follows a change of the "
    f"penalty by a factor of {CHANGE:g}; it must not lower the model again, and counts as not "
    "warm-started if it takes exactly as many iterations as a new solve.",
    ("what", "cvxlite (s)", "against", "its time (s)", "share", "at most"),
)
FIRST = Table(
    "First runs",
    f"A new process that solves an example with an empty kernel cache may take {FIRST_SECONDS} s. Unless all examples "
    "are asked for, each backend is represented by its example with the most data.",
    ("example", "backend", "command line (s)", "Python (s)"),
)


def _compared(what: str, ours: float, against: str, theirs: float, limit: float) -> Cells:
    share = ours / theirs
    return what, figure(ours), against, figure(theirs), marked(times(share), share > limit), times(limit)


def our_loop(count: int) -> None:
    x = cl.Variable(count + 1, "x")
    constraints = [x[i] + 2 * x[i + 1] >= i % 7 for i in range(count)]
    cl.minimize(cl.sum_squares(x), constraints).form  # noqa: B018  Reading it completes the lowering.


def cvxpy_loop(count: int) -> None:
    import cvxpy as cp

    x = cp.Variable(count + 1)
    constraints = [x[i] + 2 * x[i + 1] >= i % 7 for i in range(count)]
    cp.Problem(cp.Minimize(cp.sum_squares(x)), constraints).get_problem_data(cp.CLARABEL)


def solved_again(row: Row, folder: Path, clock: str) -> Cells:
    data = load(folder)
    problem = problem_for(row, data)
    problem.solve()
    data.lam *= CHANGE
    again, ours = fastest(lambda: problem.with_values(lam=data.lam).solve(), clock, FULL_BUDGET)
    anew, theirs = fastest(lambda: problem_for(row, data).solve(), clock, FULL_BUDGET)
    faults = {
        "lowered again": again.problem.binding.template is not problem.binding.template,
        "no warm start": 0 < again.iterations == anew.iterations,
    }
    against = ", ".join(["a new solve", *(marked(fault, True) for fault, is_found in faults.items() if is_found)])
    return _compared(f"re-solve of {row.name}", ours, against, theirs, 1)


def backends_of_examples() -> dict[Path, tuple[str, int]]:
    """Each example's backend and number of entries. Those that lack their data or are not convex are left out."""
    found = {}
    for file in sorted(EXAMPLES.rglob("*.cvx")):
        try:
            problem = cl.load(file)
            found[file] = problem.solve().backend, sum(term.map.nnz for term in problem.form.composite.terms)
        except cl.Error as error:
            print(f"  left out {file.name}: {str(error).splitlines()[0]}")
    return found


def _starting(run: Run) -> Iterator[Cells]:
    seconds = partial(python_seconds, run.track, runs=STARTS)
    ours, theirs = (seconds(["-c", f"import {name}"]) for name in ("cvxlite", "cvxpy"))
    yield _compared("`import cvxlite`", ours, "`import cvxpy`", theirs, IMPORT_SHARE)
    ours = seconds([*SOLVE, EXAMPLES / "huber.cvx"])
    theirs = seconds(["-c", HUBER_SCRIPT, EXAMPLES / "data" / "stackloss.csv"])
    yield _compared("`cvxlite solve examples/huber.cvx`", ours, "a CVXPY script", theirs, COMMAND_SHARE)


def _building(run: Run) -> Cells:
    count, seconds = round(CONSTRAINTS * run.base.scale), []
    for package, loop in (("cvxlite", our_loop), ("cvxpy", cvxpy_loop)):
        worker = run.track.worker(package)
        worker.call(loop, 2)
        seconds.append(worker.call(timed, partial(loop, count), run.track.clock)[1])
    return _compared(f"{count:,} constraints in a loop", seconds[0], "CVXPY", seconds[1], LOOP_SHARE)


def _first_run(run: Run, arguments: Sequence[object], exits: Sequence[int]) -> str:
    with TemporaryDirectory() as cache:
        seconds = python_seconds(run.track, arguments, 1, {"NUMBA_CACHE_DIR": cache}, exits)
    return marked(figure(seconds), seconds > FIRST_SECONDS)


def _budgets(run: Run) -> Lines:
    yield from ((BUDGETS, cells) for cells in _starting(run))
    yield BUDGETS, _building(run)
    for row in map(all_rows().get, RESOLVED):
        with run.track.instance(row, run.base) as instance:
            yield BUDGETS, run.track.worker().call(solved_again, row, instance.folder, run.track.clock)

    examples = run.track.worker().call(backends_of_examples)
    largest = {examples[file][0]: file for file in sorted(examples, key=lambda file: examples[file][1])}
    for file in examples if run.all_examples else sorted(largest.values()):
        routes = _first_run(run, [*SOLVE, file], ANSWERED), _first_run(run, ["-c", LOAD_SCRIPT, file], (0,))
        yield FIRST, (str(file.relative_to(EXAMPLES)), examples[file][0], *routes)


SECTION = Section((BUDGETS, FIRST), _budgets, lambda run: ("cvxpy", "clarabel"))
