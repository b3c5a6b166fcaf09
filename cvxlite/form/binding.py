"""Binding: fills a template with numbers, and checks signs and curvature for those numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import Error
from ..expression import Expr
from ..expression.evaluation import Evaluator
from ..expression.values import Data, dense_if_sparse
from ..solvers.affine import Affine
from ..solvers.arrays import EPS
from ..solvers.composite import Composite
from .binder import Binder
from .constraints import bind_constraints
from .form import Form, Point, Slot, checked_point
from .names import check_indexes, coefficient_labels
from .objective import bind_objective
from .template import Link, Template
from .terms import finish


@dataclass(frozen=True, eq=False)
class Binding:
    """A template under one setting of its data."""

    template: Template
    evaluator: Evaluator
    maps: dict[Expr, Affine] = field(default_factory=dict)

    def with_values(self, values: Mapping[str, Data]) -> "Binding":
        """Other values of the same shapes. Whatever does not depend on them is kept."""
        stale = self.template.changed_by(set(values))
        known, maps = self.evaluator.known, self.maps
        fresh = [node for node in self.template.nodes if node not in stale]
        evaluator = Evaluator({**self.evaluator.overrides, **values}, {n: known[n] for n in fresh if n in known})
        return Binding(self.template, evaluator, {node: maps[node] for node in fresh if node in maps})

    @cached_property
    def slots(self) -> dict[Expr, Slot]:
        labels, start = coefficient_labels(self.template, self.evaluator), 0
        slots: dict[Expr, Slot] = {}
        for variable in self.template.variables:
            slots[variable] = Slot(
                variable.name, variable.shape, start, variable.symmetric, variable.labels or labels.get(variable)
            )
            start = slots[variable].span.stop
        return slots

    def binder(self) -> Binder:
        return Binder(self.template, self.evaluator, self.slots, self.maps)

    def form(self) -> Form:
        """Raises NotByRules if the composition rules do not prove the model convex."""
        check_indexes(self.template, self.evaluator)
        binder, goal = self.binder(), self.template.model.goal
        try:
            with np.errstate(invalid="ignore"):
                linear = bind_objective(binder, -1.0 if goal == "maximize" else 1.0)
                relations = bind_constraints(binder)
        except RecursionError:
            raise Error("the model nests its nonlinear functions too deeply") from None
        columns, weights = linear.coefficients()
        cost: Any = np.bincount(columns, weights, binder.size) if len(columns) else np.zeros(binder.size)
        terms, origins = finish(binder.drafts, binder.size)
        composite = Composite(binder.size, terms, cost, linear.offset)
        slots, row_names = tuple(self.slots.values()), self.template.model.row_names
        return Form(composite, slots, origins, goal, relations, self.evaluate, row_names=row_names)

    def point(self, values: Mapping[str, Any]) -> Point:
        return checked_point(self.slots.values(), values)

    def evaluate(self, values: Mapping[str, Any]) -> tuple[float, float]:
        """The objective and the largest violation of a constraint or a domain."""
        template, point = self.template, self.point(values)
        sides = [side for link in template.links for side in (link.larger, link.smaller)]
        known, outside = self.evaluator.at([template.objective, *sides], point)
        violations = [outside, *(_violation(link, known) for link in template.links)]
        violations += [np.abs(point[v.name] - point[v.name].T).max() for v in template.variables if v.symmetric]
        return float(known[template.objective]), float(np.nan_to_num(np.max(violations), nan=np.inf, posinf=np.inf))


def _violation(link: Link, known: Mapping[Expr, Any]) -> float:
    with np.errstate(invalid="ignore"):
        slack = np.asarray(dense_if_sparse(known[link.larger]) - dense_if_sparse(known[link.smaller]))
    if link.cone:
        return link.cone.excess(slack, np.ones(len(slack)))
    if link.kind == "equality":
        return float(np.abs(slack).max())
    if link.kind == "semidefinite":
        slack = np.linalg.eigvalsh((slack + slack.T) / 2) if np.isfinite(slack).all() else np.array(-np.inf)
    least = float(slack.min())
    return 0.0 if least > 0 else max(0.0 - least, EPS if link.strict else 0.0)
