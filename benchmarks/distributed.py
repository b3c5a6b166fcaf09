"""An ℓ1 logistic model on more rows than the workers can hold, beside dask-ml.

    python -m benchmarks.distributed --gigabytes 4

The rows are written to a temporary folder, and both packages read them from there.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import cvxlite as cl

from .cells import NOTHING, Cells, figure, header, is_miss, line, marked, megabytes, times
from .child import peak_memory
from .clocks import timed

GIGABYTES, COLUMNS, BLOCK_ROWS = 4.0, 100, 40_000
WORKERS, WORKER_LIMIT, CLIENT_LIMIT = 2, 1e9, 500e6
MODEL = "minimize logistic(X*b, y) + lam*norm1(b)"
PEERS = ("proximal_grad",)
HEADINGS = ("solver", "data", "seconds", "answer", "passes", "client (MB)", "worker (MB)", "ratio")


def write_block(folder: Path, index: int) -> None:
    rng = np.random.default_rng(index)
    X = rng.normal(size=(BLOCK_ROWS, COLUMNS))
    np.save(folder / f"X{index}.npy", X)
    np.save(folder / f"y{index}.npy", 1.0 * (rng.logistic(size=BLOCK_ROWS) < X[:, :10] @ np.linspace(-1, 1, 10)))


def stored(folder: Path, name: str, blocks: int, shape: tuple[int, ...]) -> da.Array:
    def read(block_id: tuple[int, ...]) -> np.ndarray:
        return np.load(folder / f"{name}{block_id[0]}.npy")

    return da.map_blocks(read, chunks=((shape[0],) * blocks, *shape[1:]), meta=np.empty((0,) * len(shape)))


def fit_with_dask_ml(X: da.Array, y: da.Array, lam: float, solver: str) -> np.ndarray:
    from dask_ml.linear_model import LogisticRegression

    # Its default rescales the columns, which would change the model.
    settings = {"solver": solver, "solver_kwargs": {"normalize": False}}
    return LogisticRegression(penalty="l1", C=1 / lam, fit_intercept=False, **settings).fit(X, y).coef_


def _race(client: Client, X: da.Array, y: da.Array, solvers: Sequence[str]) -> Iterator[Cells]:
    lam, size = 1e-3 * len(y), f"{len(y):,}×{COLUMNS}, {X.nbytes / 1e9:.3g} GB"
    result, seconds = timed(lambda: cl.parse(MODEL, X=X, y=y, lam=lam).solve(), "wall")
    own, workers = peak_memory(), max(client.run(peak_memory).values())
    memory = marked(megabytes(own), own > CLIENT_LIMIT), marked(megabytes(workers), workers > WORKER_LIMIT)
    status = marked(result.status, result.status != "optimal")
    yield "cvxlite", size, figure(seconds), status, str(result.passes), *memory, NOTHING
    for solver in solvers:
        b, theirs = timed(partial(fit_with_dask_ml, X, y, lam, solver), "wall")
        error, ratio = np.abs(b - result["b"]).max(), marked(times(theirs / seconds), theirs < seconds)
        yield f"dask-ml {solver}", size, figure(theirs), f"coefficients off by {error:.0e}", *[NOTHING] * 3, ratio


def measure(gigabytes: float, solvers: Sequence[str] = PEERS) -> list[Cells]:
    """The client's memory is this process's, which should therefore be a new one."""
    blocks = max(1, round(gigabytes * 1e9 / (8 * COLUMNS * BLOCK_ROWS)))
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        tempfile.TemporaryDirectory() as name,
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=WORKER_LIMIT, **loopback) as cluster,
        Client(cluster) as client,
    ):
        folder = Path(name)
        dask.compute([dask.delayed(write_block)(folder, index) for index in range(blocks)])
        X, y = stored(folder, "X", blocks, (BLOCK_ROWS, COLUMNS)), stored(folder, "y", blocks, (BLOCK_ROWS,))
        # Whichever package ran first would otherwise pay for the first reading of the files.
        dask.compute(X.sum(), y.sum())
        return list(_race(client, X, y, solvers))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=GIGABYTES)
    parser.add_argument("--peers", nargs="*", default=PEERS, help="dask-ml's solvers; admm is slower")
    options = parser.parse_args()
    lines = [line(cells) for cells in measure(options.gigabytes, options.peers)]
    print(header(HEADINGS), *lines, sep="\n")
    return int(any(map(is_miss, lines)))


if __name__ == "__main__":
    raise SystemExit(main())
