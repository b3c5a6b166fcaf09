import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.svm import SVC, SVR, LinearSVC

import cvxlite as cl
from cvxlite.solvers import definite
from tests.dual.models import assert_agrees_with_barrier, machine, observations, rbf, solve

SVM = "var b0, b[cols(X)]\nminimize hinge(b0 + X*b, y) + lam*sum_squares(b)"


@pytest.mark.parametrize("seed", range(50))
def test_agrees_with_barrier(seed):
    assert_agrees_with_barrier("dual_cd", *machine(seed))


@pytest.mark.parametrize(
    "model",
    [
        "hinge(b0 + X*b, y) + sum_squares(b) + b0^2",
        "hinge(b0 + X*b, y) + sum_squares(b[2:])",
        "hinge(b0 + X*b, y) + absolute(X[:20, :]*b, y[:20]) + sum_squares(b - 1) + sum(b) + b0",
        "huber(b0 + X*b, y, 0.3) + sum_squares(b) s.t. b >= 0",
    ],
)
def test_mixed_losses_and_ridges(model):
    X, _, y = observations(np.random.default_rng(0), 200, 6)
    assert_agrees_with_barrier("dual_cd", f"var b0, b[6]\nminimize {model}", {"X": X, "y": y})


@pytest.mark.parametrize("loss", ["hinge(b0 + X*b, labels)", "eps_insensitive(b0 + X*b, y, 0.2)"])
def test_a_long_search_on_changing_working_sets(loss):
    X, y, labels = observations(np.random.default_rng(3), 3000, 8)
    data = {"X": X.round(), **({"labels": labels} if "labels" in loss else {"y": y.round()})}
    assert_agrees_with_barrier("dual_cd", f"var b0, b[8]\nminimize {loss} + 0.01*sum_squares(b)", data)


@pytest.mark.parametrize(
    ("loss", "shape", "lam", "backend"),
    [
        ("huber(X*b, y, 1)", (2000, 300), 1, "newton"),
        ("squared_hinge(X*b, y)", (2000, 300), 1, "newton"),
        ("huber(X*b, y, 1)", (100, 1000), 1, "dual_cd"),
        ("hinge(X*b, y)", (2000, 100), 100, "dual_cd"),
        ("hinge(X*b, y)", (2000, 100), 0.01, "barrier"),
    ],
)
def test_the_shape_and_the_ridge_decide_the_backend(loss, shape, lam, backend):
    rng = np.random.default_rng(4)
    X, y = rng.normal(size=shape), rng.choice([-1.0, 1.0], shape[0])
    assert cl.parse(f"minimize {loss} + {lam}*sum_squares(b)", X=X, y=y).solve().backend == backend


def test_hard_margin_between_two_points():
    text = "var b0, b[2]\nminimize sum_squares(b) s.t. y .* (b0 + X*b) >= 1"
    result = solve(text, X=np.array([[3.0, 1], [1, 1], [5, 0]]), y=np.array([1.0, -1, 1]))
    np.testing.assert_allclose([result["b0"], *result["b"]], [-2, 1, 0], atol=1e-12)


def test_inseparable_hard_margin_is_not_called_optimal():
    text = "var b0, b[1]\nminimize sum_squares(b) s.t. y .* (b0 + X*b) >= 1"
    problem = cl.parse(text, X=np.array([[0.0], [1], [2]]), y=np.array([1.0, -1, 1]))
    assert problem.solve(backend="dual_cd").status != "optimal"
    assert problem.solve().status == "infeasible"


def test_kernel_machines_predict_as_scikit_learn():
    X, y, labels = observations(np.random.default_rng(1), 200, 3)
    K = rbf(X)
    text = "var b0, a[rows(K)]\nminimize {} + 0.25*quad_form(a, K)"
    classifier = solve(text.format("hinge(b0 + K*a, y)"), K=K, y=labels)
    expected = SVC(C=2, kernel="precomputed", tol=1e-9).fit(K, labels)
    np.testing.assert_allclose(classifier["b0"] + K @ classifier["a"], expected.decision_function(K), atol=1e-4)
    assert set(np.flatnonzero(classifier["a"])) == set(expected.support_)
    regressor = solve(text.format("eps_insensitive(b0 + K*a, y, 0.1)"), K=K, y=y)
    expected = SVR(C=2, kernel="precomputed", epsilon=0.1, tol=1e-9).fit(K, y)
    np.testing.assert_allclose(regressor["b0"] + K @ regressor["a"], expected.predict(K), atol=1e-4)


def test_sweeps_alone_solve_a_model_too_large_to_factor():
    rng = np.random.default_rng(2)
    X = sp.random_array((7000, 12000), density=1e-3, rng=rng, format="csr")
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    y = rng.choice([-1.0, 1.0], 7000)
    result = solve("var b[cols(X)]\nminimize hinge(X*b, y) + 0.5*sum_squares(b)", X=X, y=y)
    expected = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**5, random_state=0).fit(X, y)
    np.testing.assert_allclose(result["b"], expected.coef_[0], atol=1e-5)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_matter(unit):
    X, _, y = observations(np.random.default_rng(3), 400, 5)
    plain, scaled = solve(SVM, X=X, y=y, lam=1.0), solve(SVM, X=X * unit, y=y, lam=unit**2)
    np.testing.assert_allclose(scaled["b"] * unit, plain["b"], rtol=1e-9)


@pytest.mark.parametrize("lam", [1e-5, 1e5])
def test_uncentred_repeated_rows_under_an_extreme_ridge(lam):
    X, _, y = observations(np.random.default_rng(4), 150, 6)
    X = np.tile((X.round() + 20) * np.logspace(-2, 2, 6), (2, 1))
    assert_agrees_with_barrier("dual_cd", SVM, {"X": X, "y": np.tile(y, 2), "lam": lam})


@pytest.mark.parametrize(
    "objective",
    [
        "hinge(X*b, y) + 5*sum_squares(b)",
        "sum(pos(1 - y .* (X*b))) + 5*norm2(b)^2",
        "5*b'*b + sum(maximum(0, 1 - y .* (X*b)))",
    ],
)
def test_spellings_are_dispatched_here(objective):
    X, _, y = observations(np.random.default_rng(5), 3000, 100)
    assert cl.parse(f"var b[100]\nminimize {objective}", X=X, y=y).solve().backend == "dual_cd"


@pytest.mark.parametrize(
    ("objective", "reason"),
    [
        ("hinge(K*a, y)", "no ridge"),
        ("logistic(K*a, y) + sum_squares(a)", "not piecewise"),
        ("hinge(K*a, y) + quad_form(a, L)", "not a multiple"),
        ("hinge(K*a, y) + sum_squares(a[:2])", "38 variables have no ridge"),
    ],
)
def test_refusals_name_the_cause(objective, reason):
    X, _, y = observations(np.random.default_rng(6), 40, 3)
    other = rbf(X) + np.diag(np.r_[np.zeros(39), 1e-6])
    with pytest.raises(cl.Error, match=reason):
        cl.parse(f"var a[40]\nminimize {objective}", K=rbf(X), L=other, y=y).solve(backend="dual_cd")


@pytest.mark.parametrize("seed", range(3))
def test_pivoting_alone_finishes_a_definite_kernel(seed, monkeypatch):
    monkeypatch.delattr("cvxlite.solvers.dual.svm.solve_working_set")
    X, _, y = observations(np.random.default_rng(seed), 500, 10)
    K = rbf(X)
    result = solve("var b0, a[rows(K)]\nminimize hinge(b0 + K*a, y) + 0.1*quad_form(a, K)", K=K, y=y)
    expected = SVC(C=5, kernel="precomputed", tol=1e-9).fit(K, y)
    np.testing.assert_allclose(result["b0"] + K @ result["a"], expected.decision_function(K), atol=1e-4)


def test_a_kernel_is_factored_once_for_the_whole_certificate(monkeypatch):
    sizes, factors = [], definite._factors
    monkeypatch.setattr(definite, "_factors", lambda part, shift: sizes.append(len(part)) or factors(part, shift))
    X, _, y = observations(np.random.default_rng(7), 150, 10)
    result = solve("var a[rows(K)]\nminimize hinge(K*a, y) + 0.1*quad_form(a, K)", K=rbf(X), y=y)
    assert result.certificate.unique.verdict == "yes"
    assert sizes == [150]


def test_a_sparse_kernel_gives_the_dense_answer():
    X, _, y = observations(np.random.default_rng(8), 120, 1)
    K = np.maximum(1 - 4 * np.abs(X - X.T), 0)
    text = "var b0, a[rows(K)]\nminimize hinge(b0 + K*a, y) + 0.1*quad_form(a, K)"
    sparse = assert_agrees_with_barrier("dual_cd", text, {"K": sp.csr_array(K), "y": y})
    assert sparse.objective == pytest.approx(solve(text, K=K, y=y).objective, rel=1e-8)
