"""What a section of the report is given, and what it gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..cells import Cells
from ..row import Row
from ..setting import Setting
from ..track import Track
from .page import Page, Table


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
    packages: Callable[[Run], Iterable[str]] = lambda run: ()
    """The peers whose versions are recorded."""
