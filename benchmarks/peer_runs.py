"""What a peer's process does. Nothing here imports cvxlite, or more than a user's script would."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .child import in_fork, killed_after
from .clocks import fastest
from .storage import Data, cast, load

Solve = Callable[[Data], Any]


def run_peer(solve: Solve, folder: Path, clock: str, budget: float, patience: float, fork: bool) -> tuple[Any, float]:
    """The solution and the least time. Runs are repeated for `budget` seconds, and any may take `patience`."""
    data = load(folder)

    def runs() -> tuple[Any, float]:
        with warnings.catch_warnings(action="ignore"), killed_after(budget + patience, clock):
            return fastest(partial(solve, data), clock, budget)

    return in_fork(runs) if fork else runs()


def run_script(solve: Solve, folder: Path, clock: str, patience: float) -> None:
    """The job of `cvxlite solve --out`: read the files, solve, and write the solution as text."""
    x, _ = run_peer(solve, folder, clock, 0, patience, fork=False)
    np.savetxt(folder / "solution.csv", x, delimiter=",")


def in_float64(solve: Callable[[Data, float], Any], data: Data, tolerance: float) -> Any:
    return solve(cast(data, np.float64), tolerance)
