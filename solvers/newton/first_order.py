"""minimise a smooth objective without constraints, and without its second derivatives.

SciPy's minimisers do the work where it has one, on variables in the problem's units. They stop when rounding hides
the objective's fall, which leaves half the digits of x. So they are restarted there on the change of the objective
as the trapezoid rule on gradients gives it, which is as accurate as the gradient.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..composite import Composite, Outcome, Solution
from ..control import Control
from ..functions.curves import TINY
from ..progress import MARGIN, Progress
from ..recession import recedes
from ..units import Units, units_of
from .objective import Point, evaluate, search
from .start import inside_domains

MOST_ITERATIONS = 20_000
MOST_RESTARTS = 30
DIFFERENCE = 1e-6
"""The step of a finite difference, in each variable's units."""
RESOLVED = 1e-9
"""A fall below this share of the objective's size is measured by gradients."""

SCIPY_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "lbfgs": ("L-BFGS-B", {"ftol": 0.0, "gtol": 0.0, "maxcor": 20, "maxls": 60, "maxfun": 10 * MOST_ITERATIONS}),
    "bfgs": ("BFGS", {"gtol": 0.0}),
    "conjugate_gradient": ("CG", {"gtol": 0.0}),
    "nelder_mead": ("Nelder-Mead", {"xatol": 1e-5, "fatol": np.inf, "adaptive": True}),
}
METHODS = (*SCIPY_METHODS, "steepest_descent", "finite_difference_newton")


class _FinishedError(Exception):
    """Breaks out of a minimiser."""


class _Run:
    """Keeps the lowest point that a minimiser has asked about, and stops it when that will do."""

    def __init__(self, point: Point, units: Units, progress: Progress) -> None:
        self.point, self.units, self.progress = point, units, progress
        self.problem, self.control = point.problem, progress.control
        self.iterations = 0
        self.outcome: Outcome | None = None
        self._goal, self._checkpoint = MARGIN * self.control.tol, point.x

    def advance(self, *_: object) -> None:
        """Called after each iteration."""
        self.iterations += 1
        point, residual = self.point, self.progress.relative(self.point.gradient)
        self.control.report(iteration=self.iterations, objective=point.value, gradient=residual)
        if residual <= self._goal:
            self._goal = residual / 4
            self.outcome = Outcome.CONVERGED if self.progress.judge(point.x, point.z) else None
        if self.iterations % 10 == 0:
            if recedes(self.problem, self.units, point.x - self._checkpoint):
                self.outcome = self.outcome or Outcome.STALLED
            self._checkpoint = point.x
        if self.control.expired or self.iterations >= MOST_ITERATIONS:
            self.outcome = self.outcome or Outcome.LIMIT
        if self.outcome:
            raise _FinishedError

    def local_objective(self, by_gradients: bool) -> Callable[[Array], tuple[float, Array]]:
        """The change from the present point, scaled so that a unit step is about right."""
        base, units, lowest = self.point, self.units, 0.0
        fall = max(float(base.gradient @ (base.gradient / units.weights)), TINY)
        scale = np.sqrt(fall / units.weights)

        def objective(y: Array) -> tuple[float, Array]:
            nonlocal lowest
            trial = evaluate(self.problem, units, base.x + scale * y)
            if trial is None:
                # SciPy's line searches back away from a finite wall, but not from an infinite one.
                outward = y - (self.point.x - base.x) / scale
                height = 1 + abs(lowest)
                return height, 4 * height * outward / (outward @ outward)
            change = trial.value - base.value
            if by_gradients and abs(change) < 100 * RESOLVED * base.magnitude:
                change = float((trial.gradient + base.gradient) @ (trial.x - base.x)) / 2
            if change / fall <= lowest:
                self.point, lowest = trial, change / fall
            return change / fall, trial.gradient * scale / fall

        return objective

    def minimise(self, method: str) -> None:
        from scipy.optimize import minimize

        name, options = SCIPY_METHODS[method]
        size, by_gradients = self.problem.size, False
        options = {**options, "maxiter": MOST_ITERATIONS}
        for _ in range(MOST_RESTARTS):
            before, objective = self.point, self.local_objective(by_gradients)
            if method == "nelder_mead":
                simplex = {"initial_simplex": np.eye(size + 1, size, -1)}
                values = _first_of(objective)
                minimize(values, np.zeros(size), method=name, callback=self.advance, options=options | simplex)
            else:
                minimize(objective, np.zeros(size), method=name, jac=True, callback=self.advance, options=options)
            self.advance()
            if by_gradients and np.array_equal(self.point.x, before.x):
                return
            by_gradients = True

    def descend_steepest(self) -> None:
        """Trial lengths are those of Barzilai and Borwein (1988)."""
        length, weights = 1.0, self.units.weights
        while True:
            point = self.point
            self._move_along(-length * point.gradient / weights)
            move, change = self.point.x - point.x, self.point.gradient - point.gradient
            length = float(move @ change / (change @ (change / weights))) if move @ change > 0 else 2 * length

    def descend_by_differences(self) -> None:
        """Newton's method, with each column of the Hessian taken from a difference of two gradients."""
        size = self.problem.size
        while True:
            hessian = np.array([self._gradient_change(column) for column in range(size)])
            roots = np.sqrt(self.units.weights)
            curvatures, axes = np.linalg.eigh((hessian + hessian.T) / (2 * np.outer(roots, roots)))
            curvatures = np.maximum(np.abs(curvatures), DIFFERENCE**2)
            self._move_along(-(axes @ ((self.point.gradient / roots) @ axes / curvatures)) / roots)

    def _gradient_change(self, column: int) -> Array:
        point, direction = self.point, np.eye(1, self.problem.size, column)[0]
        step = DIFFERENCE * self.units.variables[column]
        while not (neighbour := evaluate(self.problem, self.units, point.x + step * direction)):
            step /= -8
        return (neighbour.gradient - point.gradient) / step

    def _move_along(self, dx: Array) -> None:
        found = search(self.point, self.units, dx, float(self.point.gradient @ dx))
        if not found or np.array_equal(found[0].x, self.point.x):
            raise _FinishedError
        self.point = found[0]
        self.advance()


def _first_of(objective: Callable[[Array], tuple[float, Array]]) -> Callable[[Array], float]:
    return lambda y: objective(y)[0]


def solve_first_order(problem: Composite, method: str, control: Control, start: Solution | None = None) -> Solution:
    with np.errstate(all="ignore"):
        units = units_of(problem)
        progress = Progress(problem, units, control, {"method": method})
        point = start and evaluate(problem, units, start.x)
        point = point or evaluate(problem, units, np.zeros(problem.size)) or inside_domains(problem, units, control)
        if point is None:
            return progress.finish(Outcome.STALLED)
        run = _Run(point, units, progress)
        with suppress(_FinishedError, np.linalg.LinAlgError):
            run.advance()
            if method == "steepest_descent":
                run.descend_steepest()
            elif method == "finite_difference_newton":
                run.descend_by_differences()
            else:
                run.minimise(method)
        progress.keep(run.point.x, run.point.z)
        return replace(progress.finish(run.outcome or Outcome.STALLED), iterations=run.iterations - 1)
