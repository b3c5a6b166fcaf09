"""From .cvx text to its syntax tree, or to an error that says what to write instead."""

from itertools import islice

from .. import limits
from ..errors import Error, did_you_mean
from .parser import Unexpected, lex, parse
from .tokens import KEYWORDS, statements
from .tree import Node, SourceError

HINTS = {
    "=": "write == for an equality, or start a definition with let or param",
    "*": "write ^ for a power",
    "≤": "write <=",
    "≥": "write >=",
    **dict.fromkeys("−–—", "write the plain minus sign -"),
    **dict.fromkeys("’‘′", "write the plain apostrophe '"),
    **dict.fromkeys("“”", 'write the plain quotation mark "'),
    **dict.fromkeys("×·", "write * for a product"),
    '"': "the closing quotation mark is missing",
    "|": "write abs(x) or norm2(x)",
    "!": "!= is not a convex constraint",
    "%": "a comment starts with #",
    ".": "a number cannot end in a dot",
}


def read_script(text: str) -> Node:
    """A node whose parts are the statements."""
    if not isinstance(text, str):
        raise Error(f"a model is text, not {type(text).__name__}; cl.load reads one from a file")
    if len(text) > limits.TEXT_LENGTH:
        raise Error(f"the model passes the limit of {limits.TEXT_LENGTH:,} characters")
    tokens = list(islice(lex(text), limits.TOKENS + 1))
    if len(tokens) > limits.TOKENS:
        raise Error(f"the model passes the limit of {limits.TOKENS:,} words and symbols: bind long lists as data")
    try:
        return parse(statements(tokens, text), text)
    except Unexpected as error:
        raise SourceError.at(text, error.token.start, error.token.end, _explained(error, text)) from None


def _explained(error: Unexpected, text: str) -> str:
    token = error.token
    before = text[: token.start].rstrip()
    if before[-2:-1].isdigit() and before.endswith("."):
        return HINTS["."]
    if token.kind == "_END":
        for kind, bracket in (("RPAR", ")"), ("RSQB", "]")):
            if error.would_accept(kind):
                return f"a closing {bracket} is missing"
        if error.would_accept("RELATION"):
            return "a constraint needs a relation such as <=, and an objective starts with minimize or maximize"
        return "the statement ends too soon"
    if token.kind in ("NAME", "NUMBER", "LPAR") and error.would_accept("TIMES"):
        word = before.rsplit("\n", 1)[-1].strip()
        keyword = did_you_mean(word, KEYWORDS) if word.isidentifier() else ""
        return f"an operator such as * is missing before {token.word}.{keyword}"
    return f"unexpected {token.word!r}" + (f": {HINTS[token.word]}" if token.word in HINTS else "")
