"""The dispatcher's choices against the fastest backend."""

from ..cells import NOTHING, marked, times
from ..dispatch import BAR, MODELS, SHAPES, draw, is_meaningful, race, regret
from .page import Table
from .run import Lines, Run, Section

TABLE = Table(
    "Dispatch",
    "For each model and shape of data: the backend that is chosen, and its time over that of the fastest backend that "
    f"reaches the tolerance when forced. Here less is better, and the bar is {times(BAR)}. A miss names the fastest.",
    ("model", *SHAPES),
)


def choice_cell(model: str, shape: str, seed: int, clock: str) -> str:
    if not is_meaningful(model, data := draw(shape, seed)):
        return NOTHING
    chosen, others = race(model, data, clock)
    ratio = regret(chosen, others)
    cell = f"{chosen.backend} {times(ratio)}"
    return cell if ratio <= BAR else marked(cell + "".join(f" {lap.backend}" for lap in others[:1]), True)


def _measure(run: Run) -> Lines:
    call = run.track.worker().call
    for model in MODELS:
        yield TABLE, (model, *(call(choice_cell, model, shape, run.base.seed, run.track.clock) for shape in SHAPES))


SECTION = Section((TABLE,), _measure)
