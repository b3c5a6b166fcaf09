"""The point of the interior-point method, and the Newton steps from it."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..arrays import Array, absolute_sum, pick
from ..composite import Composite, Dual
from ..curvature import pull_to_centre, rows_of
from ..functions import Piecewise
from ..gram import Hessian
from ..recession import ABSURD
from ..single import fits_single_precision
from ..systems import Rows, Step, is_worth_estimating, newton_system
from ..units import Units
from .parts import Box, Curved, Part, part_of

RETREAT = 100.0
LEAST_START = 1e-3
"""The least starting μ, as a share of the stake."""
NEAREST, FARTHEST = 1e-6, 0.3
"""The errors of an earlier solution, in the problem's units, between which a warm start steps inside by as much."""
RESUMING = 3.0
SPARE_PIVOT = 3e-3
"""A least pivot of this share of its diagonal leaves single precision three digits."""


@dataclass(eq=False)
class Group:
    """Parts that share a linear map, and so one block of the Newton system."""

    rows: Rows
    parts: list[Part]

    def total(self, name: Literal["z", "weights", "force"]) -> Any:
        if len(self.parts) == 1:
            return getattr(self.parts[0], name)
        values = [value for part in self.parts if (value := getattr(part, name)) is not None]
        return sum(values[1:], values[0]) if values else None


def _groups(problem: Composite, parts: list[Part]) -> list[Group]:
    groups: dict[int, Group] = {}
    for term, part in zip(problem.terms, parts, strict=True):
        unit = part.units.weight
        rows = rows_of(term.function, term.map, unit)
        group = groups.setdefault(id(part if rows.coupled or rows.role == "equality" else term.map), Group(rows, []))
        if group.parts:
            group.rows = replace(rows, unit=group.rows.unit + unit, role="varying")
        group.parts += [part, *(wall for _, _, wall in part.walls)] if isinstance(part, Curved) else [part]
    return list(groups.values())


class Iterate:
    def __init__(self, problem: Composite, units: Units) -> None:
        self.problem, self.units = problem, units
        self.parts = [part_of(term, rows) for term, rows in zip(problem.terms, units.rows, strict=True)]
        self.groups = _groups(problem, self.parts)
        self.boxes = [part for group in self.groups for part in group.parts if isinstance(part, Box)]
        self.curved = [part for part in self.parts if isinstance(part, Curved)]
        self.bending = [part for part in self.curved if not part.is_quadratic]
        self.pairs = sum(box.room.size for box in self.boxes)
        self.is_linear = not self.curved and not any(box.softness.any() or box.floor.any() for box in self.boxes)
        self.system = newton_system([group.rows for group in self.groups], units.weights)
        self.x = np.zeros(problem.size)
        self.is_closing_in = False
        """Whether the last step cut the gap enough to show which rooms and pushes vanish."""

    def start(self) -> None:
        """From the least-squares fit of every argument to its centre, step inside all limits (Mehrotra, 1992)."""
        weights, forces = [], []
        for group in self.groups:
            pulls = [pull_to_centre(part.function, part.offset, part.units) for part in group.parts]
            weights.append(sum((weight for weight, _ in pulls[1:]), pulls[0][0]))
            forces.append(sum((force for _, force in pulls[1:]), pulls[0][1]))
        self._factor_first(weights)
        fit = self.system.solve(self.problem.cost, forces, int(self.system.needs_refinement)).dx
        if self.units.length(fit) < ABSURD:
            self.x = fit
        products = self._products_by_part()
        imbalance = sum(box.imbalance(products[box]) for box in self.boxes) / max(sum(b.size for b in self.boxes), 1)
        self._growth = max(imbalance / self.units.stake, 1.0)
        self._mu = max(imbalance, LEAST_START * self.units.stake) * self._growth
        self._centre()

    def resume(self, x: Array, z: Dual) -> bool:
        """Start from a nearby problem's solution, as far inside as that is wrong. False if it is too wrong to help."""
        self.x, self._growth, self._mu = x, 1.0, NEAREST * self.units.stake
        products = self._products_by_part()
        self._recentre(products, z)
        mistakes = [np.abs(self.residual / self.units.forces).max(), self.gap / self.pairs / self.units.stake]
        mistakes += [part.violation(products[part]) for part in self.parts if part.function.has_boundary]
        mistakes += [np.max(box.room * box.push - box.floor) / self.units.stake / 10 for box in self.boxes]
        if not np.max(mistakes) < FARTHEST:
            self.x = np.zeros(len(x))
            for index in self.system.equalities:
                self.groups[index].parts[0].z = np.zeros(self.system.rows[index].map.rows)
            return False
        self._mu = max(RESUMING * max(mistakes), NEAREST) * self.units.stake
        self._recentre(products, z)
        return True

    def _recentre(self, products: dict[Part, Array], z: Dual) -> None:
        for part, multiplier in zip(self.parts, z, strict=True):
            if isinstance(part, Box):
                part.recentre(products[part], multiplier, self._mu)
            elif isinstance(part, Curved):
                part.centre(products[part], self._mu)
            else:
                part.z = multiplier
        self.linearise()

    def _factor_first(self, weights: list[Hessian]) -> None:
        """Large dense data enters in single precision if this matrix, whose weights are even, has digits to spare."""
        system = self.system
        blocks = [index for index, rows in enumerate(system.rows) if rows.role == "varying"]
        blocks = [index for index in blocks if is_worth_estimating(system.rows[index].map)]
        if blocks and not system.equalities and fits_single_precision(self.units):
            system.samples = dict.fromkeys(blocks, np.inf)
        system.factor(weights)
        if system.samples and system.pivots.min() < SPARE_PIVOT:
            system.samples = {}
            system.factor(weights)

    def sharpen(self, curves_too: bool) -> None:
        """From now on form in full precision the blocks whose weights spread as the gap closes, or all."""
        kept = (index for index in self.system.samples if not any(isinstance(p, Box) for p in self.groups[index].parts))
        self.system.samples = {} if curves_too else dict.fromkeys(kept, np.inf)

    def restart(self) -> None:
        """Short steps mean that the solution lies far beyond the start's reach, so start again much further inside."""
        self._mu = max(self._mu, self.gap / self.pairs) * RETREAT**2
        self._growth *= RETREAT
        self._centre()

    def _centre(self) -> None:
        products = self._products_by_part()
        for box in self.boxes:
            box.centre(products[box], self._mu, self._growth)
        for part in self.curved:
            part.centre(products[part], self._mu)
        self.linearise()
        self.is_closing_in = False

    def _products_by_part(self) -> dict[Part, Array]:
        return {part: product for group, product in self._products() for part in group.parts}

    def _products(self) -> list[tuple[Group, Array]]:
        return [(group, group.rows.map.matvec(self.x)) for group in self.groups]

    def linearise(self) -> None:
        self.shown = self.x
        """The x that the judge sees."""
        for group, product in self._products():
            for part in group.parts:
                part.linearise(product)
        self.residual = self.system.pulled(self.problem.cost, [group.total("z") for group in self.groups])
        self.gap = sum(box.gap for box in self.boxes)
        self.magnitude = sum(part.magnitude for part in self.parts) + absolute_sum(self.problem.cost * self.x)

    @property
    def curved_value(self) -> float:
        return sum(part.value for part in self.curved) + float(self.problem.cost @ self.x)

    def gap_after(self, primal: float, dual: float) -> float:
        return sum(box.gap_after(primal, dual) for box in self.boxes)

    def factor(self) -> None:
        self.system.factor([group.total("weights") for group in self.groups])

    def direction(self, refinements: int) -> tuple[Step, tuple[float, float]]:
        """A Newton step, with the greatest relative falls that it asks of a push and of a room."""
        step = self.system.solve(self.residual, [group.total("force") for group in self.groups], refinements)
        push_fall = room_fall = 0.0
        for index, group in enumerate(self.groups):
            for part in group.parts:
                if isinstance(part, Box):
                    push, room = part.follow(self._share(step, index, part))
                    push_fall, room_fall = max(push_fall, push), max(room_fall, room)
        return step, (push_fall, room_fall)

    def _share(self, step: Step, index: int, box: Box) -> Array:
        """The box's part of its group's dz, which may be more accurate than the dz that du implies."""
        if len(self.groups[index].parts) == 1:
            return step.dz(index)
        correction = (step.dz(index) - step.implied(index)) / self.system.weights[index]
        return box.weights * (step.du(index) + correction) + box.force

    def energies(self, step: Step) -> tuple[float, float]:
        """The step's squared length in the Hessians of the terms that bend, and in those of the quadratic terms."""
        totals = [0.0, 0.0]
        for index, group in enumerate(self.groups):
            for part in group.parts:
                if isinstance(part, Curved):
                    totals[part.is_quadratic] += part.follow(step.du(index))
        return totals[0], totals[1]

    def advance(self, step: Step, primal: float, dual: float) -> None:
        self.x = self.x + primal * step.dx
        for box in self.boxes:
            box.advance(primal, dual)
        for part in self.bending:
            part.advance(primal)
        for index in self.system.equalities:
            equality = self.groups[index].parts[0]
            equality.z = equality.z + dual * step.dz(index)
        before = self.gap
        self.linearise()
        self.is_closing_in = self.gap < before / 10

    def within_bounds(self) -> Array:
        """x without the last of its infeasibility on simple bounds, which the judge would be slow to excuse."""
        x = self.x.copy()
        for term in self.problem.terms:
            is_bound = isinstance(term.function, Piecewise) and term.function.is_inequality
            if is_bound and (selection := term.map.selection) and (outside := term.argument(x) < 0).any():
                x[selection[0][outside]] = 0.0 - pick(term.offset, outside) / selection[1][outside]
        return x

    @property
    def z(self) -> Dual:
        return tuple(part.dual if isinstance(part, Curved) else part.z.copy() for part in self.parts)

    @property
    def sides(self) -> tuple[Array | None, ...]:
        """The face that the last step points to, term by term."""
        return tuple(part.sides() if isinstance(part, Box) else None for part in self.parts)
