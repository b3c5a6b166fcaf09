import json

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, lasso_path

import cvxlite as cl
from tests.analysis.samples import N, P, X, model, signs, weights, y

GRADIENT = X.T @ (y - y.mean())
GROUPS = np.array([0, 0, 1, 1, 1, 2])
FACTORS = np.linspace(2, 0.5, P)


@pytest.mark.parametrize(
    ("objective", "largest"),
    [
        ("squared(c + X*b, y) + lam*norm1(b)", abs(GRADIENT).max()),
        ("sum_squares(y - c - X*b) + lam*norm1(b)", 2 * abs(GRADIENT).max()),
        ("squared(c + X*b, y)/rows(X) + lam*norm1(v .* b)", abs(GRADIENT / FACTORS).max() / N),
        ("squared(c + X*b, y) + lam*(norm1(b)/4 + sum_squares(b))", 4 * abs(GRADIENT).max()),
        (
            "squared(c + X*b, y, weights=w) + lam*norm1(b)",
            abs(X.T @ (weights * (y - np.average(y, weights=weights)))).max(),
        ),
        ("logistic(c + X*b, s) + lam*norm1(b)", abs(X.T @ (signs - signs.mean())).max() / 2),
        ("squared(c + X*b, y) + lam*group_norm(b, g)", np.sqrt(np.bincount(GROUPS, GRADIENT**2)).max()),
        ("squared(c + X*b, y) + lam*norm1(b) s.t. sum(b) == 0", np.ptp(GRADIENT) / 2),
        ("squared(c + X*b, y) + lam*norm1(b) s.t. b >= 0", GRADIENT.max()),
        ("squared(c + X*b, y) + lam*norm1(b) s.t. b <= 0", -GRADIENT.min()),
        ("squared(c + X*b, y) + lam*v'abs(b)", abs(GRADIENT / FACTORS).max()),
        ("squared(c + X*b, y) + lam*sum(b) s.t. b >= 0", GRADIENT.max()),
        ("squared(c + X*b, y) + lam*norm_inf(b)", abs(GRADIENT).sum()),
        ("absolute(c + X*b, y) + lam*norm1(b)", abs(X.T @ np.sign(y - np.median(y))).max()),
    ],
)
def test_the_grid_starts_at_lambda_max(objective, largest):
    path = model(objective, g=GROUPS, v=FACTORS).path("lam", count=20)
    assert path.values[0] == pytest.approx(largest, rel=1e-6)
    assert not path[0]["b"].any() or "norm_inf" in objective
    assert abs(path[0]["b"]).max() < 1e-12 < abs(path[1]["b"]).max()
    assert {result.status for result in path} == {"optimal"}


@pytest.mark.parametrize(
    "rest",
    [
        "lam*tv(b) s.t. X[:3]*b >= 0",
        "lam*norm1(b) s.t. sum(b) == 1",
        "lam*(norm1(b) + tv(b))",
        "lam*(norm1(b) + group_norm(b, g))",
        "lam*norm1(b) + 20*group_norm(b, g)",
    ],
)
def test_nothing_moves_above_lambda_max_and_something_does_below(rest):
    problem = model(f"squared(c + X*b, y) + {rest}", g=GROUPS)
    largest = problem.path("lam", count=1).values[0]
    above, at, below = problem.path("lam", [3 * largest, largest, 0.999 * largest]).stack("b")
    assert_allclose(at, above, atol=1e-6)
    assert abs(below - at).max() > 1e-5


def test_lambda_max_of_a_smoother():
    path = cl.parse("minimize squared(f, y) + lam*tv(f)", y=y, lam=1).path("lam")
    assert len(path) == 100
    assert path.values[0] == pytest.approx(abs(np.cumsum(y - y.mean())).max())
    assert_allclose(path[0]["f"], y.mean())


def test_the_grid_of_a_ridge_runs_from_nearly_zero_to_nearly_least_squares():
    path = model("squared(c + X*b, y) + lam*sum_squares(b)").path("lam")
    plain = np.linalg.lstsq(np.column_stack([X, np.ones(N)]), y)[0][:P]
    assert np.linalg.norm(path[0]["b"]) < 0.05 * np.linalg.norm(plain)
    assert_allclose(path[-1]["b"], plain, atol=1e-3)


def test_the_grid_of_a_quantile_stays_in_its_range():
    values = model("quantile(c + X*b, y, q)", q=0.5).path("q", count=12).values
    assert len(values) >= 3 and 0 < values.min() < values.max() <= 1


@pytest.mark.parametrize("storage", [np.asarray, sp.csc_array])
def test_a_wide_lasso_path_matches_scikit_learn(storage):
    rng = np.random.default_rng(1)
    A = rng.normal(size=(40, 300))
    target = A[:, :5].sum(axis=1) + rng.normal(size=40)
    x, lam = cl.Variable(300, name="x"), cl.Parameter(1.0, name="lam")
    path = cl.minimize(cl.squared(storage(A) @ x, target) + lam * cl.norm1(x)).path(lam, count=30)
    expected = lasso_path(A, target, alphas=path.values / 40, tol=1e-13, max_iter=10**6)[1].T
    assert_allclose(path.stack(x), expected, atol=1e-7)
    assert max(result.gap for result in path) <= 1e-8
    assert cl.verify(path[17].problem, path[17].to_dict())


@pytest.mark.parametrize("twist", ["duplicates", "units", "indicators"])
def test_awkward_lassos_are_optimal_down_to_interpolation(twist):
    rng = np.random.default_rng(4)
    A, target = rng.normal(size=(20, 200)), rng.normal(size=20)
    A = {
        "duplicates": np.hstack([A, -A]),
        "units": A * 10 ** rng.uniform(-5, 5, 200),
        "indicators": 1.0 * (A > 1),
    }[twist]
    path = model("squared(c + X*b, y) + lam*norm1(b)", X=A, y=target).path("lam", count=12, depth=1e-4)
    for lam, result in zip(path.values, path, strict=True):
        residual, b = target - result.predict(), result["b"]
        pulls = (A - A.mean(axis=0)).T @ residual
        excess = np.where(b != 0, abs(pulls - lam * np.sign(b)), abs(pulls) - lam)
        assert np.all(excess <= 1e-7 * (abs(A).T @ abs(residual) + lam))


def test_the_general_method_takes_over_where_a_gram_matrix_is_too_inexact():
    rng = np.random.default_rng(4)
    A, target = rng.normal(size=(20, 200)), rng.normal(size=20)
    near, far = (
        model("squared(c + X*b, y) + lam*norm1(b)", X=A + shift, y=target).path("lam", count=12, depth=1e-4)
        for shift in (0, 1e4)
    )
    assert_allclose(far.objectives, near.objectives, rtol=1e-8)
    assert_allclose(far.stack("b"), near.stack("b"), atol=1e-4)


def test_a_weight_that_is_not_proportional_to_the_parameter():
    path = model("squared(c + X*b, y) + maximum(lam, 0.4)*norm1(b)").path("lam", [2, 1, 0.5, 0.4, 0.01])
    assert_allclose(path[-1]["b"], path[-2]["b"])


def test_a_logistic_path_matches_cvxpy():
    path = cl.parse("minimize logistic(X*b, s) + lam*norm1(b)", X=X, s=signs, lam=1).path("lam", [1, 8, 3])
    for lam, result in zip([1, 8, 3], path, strict=True):
        b = cp.Variable(P)
        objective = cp.sum(cp.logistic(-cp.multiply(signs, X @ b))) + lam * cp.norm1(b)
        cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
        assert_allclose(result["b"], b.value, atol=1e-5)


def test_a_sum_to_zero_path_matches_cvxpy():
    path = model("squared(c + X*b, y) + lam*norm1(b) s.t. sum(b) == 0").path("lam", [30, 3, 0])
    for lam, result in zip(path.values, path, strict=True):
        b, c = cp.Variable(P), cp.Variable()
        best = cp.Problem(cp.Minimize(cp.sum_squares(c + X @ b - y) / 2 + lam * cp.norm1(b)), [cp.sum(b) == 0]).solve()
        assert result.objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("embedded", [False, True])
def test_later_edits_of_the_data_reach_no_result(embedded):
    rng = np.random.default_rng(2)
    A, target = rng.normal(size=(3000, 100)), rng.normal(size=3000)
    x = cl.Variable(100, name="x")
    problem = (
        cl.minimize(cl.squared(A @ x, target) + cl.Parameter(1, "lam") * cl.norm1(x))
        if embedded
        else cl.parse("let r = y - A*x\nminimize sum_squares(r)/2 + lam*norm1(x)", A=A, y=target, lam=1)
    )
    path, original = problem.path("lam", [10.0, 1.0]), A.copy()
    A[:] = A[:, :1]
    assert path[1].certificate.unique.verdict == "yes"
    assert_allclose(path[1].predict(), original @ path[1]["x"])
    with pytest.raises(cl.Error, match="changed in place"):
        problem.path("lam")


def test_values_without_a_solution_keep_their_place():
    path = cl.parse("minimize x^2 s.t. x >= 1, x <= t", t=2).path("t", [0, 3])
    assert [result.status for result in path] == ["infeasible", "optimal"]
    assert_allclose(path.to_frame()["x"], [np.nan, 1])
    assert json.loads(json.dumps(path.to_dict(), allow_nan=False))["values"] == [0, 3]


def test_a_parameter_that_sets_the_structure():
    path = cl.parse("var f[len(y)]\nminimize squared(f, y) + 1e6*norm1(diff(f, k))", y=y, k=1).path("k", [1, 2])
    assert_allclose(path[1]["f"], np.polyval(np.polyfit(np.arange(N), y, 1), np.arange(N)), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("lamb",), "Did you mean lam"),
        (("X",), "runs over a scalar"),
        (("lam", []), "non-empty"),
        (("lam", [1, np.nan]), "finite"),
        (("lam", 3), "list of numbers"),
        (("lam", [-1]), "convex"),
    ],
)
def test_bad_calls(arguments, message):
    with pytest.raises(cl.Error, match=message):
        model("squared(c + X*b, y) + lam*norm1(b)").path(*arguments)


@pytest.mark.parametrize("shape", [(40, 300), (90, 30)])
@pytest.mark.parametrize("follows", [True, False])
def test_an_elastic_net_path_matches_scikit_learn(shape, follows):
    rng = np.random.default_rng(2)
    A = rng.normal(size=shape)
    target = 2 + A[:, :5].sum(axis=1) + rng.normal(size=len(A))
    text = f"squared(c + X*b, y) + lam*norm1(b) + {'lam' if follows else '7'}*sum_squares(b)"
    path = model(text, X=A, y=target).path("lam", count=14, depth=0.01)
    for lam, result in zip(path.values, path, strict=True):
        total = lam + 2 * (lam if follows else 7)
        expected = ElasticNet(total / len(A), l1_ratio=lam / total, tol=1e-13, max_iter=10**6).fit(A, target)
        assert_allclose(result["b"], expected.coef_, atol=1e-8)
        assert result.objective == pytest.approx(result.problem.solve().objective, rel=1e-10)
    assert "active sets" in path[9].finding.attempt.reason
    assert cl.verify(path[9].problem, path[9].to_dict())
