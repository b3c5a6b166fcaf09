"""What a section of the report is given, and what it gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..row import Row
from ..setting import Setting
from ..track import Track
from .page import Cells, Page, Table


@dataclass(frozen=True)
class Run:
    track: Track
    page: Page
    rows: Sequence[Row]
    base: Setting
    test_sets: Path | None = None
    collections: Sequence[str] = ()
    all_examples: bool = False


Lines = Iterator[tuple[Table, Cells]]


@dataclass(frozen=True)
class Section:
    tables: tuple[Table, ...]
    measure: Callable[[Run], Lines]
