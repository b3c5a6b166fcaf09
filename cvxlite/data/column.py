"""One column of a table: numbers, or labels that become indicators."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ..solvers.arrays import Array, Indices

LONGEST_CODE = 2
MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?", ".", "-", "--", "–", "—"})
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
DECORATED_NUMBER = re.compile(
    r"(?i:about|approx\.?|circa|ca\.)?[-+−<>≤≥=~('\"$€£¥\s]*[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[-%‰$€£¥)\"*\s]*"
)
COMPLEX = re.compile(r"\(?[-+\d.e]+j\)?")
THOUSANDS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
BELOW_THOUSAND = re.compile(r"[-+]?\d{1,3}")
QUANTITY = re.compile(r"[-+−]?\d[\d.,]*\s*([^\d\s.,]\D*)|([A-Z]{3})\s[-+−]?\d[\d.,]*")
DATE_OR_TIME = re.compile(r"\d{1,4}([-/.])(?:\d\d?|[A-Za-z]{3})\1\d{1,4}(?:[T\s].*)?|\d\d?:\d\d.*")

TAG_OR_COLOUR = re.compile(r"</?(?:[biup]|br|em|strong|span)\b[^<>]*>|\x1b\[[\d;]*m")
EMPHASIS = re.compile(r"\A([*_`]+)([^*_`].*)\1\Z")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or bool(SPREADSHEET_ERROR.fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def is_meant_as_number(cell: str) -> bool:
    return is_number(cell) or bool(DECORATED_NUMBER.fullmatch(cell))


@dataclass(frozen=True, eq=False)
class Column:
    values: Array
    """The numbers, or each row's position in `levels`. NaN marks a cell that cannot be used."""
    levels: tuple[str, ...] | None = None
    cells: NDArray[np.object_] | None = None
    """The text as written, kept only to explain a NaN."""

    @staticmethod
    def parse(cells: Sequence[str], from_text: bool = False) -> "Column":
        """Numbers if the cells are meant as numbers, however badly some are written; otherwise labels.

        Numbers `from_text` were written in some locale, so a point in them need not be a decimal point.
        """
        if from_text and _points_may_part_thousands(cells):
            return Column(
                np.array([np.nan if "." in cell else float(cell) for cell in cells]), None, np.array(cells, object)
            )
        if all(map(NUMBER.fullmatch, cells)):
            return Column(np.array(cells, dtype=float))
        present = {cell for cell in set(cells) if not is_missing(cell)}
        if _are_labels(present):
            composed = [normalize("NFC", cell) for cell in cells]
            return Column.labelled(composed, _levels(composed))
        return Column.numeric(cells)

    @staticmethod
    def numeric(cells: Sequence[str]) -> "Column":
        values = np.array([float(cell) if is_number(cell) else np.nan for cell in cells])
        return Column(values, None, np.array(cells, dtype=object))

    @staticmethod
    def labelled(cells: Sequence[str], levels: Sequence[str]) -> "Column":
        codes = {level: float(code) for code, level in enumerate(levels)}
        return Column(np.array([codes.get(cell, np.nan) for cell in cells]), tuple(levels), np.array(cells, object))

    def take(self, rows: Indices) -> "Column":
        return replace(self, values=self.values[rows], cells=None if self.cells is None else self.cells[rows])

    def fault(self) -> tuple[int, str] | None:
        """The first row that cannot be used, and what is wrong with it."""
        if not len(rows := np.flatnonzero(np.isnan(self.values))):
            return None
        others = f" ({len(rows)} cells of this column cannot be used)" if len(rows) > 1 else ""
        cell = "" if self.cells is None else self.cells[rows[0]]
        for level in self.levels or ():
            if _spelling(level) == _spelling(cell):
                return int(rows[0]), f"{cell!r} seems to be another spelling of {level!r}; write them alike{others}"
        if self.levels is not None and not is_missing(cell):
            return int(rows[0]), f"it has the level {cell!r}, new to the model{others}"
        return int(rows[0]), _complaint(cell) + others


def _points_may_part_thousands(cells: Sequence[str]) -> bool:
    """As in 963, 1.120, 874: whole numbers reach the hundreds, and every other has three digits after its point."""
    if not all(BELOW_THOUSAND.fullmatch(cell) or THOUSANDS_POINT.fullmatch(cell) for cell in cells):
        return False
    whole = [abs(int(cell)) for cell in cells if "." not in cell]
    return 0 < len(whole) < len(cells) and max(whole) >= 100


def _spelling(label: str) -> str:
    """What spellings of one label share. In a short code, such as the genotype Aa, case has a meaning."""
    unmarked = EMPHASIS.sub(r"\2", html.unescape(TAG_OR_COLOUR.sub("", label)))
    plain = " ".join(normalize("NFKC", unmarked).split()).removesuffix(".")
    return plain.casefold() if len(plain) > LONGEST_CODE or plain.lower() == "no" else plain


def _levels(cells: Sequence[str]) -> list[str]:
    """The commonest spelling of each label, in order."""
    rarest_first = reversed(Counter(cells).most_common())
    return sorted({_spelling(cell): cell for cell, _ in rarest_first if not is_missing(cell)}.values())


def _are_labels(cells: set[str]) -> bool:
    if any(map(is_number, cells)) or all(map(is_meant_as_number, cells)):
        return False
    if 2 * sum(bool(DECORATED_NUMBER.fullmatch(cell) or DATE_OR_TIME.fullmatch(cell)) for cell in cells) > len(cells):
        return False
    units = {match and (match[1] or match[2]) for match in map(QUANTITY.fullmatch, cells)}
    return len(units) > 1 or units == {None}


def _complaint(cell: str) -> str:
    shown = repr(cell[:40])
    if is_missing(cell):
        written = f" ({shown})" if cell else ""
        return f"the value is missing{written}; fill it in or remove the row"
    if DATE_OR_TIME.fullmatch(cell):
        return f"{shown} is a date or a time; turn it into a number, such as the days since a start"
    if THOUSANDS_POINT.fullmatch(cell):
        return f"the point in {shown} may part thousands; write {cell.replace('.', '')} if it does, and else {cell}0"
    if COMPLEX.fullmatch(cell):
        return f"{shown} is a complex number, but data must be real"
    if cell.startswith("−"):
        return f"{shown} has a typographic minus sign; write -"
    if "," in cell and is_meant_as_number(cell):
        return f"{shown} is not a number; write a decimal point, with no decimal comma or thousands separator"
    return f"{shown} is not a plain number, in a column of numbers; correct it, or give every row a label in words"
