"""CVXPY's convex and concave atoms, with CVXPY's domains."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..atoms import affine, exponential, matrices, means, norms, piecewise, powers, spectral
from ..atoms.checks import nonnegative, positive
from ..errors import Error
from ..expression import Expr
from ..expression.node import number_in
from .layout import Node, flat, gathered, group_places, grouped, joined, kind_of, shaped
from .linear import running
from .perspective import perspective

if TYPE_CHECKING:
    from .translator import Rule, Translator


def _entrywise(function: Rule) -> Rule:
    return lambda to, node, *args: function(*to.entrywise(node.args, node.shape))


def _reduction(function: Rule) -> Rule:
    def rule(to: Translator, node: Node, arg: Expr) -> Expr:
        values, axis = grouped(arg, node.args[0].shape, node.axis)
        return function(values) if axis is None else function(values, axis=axis)

    return rule


def _extreme(function: Rule) -> Rule:
    """CVXPY's 1-norm of a one-column matrix is the largest of one sum, which must not hide a lasso."""
    return lambda to, node, arg: arg if arg.size == node.size else _reduction(function)(to, node, arg)


def _of_singular_values(function: Rule) -> Rule:
    """The one singular value of a row or a column needs no semidefinite cone."""
    return _each_matrix(lambda to, node, matrix: (norms.norm2 if 1 in matrix.shape else function)(matrix))


def _each_group(node: Node, arg: Expr, function: Callable[[Expr], Expr]) -> Expr:
    """A reduction whose counterpart takes no axis."""
    if node.size == 1:
        return function(arg)
    return joined([function(gathered(arg, places)) for places in group_places(node.args[0].shape, node.axis)])


def _each_matrix(function: Callable[[Translator, Node, Expr], Expr]) -> Rule:
    """An atom of a matrix, or of each matrix of a batch."""

    def rule(to: Translator, node: Node, arg: Expr) -> Expr:
        shape = node.args[0].shape
        if len(shape) <= 2:
            return function(to, node, shaped(arg, (*shape, 1, 1)[:2]))
        batch = np.arange(arg.size).reshape(-1, *shape[-2:])
        return joined([function(to, node, gathered(arg, places)) for places in batch])

    return rule


def _power(to: Translator, node: Node, base: Expr) -> Expr:
    p = float(to.peek(node.p))
    is_power_of_two = p >= 1 and np.frexp(p)[0] == 0.5
    if p == 0 or is_power_of_two or (p > 1 and kind_of(node.args[0]) == "abs"):
        return base**p
    if p > 1 and node.args[0].is_convex() and not node.args[0].is_affine():
        # CVXPY asks only that an upper bound on the base be non-negative.
        return powers.RealPower(piecewise.pos(base), p)
    return powers.RealPower(base, p)


def _huber(to: Translator, node: Node, arg: Expr) -> Expr:
    knot = shaped(to.expression(node.M), ())
    return 0 * arg if number_in(knot) == 0 else 2 * piecewise.Huber(arg, positive(knot, "M of huber"))


def _scaled_huber(to: Translator, node: Node, *args: Expr) -> Expr:
    x, scale = to.entrywise(node.args, node.shape)
    return 2 * powers.scaled_huber(x, scale, shaped(to.expression(node.M), ()))


def _pnorm(to: Translator, node: Node, arg: Expr) -> Expr:
    p = float(node.original_p)
    function = norms.norm2 if p == 2 else partial(norms.norm if p > 1 else means.concave_norm, p=p)
    return _reduction(function)(to, node, arg)


def _quad_over_lin(to: Translator, node: Node, x: Expr, y: Expr) -> Expr:
    if not y.is_constant:
        return _each_group(node, x, lambda group: powers.quad_over_lin(group, y))
    squares = _reduction(norms.sum_squares)(to, node, x)
    return squares if number_in(y) == 1 else squares / nonnegative(shaped(y, ()), "the divisor of quad_over_lin")


def _quad_form(to: Translator, node: Node, x: Expr, matrix: Expr) -> Expr:
    if x.size != matrix.shape[0]:
        return x.T @ matrix @ x
    return matrices.quad_form(flat(x), matrix)


def _geo_mean(to: Translator, node: Node, arg: Expr) -> Expr:
    places, given = group_places(node.args[0].shape, node.axis), node.get_data()[0]
    weights = np.ones(places.shape[1]) if given is None else np.array(given, dtype=float)
    places, weights = places[:, weights > 0], weights[weights > 0]
    if node.size == 1 and np.ptp(weights) == 0:
        return powers.geo_mean(gathered(arg, np.sort(places[0])))
    return means.WeightedGeoMean(gathered(arg, places), 1, tuple(weights / weights.sum()))


def _sum_largest(to: Translator, node: Node, arg: Expr) -> Expr:
    return _each_group(node, arg, lambda group: piecewise.sum_largest(group, min(node.k, group.size)))


def _dotsort(to: Translator, node: Node, x: Expr, _weights: Expr) -> Expr:
    """Each step down in the sorted weights adds a sum of the largest entries."""
    given = np.ravel(to.peek(node.args[1]))
    weights = np.sort(np.pad(given, (0, x.size - len(given))))[::-1]
    steps = weights[:-1] - weights[1:]
    largest = (steps[k] * piecewise.sum_largest(x, int(k) + 1) for k in np.flatnonzero(steps))
    return sum(largest, weights[-1] * affine.sum_(x))


def _lambda_sum_largest(to: Translator, node: Node, matrix: Expr) -> Expr:
    return spectral.lambda_sum_largest(to.made_symmetric(matrix), min(node.k, matrix.shape[0]))


def _matrix_frac(to: Translator, node: Node, x: Expr, matrix: Expr) -> Expr:
    return matrices.matrix_frac(x if x.shape else flat(x), to.made_symmetric(matrix))


def _check_hoisting(to: Translator, name: str) -> None:
    if not to.is_dcp():
        raise Error(f"{name} converts only within a problem that follows CVXPY's rules: state it as constraints")


def _indicator(to: Translator, node: Node) -> Expr:
    _check_hoisting(to, "indicator")
    to.implied += node.args
    return to.constant(0.0)


def _partial_problem(to: Translator, node: Node) -> Expr:
    _check_hoisting(to, "partial_optimize")
    (inner,) = node.args
    to.implied += inner.constraints
    return to.expression(inner.objective.expr)


WHOLE: dict[str, Rule] = {"indicator": _indicator, "PartialProblem": _partial_problem, "PerspectiveAtom": perspective}
"""The rules of nodes whose arguments are not converted first."""

RULES: dict[str, Rule] = {
    "abs": _entrywise(piecewise.abs_),
    "maximum": _entrywise(piecewise.maximum),
    "minimum": _entrywise(piecewise.minimum),
    "exp": _entrywise(exponential.exp),
    "log": _entrywise(exponential.log),
    "log1p": _entrywise(exponential.log1p),
    "logistic": _entrywise(exponential.softplus),
    "entr": _entrywise(exponential.entr),
    "rel_entr": _entrywise(exponential.rel_entr),
    "kl_div": _entrywise(exponential.kl_div),
    "xexp": _entrywise(exponential.xexp),
    "HuberAtom": _huber,
    "HuberPerspectiveAtom": _scaled_huber,
    "cummax": running(piecewise.cummax),
    "max": _extreme(piecewise.max_),
    "min": _extreme(piecewise.min_),
    "norm1": _reduction(norms.norm1),
    "norm_inf": _reduction(norms.norm_inf),
    "log_sum_exp": _reduction(exponential.log_sum_exp),
    "quad_over_lin": _quad_over_lin,
    "QuadForm": _quad_form,
    "sum_largest": _sum_largest,
    "dotsort": _dotsort,
    "MatrixFrac": _matrix_frac,
    "normNuc": _of_singular_values(matrices.norm_nuc),
    "sigma_max": _of_singular_values(matrices.sigma_max),
    "lambda_max": _each_matrix(lambda to, node, matrix: matrices.lambda_max(to.made_symmetric(matrix))),
    "lambda_sum_largest": _each_matrix(_lambda_sum_largest),
    "von_neumann_entr": lambda to, node, matrix: spectral.von_neumann_entr(to.made_symmetric(matrix)),
    "log_det": lambda to, node, matrix: matrices.log_det(to.symmetric_part(node.args[0])),
    "tr_inv": lambda to, node, matrix: spectral.tr_inv(to.symmetric_part(node.args[0])),
    # CVXPY solves with a rational number near the exponent; these use the exponent itself.
    **dict.fromkeys(("Power", "PowerApprox"), _power),
    **dict.fromkeys(("Pnorm", "PnormApprox"), _pnorm),
    **dict.fromkeys(("GeoMean", "GeoMeanApprox"), _geo_mean),
}
