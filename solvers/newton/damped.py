"""minimise cost'x + Σ g_i(A_i x + b_i) for g_i with gradients, under linear equalities.

Newton's method with Armijo's line search, which for a generalised linear model is damped IRLS. Huber's loss and the
squared hinge enter through generalised Hessians. On tall data a sample gives the start and the first Hessian
(Byrd, Chin, Neveitt and Nocedal, 2011). A Hessian is kept, with BFGS corrections, for as long as that is cheaper.
"""

from math import log

import numpy as np

from ..accuracy import FLOOR
from ..arrays import Array
from ..composite import Composite, Dual, Outcome, Solution
from ..control import Control
from ..curvature import has_domain, is_quadratic
from ..progress import AIM, Progress
from ..systems import System, pass_seconds
from ..thinning import thinned
from ..units import has_cusp, units_of
from . import quasi
from .hessian import Curvature, hessian_seconds
from .memory import Inverse, Memory
from .objective import Point, dual_level, evaluate, search
from .start import by_interior_point, cold_start, fit_to_sample, inside_domains, is_nearly_polyhedral

MOST_ITERATIONS = 300
MOST_ESTIMATED_ITERATIONS = 20
SHARPNESS = 1e4
"""The Newton decrement squared must be this much smaller than a gap, since x is only as accurate as its root."""
PAIRS = 20


def solve_newton(problem: Composite, control: Control, start: Solution | None = None) -> Solution:
    with np.errstate(all="ignore"):
        problem = thinned(problem)
        curvature = Curvature(problem, units_of(problem))
        details = {"exact": not any(has_cusp(term.function) for term in problem.terms)}
        progress = Progress(problem, curvature.units, control, details, AIM)
        try:
            return progress.finish(_minimise(curvature, progress, start))
        except np.linalg.LinAlgError:
            return progress.finish(Outcome.STALLED)


def _minimise(curvature: Curvature, progress: Progress, start: Solution | None) -> Outcome:
    problem, units = curvature.problem, curvature.units
    x, borrowed = (start.x, None) if start else fit_to_sample(curvature) or (None, None)
    if quasi.suits(problem) and (point := evaluate(problem, units, np.zeros(problem.size) if x is None else x)):
        progress.details["method"] = "quasi-Newton"
        reached = quasi.descend_by_quasi_newton(point, curvature, progress)
        if isinstance(reached, Outcome):
            return reached
        x, borrowed = reached.x, None
    progress.details |= {"method": "Newton", "system": curvature.system.name}
    if x is None or not (point := _resumed(curvature, x)):
        point, borrowed = cold_start(curvature)
        if point and is_nearly_polyhedral(point):
            point, borrowed = by_interior_point(curvature, progress.control) or point, None
    if point is None and any(has_domain(term.function) for term in problem.terms):
        point = inside_domains(problem, units, progress.control)
    if point is None:
        return Outcome.STALLED
    if curvature.system.equalities:
        return _descend_on_equalities(point, curvature, progress)
    return _descend(point, curvature, progress, borrowed)


def _resumed(curvature: Curvature, x: Array) -> Point | None:
    """An earlier solution, moved onto the equalities, which may have changed."""
    system, point = curvature.system, evaluate(curvature.problem, curvature.units, x)
    if point is None or not system.equalities:
        return point
    curvature.refresh(point)
    return evaluate(curvature.problem, curvature.units, x + system.solve(0 * x, _violations(system, point), 4).dx)


def _descend(point: Point, curvature: Curvature, progress: Progress, borrowed: Inverse | None) -> Outcome:
    problem, units, control = curvature.problem, curvature.units, progress.control
    is_exact = all(is_quadratic(term.function) for term in problem.terms)
    passing = sum((pass_seconds(term.map) for term in problem.terms), 1e-4)
    price = (hessian_seconds(problem) if curvature.estimates else curvature.system.seconds) / passing
    memory = Memory(problem.size, PAIRS if price > 1 else 4)
    factor, rate, length, goal = borrowed, 0.0, 1.0, AIM * control.tol
    for iteration in range(MOST_ITERATIONS):
        residual = progress.relative(point.gradient)
        curvature.estimates &= iteration < MOST_ESTIMATED_ITERATIONS
        if factor is None or not (is_exact or (length == 1 and _serves(residual, rate, goal, price))):
            curvature.refresh(point)
            memory.clear()
            factor = curvature.inverse
        dx = memory.direction(point.gradient, factor)
        decrement = -float(point.gradient @ dx)
        control.report(iteration=iteration, objective=point.value, gradient=residual, step=length)
        gap = max(SHARPNESS * abs(decrement), abs(float(point.gradient @ point.x)) / 2)
        # A refusal by the judge is costly, so it is not asked before the residual is small beside its own terms.
        level = max(dual_level(point, units), FLOOR) if residual <= goal else 1.0
        if outcome := progress.record(point.x, point.z, residual / level, gap, point.magnitude, (gap,), point.value):
            return outcome
        if not (found := search(point, units, dx, -decrement)) or progress.runs_away(found[1] * dx):
            return Outcome.STALLED
        old, (point, length) = point, found
        curvature.note_step(length)
        memory.note(point.x - old.x, point.gradient - old.gradient)
        rate = progress.relative(point.gradient) / residual if residual else 0.0
    return Outcome.LIMIT


def _serves(residual: float, rate: float, goal: float, price: float) -> bool:
    """Whether finishing at the present rate is cheaper than a new Hessian, which costs `price` iterations."""
    if residual <= goal or rate == 0:
        return rate < 0.5
    digits = log(goal / residual)
    return rate < 0.5 and digits / log(rate) < price + digits / log(max(min(residual, 0.1), 1e-3))


def _violations(system: System, point: Point) -> list[Array | None]:
    return [u if index in system.equalities else None for index, u in enumerate(point.u)]


def _descend_on_equalities(point: Point, curvature: Curvature, progress: Progress) -> Outcome:
    problem, system = curvature.problem, curvature.system
    multipliers = {index: np.zeros(len(point.u[index])) for index in system.equalities}

    def dual() -> Dual:
        return tuple(multipliers.get(index, z) for index, z in enumerate(point.z))

    length = 1.0
    for iteration in range(MOST_ITERATIONS):
        curvature.refresh(point)
        step = system.solve(problem.dual_residual(dual()), _violations(system, point), 4)
        multipliers = {index: z + step.dz(index) for index, z in multipliers.items()}
        reduced = problem.dual_residual(dual())
        residual, decrement = progress.relative(reduced), -float(reduced @ step.dx)
        progress.control.report(iteration=iteration, objective=point.value, gradient=residual, step=length)
        gap = SHARPNESS * abs(decrement)
        if outcome := progress.record(point.x, dual(), residual, gap, point.magnitude, (gap,), point.value):
            return outcome
        found = search(point, curvature.units, step.dx, -decrement, float((reduced - point.gradient) @ step.dx))
        if not found or progress.runs_away(found[1] * step.dx):
            return Outcome.STALLED
        point, length = found
        curvature.note_step(length)
    return Outcome.LIMIT
