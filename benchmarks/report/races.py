"""The sections that race the scoreboard's rows: as they are, on other seeds and sizes, varied, and on two threads."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from .. import cells
from ..cells import NOTHING, Cells, figure, marked, megabytes, ratio_cell, times
from ..ladder import ACCURACY
from ..our_runs import allocated_bytes, floor_seconds, resident_bytes
from ..race import CONTENDING, CUT_OFF, Plan, Race, Standing, brief_plan, race
from ..row import Row
from ..setting import DATA, OTHER_ROUTES, SIZES, STABILITY, Setting, Variations, real_variations
from ..storage import Data, bytes_in, is_sparse
from ..track import Instance, Track
from .page import Page, Table
from .run import Lines, Run, Section

MEMORY_FACTOR, MEMORY_ALLOWANCE = 1.5, 300e6
THREAD_NOISE = 1.1

BOARD = Table(
    "Against the best package for each model",
    "Our time runs from the model's text and arrays in memory to a result with its certificate, at default settings, "
    "with kernels compiled and the text parsed anew. A path's time includes every gap and its last certificate. A "
    "peer's time includes its model building, at the loosest power-of-ten tolerance that brings its objective within "
    f"{ACCURACY:g} (relative) of the best known. Every solver runs warm on one thread in its own process, and gets the "
    "same arrays, in the memory order that the peers prefer. A time is the least of a few runs. `benchmarks/rows/` "
    "has each row's model and data. Where a count of dimensions refutes strict convexity, the two points that show it "
    "are computed when first read, and are not in these times.",
    ("row", "data", *cells.RACE_HEADINGS),
)
COSTS = Table(
    "Floors, certificates and memory",
    "A floor is work that no certified solve avoids, timed in BLAS, LAPACK or SciPy in the same run; the distance is "
    f"our time over it. The certificate may take {cells.CERTIFICATE_SHARE:.0%} of the solve or "
    f"{1000 * cells.CERTIFICATE_SECONDS:g} ms; convexity is settled while the model is built, so it counts in our time "
    "but not in this share. Memory is the peak resident size of a new process that solves once, less the data. Its "
    f"limit is {MEMORY_FACTOR:g} times the data plus {megabytes(MEMORY_ALLOWANCE)} MB.",
    ("row", "floor", "floor (ms)", "distance", "certificate", "memory (MB)", "limit (MB)"),
)
STABLE = Table(
    "Other seeds and sizes",
    "The main rows against their bars, on other seeds and with every dimension halved and doubled. From here on races "
    f"are brief: they take the peers that came within {CONTENDING}× of the fastest above, and stop a peer at about "
    f"{CUT_OFF} times what the bar needs, which gives a ratio with `>`.",
    ("row", "bar", *STABILITY),
)
SIZED = Table(
    "Ten times smaller and larger",
    "In this table and the next three, the bar is the best peer's time (or the row's own bar, if that is lower). All "
    "peers take part on the smaller data. Growth is from the smaller data to the row's own, and from that to the "
    "larger. Memory here is the most that one solve holds in Python, NumPy and Numba allocations.",
    ("row", *SIZES, "growth in time", "growth in memory"),
)
VARIED = Table(
    "Other data",
    "Aspect is rows over columns, at the same number of entries. ρ correlates neighbouring columns. Support is the "
    "number of true nonzeros, steps or ranks. The other order is the one that the peers do not prefer: C or Fortran, "
    "CSR or CSC. Each peer takes float32 data both as it is and by converting it. A dash means that the variation "
    "does not apply.",
    ("row", *DATA),
)
REAL = Table(
    "Real data",
    "Data sets that scikit-learn, statsmodels and faraway bundle, with standardised features, against all peers.",
    ("row and data set", "cvxlite (s)", "fastest peer (s)", "ratio"),
)
ROUTED = Table(
    "Python and the command line",
    "The same models built from Python expressions; and for the main rows, `cvxlite solve --out` from start to exit "
    "against a new process in which a peer reads the same files, solves and writes its solution.",
    ("row", *OTHER_ROUTES),
)
THREADED = Table(
    "Two threads",
    f"Every solver may use two threads. Ours may take at most {THREAD_NOISE:g} times our time on one, which allows for "
    "noise, and no longer than the best peer (or what the row's own bar allows).",
    ("row", "two threads over one", "fastest peer on two (s)", "ratio"),
)


def standing(page: Page, row: Row) -> Standing:
    return cells.standing_in(page.found_under(BOARD.title).get(row.name, {}).get("peers (s)", ""))


def _described(data: Data) -> str:
    largest = max(vars(data).values(), key=np.size)
    shape = "×".join(f"{length:,}" for length in largest.shape)
    return f"{shape}, {largest.nnz:,} nonzeros" if is_sparse(largest) else shape


def _costs(track: Track, instance: Instance, outcome: Race) -> Cells:
    row, folder, held = instance.row, instance.folder, bytes_in(instance.data)
    floor = track.worker().call(floor_seconds, row, folder, outcome.solved.x, track.clock)
    # What draws and judges the data would bring its libraries into the measured process.
    bare = Row(row.name, row.model, None, None, (), row.bar, path=row.path, workflow=row.workflow)
    with closing(track.new_worker()) as fresh:
        memory, limit = fresh.call(resident_bytes, bare, folder) - held, MEMORY_FACTOR * held + MEMORY_ALLOWANCE
    work, distance = "; ".join(step.name for step in row.floor), times(outcome.ours.seconds / floor)
    usage = marked(megabytes(memory), memory > limit), megabytes(limit)
    return work, figure(1000 * floor), distance, cells.certificate_cell(outcome), *usage


def _scoreboard(run: Run) -> Lines:
    for row in run.rows:
        with run.track.instance(row, run.base) as instance:
            outcome = race(run.track, instance, Plan(row.bar, run.track.peers(row), standing(run.page, row)))
            yield BOARD, (row.name, _described(instance.data), *cells.race_cells(outcome))
            costs = (
                [NOTHING] * len(COSTS.headings[1:]) if outcome.ours.failure else _costs(run.track, instance, outcome)
            )
            yield COSTS, (row.name, *costs)


def _brief_race(run: Run, instance: Instance, bar: float) -> Race:
    row, track = instance.row, run.track
    outcome = race(track, instance, brief_plan(track, row, instance.setting, standing(run.page, row), bar))
    if outcome.is_missed:
        print(f"  {row.name}, {instance.setting}: {' | '.join(cells.race_cells(outcome))}", flush=True)
    return outcome


def _race_at(run: Run, row: Row, setting: Setting, bar: float) -> Race:
    with run.track.instance(row, setting) as instance:
        return _brief_race(run, instance, bar)


def _alone(track: Track, instance: Instance) -> Race:
    return race(track, instance, Plan(instance.row.bar, is_brief=True))


def _ratios(run: Run, row: Row, variations: Variations, bar: float) -> dict[str, str]:
    settings = run.base.varied(row, variations)
    return {k: ratio_cell(_race_at(run, row, settings[k], bar)) if k in settings else NOTHING for k in variations}


def _fastest_peer(outcome: Race) -> str:
    return cells.peers_cell(replace(outcome, peers=outcome.peers[:1]))


def _stability(run: Run) -> Lines:
    for row in run.rows:
        if row.is_main:
            yield STABLE, (row.name, times(row.bar), *_ratios(run, row, STABILITY, row.bar).values())


def _growth(small: float, own: float, large: float) -> str:
    return ", ".join(times(ratio) if np.isfinite(ratio) else NOTHING for ratio in (own / small, large / own))


def _sizes(run: Run, row: Row) -> Cells:
    small, large = run.base.varied(row, SIZES).values()
    ratios, seconds, memory = [], [], []
    for setting in (small, run.base, large):
        with run.track.instance(row, setting) as instance:
            outcome = _alone(run.track, instance) if setting is run.base else _brief_race(run, instance, row.varied_bar)
            is_solved = not outcome.ours.failure
            ratios.append(ratio_cell(outcome))
            seconds.append(outcome.ours.seconds if is_solved else np.nan)
            memory.append(run.track.worker().call(allocated_bytes, row, instance.folder) if is_solved else np.nan)
    return ratios[0], ratios[-1], _growth(*seconds), _growth(*memory)


def _variations(run: Run) -> Lines:
    for row in (row for row in run.rows if row.is_varied):
        yield SIZED, (row.name, *_sizes(run, row))
        yield VARIED, (row.name, *_ratios(run, row, DATA, row.varied_bar).values())
        for name, setting in run.base.varied(row, real_variations(row)).items():
            outcome = _race_at(run, row, setting, row.varied_bar)
            yield REAL, (f"{row.name} on {name}", cells.our_cell(outcome), _fastest_peer(outcome), ratio_cell(outcome))
        routes = {k: changes for k, changes in OTHER_ROUTES.items() if row.is_main or changes["route"] != "command"}
        ratios = _ratios(run, row, routes, row.varied_bar)
        yield ROUTED, (row.name, *(ratios.get(label, NOTHING) for label in OTHER_ROUTES))


def _threads(run: Run) -> Lines:
    with closing(Track(run.track.clock, 2, run.track.pythons)) as wide:
        for row in run.rows:
            with wide.instance(row, run.base) as instance:
                one = _alone(run.track, instance)
                two = _brief_race(replace(run, track=wide), instance, row.varied_bar)
            slowing = two.ours.seconds / one.ours.seconds
            own = NOTHING if one.ours.failure or two.ours.failure else marked(times(slowing), slowing > THREAD_NOISE)
            yield THREADED, (row.name, own, _fastest_peer(two), ratio_cell(two))


def _packages(run: Run) -> set[str]:
    return {package for row in run.rows for peer in run.track.peers(row) for package in peer.packages}


SECTIONS = {
    "scoreboard": Section((BOARD, COSTS), _scoreboard, _packages),
    "stability": Section((STABLE,), _stability, _packages),
    "variations": Section((SIZED, VARIED, REAL, ROUTED), _variations, _packages),
    "threads": Section((THREADED,), _threads, _packages),
}
