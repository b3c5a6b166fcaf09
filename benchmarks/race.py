"""One race: cvxlite at its defaults, and each peer at the loosest tolerance that is accurate enough."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from cvxlite.solvers.arrays import Array

from .child import Killed
from .commands import our_command, peer_script
from .ladder import ACCURACY, Lap, climb
from .our_runs import Solved, run_ours
from .peer_runs import in_float64, run_peer
from .row import Peer, Row
from .setting import Setting
from .track import Instance, Track, stored

FEASIBLE = 1e-9
"""Only a point this close to feasible can set the best known objective."""
FULL_BUDGET, BRIEF_BUDGET = 1.0, 0.2
"""Seconds for which a run is repeated."""
LONGEST = 120.0
CUT_OFF, SHORTEST_CUT_OFF = 2, 0.3
"""A brief race stops a peer at this many times what the bar needs, or at this many seconds if that is later."""
RESTART = 1.5
"""Where threads rule out a fork, a cut-off costs a new process, which is not worth it before this many seconds."""
CONTENDING = 3


@dataclass(frozen=True)
class Standing:
    """Each peer's seconds and tolerance at the row's own size, where known."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    tolerances: Mapping[str, float] = field(default_factory=dict)

    def contends(self, peer: Peer) -> bool:
        return self.seconds.get(peer.name, 0) <= CONTENDING * min(self.seconds.values(), default=0)


@dataclass(frozen=True)
class Plan:
    bar: float
    peers: tuple[Peer, ...] = ()
    standing: Standing = field(default_factory=Standing)
    is_brief: bool = False

    @property
    def budget(self) -> float:
        return BRIEF_BUDGET if self.is_brief else FULL_BUDGET

    def patience(self, ours: Lap) -> float:
        return max(CUT_OFF * self.bar * ours.seconds, SHORTEST_CUT_OFF) if self.is_brief else LONGEST


def brief_plan(track: Track, row: Row, setting: Setting, standing: Standing, bar: float) -> Plan:
    """Small data and start-up time favour other peers than the row's own size does, so there all take part."""
    is_open = setting.entries < 1 or setting.dataset or setting.route == "command"
    return Plan(bar, tuple(p for p in track.peers(row) if is_open or standing.contends(p)), standing, is_brief=True)


@dataclass(frozen=True)
class Race:
    bar: float
    ours: Lap
    solved: Solved | None = None
    peers: tuple[Lap, ...] = ()
    """Fastest first."""

    @property
    def ratio(self) -> float | None:
        """A lower bound, if the first peer was cut off."""
        if self.ours.failure or not self.peers or self.peers[0].failure:
            return None
        return self.peers[0].seconds / self.ours.seconds

    @property
    def is_missed(self) -> bool:
        return bool(self.ours.failure) or (self.ratio is not None and self.ratio < self.bar)


def _judged(instance: Instance, name: str, x: Array, seconds: float) -> Lap:
    row, data, x = instance.row, instance.data, np.asarray(x, dtype=float)
    with np.errstate(all="ignore"):
        return Lap(name, row.objective(data, x), row.violation(data, x) <= FEASIBLE, seconds)


def _failure(name: str, error: Exception, patience: float | None = None) -> Lap:
    if patience and isinstance(error, Killed) and error.is_late:
        return Lap(name, seconds=patience, is_cut_off=True)
    return Lap(name, failure=f"{type(error).__name__}: {error}", is_cut_off=isinstance(error, Killed))


def _our_lap(track: Track, instance: Instance, plan: Plan) -> tuple[Lap, Solved | None]:
    row, route = instance.row, instance.setting.route
    try:
        solved = track.worker().call(run_ours, row, instance.folder, route, track.clock, plan.budget)
        if solved.x is None:
            return Lap("cvxlite", failure=f"status {', '.join(sorted(solved.statuses))}"), solved
        seconds = our_command(track, instance) if route == "command" else solved.seconds
    except Exception as error:  # One broken row must not cost the rest of the board.
        return _failure("cvxlite", error), None
    if row.violation(instance.data, solved.x) > ACCURACY:
        return Lap("cvxlite", failure="WRONG: infeasible"), solved
    return _judged(instance, "cvxlite", solved.x, seconds), solved


def _warm(track: Track, instance: Instance, peer: Peer) -> None:
    """Imports and compiles on a toy, so that neither counts toward a cut-off. A peer may well fail on a toy."""
    toy = instance.setting.toy(instance.row)
    if track.needs_warming(peer, instance.row, toy):
        solve = peer.at(peer.tolerances[len(peer.tolerances) // 3])
        with stored(instance.row, toy) as small, suppress(Exception):
            track.worker(peer.package).call(run_peer, solve, small.folder, track.clock, 0, LONGEST, False)


def _peer_laps(track: Track, instance: Instance, plan: Plan, ours: Lap) -> tuple[list[Lap], Array | float]:
    peers, starts = {peer.name: peer for peer in plan.peers}, dict(plan.standing.tolerances)
    fork = plan.is_brief and track.threads == 1
    patience = max(plan.patience(ours), 0 if fork else RESTART)
    if instance.setting.float32:
        for peer in plan.peers:
            name = f"{peer.name} in float64"
            peers[name] = replace(peer, name=name, solve=partial(in_float64, peer.solve))
            starts[name] = starts.get(peer.name)

    def trial(peer: Peer, tolerance: float, budget: float = 0) -> Lap:
        _warm(track, instance, peer)
        arguments = peer.at(tolerance), instance.folder, track.clock, budget, patience, fork
        try:
            lap = _judged(instance, peer.name, *track.worker(peer.package).call(run_peer, *arguments))
        except Exception as error:
            return _failure(peer.name, error, patience)
        return replace(lap, tolerance=tolerance)

    def final(lap: Lap) -> Lap:
        peer = peers[lap.name]
        if lap.failure or lap.is_cut_off:
            return lap
        if instance.setting.route == "command":
            try:
                return replace(lap, seconds=peer_script(track, instance, peer, lap.tolerance, patience))
            except Killed as error:
                return _failure(peer.name, error, patience)
        again = trial(peer, lap.tolerance, plan.budget) if lap.seconds < plan.budget else lap
        return replace(lap, seconds=min(lap.seconds, again.seconds))

    laps, best = climb(list(peers.values()), starts, trial, ours.objective)
    return sorted(map(final, laps), key=lambda lap: lap.seconds), best


def race(track: Track, instance: Instance, plan: Plan) -> Race:
    ours, solved = _our_lap(track, instance, plan)
    if ours.failure:
        return Race(plan.bar, ours, solved)
    laps, best = _peer_laps(track, instance, plan, ours)
    if ours.error(best) > ACCURACY:
        ours = replace(ours, failure=f"WRONG: off by {ours.error(best):.0e}")
    return Race(plan.bar, ours, solved, tuple(laps))
