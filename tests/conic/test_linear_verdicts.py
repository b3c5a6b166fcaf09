import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl
from cvxlite.solvers.compiled import interpreting_small_work
from cvxlite.solvers.conic.products import Products
from cvxlite.solvers.conic.propagation import propagated_conflict
from cvxlite.solvers.conic.standard import Conic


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


def conic_form(matrix, b, equalities):
    matrix, b = sp.csr_array(np.array(matrix, float)), np.array(b, float)
    size = matrix.shape[1]
    return Conic(sp.csr_array((size, size)), np.zeros(size), matrix, b, equalities, len(b) - equalities, ())


def test_bounds_that_cross_give_a_farkas_vector():
    # y = 2x, x ≥ 1, w ≥ y + 1 and w ≤ 2.5, among which x ≤ 9 plays no part.
    rows = [[2, -1, 0], [-1, 0, 0], [0, 1, -1], [0, 0, 1], [1, 0, 0]]
    assert propagated_conflict(conic_form(rows, [0, -1, -1, 2.5, 9], 1)).z == pytest.approx([0.5, 1, 0.5, 0.5, 0])
    assert propagated_conflict(conic_form(rows, [0, -1, -1, 3, 9], 1)) is None


def test_propagation_never_refutes_a_system_with_a_solution():
    rng = np.random.default_rng(0)
    for _ in range(100):
        rows = np.vstack([rng.integers(-2, 3, (8, 6)) * (rng.random((8, 6)) < 0.4), np.eye(6), -np.eye(6)])
        slack = rng.integers(0, 2, 20) * (np.arange(20) >= 3)
        assert propagated_conflict(conic_form(rows, rows @ rng.normal(size=6) + slack, 3)) is None


@pytest.mark.parametrize("seed", range(3))
def test_a_degenerate_linear_program_ends_exactly_on_its_face(seed):
    rng = np.random.default_rng(seed)
    matrix = sp.random_array((40, 90), density=0.1, rng=rng, format="csr")
    best = rng.random(90) * (np.arange(90) < 25)
    cost = matrix.T @ rng.normal(size=40) + (0.1 + rng.random(90)) * (best == 0)
    result = cl.parse("minimize c'x s.t. A*x == b, x >= 0", A=matrix, b=matrix @ best, c=cost).solve()
    assert result.objective == pytest.approx(cost @ best, rel=1e-13)
    assert not result["x"][25:].any()
    assert result.certificate.strictly_convex.verdict == "no"


@pytest.mark.parametrize(("floor", "status"), [(1, "optimal"), (9, "infeasible")])
def test_the_kernels_agree_as_plain_python(floor, status):
    text = "var x[3]; maximize [3, 2, 1]'x s.t. sum(x) == 4, x[0] - 2*x[1] <= 1, x >= 0, x[2] >= floor"
    with interpreting_small_work():
        result = cl.parse(text, floor=floor).solve(backend="barrier")
    assert result.status == status
    assert status != "optimal" or result["x"] == pytest.approx([7 / 3, 2 / 3, 1])
