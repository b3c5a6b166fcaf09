"""The rows in which each term is strictly convex, and on which all solutions therefore agree.

The table in `functions/faces.py` lists them.
"""

from functools import singledispatch
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from .arrays import Entries, Indices, spread
from .blocks import Stored
from .composite import Composite, Term
from .functions.base import Function
from .functions.norms import GroupNorm, NegLogDet
from .functions.piecewise import Piecewise
from .functions.smooth import LogSumExp, Quadratic, Smooth
from .maps import LinearMap, Piece
from .products import mixed

Rows = tuple[LinearMap, Indices | None]
"""A map and the rows of it that count; None stands for all."""

_STRICT_PARTS: WeakKeyDictionary[Term, Rows | None] = WeakKeyDictionary()


@singledispatch
def strict_rows(function: Function, argument: LinearMap, offset: Entries) -> Rows | None:
    """Rows that are constant on every segment along which the term is finite and affine."""
    return None


@strict_rows.register
def _(function: Piecewise, argument: LinearMap, offset: Entries) -> Rows | None:
    return (argument, None) if function.is_square or function.is_equality else None


@strict_rows.register
def _(function: Smooth | NegLogDet, argument: LinearMap, offset: Entries) -> Rows | None:
    return argument, None


@strict_rows.register
def _(function: Quadratic, argument: LinearMap, offset: Entries) -> Rows | None:
    if function.is_definite:
        return argument, None
    if argument.stencil and argument.selection and np.ndim(argument.pieces[0].scale) == 0:
        return LinearMap(argument.rows, argument.cols, [Piece(argument.pieces[0].start, Stored(function.matrix))]), None
    return mixed(function.matrix, argument), None


@strict_rows.register
def _(function: LogSumExp, argument: LinearMap, offset: Entries) -> Rows | None:
    others = np.flatnonzero(np.arange(function.size) % function.width)
    identity = sp.eye_array(function.size, format="csr")
    return mixed(identity[others] - identity[others - others % function.width], argument), None


@strict_rows.register
def _(function: GroupNorm, argument: LinearMap, offset: Entries) -> Rows | None:
    if not np.any(offset):
        return None
    constant = (argument.abs_matvec(np.ones(argument.cols)) == 0) & (spread(offset, function.size) != 0)
    groups = np.logical_or.reduceat(constant, function.starts)
    return (argument, np.flatnonzero(np.repeat(groups, function.sizes))) if groups.any() else None


def strict_stack(problem: Composite) -> list[Rows]:
    """The rows that are constant wherever the objective is affine on the feasible set."""
    return [rows for term in problem.terms if (rows := strict_part(term))]


def strict_part(term: Term) -> Rows | None:
    """Every verdict asks for these rows, and some are dear to build."""
    if term not in _STRICT_PARTS:
        _STRICT_PARTS[term] = strict_rows(term.function, term.map, term.offset)
    return _STRICT_PARTS[term]


def lone_norm(problem: Composite) -> list[Rows]:
    """The argument of an objective that is one 2-norm, which has the minimisers of its strictly convex square."""
    terms = [term for term in problem.terms if not term.function.is_constraint]
    is_lone = len(terms) == 1 and isinstance(terms[0].function, GroupNorm) and len(terms[0].function.sizes) == 1
    return [(terms[0].map, None)] if is_lone and not problem.has_cost else []


def offset_norms(problem: Composite) -> list[tuple[Term, LinearMap]]:
    """Each ‖Ax + b‖₂ with [A b]. If b is outside the range of A, no two arguments share a ray: it is strict in Ax."""
    found = []
    for term in problem.terms:
        part, function = term.map, term.function
        if isinstance(function, GroupNorm) and len(function.sizes) == 1 and np.any(term.offset):
            offset = Piece(part.cols, Stored(np.array(spread(term.offset, part.rows))[:, None]))
            found.append((term, LinearMap(part.rows, part.cols + 1, [*part.pieces, offset])))
    return found
