"""A model bound to its data: check it, solve it, or bind other values."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Any

from .certificate import Certificate
from .certify.convexity import settle_convexity
from .dispatch import check_options, fall_back, is_far_off, solve_form
from .errors import Error, NotConvexError, did_you_mean, within_memory
from .expression import Parameter
from .expression.evaluation import Evaluator
from .expression.values import Data
from .form.binding import Binding
from .form.form import Form
from .form.template import lower
from .iteration_table import IterationTable
from .language.scope import prepared
from .model import Model
from .pipeline import Finding, certificate_by_structure, certificate_without_convexity
from .result import Result
from .solvers.composite import Solution
from .solvers.control import Control
from .solvers.threads import blas_threads

if TYPE_CHECKING:
    from .analysis.path import Path
    from .analysis.validation import CrossValidation

DEFAULT_TOL = 1e-8
GRID_SIZE = 100
MOST_SHOWN = 30
TIGHTEST_TOL, LOOSEST_TOL = 1e-15, 1e-2

Source = Callable[[dict[str, Any]], Model]
"""Builds the model for these named values, without parsing."""


class Problem:
    """Made by `parse`, `load`, `read`, `minimize`, `maximize` or `find`."""

    is_distributed = False
    """Whether the loss reads Dask data."""

    @within_memory()
    def __init__(self, source: Source, values: dict[str, Any], binding: Binding | None = None) -> None:
        if not callable(source):
            raise Error("a problem is made by cl.minimize(objective, constraints), cl.maximize, cl.find or cl.parse")
        self.source, self.values = source, values
        if binding is None:
            evaluator = Evaluator()
            binding = Binding(lower(source(values), evaluator), evaluator)
        self.binding = binding
        self.convex, self._form = settle_convexity(binding)
        self._start: Solution | None = None
        self.latest: Solution | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """The form holds closures, so it is made again."""
        self.check_unchanged()
        return type(self), (self.source, self.values)

    @property
    def model(self) -> Model:
        return self.binding.template.model

    @property
    def form(self) -> Form:
        """The composite form, which only a convex model has."""
        if self._form is None:
            raise NotConvexError(certificate_without_convexity(self.convex))
        return self._form

    @property
    def parameters(self) -> dict[str, Data]:
        """The named data that the model reads."""
        leaves = (leaf for leaf in self.binding.template.leaves if isinstance(leaf, Parameter))
        return {leaf.name: self.binding.evaluator.data(leaf) for leaf in leaves}

    @within_memory()
    def check(self, backend: str | None = None) -> Certificate:
        """Is the model convex, does a solution exist, and is it unique? Solves only where a verdict needs it."""
        check_options(backend, {})
        if self._form is None:
            return certificate_without_convexity(self.convex)
        with self._reading(), blas_threads(self._form.composite):
            return certificate_by_structure(self._form, self.convex, Control()) or self.solve(backend).certificate

    @within_memory()
    def solve(
        self,
        backend: str | None = None,
        *,
        tol: float = DEFAULT_TOL,
        time_limit: float | None = None,
        verbose: bool = False,
        polish: bool = True,
        **options: Any,
    ) -> Result:
        """Solve and certify. Further keywords are the named backend's own, such as `method`."""
        self._check_options(backend, options)
        control = make_control(tol, time_limit, verbose, options)
        with self._reading(), self._threads():
            result = self.attempt(control, backend, polish)
            if result.status != "optimal":
                self.check_unchanged()
            result.certificate  # noqa: B018  Computed now, while the caller's data is known to be as it was.
            result.keep_lets()
        return result

    @within_memory()
    def attempt(self, control: Control, backend: str | None = None, polish: bool = True) -> Result:
        """Solve, and leave all of the certificate but existence until it is read."""
        started = time.perf_counter()
        attempt = solve_form(self.form, control, backend, self._start, polish)
        solved = time.perf_counter()
        finding = Finding.of(self.form, control, attempt)
        if finding.status == "inaccurate" and not finding.attempt.accurate and attempt.can_fall_back:
            attempt = fall_back(self.form, control, attempt, polish)
            solved = time.perf_counter()
            finding = Finding.of(self.form, control, attempt)
        checked = time.perf_counter()
        self.latest = attempt.solution if finding.status == "optimal" else None
        seconds = {"solve": solved - started, "certificate": checked - solved, "total": checked - started}
        return Result(self, finding, seconds)

    def with_values(self, **values: Any) -> Problem:
        """The same model with other parameters or data. It starts from this problem's latest solution."""
        parameters, known = self.parameters, {*self.values, *self.binding.template.structural}
        # Another loss may bring parameters of its own, such as tau.
        for name in () if "loss" in values else values.keys() - known - parameters.keys():
            raise Error(f"the model has no data or parameter {name}.{did_you_mean(name, [*parameters, *known])}")
        fresh = {name: value if isinstance(value, str) else prepared(value, name) for name, value in values.items()}
        keeps_structure = self.binding.template.structural.isdisjoint(fresh) and all(
            isinstance(data, Data) and name in parameters and data.shape == parameters[name].shape
            for name, data in fresh.items()
        )
        binding = self.binding.with_values(fresh) if keeps_structure else None  # type: ignore[arg-type]
        problem = type(self)(self.source, self.values | fresh, binding)
        start = self.latest or self._start
        if start and problem._form and any(isinstance(data, Data) and data.shape for data in fresh.values()):
            start = None if is_far_off(start, problem._form.composite) else start
        problem._start = start
        return problem

    @within_memory()
    def path(
        self,
        name: str | Parameter,
        values: Any = None,
        *,
        count: int = GRID_SIZE,
        depth: float | None = None,
        backend: str | None = None,
        tol: float = DEFAULT_TOL,
        time_limit: float | None = None,
    ) -> Path:
        """A result for each value of a scalar parameter: by default `count` of them, from λmax to `depth` times it."""
        from .analysis.grid import grid, parameter_name
        from .analysis.path import trace
        from .analysis.trees import with_private_data

        check_options(backend, {})
        control, name = make_control(tol, time_limit, False, {}), parameter_name(self, name)
        self.check_unchanged()
        private = with_private_data(self)
        with private._threads():
            return trace(private, name, grid(private, name, values, count, depth, control), control, backend)

    @within_memory()
    def cross_validate(
        self,
        name: str | Parameter,
        values: Any = None,
        folds: Any = 10,
        seed: int = 0,
        *,
        count: int = GRID_SIZE,
        depth: float | None = None,
        backend: str | None = None,
        tol: float = DEFAULT_TOL,
    ) -> CrossValidation:
        """The held-out loss at each value, as for `path`. `folds` is their number, or a label for each observation."""
        from .analysis.grid import grid, parameter_name
        from .analysis.validation import cross_validate

        check_options(backend, {})
        control, name = make_control(tol, None, False, {}), parameter_name(self, name)
        self.check_unchanged()
        make_grid = partial(grid, self, name, values, count, depth, control)
        with self._threads():
            return cross_validate(self, name, make_grid, folds, seed, control, backend)

    def _check_options(self, backend: str | None, options: Mapping[str, Any]) -> None:
        for name in options.keys() & self.parameters.keys() if options and backend is None else ():
            raise Error(f"{name} is data of the model: write problem.with_values({name}=...).solve()")
        check_options(backend, options)

    def _threads(self) -> AbstractContextManager[None]:
        """A path may start from a value at which the model is not convex."""
        return nullcontext() if self._form is None else blas_threads(self._form.composite)

    def evaluate(self, values: Mapping[str, Any]) -> tuple[float, float]:
        """The objective at a point given by variable name, and the largest violation of a constraint or domain."""
        return self.binding.evaluate(values)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Data that is still unread is checked only after a failure, as when an edit has put a NaN in it."""
        self.check_unchanged(spare_unread=True)
        try:
            yield
        except Exception:
            self.check_unchanged()
            raise

    def check_unchanged(self, spare_unread: bool = False) -> None:
        """Large arrays are not copied, so the caller could have changed one under us."""
        for leaf in self.binding.template.leaves:
            data = self.binding.evaluator.data(leaf)
            if not (spare_unread and data.is_unread) and data.was_changed:
                raise Error(
                    f"{leaf} was changed in place after the model was built: build it again, or use with_values"
                )

    def to_html(self) -> str:
        """The certificate and its argument as one self-contained page."""
        from .report.html import page

        return page(self, self.check(), "cvxlite report")

    def _repr_html_(self) -> str:
        from .report.html import framed, model_html

        return framed(model_html(self))

    def __repr__(self) -> str:
        return f"<Problem: {self}>".replace("\n", " ")

    def __str__(self) -> str:
        model = self.model
        goal = ", ".join(variable.name for variable in self.binding.template.variables)
        lines = [f"let {name} = {alias.args[0]}" for name, alias in model.lets.items()]
        lines += [f"{model.goal} {goal if model.goal == 'find' else model.objective}"]
        if model.constraints:
            lines += [
                "subject to",
                *(f"  {c.label}: {c}" if c.label else f"  {c}" for c in model.constraints[:MOST_SHOWN]),
            ]
        if len(model.constraints) > MOST_SHOWN:
            lines.append(f"  and {len(model.constraints) - MOST_SHOWN:,} more")
        return "\n".join(lines)


def make_control(tol: float, time_limit: float | None, verbose: bool, options: Mapping[str, Any]) -> Control:
    if not (isinstance(tol, Real) and TIGHTEST_TOL <= tol <= LOOSEST_TOL):
        raise Error(f"tol must be a number from {TIGHTEST_TOL:g} to {LOOSEST_TOL:g}, not {tol!r}")
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise Error(f"time_limit must be a number of seconds, not {time_limit!r}")
    deadline = inf if time_limit is None else time.monotonic() + time_limit
    return Control(float(tol), deadline, IterationTable().add if verbose else None, options)
