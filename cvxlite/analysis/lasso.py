"""The shortcut for the lasso and the elastic net: a path in a few matrix products, each result bound when read."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from time import perf_counter

import numpy as np

from ..dispatch import Attempt, solve_form
from ..pipeline import Finding
from ..problem import Problem
from ..result import Result
from ..solvers.accuracy import measure
from ..solvers.arrays import Array
from ..solvers.composite import Outcome, Solution, Term
from ..solvers.control import Control
from ..solvers.functions import Piecewise
from ..solvers.lasso_path.driver import Batch, solve_path
from ..solvers.lasso_path.problem import Lasso, multipliers
from ..solvers.lasso_path.products import products
from .trees import at_value
from .weights import Weighing

BACKEND, REASON = "cd", "least squares with a 1-norm, along a path by active sets"
FEWEST_VALUES = 5


def lasso_in(weighed: Weighing | None, values: Array, backend: str | None) -> Lasso | None:
    """The model as a lasso whose level is the parameter, if the shortcut applies."""
    if weighed is None or weighed.cost.any() or backend is not None or np.count_nonzero(values > 0) < FEWEST_VALUES:
        return None
    form = weighed.unit.form
    terms = {form.composite.terms[index] for index in weighed.terms}
    lasso = Lasso.of(form.composite, terms) if form.composite.size == form.user_size else None
    return lasso if lasso and terms - set(lasso.ridges) == {lasso.penalty} else None


def batches(lasso: Lasso, values: Array, control: Control) -> Iterator[tuple[list[int], Batch]]:
    """The positions of the values that each batch solves, largest first. Some of the smallest may be left."""
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(values > 0)]
    for batch in solve_path(lasso, values[order], control):
        yield order[: len(batch.solutions)].tolist(), batch
        order = order[len(batch.solutions) :]


def held_out_losses(lasso: Lasso, held_out: Term, values: Array, control: Control) -> dict[int, float]:
    """By position, for as many of the values as the shortcut solves."""
    assert isinstance(held_out.function, Piecewise)
    losses: dict[int, float] = {}
    for positions, batch in batches(lasso, values, control):
        points = np.zeros((len(positions), held_out.map.cols))
        points[:, batch.columns] = batch.solutions
        residuals = products(held_out.map, points) + held_out.offset
        losses.update(zip(positions, held_out.function.entries(residuals).sum(axis=1), strict=True))
    return losses


def lasso_results(
    unit: Problem, lasso: Lasso, name: str, values: Array, control: Control
) -> Iterator[tuple[int, Result]]:
    started, unhurried = perf_counter(), replace(control, deadline=np.inf)
    for positions, batch in batches(lasso, values, control):
        seconds = (perf_counter() - started) / len(positions)
        for row, position in enumerate(positions):
            yield position, _LassoResult(unit, (name, values[position]), batch, row, unhurried, seconds)
        started = perf_counter()


class _LassoResult(Result):
    """Its gap has been judged, and a lasso always has a solution, so it is optimal."""

    def __init__(
        self, unit: Problem, setting: tuple[str, float], batch: Batch, row: int, control: Control, seconds: float
    ) -> None:
        self._unit, self._setting, self._control = unit, setting, control
        self._columns, self._entries = batch.columns, batch.solutions[row]
        self.status, self.backend, self.iterations = "optimal", BACKEND, batch.systems
        self.objective, self.gap = unit.form.sense * float(batch.objectives[row]), float(batch.gaps[row])
        self.seconds = {"solve": seconds, "certificate": 0.0, "total": seconds}
        self.slots = unit.form.slots

    def _point(self) -> Array:
        """The batch leaves out the columns that are zero, which in a wide model are nearly all."""
        x = np.zeros(self._unit.form.user_size)
        x[self._columns] = self._entries + 0.0
        return x

    @cached_property
    def variables(self) -> dict[str, Array]:  # type: ignore[override]
        return self._unit.form.point(self._point())

    @cached_property
    def _known(self) -> dict[str, Array]:  # type: ignore[override]
        return dict(self.variables)

    @cached_property
    def problem(self) -> Problem:  # type: ignore[override]
        problem, x = at_value(self._unit, *self._setting), self._point()
        dual = multipliers(problem.form.composite, x)
        problem.latest = self._solution = Solution(Outcome.CONVERGED, x, dual, self.iterations)
        return problem

    @cached_property
    def finding(self) -> Finding:  # type: ignore[override]
        form, control = self.problem.form, self._control
        solution = self._solution
        accuracy = measure(form.composite, solution.x, solution.z, control.tol)
        attempt = Attempt(replace(solution, z=accuracy.z), accuracy, accuracy.error <= control.tol, BACKEND, REASON, {})
        return Finding.of(form, control, attempt if attempt.accurate else solve_form(form, control, None, solution))
