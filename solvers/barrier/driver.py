"""minimise cost'x + Σ g_i(A_i x + b_i) for piecewise linear-quadratic and differentiable g_i.

Mehrotra's (1992) predictor-corrector from an infeasible start. A piecewise term is the support function of a box,
so its slacks are eliminated and it adds only a diagonal weight to the Newton system (Aravkin, Burke and Pillonetto,
2013). Differentiable terms add their Hessians, and a line search keeps their expansions trustworthy.
"""

import numpy as np

from ..composite import Composite, Outcome, Solution
from ..control import Control
from ..progress import Progress
from ..systems import Step
from ..thinning import thinned
from ..units import units_of
from .crossover import Crossover
from .iterate import Iterate
from .parts import SHORTEST_STEP, shortened

MOST_ITERATIONS = 200
REFINEMENTS = 4
LATE = 1e-6
"""The relative gap from which weights are so large that they magnify rounding errors."""
EARLY = 1e-4
"""The relative gap down to which a box's weights are even enough for single precision and for unrefined steps."""
MOST_ESTIMATES = 20
SHORT, JAMMED, MOST_RESTARTS = 0.1, 3, 3
"""After JAMMED steps in a row that are shorter than SHORT, the method starts again."""


def solve(problem: Composite, control: Control, start: Solution | None = None) -> Solution:
    """A warm start that stalls is followed by a cold one."""
    if start is not None and start.outcome is Outcome.CONVERGED:
        solution = _run(problem, control, start)
        if solution.outcome is Outcome.CONVERGED or not solution.details.get("warm") or control.expired:
            return solution
    return _run(problem, control, None)


def _run(problem: Composite, control: Control, start: Solution | None) -> Solution:
    with np.errstate(all="ignore"):
        problem = thinned(problem)
        units = units_of(problem)
        point = Iterate(problem, units)
        progress = Progress(problem, units, control, {"method": "composite", "system": point.system.name})
        try:
            if start and point.pairs and point.resume(start.x, start.z):
                progress.details["warm"] = True
            else:
                point.start()
            reached = _follow_path(point, progress, control)
            if isinstance(reached, Solution):
                return reached
            solution = progress.finish(reached)
        except np.linalg.LinAlgError:
            return progress.finish(Outcome.STALLED)
        if solution.outcome is Outcome.CONVERGED and solution.x is point.shown and point.is_closing_in:
            progress.details["sides"] = point.sides
        return solution


def _follow_path(point: Iterate, progress: Progress, control: Control) -> Outcome | Solution:
    crossover = Crossover(point, progress)
    careful = point.system.needs_refinement and not point.system.errs_slightly
    primal = error = 0.0
    energy, expected, infeasibility = np.inf, np.inf, point.gap
    short_steps = restarts = 0
    for iteration in range(MOST_ITERATIONS):
        residual = progress.relative(point.residual)
        control.report(iteration=iteration, gap=point.gap, dual_residual=residual, step=primal)
        distances = (point.gap + energy, infeasibility)
        value = point.curved_value if point.bending else np.inf
        if max(point.gap, infeasibility) < control.tol * point.magnitude:
            point.shown = point.within_bounds()
        if outcome := progress.record(point.shown, point.z, residual, point.gap, point.magnitude, distances, value):
            return outcome
        if solution := crossover.attempt(residual):
            return solution
        if residual > expected and not point.bending and not point.system.samples:
            shows_in_gap = 100 * abs(float(point.residual @ point.x)) > control.tol * point.magnitude
            careful |= shows_in_gap or 100 * residual > control.tol
        careful |= point.system.needs_refinement and (point.gap <= EARLY * point.magnitude or short_steps > 0)
        careful |= point.system.refines_cheaply and point.gap < LATE * point.magnitude
        if point.system.samples and (point.gap < EARLY * point.magnitude or careful or iteration > MOST_ESTIMATES):
            point.sharpen(curves_too=careful or iteration > MOST_ESTIMATES)
        point.factor()
        step, primal, dual = _predict_and_correct(point, REFINEMENTS * careful, error)
        short_steps, energy = short_steps + 1 if min(primal, dual) < SHORT else 0, 0.0
        if short_steps >= JAMMED and (infeasibility > 1e-3 * point.gap or residual > 1e-5):
            if restarts == MOST_RESTARTS:
                return Outcome.STALLED
            point.restart()
            progress.forget()
            short_steps, restarts, expected, infeasibility, error = 0, restarts + 1, np.inf, point.gap, 0.0
            continue
        if point.bending or not point.boxes:
            primal, energy, error = _search(point, step, primal)
            dual = primal
        if progress.runs_away(primal * step.dx) or not min(primal, dual) > SHORTEST_STEP:
            return Outcome.STALLED
        point.advance(step, primal, dual)
        infeasibility, expected = infeasibility * (1 - min(primal, dual)), 3 * (1 - dual) * residual
    return Outcome.LIMIT


def _lengths(point: Iterate, falls: tuple[float, float], fraction: float) -> tuple[float, float]:
    """Step lengths that go this fraction of the way to the boundary. Curvature ties the two together."""
    push_fall, room_fall = falls if point.is_linear else (max(falls),) * 2
    return fraction / max(push_fall, fraction), fraction / max(room_fall, fraction)


def _predict_and_correct(point: Iterate, refinements: int, error: float) -> tuple[Step, float, float]:
    """The gap must not fall far below `error`, which is how far the last step strayed from its quadratic model."""
    if not point.boxes:
        return point.direction(refinements)[0], 1.0, 1.0
    primal, dual = _lengths(point, point.direction(min(refinements, 1))[1], 1.0)
    ratio = min(point.gap_after(primal, dual) / point.gap, 1.0) if point.gap else 0.0
    gap = max(ratio**3 * point.gap, min(point.gap / 2, error / 10))
    reach, fraction = min(primal, dual), 1 - min(max(ratio / 10, 1e-4), 0.01)
    # The second-order term can mislead far from the path. Then a plain step toward the path takes its place.
    for aim, trust in ((gap, 1.0 if reach > 0.1 else reach**2), (max(gap, point.gap / 2), 0.0)):
        for box in point.boxes:
            box.correct(aim / point.pairs, trust)
        step, falls = point.direction(refinements)
        primal, dual = _lengths(point, falls, fraction)
        if min(primal, dual) > min(reach / 2, 0.3):
            break
    return step, primal, dual


def _search(point: Iterate, step: Step, length: float) -> tuple[float, float, float]:
    """The length that the curves allow, the step's energy, and the error of its quadratic model."""
    bending, quadratic = point.energies(step)
    promise = 0.8 * bending + 0.4 * quadratic + 0.2 * point.gap
    energy = bending + quadratic
    if not point.boxes:
        # Along a slope without curvature only the residual shows how far the step goes.
        fall = -float(point.residual @ step.dx)
        promise, energy = max(promise, 0.4 * fall), max(energy, fall)
    length, rise = shortened(point.bending, length, promise)
    return length, energy, abs(rise - length**2 * bending / 2)
