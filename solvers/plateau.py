"""Cross the plateau of a separated likelihood, to the constraint that ends it.

Far out on an exponential tail a row's loss is w exp(e), and soon below any tolerance. The solution still minimises
the sum of such rows. So hold all else in the objective still, and minimise the logarithm of that sum, which has a
slope of about one however small the sum is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .accuracy import Accuracy, measure
from .arrays import Array, Indices, Matrix, spread
from .composite import Composite, Outcome, Solution, Term
from .curvature import is_equality
from .functions import Differentiable, Exp, LogSumExp, Piecewise, Smooth, Softplus
from .maps import LinearMap
from .products import mixed, product
from .rank import kernel
from .recession import recedes
from .units import units_of

TAIL = -14.0
"""The exponent below which a row lies on its tail."""
LEAST_GAIN = 1e-6
"""In the logarithm of the tails' sum."""
BATCHES = (200, 200, 400, 800, 1600)
NEGLIGIBLE = -30.0
"""The logarithm of a tail's share in the sum, below which it has no say."""
MOST_DIRECTIONS = 1_000
KERNEL_WORK = 2e8


@dataclass(frozen=True, eq=False)
class Tails:
    """After a step d, a term's tails sum to Σ exp(logs + mixer A d), provided that held A d = 0."""

    logs: Array
    mixer: Matrix
    held: tuple[LinearMap, Indices | None]


def across_plateau(
    problem: Composite, solution: Solution, solve: Callable[[Composite], Solution | None], tol: float
) -> tuple[Solution, Accuracy] | None:
    """A point with lower tails that passes the judge, or None. `solve` returns only an accurate solution."""
    walls = [term for term in problem.terms if term.function.is_constraint and not is_equality(term.function)]
    if not walls:
        return None
    tails = {term: found for term in problem.terms if (found := _tails(term, solution.x))}
    # No wall ends the plateau of a point that is itself a way out.
    if not tails or recedes(problem, units_of(problem), solution.x):
        return None
    if (basis := _level_directions(problem, tails, walls)) is None:
        return None
    slopes = sp.vstack(
        [product(mixed(part.mixer, term.map).sparse, basis) for term, part in tails.items()], format="csr"
    )
    moving = np.flatnonzero(np.diff(slopes.indptr))
    if not len(moving):
        return None
    logs = np.concatenate([part.logs for part in tails.values()])[moving]
    slopes = slopes[moving]
    step = _lowest_step(slopes, logs, [_wall_along(term, solution.x, basis) for term in walls], solve)
    total = LogSumExp(1, len(logs)).value
    if step is None or (lowest := total(logs + slopes @ step.x)) > total(logs) - LEAST_GAIN:
        return None
    x, z = solution.x + basis @ step.x, dict(zip(problem.terms, solution.z, strict=True))
    z |= {term: g.derivatives(term.argument(x))[1] for term in tails if isinstance(g := term.function, Differentiable)}
    # A wall may be held by the tails alone, or by the rest of the objective.
    for multipliers in (z | {term: np.exp(lowest) * part for term, part in zip(walls, step.z[1:], strict=True)}, z):
        if (accuracy := measure(problem, x, tuple(multipliers.values()), tol)).error <= tol:
            return replace(solution, outcome=Outcome.CONVERGED, x=x, z=accuracy.z), accuracy
    return None


def _lowest_step(
    slopes: Matrix, logs: Array, walls: list[Term], solve: Callable[[Composite], Solution | None]
) -> Solution | None:
    """The logarithm's Hessian has an entry for each pair of tails, so they come in by batches, the highest first."""
    size, heights, is_chosen, step = slopes.shape[1], logs, np.zeros(len(logs), dtype=bool), None
    for batch in BATCHES:
        order = np.argsort(-heights, kind="stable")
        waiting = order[~is_chosen[order]]
        if step and not np.any(heights[waiting] > heights.max() + NEGLIGIBLE):
            break
        is_chosen[waiting[:batch]] = True
        rows = np.flatnonzero(is_chosen)
        total = Term(LogSumExp(1, len(rows)), LinearMap.of(slopes[rows]), logs[rows])
        if (step := solve(Composite(size, (total, *walls), np.zeros(size)))) is None:
            return None
        heights = logs + slopes @ step.x
    return step


def _tails(term: Term, x: Array) -> Tails | None:
    function = term.function
    if isinstance(function, LogSumExp):
        return _unlikely_classes(function, term.map, term.argument(x))
    if not isinstance(function, Smooth) or not isinstance(function.curve, Softplus | Exp):
        return None
    u, (lower, upper) = term.argument(x), function.dual_limits
    is_tail = ((u < TAIL) & (lower == 0)) | ((u > -TAIL) & (upper == 0))
    if not len(rows := np.flatnonzero(is_tail)):
        return None
    logs = np.log(spread(function.weights, len(u))[rows]) - np.abs(u[rows])
    mixer = sp.diags_array(-np.sign(u), format="csr")[rows]
    return Tails(logs, mixer, (term.map, np.flatnonzero(~is_tail)))


def _unlikely_classes(function: LogSumExp, linear: LinearMap, u: Array) -> Tails | None:
    count, width = function.count, function.width
    tops = u.reshape(count, width).argmax(axis=1) + width * np.arange(count)
    likeliest, slope = np.repeat(tops, width), spread(function.slope, len(u))
    if not (is_tail := (u - u[likeliest] < TAIL) & (slope == 0)).any():
        return None
    weights, identity = spread(function.weights, count), sp.eye_array(len(u), format="csr")
    contrasts = identity - identity[likeliest]
    is_tilted = weights + slope.reshape(count, width).sum(axis=1) != 0
    held = sp.vstack([contrasts[~is_tail], identity[tops[is_tilted]]], format="csr")
    logs = u - u[likeliest] + np.repeat(np.log(weights), width)
    return Tails(logs[is_tail], contrasts[is_tail], (mixed(held, linear), None))


def _level_directions(problem: Composite, tails: dict[Term, Tails], walls: list[Term]) -> Matrix | None:
    """A basis of the steps that change only the tails and the walls."""
    stack = [tails[term].held if term in tails else (term.map, None) for term in problem.terms if term not in walls]
    if problem.cost.any():
        stack.append((LinearMap.of(problem.cost[None, :]), None))
    found = kernel(stack, problem.size, MOST_DIRECTIONS, KERNEL_WORK)
    return sp.csr_array(found.basis) if found and found.is_complete and not found.is_zero else None


def _wall_along(term: Term, x: Array, basis: Matrix) -> Term:
    function, u = term.function, term.argument(x)
    if isinstance(function, Piecewise):
        # A row that cannot move may miss its bound by the tolerance.
        u = np.maximum(u, 0) if function.has_upper else np.minimum(u, 0)
    return Term(function, LinearMap.of(product(term.map.sparse, basis)), np.array(u))
