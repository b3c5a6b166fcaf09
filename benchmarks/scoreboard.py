"""Time cvxlite beside the specialised packages: python -m benchmarks.scoreboard [ROW ...]."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields, replace

from .cells import RACE_HEADINGS, certificate_cell, header, is_miss, line, race_cells, ratio_cell
from .options import add_track_options, check_names, pythons
from .race import Plan, brief_plan, race
from .report.page import PUBLISHED, Page
from .report.races import standing
from .row import Row
from .rows import all_rows
from .setting import DATA, OTHER_ROUTES, ROUTES, SIZES, STABILITY, Setting, real_variations
from .track import Track

GROUPS = {
    "stability": lambda row: STABILITY,
    "sizes": lambda row: SIZES,
    "data": lambda row: DATA,
    "real": real_variations,
    "routes": lambda row: OTHER_ROUTES,
}


def _parser(known: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scoreboard", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"all by default: {', '.join(known)}")
    add_track_options(parser)
    add("--threads", type=int, default=1, help="for cvxlite and the peers alike")
    add("--no-peers", action="store_true", help="time cvxlite alone")
    add("--vary", nargs="+", choices=GROUPS, default=[], help="brief races on these groups of standard variations")
    add("--seed", type=int, default=0)
    add("--entries", type=float, default=1.0, help="multiplies the number of entries in the data")
    add("--aspect", type=float, help="multiplies rows over columns")
    add("--rho", type=float, help="the correlation of neighbouring columns")
    add("--support", type=float, help="multiplies the number of true nonzeros or steps")
    add("--density", type=float, help="multiplies the density of a sparse matrix")
    add("--penalty", type=float, default=1.0, help="multiplies lam")
    add("--order", choices=("C", "F", "other"), help="of the data; by default, the one that the row's peers prefer")
    add("--float32", action="store_true")
    add("--dataset", help="real data instead of a draw")
    add("--route", choices=ROUTES, default="text", help="how the model reaches cvxlite")
    return parser


def _plans(track: Track, row: Row, base: Setting, groups: Sequence[str]) -> dict[str, tuple[Setting, Plan]]:
    known = standing(Page.read(PUBLISHED), row)
    plans = {} if groups else {row.name: (base, Plan(row.bar, track.peers(row), known))}
    for group in groups:
        bar = row.bar if group == "stability" else row.varied_bar
        for label, setting in base.varied(row, GROUPS[group](row)).items():
            plans[f"{row.name}, {label}"] = setting, brief_plan(track, row, setting, known, bar)
    return plans


def main(arguments: Sequence[str] | None = None) -> int:
    known = all_rows()
    parser = _parser(list(known))
    options = parser.parse_args(arguments)
    check_names(parser, "row", options.rows, known)
    if options.clock == "cpu" and options.threads != 1:
        parser.error("the CPU clock counts one thread only")
    base = Setting(**{field.name: getattr(options, field.name) for field in fields(Setting)})
    rows = [known[name] for name in options.rows or known if base.applies_to(known[name])]
    if not rows or len(rows) < len(options.rows):
        parser.error(f"these options apply only to: {', '.join(r for r in known if base.applies_to(known[r])) or '-'}")

    print(header(("row", *RACE_HEADINGS, "certificate")))
    is_missed = False
    with closing(Track(options.clock, options.threads, pythons(options))) as track:
        for row in rows:
            for label, (setting, plan) in _plans(track, row, base, options.vary).items():
                with track.instance(row, setting) as instance:
                    outcome = race(track, instance, replace(plan, peers=()) if options.no_peers else plan)
                is_missed |= is_miss(ratio_cell(outcome))
                print(line((label, *race_cells(outcome), certificate_cell(outcome))), flush=True)
    return int(is_missed)


if __name__ == "__main__":
    raise SystemExit(main())
