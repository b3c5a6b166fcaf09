"""Zeroes the coefficients that only rounding keeps off the kink of their penalty, as at exactly λmax."""

import numpy as np

from .arrays import Array, Indices, has_nonzero, spread
from .composite import Composite, Term
from .functions import GroupNorm, Piecewise

DUST = 1e-12
"""The share of the objective, of its penalty's slope and of any constraint's row that such a coefficient can change."""


def without_dust(problem: Composite, x: Array, objective: float) -> Array | None:
    """None if there is none."""
    others, suspects = [], []
    for term in problem.terms:
        if (penalty := _penalty(term, x)) is None:
            others.append(term)
            continue
        columns, slopes, values = penalty
        small = (values <= DUST * abs(objective)) & (x[columns] != 0)
        if small.any():
            suspects.append((columns[small], slopes[small]))
    if not suspects:
        return None
    columns, slopes = map(np.concatenate, zip(*suspects, strict=True))
    dust, forces = np.zeros(problem.size), np.zeros(problem.size)
    dust[columns] = x[columns]
    for term in others:
        change = np.abs(term.map.matvec(dust))
        if (pull := term.function.dual_noise(term.argument(x), change)) is not None:
            forces += term.map.abs_rmatvec(pull)
        elif not _is_on_variables(term) and np.any(change > DUST * term.argument_size(x)):
            return None
    return x - dust if np.all(forces[columns] <= DUST * slopes) else None


def _is_on_variables(term: Term) -> bool:
    return not has_nonzero(term.offset) and term.map.is_selection


def _penalty(term: Term, x: Array) -> tuple[Indices, Array, Array] | None:
    """For a norm of variables: each one's column, the jump of the slope at its kink, and its part of the value."""
    function = term.function
    is_kinked = isinstance(function, Piecewise) and function.is_polyhedral and not function.has_boundary
    if not (is_kinked or isinstance(function, GroupNorm)) or not _is_on_variables(term):
        return None
    assert term.map.selection is not None
    (columns, coefficients), u = term.map.selection, term.argument(x)
    if isinstance(function, GroupNorm):
        jumps = np.repeat(2 * spread(function.weights, len(function.sizes)), function.sizes)
        return columns, jumps * np.abs(coefficients), jumps * np.repeat(function.norms(u), function.sizes)
    assert isinstance(function, Piecewise)
    jumps = spread(function.upper - function.lower, len(u))
    return columns, jumps * np.abs(coefficients), jumps * np.abs(u)
