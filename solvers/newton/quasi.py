"""minimise a smooth objective without constraints, where a Hessian costs many passes over the data.

Limited-memory BFGS (Liu and Nocedal, 1989) with a nearly exact line search. It starts from a cheap stand-in for the
Hessian, and buys a truer one when its own rate of progress says that this pays.
"""

from math import inf, log

import numpy as np

from ..arrays import Array
from ..composite import Composite, Outcome
from ..curvature import is_quadratic
from ..progress import AIM, Progress
from ..recession import recedes
from ..systems import pass_seconds
from ..units import Units, pull
from .hessian import Curvature, estimable_terms, hessian_seconds, is_robust_fit, is_unconfined, long_softmaxes
from .memory import Memory
from .metrics import Metric, metrics_for
from .objective import Point
from .start import is_worth_sampling
from .steps import Steps

LEAST_PRICE = 3.0
"""The steps that a Hessian must cost for this method to beat Newton's, unless a sample can stand for the data."""
DENSE_PRICE, ROBUST_PRICE = 1.5, 15.0
"""The same on large dense data, and there for a robust fit, in which Newton's method needs just one Hessian."""
FIRST_PRICE = 1.5
"""The most steps that the first metric may cost."""
SETTLED = 8
"""Steps without headway."""
MOST_STEPS, MOST_HESSIANS, MOST_REFUSALS, PATIENCE = 20_000, 12, 8, 200
VANISHED = 1e-7
"""The share of their typical size below which a gradient's terms count as none."""
LONGEST = 30.0
STRIDE = 1e-3
UNMOVED = 1e-7
"""A fall below this share of the objective's size leaves the Hessian as it was."""
LEAST_PAIRS, MOST_PAIRS = 2, 40


def step_seconds(problem: Composite) -> float:
    return sum((pass_seconds(term.map, in_single=True) for term in problem.terms), 1.5e-4)


def suits(problem: Composite) -> bool:
    if all(is_quadratic(term.function) for term in problem.terms) or not is_unconfined(problem):
        return False
    if long_softmaxes(problem):
        return True
    if any(term.map.is_dense and is_worth_sampling(term, problem.size) for term in problem.terms):
        return False
    least_price = (ROBUST_PRICE if is_robust_fit(problem) else DENSE_PRICE) if estimable_terms(problem) else LEAST_PRICE
    return hessian_seconds(problem) > least_price * step_seconds(problem)


class _Directions:
    """Quasi-Newton directions, over the metric that is predicted to finish soonest."""

    def __init__(self, curvature: Curvature, point: Point) -> None:
        problem, self._curvature = curvature.problem, curvature
        self._metrics, self._step_seconds = metrics_for(curvature), step_seconds(problem)
        # The corrections should cost less than the products with the data.
        pairs = int(self._step_seconds / (2e-8 * problem.size))
        self.memory = Memory(problem.size, min(max(pairs, LEAST_PAIRS), MOST_PAIRS))
        self.hessians = 0
        # The first steps change the Hessian so much that only its rough shape is worth having.
        cheap = [metric for metric in self._metrics if not metric.is_scaled and self._price(metric) < FIRST_PRICE]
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
            if metric is self.metric and self._curvature.estimates and sum(self._falls) < UNMOVED * new.magnitude:
                # The Hessian has hardly changed, so its estimate is at fault.
                self._curvature.estimates = False
            else:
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
    """About the summed magnitudes of the gradient's terms."""
    problem = point.problem
    sizes = (pull(term.map, np.abs(z)) for term, z in zip(problem.terms, point.z, strict=True))
    return sum(sizes, np.abs(problem.cost) + VANISHED * units.forces)


def _is_striding(units: Units, origin: Array, before: Array, x: Array) -> bool:
    """Along a ray the steps do not shrink. Where they do, the pass that tests for one is spared."""
    return units.length(x - before) > STRIDE * units.length(x - origin)


def descend_by_quasi_newton(point: Point, curvature: Curvature, progress: Progress) -> Outcome | Point:
    """The outcome, or else the point from which Newton's method must go on."""
    problem, units, control = curvature.problem, curvature.units, progress.control
    origin, estimated = point.x, curvature.estimates
    steps, directions, goal = Steps(point, units), _Directions(curvature, point), _Goal(progress)
    can_recede = not any(is_quadratic(term.function) for term in problem.terms)
    least = residual = progress.relative(point.gradient)
    old, length, idle = point, 1.0, 0
    for step in range(MOST_STEPS):
        # Rounding can hold the gradient above the aim, and the judge allows for that.
        has_settled = idle % SETTLED == SETTLED - 1 and residual < control.tol
        if has_settled or goal.is_near(point, residual) or steps.has_drifted(residual) or control.expired:
            point = steps.anchored(point)
            residual = progress.relative(point.gradient)
        progress.iterations = step
        progress.keep(point.x, point.z)
        control.report(iteration=step, objective=point.value, gradient=residual, step=length)
        if (has_settled or goal.is_near(point, residual)) and goal.is_reached(point):
            return Outcome.CONVERGED
        if control.expired:
            return Outcome.LIMIT
        is_due = can_recede and step > 4 and step.bit_count() == 1
        if is_due and _is_striding(units, origin, old.x, point.x) and recedes(problem, units, point.x - origin):
            progress.ran_away = True
            return Outcome.STALLED
        is_stuck = idle > PATIENCE or goal.refusals > MOST_REFUSALS or directions.hessians > MOST_HESSIANS
        if is_stuck or curvature.estimates != estimated:
            break
        if not (found := steps.take(point, directions.direction(point.gradient), residual)):
            # Gathered errors can spoil a direction, so one more is tried without them.
            point = steps.anchored(point, cautiously=True)
            residual = progress.relative(point.gradient)
            directions.memory.clear()
            if not (found := steps.take(point, directions.direction(point.gradient), residual)):
                break
        old, (point, length) = point, found
        residual = progress.relative(point.gradient)
        idle, least = (0, residual) if residual < 0.9 * least else (idle + 1, least)
        curvature.note_step(1.0)
        # Only the blur of single precision makes a Hessian that much too stiff.
        curvature.estimates &= not (directions.metric.is_scaled and length > LONGEST)
        directions.note(old, point, goal.aim / residual if residual else 1.0)
    point = steps.anchored(point)
    progress.keep(point.x, point.z)
    return point if hessian_seconds(problem) < MOST_STEPS * step_seconds(problem) else Outcome.STALLED
