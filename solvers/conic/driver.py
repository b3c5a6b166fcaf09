"""The interior-point loop, between the rewrites that lead to the standard form and back."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..accuracy import Accuracy, Judge
from ..arrays import Array, Matrix
from ..composite import Composite, Dual, Outcome, Solution
from ..control import Control
from . import finishing
from .blocks import BlockSplit
from .dualise import Dualisation
from .embedding import Iterate
from .equilibrate import Equilibration
from .face import FaceSearch
from .far_rows import FAR, WithoutFarRows
from .kkt import Kkt
from .lowering import Lowering
from .presolve import Presolve
from .propagation import propagated_conflict
from .rebasing import Rebasing
from .recovery import Factoriser
from .standard import Conic, Point
from .stopping import Monitor

MOST_ATTEMPTS = 5
INTERIOR_TRIES = 2
MID_PATH = 1e-7
"""The μ at which the active cones have shown themselves, and the Newton matrix is still benign."""


class _Rewrites:
    def __init__(self, composite: Composite, trusts_bounds: bool, basis: Matrix | None = None) -> None:
        self.trusts_bounds, self.lowering = trusts_bounds, Lowering(composite)
        self.blocks = BlockSplit(self.lowering.problem)
        self.presolve = Presolve(self.blocks.problem)
        self.rebasing = Rebasing(self.presolve.problem, basis)
        self.equilibration = Equilibration(self.rebasing.problem, trusts_bounds)
        self.near_rows = WithoutFarRows(self.equilibration.problem, np.inf if trusts_bounds else FAR)
        self.dualisation = Dualisation(self.near_rows.problem)
        self.problem = self.dualisation.problem

    def _unscaled(self, point: Point) -> Point:
        return self.equilibration.restore(self.near_rows.restore(self.dualisation.restore(point)))

    def restore(self, point: Point) -> tuple[Array, Dual]:
        point = self.rebasing.restore(self._unscaled(point))
        return self.lowering.restore(self.blocks.restore(self.presolve.restore(point)))

    def after(self, outcome: Outcome, last: Point) -> "_Rewrites | None":
        """Other rewrites, if they may do better than these, whose path ended so at this iterate."""
        composite = self.lowering.composite
        if self.near_rows.dropped and outcome in (Outcome.RAY, Outcome.STALLED):
            return _Rewrites(composite, True, self.rebasing.basis)
        if outcome is Outcome.STALLED and (basis := self.rebasing.suited_to(self._unscaled(last))) is not None:
            return _Rewrites(composite, self.trusts_bounds, basis)
        return None


@np.errstate(all="ignore")
def solve(composite: Composite, control: Control) -> Solution:
    rewrites, judge = _Rewrites(composite, trusts_bounds=False), Judge(composite, control.tol)
    solution, last = _solve(rewrites, judge, control)
    attempts = [solution]
    while len(attempts) < MOST_ATTEMPTS and (other := rewrites.after(solution.outcome, last)):
        rewrites, (solution, last) = other, _solve(other, judge, control)
        attempts.append(solution)
    if solution.outcome is Outcome.STALLED and len(attempts) > 1:
        stalled = (each for each in attempts if each.outcome is Outcome.STALLED)
        solution = min(stalled, key=lambda each: judge.measure(each.x, each.z).error)
    return replace(solution, iterations=sum(each.iterations for each in attempts))


def _solve(rewrites: _Rewrites, judge: Judge, control: Control) -> tuple[Solution, Point]:
    """One path, and its last iterate."""
    problem, is_dual = rewrites.problem, rewrites.dualisation.is_dual
    if not is_dual and (farkas := propagated_conflict(problem)):
        details: dict[str, object] = {"variant": "propagation of bounds"}
        return Solution(Outcome.INFEASIBLE, *rewrites.restore(farkas), details=details), farkas
    monitor = Monitor(lambda point: judge.measure(*rewrites.restore(point)), rewrites.equilibration.objective, control)
    interior = _follow_path(problem, monitor, is_dual)
    outcome, best = monitor.verdict()
    if outcome is Outcome.STALLED and monitor.suspects_infeasibility and (farkas := _farkas_vector(problem, control)):
        outcome, best = Outcome.INFEASIBLE, farkas
    if is_dual:
        outcome = {Outcome.INFEASIBLE: Outcome.RAY, Outcome.RAY: Outcome.INFEASIBLE}.get(outcome, outcome)
    variant = "homogeneous embedding of the dual" if is_dual else "homogeneous embedding"
    details = {"variant": variant} | ({} if monitor.on_face is None else {"on_face": monitor.on_face})
    interior_dual = None if interior is None else rewrites.restore(interior)[1]
    return Solution(outcome, *rewrites.restore(best), monitor.iterations, interior_dual, details), monitor.last


def _follow_path(problem: Conic, monitor: Monitor, is_dual: bool) -> Point | None:
    """Iterate until the monitor has seen enough. Returns an interior point of the user's dual, if one turns up."""
    factoriser, point = Factoriser(Kkt(problem), monitor.control.deadline), Iterate.first(problem)
    stepper, interior, tries = None, None, INTERIOR_TRIES if problem.curved else 0
    faces = FaceSearch(factoriser) if problem.has_objective and not problem.curved else None
    # Rounding can put an iterate on the boundary, and the best point so far is then the answer.
    with suppress(TimeoutError, np.linalg.LinAlgError):
        while not monitor.is_finished(point, stepper, faces):
            stepper = factoriser.stepper(point)
            point = stepper.advance(factoriser.recentrings)
            if tries and interior is None and point.mu < MID_PATH * point.x_size * point.z_size:
                interior, tries = finishing.interior(stepper, dual=not is_dual), tries - 1
    return interior


def _farkas_vector(problem: Conic, control: Control) -> Point | None:
    """Look for the feasible point of least norm. Its x stays small, where that of the embedding may swamp z."""
    nearest = replace(problem, P=sp.eye_array(len(problem.q), format="csr"), q=np.zeros(len(problem.q)))
    monitor = Monitor(lambda _: Accuracy(1.0, 0.0, 0.0, 0.0, ()), 1.0, control)
    _follow_path(nearest, monitor, is_dual=False)
    return monitor.certificate(Outcome.INFEASIBLE)
