"""Measure everything, or some sections, and write the performance page with its chart."""

import argparse
import time
import traceback
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from cvxlite.data import write_atomically

from ..cells import Cells, is_miss, line
from ..options import add_track_options, check_names, pythons
from ..rows import all_rows
from ..setting import Setting
from ..track import Track
from . import budgets, choices, cluster, public_sets, races
from .chart import chart
from .machine import conditions
from .page import PUBLISHED, Page, Table
from .public_sets import COLLECTIONS
from .run import Run, Section

SECTIONS = {
    **races.SECTIONS,
    "budgets": budgets.SECTION,
    "testsets": public_sets.SECTION,
    "dispatch": choices.SECTION,
    "dask": cluster.SECTION,
}


def write(page: Page, file: Path) -> None:
    picture = ""
    if lines := page.lines(races.BOARD):
        write_atomically(file.with_suffix(".svg"), chart(lines))
        picture = f"![The scoreboard's ratios and bars]({file.stem}.svg)"
    write_atomically(file, page.text([table for section in SECTIONS.values() for table in section.tables], picture))


def _measure(section: Section, run: Run, file: Path, is_whole: bool) -> bool:
    """Whether every bar was met. The lines measured so far are written even if the run is interrupted."""
    measured: dict[Table, list[Cells]] = {}
    stamp, is_finished, is_met = conditions(run, section.packages(run)), False, True
    try:
        for table, cells in section.measure(run):
            measured.setdefault(table, []).append(cells)
            missed = [heading for heading, cell in zip(table.headings, cells, strict=True) if is_miss(cell)]
            print(f"{table.title}: {line(cells)}" + (f" MISSED: {', '.join(missed)}" if missed else ""), flush=True)
            is_met &= not missed
        is_finished = True
    except Exception:  # One broken section must not cost the others.
        traceback.print_exc()
    finally:
        for table, lines in measured.items():
            run.page.update(table, lines, stamp, is_whole and is_finished)
        write(run.page, file)
    return is_met and is_finished


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"all by default: {', '.join(SECTIONS)}")
    add_track_options(parser)
    add("--rows", nargs="+", default=[], metavar="ROW", help="only these; the other rows' lines are kept")
    add("--test-sets", type=Path, metavar="FOLDER", help="holds a folder for each collection")
    add("--collections", nargs="+", choices=COLLECTIONS, default=[], help="only these; the others' lines are kept")
    add("--all-examples", action="store_true", help="time the first run of every example")
    add("--page", type=Path, default=PUBLISHED, metavar="FILE", help="the page to update; its chart goes beside it")
    options = parser.parse_args(arguments)
    check_names(parser, "section", options.sections, SECTIONS)
    check_names(parser, "row", options.rows, all_rows())
    if not options.page.parent.is_dir():
        parser.error(f"there is no folder {options.page.parent}")
    if not options.sections:
        options.sections = [name for name in SECTIONS if name != "testsets" or options.test_sets]
    if "threads" in options.sections and options.clock == "cpu":
        parser.error("the CPU clock counts one thread only: name the sections, without threads")
    for name in options.collections or COLLECTIONS if "testsets" in options.sections else ():
        if not (options.test_sets and (options.test_sets / name / "reference.csv").exists()):
            parser.error(f"--test-sets must name a folder that holds {name}/reference.csv")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    options, is_met = _options(arguments), True
    rows = [row for name, row in all_rows().items() if name in options.rows or not options.rows]
    chosen = dict.fromkeys(races.SECTIONS, options.rows) | {"testsets": options.collections}
    with closing(Track(options.clock, 1, pythons(options))) as track:
        sources = options.test_sets, options.collections or list(COLLECTIONS), options.all_examples
        run = Run(track, Page.read(options.page), rows, Setting(scale=options.scale), *sources)
        for name in options.sections:
            started = time.monotonic()
            is_met &= _measure(SECTIONS[name], run, options.page, is_whole=not chosen.get(name))
            print(f"== {name} took {time.monotonic() - started:.0f} s, and is in {options.page}", flush=True)
    return int(not is_met)
