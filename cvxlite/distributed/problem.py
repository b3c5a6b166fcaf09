"""A problem whose loss reads Dask data, and its result."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from ..certificate import Certificate, Verdict
from ..certify.existence import Existence
from ..dispatch import Attempt, check_options, solve_form
from ..errors import Error, NotConvexError, did_you_mean
from ..expression import Expr, Parameter, Variable, postorder
from ..expression.evaluation import Evaluator
from ..expression.values import Data
from ..form.form import Form, Point
from ..model import Model
from ..pipeline import Finding, Status, certificate_without_convexity
from ..problem import Problem, Source
from ..result import Result
from ..solvers.arrays import Array
from ..solvers.composite import Outcome
from ..solvers.control import Control
from . import blocks
from .checker import Checker
from .newton import Newton, starting_form
from .passes import Rows
from .split import Split, refuse, remote_nodes

BACKEND = "dask"
MOST_COEFFICIENTS = 10_000


@dataclass(frozen=True, eq=False)
class Settled(Finding):
    """A finding whose form lacks the loss, so that its verdicts were settled beforehand."""

    verdicts: Certificate

    @property
    def status(self) -> Status:
        if self.attempt.accurate and self.verdicts.exists.verdict == "yes":
            return "optimal"
        return "limit" if self.attempt.solution.outcome is Outcome.LIMIT else "inaccurate"

    def certificate(self, convex: Verdict) -> Certificate:
        return self.verdicts


class DistributedProblem(Problem):
    """Its binding is that of the model without the loss."""

    is_distributed = True

    def __init__(self, source: Source, values: dict[str, Any], model: Model) -> None:
        remote = remote_nodes([*model.roots, *model.lets.values()])
        for constraint in model.constraints:
            if not remote.isdisjoint(constraint.sides):
                refuse(f"the constraint {constraint} reads it, and only a loss in the objective may")
        found = sorted((n for n in postorder(model.roots) if isinstance(n, Variable)), key=lambda n: n.serial)
        self._model = replace(model, variables=tuple(dict.fromkeys((*model.variables, *found))))
        self._split = Split(model.objective)
        if sum(variable.size for variable in self._model.variables) > MOST_COEFFICIENTS:
            refuse(f"it has more than {MOST_COEFFICIENTS:,} coefficients, and each block sends their whole Hessian")
        lets = {name: node for name, node in model.lets.items() if node not in remote}
        rest = replace(self._model, objective=self._split.local, lets=lets)
        super().__init__(lambda _: rest, {})
        self.source, self.values = source, values
        reason = "The loss is a sum of convex terms, each checked on its block, and the rest is convex."
        if self.convex.verdict == "yes":
            self.convex = Verdict("yes", reason)
        else:
            self.convex = Verdict(
                "unknown", f"On Dask data the model must be convex without its loss. {self.convex.reason}"
            )

    @property
    def model(self) -> Model:
        return self._model

    @property
    def form(self) -> Form:
        raise Error("a model on Dask data has no composite form on the client")

    @property
    def parameters(self) -> dict[str, Data]:
        nodes = postorder([*self.model.roots, *self.model.lets.values()])
        return {node.name: node.data for node in nodes if isinstance(node, Parameter)}

    def check(self, backend: str | None = None) -> Certificate:
        return self.solve(backend).certificate if self._form else certificate_without_convexity(self.convex)

    def _check_options(self, backend: str | None, options: Mapping[str, object]) -> None:
        check_options(None, options)

    def _threads(self) -> AbstractContextManager[None]:
        """The size of the client's form says nothing of the workers' blocks."""
        return nullcontext()

    def attempt(self, control: Control, backend: str | None = None, polish: bool = True) -> Result:
        if self._form is None:
            raise NotConvexError(certificate_without_convexity(self.convex))
        if backend not in (None, BACKEND):
            raise Error(f"backend {backend} cannot take this model: it needs all rows in memory, and they are in Dask")
        self.check_unchanged()
        started = time.perf_counter()
        slots = tuple(
            replace(slot, labels=slot.labels or self._split.labels.get(slot.name)) for slot in self._form.slots
        )
        rest, rows = replace(self._form, slots=slots), self._rows(self._split, self._form.sense)
        local = Control(deadline=control.deadline)
        first = Finding.of(form := starting_form(rest), local, solve_form(form, local))
        if first.status == "infeasible":
            spent = time.perf_counter() - started
            return DistributedResult(self, first, {"solve": spent, "certificate": 0.0, "total": spent}, 0)
        if not first.attempt.accurate and not control.expired:
            raise Error("no point was found that meets the constraints, nor a proof that there is none")
        last = Newton(rows, rest, control, polish).run(first.attempt.solution.x)
        solved = time.perf_counter()
        verdicts = Checker(rows, rest, last, control).certificate(self.convex)
        checked = time.perf_counter()
        reason = f"proximal Newton, in {rows.passes} passes over {len(rows.spans):,} blocks of rows"
        attempt = Attempt(last.solution, last.accuracy, last.accuracy.error <= control.tol, BACKEND, reason, {})
        finding = Settled(rest, control, attempt, Existence(verdicts.exists), rest, verdicts)
        seconds = {"solve": solved - started, "certificate": checked - solved, "total": checked - started}
        return DistributedResult(self, finding, seconds, rows.passes)

    def _rows(self, split: Split, sense: float = 1.0) -> Rows:
        return Rows(Model("minimize", sense * split.summed, variables=self.model.variables), split.columns)

    def value(self, node: Expr, point: Point) -> float:
        """A scalar that sums over the rows, in one pass."""
        if node.size > 1:
            raise Error(
                f"{node} reads Dask data, which is never gathered silently: compute it with Dask from the result"
            )
        split = Split(node)
        local = Evaluator().at([split.local], point)[0][split.local]
        summed: float = self._rows(split).reduce(blocks.value, np.sum, point)
        return summed + float(np.sum(local))

    def evaluate(self, values: Mapping[str, Any]) -> tuple[float, float]:
        return self.value(self.model.objective, self.binding.point(values)), self.binding.evaluate(values)[1]

    def with_values(self, **values: Any) -> Problem:
        from ..build import make_problem

        known = {*self.values, *self.parameters, *self.model.structural}
        for name in () if "loss" in values else values.keys() - known:
            raise Error(f"the model has no data or parameter {name}.{did_you_mean(name, known)}")
        return make_problem(self.source, self.values | values)

    def path(self, *_: Any, **__: Any) -> NoReturn:
        raise Error("a path needs the rows in memory: on Dask data, solve with_values for each value")

    def cross_validate(self, *_: Any, **__: Any) -> NoReturn:
        raise Error("cross-validation needs the rows in memory: on Dask data, solve with_values for each fold")


class DistributedResult(Result):
    problem: DistributedProblem

    def __init__(self, problem: DistributedProblem, finding: Finding, seconds: dict[str, float], passes: int) -> None:
        super().__init__(problem, finding, seconds)
        self.backend, self.passes = BACKEND, passes

    def keep_lets(self) -> None:
        """A let that reads the rows would cost a pass, so each waits until it is read."""

    def _values(self, nodes: list[Expr]) -> list[Array]:
        remote, here = remote_nodes(nodes), super()._values
        return [np.array(self.problem.value(n, self.variables)) if n in remote else here([n])[0] for n in nodes]

    def ranges(self, name: str | Variable) -> tuple[Any, Any]:
        if self.status == "optimal" and self.certificate.unique.verdict != "yes":
            raise Error("ranges over several solutions need the rows in memory")
        return super().ranges(name)

    def summary(self) -> NoReturn:
        raise Error("standard errors need the rows in memory")
