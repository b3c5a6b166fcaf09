"""Named columns as a data frame, as CSV and as aligned text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import import_extra
from ..form.form import Slot
from ..report.html import escape, framed
from ..report.text import printable
from ..solvers.arrays import Array

if TYPE_CHECKING:
    from ..result import Result

Columns = Sequence[tuple[str, Any]]
"""Each heading with its cells. The first column names the rows."""

FORMULA_START = re.compile(r'[\n;](?=[ "]*[-=+@＝＋－＠])')
"""Where the separator is a semicolon, a spreadsheet starts a new cell after each."""


def entry_names(slots: Iterable[Slot]) -> list[str]:
    return list(chain.from_iterable(slot.entry_names() for slot in slots))


def entries(result: Result) -> Array:
    """All the user's variables in one vector, which is NaN if there is no solution."""
    if not result.variables:
        return np.full(result.slots[-1].span.stop, np.nan)
    return np.concatenate([slot.entries(result.variables[slot.name]) for slot in result.slots])


def solution_table(result: Result) -> Columns:
    return [("name", entry_names(result.slots)), ("value", entries(result))]


def frame(columns: Columns) -> Any:
    pandas = import_extra("pandas", "tables")
    (index_name, index), *rest = columns
    table = pandas.DataFrame(dict(enumerate(cells for _, cells in rest)), index=pandas.Index(index, name=index_name))
    return table.set_axis([heading for heading, _ in rest], axis="columns")


def csv_text(columns: Columns) -> str:
    """Text is quoted and numbers are not. It is built by columns, since a solution may have millions of rows."""
    headings = _quoted([heading for heading, _ in columns])
    fields = [_quoted(cells) if len(cells) and isinstance(cells[0], str) else _numerals(cells) for _, cells in columns]
    return "\n".join([",".join(headings), *map(",".join, zip(*fields, strict=True)), ""])


def _quoted(cells: Sequence[str]) -> list[str]:
    """Names come from users' files, and a spreadsheet would run one that looks like a formula."""
    lines = "\n" + "\n".join(cells if "".join(cells).isprintable() else map(_one_line, cells))
    inert = FORMULA_START.sub(r"\g<0>'", lines).replace('"', '""')
    return (inert.replace("\n", '"\n"') + '"').split("\n")[1:]


def _numerals(cells: Any) -> list[str]:
    distinct, places = np.unique(np.asarray(cells, dtype=float) + 0.0, return_inverse=True)
    words = [repr(value) if isfinite(value) else '""' for value in distinct.tolist()]
    return np.array(words, dtype=object)[places].tolist()


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def html(columns: Columns, note: str = "") -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading, _ in columns)
    rows = zip(*(cells for _, cells in columns), strict=True)
    body = "".join(f"<tr>{''.join(f'<td>{escape(_word(cell, 4))}</td>' for cell in row)}</tr>" for row in rows)
    return framed(f"<table><tr>{head}</tr>{body}</table>", f"<p>{escape(note)}</p>" if note else "")


def aligned(columns: Columns, digits: int = 6) -> str:
    """Text to the left and numbers to the right."""
    blocks = []
    for heading, cells in columns:
        words = [_one_line(heading), *(_word(cell, digits) for cell in cells)]
        width, is_text = max(map(len, words)), all(isinstance(cell, str) for cell in cells)
        blocks.append([word.ljust(width) if is_text else word.rjust(width) for word in words])
    return "\n".join("  ".join(row).rstrip() for row in zip(*blocks, strict=True))


def _word(cell: Any, digits: int) -> str:
    return (
        _one_line(cell)
        if isinstance(cell, str)
        else ""
        if cell is None or np.isnan(cell)
        else f"{cell + 0.0:.{digits}g}"
    )
