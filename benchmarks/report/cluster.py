"""A model on more rows than Dask's workers can hold."""

from contextlib import closing

from ..cells import megabytes
from ..distributed import CLIENT_LIMIT, GIGABYTES, HEADINGS, MODEL, WORKER_LIMIT, WORKERS, measure
from ..worker import Worker
from .page import Table
from .run import Lines, Run, Section

TABLE = Table(
    "Dask",
    f"`{MODEL}` on rows that both packages read from files, on {WORKERS} workers of {megabytes(WORKER_LIMIT)} MB and "
    f"one thread each. The client, with the scheduler, may use {megabytes(CLIENT_LIMIT)} MB. Memory is the peak "
    "resident size.",
    HEADINGS,
)


def _measure(run: Run) -> Lines:
    with closing(Worker()) as client:
        yield from ((TABLE, cells) for cells in client.call(measure, GIGABYTES * run.base.scale))


SECTION = Section((TABLE,), _measure, lambda run: ("dask", "dask-ml"))
