"""What to write instead, for a syntax error that comes from another language's habits or from a word processor."""

import re

from ..errors import did_you_mean
from .parser import Unexpected
from .tokens import KEYWORDS

CONTEXT = 200
HINTS = (
    (r"^[^\s+*-]+\.cvx‸?$", "this looks like the name of a file, which cl.load reads"),
    (r"\d\.\s*‸", "a number cannot end in a dot"),
    (r"‸=>|=‸>", "write >="),
    (r"‸=<|=‸<", "write <="),
    (r"‸=", "write == for an equality, or start a definition with let or param"),
    (r"\*‸\*", "write ^ for a power"),
    (r"‸%|‸//|/‸/", "a comment starts with #"),
    (r"‸≤", "write <="),
    (r"‸≥", "write >="),
    (r"‸[−–—]", "write the plain minus sign -"),
    (r"‸[’‘′]", "write the plain apostrophe '"),
    (r"‸[“”]", 'write the plain quotation mark "'),
    (r"‸[×·]", "write * for a product"),
    (r'‸"[^"]*$', "the closing quotation mark is missing"),
    (r"[=\[(,]\s*‸'", 'text takes double quotation marks, as in t["age"]'),
    (r"‸\$", "write t.age for a column"),
    (r"‸\|", "write abs(x) or norm2(x)"),
    (r"‸!", "!= is not a convex constraint"),
    (r"‸(st|such|subject)\b", "write s.t. or subject to"),
    (r"‸(and\b|&)", "part constraints with commas"),
    (r"‸for(all)?\b|^for\s+‸", "there are no loops; write the constraint or the sum on whole vectors"),
    (r"‸in\b", "write bounds as 0 <= x <= 1"),
    (r"^(min|max)\s+‸", "write minimize or maximize"),
    (r"^(min|max)imi[sz]e\s*:", "no colon follows minimize or maximize"),
    (r"^variables?\s+‸|^var\b.*\w‸\(", "declare a variable as in var x[3]"),
    (r"^var\b.*‸[<>]", "write a bound as a constraint, after s.t."),
    (r"\[[^\]]*‸;", "write a matrix as [[1, 2], [3, 4]], or join with hstack and vstack"),
    (r"\[[^\]()]*\d\s+‸[\d.]", "part a list's entries with commas"),
    (r"\([^()]*‸[<>]", "a comparison is a constraint, not a value; bind a mask as data"),
)
"""Patterns for the line, in which ‸ marks the unexpected token."""


def explained(error: Unexpected, text: str) -> str:
    token = error.token
    before = text[max(0, token.start - CONTEXT) : token.start].rpartition("\n")[2].lstrip()
    line = before + "‸" + text[token.start : token.start + CONTEXT].partition("\n")[0]
    unexpected = f"unexpected {token.word!r}" if token.word.strip() else "the statement is incomplete"
    for pattern, hint in HINTS:
        if re.search(pattern, line):
            return f"{unexpected}: {hint}"
    if token.kind == "_END":
        for kind, bracket in (("RPAR", ")"), ("RSQB", "]")):
            if error.would_accept(kind):
                return f"a closing {bracket} is missing"
        if error.would_accept("RELATION"):
            return "a constraint needs a relation such as <=, and an objective starts with minimize or maximize"
        return "the statement ends too soon"
    if token.kind in ("NAME", "NUMBER", "LPAR") and error.would_accept("TIMES"):
        keyword = did_you_mean(word, KEYWORDS) if (word := before.strip()).isidentifier() else ""
        return f"an operator such as * is missing before {token.word}.{keyword}"
    return unexpected
