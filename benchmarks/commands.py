"""Whole processes, timed from start to exit: our command line, and a peer's script for the same job."""

import re
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing

import numpy as np

from .clocks import timed_process
from .peer_runs import run_script
from .row import Peer
from .track import Instance, Track
from .worker import environment

RUNS = 2
SOLVE = ("-m", "cvxlite", "solve")


def python_seconds(
    track: Track,
    arguments: Sequence[object],
    runs: int = RUNS,
    variables: Mapping[str, str] | None = None,
    exits: Collection[int] = (0,),
) -> float:
    """The quickest of some runs of the interpreter, each of which must end with one of these statuses."""

    def run() -> None:
        command, settings = [sys.executable, *map(str, arguments)], {**environment(track.threads), **(variables or {})}
        ended = subprocess.run(command, env=settings, capture_output=True, text=True)
        if ended.returncode not in exits:
            raise RuntimeError(f"exit status {ended.returncode}: {ended.stderr.strip()[-200:]}")

    return min(timed_process(run, track.clock)[1] for _ in range(runs))


def our_command(track: Track, instance: Instance) -> float:
    folder, text = instance.folder, instance.row.model
    (folder / "model.cvx").write_text(text)
    arguments = [*SOLVE, folder / "model.cvx", "--out", folder / "solution.csv"]
    for name, value in vars(instance.data).items():
        if re.search(rf"\b{name}x?\b", text):
            (file,) = folder.glob(f"{name}.np[yz]")
            arguments += ["--data", f"{name}={file}"] if np.ndim(value) else ["--set", f"{name}={value}"]
    return python_seconds(track, arguments)


def peer_script(track: Track, instance: Instance, peer: Peer, tolerance: float, patience: float) -> float:
    def run() -> None:
        with closing(track.new_worker(peer.package)) as worker:
            worker.call(run_script, peer.at(tolerance), instance.folder, track.clock, patience)

    return min(timed_process(run, track.clock)[1] for _ in range(RUNS))
