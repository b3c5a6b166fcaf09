"""Moves along given directions, as cheaply as their size allows.

Only the changes of the arguments and of the gradient go through the data, in single precision, so their errors shrink
with the steps. Short steps follow the objective's quadratic model and evaluate no function at all. The caller anchors
the point, by an exact evaluation, when the gradient has shrunk to the size of those errors.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf, sqrt

import numpy as np

from ..arrays import Array, Matrix
from ..composite import Term
from ..functions import LogSumExp
from ..gram import kronecker_factor
from ..maps import LinearMap
from ..recession import ABSURD
from ..single import fits_single_precision, in_single_precision
from ..systems import has_dense_data
from ..units import Units
from .glide import BLUR, glide
from .objective import Point, evaluate, hessian_products

DRIFT = 1e-5
"""The share of an exact gradient down to which changes in single precision can follow it."""
SHORT = 0.04
"""The move of a typical argument, in its units, below which the quadratic model takes over."""
FARTHEST = 4
"""The short moves after which the model is renewed."""


class Steps:
    def __init__(self, point: Point, units: Units) -> None:
        terms = point.problem.terms
        self._units, self._maps = units, [term.map for term in terms]
        self._rounds = any(map(has_dense_data, self._maps)) and fits_single_precision(units)
        if self._rounds:
            self._maps = [in_single_precision(linear_map) for linear_map in self._maps]
        self._pulls = [_pull_of(term, part) for term, part in zip(terms, self._maps, strict=True)]
        self._exact, self._anchor_residual = point, 0.0
        self._short, self._latest, self._travelled = SHORT, inf, 0.0
        self._model: list[Callable[[Array], Array]] = []
        self._centre, self._centre_residual = point, 0.0

    def take(self, point: Point, dx: Array, residual: float) -> tuple[Point, float] | None:
        """The next point and the step's length. On the model only x, the value and the gradient are up to date."""
        if point is self._exact:
            self._anchor_residual = residual
        if not self._model and self._latest < self._short:
            self._model = hessian_products(point, np.float32 if self._rounds else float)
            self._centre, self._centre_residual = point, residual
        # x must move as the arguments do.
        rounded: Matrix = dx.astype(np.float32) if self._rounds else dx
        found = self._on_model(point, rounded) if self._model else self._on_objective(point, np.asarray(rounded, float))
        if found:
            # A unit move of every argument would bend the objective by about its own size.
            fall = -float(point.gradient @ (found[0].x - point.x))
            self._latest = sqrt(max(fall, 0.0) / point.magnitude) if point.magnitude else inf
            self._travelled += self._latest * bool(self._model)
        return found

    def has_drifted(self, residual: float) -> bool:
        """The model's error is about the distance from its centre times the gradient there."""
        model_error = self._travelled * self._centre_residual / 2
        return residual < max(DRIFT * self._anchor_residual, model_error) or self._travelled > FARTHEST * self._short

    def anchored(self, point: Point, cautiously: bool = False) -> Point:
        """The same x, evaluated exactly; or the model's centre, if the model led uphill.

        After that, or with caution, the next step is not taken on the model.
        """
        exact = point if point is self._exact else evaluate(point.problem, self._units, point.x)
        if self._model and (exact is None or exact.value > self._centre.value + BLUR * self._centre.magnitude):
            exact, cautiously = evaluate(point.problem, self._units, self._centre.x), True
            self._short /= 10
        if cautiously:
            self._latest = inf
        self._model, self._travelled, self._exact = [], 0.0, exact or self._exact
        return self._exact

    def _on_objective(self, point: Point, dx: Array) -> tuple[Point, float] | None:
        found = glide(point, self._units, self._maps, dx)
        if not found or self._units.length(found[1] * dx) > ABSURD:
            return None
        # The first change of the gradient is the greatest, so it is left to full precision.
        if self._rounds and self._latest < inf:
            triples = zip(self._pulls, point.z, found[0].z, strict=True)
            found[0].gradient = sum((pull(new - old) for pull, old, new in triples), point.gradient)
        return found

    def _on_model(self, point: Point, dx: Array) -> tuple[Point, float] | None:
        triples = zip(self._maps, self._model, self._pulls, strict=True)
        change = sum((pull(product(part.matvec(dx))) for part, product, pull in triples), np.zeros(len(dx)))
        dx = np.asarray(dx, float)
        slope, bending = float(point.gradient @ dx), float(change @ dx)
        if not (slope < 0 < bending < inf):
            return None
        length = -slope / bending
        moved = replace(point, x=point.x + length * dx, value=point.value + length * slope / 2)
        moved.gradient = point.gradient + length * change
        return moved, length


def _pull_of(term: Term, linear_map: LinearMap) -> Callable[[Array], Array]:
    """What turns a change of a term's dual into that of the gradient, by its map or a rounded copy.

    A softmax's sums to zero over the classes. Rounding must not add to that sum, since so little curvature resists it.
    """
    function, factor = term.function, kronecker_factor(linear_map.pieces)
    is_rounded = any(
        own.block is not piece.block for own, piece in zip(term.map.pieces, linear_map.pieces, strict=True)
    )
    if not (is_rounded and isinstance(function, LogSumExp) and factor and factor.rows == function.count):
        return linear_map.rmatvec
    span = slice(linear_map.pieces[0].start, linear_map.pieces[-1].span.stop)
    shares = np.full((function.width, 1), 1 / function.width)

    def pull(change: Array) -> Array:
        product = linear_map.rmatvec(change)
        by_class = product[span].reshape(-1, len(shares))
        by_class -= by_class @ shares
        return product

    return pull
