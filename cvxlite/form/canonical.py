"""The canonical tree: functions expanded, sums flattened, spellings unified, and equal nodes made one."""

from collections import Counter
from collections.abc import Hashable, Sequence
from operator import is_
from typing import Any

import numpy as np

from ..atoms import Atom, Call
from ..atoms.piecewise import Maximum
from ..expression import Constant, Expr, Parameter, postorder
from ..expression.evaluation import Evaluator
from ..expression.node import Alias, number_in
from ..expression.operators import Add, Divide, Multiply, Raise
from .spelling import RULES

SAMPLED_ENTRIES = 256


class Canonicaliser:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.canonical: dict[Expr, Expr] = {}
        self.written: dict[Expr, Expr] = {}
        """For an atom, the expression that the user wrote for it."""
        self.peeked: set[str] = set()
        self._interned: dict[Hashable, Expr] = {}

    def rewrite(self, roots: Sequence[Expr]) -> list[Expr]:
        order = postorder(roots, self.canonical)
        absorbed = _absorbed(order, roots)
        for node in order:
            if node not in absorbed:
                result = self._call(node) if isinstance(node, Call) else self._rewritten(node, absorbed)
                self.canonical[node] = self.canonical[result] = result
        return [self.canonical[root] for root in roots]

    def _call(self, call: Call) -> Expr:
        body = self.canonical[call.args[0]]
        if not body.is_affine:
            operands = {self.canonical.get(operand) for operand in call.operands}
            for node in postorder([body], operands, lambda node: () if node.is_affine else node.args):  # type: ignore[arg-type]
                if isinstance(node, Atom):
                    self.written[node] = call
        return body

    def _rewritten(self, node: Expr, absorbed: set[Expr]) -> Expr:
        if isinstance(node, Alias):
            return self.canonical[node.args[0]]
        if not node.args:
            return self._literal(node) if type(node) is Constant else node
        if absorbed and any(arg in absorbed for arg in node.args):
            node = self._flattened(node, absorbed)
        elif not all(map(is_, args := [self.canonical[arg] for arg in node.args], node.args)):
            node = node.rebuilt(args)
        if node.is_constant:
            if isinstance(node, Add | Multiply | Divide | Raise) and None not in map(number_in, node.args):
                value = self.evaluator.constant(node)
                return self._literal(Constant(value)) if np.isfinite(value) else node
        elif (rule := RULES.get(type(node))) and (simpler := rule(node, self._peek)) is not None:
            return self.rewrite([simpler])[0]
        return self._interned.setdefault((type(node), node.key, *map(id, node.args)), node)

    def _flattened(self, node: Expr, absorbed: set[Expr]) -> Expr:
        args, signs, pending = [], [], [(node, 1.0)]
        while pending:
            part, sign = pending.pop()
            if part is node or part in absorbed:
                inner = part.signs if isinstance(part, Add) else (1.0,) * len(part.args)
                pending.extend(zip(part.args[::-1], (sign * each for each in inner[::-1]), strict=True))
            else:
                args.append(self.canonical[part])
                signs.append(sign)
        return Add(args, tuple(signs)) if isinstance(node, Add) else node.rebuilt(args)

    def _literal(self, leaf: Constant) -> Expr:
        value = leaf.data.stored
        if not leaf.shape:
            return self._interned.setdefault(float(value), leaf)
        if not isinstance(value, np.ndarray) or leaf.data.labels or leaf.data.index is not None:
            return leaf
        sample = value.flat[:: 1 + value.size // SAMPLED_ENTRIES].tobytes()
        twin = self._interned.setdefault((leaf.shape, sample), leaf)
        return twin if twin is leaf or np.array_equal(self.evaluator.constant(twin), value) else leaf

    def _peek(self, node: Expr) -> Any:
        self.peeked.update(leaf.name for leaf in postorder([node]) if isinstance(leaf, Parameter))
        return self.evaluator.finite(node)


def _absorbed(order: list[Expr], roots: Sequence[Expr]) -> set[Expr]:
    """Sums and maxima whose only use is in another of their kind, as a loop builds them."""
    nested: list[Expr] = [
        arg
        for node in order
        if isinstance(node, Add | Maximum) and not node.is_constant
        for arg in node.args
        if type(arg) is type(node) and not arg.is_constant and len(arg.args) > 1
    ]
    if not nested:
        return set()
    uses = Counter(arg for node in order for arg in node.args)
    uses.update(roots)
    return {node for node in nested if uses[node] == 1}.intersection(order)
