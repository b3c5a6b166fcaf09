"""Fitting a model along a parameter without one fold, and scoring it on that fold."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..errors import Error
from ..expression import Expr
from ..expression.evaluation import Evaluator
from ..form.binding import Binding
from ..form.form import Point
from ..form.template import lower
from ..model import Model
from ..problem import Problem
from ..result import Result
from ..solvers.arrays import Array, Indices
from ..solvers.control import Control
from .folds import Fold
from .lasso import held_out_losses, lasso_in
from .learning import learns_anything
from .observations import NORMS, find_observations
from .path import sweep
from .ties import roughness, smoothest
from .trees import at_value, bound_like, function_name, reads
from .weights import weighing

Score = tuple[int, float, float]
"""The position of a value, its mean held-out loss, and at the extreme values its mean training loss (else NaN)."""


class Scorer:
    def __init__(self, problem: Problem, name: str, values: Array, control: Control, backend: str | None) -> None:
        self.name, self.values, self.control, self.backend = name, values, control, backend
        weighed = weighing(problem, name)
        self.whole = weighed.unit if weighed else at_value(problem, name, values.max())
        self.observations = find_observations(self.whole.model, self.whole.binding.evaluator, name)
        self.lasso = None if self.observations.is_smoother else lasso_in(weighed, values, backend)
        # Huber's loss falls with tau whatever the fit, so all values are scored by the loss that the model has now.
        self.moves_prediction = reads([self.observations.prediction], name)
        present = {name: problem.parameters[name]} if name in problem.parameters and not weighed else {}
        self.scoring_values = {**self.whole.binding.evaluator.overrides, **({} if self.moves_prediction else present)}

    def on_fold(self, numbers: Indices, number: int) -> Iterator[Score]:
        held_out = numbers == number
        losses = self._by_masking(np.flatnonzero(held_out))
        if len(losses) < len(self.values):
            fold, evaluator = Fold(self.whole.model, self.observations, held_out), Evaluator(self.scoring_values)
            try:
                model, loss = fold.training_model(), fold.loss(evaluator, on_test=True)
                problem = bound_like(self.whole, model, Evaluator(self.whole.binding.evaluator.overrides))
            except Error as error:
                raise Error(f"without the rows of fold {number}: {error}") from None
            if self.lasso and not losses:
                losses = self._as_lasso(problem, loss, evaluator)
            yield from self._one_by_one(problem, fold, loss, losses)
        size = np.count_nonzero(held_out)
        yield from ((position, total / size, np.nan) for position, total in losses.items())

    def _by_masking(self, rows: Indices) -> dict[int, float]:
        """A lasso that learns no statistics needs no model for the fold, and shares its Gram matrix with the others."""
        lasso, observations = self.lasso, self.observations
        if lasso is None or lasso.loss.map.rows != observations.count or len(observations.losses) > 1:
            return {}
        if function_name(observations.losses[0].node) in NORMS or learns_anything(self.whole.model.objective):
            return {}
        unit = observations.unit(self.whole.binding.evaluator)
        losses = held_out_losses(*lasso.split(rows), self.values, self.control)
        return {position: total / unit for position, total in losses.items()}

    def _as_lasso(self, problem: Problem, loss: Expr, evaluator: Evaluator) -> dict[int, float]:
        held_out = Model("minimize", loss, variables=problem.binding.template.variables)
        test = Binding(lower(held_out, evaluator), evaluator).form().composite
        lasso = lasso_in(weighing(problem, self.name), self.values, self.backend)
        if lasso is None or len(test.terms) != 1 or test.constant:
            return {}
        return held_out_losses(lasso, test.terms[0], self.values, self.control)

    def _one_by_one(self, problem: Problem, fold: Fold, loss: Expr, solved: dict[int, float]) -> Iterator[Score]:
        maps = roughness(problem.form.composite) if self.observations.is_smoother else []
        evaluator, ends = Evaluator(self.scoring_values), (self.values.min(), self.values.max())
        results: Iterable[tuple[int, Result]]
        if self.name in self.whole.binding.template.structural:
            results = [(0, problem.attempt(self.control, self.backend))]
        else:
            results = sweep(problem, self.name, self.values, solved, self.control, self.backend)
        for position, result in results:
            if result.status != "optimal":
                yield position, np.inf, np.nan
                continue
            if self.moves_prediction:
                evaluator = Evaluator(result.problem.binding.evaluator.overrides)
            form, fit = result.finding.form, np.nan
            point = form.point(smoothest(form.composite, result.finding.attempt.solution, maps, self.control))
            if self.values[position] in ends:
                fit = _total(fold.loss(evaluator, on_test=False), point, evaluator) / len(fold.training)
            yield position, _total(loss, point, evaluator) / len(fold.test), fit


def _total(loss: Expr, point: Point, evaluator: Evaluator) -> float:
    """Infinite outside the loss's domain."""
    value = float(np.sum(evaluator.at([loss], point)[0][loss]))
    return np.inf if np.isnan(value) else value
