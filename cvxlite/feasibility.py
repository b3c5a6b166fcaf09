"""Points of sets that are known through an oracle, and how deep inside a set a point lies."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from .backends.feasibility import BACKENDS, step_limit
from .certificate import plain
from .dispatch import check_options
from .errors import Error, did_you_mean, within_memory
from .expression.values import as_data, first_position
from .form.form import Form
from .solvers.arrays import Array, scale_rows
from .solvers.control import Control
from .solvers.feasibility.alternative import width_of
from .solvers.feasibility.oracles import tightest_multiplier
from .solvers.feasibility.outside import iterates_in
from .solvers.feasibility.rows import column_sizes, norm, reciprocal, row_norms, unit_rows
from .solvers.feasibility.search import Search
from .solvers.feasibility.smooth import SmoothPerceptron
from .solvers.feasibility.system import System
from .solvers.functions import SecondOrder, Semidefinite

MOST_ORACLE_STEPS = 1_000_000
PATIENCE = 500
"""The steps per dimension that relaxation gets before the set counts as thin."""
CUT_TOLERANCE = 1e-9
"""How far a'y may exceed b, relative to their terms, before a cut counts as wrong."""
KEPT_ENTRIES = 1_000_000
"""Of the latest cuts, which give the margin."""


@dataclass(frozen=True, eq=False)
class OracleResult:
    """The fields of a model's result that make sense without a model. The point is `result["y"]`."""

    status: Literal["optimal", "limit"]
    backend: str
    iterations: int
    point: Array
    """Under `limit`, the last iterate, which is outside the set."""
    cuts: Sequence[tuple[Array, float]] = field(repr=False)

    @property
    def variables(self) -> dict[str, Array]:
        return {"y": self.point}

    @property
    def margin(self) -> float:
        """The least slack of the oracle's cuts, with rows of length one; on a cone, at y / ‖y‖.

        The set may have nearer sides that the oracle never showed, so this bounds the point's depth from above.
        """
        if self.status != "optimal":
            raise Error("no point was found, so there is no margin")
        least = min(((normal @ self.point - level) / norm(normal) for normal, level in self.cuts), default=inf)
        return float(least if any(level for _, level in self.cuts) else least / (norm(self.point) or 1.0))

    @property
    def objective(self) -> float | None:
        return 0.0 if self.status == "optimal" else None

    def __getitem__(self, name: str) -> Array:
        if name != "y":
            raise Error(f"the point that find_point seeks is named y, not {name}")
        return self.point

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("status", "objective", "backend", "iterations")}
        return plain({**figures, "variables": self.variables})


@within_memory()
def find_point(
    oracle: Callable[[Array], Any],
    dim: int,
    backend: str | None = None,
    *,
    time_limit: float | None = None,
    **options: Any,
) -> OracleResult:
    """Find a point of a convex set in `dim` dimensions.

    `oracle(y)` returns None if y is in the set, and otherwise (a, b) with a'y ≤ b ≤ a'v for every v in it.
    The status is `optimal` once the oracle accepts a point, or else `limit`: an oracle cannot show a set empty.
    By default `relaxation` starts, and hands a thin set to `rescaled_perceptron`. `options` are the backend's.
    """
    if not callable(oracle):
        raise Error(f"the oracle must be a function, not {type(oracle).__name__}")
    if not isinstance(dim, Integral) or dim < 1:
        raise Error(f"dim must be a positive integer, not {dim!r}")
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) >= 0):
        raise Error(f"time_limit must be a number of seconds, not {time_limit!r}")
    usable = {known.name: known for known in BACKENDS if not isinstance(known.method({}), SmoothPerceptron)}
    if backend is not None and backend not in usable:
        raise Error(
            f"backend {backend} cannot work from an oracle; {', '.join(usable)} can.{did_you_mean(backend, usable)}"
        )
    check_options(backend, {key: value for key, value in options.items() if key != "max_iterations"})
    control = Control(deadline=inf if time_limit is None else time.monotonic() + time_limit)
    most_steps, steps = step_limit(options, MOST_ORACLE_STEPS), 0
    plan = {backend: most_steps} if backend else {"relaxation": PATIENCE * int(dim), "rescaled_perceptron": most_steps}
    cuts: deque[tuple[Array, float]] = deque(maxlen=KEPT_ENTRIES // (int(dim) + 20) + 1)

    def separate(y: Array) -> tuple[Array, float] | None:
        if cut := _checked_cut(oracle(y.copy()), y):
            cuts.append(cut)
        return cut

    for name, allowed in plan.items():
        iterates = iterates_in(separate, int(dim), usable[name].method(options))
        search = Search(iterates, control)
        search.advance(min(allowed, most_steps - steps))
        steps += search.steps
        if search.found or steps == most_steps or control.expired:
            break
    return OracleResult("optimal" if search.found else "limit", name, steps, search.point, cuts)


def _checked_cut(answer: Any, y: Array) -> tuple[Array, float] | None:
    """The oracle's cut, scaled to a greatest entry of one."""
    if answer is None:
        return None
    try:
        normal, level = answer
        normal, level = np.asarray(normal, dtype=float), float(level)
    except (TypeError, ValueError):
        raise Error(f"the oracle must return None or a pair (a, b) of a vector and a number, not {answer!r}") from None
    if normal.shape != y.shape:
        raise Error(f"the oracle's a has shape {normal.shape}, but y has shape {y.shape}")
    magnitudes = np.abs(normal)
    if not (0 < (peak := magnitudes.max()) < inf and isfinite(level)):
        raise Error(
            f"the oracle's cut must be finite, with a nonzero a, but at y = {y} it is a = {normal}, b = {level}"
        )
    if (excess := normal.dot(y) - level) > 0 and excess > CUT_TOLERANCE * (magnitudes.dot(np.abs(y)) + abs(level)):
        raise Error(
            f"the oracle's cut does not separate its point: a'y = {normal @ y:.6g} exceeds b = {level:.6g} at y = {y}. "
            "It must have a'y <= b <= a'v for every v in the set"
        )
    return normal / peak, level / peak


@within_memory()
def cone_width(A: Any) -> float:
    """The radius of the largest ball in {y : A'y > 0} whose centre has length one, or 0 if that cone is empty."""
    columns = as_data(A, "A").value
    if columns.ndim != 2:
        raise Error(f"A must be a matrix with one column for each inequality, but its shape is {columns.shape}")
    if position := first_position(columns, np.isinf):
        raise Error(f"A has an infinite value{position}")
    rows = sp.csr_array(columns.T) if sp.issparse(columns) else columns.T
    # Dividing by the greatest entry first keeps the squares in range.
    return width_of(unit_rows(scale_rows(rows, reciprocal(column_sizes(columns)))))


def margin(form: Form, x: Array) -> float:
    """The least slack of the inequalities, with rows of length one; on a cone, at x / ‖x‖.

    A second-order or matrix inequality counts with the row that its least eigenvalue gives.
    """
    # The rows that only tie an auxiliary variable to its atom are none of the user's inequalities.
    terms = tuple(
        term for term, origin in zip(form.composite.terms, form.origins, strict=True) if origin.role != "graph"
    )
    system = System(replace(form.composite, terms=terms), [False] * len(terms))
    pairs = [(term.argument(x), row_norms(term.map.matrix())) for term in system.inequalities]
    for term in system.curved:
        if isinstance(term.function, SecondOrder | Semidefinite):
            multiplier = tightest_multiplier(term.function, u := term.argument(x))
            pairs.append((np.array([multiplier @ u]), np.array([norm(term.map.rmatvec(multiplier))])))
    least = min((np.min(slacks[norms > 0] / norms[norms > 0], initial=inf) for slacks, norms in pairs), default=inf)
    return float(least / (norm(x[: form.user_size]) or 1.0) if System(form.composite, ()).is_cone else least)
