"""The performance page. It is the only store of its figures: it is read back, changed in part and written whole."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..cells import Cells, header, is_miss, line
from ..worker import CHECKOUT

PUBLISHED = CHECKOUT / "docs" / "performance.md"
WIDTH = 120
MISSES, CONDITIONS = "Misses", "Conditions"
INTRODUCTION = (
    "`python -m benchmarks.report` measures all that is here and writes this page; [Benchmarks](benchmarks.md) gives "
    "its options. A ratio is the fastest peer's time over ours unless a table says otherwise, so a ratio under 1 is a "
    "loss. A figure in bold misses its bar."
)


@dataclass(frozen=True)
class Table:
    title: str
    method: str
    headings: Cells


def _cells(text: str) -> list[Cells]:
    """The table in the text, its headings first."""
    lines = [tuple(map(str.strip, found.split("|"))) for found in re.findall(r"^\|(.*)\|$", text, re.MULTILINE)]
    return lines[:1] + lines[2:]


def _wrapped(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


@dataclass
class Page:
    bodies: dict[str, str] = field(default_factory=dict)
    """The text under each title."""
    conditions: dict[str, str] = field(default_factory=dict)
    """The machine and versions of each table, and of any lines that were measured again later."""

    @staticmethod
    def read(file: Path) -> "Page":
        _, *parts = re.split(r"^## (.*)\n", file.read_text("utf-8") if file.exists() else "", flags=re.MULTILINE)
        bodies = dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
        runs = _cells(bodies.get(CONDITIONS, ""))[1:]
        return Page(bodies, {label: conditions for labels, conditions in runs for label in labels.split("; ")})

    def found_under(self, title: str) -> dict[str, dict[str, str]]:
        """Each line by its first cell, and each cell by its heading."""
        headings, *lines = _cells(self.bodies.get(title, "")) or [()]
        return {cells[0]: dict(zip(headings, cells, strict=True)) for cells in lines}

    def lines(self, table: Table) -> dict[str, dict[str, str]]:
        """None, if the table's columns have changed since it was measured."""
        return {key: cells for key, cells in self.found_under(table.title).items() if (*cells,) == table.headings}

    def update(self, table: Table, measured: Sequence[Cells], conditions: str, is_whole: bool) -> None:
        """Unless the lines are the whole table, they replace those with the same first cell, and the others stay."""
        former = {key: tuple(cells.values()) for key, cells in self.lines(table).items()}
        fresh = {cells[0]: cells for cells in measured}
        lines = fresh if is_whole else former | fresh
        self.bodies[table.title] = "\n".join(
            [_wrapped(table.method), "", header(table.headings), *map(line, lines.values())]
        )
        if len(lines) == len(fresh):
            self.conditions = {key: old for key, old in self.conditions.items() if key.split(": ")[0] != table.title}
            self.conditions[table.title] = conditions
        elif self.conditions.get(table.title) != conditions:
            self.conditions[f"{table.title}: {', '.join(fresh)}"] = conditions

    def _misses(self, table: Table) -> Cells:
        found = {key: [h for h, cell in cells.items() if is_miss(cell)] for key, cells in self.lines(table).items()}
        where = "; ".join(f"{key} ({', '.join(headings)})" for key, headings in found.items() if headings)
        link = f"[{table.title}](#{re.sub(r'[^a-z ]', '', table.title.lower()).replace(' ', '-')})"
        return link, str(sum(map(len, found.values()))) if found else "not measured", where

    def _parts(self, tables: Sequence[Table], picture: str) -> Iterator[str]:
        yield "# Performance"
        yield _wrapped(INTRODUCTION)
        yield picture
        yield f"## {MISSES}"
        yield "\n".join([header(("table", "misses", "where")), *(line(self._misses(table)) for table in tables)])
        yield from (f"## {t.title}\n\n{self.bodies[t.title]}" for t in tables if t.title in self.bodies)
        yield f"## {CONDITIONS}"
        runs = {run: [k for k, own in self.conditions.items() if own == run] for run in self.conditions.values()}
        yield "\n".join([header(("tables", "measured")), *(line(("; ".join(keys), run)) for run, keys in runs.items())])

    def text(self, tables: Sequence[Table], picture: str) -> str:
        return "\n\n".join(filter(None, self._parts(tables, picture))) + "\n"
