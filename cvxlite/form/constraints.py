"""Binds the constraints, and remembers which rows hold each of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import prod

import numpy as np

from .. import limits
from ..atoms.base import CONCAVE, CONVEX, packed_symmetric
from ..errors import Error
from ..expression import Expr
from ..solvers.affine import Affine
from ..solvers.arrays import Indices, Mask, spread
from ..solvers.functions import Piecewise, Semidefinite
from .binder import Binder
from .form import Origin, Relation
from .rules import NotByRules, flat
from .template import Link
from .terms import Draft


@dataclass(frozen=True, eq=False)
class _Placed:
    """The rows of a link. `draft` is None if it has none."""

    link: Link
    draft: Draft | None
    kept: Indices | None = None
    tie: "_Placed | None" = None
    tie_sign: float = 1.0

    def relation(self) -> Relation:
        term, first, count = (
            (self.draft.term, self.draft.first_row, self.draft.argument.rows) if self.draft else (0,) * 3
        )
        tie = self.tie.relation() if self.tie else None
        return Relation(
            term, slice(first, first + count), self.link.shape, self.link.kind, self.kept, tie, self.tie_sign
        )

    def relations(self) -> list[Relation]:
        """One for each owner."""
        whole = self.relation()
        if not self.link.batched:
            return [whole]
        rows = iter(range(whole.rows.start, whole.rows.stop))
        has_row = np.isin(np.arange(len(self.link.owners)), self.kept) if self.kept is not None else None
        return [
            Relation(whole.term, slice(row := next(rows), row + 1), (), whole.kind)
            if has_row is None or has_row[entry]
            else Relation(0, slice(0, 0), (), whole.kind, np.arange(0))
            for entry in range(len(self.link.owners))
        ]


def bind_constraints(binder: Binder) -> Callable[[], dict[str, tuple[Relation, ...]]]:
    """Adds the terms to the binder. Once they are finished, the returned function gives the rows by label."""
    model, links = binder.template.model, binder.template.links
    labels = cache(model.labels)
    placed: list[_Placed] = []
    while len(placed) < len(links):
        placed.extend(_bind_chain(binder, links[len(placed) : len(placed) + 2], labels))

    @cache
    def relations() -> dict[str, tuple[Relation, ...]]:
        by_owner = {
            owner: relation for p in placed for owner, relation in zip(p.link.owners, p.relations(), strict=True)
        }
        return {
            label: tuple(by_owner[index, place] for place in range(len(constraint.relations)))
            for index, (label, constraint) in enumerate(zip(labels(), model.constraints, strict=True))
        }

    return relations


def _bind_chain(binder: Binder, links: tuple[Link, ...], labels: Callable[[], list[str]]) -> list[_Placed]:
    """The next link; or the next two, if they are lower <= e <= upper and some bounds are equal."""
    lower, upper = sorted((links[0], links[-1]), key=lambda link: link.larger.is_constant)
    if (
        lower.larger is upper.smaller
        and lower.kind == upper.kind == "inequality"
        and lower.larger.is_affine
        and lower.smaller.is_constant
        and upper.larger.is_constant
        and not (lower.strict or upper.strict or lower.larger.is_constant)
    ):
        bounds = [
            spread(flat(binder.evaluator.constant(side)), prod(lower.shape)) for side in (lower.smaller, upper.larger)
        ]
        if (tied := (bounds[0] == bounds[1]) & np.isfinite(bounds[0])).any():
            tie = _bind_link(binder, replace(lower, kind="equality"), labels, tied)
            return [
                replace(_bind_link(binder, link, labels, ~tied), tie=tie, tie_sign=1.0 if link is upper else -1.0)
                for link in links
            ]
    return [_bind_link(binder, links[0], labels)]


def _bind_link(binder: Binder, link: Link, labels: Callable[[], list[str]], wanted: Mask | None = None) -> _Placed:
    def describe() -> str:
        others = len(link.owners) - 1
        return labels()[link.owners[0][0]] + (f" and {others} more like it" if others else "")

    try:
        binder.demand(link.larger, CONCAVE if link.kind == "inequality" else 0)
        binder.demand(link.smaller, CONVEX if link.kind == "inequality" else 0)
    except NotByRules as failure:
        raise NotByRules(failure.node, f"in the constraint {describe()}, {failure.reason}") from None
    size, may_be_infinite = prod(link.shape), link.kind == "inequality" or wanted is not None
    u = _side(binder, link.larger, size, may_be_infinite) - _side(binder, link.smaller, size, may_be_infinite)
    origin = Origin("constraint", describe, strict=link.strict)
    if link.kind == "semidefinite":
        order = link.shape[0]
        return _Placed(link, binder.add(Semidefinite(order), packed_symmetric(u, order, describe), origin))
    if not np.isfinite(u.offset).all():
        if link.kind == "inequality" and not np.all(u.offset > -np.inf):
            raise Error(f"the constraint {describe()} has an infinite bound that no number can meet")
        wanted = np.isfinite(spread(u.offset, size)) & (True if wanted is None else wanted)
    if np.min(u.offset, where=np.isfinite(u.offset), initial=0.0) < -limits.MAGNITUDE:
        raise Error(f"the constraint {describe()} asks for numbers beyond {limits.MAGNITUDE:g}: rescale it")
    kept = None if wanted is None else np.flatnonzero(wanted)
    if kept is not None and not len(kept):
        return _Placed(link, None, kept)
    u = u if kept is None else u.take(kept)
    cone = link.cone or (Piecewise.zero if link.kind == "equality" else Piecewise.nonnegative)(u.rows)
    return _Placed(link, binder.add(cone, u, replace(origin, rows=kept)), kept)


def _side(binder: Binder, node: Expr, size: int, may_be_infinite: bool) -> Affine:
    if node.is_constant:
        return Affine.constant(flat(binder.evaluator.finite(node, may_be_infinite)), size)
    return binder.affine(node).repeated(size)
