"""Delimited text, through the standard library's reader and its sniffer."""

import csv
import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from ..errors import Error
from ..solvers.arrays import Array
from .grid import Row, from_rows
from .table import Table

SEPARATORS = "\t;,| "
"""Best first, for a file in which several occur equally often on every line."""
SAMPLE_LINES = 40
OPENING_COMMENTS = re.compile(r"\A(?:(?:# .*|sep=.)\n)+")
"""They include the line that tells Excel the separator."""
QUOTED = re.compile(r'"[^"]*"')


def read_text(file: BinaryIO, source: str) -> Table | Array:
    with io.TextIOWrapper(file, encoding="utf-8-sig") as decoded:
        text = decoded.read()
    if "\0" in text:
        raise Error(f"{source} is not UTF-8 text: it is binary, or UTF-16; save it with the encoding UTF-8")
    text = OPENING_COMMENTS.sub(lambda comments: "\n" * comments[0].count("\n"), text)
    separator = _separator(text)
    return from_rows(source, _rows(text, separator, source), separator)


def _separator(text: str) -> str:
    # The sniffer counts characters line by line, so it gets the rows without their quoted text and their padding.
    lines = [re.sub(" +", " ", line).strip(" ") for line in QUOTED.sub("q", text[: 1 << 20]).split("\n")]
    lines = [line for line in lines if line.strip(SEPARATORS)]
    sample = "\n".join(lines[min(len(lines) // 2, SAMPLE_LINES) :][:SAMPLE_LINES])
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(re.sub("['\"]", "", sample), SEPARATORS).delimiter
    except csv.Error:
        return ","  # A single column has no separator to find.


def _rows(text: str, separator: str, source: str) -> Iterator[Row]:
    lines = (line.strip() + "\n" if separator == " " or line.isspace() else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise Error(f"{source}, line {line}: a quotation mark is out of place or never closed ({error})") from error
