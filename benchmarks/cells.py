"""Measurements as the cells of a Markdown table. A cell in bold is a miss, and nothing else is bold."""

import re
from collections.abc import Sequence

from .ladder import Lap
from .race import Race, Standing

Cells = tuple[str, ...]

NOTHING = "-"
LONGEST_FAILURE = 100
RACE_HEADINGS = ("cvxlite (s)", "backend", "convex, exists, unique", "peers (s)", "ratio", "bar")
CERTIFICATE_SHARE, CERTIFICATE_SECONDS = 0.25, 1e-3


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(headings: Sequence[str]) -> str:
    return f"{line(headings)}\n{line(['---'] * len(headings))}"


def marked(text: str, is_missed: bool) -> str:
    return f"**{text}**" if is_missed else text


def is_miss(cell: str) -> bool:
    return "**" in cell


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def megabytes(count: float) -> str:
    return figure(count / 1e6)


def failure_text(failure: str) -> str:
    return " ".join(re.sub(r"[|*;]", " ", failure).split())[:LONGEST_FAILURE]


def lap_cell(lap: Lap) -> str:
    if lap.failure:
        return failure_text(lap.failure)
    if lap.is_cut_off:
        return f"> {lap.seconds:.3g}"
    return f"{lap.seconds:.3g}" + (f" at {lap.tolerance:.0e}" if lap.tolerance else "")


def peers_cell(race: Race) -> str:
    return "; ".join(f"{lap.name}{' failed:' if lap.failure else ''} {lap_cell(lap)}" for lap in race.peers) or NOTHING


def our_cell(race: Race) -> str:
    return NOTHING if race.ours.failure else lap_cell(race.ours)


def standing_in(cell: str) -> Standing:
    """Reads what `peers_cell` wrote."""
    laps = [lap for part in cell.split("; ") if (lap := re.fullmatch(r"([^:>]+?) (\d[\d.e+-]*)(?: at (\S+))?", part))]
    return Standing({lap[1]: float(lap[2]) for lap in laps}, {lap[1]: float(lap[3]) for lap in laps if lap[3]})


def ratio_cell(race: Race) -> str:
    if race.ours.failure:
        return marked(lap_cell(race.ours), True)
    if race.ratio is None:
        return "no peer is accurate" if race.peers else NOTHING
    return marked(("> " if race.peers[0].is_cut_off else "") + times(race.ratio), race.is_missed)


def race_cells(race: Race) -> Cells:
    backend, verdicts = (race.solved.backend, ", ".join(race.solved.verdicts)) if race.solved else (NOTHING, NOTHING)
    return our_cell(race), backend, verdicts, peers_cell(race), ratio_cell(race), times(race.bar)


def certificate_cell(race: Race) -> str:
    if not race.solved:
        return NOTHING
    seconds = race.solved.certificate_seconds
    share = seconds / race.solved.certified_seconds
    return marked(f"{1000 * seconds:.1f} ms, {share:.0%}", share > CERTIFICATE_SHARE and seconds > CERTIFICATE_SECONDS)
