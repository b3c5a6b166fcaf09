"""When to stop, and with which point. Cheap measures on the scaled problem say when to ask the judge."""

from collections.abc import Callable, Iterator

import numpy as np

from ..accuracy import Accuracy
from ..arrays import EPS
from ..composite import Outcome
from ..control import Control
from . import finishing
from .certificates import certificates, projected_farkas
from .embedding import Iterate, Stepper
from .face import FaceSearch
from .products import largest
from .standard import Point

NEAR = 100.0
"""Residuals within this factor of the tolerance can be projected away."""
ALMOST = 3.0
"""The same for the gap, since the judge divides it by other magnitudes."""
SHARP_CERTIFICATE = 1e-12
USABLE_CERTIFICATE = 1e-9
"""Enough if the iteration can do no better."""
SUGGESTIVE_CERTIFICATE = 1e-5
PROMISING_CERTIFICATE = 1e-4
OUT_OF_REACH = 1e3
"""A Farkas vector with error e rules out points up to about 1 / e. It is trusted if that is so far beyond x."""
PATIENCE = 8
"""Iterations without progress before giving up."""
EXTRA_ITERATIONS = 6
USUAL_DOMINANCE = 100.0
MOST_ITERATIONS = 300


class Monitor:
    """`objective_unit` is the scaled objective over the judge's."""

    def __init__(self, judge: Callable[[Point], Accuracy], objective_unit: float, control: Control) -> None:
        self.judge, self.objective_unit, self.control = judge, objective_unit, control
        self.iterations, self.last_progress, self.extra_iterations = -1, 0, 0
        self.best: dict[Outcome, tuple[float, Point]] = {}
        """The least error for each claim, and its point. An error of CONVERGED above one is a cheap error plus one."""
        self.records: dict[str, float] = {}
        self.last: Point
        self.on_face: bool | None = None
        """Whether a search for the optimal face succeeded; None if there was none."""

    def is_finished(self, point: Iterate, stepper: Stepper | None, faces: FaceSearch | None) -> bool:
        """Take note of the next iterate, which came from this stepper."""
        problem, tol = point.problem, self.control.tol
        magnitude = float(np.abs(problem.q) @ np.abs(point.x) + point.x @ point.curvature)
        primal, dual = point.primal_error / point.x_size, point.dual_error / max(point.z_size, largest(point.curvature))
        gap = point.complementarity / max(1.0, magnitude)
        if stepper and not np.isfinite(primal + dual + gap):
            return True
        self.iterations += 1
        self.control.report(iteration=self.iterations, primal=primal, dual=dual, gap=gap, step=point.step_length)
        self._progress(primal=primal, dual=dual, gap=gap)
        self.last = Point(point.x, point.s, point.z)
        self._note(Outcome.CONVERGED, 1 + max(primal, dual, gap), self.last)
        if faces and stepper:
            exact = faces.solution(stepper.point, point, max(primal, dual, gap))
            self.on_face = bool(exact and self.judge(exact).error <= tol) if faces.tries else None
            if exact and self.on_face:
                self._note(Outcome.CONVERGED, 0.0, exact)
                return True
        for candidate in self._candidates(point, stepper, max(primal, dual), gap):
            accuracy = self.judge(candidate)
            self._progress(error=accuracy.error)
            self._note(Outcome.CONVERGED, 0.0 if accuracy.error <= tol else accuracy.error, candidate)
            if accuracy.error <= tol:
                # Go on while steps are good if the objective's terms cancel, or if a few of them dwarf the rest.
                wanted = max(tol * min(1.0, USUAL_DOMINANCE / problem.dominance), min(tol, 10 * EPS))
                share = min(1.0, 10 * abs(accuracy.objective) * self.objective_unit / max(1.0, magnitude))
                is_sharp = gap <= wanted * share or accuracy.gap <= wanted * max(share, 1e-4)
                if is_sharp and not (faces and faces.is_under_way):
                    return True
                break
        self.extra_iterations += self._error(Outcome.CONVERGED) == 0
        earlier = self._error(Outcome.INFEASIBLE)
        for outcome, error, proof in certificates(point):
            self._note(outcome, error, proof)
            self._progress(**{outcome.name: error})
            is_promising = outcome is Outcome.INFEASIBLE and error <= PROMISING_CERTIFICATE and not problem.curved
            if is_promising and stepper and (exact := projected_farkas(stepper, point)):
                self._note(outcome, 0.0, exact)
        return (
            self.extra_iterations > EXTRA_ITERATIONS
            or min(self._error(Outcome.INFEASIBLE), self._error(Outcome.RAY)) <= SHARP_CERTIFICATE
            or self._has_settled(point, earlier)
            or self.iterations - self.last_progress >= PATIENCE
            or self._is_out_of_budget()
        )

    def _has_settled(self, point: Iterate, earlier: float) -> bool:
        """Whether a usable Farkas vector of linear rows has stopped improving, with x not nearing a far solution."""
        enough = min(USABLE_CERTIFICATE, 1 / (OUT_OF_REACH * point.x_size))
        return not point.problem.curved and earlier / 2 < self._error(Outcome.INFEASIBLE) <= enough

    def _candidates(self, point: Iterate, stepper: Stepper | None, residual: float, gap: float) -> Iterator[Point]:
        """The points that may pass, the most useful first."""
        problem, tol = point.problem, self.control.tol
        if not problem.has_objective:
            if residual <= NEAR * tol:
                yield Point(point.x, point.s, np.zeros(len(point.z)))
            return
        if stepper and residual <= NEAR * tol:
            if gap <= NEAR * tol and min(point.largest_x, point.largest_z) < finishing.DUST:
                yield finishing.swept(stepper, point)
            if gap <= ALMOST * tol:
                if problem.inequalities:
                    yield finishing.purified(stepper, point)
                yield finishing.projected(stepper, point)
        if max(residual, gap) <= tol:
            yield Point(point.x, point.s, point.z)
        if stepper and max(residual, gap) <= tol / NEAR:
            yield finishing.swept(stepper, point)

    def _is_out_of_budget(self) -> bool:
        return self.iterations >= MOST_ITERATIONS or self.control.expired

    def _error(self, outcome: Outcome) -> float:
        return self.best[outcome][0] if outcome in self.best else np.inf

    def _note(self, outcome: Outcome, error: float, point: Point) -> None:
        if outcome not in self.best or error <= self._error(outcome):
            self.best[outcome] = error, point

    def _progress(self, **measures: float) -> None:
        for name, value in measures.items():
            record = self.records.get(name, np.inf)
            if value < 0.7 * record and record > (EPS**1.5 if name == "gap" else 100 * EPS):
                self.records[name], self.last_progress = value, self.iterations

    @property
    def suspects_infeasibility(self) -> bool:
        return self._error(Outcome.INFEASIBLE) <= SUGGESTIVE_CERTIFICATE

    def certificate(self, outcome: Outcome) -> Point | None:
        return self.best[outcome][1] if self._error(outcome) <= USABLE_CERTIFICATE else None

    def verdict(self) -> tuple[Outcome, Point]:
        error, point = self.best[Outcome.CONVERGED]
        for outcome in (Outcome.INFEASIBLE, Outcome.RAY):
            if error and (proof := self.certificate(outcome)):
                return outcome, proof
        if not error or self.judge(point).error <= self.control.tol:
            return Outcome.CONVERGED, point
        return Outcome.LIMIT if self._is_out_of_budget() else Outcome.STALLED, point
