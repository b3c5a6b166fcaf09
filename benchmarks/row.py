"""What a row of the scoreboard declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cvxlite as cl
from cvxlite.solvers.arrays import Array

from .floors import Step
from .storage import Data

TOLERANCES = tuple(10.0**-digits for digits in range(1, 15))


@dataclass(frozen=True)
class Peer:
    name: str
    packages: tuple[str, ...]
    """The distributions whose versions the report lists. Peers with the same first one share a process."""
    solve: Callable[[Data, float], Array]
    """From the data and a tolerance to the solution, model building included."""
    tolerances: Sequence[float] = TOLERANCES
    """Loosest first."""
    is_apart: bool = False
    """Whether it runs only from an environment of its own."""

    @property
    def package(self) -> str:
        return self.packages[0]

    def at(self, tolerance: float) -> Callable[[Data], Array]:
        return partial(self.solve, tolerance=tolerance)


@dataclass(frozen=True)
class Row:
    name: str
    model: str | Callable[[Data], Any]
    """The text that cvxlite solves, whose variable is `x`; or what makes that problem from the data."""
    data: Callable[..., Data]
    """Draws an instance from a generator and a function that scales a full-size dimension. Keywords vary it."""
    objective: Callable[[Data, Array], Any]
    """The judge of every solver's x, written without cvxlite. On a path it takes and gives one row per value."""
    peers: tuple[Peer, ...]
    bar: float
    """The least ratio of the fastest peer's time to ours."""
    violation: Callable[[Data, Array], float] = lambda data, x: 0.0
    """How far x is from feasible, for data of about unit size."""
    path: str | None = None
    """The parameter to trace, whose entry in the data holds all its values."""
    workflow: Callable[[Any, Data], tuple[Array, Any]] | None = None
    """What to do with the problem instead of one solve. It gives the x to judge, and its last result."""
    floor: tuple[Step, ...] = ()
    is_main: bool = False
    """Whether it must meet its bar on other seeds and sizes too."""
    is_varied: bool = True
    order: str = "C"
    """The memory order that the peers prefer. Every solver gets it, so no peer pays for a conversion."""
    dimensions: int = 2
    """The number of entries in the data grows as this power of the scale."""
    python: Callable[[Data, Any], Any] | None = None
    """The same problem in the Python interface, from the data and `variable`."""
    variable: Callable[[Data], Any] = lambda data: cl.Variable(data.A.shape[1], "x")
    real: Mapping[str, Callable[[], Data]] = field(default_factory=dict)
    """Instances from real data, by the data set's name."""

    @property
    def varied_bar(self) -> float:
        """No variation may be slower than its best peer, unless the row itself may."""
        return min(self.bar, 1)


def like_y(data: Data) -> Any:
    return cl.Variable(data.y.shape, "x")


def cvxpy_peers(build: Callable[[Any, Data], tuple[Any, Any, list[Any]]], *solvers: str) -> tuple[Peer, ...]:
    """CVXPY with each of these solvers. `build(cvxpy, data)` gives the variable, the objective and the constraints."""
    keywords = {
        "Clarabel": ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        "SCS": ("eps_abs", "eps_rel"),
        "PIQP": ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"),
    }

    def peer(solver: str) -> Peer:
        def solve(data, tolerance):
            import cvxpy

            x, objective, constraints = build(cvxpy, data)
            problem = cvxpy.Problem(cvxpy.Minimize(objective), constraints)
            problem.solve(solver=solver.upper(), **dict.fromkeys(keywords[solver], tolerance))
            return x.value

        return Peer(f"CVXPY+{solver}", ("cvxpy", solver.lower()), solve, TOLERANCES[2:11])

    return tuple(map(peer, solvers))
