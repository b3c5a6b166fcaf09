import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor

import cvxlite as cl
from cvxlite.dispatch import solve_form
from cvxlite.form.form import Form
from cvxlite.solvers.composite import Outcome
from cvxlite.solvers.control import Control
from cvxlite.solvers.newton.first_order import METHODS
from tests.smooth.models import smooth_model


def raw(problem, backend, start=None, **options):
    attempt = solve_form(Form.of(problem), Control(options=options), backend, start, polish=False)
    assert attempt.backend == backend and attempt.accurate
    return attempt


def assert_agrees_with_barrier(problem, backend, **options):
    expected = raw(problem, "barrier").accuracy.objective
    assert raw(problem, backend, **options).accuracy.objective == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(("backend", "equalities"), [("newton", False), ("newton", True), ("gradient", False)])
def test_agreement_with_barrier(backend, equalities):
    for seed in range(56):
        assert_agrees_with_barrier(smooth_model(seed, equalities), backend)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_agrees_with_barrier(method):
    for seed in range(16):
        assert_agrees_with_barrier(smooth_model(seed, size=2), "gradient", method=method)


@pytest.mark.parametrize("backend", ["newton", "gradient"])
def test_a_warm_start_at_the_solution_needs_no_step(backend):
    problem = smooth_model(0)
    start = solve_form(Form.of(problem), Control(), "barrier").solution
    assert raw(problem, backend, start).solution.iterations == 0


def test_a_warm_start_moves_onto_changed_equalities():
    text = "var x[3]\nminimize sum(exp(x)) s.t. sum(x) == t"
    first, second = (cl.parse(text, t=t).form.composite for t in (3.0, 6.0))
    assert raw(second, "newton", raw(first, "newton").solution).solution.x == pytest.approx([2, 2, 2])


@pytest.mark.parametrize("begin", [1.0, -7.3, 1e6])
def test_damping_breaks_the_cycle_of_the_pure_method(begin):
    text = "var x[]\nminimize (2/3)*abs(x - a)^1.5"
    start = raw(cl.parse(text, a=begin).form.composite, "newton").solution
    assert raw(cl.parse(text, a=0.0).form.composite, "newton", start).solution.x == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("backend", ["newton", "gradient"])
def test_poisson_regression_in_wild_units_matches_scikit_learn(backend):
    rng = np.random.default_rng(0)
    X, units = rng.normal(size=(300, 4)), np.array([1e-8, 1.0, 1e4, 1e8])
    y = rng.poisson(np.exp(1 + X @ [0.5, -0.3, 0.2, 0]))
    result = cl.parse("var b0, b[4]\nminimize poisson_log(b0 + X*b, y)", X=X * units, y=y).solve(backend=backend)
    expected = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert result.status == "optimal"
    np.testing.assert_allclose(result["b"] * units, expected.coef_, atol=1e-7)


def test_tall_data_with_a_column_that_samples_miss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120_000, 24))
    y = np.sign(X[:, 1] + rng.logistic(size=len(X)))
    X[:, 0] = 0
    X[np.r_[np.flatnonzero(y > 0)[:3], np.flatnonzero(y < 0)[0]], 0] = 1
    expected = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-13).fit(X, y)
    problem = cl.parse("var b[24]\nminimize logistic(X*b, y)", X=X, y=y).form.composite
    np.testing.assert_allclose(raw(problem, "newton").solution.x, expected.coef_[0], atol=1e-6)


@pytest.mark.parametrize("overlap", [False, True])
def test_separation_ends_the_run_promptly(overlap):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = np.sign(X[:, 1] + overlap * rng.logistic(size=200))
    X[:, 0] = (y > 0) & (np.arange(200) < 10)
    form = cl.parse("var b[3]\nminimize logistic(X*b, y)", X=X, y=y).form
    solution = solve_form(form, Control(), "newton").solution
    assert solution.outcome is Outcome.STALLED and solution.iterations <= 25 and solution.details["diverged"]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("var x[2]\nminimize sum(exp(x)) + norm1(x)", {"backend": "newton"}, "norm1"),
        ("var x[2]\nminimize sum(exp(x)) s.t. sum(x) == 0", {"backend": "gradient"}, "is a constraint"),
        ("var x[2]\nminimize sum(exp(x) - x)", {"backend": "gradient", "method": "bfg"}, "Did you mean bfgs"),
        ("var x[9000]\nminimize sum(exp(x) - x)", {"backend": "gradient", "method": "bfgs"}, "use lbfgs"),
    ],
)
def test_refusals_say_why(text, options, words):
    with pytest.raises(cl.Error, match=words):
        cl.parse(text).solve(**options)


@pytest.mark.parametrize("backend", ["newton", "barrier"])
def test_a_slope_without_curvature_is_not_followed_out_of_range(backend):
    X = np.random.default_rng(0).normal(size=(9, 2))
    form = cl.parse("var b0, b[2]\nminimize log_sum_exp(b0 + X*b) + sum_squares(b)", X=X).form
    attempt = solve_form(form, Control(), backend)
    assert not attempt.accurate and attempt.solution.details["diverged"]


@pytest.mark.parametrize("backend", ["newton", "barrier"])
def test_a_robust_loss_on_huge_residuals_tends_to_the_median_fit(backend):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 6)), rng.standard_t(2, 300)
    text = "def soft(r) = sqrt(1 + r^2) - 1\nvar b[6]\nminimize sum(soft(X*b - y))"
    solution = raw(cl.parse(text, X=X, y=1e5 * y).form.composite, backend).solution
    expected = QuantileRegressor(alpha=0, fit_intercept=False).fit(X, y).coef_
    assert solution.iterations <= 100
    np.testing.assert_allclose(solution.x / 1e5, expected, atol=1e-3)


@pytest.mark.parametrize("noise", [1.0, 1e5])
@pytest.mark.parametrize("ridge", [0.0, 0.5])
def test_a_robust_fit_is_found_whether_most_rows_curve_or_hardly_any(noise, ridge):
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(3000, 100)), rng.normal(size=100)
    # Mirrored rows have opposite slopes, so the others' pull is all that the ridge must balance.
    inner = np.linalg.lstsq(A[:200].T, -2 * ridge * x)[0]
    far = noise * rng.standard_t(2, 2800)
    A, residuals = np.vstack([A, A[200:]]), np.concatenate([inner, far, -far * np.where(abs(far) > 1, 2, 1)])
    text = "minimize huber(A*x, y, 1) + ridge*sum_squares(x)"
    attempt = raw(cl.parse(text, A=A, y=A @ x - residuals, ridge=ridge).form.composite, "newton")
    np.testing.assert_allclose(attempt.solution.x, x, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_ridge_that_large_columns_hardly_feel_still_ends_a_separable_fit(seed):
    rng = np.random.default_rng(seed)
    A, y = rng.normal(size=(60, 300)) * 10 ** rng.uniform(-8, 8, 300), rng.choice([-1.0, 1.0], 60)
    text = "var x[cols(A)], b[]; minimize logistic(A*x + b, y) + sum_squares(x)/2"
    x = raw(cl.parse(text, A=A, y=y).form.composite, "newton").solution.x
    pulls = y * expit(-y * (A @ x[:-1] + x[-1]))
    assert np.all(np.abs(x[:-1] - pulls @ A) <= 1e-7 * (np.abs(pulls) @ np.abs(A)))
    assert abs(pulls.sum()) <= 1e-7 * np.abs(pulls).sum()
