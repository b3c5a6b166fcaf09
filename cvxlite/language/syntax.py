"""From .cvx text to its syntax tree."""

from itertools import islice
from os import PathLike

from .. import limits
from ..errors import Error, reading
from .parser import Unexpected, lex, parse
from .tokens import statements
from .tree import Node, SourceError


def read_file(path: str | PathLike[str]) -> str:
    with reading(path), open(path, encoding="utf-8-sig") as file:
        text = file.read(limits.TEXT_LENGTH + 1)
    if "\0" in text:
        raise Error(f"{path} is not UTF-8 text: it is binary, or UTF-16; save it with the encoding UTF-8")
    return text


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
        from .hints import explained

        raise SourceError.at(text, error.token.start, error.token.end, explained(error, text)) from None
