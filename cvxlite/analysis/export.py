"""Named columns as a data frame, as CSV and as aligned text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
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

FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[ "]*[-=+@＝＋－＠])')
"""Where the separator is a semicolon, a spreadsheet starts a new cell after each."""


def entry_names(slots: Iterable[Slot]) -> list[str]:
    return [slot.entry_name(entry) for slot in slots for entry in range(slot.size)]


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
    text = io.StringIO()
    rows = zip(*([heading, *cells] for heading, cells in columns), strict=True)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> str | float:
    """Names come from users' files, and a spreadsheet would run one that looks like a formula."""
    if not isinstance(value, str):
        return float(value) if isfinite(value) else ""
    return FORMULA_START.sub("'", _one_line(value))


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
