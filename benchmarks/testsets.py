"""Score cvxlite and its peers on a folder of problem files: python -m benchmarks.testsets FOLDER.

The folder's reference.csv has the columns name, file, status, objective and abs_tol.
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from cvxlite.errors import NotConvexError

from .child import Killed, killed_after
from .clocks import CLOCKS, timed
from .conic_solvers import SOLVERS, Unsupported
from .options import check_names
from .worker import Worker

DEFINITE = ("optimal", "infeasible", "unbounded", "not_attained")
RELATIVE_TOLERANCE = 1e-6
SHIFT = 0.1
LEFT_OUT = ("cplex2", "hinf12", "hinf13", "hinf15", "VALUES")
"""Their references are doubtful, or the problem is not convex. They run only if named."""
REPEATED_BELOW = 2.0
"""A run of fewer seconds is repeated, since a first run may load kernels."""
UNTIMED_LIMIT = 120.0
"""Seconds for reading a file, and for a warm-up that may compile."""
TIME_LIMIT, MEMORY_CAP = 20.0, 4.0
GRACE = 2.0
CPU_CLOCK_SLACK = 20.0
"""Solvers read the wall clock, which runs ahead of the CPU's on a busy machine."""


@dataclass(frozen=True)
class Reference:
    name: str
    path: Path
    status: str
    objective: float | None
    abs_tol: float


@dataclass(frozen=True)
class Answer:
    status: str
    objective: float | None
    seconds: float


@dataclass(frozen=True)
class Score:
    reference: Reference
    answer: Answer
    limit: float

    @property
    def agrees(self) -> bool:
        expected, found = self.reference, self.answer
        if found.status != expected.status or expected.objective is None:
            return found.status == expected.status
        tolerance = expected.abs_tol + RELATIVE_TOLERANCE * abs(expected.objective)
        return found.objective is not None and abs(found.objective - expected.objective) <= tolerance

    @property
    def verdict(self) -> str:
        if self.agrees:
            return "solved" if self.answer.seconds <= self.limit else "late"
        return "WRONG" if self.answer.status in DEFINITE else "missed"

    @property
    def seconds(self) -> float:
        return self.answer.seconds if self.verdict == "solved" else self.limit

    def __str__(self) -> str:
        found, expected = self.answer, self.reference
        line = f"{expected.name:22} {self.verdict:7}{found.seconds:8.3f} s  {found.status}"
        if self.agrees:
            return line
        return f"{line} {_figure(found.objective)} (reference: {expected.status} {_figure(expected.objective)})"


def _figure(objective: float | None) -> str:
    return "-" if objective is None else f"{objective:.10g}"


def mean_seconds(scores: Sequence[Score]) -> float:
    return geometric_mean(score.seconds + SHIFT for score in scores) - SHIFT


def read_references(folder: Path) -> list[Reference]:
    """Smallest file first."""
    with (folder / "reference.csv").open(encoding="utf-8-sig", newline="") as file:
        references = [
            Reference(
                row["name"],
                folder / row["file"],
                row["status"],
                float(row["objective"]) if row["objective"] else None,
                float(row["abs_tol"] or 0),
            )
            for row in csv.DictReader(file)
        ]
    return sorted(references, key=lambda reference: reference.path.stat().st_size)


def attempt(solver: str, path: Path, limit: float, clock: str) -> Answer:
    """One timed run, in the child."""
    try:
        with killed_after(UNTIMED_LIMIT, clock):
            run = SOLVERS[solver](path, limit * CPU_CLOCK_SLACK if clock == "cpu" else limit)
        with killed_after(limit + GRACE, clock):
            (status, objective), seconds = timed(run, clock)
    except Unsupported:
        return Answer("unsupported", None, limit)
    except NotConvexError:
        return Answer("refused as not convex", None, limit)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        return Answer(f"{type(error).__name__}: {error}", None, limit)
    return Answer(status, objective, seconds)


def score(
    solver: str, references: Sequence[Reference], warm_up: Path, limit: float, clock: str, gigabytes: float
) -> Iterator[Score]:
    with closing(Worker(gigabytes)) as worker:
        for reference in references:
            if not worker.is_warm:
                with suppress(Killed):
                    worker.call(attempt, solver, warm_up, UNTIMED_LIMIT, clock)
            try:
                answer = worker.call(attempt, solver, reference.path, limit, clock)
                if answer.seconds < min(REPEATED_BELOW, limit):
                    answer = worker.call(attempt, solver, reference.path, limit, clock)
            except Killed:
                answer = Answer("killed: out of time or memory, or crashed", None, limit)
            yield Score(reference, answer, limit)


def summary(scores: dict[str, list[Score]]) -> Iterator[str]:
    yield "| solver | solved | wrong | seconds |\n| --- | --- | --- | --- |"
    for solver, own in scores.items():
        verdicts = [item.verdict for item in own]
        solved, wrong = verdicts.count("solved"), verdicts.count("WRONG")
        yield f"| {solver} | {solved} of {len(own)} | {wrong} | {mean_seconds(own):.3f} |"
    for solver, own in scores.items():
        if misses := [item for item in own if item.verdict != "solved"]:
            yield f"\nMisses of {solver}:"
            yield from (f"  {item}" for item in misses)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.testsets", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=["cvxlite", "clarabel", "piqp", "cvxopt"])
    parser.add_argument("--problems", nargs="+", metavar="NAME", help="only these")
    parser.add_argument("--smallest", type=int, metavar="N", help="only the N smallest files")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT, metavar="SECONDS")
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    parser.add_argument("--memory", type=float, default=MEMORY_CAP, metavar="GB", help="the cap on each child")
    options = parser.parse_args(arguments)
    try:
        references = read_references(options.folder)
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"{options.folder} needs a reference.csv and the files that it names ({error})")
    names = [reference.name for reference in references]
    check_names(parser, "problem", options.problems or (), names)
    wanted = options.problems or set(names) - set(LEFT_OUT)
    if not (chosen := [reference for reference in references if reference.name in wanted][: options.smallest]):
        parser.error("there is no problem to run")

    scores: dict[str, list[Score]] = {solver: [] for solver in options.solvers}
    for solver, own in scores.items():
        for item in score(solver, chosen, references[0].path, options.time_limit, options.clock, options.memory):
            print(f"{solver:9}{item}", flush=True)
            own.append(item)
    print("", *summary(scores), sep="\n")
    return int(any(item.verdict == "WRONG" for item in scores.get("cvxlite", ())))


if __name__ == "__main__":
    raise SystemExit(main())
