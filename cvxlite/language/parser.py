"""Runs the lexer's patterns and the LALR tables that lark compiles from grammar/cvx.lark."""

import json
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any, NamedTuple

from .tree import Node, Token


class Rule(NamedTuple):
    symbol: str
    length: int
    kind: str
    """That of its node. One that starts with _ makes no node, and hands its parts to its parent."""
    kept: list[int | None]
    """The positions of the node's parts, and None for each that was left out."""
    passes_lone_part: bool


_TABLES = json.loads(files("cvxlite.grammar").joinpath("tables.json").read_bytes())
_STATES: list[dict[str, int]] = _TABLES["states"]
_RULES = [Rule(*fields) for fields in _TABLES["rules"]]
_TERMINALS = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _TABLES["terminals"])
_LEXER = re.compile(rf"(?:{'|'.join(_TABLES['ignored'])})*+(?:{_TERMINALS}|(?P<STRAY>.)|\Z)")
_ACCEPTING = _STATES[0]["start"]


class Unexpected(Exception):
    def __init__(self, token: Token, states: list[int]) -> None:
        self.token, self._states = token, states

    def would_accept(self, kind: str) -> bool:
        states = list(self._states)
        while (action := _STATES[states[-1]].get(kind)) is not None and action < 0:
            rule = _RULES[~action]
            del states[len(states) - rule.length :]
            states.append(_STATES[states[-1]][rule.symbol])
        return action is not None


def lex(text: str) -> Iterator[Token]:
    """A character that starts no token is one of the kind STRAY."""
    for match in _LEXER.finditer(text):
        if kind := match.lastgroup:
            yield Token(kind, match[kind], *match.span(kind))


def parse(tokens: Iterable[Token], text: str) -> Node:
    states, starts, end = [0], [0], 0
    values: list[Any] = [None]
    for token in (*tokens, Token("$END", "", len(text), len(text))):
        kind = token.kind
        while (action := _STATES[states[-1]].get(kind)) is not None and action < 0:
            symbol, length, _, kept, passes_lone_part = rule = _RULES[~action]
            if length == 1 and kept and passes_lone_part:
                states[-1] = _STATES[states[-2]][symbol]
                continue
            first = len(states) - length
            start = starts[first] if length else end
            values[first:] = [_reduced(rule, values[first:], start, end, text)]
            states[first:], starts[first:] = [_STATES[states[first - 1]][symbol]], [start]
        if action is None:
            break
        states.append(action)
        starts.append(token.start)
        values.append(token)
        end = token.end
    if states[-1] != _ACCEPTING:
        raise Unexpected(token, states)
    return values[-1]


def _reduced(rule: Rule, children: list[Any], start: int, end: int, text: str) -> Node | list[Any]:
    parts: list[Any] = []
    for position in rule.kept:
        child = None if position is None else children[position]
        if not isinstance(child, list):
            parts.append(child)
        elif parts:
            parts += child
        else:
            parts = child  # A copy at each repetition would make long sums quadratic.
    return parts if rule.kind[0] == "_" else Node(rule.kind, tuple(parts), start, end, text)
