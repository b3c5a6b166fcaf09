"""Signs and curvature by the composition rules, under one setting of the data."""

from functools import cached_property
from typing import Any

import numpy as np

from ..atoms.base import CONCAVE, CONVEX, Atom
from ..expression import Expr, postorder
from ..expression.evaluation import Evaluator
from ..expression.linear import ANYWHERE, Bounds, Context, Linear
from ..expression.node import unless_constant
from ..expression.values import dense_if_sparse
from ..solvers.arrays import Entries
from ..solvers.blocks import Block
from .template import Template

AFFINE = frozenset({CONVEX, CONCAVE})


class NotByRules(Exception):
    """The composition rules do not show that the model is convex, which proves nothing."""

    def __init__(self, node: Expr, reason: str) -> None:
        super().__init__(reason)
        self.node, self.reason = node, reason


class Rules(Context):
    """The half of the binder that reads values and reasons about them."""

    def __init__(self, template: Template, evaluator: Evaluator) -> None:
        self.template, self.evaluator = template, evaluator
        self._bounds: dict[Expr, Bounds] = {}
        self._curvatures: dict[Expr, frozenset[int]] = {}

    def constant(self, node: Expr) -> Any:
        return self.evaluator.finite(node)

    def entries(self, node: Expr) -> Entries:
        return flat(self.evaluator.finite(node))

    def block(self, node: Expr) -> Block:
        return self.evaluator.block(node)

    @cached_property
    def _facts(self) -> dict[Expr, Bounds]:
        """The bounds that constraints put on affine expressions."""
        facts: dict[Expr, Bounds] = {}
        for link in self.template.links:
            pairs = (
                zip(link.larger.args, link.smaller.args, strict=True) if link.batched else [(link.larger, link.smaller)]
            )
            for larger, smaller in pairs if link.kind != "semidefinite" and not link.cone else ():
                node, bound = (larger, smaller) if smaller.is_constant else (smaller, larger)
                if bound.is_constant and node.is_affine:
                    (low, high), (least, most) = facts.get(node, ANYWHERE), self._range(bound)
                    equal = link.kind == "equality"
                    low = max(low, least) if equal or node is larger else low
                    facts[node] = low, min(high, most) if equal or node is smaller else high
        return facts

    def _range(self, constant: Expr) -> Bounds:
        value = self.evaluator.constant(constant)
        return float(value.min()), float(value.max())

    def bounds(self, node: Expr) -> Bounds:
        for part in postorder([node], self._bounds, unless_constant):
            if part.is_constant:
                self._bounds[part] = self._range(part)
                continue
            low, high = part.bounds(self) if isinstance(part, Linear | Atom) else ANYWHERE
            least, most = self._facts.get(part, ANYWHERE)
            self._bounds[part] = max(least, low), min(most, high)
        return self._bounds[node]

    def curvatures(self, node: Expr) -> frozenset[int]:
        """Which of CONVEX and CONCAVE the rules prove for every entry."""
        if node.is_affine:
            return AFFINE
        for part in postorder([node], self._curvatures, lambda part: [arg for arg in part.args if not arg.is_affine]):
            self._curvatures[part] = frozenset(bend for bend in self._own(part) if self._flaw(part, bend) is None)
        return self._curvatures[node]

    def _own(self, node: Expr) -> frozenset[int]:
        if isinstance(node, Atom):
            return AFFINE & {node.curvature(self)}
        return AFFINE if isinstance(node, Linear) and node.is_linear else frozenset()

    def _flaw(self, node: Expr, bend: int) -> tuple[Expr, int] | None:
        """The first argument that lacks the curvature it needs; 0 stands for affine."""
        assert isinstance(node, Linear | Atom)
        for position, arg in enumerate(node.args):
            if not arg.is_affine:
                needed = bend * node.monotonicity(self, position)
                if needed not in self._curvatures[arg]:
                    return arg, needed
        return None

    def demand(self, node: Expr, bend: int, place: str = "") -> None:
        """Raise NotByRules, naming the innermost offender, unless the node has this curvature (0 for affine)."""
        if node.is_affine or bend in self.curvatures(node):
            return
        while bend in self._own(node) and (flaw := self._flaw(node, bend)):
            if isinstance(node, Atom):
                place = f" inside {self.template.text(node)}"
            node, bend = flaw
        fault = "is not affine" if not bend else "bends the wrong way" if self._own(node) else "has no known curvature"
        raise NotByRules(node, f"{self.template.text(node)} {fault}{place}")


def flat(value: Any) -> Entries:
    return np.ravel(dense_if_sparse(value)) if value.shape else float(value)
