"""The public test sets against their bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .. import testsets
from ..cells import Cells, marked, times
from ..testsets import LEFT_OUT, MEMORY_CAP, RELATIVE_TOLERANCE, SHIFT, TIME_LIMIT, Score, mean_seconds
from .page import Table
from .run import Lines, Run, Section


@dataclass(frozen=True)
class Collection:
    title: str
    bars: Mapping[str, float | None]
    """For each peer, the least ratio of its time to ours, if there is one."""


COLLECTIONS = {
    "maros_meszaros": Collection("Maros-Mészáros", {"Clarabel": 2, "PIQP": 1}),
    "netlib": Collection("Netlib", {"Clarabel": 2, "PIQP": None}),
    "netlib_infeasible": Collection("Netlib, infeasible", {"Clarabel": 1}),
    "cblib": Collection("CBLIB", {"Clarabel": 2}),
    "sdplib": Collection("SDPLIB", {"Clarabel": 2, "CVXOPT": 2}),
}
"""By the name of their folders."""

TABLE = Table(
    "Public test sets",
    f"Each solver runs at its defaults on one thread, with {TIME_LIMIT:g} s and {MEMORY_CAP:g} GB for each problem; "
    "ours includes the certificate. A problem is solved if the status is the reference's and the objective is within "
    f"the reference's own tolerance plus {RELATIVE_TOLERANCE:g} (relative). Any other definite answer is wrong. "
    f"Seconds are the geometric mean shifted by {SHIFT:g} s, with a miss counted as the time limit. We must solve as "
    "many as any peer, and none wrongly. Each collection is a selection, and the one on which the solver was "
    f"developed. Left out for a doubtful reference or for not being convex: {', '.join(LEFT_OUT)}.",
    ("collection", "problems", "cvxlite: solved, wrong, seconds", "peers: the same", "ratio to each peer"),
)

Tally = tuple[int, int, float]


def _tally(scores: Sequence[Score]) -> Tally:
    verdicts = [score.verdict for score in scores]
    return verdicts.count("solved"), verdicts.count("WRONG"), mean_seconds(scores)


def collection_cells(collection: Collection, count: int, ours: Tally, peers: Mapping[str, Tally]) -> Cells:
    def shown(tally: Tally) -> str:
        return "{}, {}, {:.3f}".format(*tally)

    def ratio(name: str, bar: float | None) -> str:
        value = peers[name][2] / ours[2]
        return f"{name} {marked(times(value), value < (bar or 1))}" + (f" (bar {times(bar)})" if bar else "")

    is_missed = ours[1] > 0 or any(solved > ours[0] for solved, _, _ in peers.values())
    theirs = "; ".join(f"{name} {shown(tally)}" for name, tally in peers.items())
    ratios = "; ".join(ratio(name, bar) for name, bar in collection.bars.items())
    return collection.title, str(count), marked(shown(ours), is_missed), theirs, ratios


def _measure(run: Run) -> Lines:
    for name in run.collections:
        references = [found for found in testsets.read_references(run.test_sets / name) if found.name not in LEFT_OUT]
        collection, tallies = COLLECTIONS[name], {}
        for solver in ("cvxlite", *collection.bars):
            limits = TIME_LIMIT, run.track.clock, MEMORY_CAP
            scores = list(testsets.score(solver.lower(), references, references[0].path, *limits))
            tallies[solver] = _tally(scores)
            print(f"  {name}, {solver}: {tallies[solver][0]} solved", flush=True)
            for score in scores:
                if solver == "cvxlite" and score.verdict != "solved":
                    print(f"  {score}", flush=True)
        yield TABLE, collection_cells(collection, len(references), tallies.pop("cvxlite"), tallies)


SECTION = Section((TABLE,), _measure, lambda run: ("clarabel", "piqp", "cvxopt"))
