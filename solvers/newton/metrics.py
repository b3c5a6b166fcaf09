"""Stand-ins for the Hessian, from the cheapest to the truest, each with its price and the headway that it promises."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf, sqrt

import numpy as np
from scipy.linalg.lapack import dpotrs

from ..arrays import Array, Entries, scale_rows
from ..curvature import is_quadratic
from ..functions import LogSumExp
from ..gram import gram, gram_diagonal, is_diagonal, kronecker_factor
from ..maps import LinearMap
from ..systems import cholesky_seconds, gram_seconds, has_dense_data
from ..systems.dense import SINGLE_BLUR, Cholesky
from ..units import Units
from .hessian import Curvature, hessian_seconds
from .memory import Inverse
from .objective import Point

DIAGONAL_SAMPLE = 1000
ROWS_PER_COLUMN = 60
"""In the sample behind a Gram matrix."""
KRONECKER_RATE, HESSIAN_RATE = 0.45, 0.1
WIDE_RATE = 0.45
"""Per pair of passes over the data: a Hessian that is factored by rows adds two more to each step."""
DATA_SHARE = 0.1
"""The part of the data's diagonal that counts beside a penalty's (Hsia, Chiang and Lin, 2018)."""


@dataclass(frozen=True)
class Metric:
    name: str
    seconds: float
    rate: float
    """The share of the error that a step is expected to leave."""
    build: Callable[[Point], Inverse]
    is_scaled: bool = True
    """Whether its size is about right, and not just its shape."""


def metrics_for(curvature: Curvature) -> list[Metric]:
    problem, units = curvature.problem, curvature.units
    metrics = [Metric("diagonal", 0.0, 1.0, partial(_diagonal_inverse, units), is_scaled=False)]
    index, main = max(enumerate(problem.terms), key=lambda pair: pair[1].map.nnz)
    rows, sample = main.map.rows, ROWS_PER_COLUMN * problem.size
    if isinstance(main.function, LogSumExp) and (factor := kronecker_factor(main.map.pieces)):
        rows, width = factor.rows, main.function.width
        if factor.cols * width == problem.size and rows == main.function.count and rows > factor.cols:
            seconds = 3e-4 + gram_seconds(factor, sample) + cholesky_seconds(factor.cols)
            build = partial(_kronecker_inverse, units, index, factor, sample if curvature.estimates else None)
            metrics.append(Metric("Kronecker", seconds, KRONECKER_RATE, build, is_scaled=False))
        # Each pair of classes has a sample of its own.
        sample = 2 * sample // width
    if curvature.estimates and 2 * sample < rows:
        seconds, rate = hessian_seconds(problem, sample), 2 / sqrt(ROWS_PER_COLUMN)
        metrics.append(Metric("sampled", seconds, rate, partial(_hessian_inverse, curvature, sample)))
    # The order of a sparse factor must be sought first, and its fill is only a guess.
    seconds = hessian_seconds(problem) * (1 if has_dense_data(main.map) else 4)
    rate = WIDE_RATE if 2 * main.map.rows < problem.size else HESSIAN_RATE
    return [*metrics, Metric("whole", seconds, rate, partial(_hessian_inverse, curvature, inf))]


def _hessian_inverse(curvature: Curvature, sample: float, point: Point) -> Inverse:
    curvature.refresh(point, sample)
    return partial(curvature.inverse, refinements=0)


def _row_curvatures(units: Units, point: Point, index: int) -> Entries:
    """The diagonal of a term's second derivatives, with a typical value where it has next to none."""
    function, hessian = point.problem.terms[index].function, point.hessians[index]
    if isinstance(function, LogSumExp):
        return scale_rows(hessian * (1 - hessian), function.weights).ravel()
    if is_quadratic(function):
        return hessian if is_diagonal(hessian) else hessian.diagonal()  # type: ignore[union-attr]
    return np.maximum(hessian, 0.01 * units.rows[index].weight)


def _diagonal(units: Units, point: Point, index: int) -> Array:
    return gram_diagonal(point.problem.terms[index].map, _row_curvatures(units, point, index), DIAGONAL_SAMPLE)


def _diagonal_inverse(units: Units, point: Point) -> Inverse:
    """Data with few rows curves few directions, so where a penalty curves them all, the penalty sets the shape."""
    penalties, data = np.zeros((2, point.problem.size))
    for index, term in enumerate(point.problem.terms):
        total = penalties if term.map.selection is not None else data
        total += _diagonal(units, point, index)
    diagonal = penalties + DATA_SHARE * data
    reciprocal = 1 / np.where(diagonal > 0, diagonal, units.weights)
    return partial(np.multiply, reciprocal)


def _kronecker_inverse(units: Units, index: int, factor: LinearMap, sample: int | None, point: Point) -> Inverse:
    """X'WX ⊗ M, as though every row's block were a multiple of their mean M (Martens and Grosse, 2015)."""
    problem, shares = point.problem, np.asarray(point.hessians[index])
    function = problem.terms[index].function
    assert isinstance(function, LogSumExp)
    width, weighted = function.width, scale_rows(shares, function.weights)
    traces = np.einsum("ik,ik->i", weighted, 1 - shares)
    classes = (np.diag(weighted.sum(axis=0)) - weighted.T @ shares) * ((width - 1) / traces.sum())
    features = gram(factor, traces / (width - 1), sample)
    others = (_diagonal(units, point, other) for other in range(len(problem.terms)) if other != index)
    ridge = sum(others, np.zeros(problem.size)).reshape(-1, width).mean(axis=1)
    diagonal = features.diagonal() + ridge
    ridge_share = np.mean(ridge / diagonal, where=diagonal > 0) + SINGLE_BLUR
    # M is singular along a shift of all classes, which gets the mean curvature.
    mixing = np.linalg.inv((1 - ridge_share) * (classes + 1 / width) + ridge_share * np.eye(width))
    np.fill_diagonal(features, diagonal * (1 + SINGLE_BLUR))
    lower = Cholesky(features, units.weights[::width]).lower
    return lambda gradient: (dpotrs(lower, gradient.reshape(-1, width), lower=True)[0] @ mixing).ravel()
