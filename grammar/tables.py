"""Compiles cvx.lark to tables.json with lark. Doing so at each start would take longer than a small solve."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lark import Lark, Token
from lark.grammar import Rule
from lark.lark import PostLex
from lark.parsers.lalr_analysis import Shift

FOLDER = Path(__file__).parent


def compiled() -> str:
    """The text of tables.json. An action is a state to shift to, or ~n to reduce by rule n."""
    lark = Lark((FOLDER / "cvx.lark").read_text(encoding="utf-8"), parser="lalr", lexer="basic", postlex=_KeepAll())
    table = lark.parse_interactive().parser_state.parse_conf.parse_table
    # lark numbers its states differently in each run.
    order, states = [table.start_states["start"]], []
    rules: list[Rule] = []
    for state in order:
        actions = {}
        for symbol, (action, target) in sorted(table.states[state].items()):
            known: list[Any] = order if action is Shift else rules
            if target not in known:
                known.append(target)
            actions[symbol] = known.index(target) if action is Shift else ~known.index(target)
        states.append(actions)
    terminals = sorted(lark.terminals, key=lambda each: (-each.priority, -each.pattern.max_width, each.name))
    patterns = {each.name: each.pattern.to_regexp() for each in terminals}
    parts: dict[str, list[Any]] = {
        "ignored": [patterns.pop(name) for name in lark.ignore_tokens],
        "terminals": list(patterns.items()),
        "rules": list(map(_reduction, rules)),
        "states": states,
    }
    lists = (f'"{name}": [\n' + ",\n".join(map(json.dumps, items)) + "\n]" for name, items in parts.items())
    return "{\n" + ",\n".join(lists) + "\n}\n"


class _KeepAll(PostLex):
    """No rule holds these terminals, so lark would drop them."""

    always_accept = ("BREAK", "SUBJECT")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def _reduction(rule: Rule) -> list[Any]:
    """The fields of cvxlite.language.parser.Rule."""
    symbols = iter(enumerate(rule.expansion))
    kept: list[int | None] = []
    for is_left_out in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_left_out:
            kept.append(None)
        elif not getattr((found := next(symbols))[1], "filter_out", False):
            kept.append(found[0])
    kind = rule.alias or rule.origin.name
    return [rule.origin.name, len(rule.expansion), kind, kept, rule.options.expand1 and not rule.alias]


if __name__ == "__main__":
    (FOLDER / "tables.json").write_text(compiled(), encoding="utf-8")
