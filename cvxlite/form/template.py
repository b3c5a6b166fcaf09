"""Lowering: a model as canonical trees in which data and parameters are still unevaluated."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..errors import Error
from ..expression import Constant, Expr, Parameter, Variable, postorder
from ..expression.evaluation import Evaluator
from ..expression.node import Membership, Shape
from ..expression.operators import Concatenate
from ..model import Model
from ..solvers.functions import Cone
from .canonical import Canonicaliser

Kind = Literal["inequality", "equality", "semidefinite"]
KINDS: dict[str, Kind] = {"==": "equality", ">>": "semidefinite", "<<": "semidefinite"}


@dataclass(frozen=True, eq=False)
class Link:
    """larger >= smaller, in the order of its kind; for an equality, left == right."""

    kind: Kind
    larger: Expr
    smaller: Expr
    shape: Shape
    owners: tuple[tuple[int, int], ...]
    """The constraint and the place in its chain. Scalar links are batched, with one owner per entry."""
    strict: bool = False
    batched: bool = False
    cone: Cone | None = None
    """What replaces the non-negative numbers in an inequality from a problem file."""


@dataclass(frozen=True, eq=False)
class Template:
    model: Model
    objective: Expr
    links: tuple[Link, ...]
    variables: tuple[Variable, ...]
    nodes: Sequence[Expr]
    """Every node under the objective and the links, each after its arguments."""
    leaves: Sequence[Constant]
    written: Mapping[Expr, Expr]
    structural: frozenset[str]
    _texts: dict[Expr, str] = field(default_factory=dict, init=False)

    def text(self, node: Expr) -> str:
        """A canonical node in the user's spelling."""
        if node not in self._texts:
            self._texts[node] = str(self.written.get(node, node))
        return self._texts[node]

    def changed_by(self, names: set[str]) -> set[Expr]:
        stale: set[Expr] = set()
        for node in self.nodes:
            if not stale.isdisjoint(node.args) or (isinstance(node, Parameter) and node.name in names):
                stale.add(node)
        return stale


def lower(model: Model, evaluator: Evaluator) -> Template:
    rewriter = Canonicaliser(evaluator)
    objective, *sides = rewriter.rewrite(model.roots)
    links = _batched(list(_links(model, iter(sides))))
    nodes = postorder([objective, *(side for link in links for side in (link.larger, link.smaller))])
    leaves = [node for node in postorder(model.lets.values(), set(nodes)) + nodes if not node.args]
    found = sorted({leaf for leaf in leaves if isinstance(leaf, Variable)}, key=lambda variable: variable.serial)
    variables = tuple(dict.fromkeys((*model.variables, *found)))
    if not variables:
        raise Error("the model has no variable")
    _check_names([*variables, *(leaf for leaf in leaves if isinstance(leaf, Parameter))])
    constants = [leaf for leaf in leaves if isinstance(leaf, Constant)]
    structural = model.structural | rewriter.peeked
    return Template(model, objective, links, variables, nodes, constants, rewriter.written, structural)


def _check_names(named: Sequence[Variable | Parameter]) -> None:
    owners: dict[str, Expr] = {}
    for leaf in named:
        if owners.setdefault(leaf.name, leaf) is not leaf:
            raise Error(f"two different variables or parameters are named {leaf.name}")


def _links(model: Model, sides: Iterator[Expr]) -> Iterator[Link]:
    for index, constraint in enumerate(model.constraints):
        left, cone = next(sides), constraint.cone if isinstance(constraint, Membership) else None
        for place, relation in enumerate(constraint.relations):
            right = next(sides)
            larger, smaller = (right, left) if relation[0] == "<" else (left, right)
            kind = KINDS.get(relation, "inequality")
            yield Link(kind, larger, smaller, constraint.shape, ((index, place),), strict=len(relation) == 1, cone=cone)
            left = right


def _batched(links: list[Link]) -> tuple[Link, ...]:
    groups: dict[object, list[Link]] = {}
    for link in links:
        plain = not link.shape and link.larger.is_affine and link.smaller.is_affine
        key = (link.kind, link.strict, link.larger.is_constant, link.smaller.is_constant) if plain else link
        groups.setdefault(key, []).append(link)
    return tuple(
        group[0]
        if len(group) == 1
        else replace(
            group[0],
            larger=Concatenate([link.larger for link in group], 0),
            smaller=Concatenate([link.smaller for link in group], 0),
            shape=(len(group),),
            owners=tuple(link.owners[0] for link in group),
            batched=True,
        )
        for group in groups.values()
    )
