"""The outer iteration: admit violators, minimise a quadratic model, search along the step."""

from dataclasses import dataclass
from math import isfinite, isnan

import numpy as np

from ..arrays import Array, Indices, absolute_sum
from ..composite import Composite, Outcome
from ..control import Control
from .admission import choose, near
from .hessian import ROUNDED_GAIN, WorkingHessian
from .local import TINY, Local
from .losses import Losses
from .model import Model
from .penalty import Penalty, violations
from .search import Search
from .structure import Structure
from .working_set import WorkingSet

MOST_ITERATIONS = 500
TARGET = 1e-10
"""The violation to reach, as a share of the slope that the gradient must cancel."""
WHOLE_SHARE = 0.4
"""Beyond this share of the columns, gathering them costs more than reading all."""
LOOSE, TIGHT = 0.1, 1e-3
GROWING = 0.1
"""While more than this share of the working set is new, models are solved loosely."""
FAR, RESCAN = 0.3, 0.03
"""A pass over the data at a larger relative violation is repeated once that has fallen to this share."""
LEAST_MARGIN = 0.01
"""A column within this share of moving is never dropped."""
PATIENCE = 8
REFINEMENT = 0.03
"""The share of the violation that a step after convergence aims to leave."""


@dataclass
class Carry:
    """What one solve leaves for the next on the same data."""

    working: WorkingSet
    hessian: WorkingHessian | None = None
    gradient: tuple[list[Array], Array] | None = None
    """The coupled losses' duals at the last pass over the data, and their gradient."""


class Descent:
    def __init__(
        self, problem: Composite, structure: Structure, penalty: Penalty, carry: Carry, x: Array, control: Control
    ) -> None:
        self.carry, self.working, self.control = carry, carry.working, control
        self.losses = Losses(problem, structure, self.working)
        self.target = min(TARGET, control.tol / 100)
        self.whole_penalty = self.penalty = penalty
        if not self.working.whole:
            self._complete_groups()
            self._follow_working_set(x)
        self.point = self.losses.at(x)
        self.search = Search(self.losses, self.point)
        self.is_quadratic = self.search.is_quadratic
        # A second solve on the same data suggests a path, along which a Gram matrix repays its cost.
        self.expected_sweeps = 10 if not self.is_quadratic else 300 if carry.gradient else 50
        self.may_sketch = carry.gradient is None
        """A warm start takes too few passes to repay a sketch."""
        self.overlaps = np.full(problem.size if penalty.groups else 0, -1.0)
        """Those of `sweeps.sum_cosines` that are known for this Hessian, by variable."""
        self.iterations = self.sweeps = self.last_sweeps = 0
        self.idle = 0
        """How many steps in a row have brought no progress."""

    def run(self) -> Outcome:
        """`scan` asks for a pass over the data, which `is_rough` lets be inexact. So does an excess below `rescan`."""
        control, working = self.control, self.working
        if not isfinite(self.point.value):
            return Outcome.STALLED
        scan, is_rough, least, previous = not working.whole, self.carry.gradient is None, np.inf, np.inf
        rescan, local = 0.0, None
        while True:
            admitted, waiting = self._admit(is_rough) if scan else (0, 0)
            if not len(working.columns):
                if not (scan and is_rough):
                    return Outcome.CONVERGED
                is_rough = False
                continue
            if local is None or local.penalty is not self.penalty:
                local = self._local(waiting, not (admitted or working.whole))
            excess, level = local.excess, local.level
            control.report(iteration=self.iterations, working_set=len(local.x), violation=excess * self.target)
            if excess <= 1:
                # Far along a ray, rounding hides the cost that drives it.
                cost = self.losses.working_cost
                if absolute_sum(cost) and local.violations.max() > 1e-3 * np.abs(cost).max():
                    return Outcome.STALLED
                if working.whole or (scan and not waiting and self._knows_gradient()):
                    return Outcome.CONVERGED
                scan, is_rough = True, False
                continue
            if scan:
                rescan = RESCAN * excess if self._is_far(excess * self.target) else 0.0
            elif excess < rescan:
                scan = True
                continue
            least, self.idle = (level, 0) if level < 0.9 * least or admitted else (least, self.idle + 1)
            if control.expired or self.iterations >= MOST_ITERATIONS:
                return Outcome.LIMIT
            is_stuck = self.idle > PATIENCE * (1 if self.is_quadratic else 6)
            if isnan(excess) or is_stuck or self.search.drifting >= PATIENCE:
                return Outcome.STALLED
            if self.idle > (not self.is_quadratic):
                self.hessian.sharpen()
            forcing = self._forcing(admitted, waiting, level / previous, rescan > 0)
            was_rounded = self.hessian.is_rounded
            share = max(forcing, ROUNDED_GAIN * was_rounded)
            if not self._step(local, share):
                if not was_rounded:
                    return Outcome.STALLED
                self.hessian.sharpen()
            is_rough, previous, local = share * excess > 1, level, None
            scan = not working.whole and (share == 0 or self._is_growing(admitted, waiting))

    def refine(self) -> bool:
        """After convergence, one more step below the limits, which only estimate what rounding allows."""
        if self.control.expired or not len(self.working.columns):
            return False
        self.hessian.sharpen()
        local = self._local(0, False)
        local.limits *= REFINEMENT * min(local.excess, 1.0)
        return self._step(local, 0.0)

    @property
    def hessian(self) -> WorkingHessian:
        assert self.carry.hessian is not None
        return self.carry.hessian

    def _step(self, local: Local, share: float) -> bool:
        """Minimise the model until no more than this share of the violation is left, and move that way."""
        model = Model(self.hessian, self.penalty, local.x, local.table_for(share), self.overlaps)
        point = self.search.next_point(self.point, self.penalty, local.gradient, model.minimise(self.control))
        if point is None:
            return False
        self.point, self.iterations = point, self.iterations + 1
        self.sweeps, self.last_sweeps = self.sweeps + model.sweeps, model.sweeps
        return True

    def full_gradient(self) -> Array:
        return self._coupled_gradient() + self.losses.separable_gradient(self.point)

    def _forcing(self, admitted: int, waiting: int, progress: float, is_far: bool) -> float:
        """The share of the violation to leave: little once the working set and the model can be trusted."""
        hessian = self.hessian
        if self.is_quadratic and hessian.factor.count and not waiting:
            return 0.0
        if self._is_growing(admitted, waiting):
            return LOOSE
        if self.is_quadratic:
            return 0.0 if hessian.gram is not None else RESCAN / 2 * is_far
        return min(LOOSE, max(progress**2, TIGHT)) if self.iterations else LOOSE**2

    def _is_far(self, violation: float) -> bool:
        """Whether columns may yet be missed. Another pass is cheap next to a long solve on the wrong set."""
        was_long = self.last_sweeps * len(self.working.columns) > 2 * self.working.size
        return not self.working.whole and violation > (FAR * RESCAN if was_long and not self.working.is_dense else FAR)

    def _is_growing(self, admitted: int, waiting: int) -> bool:
        return waiting > 0 or admitted > GROWING * len(self.working.columns)

    def _coupled_gradient(self) -> Array:
        """Over all variables, from the last pass if the duals have not changed since."""
        if not self._knows_gradient():
            self.carry.gradient = [part.z for part in self.point.coupled], self.losses.coupled_gradient(self.point)
        assert self.carry.gradient is not None
        return self.carry.gradient[1]

    def _knows_gradient(self) -> bool:
        known = self.carry.gradient
        pairs = zip(known[0], self.point.coupled, strict=True) if known else None
        return pairs is not None and all(
            z is part.z or (not self.iterations and np.array_equal(z, part.z)) for z, part in pairs
        )

    def _admit(self, is_rough: bool) -> tuple[int, int]:
        """Grow the working set. Returns how many violators came in, and how many did not."""
        x, working = self.point.x, self.working
        if is_rough and self.may_sketch and self.losses.sketches:
            gradient = self.losses.rough_gradient(self.point) + self.losses.separable_gradient(self.point)
        else:
            gradient = self.full_gradient()
        admission = choose(working, self.whole_penalty.urges(x, gradient), self.target, is_rough)
        if admission is None:
            return 0, 0
        new, kept, violators = admission
        if working.is_dense and self.is_quadratic and WHOLE_SHARE * working.size < len(kept) + len(new) < working.rows:
            working.widen()
            self.carry.hessian, new = None, working.columns
        else:
            self._prune(kept)
            working.add(new)
        self._follow_working_set(x)
        return min(violators, len(new)), max(violators - len(new), 0)

    def _prune(self, kept: Indices) -> bool:
        if is_worthwhile := len(self.working.columns) - len(kept) > max(32, len(kept) // 5):
            self.working.keep(kept)
            if self.carry.hessian:
                self.carry.hessian.keep(kept)
        return is_worthwhile

    def _shed(self, gradient: Array) -> Array:
        """Drop the columns that are far from moving. Returns the gradient of the others."""
        x = self.point.x[self.working.columns]
        # The gradients have about as far to go as the worst violation.
        violation = violations(*self.penalty, x, gradient).max() / (absolute_sum(gradient) / len(x) + TINY)
        kept = near(self.penalty.urges(x, gradient), max(violation, LEAST_MARGIN))
        if not (len(kept) and self._prune(kept)):
            return gradient
        self._follow_working_set(self.point.x)
        return gradient[kept]

    def _complete_groups(self) -> None:
        """A carried working set may cut through the groups of this problem."""
        if groups := self.whole_penalty.groups:
            present = np.isin(groups.members, self.working.columns)
            missing = groups.members[groups.for_members(groups.sums(present.astype(float)) > 0) & ~present]
            if len(missing):
                self.working.add(np.sort(missing))

    def _follow_working_set(self, x: Array) -> None:
        self.losses.freeze(x)
        self.penalty = self.whole_penalty.within(self.working.columns)

    def _local(self, waiting: int, is_settled: bool) -> Local:
        point, losses, carry, columns = self.point, self.losses, self.carry, self.working.columns
        damping = self.search.damping
        known = self.working.whole or self._knows_gradient()
        gradient = self._coupled_gradient()[columns] if known else losses.working_gradient(point)
        gradient = gradient + losses.working_separable_gradient(point)
        curvatures = [part.curvature(damping) for part in point.coupled]
        if carry.hessian is None or not carry.hessian.serves(curvatures, self.is_quadratic or self.idle > 0):
            carry.hessian = WorkingHessian(self.working, curvatures, carry.hessian)
            self.overlaps.fill(-1)
            if is_settled:
                gradient = self._shed(gradient)
        carry.hessian.update(self.expected_sweeps / (10 if waiting else 1) + self.last_sweeps)
        return Local(losses, point, curvatures, carry.hessian, self.penalty, gradient, damping, self.target, self.idle)
