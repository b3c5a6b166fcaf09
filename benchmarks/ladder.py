"""The search for the loosest tolerance at which each peer is accurate enough."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

import numpy as np

from cvxlite.solvers.arrays import Array

from .row import Peer

ACCURACY = 1e-7
SLOW_SHARE = 0.6
"""Of a cut-off. A run that takes this long and is not yet accurate ends the search."""


@dataclass(frozen=True)
class Lap:
    """One solver's result."""

    name: str
    objective: Array | float = np.nan
    is_feasible: bool = False
    seconds: float = np.inf
    tolerance: float | None = None
    failure: str = ""
    is_cut_off: bool = False
    """If so, the solver crashed or needs more than `seconds`, and no tighter tolerance is tried."""

    def error(self, best: Array | float) -> float:
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(np.max(np.abs(self.objective - best) / np.abs(best)), nan=np.inf, posinf=np.inf))


def _improved(best: Array | float, lap: Lap) -> Array | float:
    return np.fmin(best, lap.objective) if lap.is_feasible else best


def _loosest(rungs: Sequence[float], start: float | None, trial: Callable[[float], Lap], best: Array | float) -> Lap:
    def is_accurate(lap: Lap) -> bool:
        return lap.error(_improved(best, lap)) <= ACCURACY

    index = rungs.index(start) if start in rungs else 0
    first = trial(rungs[index])
    if is_accurate(first):
        while index and is_accurate(trial(rungs[index - 1])):
            index -= 1
        return trial(rungs[index])
    for rung in rungs[0 if first.is_cut_off else index :]:
        lap = trial(rung)
        if is_accurate(lap) or lap.is_cut_off:
            return lap
        if first.is_cut_off and SLOW_SHARE * first.seconds < lap.seconds < np.inf:
            return replace(lap, is_cut_off=True)
    failure = lap.failure or f"off by {lap.error(best):.0e} at its tightest tolerance"
    return replace(lap, seconds=np.inf, failure=failure)


def climb(
    peers: Sequence[Peer], starts: Mapping[str, float], trial: Callable[[Peer, float], Lap], best: Array | float
) -> tuple[list[Lap], Array | float]:
    """Each peer's lap, and the best objective. A peer that beats it raises the demand on all, so the search repeats."""
    once = cache(trial)
    while True:
        laps = [_loosest(peer.tolerances, starts.get(peer.name), partial(once, peer), best) for peer in peers]
        before, best = best, reduce(_improved, laps, best)
        if np.array_equal(best, before, equal_nan=True):
            return laps, best
