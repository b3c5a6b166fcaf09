"""Finding a hyperplane that separates labelled points."""

from collections.abc import Callable

import numpy as np

from cvxlite.solvers.arrays import Array

from ..floors import passes
from ..row import Data, Peer, Row

WIDTH = 0.01


def separable_points(rng: np.random.Generator, size: Callable[[int], int]) -> Data:
    """Normal points, less those within an angle of `WIDTH` of the hyperplane that labels them."""
    count, dim = size(100_000), size(100)
    normal = rng.standard_normal(dim)
    points = rng.standard_normal((2 * count, dim))
    cosines = points @ normal / (np.linalg.norm(points, axis=1) * np.linalg.norm(normal))
    kept = np.flatnonzero(np.abs(cosines) >= WIDTH)[:count]
    return Data(X=points[kept], y=np.sign(cosines[kept]))


def mistakes(data: Data, x: Array) -> float:
    return float(np.count_nonzero(~(data.y * (data.X @ x) > 0)))


def highs(method: str) -> Callable[[Data, float], Array]:
    def solve(data, tolerance):
        from scipy.optimize import linprog

        # A linear program has no strict inequalities, but on a cone > 0 and ≥ 1 ask for the same.
        rows, (count, dim) = -data.y[:, None] * data.X, data.X.shape
        options = {"primal_feasibility_tolerance": tolerance}
        return linprog(np.zeros(dim), rows, -np.ones(count), bounds=(None, None), method=method, options=options).x

    return solve


ROWS = (
    Row(
        name="separator",
        model="var x[cols(X)]\nfind x\nsubject to y .* (X*x) > 0",
        data=separable_points,
        # Errors are relative to the best objective, which therefore must not be zero.
        objective=lambda data, x: 1 + mistakes(data, x),
        violation=mistakes,
        peers=(
            Peer("HiGHS simplex", ("scipy",), highs("highs-ds"), (1e-3,)),
            Peer("HiGHS interior point", ("scipy",), highs("highs-ipm"), (1e-3,)),
        ),
        bar=10,
        floor=(passes("X"),),
        is_varied=False,
    ),
)
