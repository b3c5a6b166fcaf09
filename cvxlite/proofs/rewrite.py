"""Rewrites a model, for one setting of its data, into an equal one that the composition rules accept."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..atoms import Atom
from ..atoms.base import CONCAVE, CONVEX
from ..atoms.exponential import Log
from ..atoms.piecewise import Square
from ..expression import Constant, Expr, postorder
from ..expression.evaluation import Evaluator
from ..expression.linear import Linear
from ..expression.node import unless_constant
from ..expression.operators import Concatenate, Multiply, Reshape
from ..form.binding import Binding
from ..form.form import Form
from ..form.rules import NotByRules
from ..form.template import Link
from ..solvers.arrays import Entries
from .arguments import Argument, Line, argument_of, nonnegative_lines
from .atoms import Bounded, Named
from .identities import IDENTITIES, logarithm_of_product
from .notes import Notes, Partitions, Step
from .quadratics import Polynomial, TooLarge, convex_on_equalities, is_quadratic, spare_curvature
from .sums import Layout, Pairs, Terms, broadcast

MOST_NAMED = 3
MOST_ROWS = 100
"""The most entries of a quadratic vector that get a Hessian each."""


class Rewriter:
    def __init__(self, binding: Binding, recorded: Partitions | None = None) -> None:
        """With recorded partitions it replays them; without, it searches for its own."""
        self.binding, self.recorded, self.notes = binding, recorded, Notes()
        self.binder = binding.binder()
        self.written = dict(binding.template.written)
        self._refused: set[frozenset[Expr]] = set()
        """Quadratic terms of the present sum whose Hessian is indefinite."""
        self._mended: dict[tuple[int, int], tuple[Expr, Expr]] = {}

    def form(self) -> Form:
        """Raises NotByRules if the rewritten model is not convex by the rules either."""
        old = self.binding.template
        bend = CONCAVE if old.model.goal == "maximize" else CONVEX
        try:
            with np.errstate(all="ignore"):
                objective = self._sum(old.objective, bend, in_objective=True)
                links = tuple(map(self._link, old.links))
        except (TooLarge, RecursionError):
            raise NotByRules(old.objective, "the model is too large to be checked beyond the rules") from None
        template = replace(old, objective=objective, links=links, written=self.written)
        evaluator = Evaluator(self.binding.evaluator.overrides, dict(self.binding.evaluator.known))
        form = Binding(template, evaluator, dict(self.binding.maps)).form()
        return replace(form, evaluate=self.binding.evaluate)

    @cached_property
    def _facts(self) -> dict[Hashable, list[Line]]:
        return nonnegative_lines(self.binder)

    def text(self, *nodes: Expr) -> str:
        names = list(dict.fromkeys(str(self.written.get(node, node)) for node in nodes[: MOST_NAMED + 1]))
        last = "others" if len(names) > MOST_NAMED else names[-1]
        return f"the sum of {', '.join(names[:-1])} and {last}" if len(names) > 1 else last

    def _link(self, link: Link) -> Link:
        curvatures = self.binder.curvatures
        if link.kind != "inequality" or (CONCAVE in curvatures(link.larger) and CONVEX in curvatures(link.smaller)):
            return link
        if (product := self._product_bound(link)) is not None:
            return product
        if link.smaller.is_constant:
            return replace(link, larger=self._sum(link.larger, CONCAVE))
        if link.larger.is_constant:
            return replace(link, smaller=self._sum(link.smaller, CONVEX))
        return replace(link, larger=Constant(0), smaller=self._sum(link.smaller - link.larger, CONVEX))

    def _product_bound(self, link: Link) -> Link | None:
        """p ≥ c as c log p ≥ c log c, which has the same multiplier."""
        floor = link.smaller
        if not (floor.is_constant and isinstance(link.larger, Multiply) and self.binder.bounds(floor)[0] > 0):
            return None
        logarithm = logarithm_of_product(self.binder, link.larger)
        if logarithm is None or CONCAVE not in self.binder.curvatures(logarithm):
            return None
        self.notes.steps.append(
            Step("identity", f"No factor of {self.text(link.larger)} is negative, so its logarithm is concave.")
        )
        return replace(link, larger=floor * logarithm, smaller=floor * Log(floor))

    def _passes(self, node: Expr, weights: Entries) -> bool:
        """Whether the rules prove weights × node convex."""
        bends = self.binder.curvatures(node)
        return all(bend in bends for bend in (CONVEX, CONCAVE) if np.any(bend * weights > 0))

    def _offenders(self, terms: Terms) -> list[Expr]:
        return [node for node, weights in terms.items() if not self._passes(node, weights)]

    def _sum(self, root: Expr, bend: int, in_objective: bool = False) -> Expr:
        """The root, with as many terms as possible rewritten to have this curvature."""
        if bend in self.binder.curvatures(root):
            return root
        if (key := (id(root), bend)) in self._mended:
            return self._mended[key][1]
        layout = Layout(root.shape)
        self._refused.clear()
        terms = layout.split(self.binder, root, float(bend))
        terms = {node: weights for node, weights in terms.items() if np.any(weights) or not self._is_total(node)}
        # A curve solves faster than cones do, but only cones can stand in a constraint.
        passes = (self._curves, self._identities) if in_objective else (self._identities, self._curves)
        for rewrite in (self._quadratics, passes[0], self._quadratics, passes[1]):
            if self._offenders(terms):
                terms = rewrite(layout, terms)
        if not layout.shape and self._offenders(terms):
            terms = self._borrowing(layout, terms)
        result = layout.joined([(node, bend * weights) for node, weights in terms.items()])
        if layout.shape and root.size <= MOST_ROWS and any(is_quadratic(node) for node in self._offenders(terms)):
            flat = Reshape(result, (root.size,))
            result = Reshape(Concatenate([self._sum(entry, bend) for entry in flat], 0), root.shape)
        self._mended[key] = root, result
        return result

    def _is_total(self, root: Expr) -> bool:
        """Whether the expression is defined on the whole feasible set."""
        parts = (node for node in postorder([root], children=unless_constant) if not node.is_constant)
        guarded = (node for node in parts if type(node).violation is not Expr.violation)
        return all(
            node.name in ("exp", "softplus") or (node.name in ("log", "power") and low > 0)
            for node in guarded
            if isinstance(node, Atom)
            for low in self.binder.bounds(node.args[0])[:1]
        )

    def _replaced(self, layout: Layout, terms: Terms, old: Terms, new: Pairs) -> Terms:
        """The terms, changed in place."""
        for node in old:
            del terms[node]
        for node, weights in layout.split(self.binder, layout.joined(new)).items():
            terms[node] = terms.get(node, 0.0) + weights
        return terms

    def _quadratics(self, layout: Layout, terms: Terms) -> Terms:
        group = {node: weights for node, weights in terms.items() if is_quadratic(node)}
        if layout.shape or not self._offenders(group):
            return terms
        if (key := frozenset(group)) in self._refused:
            return terms
        plain = Polynomial.of(self.binder, group)
        convex = plain if plain.definiteness else convex_on_equalities(self.binder, group, plain)
        if convex is None:
            self._refused.add(key)
            self.notes.indefinite.append(plain)
            return terms
        where = "" if convex is plain else " along the directions that the equalities allow"
        self.notes.steps.append(
            Step("hessian", f"The Hessian of {self.text(*group)} is semidefinite to rounding{where}.")
        )
        new = convex.terms(self.binder)
        self.written[new[0][0]] = Named(self.text(*group))
        return self._replaced(layout, terms, group, new)

    def _identities(self, layout: Layout, terms: Terms) -> Terms:
        for node in list(terms):
            if not self._passes(node, weights := terms[node]):
                bend = CONVEX if np.all(weights >= 0) else CONCAVE if np.all(weights <= 0) else 0
                if (equal := self._equal(node, bend, weights, layout)) is not None:
                    self._replaced(layout, terms, {node: weights}, [(equal, weights)])
        return terms

    def _equal(self, node: Expr, bend: int, weights: Entries, layout: Layout) -> Expr | None:
        """The node by an identity, or with its arguments rewritten, if the rules then accept it."""
        for identity in IDENTITIES:
            if found := identity(self.binder, node):
                parts = layout.split(self.binder, layout.joined([(found[0], weights)]))
                equal = found[0] if all(is_quadratic(p) or self._passes(p, w) for p, w in parts.items()) else None
                if equal is None and bend and bend in self.binder.curvatures(mended := self._sum(found[0], bend)):
                    equal = mended
                if equal is not None:
                    self.notes.steps.append(Step("identity", f"The term {self.text(node)} is {found[1]}."))
                    self.written.update(
                        {
                            part: self.written.get(node, node)
                            for part in parts
                            if part not in self.written and not part.is_affine
                        }
                    )
                    return equal
        is_linear = isinstance(node, Linear) and node.is_linear
        if not (bend and (is_linear or (isinstance(node, Atom) and node.curvature(self.binder) == bend))):
            return None
        assert isinstance(node, Linear | Atom)
        needs = [0 if arg.is_affine else bend * node.monotonicity(self.binder, k) for k, arg in enumerate(node.args)]
        args = [self._argument(arg, need) if need else arg for arg, need in zip(node.args, needs, strict=True)]
        equal = node.rebuilt(args)
        self.written[equal] = self.written.get(node, node)
        return equal if bend in self.binder.curvatures(equal) else None

    def _argument(self, node: Expr, bend: int) -> Expr:
        """Rewritten, and still known to lie within the bounds that it had."""
        mended = self._sum(node, bend)
        return mended if mended is node else Bounded(mended, self.binder.bounds(node))

    def _borrowing(self, layout: Layout, terms: Terms) -> Terms:
        """Moves curvature that the quadratic terms can spare to the formulas that lack it."""
        lenders = {node: weights for node, weights in terms.items() if is_quadratic(node)}
        loans: Terms = {}
        for node in self._offenders(terms):
            if not lenders or node in lenders or (argument := argument_of(self.binder, node)) is None:
                return terms
            loans[Square(broadcast(next(iter(argument.leaves)), node.shape))] = np.abs(terms[node])
        if not (share := spare_curvature(Polynomial.of(self.binder, lenders), Polynomial.of(self.binder, loans))):
            return terms
        known = len(self.notes.steps)
        self.notes.steps.append(
            Step("loan", f"The quadratic part, {self.text(*lenders)}, lends spare curvature to other terms.")
        )
        trial = self._quadratics(layout, terms | {node: -share * weights for node, weights in loans.items()})
        trial = self._curves(layout, trial | {node: share * weights for node, weights in loans.items()})
        if not self._offenders(trial):
            return trial
        del self.notes.steps[known:]
        return terms

    def _curves(self, layout: Layout, terms: Terms) -> Terms:
        """Each offending formula in one argument: alone, or else with the other terms in that argument."""
        groups: dict[Hashable, dict[Expr, Argument]] = {}
        for node in terms:
            if not node.is_affine and (argument := argument_of(self.binder, node)) is not None:
                groups.setdefault((node.shape, argument.key), {})[node] = argument
        for group in groups.values():
            offenders = [node for node in group if not self._passes(node, terms[node])]
            if not offenders or (not layout.shape and all(map(is_quadratic, group))):
                continue
            from .formulas import Prover

            prover = Prover(self.binder, self.notes, self.recorded, self._facts, layout)
            for attempt in ([[node] for node in offenders], *([[list(group)]] if len(group) > 1 else ())):
                parts = [{node: terms[node] for node in nodes} for nodes in attempt]
                if (new := prover.prove_all(parts, group, self.text)) is not None:
                    self._replaced(layout, terms, {node: 0.0 for nodes in attempt for node in nodes}, new)
                    break
        return terms
