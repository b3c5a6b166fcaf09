"""Losses of a prediction u against data y, summed over their entries."""

from typing import Any

import numpy as np

from ..errors import Error
from ..expression.node import Expr, Operand, describe_shape
from ..expression.operators import as_vector, conform
from .affine import Sum
from .checks import Checked, nonnegative, positive
from .data import Computed
from .exponential import Exp, Log, LogSumExp, Softplus
from .piecewise import Abs, DeadZone, Huber, Pinball, Pos, PosSquare, Square
from .registry import function

__all__ = [
    "absolute",
    "binomial",
    "eps_insensitive",
    "gamma_log",
    "hinge",
    "huber",
    "logistic",
    "multinomial",
    "poisson_identity",
    "poisson_log",
    "quantile",
    "squared",
    "squared_hinge",
]
TWO_CLASS_LABELS = "two-class labels"


def _summed(entries: Expr, weights: Expr | None) -> Expr:
    if weights is None:
        return Sum(entries)
    if weights.size > entries.size:
        raise Error(f"{weights} is {describe_shape(weights.shape)}, but the loss is {describe_shape(entries.shape)}")
    return Sum(nonnegative(weights, "weights") * entries)


def _is_not_a_label(y: Any) -> Any:
    other = -1 if np.any(y == -1) else 0
    return (y != 1) & (y != other)


def _signs(y: Any) -> Any:
    return np.where(y == 1, 1.0, -1.0)[()]


def _margin(u: Expr, y: Expr) -> Expr:
    return Computed(_signs, y.shape, Checked(y, TWO_CLASS_LABELS, "-1/+1 or 0/1", _is_not_a_label)) * u


def _over_rows(u: Expr, y: Expr) -> tuple[Expr, Expr]:
    """A scalar prediction repeated for each observation, so that each has its own term."""
    (u, y), shape = conform((u, y), "compare")
    return u * np.ones(shape) if shape and not u.shape else u, y


@function("loss")
def squared(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """(u - y)² / 2."""
    return 0.5 * _summed(Square(u - y), weights)


@function("loss")
def absolute(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """|u - y|."""
    return _summed(Abs(u - y), weights)


@function("loss", example="huber(u, y, 0.5)")
def huber(u: Operand, y: Operand, tau: Operand, *, weights: Operand = None) -> Expr:
    """(u - y)² / 2 if |u - y| ≤ tau, else tau |u - y| - tau² / 2."""
    return _summed(Huber(u - y, positive(tau, "tau of huber")), weights)


def _is_not_a_share(q: Any) -> Any:
    return (q < 0) | (q > 1)


@function("loss", example="quantile(u, y, 0.3)")
def quantile(u: Operand, y: Operand, q: Operand, *, weights: Operand = None) -> Expr:
    """max(q (y - u), (q - 1)(y - u))."""
    return _summed(Pinball(u - y, Checked(q, "q of quantile", "between 0 and 1", _is_not_a_share)), weights)


@function("loss", example="eps_insensitive(u, y, 0.2)")
def eps_insensitive(u: Operand, y: Operand, tau: Operand, *, weights: Operand = None) -> Expr:
    """max(|u - y| - tau, 0)."""
    return _summed(DeadZone(u - y, nonnegative(tau, "tau of eps_insensitive")), weights)


@function("loss")
def hinge(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """max(1 - y u, 0), for labels -1/+1 or 0/1."""
    return _summed(Pos(1 - _margin(u, y)), weights)


@function("loss")
def squared_hinge(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """max(1 - y u, 0)², for labels -1/+1 or 0/1."""
    return _summed(PosSquare(1 - _margin(u, y)), weights)


@function("loss")
def logistic(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """log(1 + exp(-y u)), for labels -1/+1 or 0/1."""
    return _summed(Softplus(-_margin(u, y)), weights)


@function("loss", example="binomial(u, y, 3)")
def binomial(u: Operand, y: Operand, trials: Operand, *, weights: Operand = None) -> Expr:
    """trials log(1 + exp(u)) - y u, for 0 ≤ y ≤ trials."""
    u, y = _over_rows(u, nonnegative(y, "successes"))
    return _summed(trials * Softplus(u) - y * u, weights) + 0 * Sum(nonnegative(trials - y, "trials less successes"))


@function("loss")
def poisson_log(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """exp(u) - y u, for y ≥ 0."""
    u, y = _over_rows(u, nonnegative(y, "counts"))
    return _summed(Exp(u) - y * u, weights)


@function("loss")
def poisson_identity(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """u - y log u on u ≥ 0, with 0 log 0 = 0, for y ≥ 0."""
    u, y = _over_rows(u, nonnegative(y, "counts"))
    return _summed(u - y * Log(u), weights)


@function("loss")
def gamma_log(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """u + y exp(-u), for y > 0."""
    u, y = _over_rows(u, positive(y, "responses of gamma_log"))
    return _summed(u + y * Exp(-u), weights)


@function("loss", example="multinomial(X, [2, 0])")
def multinomial(u: Operand, y: Operand, *, weights: Operand = None) -> Expr:
    """log Σ_k exp(u[i, k]) - u[i, y[i]], for labels 0 to K - 1."""
    y = as_vector(y)
    if u.ndim != 2 or u.shape[:1] != y.shape:
        shapes = f"{u} is {describe_shape(u.shape)} and {y} is {describe_shape(y.shape)}"
        raise Error(f"multinomial needs a row of scores for each label, but {shapes}")
    classes = np.arange(u.shape[1])

    def indicators(labels: Any) -> Any:
        return (labels[:, None] == classes).astype(float)

    labels = Checked(y, "class labels", f"0 to {classes[-1]}", lambda labels: ~np.isin(labels, classes))
    return _summed(LogSumExp(u, 1) - Sum(Computed(indicators, u.shape, labels) * u, 1), weights)
