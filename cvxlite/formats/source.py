"""The lines of a problem file, and errors that point at them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import limits
from ..data.opening import opened
from ..errors import Error
from ..solvers.arrays import Array, Indices, Mask

MOST_BYTES = 1 << 29
MOST_VARIABLES = 10**7
MOST_ROWS = 3 * 10**7


def quoted(text: str) -> str:
    """A piece of a file, made short and safe to print."""
    return repr(text if len(text) <= 40 else text[:40] + "…")


class Source:
    """A cursor over the lines. `line` is the number of the one last read."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.line = name, 0
        self.lines = text.replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")

    @staticmethod
    def read(path: Path) -> "Source":
        content = bytearray()
        try:
            with opened(path) as file:
                while chunk := file.read1(1 << 20):
                    content += chunk
                    if len(content) > MOST_BYTES:
                        raise Error(f"{path} holds more than {MOST_BYTES >> 20} MB of text, the most that is read")
        except EOFError:
            line = content.count(b"\n") + 1
            raise Error(f"{path}, line {line}: the compressed file is truncated") from None
        if b"\0" in content:
            raise Error(f"{path} is not ASCII or UTF-8 text: save it as UTF-8, or end its name in .gz if it is gzipped")
        return Source(str(path), content.decode("utf-8-sig", errors="replace"))

    def error(self, message: str, line: int | None = None) -> Error:
        return Error(f"{self.name}, line {max(line or self.line, 1)}: {message}")

    def remaining(self, comments: str) -> Iterator[str]:
        """The lines still unread that are neither blank nor start with one of these characters."""
        while self.line < len(self.lines):
            text = self.lines[self.line].rstrip()
            self.line += 1
            if text and text[0] not in comments:
                yield text

    def truncated(self, expected: str) -> Error:
        return self.error(f"the file ends before {expected}; it seems truncated", len(self.lines))

    def misshapen(self, expected: str) -> Error:
        ending = "; the file seems truncated" if self.line == len(self.lines) else ""
        return self.error(f"expected {expected}, not {quoted(self.lines[self.line - 1].strip())}{ending}")

    def number(self, text: str, *, infinite: bool = False) -> float:
        try:
            value = float(text.replace("D", "e").replace("d", "e"))  # Fortran writes 1D+3.
        except ValueError:
            value = math.nan
        if math.isnan(value) or "_" in text or (math.isinf(value) and not infinite):
            hint = "; write decimals with a point" if "," in text else ""
            raise self.error(f"{quoted(text)} is not a finite number{hint}")
        if abs(value) > limits.MAGNITUDE and not infinite:
            raise self.error(f"{quoted(text)} passes the limit of {limits.MAGNITUDE:g}")
        return value

    def integer(self, text: str) -> int:
        value = self.number(text)
        if not value.is_integer():
            raise self.error(f"{quoted(text)} is not a whole number")
        return int(value)

    def count(self, declared: int, what: str, most: int, least: int = 0) -> int:
        """A declared size, checked before anything of that size is allocated."""
        if declared > most:
            raise self.error(f"the file declares {declared:,} {what}; the limit is {most:,}")
        if declared < least:
            raise self.error(f"the file declares {declared} {what}; there must be at least {least}")
        return declared


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Lines of some indexes and a value."""

    source: Source
    lines: Sequence[int]
    indexes: Mapping[str, Indices]
    values: Array

    @staticmethod
    def read(source: Source, texts: Iterator[str], names: Sequence[str]) -> "Coordinates":
        lines, numbers = [], []
        for text in texts:
            fields = text.split()
            if len(fields) != len(names) + 1:
                raise source.misshapen(f"{', '.join(names)} and value")
            lines.append(source.line)
            numbers += [source.number(field) for field in fields]
        table = np.array(numbers).reshape(-1, len(names) + 1).T
        whole = np.clip(table[:-1], -(2**53), 2**53).astype(np.intp)
        coordinates = Coordinates(source, lines, dict(zip(names, whole, strict=True)), table[-1])
        coordinates.require(np.all(whole == table[:-1], axis=0), "an index is not a whole number of a usable size")
        return coordinates

    def require(self, holds: Mask, message: str) -> None:
        if not holds.all():
            raise self.source.error(message, self.lines[int(np.argmin(holds))])

    def index(self, name: str, count: int | Indices, first: int = 0) -> Indices:
        """The index of this name, counted from 0. The file counts from `first`."""
        index = self.indexes[name] - first
        self.require((index >= 0) & (index < count), f"the {name} index is out of range")
        return index

    def require_distinct(self, *keys: Indices) -> None:
        order = np.lexsort(keys)
        fresh = np.ones(len(order), dtype=bool)
        fresh[order[1:]] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
        self.require(fresh, "this entry is given twice (of a symmetric matrix, give one triangle)")
