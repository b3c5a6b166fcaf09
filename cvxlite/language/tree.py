"""The syntax tree, whose nodes know their place in the text and nothing of the data."""

from typing import Any, NamedTuple

from ..errors import Error

WIDEST_QUOTE = 100


class SourceError(Error):
    """An error that shows its place in the model's text."""

    @staticmethod
    def at(text: str, start: int, end: int, message: str) -> "SourceError":
        line_start = text.rfind("\n", 0, start) + 1
        line = text[line_start : start + WIDEST_QUOTE].split("\n")[0].rstrip()
        cut = max(0, start - line_start - WIDEST_QUOTE // 2)
        quoted = "".join(character if character.isprintable() else " " for character in line[cut:])
        column = start - line_start - cut
        carets = " " * column + "^" * max(1, min(end - start, len(quoted) - column))
        return SourceError(f"line {text.count(chr(10), 0, start) + 1}: {message}\n  {quoted}\n  {carets}")


class Token(NamedTuple):
    kind: str
    word: str
    start: int
    end: int


class Node(NamedTuple):
    kind: str
    parts: tuple[Any, ...]
    """Nodes, tokens and None for what was left out. Brackets and commas are dropped."""
    start: int
    end: int
    text: str
    """That of the whole model."""

    @property
    def written(self) -> str:
        return self.text[self.start : self.end]

    def error(self, message: str, part: "Node | Token | None" = None) -> SourceError:
        place = part or self
        return SourceError.at(self.text, place.start, place.end, message)
