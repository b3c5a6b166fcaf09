"""What cvxlite's process does with a row: time it, weigh it, and time its floor."""

import tracemalloc
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import cvxlite as cl
from cvxlite.solvers.arrays import Array

from .child import killed_after, peak_memory
from .clocks import BRIEFEST, fastest
from .row import Row
from .storage import Data, load

PATIENCE = 120.0
"""Seconds for all our runs of an instance, of which the first may compile."""


@dataclass(frozen=True)
class Solved:
    x: Array | None
    """None unless every status is `optimal`."""
    statuses: set[str]
    seconds: float
    backend: str
    verdicts: tuple[str, ...]
    certificate_seconds: float
    certified_seconds: float
    """The solve or path that the certificate is a part of."""


def problem_for(row: Row, data: Data, route: str = "text") -> "cl.Problem":
    if row.path:
        data = Data(**vars(data) | {row.path: getattr(data, row.path)[0]})
    if route == "python":
        return row.python(data, row.variable(data))
    if callable(row.model):
        return row.model(data)
    return cl.parse(row.model, **vars(data))


def solve(row: Row, data: Data, route: str = "text") -> tuple[Any, Array | None]:
    """Our results, the last with its certificate; and a workflow's x."""
    problem = problem_for(row, data, route)
    if row.workflow:
        x, result = row.workflow(problem, data)
        return [result], x
    results = problem.path(row.path, getattr(data, row.path)) if row.path else [problem.solve()]
    # A path computes both when they are read.
    _ = results[-1].certificate, [result.variables for result in results]
    return results, None


def run_ours(row: Row, folder: Path, route: str, clock: str, budget: float) -> Solved:
    data = load(folder)
    with killed_after(PATIENCE, clock):
        solve(row, data, route)
        (results, x), seconds = fastest(lambda: solve(row, data, route), clock, budget)
    last, statuses = results[-1], {result.status for result in results}
    if statuses != {"optimal"}:
        x = None
    elif x is None:
        x = np.array([result["x"] for result in results]) if row.path else last["x"]
    claims = last.certificate.convex, last.certificate.exists, last.certificate.unique
    verdicts, whole = tuple(claim.verdict for claim in claims), seconds if row.path else last.seconds["total"]
    return Solved(x, statuses, seconds, last.backend, verdicts, last.seconds["certificate"], whole)


def resident_bytes(row: Row, folder: Path) -> int:
    """For a new process: its peak, with the interpreter, the libraries and the data."""
    solve(row, load(folder))
    return peak_memory()


def allocated_bytes(row: Row, folder: Path) -> int:
    """For a warm process: the most that Python, NumPy and Numba hold at once for one solve."""
    data = load(folder)
    tracemalloc.start()
    try:
        solve(row, data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def floor_seconds(row: Row, folder: Path, x: Array, clock: str) -> float:
    return sum(fastest(step.prepare(load(folder), x), clock, BRIEFEST)[1] for step in row.floor)
