"""Check the dispatcher's choices against every backend, forced: python -m benchmarks.dispatch [MODEL ...]."""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import cvxlite as cl
from cvxlite.backends import Control, Offer
from cvxlite.dispatch import solve_form
from cvxlite.solvers.arrays import Matrix

from .clocks import CLOCKS, timed
from .draws import correlated, labels, noisy, scattered, sparse_vector, staircase
from .options import check_names

BAR = 1.5
CUT_OFF = 3
"""A forced backend stops once it has taken this many times as long as the best so far."""
HOPELESS = 100
"""A backend that predicts this many times the best time is not started, since one step may outlast the cut-off."""
REPEATS, REPEAT_SECONDS = 5, 0.1

MODELS = {
    "least_squares": "squared(A*x, y)",
    "ridge": "squared(A*x, y) + sum_squares(x)",
    "lasso": "squared(A*x, y) + lam*norm1(x)",
    "elastic_net": "squared(A*x, y) + lam*norm1(x) + sum_squares(x)",
    "nnls": "squared(A*x, y) s.t. x >= 0",
    "logistic": "logistic(A*x, coin)",
    "logistic_ridge": "logistic(A*x, label) + sum_squares(x)",
    "logistic_l1": "logistic(A*x, label) + kappa*norm1(x)",
    "poisson": "poisson_log(A*x, count) + sum_squares(x)",
    "huber": "huber(A*x, y, 1) + sum_squares(x)",
    "svm": "hinge(A*x, label) + sum_squares(x)",
    "quantile": "quantile(A*x, y, 0.3) + norm1(x)",
    "tv": "squared(x, signal) + 3*tv(x)",
    "fused": "squared(A*x, y) + lam*tv(x)",
    "basis_pursuit": "norm1(x) s.t. A*x == exact",
}


SHAPES: dict[str, Callable[[np.random.Generator], Matrix]] = {
    "small": partial(correlated, rows=100, columns=10),
    "tall": partial(correlated, rows=10_000, columns=30),
    "wide": partial(correlated, rows=100, columns=1000),
    "ill": partial(correlated, rows=1000, columns=100, rho=0.999),
    "large": partial(correlated, rows=2500, columns=400),
    "sparse": partial(scattered, rows=4000, columns=600, density=0.01, layout="csc"),
    "sparse_wide": partial(scattered, rows=500, columns=2000, density=0.01, layout="csc"),
}


@dataclass(frozen=True)
class Lap:
    backend: str
    seconds: float
    """Infinite if the backend was cut off or missed the tolerance."""
    predicted: float

    def __str__(self) -> str:
        return f"{self.backend} {1000 * self.seconds:.3g} ({1000 * self.predicted:.3g})".replace("inf", "-")


def draw(shape: str, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    A = SHAPES[shape](rng)
    rows, columns = A.shape
    exact = A @ sparse_vector(rng, columns, max(3, min(rows, columns) // 10))
    scores = exact / exact.std()
    y, label = noisy(rng, 3 * scores), labels(rng, 2 * scores)
    return {
        "A": A,
        "exact": exact,
        "y": y,
        "label": label,
        "coin": labels(rng, scores / 2),
        "count": rng.poisson(np.exp(np.clip(scores, -3, 3))).astype(float),
        "signal": noisy(rng, staircase(rng, rows, rows // 20)),
        "lam": np.abs(A.T @ y).max() / 30,
        "kappa": np.abs(A.T @ label).max() / 60,
    }


def is_meaningful(model: str, data: dict[str, Any]) -> bool:
    """Wide data is separable, and tall equations leave nothing to minimise."""
    rows, columns = data["A"].shape
    return {"logistic": rows > columns, "basis_pursuit": rows < columns}.get(model, True)


def _seconds(build: Callable[[], cl.Problem], backend: str | None, patience: float, clock: str) -> tuple[float, float]:
    """The least time on this clock and on the wall's. Each run has a new form, so that none inherits a cache."""
    times, walls = [inf], [inf]
    while len(times) < 3 or (len(times) <= REPEATS and sum(times[1:]) < REPEAT_SECONDS):
        form, began = build().form, time.monotonic()
        attempt, seconds = timed(partial(solve_form, form, Control(deadline=began + patience), backend), clock)
        walls.append(time.monotonic() - began)
        times.append(seconds if attempt.accurate else inf)
    return min(times), min(walls)


def race(model: str, data: dict[str, Any], clock: str) -> tuple[Lap, list[Lap]]:
    """The dispatcher's lap, and those of the other backends that accept the model, fastest first."""
    build = partial(cl.parse, f"minimize {MODELS[model]}", **{k: v for k, v in data.items() if k in MODELS[model]})
    attempt = solve_form(build().form, Control())
    costs = {name: answer.cost for name, answer in attempt.answers.items() if isinstance(answer, Offer)}
    seconds, wall = _seconds(build, None, inf, clock)
    chosen, others = Lap(attempt.backend, seconds, costs.pop(attempt.backend)), []
    for name in sorted(costs, key=costs.__getitem__):
        is_hopeless = HOPELESS * wall < costs[name] < inf
        seconds, own_wall = (inf, inf) if is_hopeless else _seconds(build, name, CUT_OFF * wall, clock)
        others.append(Lap(name, seconds, costs[name]))
        wall = min(wall, own_wall) if seconds < inf else wall
    return chosen, sorted(others, key=lambda lap: lap.seconds)


def regret(chosen: Lap, others: Sequence[Lap]) -> float:
    """The dispatched time over the best."""
    return chosen.seconds / min(lap.seconds for lap in (chosen, *others))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dispatch", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"all by default: {', '.join(MODELS)}")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    options = parser.parse_args(arguments)
    check_names(parser, "model", options.models, MODELS)

    print("| model | shape | ratio | dispatched: ms (predicted) | others, forced |\n| --- | --- | --- | --- | --- |")
    instances, passed = {shape: draw(shape, options.seed) for shape in options.shapes}, True
    with threadpool_limits(1):
        for model in options.models or MODELS:
            for shape, data in instances.items():
                if is_meaningful(model, data):
                    chosen, others = race(model, data, options.clock)
                    ratio = regret(chosen, others)
                    passed &= ratio <= BAR
                    verdict = f"{ratio:.2f}" + ("" if ratio <= BAR else " MISSED")
                    print(f"| {model} | {shape} | {verdict} | {chosen} | {', '.join(map(str, others))} |", flush=True)
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(main())
