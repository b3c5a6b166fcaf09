"""The equations of one Newton step, and iterative refinement of their solution.

    residual + Σ A_i' dz_i = 0
    dz_i = W_i A_i dx + force_i      for weighted rows
    0 = A_i dx + force_i             for equalities

Each way of factoring them may regularise, so that dependent rows and columns do no harm.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, Literal

import numpy as np

from ..arrays import Array, Entries, Matrix
from ..gram import Hessian, times
from ..maps import LinearMap

Forces = Sequence[Array | None]
"""One vector per block of rows; None is zero."""

REFINED = 1e-7
"""Refinement stops at this share of the right-hand side."""


@dataclass(frozen=True, eq=False)
class Rows:
    map: LinearMap
    unit: Entries
    """A typical weight of each row, which sets the scale of regularisation and of errors."""
    role: Literal["varying", "constant", "equality"] = "varying"
    pattern: Matrix = None
    """Where the weights are a matrix rather than a diagonal, one such matrix."""

    @property
    def coupled(self) -> bool:
        return self.pattern is not None


class Step:
    """dx, with each du = A dx and dz worked out when first asked for."""

    def __init__(
        self, dx: Array, system: "System", weights: Sequence[Hessian], forces: Forces, solved: dict[int, Array]
    ) -> None:
        self.dx, self.solved = dx, solved
        self._rows, self._weights, self._forces = system.rows, weights, forces
        self._du: dict[int, Array] = {}
        self._dz = dict(solved)

    def du(self, index: int) -> Array:
        if index not in self._du:
            self._du[index] = self._rows[index].map.matvec(self.dx)
        return self._du[index]

    def dz(self, index: int) -> Array:
        if index not in self._dz:
            self._dz[index] = self.implied(index)
        return self._dz[index]

    def implied(self, index: int) -> Array:
        product, force = times(self._weights[index], self.du(index)), self._forces[index]
        return product if force is None else product + force

    def add(self, other: "Step") -> None:
        for index in range(len(self._rows)):
            self._dz[index] = self.dz(index) + other.dz(index)
            self._du[index] = self.du(index) + other.du(index)
        self.dx = self.dx + other.dx


class System(ABC):
    name: ClassVar[str]
    seconds: float
    """The predicted time of one factorisation."""
    refines_cheaply: ClassVar[bool] = False
    errs_slightly: bool = False
    """Whether a step is good to several digits without refinement, while the weights are even."""
    needs_refinement: bool = False
    """Whether regularisation is strong enough to show in every solve."""

    def __init__(self, rows: Sequence[Rows], column_units: Array) -> None:
        self.rows, self.column_units, self.size = rows, column_units, len(column_units)
        self.equalities = [index for index, block in enumerate(rows) if block.role == "equality"]
        self.weights: Sequence[Hessian] = ()
        self.samples: dict[int, float] = {}
        """The blocks whose Gram matrices a dense factor only estimates, each from that many rows as `add_gram` does."""
        self.pivots: Array = np.ones(1)
        """Of an estimated matrix, as shares of their diagonal entries."""
        self.kept: list[int] = []
        """The blocks whose dz is solved for rather than eliminated."""

    def factor(self, weights: Sequence[Hessian]) -> None:
        """An equality's weights say how stiff the rest of the problem is around it. Raises LinAlgError on NaN."""
        self.weights = self._factor(list(weights))

    @abstractmethod
    def _factor(self, weights: list[Hessian]) -> list[Hessian]:
        """Returns the weights that were used, in which equalities are stiff springs."""

    @abstractmethod
    def _solve(self, residual: Array, forces: Forces) -> tuple[Array, dict[int, Array]]:
        """dx, and the dz of those blocks that were not eliminated. Equalities come as springs."""

    def solve(self, residual: Array, forces: Forces, refinements: int = 0) -> Step:
        step = self._step(residual, forces)
        if not refinements:
            return step
        violations = [force if index in self.equalities else None for index, force in enumerate(forces)]
        goal, last = REFINED * self._norm(residual, violations), np.inf
        for _ in range(refinements):
            left_over = self._left_over(step, residual, forces)
            error = self._norm(*left_over)
            if not goal < error < last / 3:
                break
            step.add(self._step(*left_over))
            last = error
        return step

    def _step(self, residual: Array, forces: Forces) -> Step:
        springs = [
            force * weights if block.role == "equality" and force is not None else force
            for block, weights, force in zip(self.rows, self.weights, forces, strict=True)
        ]
        dx, solved = self._solve(residual, springs)
        return Step(dx, self, self.weights, springs, solved)

    def _left_over(self, step: Step, residual: Array, forces: Forces) -> tuple[Array, Forces]:
        errors: list[Array | None] = []
        for index, force in enumerate(forces):
            if index in self.equalities:
                errors.append(step.du(index) if force is None else step.du(index) + force)
            else:
                errors.append(step.implied(index) - step.dz(index) if index in step.solved else None)
        return self.pulled(residual, [step.dz(index) for index in range(len(forces))]), errors

    def _norm(self, residual: Array, forces: Forces) -> float:
        total = residual @ (residual / self.column_units)
        for block, weights, force in zip(self.rows, self.weights, forces, strict=True):
            if force is not None:
                distance = force if block.role == "equality" else force / (weights + block.unit)
                total += distance @ (distance * block.unit)
        return float(np.sqrt(total))

    @cached_property
    def _spans(self) -> dict[int, slice]:
        ends = list(accumulate((self.rows[index].map.rows for index in self.kept), initial=0))
        return dict(zip(self.kept, map(slice, ends, ends[1:]), strict=True))

    def joined(self, parts: Sequence[Hessian | None]) -> Array:
        """The parts of the kept blocks, end to end."""
        vector = np.zeros(self._spans[self.kept[-1]].stop if self.kept else 0)
        for index, span in self._spans.items():
            if (part := parts[index]) is not None:
                vector[span] = part
        return vector

    def split(self, vector: Array) -> dict[int, Array]:
        return {index: vector[span] for index, span in self._spans.items()}

    def pulled(self, residual: Array, forces: Forces) -> Array:
        """residual + Σ A_i' force_i."""
        for block, force in zip(self.rows, forces, strict=True):
            if force is not None:
                residual = residual + block.map.rmatvec(force)
        return residual


def add_selection(diagonal: Array, linear_map: LinearMap, weights: Entries) -> None:
    """Add the diagonal that A'WA is when each row of A holds one variable."""
    assert linear_map.selection is not None
    columns, coefficients = linear_map.selection
    diagonal += np.bincount(columns, weights * coefficients**2, len(diagonal))
