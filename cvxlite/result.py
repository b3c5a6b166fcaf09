"""What a solve returns."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .backends import Offer
from .certificate import Certificate, plain
from .certify.uniqueness import ranges
from .errors import Error, did_you_mean
from .expression import Constraint, Expr, Variable, postorder
from .expression.values import dense_if_sparse
from .feasibility import margin
from .form.form import Point
from .pipeline import Finding, Status
from .report.text import result_text
from .solvers.arrays import Array
from .solvers.control import Control
from .solvers.threads import blas_threads

if TYPE_CHECKING:
    from .analysis.summary import Summary
    from .problem import Problem

FORMAT = 1
"""The version of `to_dict`'s layout."""


class Multipliers(dict[Any, Array]):
    """By label. A constraint that was written in Python serves as a key too."""

    def __init__(self, by_label: Mapping[str, Array], constraints: Sequence[Constraint]) -> None:
        super().__init__(by_label)
        self._constraints = constraints

    def __missing__(self, key: Any) -> Array:
        for constraint, multipliers in zip(self._constraints, self.values(), strict=False):
            if isinstance(key, Constraint) and constraint.sides is key.sides:
                return multipliers
        raise KeyError(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Result:
    def __init__(self, problem: Problem, finding: Finding, seconds: dict[str, float]) -> None:
        self.problem, self.finding = problem, finding
        self.seconds = seconds
        """The time of the solve and of the certificate, and their total."""
        attempt, form = finding.attempt, finding.form
        self.status: Status = finding.status
        self.slots = form.slots
        self.backend, self.iterations = attempt.backend, attempt.solution.iterations
        self.gap = attempt.accuracy.gap if attempt.accuracy and self._has_iterate else None
        """The duality gap, relative to the objective's terms."""
        self.variables: Point = form.point(attempt.solution.x + 0.0) if self._has_iterate else {}
        """Empty if the model is infeasible or unbounded. Under `not_attained`, NaN where there is no finite limit."""
        if self.status == "not_attained" and finding.existence.x is not None:
            self.variables = finding.proof_form.point(finding.existence.x + 0.0)
        self.objective = self._objective()
        self._known: dict[str, Array] = dict(self.variables)

    def keep_lets(self) -> None:
        """Evaluate the lets that hold variables now, so that later edits of the caller's arrays cannot reach them."""
        if self.variables and (
            lets := {k: node for k, node in self.problem.model.lets.items() if not node.is_constant}
        ):
            self._known.update(zip(lets, self._values(list(lets.values())), strict=True))

    @property
    def _has_iterate(self) -> bool:
        return self.status in ("optimal", "inaccurate", "limit") and self.finding.attempt.accuracy is not None

    def _objective(self) -> float:
        form, accuracy = self.finding.form, self.finding.attempt.accuracy
        if self.status in ("infeasible", "unbounded"):
            return form.sense * (np.inf if self.status == "infeasible" else -np.inf)
        if self.status == "not_attained":
            infimum = self.finding.existence.objective
            return np.nan if infimum is None else form.sense * infimum + 0.0
        if accuracy is None:
            return np.nan
        if form.composite.size == form.user_size:
            return form.sense * accuracy.objective + 0.0
        return self.problem.evaluate(self.variables)[0]

    @cached_property
    def certificate(self) -> Certificate:
        started = time.perf_counter()
        with blas_threads(self.finding.form.composite):
            certificate = self.finding.certificate(self.problem.convex)
        for part in ("certificate", "total"):
            self.seconds[part] += time.perf_counter() - started
        return certificate

    @cached_property
    def duals(self) -> dict[str, Array]:
        """The multipliers of the constraints, by label."""
        by_label = self.finding.form.multipliers(self.finding.attempt.solution.z) if self._has_iterate else {}
        return Multipliers(by_label, self.problem.model.constraints)

    @property
    def margin(self) -> float:
        """A `find` model's least slack, with rows scaled to length 1; on a cone, at y / ‖y‖."""
        if self.finding.form.goal != "find" or not self._has_iterate:
            raise Error("only a point of a find model has a margin")
        self.problem.check_unchanged()
        return margin(self.finding.form, self.finding.attempt.solution.x)

    def __getitem__(self, key: str | Expr) -> Any:
        """The value of a variable, a `let` or an expression; a float if it is a scalar."""
        if not self.variables:
            raise Error(f"there is no solution to read: the status is {self.status}")
        if isinstance(key, Constraint):
            raise Error(f"{key} is a constraint: read its multipliers from result.duals")
        for leaf in postorder([key]) if isinstance(key, Expr) else ():
            if isinstance(leaf, Variable) and self._named(leaf.name, self.variables).shape != leaf.shape:
                raise Error(f"this {leaf.name} is not the model's variable of that name: their shapes differ")
        value: Any = key.name if isinstance(key, Variable) else key
        if isinstance(value, str) and value in self._known:
            value = self._known[value]
        elif not isinstance(value, Expr):
            value = self._named(value, {**self._known, **self.problem.model.lets})
        if isinstance(value, Expr):
            self.problem.check_unchanged()
            (value,) = self._values([value])
        return value.copy() if value.ndim else float(value)

    def _named(self, name: str, known: Mapping[str, Any]) -> Any:
        if not isinstance(name, str) or name not in known:
            raise Error(f"the result has no {name}; it has {', '.join(known)}.{did_you_mean(str(name), known)}")
        return known[name]

    def _values(self, nodes: list[Expr]) -> list[Array]:
        values, _ = self.problem.binding.evaluator.at(nodes, self.variables)
        return [np.array(dense_if_sparse(values[node])) for node in nodes]

    def ranges(self, name: str | Variable) -> tuple[Any, Any]:
        """The lowest and the highest value of each entry of a variable, over all solutions."""
        form = self.finding.form
        slot = self._named(name.name if isinstance(name, Variable) else name, {slot.name: slot for slot in form.slots})
        if self.status != "optimal":
            raise Error(f"ranges need a solution, but the status is {self.status}")
        if self.certificate.unique.verdict == "yes":
            return self[name], self[name]
        self.problem.check_unchanged()
        columns = np.arange(slot.span.start, slot.span.stop)
        with blas_threads(form.composite):
            ends = ranges(form, self.finding.attempt.solution, columns, Control(self.finding.control.tol))
        lowest, highest = (slot.value(np.concatenate([np.zeros(slot.start), end])) for end in ends)
        return (lowest, highest) if slot.shape else (float(lowest), float(highest))

    def summary(self) -> Summary:
        """Estimates with their standard errors and p-values, or the reason why they have none."""
        from .analysis.summary import Summary

        return Summary(self)

    def predict(self, X: Any = None, **values: Any) -> Any:
        """The loss's prediction argument on new rows, given by the names of the data; with none, the fitted values."""
        from .analysis.prediction import predict

        if not self._has_iterate:
            raise Error(f"there is no solution to predict from: the status is {self.status}")
        return predict(self.problem, self.variables, values if X is None else {"X": X, **values})

    def to_frame(self) -> Any:
        """A pandas frame with a row for each entry of the variables."""
        from .analysis.export import frame, solution_table

        return frame(solution_table(self))

    def to_csv(self) -> str:
        """The same table as text that is safe to open in a spreadsheet."""
        from .analysis.export import csv_text, solution_table

        return csv_text(solution_table(self))

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values, which `verify` re-checks."""
        figures = {name: getattr(self, name) for name in ("status", "objective", "gap", "backend", "iterations")}
        answer = plain({"format": FORMAT, **figures, "variables": self.variables, "duals": self.duals})
        return {**answer, "certificate": self.certificate.to_dict()}

    def __getstate__(self) -> dict[str, Any]:
        """Forms and offers hold closures, so they stay behind. The problem makes its form again."""
        finding, left_behind = self.finding, cast(Any, None)
        answers = {
            name: replace(answer, run=left_behind) if isinstance(answer, Offer) else answer
            for name, answer in finding.attempt.answers.items()
        }
        attempt, control = replace(finding.attempt, answers=answers), Control(finding.control.tol)
        finding = replace(finding, form=left_behind, proof_form=left_behind, attempt=attempt, control=control)
        state = {"certificate": self.certificate, **vars(self), "finding": finding}
        return {name: value for name, value in state.items() if name != "duals"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, finding=replace(state["finding"], form=state["problem"].form))

    def __str__(self) -> str:
        return result_text(self)

    def _repr_html_(self) -> str:
        from .report.html import framed, result_html

        return framed(result_html(self))

    def __repr__(self) -> str:
        return f"<Result: {self.status}, objective {self.objective:.10g}, by {self.backend}>"
