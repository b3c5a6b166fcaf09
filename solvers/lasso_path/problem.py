"""Recognises a lasso or an elastic net in a composite problem, and finds its multipliers."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, Entries, Indices, has_nonzero, pick, spread
from ..cd.losses import by_column
from ..composite import Composite, Dual, Term
from ..functions import Piecewise
from ..gram import gram


@dataclass(frozen=True, eq=False)
class Lasso:
    loss: Term
    penalty: Term
    weights: Array
    """Of each variable, at level 1."""
    curvature: Entries
    """Of each row. It may be zero."""
    ridges: tuple[Term, ...]
    fixed_ridge: Array
    level_ridge: Array
    """The curvature of each variable's square is fixed_ridge + level × level_ridge."""
    known_gram: Array | None = None

    @property
    def is_narrow(self) -> bool:
        """Whether the whole Gram matrix costs less than screening would."""
        return self.loss.map.cols <= max(128, min(self.loss.map.rows, 1000))

    @cached_property
    def gram(self) -> Array:
        return gram(self.loss.map, self.curvature) if self.known_gram is None else self.known_gram

    def split(self, rows: Indices) -> tuple["Lasso", Term]:
        """The lasso without these rows, whose others weigh as much as all did; and the loss on these rows."""
        whole = self.loss
        assert isinstance(whole.function, Piecewise)
        held_out = Term(whole.function.take(rows), whole.map.take(rows), pick(whole.offset, rows))
        growth = whole.map.rows / (whole.map.rows - len(rows))
        curvature = growth * spread(self.curvature, whole.map.rows)
        curvature[rows] = 0
        rest = growth * (self.gram - gram(held_out.map, pick(self.curvature, rows))) if self.is_narrow else None
        # The difference loses the digits of a column that lives mostly on these rows.
        is_exact = rest is not None and np.all(np.diag(rest) >= np.diag(self.gram) / 4)
        return replace(self, curvature=curvature, known_gram=rest if is_exact else None), held_out

    @staticmethod
    def of(problem: Composite, weighed: Collection[Term] = ()) -> "Lasso | None":
        """`weighed` are the terms that are proportional to the level."""
        ridges = tuple(term for term in problem.terms if _is_square(term) and _is_on_variables(term))
        rest = [term for term in problem.terms if term not in ridges]
        if len(rest) != 2 or problem.cost.any() or problem.constant:
            return None
        loss, penalty = rest if _is_square(rest[0]) else rest[::-1]
        square, kink = loss.function, penalty.function
        if not (isinstance(square, Piecewise) and square.is_square and isinstance(kink, Piecewise)):
            return None
        is_norm = kink.is_polyhedral and not kink.has_boundary and np.all(kink.lower == -kink.upper)
        is_stored = not loss.map.stencil and all(piece.block.nnz > piece.block.cols for piece in loss.map.pieces)
        if not (is_norm and is_stored and _is_on_variables(penalty)):
            return None
        curvatures = np.zeros((2, problem.size))
        for term in ridges:
            curvatures[int(term in weighed)] += by_column(term, _curvature(term), 2)
        weights = by_column(penalty, kink.upper, 1)
        return Lasso(loss, penalty, weights, _curvature(loss), ridges, curvatures[0], curvatures[1])


def _is_square(term: Term) -> bool:
    return isinstance(term.function, Piecewise) and term.function.is_square


def _curvature(square: Term) -> Entries:
    assert isinstance(square.function, Piecewise) and square.function.curvature is not None
    return square.function.curvature


def _is_on_variables(term: Term) -> bool:
    return not has_nonzero(term.offset) and term.map.selection is not None


def multipliers(problem: Composite, x: Array) -> Dual:
    """At a solution of a lasso."""
    lasso = Lasso.of(problem)
    assert lasso and lasso.penalty.map.selection
    kink = lasso.penalty.function
    assert isinstance(kink, Piecewise)
    duals = {term: _curvature(term) * term.argument(x) for term in (lasso.loss, *lasso.ridges)}
    columns, coefficients = lasso.penalty.map.selection
    shares = np.clip(-lasso.loss.map.rmatvec(duals[lasso.loss])[columns] / lasso.weights[columns], -1, 1)
    duals[lasso.penalty] = np.where(x[columns] != 0, np.sign(x[columns]), shares) * np.sign(coefficients) * kink.upper
    return tuple(duals[term] for term in problem.terms)
