"""minimise a smooth objective without constraints, where a Hessian costs many passes over the data.

Limited-memory BFGS (Liu and Nocedal, 1989) with a nearly exact line search. It starts from a cheap stand-in for the
Hessian, and buys a truer one when its own rate of progress says that this pays. Only the changes of the arguments and
of the gradient go through the data in single precision, so their errors shrink with the steps.
"""

from math import inf, log

import numpy as np

from ..accuracy import FLOOR
from ..arrays import Array
from ..composite import Composite, Outcome
from ..curvature import has_domain, is_equality, is_quadratic
from ..progress import AIM, Progress
from ..recession import ABSURD, recedes
from ..single import fits_single_precision, in_single_precision
from ..systems import has_dense_data, pass_seconds
from ..units import Units, has_cusp
from .glide import glide
from .hessian import Curvature, estimable_terms, hessian_seconds
from .memory import Memory
from .metrics import Metric, metrics_for
from .objective import Point, dual_level, evaluate
from .start import is_worth_sampling

LEAST_PRICE = 3.0
"""The steps that a Hessian must cost for this method to beat Newton's, unless a sample can stand for the data."""
FIRST_PRICE = 1.5
"""The most steps that the first metric may cost."""
SETTLED = 8
"""Steps without headway."""
MOST_STEPS, MOST_HESSIANS, MOST_REFUSALS, PATIENCE = 20_000, 12, 8, 200
DRIFT = 1e-3
"""The gradient is formed afresh after its first and greatest change, and again once it has shrunk to this share."""
LEAST_PAIRS, MOST_PAIRS = 2, 40


def step_seconds(problem: Composite) -> float:
    return sum((pass_seconds(term.map, in_single=True) for term in problem.terms), 1.5e-4)


def suits(problem: Composite) -> bool:
    functions = [term.function for term in problem.terms]
    if all(map(is_quadratic, functions)) or any(is_equality(g) or has_domain(g) or has_cusp(g) for g in functions):
        return False
    if any(term.map.is_dense and is_worth_sampling(term, problem.size) for term in problem.terms):
        return False
    return hessian_seconds(problem) > (1 if estimable_terms(problem) else LEAST_PRICE) * step_seconds(problem)


class _Directions:
    """Quasi-Newton directions, over the metric that is predicted to finish soonest."""

    def __init__(self, curvature: Curvature, point: Point) -> None:
        problem = curvature.problem
        self._metrics, self._step_seconds = metrics_for(curvature), step_seconds(problem)
        # The corrections should cost less than the products with the data.
        pairs = int(self._step_seconds / (2e-8 * problem.size))
        self.memory = Memory(problem.size, min(max(pairs, LEAST_PAIRS), MOST_PAIRS))
        self.hessians = 0
        cheap = [metric for metric in self._metrics if self._price(metric) < FIRST_PRICE]
        self._adopt(cheap[-1], point)

    def _price(self, metric: Metric) -> float:
        return metric.seconds / self._step_seconds

    def _adopt(self, metric: Metric, point: Point) -> None:
        self.metric, self._inverse, self._scale = metric, metric.build(point), 1.0
        self._falls: list[float] = []
        self.hessians += metric.is_scaled
        self.memory.clear()

    def direction(self, gradient: Array) -> Array:
        return self.memory.direction(gradient, lambda vector: self._scale * self._inverse(vector))

    def note(self, old: Point, new: Point, shrinkage: float) -> None:
        """`shrinkage` is the share to which the gradient has yet to fall."""
        move, change = new.x - old.x, new.gradient - old.gradient
        self.memory.note(move, change)
        self._falls.append(fall := float(move @ change))
        if fall > 0 and not self.metric.is_scaled:
            self._scale = fall / float(change @ self._inverse(change))
        if 0 < shrinkage < 1 and (metric := self._bargain(log(shrinkage))):
            self._adopt(metric, new)

    def _bargain(self, distance: float) -> Metric | None:
        """A rate is known only roughly, so no metric is bought before the present one has cost a share of its price."""
        age = len(self._falls)
        if not (span := min(age - 1, max(3, age // 2))):
            return None
        earlier, latest = self._falls[-1 - span], self._falls[-1]
        steps_left = distance / (log(latest / earlier) / (2 * span)) if 0 < latest < earlier else inf
        truer = self._metrics[self._metrics.index(self.metric) + 1 :] or [self.metric]
        totals = {metric: self._price(metric) + distance / log(metric.rate) for metric in truer}
        best = min(totals, key=totals.__getitem__)
        return best if 1.2 * totals[best] < steps_left and 2 * age >= self._price(best) else None


class _Steps:
    """Moves along directions, through the data in single precision where its sizes allow."""

    def __init__(self, problem: Composite, units: Units) -> None:
        self._units, self._maps = units, [term.map for term in problem.terms]
        self._rounds = any(map(has_dense_data, self._maps)) and fits_single_precision(units)
        if self._rounds:
            self._maps = [in_single_precision(linear_map) for linear_map in self._maps]

    def take(self, point: Point, dx: Array, afresh: bool) -> tuple[Point, float] | None:
        """The new gradient is the old one plus its change, unless it is to be formed `afresh`."""
        if self._rounds:
            # x must move as the arguments do.
            dx = dx.astype(np.float32).astype(float)
        found = glide(point, self._units, self._maps, dx)
        if not found or self._units.length(found[1] * dx) > ABSURD:
            return None
        if self._rounds and not afresh:
            triples = zip(self._maps, point.z, found[0].z, strict=True)
            found[0].gradient = sum((part.rmatvec(new - old) for part, old, new in triples), point.gradient)
        return found


class _Goal:
    """Foretells the judge's verdict, since a refusal costs many passes over the data."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self.aim, self.refusals = progress, AIM * progress.control.tol, 0
        self._sizes: Array | None = None

    def is_near(self, point: Point, residual: float) -> bool:
        if residual > self.aim or abs(point.gradient @ point.x) > self.aim * point.magnitude / 2:
            return False
        if self._sizes is None:
            self._sizes = _gradient_sizes(point, self._progress.units)
        return bool(np.all(np.abs(point.gradient) <= self.aim * self._sizes))

    def is_reached(self, point: Point) -> bool:
        if self._progress.judge(point.x, point.z):
            return True
        self.aim, self.refusals = self.aim * min(self._progress.shortfall / 2, 0.5), self.refusals + 1
        return False


def _gradient_sizes(point: Point, units: Units) -> Array:
    """The summed magnitudes of the gradient's terms. In sparse data each column has rows of its own."""
    problem, typical = point.problem, dual_level(point, units) * units.forces
    if any(term.map.is_dense for term in problem.terms):
        return typical
    sizes = (term.map.abs_rmatvec(np.abs(z)) for term, z in zip(problem.terms, point.z, strict=True))
    return sum(sizes, np.abs(problem.cost) + FLOOR * typical)


def descend_by_quasi_newton(point: Point, curvature: Curvature, progress: Progress) -> Outcome | Point:
    """The outcome, or else the point from which Newton's method must go on."""
    problem, units, control = curvature.problem, curvature.units, progress.control
    origin, estimated = point.x, curvature.estimates
    steps, directions, goal = _Steps(problem, units), _Directions(curvature, point), _Goal(progress)
    can_recede = not any(is_quadratic(term.function) for term in problem.terms)
    anchor = least = residual = progress.relative(point.gradient)
    length, idle = 1.0, 0
    for step in range(MOST_STEPS):
        progress.iterations = step
        control.report(iteration=step, objective=point.value, gradient=residual, step=length)
        # Rounding can hold the gradient above the aim, and the judge allows for that.
        has_settled = idle % SETTLED == SETTLED - 1 and residual < control.tol
        if has_settled or goal.is_near(point, residual):
            point = (evaluate(problem, units, point.x) or point) if step else point
            if (has_settled or goal.is_near(point, 0.0)) and goal.is_reached(point):
                return Outcome.CONVERGED
        progress.keep(point.x, point.z)
        if control.expired:
            return Outcome.LIMIT
        if can_recede and step > 4 and step.bit_count() == 1 and recedes(problem, units, point.x - origin):
            progress.ran_away = True
            return Outcome.STALLED
        is_stuck = idle > PATIENCE or goal.refusals > MOST_REFUSALS or directions.hessians > MOST_HESSIANS
        if is_stuck or curvature.estimates != estimated:
            break
        if afresh := residual < DRIFT * anchor:
            anchor = residual * DRIFT
        if not (found := steps.take(point, directions.direction(point.gradient), afresh or not step)):
            break
        old, (point, length) = point, found
        residual = progress.relative(point.gradient)
        idle, least = (0, residual) if residual < 0.9 * least else (idle + 1, least)
        curvature.note_step(1.0)
        directions.note(old, point, goal.aim / residual if residual else 1.0)
    if hessian_seconds(problem) > MOST_STEPS * step_seconds(problem):
        return Outcome.STALLED
    return evaluate(problem, units, point.x) or Outcome.STALLED
