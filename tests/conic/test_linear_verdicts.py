import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl
from cvxlite.solvers.conic.products import Products


def test_products_agree_with_scipy():
    rng = np.random.default_rng(0)
    matrix, x, z = sp.random_array((9, 5), density=0.3, rng=rng, format="csr"), rng.normal(size=5), rng.normal(size=9)
    hessian, q, (s, b) = (matrix.T @ matrix).tocsr(), rng.normal(size=5), rng.normal(size=(2, 9))
    dual, primal, _ = Products(hessian, matrix)(x, s, z, q, b)
    assert dual == pytest.approx(hessian @ x + matrix.T @ z + q)
    assert primal == pytest.approx(matrix @ x + s - b)


@pytest.mark.parametrize(("size", "ratio"), [(12, 10), (45, 1.8)])
def test_a_far_solution_is_not_taken_for_infeasibility(size, ratio):
    text = f"var x[{size}]\nminimize sum(x) s.t. x >= 0, x[0] >= 1, x[1:] >= {ratio} * x[:-1] + 1"
    result = cl.parse(text).solve(backend="barrier")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(np.cumsum(float(ratio) ** np.arange(size)).sum(), rel=1e-6)


def test_a_small_conflict_is_found_among_many_sparse_rows():
    text = "var x[400]\nminimize sum(x)\nsubject to\n x >= 0\n pairs: x[1:] + x[:-1] <= 3\n far: x[7] + x[8] >= 4"
    result = cl.parse(text).solve(backend="barrier")
    assert result.status == "infeasible"
    multipliers = result.certificate.exists.witness["multipliers"]
    assert {label: np.flatnonzero(part).tolist() for label, part in multipliers.items()} == {"pairs": [7], "far": [0]}
