"""Walks over a tree."""

from collections.abc import Callable, Container, Iterable, Sequence
from operator import attrgetter

from .base import Expr


def unless_constant(node: Expr) -> Sequence[Expr]:
    return () if node.is_constant else node.args


def postorder(
    roots: Iterable[Expr], known: Container[Expr] = (), children: Callable[[Expr], Sequence[Expr]] = attrgetter("args")
) -> list[Expr]:
    """Each node that is not `known`, once and after its children, without recursion."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, finished = stack.pop()
        if finished:
            order.append(node)
        elif node not in seen and node not in known:
            seen.add(node)
            if below := children(node):
                stack.append((node, True))
                stack.extend([(arg, False) for arg in below[::-1]])
            else:
                order.append(node)
    return order
