"""Between lexer and parser: where statements end, which words are keywords, and implicit products."""

from collections.abc import Iterator

from .. import limits
from .tree import SourceError, Token

KEYWORDS = {
    "data": "_DATA",
    "param": "_PARAM",
    "var": "_VAR",
    "def": "_DEF",
    "let": "_LET",
    "minimize": "MINIMIZE",
    "minimise": "MINIMIZE",
    "maximize": "MAXIMIZE",
    "maximise": "MAXIMIZE",
    "find": "FIND",
}
WITH_LISTS = frozenset({"_DATA", "_PARAM", "_VAR", "FIND"})
AWAITS_MORE = frozenset({"PLUS", "MINUS", "TIMES", "CARET", "RELATION", "EQUAL", "COLON", "COMMA", *KEYWORDS.values()})
FOLLOWS_A_NAME = frozenset({"TIMES", "CARET", "RELATION", "COLON", "DOT", "QUOTE", "EQUAL"})
DEPTHS = {"LPAR": 1, "LSQB": 1, "RPAR": -1, "RSQB": -1}


def statements(tokens: list[Token], text: str) -> Iterator[Token]:
    first: Token | None = None
    last: Token | None = None
    line_break: Token | None = None
    depth, in_constraints = 0, False
    for position, token in enumerate(tokens):
        kind = token.kind
        if kind == "BREAK" and token.word != ";":
            line_break = line_break or token
            continue
        if line_break and first and last and not depth:
            continued = kind in ("PLUS", "MINUS") and not in_constraints
            if last.kind not in AWAITS_MORE and not continued:
                yield _like("_END", line_break)
                first = None
        line_break = None
        parts = kind == "COMMA" and in_constraints and not depth and not (first and first.kind in WITH_LISTS)
        if parts or kind in ("BREAK", "SUBJECT"):
            if first:
                yield _like("_END", token)
            if kind == "SUBJECT":
                yield from (_like("_SUBJECT_TO", token), _like("_END", token))
                in_constraints = True
            first = None
            continue
        if first is None:
            first = token = _as_keyword(token, tokens[position + 1 : position + 2], in_constraints)
        elif kind in ("NAME", "LPAR") and last and _is_a_factor(last, token):
            yield Token("IMPLICIT", last.kind, token.start, token.end)
        if kind in DEPTHS and (depth := depth + DEPTHS[kind]) > limits.NESTING:
            raise SourceError.at(text, token.start, token.end, f"brackets pass the limit of {limits.NESTING} deep")
        yield token
        last = token
    if first and last:
        yield Token("_END", "", last.end, last.end)


def _like(kind: str, token: Token) -> Token:
    return Token(kind, *token[1:])


def _as_keyword(token: Token, following: list[Token], in_constraints: bool) -> Token:
    """A constraint may start with a name such as `data` or `var`."""
    if token.word not in KEYWORDS:
        return token
    kind, after = KEYWORDS[token.word], following[0].kind if following else ""
    if after in FOLLOWS_A_NAME or (in_constraints and after != "NAME" and kind.startswith("_")):
        return token
    return _like(kind, token)


def _is_a_factor(last: Token, following: Token) -> bool:
    return last.kind == "QUOTE" or (last.kind == "NUMBER" and last.end == following.start)
