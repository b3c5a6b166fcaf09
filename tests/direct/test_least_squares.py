"""Least squares against exact arithmetic, the pseudoinverse and the interior point."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
import sympy
from scipy.sparse.linalg import lsmr, spsolve

import cvxlite as cl
from cvxlite.dispatch import solve_form
from cvxlite.form.form import Form
from cvxlite.solvers.affine import Affine
from cvxlite.solvers.composite import Outcome
from cvxlite.solvers.control import Control
from cvxlite.solvers.functions import Piecewise, Quadratic
from tests.cd.models import composite, correlated, stored


def by_direct(problem):
    attempt = solve_form(Form.of(problem), Control(), "direct", polish=False)
    assert attempt.backend == "direct"
    return attempt


def problem_of(X, y, ridge=0.0, equalities=None, cost=None):
    b = Affine.variable(0, X.shape[1])
    parts = [(Piecewise.square(len(y)), b.transformed(X) - y)]
    if ridge:
        parts.append((Piecewise.square(b.rows, ridge), b))
    if equalities:
        parts.append((Piecewise.zero(len(equalities[1])), b.transformed(equalities[0]) - equalities[1]))
    return composite(b.rows, parts, cost)


def fit(*arguments, **keywords):
    attempt = by_direct(problem_of(*arguments, **keywords))
    assert attempt.accurate
    return attempt.solution.x


def exactly(X, y):
    matrix, response = (sympy.Matrix(np.vectorize(Fraction)(part).tolist()) for part in (X, y))
    return np.array((matrix.T * matrix).LUsolve(matrix.T * response), dtype=float).ravel()


def seeded(seed):
    rng = np.random.default_rng(seed)
    n, p = [(50, 8), (20, 60), (120, 40)][seed % 3]
    b, intercept = Affine.variable(0, p), Affine.variable(p, 1)
    u = b.transformed(stored(rng, correlated(rng, n, p), seed % 4)) + intercept.repeated(n)
    parts = [(Piecewise.square(n, rng.uniform(0.5, 2, n)), rng.standard_normal(n) - u)]
    if n < p or seed % 2:
        parts.append((Piecewise.square(p, rng.uniform(0.1, 3)), b - rng.standard_normal(p)))
    if seed % 5 < 2:
        parts.append((Piecewise.zero(3), b.transformed(rng.standard_normal((3, p))) - 1.0))
    if seed % 7 < 2:
        root = rng.standard_normal((4, p))
        parts.append((Quadratic(root.T @ root), b))
    return composite(p + 1, parts, rng.standard_normal(p + 1))


@pytest.mark.parametrize("seed", range(50))
def test_agrees_with_barrier(seed):
    problem = seeded(seed)
    attempt, reference = by_direct(problem), solve_form(Form.of(problem), Control(), "barrier")
    assert attempt.accurate and reference.accurate
    assert attempt.accuracy.objective == pytest.approx(reference.accuracy.objective, rel=1e-7)


@pytest.mark.parametrize("degree", [3, 7, 10])
def test_polynomial_fits_match_exact_arithmetic(degree):
    t = np.linspace(-9, -3, 30)
    X, y = t[:, None] ** np.arange(degree + 1), np.cos(2 * t)
    assert fit(X, y) == pytest.approx(exactly(X, y), rel=1e-6)


def test_units_and_near_collinearity_are_not_rank_deficiency():
    rng = np.random.default_rng(0)
    X, y = rng.integers(-9, 9, (30, 4)).astype(float), rng.standard_normal(30)
    X[:, 1] = X[:, 0] + 2.0**-30 * X[:, 1]
    X[:, 2] *= 1e-12
    assert fit(X, y) == pytest.approx(exactly(X, y), rel=1e-5)


@pytest.mark.parametrize(("n", "p", "rank"), [(40, 8, 7), (200, 60, 20), (15, 50, 15), (15, 50, 9), (5, 3, 0)])
def test_rank_deficiency_gives_the_moore_penrose_solution(n, p, rank):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p)) * 10 ** rng.uniform(-1, 1, p)
    y = rng.standard_normal(n)
    assert fit(X, y) == pytest.approx(np.linalg.pinv(X, rtol=1e-10) @ y, abs=1e-10)


def test_the_least_norm_is_in_the_users_units_whatever_the_other_columns():
    rng = np.random.default_rng(0)
    a, c = rng.standard_normal((2, 30))
    x = fit(np.column_stack([a, 1e-12 * c, 2 * a]), 5 * a + 3 * c)
    assert x == pytest.approx([1, 3e12, 2], rel=1e-9)


def test_a_vanishing_ridge_on_wide_data_tends_to_the_pseudoinverse():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((20, 300)), rng.standard_normal(20)
    assert fit(X, y, ridge=1e-14) == pytest.approx(np.linalg.pinv(X) @ y, abs=1e-12)


def test_redundant_equalities_hold_and_contradictory_ones_are_proved_so():
    rows = np.array([[1.0, 1, 0], [0, 1, 1], [1, 2, 1]])
    assert fit(np.eye(3), np.zeros(3), equalities=(rows, np.array([3.0, 3, 6]))) == pytest.approx([1, 2, 1])
    targets = np.array([3.0, 3, 7])
    solution = by_direct(problem_of(np.eye(3), np.zeros(3), equalities=(rows, targets))).solution
    assert solution.outcome is Outcome.INFEASIBLE
    assert solution.z[1] @ rows == pytest.approx(0, abs=1e-12) and -targets @ solution.z[1] > 0


def test_a_cost_along_a_flat_direction_is_a_ray():
    solution = by_direct(problem_of(np.ones((3, 2)), np.arange(3.0), cost=np.array([1.0, 0]))).solution
    assert solution.outcome is Outcome.RAY
    assert solution.x / abs(solution.x[0]) == pytest.approx([-1, 1])


@pytest.mark.parametrize(("n", "p", "per_row"), [(6000, 2000, 10), (6000, 2000, 2), (1600, 5000, 10)])
def test_large_sparse_problems_match_lsmr(n, p, per_row):
    rng = np.random.default_rng(0)
    X = sp.random_array((n, p), density=per_row / p, format="csr", rng=rng, data_sampler=rng.standard_normal)
    y = rng.standard_normal(n)
    assert fit(X, y) == pytest.approx(lsmr(X, y, atol=1e-14, btol=1e-14, maxiter=10**4)[0], abs=1e-5)
    assert fit(X, y, ridge=1.0) == pytest.approx(lsmr(X, y, 1.0, 1e-14, 1e-14)[0], abs=1e-8)


def test_the_hodrick_prescott_filter_with_a_constraint():
    y = np.random.default_rng(0).standard_normal(5000).cumsum()
    D = sp.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(4998, 5000))
    trend = spsolve(sp.csc_array(sp.eye_array(5000) + 1600 * D.T @ D), y)
    text = "minimize sum_squares(f - y) + 1600*sum_squares(D*f) subject to sum(f) == 0"
    result = cl.parse(text, y=y, D=D).solve(backend="direct", polish=False)
    assert (result.backend, result.status) == ("direct", "optimal")
    assert result["f"] == pytest.approx(trend - trend.mean(), abs=1e-7)


def test_other_terms_are_refused_by_name():
    with pytest.raises(cl.Error, match=r"norm1\(b\) is not a square"):
        cl.parse("minimize squared(X*b, y) + norm1(b)", X=np.ones((3, 2)), y=np.ones(3)).solve(backend="direct")


def test_a_variable_that_one_row_fixes_is_exact():
    rng = np.random.default_rng(0)
    A, y, dropped = rng.standard_normal((30, 5)), rng.standard_normal(30), np.array([0.0, 1, 3, 0, 1])
    result = cl.parse("minimize squared(A*x, y) s.t. dropped .* x == 0", A=A, y=y, dropped=dropped).solve("direct")
    assert not result["x"][dropped != 0].any()
    assert result["x"][dropped == 0] == pytest.approx(np.linalg.lstsq(A[:, dropped == 0], y)[0])


@pytest.mark.parametrize("sharpness", [0.1, 0.03, 0.01, 0.001])
def test_kernel_ridge_with_a_numerically_singular_kernel(sharpness):
    rng = np.random.default_rng(0)
    points, y = rng.standard_normal((100, 3)), rng.standard_normal(100)
    K = np.exp(-sharpness * ((points[:, None] - points) ** 2).sum(axis=2))
    result = cl.parse("minimize squared(K*a, y) + quad_form(a, K)", K=K, y=y).solve()
    assert result.status == "optimal"
    assert K @ result["a"] == pytest.approx(K @ np.linalg.solve(K + 2 * np.eye(100), y), abs=1e-5)


@pytest.mark.parametrize("twist", ["none", "ridge", "repeated row", "contradiction", "empty row"])
def test_wide_sparse_data_gives_the_least_norm(twist):
    rng = np.random.default_rng(5)
    A = sp.random_array((600, 2000), density=0.005, rng=rng, data_sampler=rng.standard_normal).toarray()
    y, ridge = rng.standard_normal(600), 3.0 * (twist == "ridge")
    if twist in ("repeated row", "contradiction"):
        A[1], y[1] = A[0], y[0] + (twist == "contradiction")
    A[2] *= twist != "empty row"
    problem = cl.parse("minimize squared(A*x, y) + r*sum_squares(x)/2", A=sp.csr_array(A), y=y, r=ridge)
    solution = by_direct(problem.form.composite).solution
    expected = A.T @ np.linalg.pinv(A @ A.T + ridge * np.eye(600), rcond=1e-10, hermitian=True) @ y
    assert solution.x == pytest.approx(expected, abs=1e-8)
    assert ("gradients" in solution.details["factorisation"]) == (twist not in ("contradiction", "empty row"))
