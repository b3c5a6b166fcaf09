"""Standard errors and Wald tests for unpenalised least squares and generalised linear models.

The covariance is dispersion × (A'WA)⁻¹, where W holds the expected information of each row (McCullagh and Nelder).
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from ..errors import Error
from ..expression import postorder
from ..expression.values import dense_if_sparse
from ..result import Result
from ..solvers.arrays import Array, dense, scale_rows, spread
from ..solvers.composite import Term
from ..solvers.functions import Exp, LogSumExp, NegLog, Piecewise, Smooth, Softplus
from .observations import Observations, find_observations, is_named_loss
from .trees import function_name

MOST_COEFFICIENTS = 10_000
ACTIVE = 1e-7
"""A constraint binds when its slack is within this share of the terms that make it."""


class NoTheory(Exception):
    """Says why the standard errors would mislead."""


@dataclass(frozen=True, eq=False)
class Inference:
    family: str
    covariance: Array
    rows: int
    dispersion: float
    freedom: int | None
    """The residual degrees of freedom of a t test; None where the dispersion is known, for a z test."""


def infer(result: Result) -> Inference:
    form, x = result.finding.form, result.finding.attempt.solution.x
    if result.status != "optimal":
        exists = result.certificate.exists
        raise NoTheory(
            f"there is no estimate. {exists.reason.rstrip('.')}"
            if exists.verdict == "no"
            else f"the status is {result.status}"
        )
    pairs = list(zip(form.composite.terms, form.origins, strict=True))
    losses = [term for term, origin in pairs if origin.role == "objective" and not _is_edge(term)]
    try:
        observations = find_observations(result.problem.model, result.problem.binding.evaluator)
    except Error:
        observations = None
    for part in observations.others if observations else ():
        # The square of a norm holds the loss, and is no penalty.
        if observations and observations.losses[0].node not in set(postorder([part.node])):
            raise NoTheory(f"the objective has a penalty, {part.node}")
    if len(losses) != 1 or any(term.map.pieces[-1].span.stop > form.user_size for term in losses if term.map.pieces):
        raise NoTheory("the objective is not a single least-squares or likelihood term")
    for term, origin in pairs:
        if origin.role in ("objective", "domain") and _is_edge(term) and _binds(term, x):
            raise NoTheory(f"{origin.text} is at the edge of its domain")
    if (active := _active_constraint(result)) is not None:
        raise NoTheory(f"the constraint {active} is active")
    if (unique := result.certificate.unique.verdict) != "yes":
        raise NoTheory("the estimate is not unique" if unique == "no" else "the estimate is not proved unique")
    if form.user_size > MOST_COEFFICIENTS:
        raise NoTheory(f"there are more than {MOST_COEFFICIENTS:,} coefficients")
    loss = replace(losses[0], map=losses[0].map.widened(form.user_size))
    x = x[: form.user_size]
    if isinstance(loss.function, Piecewise) and loss.function.is_square and not form.composite.has_cost:
        weights = loss.function.derivatives(loss.argument(x))[2]
        return _with_dispersion("least squares", loss, weights, float(weights @ loss.argument(x) ** 2))
    if observations is None or not isinstance(loss.function, Smooth | LogSumExp):
        raise NoTheory("the loss is neither least squares nor the likelihood of a generalised linear model")
    edges = [
        replace(term, map=term.map.widened(len(x)))
        for term, origin in pairs
        if origin.role == "objective" and _is_edge(term)
    ]
    return _likelihood(result, observations, loss, edges)


def _is_edge(term: Term) -> bool:
    """Whether the term is linear on a half-line, as the Poisson loss of a count of zero is."""
    return isinstance(term.function, Piecewise) and term.function.has_boundary


def _binds(term: Term, x: Array) -> bool:
    reach = ACTIVE * term.argument_size(x)
    return bool(np.any(np.abs(term.argument(x)) <= reach))


def _active_constraint(result: Result) -> str | None:
    """The label of a constraint that has no slack, on the model as written."""
    binding = result.problem.binding
    for link in binding.template.links:
        values, _ = binding.evaluator.at([link.larger, link.smaller], result.variables)
        larger, smaller = (dense_if_sparse(values[side]) for side in (link.larger, link.smaller))
        slack, size = np.atleast_1d(larger - smaller), np.nan_to_num(np.abs(larger) + np.abs(smaller), posinf=0.0)
        if link.kind == "semidefinite":
            slack, size = np.linalg.eigvalsh(slack), size.max()
        elif link.larger.is_affine and link.smaller.is_affine:
            # Against a bound of zero, the rounding of a product is all that is left of its size.
            sides = [binding.binder().affine(side) for side in (link.larger, link.smaller) if not side.is_constant]
            x = np.abs(result.finding.attempt.solution.x)
            size = size + sum(
                side.linear_map(len(x)).abs_matvec(x).reshape(link.shape if side.rows > 1 else ()) for side in sides
            )
        tight = np.flatnonzero((slack <= ACTIVE * size) | (link.kind == "equality") | (link.cone is not None))
        if len(tight):
            return result.problem.model.labels()[link.owners[tight[0] if link.batched else 0][0]]
    return None


def _likelihood(result: Result, observations: Observations, loss: Term, edges: list[Term]) -> Inference:
    function, x = loss.function, result.finding.attempt.solution.x[: loss.map.cols]
    assert isinstance(function, Smooth | LogSumExp)
    first, u = observations.losses[0], loss.argument(x)
    # A factor in front of the log-likelihood, such as 1/n, changes no estimate and must change no error.
    factor = abs(observations.weight_per_row(first, result.problem.binding.evaluator))
    if isinstance(function, LogSumExp):
        information = sp.csr_array(function.derivatives(u)[2]) / factor
        design = loss.map.sparse
        return Inference("multinomial", _inverse(dense(design.T @ information @ design)), function.count, 1.0, None)
    slope = -spread(function.slope, len(u))
    is_gamma = function_name(first.node) == "gamma_log" or (
        not is_named_loss(first.node) and np.ndim(function.weights) > 0 and np.all(slope == slope[0]) and slope[0] > 0
    )
    if isinstance(function.curve, Exp) and is_gamma:
        return _with_dispersion("gamma, log link", loss, slope, float(np.sum(function.derivatives(u)[1] ** 2 / slope)))
    if not is_named_loss(first.node) and not np.ndim(function.weights) and function.weights < factor:
        factor = float(function.weights)
    has_counts = slope.any() or len(observations.losses) > 1
    if isinstance(function.curve, Softplus) or (isinstance(function.curve, Exp) and has_counts):
        family = "binomial, logit link" if isinstance(function.curve, Softplus) else "Poisson, log link"
        return Inference(family, _covariance([(loss, function.derivatives(u)[2] / factor)]), len(u), 1.0, None)
    if isinstance(function.curve, NegLog) and np.all(slope < 0):
        # Rows with a count of zero have no logarithm, so they are a term of their own.
        zeros = [(t, t.function.upper) for t in edges if isinstance(t.function, Piecewise)]
        parts = [(term, weights / factor / term.argument(x)) for term, weights in [(loss, -slope), *zeros]]
        return Inference("Poisson, identity link", _covariance(parts), sum(len(w) for _, w in parts), 1.0, None)
    raise NoTheory("the loss is not the likelihood of a generalised linear model")


def _with_dispersion(family: str, loss: Term, weights: Array, pearson: float) -> Inference:
    freedom = loss.map.rows - loss.map.cols
    if freedom < 1:
        raise NoTheory("there are no more observations than coefficients, so the noise cannot be estimated")
    scale = float(weights.mean())
    covariance = _covariance([(loss, weights)]) * pearson / freedom
    return Inference(family, covariance, loss.map.rows, pearson / freedom / scale, freedom)


def _covariance(parts: list[tuple[Term, Array]]) -> Array:
    """(Σ A'WA)⁻¹. Dense data goes through QR, which does not square the condition number."""
    roots = [scale_rows(term.map.matrix(), np.sqrt(weights)) for term, weights in parts]
    if any(map(sp.issparse, roots)):
        stacked = sp.vstack([sp.csr_array(root) for root in roots])
        return _inverse(dense(stacked.T @ stacked))
    return _from_factor(np.asarray(np.linalg.qr(np.vstack(roots), mode="r")))


def _inverse(information: Array) -> Array:
    try:
        return _from_factor(scipy.linalg.cholesky(information))
    except np.linalg.LinAlgError:
        raise NoTheory("the information matrix is singular") from None


def _from_factor(upper: Array) -> Array:
    if upper.shape[0] < upper.shape[1] or not np.diag(upper).all():
        raise NoTheory("the information matrix is singular")
    inverse = scipy.linalg.solve_triangular(upper, np.eye(len(upper)))
    return inverse @ inverse.T
