"""cd on models as users write them, against closed forms and other packages."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls
from scipy.special import expit, softmax
from sklearn.linear_model import Lasso

import cvxlite as cl
from tests.cd.models import correlated

LASSO = "minimize squared(X*b, y) + lam*norm1(b)"


def regression(n, p, rho=0.6):
    rng = np.random.default_rng(n + p)
    X = correlated(rng, n, p, rho)
    return X, X[:, :5] @ rng.standard_normal(5) + rng.standard_normal(n)


def solve(text, **data):
    result = cl.parse(text, **data).solve(backend="cd", polish=False)
    assert (result.backend, result.status) == ("cd", "optimal")
    return result


def optimum(objective, constraints=()):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(cp.CLARABEL)


def test_orthogonal_lasso_is_soft_thresholding():
    y = np.array([3.0, -0.5, 1.0, -2.5])
    assert solve(LASSO, X=np.eye(4), y=y, lam=1.0)["b"].tolist() == [2.0, 0.0, 0.0, -1.5]


@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, sp.csr_array, sp.csc_matrix])
def test_lasso_with_an_intercept_matches_scikit_learn(store):
    X, y = regression(80, 400)
    X[np.abs(X) < 1] = 0
    given = store(X.copy())
    result = solve("var b0, b[cols(X)]\nminimize squared(b0 + X*b, y) + lam*norm1(b)", X=given, y=y, lam=4.0)
    reference = Lasso(4 / 80, tol=1e-13, max_iter=10**5).fit(X, y)
    assert result["b"] == pytest.approx(reference.coef_, abs=1e-8)
    assert np.array_equal(result["b"] == 0, reference.coef_ == 0)
    assert np.array_equal(sp.csr_array(given).toarray(), X)


@pytest.mark.parametrize(
    "loss",
    ["squared(X*b, y)", "0.5*sum_squares(y - X*b)", "norm2(X*b - y)^2/2", "sum((y - X*b)^2)/2"],
)
@pytest.mark.parametrize("penalty", ["lam*norm1(b)", "lam*sum(abs(b))"])
def test_every_spelling_of_the_lasso_comes_here(loss, penalty):
    X, y = regression(50, 150)
    assert cl.parse(f"minimize {loss} + {penalty}", X=X, y=y, lam=5.0).solve().backend == "cd"


def test_elastic_net_with_a_support_far_beyond_the_rows():
    X, y = regression(40, 1500)
    result = solve(LASSO + " + 2*sum_squares(b)", X=X, y=y, lam=0.02)
    # The dual has one unknown per row.
    z = cp.Variable(40)
    dual = cp.sum_squares(z) / 2 - y @ z + cp.sum_squares(cp.pos(cp.abs(X.T @ z) - 0.02)) / 8
    assert result.objective == pytest.approx(-optimum(dual), rel=1e-6)


def test_large_sparse_lasso_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X = sp.random_array((8000, 12000), density=1e-3, format="csc", rng=rng, data_sampler=rng.standard_normal)
    y = rng.standard_normal(8000)
    reference = Lasso(0.5 / 8000, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(X, y)
    assert solve(LASSO, X=X, y=y, lam=0.5)["b"] == pytest.approx(reference.coef_, abs=1e-6)


def test_nonnegative_deconvolution_matches_scipy():
    grid = np.linspace(0, 1, 200)
    X = np.exp(-((grid[:, None] - grid[:150]) ** 2) / 0.005)
    y = 1 + np.sin(9 * grid) + np.random.default_rng(0).normal(0, 0.01, 200)
    result = solve("minimize sum_squares(X*b - y) subject to b >= 0", X=X, y=y)
    assert result.objective == pytest.approx(nnls(X, y, maxiter=10**4)[1] ** 2, rel=1e-9)


def test_a_nearly_interpolating_lasso_matches_cvxpy():
    X, y = regression(40, 200, rho=0.95)
    b = cp.Variable(200)
    reference = optimum(cp.sum_squares(X @ b - y) / 2e-3 + cp.norm1(b))
    assert solve(LASSO, X=X, y=y, lam=1e-3).objective == pytest.approx(1e-3 * reference, rel=1e-7)


def test_multinomial_lasso_matches_cvxpy():
    X, _ = regression(60, 80)
    labels = X[:, :3].argmax(axis=1)
    W = cp.Variable((80, 3))
    fit = cp.sum(cp.log_sum_exp(X @ W, axis=1)) - cp.sum(cp.multiply(np.eye(3)[labels], X @ W))
    result = solve("var W[80, 3]\nminimize multinomial(X*W, y) + 2*sum(abs(W))", X=X, y=labels)
    assert result.objective == pytest.approx(optimum(fit + 2 * cp.sum(cp.abs(W))), rel=1e-7)


def test_a_loss_that_the_user_defines():
    X, y = regression(60, 150)
    b = cp.Variable(150)
    reference = optimum(cp.sum(cp.norm(cp.vstack([X @ b - y, np.ones(60)]), axis=0)) + 5 * cp.norm1(b))
    result = solve("def rho(r) = sqrt(1 + r^2)\nminimize sum(rho(X*b - y)) + 5*norm1(b)", X=X, y=y)
    assert result.objective == pytest.approx(reference, rel=1e-7)


def test_a_sparse_quadratic_form_with_bounds_matches_cvxpy():
    P = sp.diags_array([-1, 2.1, -1], offsets=[-1, 0, 1], shape=(6000, 6000), format="csr")
    c, x = np.random.default_rng(0).standard_normal(6000) - 0.5, cp.Variable(6000)
    reference = optimum(cp.quad_form(x, cp.psd_wrap(P)) + c @ x, [x >= 0])
    result = solve("minimize quad_form(x, P) + c'*x subject to x >= 0", P=P, c=c)
    assert result.objective == pytest.approx(reference, rel=1e-7)


def test_total_variation_is_refused_by_name():
    with pytest.raises(cl.Error, match=r"tv\(f\) is neither smooth nor separable"):
        cl.parse("minimize squared(f, y) + tv(f)", y=np.arange(4.0)).solve(backend="cd")


def test_overlapping_groups_are_refused():
    X, y = regression(20, 6)
    with pytest.raises(cl.Error, match="overlapping groups"):
        cl.parse("minimize squared(X*b, y) + norm2(b[0:4]) + norm2(b[2:6])", X=X, y=y).solve(backend="cd")


def test_iterated_conditional_modes_stalls_on_total_variation():
    """Why it is refused: no single coordinate can improve on a point that is far from the minimum."""
    y, lam = np.array([1.0, 2.0, 3.0, 2.0]), 4.0

    def objective(f):
        return np.sum((f - y) ** 2) / 2 + lam * np.abs(np.diff(f)).sum()

    f = np.zeros(4)
    for i in list(range(4)) * 20:
        # The minimum in one coordinate is at a neighbour or where one of the quadratic pieces is stationary.
        candidates = [*f[max(i - 1, 0) : i + 2], *(y[i] + lam * np.arange(-2, 3))]
        f[i] = min(candidates, key=lambda value: objective(np.where(np.arange(4) == i, value, f)))
    result = cl.parse("minimize squared(f, y) + lam*tv(f)", y=y, lam=lam).solve()
    assert result["f"] == pytest.approx([2.0] * 4)
    assert (objective(f), result.objective) == pytest.approx((9.0, 1.0))


@pytest.mark.parametrize(("order", "units"), [("C", 1.0), ("F", 1.0), ("F", 1e60), ("C", 1e-60)])
def test_sketches_and_single_precision_leave_no_trace(order, units):
    X, y = regression(601, 5001)
    result = solve(LASSO, X=np.asarray(X * units, order=order), y=y * units, lam=30 * units**2)
    expected = Lasso(30 / 601, fit_intercept=False, tol=1e-13, max_iter=10**5).fit(X, y).coef_
    assert np.count_nonzero(expected) > 200
    assert result["b"] == pytest.approx(expected, abs=1e-9)
    assert not solve(LASSO, X=X, y=y, lam=1.0001 * abs(X.T @ y).max())["b"].any()
    assert np.count_nonzero(solve(LASSO, X=X, y=y, lam=0.9999 * abs(X.T @ y).max())["b"]) == 1


@pytest.mark.parametrize("order", "CF")
def test_a_tall_problem_that_needs_most_columns_matches_scipy(order):
    X, y = regression(1200, 400)
    y += X.sum(axis=1) / 30
    result = solve("minimize squared(X*b, y) subject to b >= 0", X=np.asarray(X, order=order), y=y)
    assert result["b"] == pytest.approx(nnls(X, y)[0], abs=1e-9)


def test_a_sparse_multinomial_lasso_meets_its_optimality_conditions():
    rng = np.random.default_rng(3)
    X = sp.random_array((900, 700), density=0.01, format="csr", rng=rng, data_sampler=rng.standard_normal)
    y = (X @ rng.standard_normal((700, 4)) + rng.gumbel(size=(900, 4))).argmax(axis=1)
    W = solve("var W[cols(X), 4]\nminimize multinomial(X*W, y) + 0.5*norm1(W)", X=X, y=y)["W"]
    gradient = X.T @ (softmax(X @ W, axis=1) - np.eye(4)[y])
    assert np.count_nonzero(W) > 500
    assert np.where(W != 0, abs(gradient + 0.5 * np.sign(W)), abs(gradient) - 0.5).max() < 1e-8


@pytest.mark.parametrize("order", "CF")
def test_a_large_logistic_lasso_with_an_intercept_meets_its_optimality_conditions(order):
    X, y = regression(700, 1500)
    signs = np.sign(y + 1)
    text = "var b0, b[cols(X)]\nminimize logistic(b0 + X*b, s) + 4*norm1(b)"
    result = solve(text, X=np.asarray(X, order=order), s=signs)
    b = result["b"]
    slopes = -signs * expit(-signs * (result["b0"] + X @ b))
    assert abs(slopes.sum()) < 1e-8 and np.count_nonzero(b) > 100
    assert np.where(b != 0, abs(slopes @ X + 4 * np.sign(b)), abs(slopes @ X) - 4).max() < 1e-8


@pytest.mark.parametrize("seed", range(6))
def test_an_exact_fit_within_a_box_is_optimal(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_t(1.5, (37, 2003)), rng.standard_normal(37) * 30
    b = solve("minimize squared(X*b, y) subject to b >= -0.1, b <= 0.2", X=X, y=y)["b"]
    assert X @ b == pytest.approx(y, abs=1e-10)
    assert b.min() >= -0.1 and b.max() <= 0.2


@pytest.mark.parametrize("outlier", [1e7, 1e9])
def test_an_outlier_on_the_right_side_leaves_a_logistic_lasso_as_without_its_row(outlier):
    X, y = regression(200, 400)
    signs, text = np.sign(y), "minimize logistic(X*b, s) + 2*norm1(b)"
    expected = solve(text, X=X[1:], s=signs[1:])["b"]
    column = abs(expected).argmax()
    X[0, column] = outlier * signs[0] * np.sign(expected[column])
    assert solve(text, X=X, s=signs)["b"] == pytest.approx(expected, abs=1e-7)
