import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import cvxlite as cl
from cvxlite.dispatch import solve_form
from cvxlite.solvers.composite import Outcome
from cvxlite.solvers.control import Control
from cvxlite.solvers.newton.memory import Memory

LOGISTIC = "var x[cols(A)], b[]; minimize logistic(A*x + b, y)"
RIDGE = " + sum_squares(x)/2"


def draw(rows, cols, seed=0):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(rows, cols))
    A[:, 1:] += A[:, :-1]
    return rng, A, np.sign(A[:, :10].sum(axis=1) / 3 + rng.logistic(size=rows))


def unpolished(text, method="quasi-Newton", **data):
    attempt = solve_form(cl.parse(text, **data).form, Control(), "newton", polish=False)
    assert attempt.accurate and attempt.solution.details["method"] == method
    return attempt.solution.x


def scikit_learn(A, y, solver="newton-cholesky", **settings):
    fit = LogisticRegression(solver=solver, tol=1e-12, **settings).fit(A, y)
    return np.vstack([fit.coef_.T, fit.intercept_])


@pytest.mark.parametrize("noted", [0, 3, 9])
def test_the_compact_form_is_the_bfgs_update_of_the_latest_pairs(noted):
    rng = np.random.default_rng(0)
    hessian, moves, gradient = np.cov(rng.normal(size=(12, 30))), rng.normal(size=(noted, 12)), rng.normal(size=12)
    memory, inverse = Memory(12, 4), np.eye(12) / 2
    for move in moves:
        memory.note(move, hessian @ move)
    for move in moves[-4:]:
        curvature = move @ hessian @ move
        projection = np.eye(12) - np.outer(move, hessian @ move) / curvature
        inverse = projection @ inverse @ projection.T + np.outer(move, move) / curvature
    np.testing.assert_allclose(memory.direction(gradient, lambda vector: vector / 2), -inverse @ gradient)


@pytest.mark.parametrize("layout", ["C", "F", "sparse", "wide"])
def test_ridge_logistic_regression_matches_scikit_learn(layout):
    rng, A, y = draw(*{"wide": (300, 900), "sparse": (1000, 600)}.get(layout, (2000, 200)))
    if layout == "sparse":
        A = sp.csr_array(A * (rng.random(A.shape) < 0.02))
    x = unpolished(LOGISTIC + RIDGE, A=np.asfortranarray(A) if layout == "F" else A, y=y)
    np.testing.assert_allclose(x, scikit_learn(A, y)[:, 0], atol=1e-6)


def test_columns_beyond_the_range_of_single_precision():
    rng, A, y = draw(2000, 200)
    units = 10 ** rng.uniform(-25, 25, 200)
    x = unpolished(LOGISTIC, A=A * units, y=y)
    np.testing.assert_allclose(x * np.append(units, 1), scikit_learn(A, y, C=np.inf)[:, 0], atol=1e-6)


def test_nearly_equal_columns_get_an_exact_hessian():
    _, A, y = draw(4000, 150)
    mixing = np.eye(150)
    mixing[:2, 1] = 1, 1e-5
    x = unpolished(LOGISTIC, "Newton", A=A @ mixing, y=y)
    np.testing.assert_allclose(mixing @ x[:-1], scikit_learn(A, y, C=np.inf)[:-1, 0], atol=1e-5)


@pytest.mark.parametrize("shape", [(3000, 25), (60, 300)])
def test_a_multinomial_with_an_intercept_matches_scikit_learn(shape):
    rng, A, _ = draw(*shape)
    y = np.argmax(A[:, :4] + [2, 0, 0, -1] + rng.gumbel(size=(len(A), 4)), axis=1)
    text = "var x[cols(A), 4], b[1, 4]; minimize multinomial(A*x + column*b, y)" + RIDGE
    x = unpolished(text, A=A, y=y, column=np.ones((len(A), 1))).reshape(-1, 4)
    x[-1] -= x[-1].mean()
    np.testing.assert_allclose(x, scikit_learn(A, y, "newton-cg"), atol=1e-5)


def test_an_exact_fit_ends_at_the_level_of_rounding():
    rng, A, _ = draw(2000, 200)
    truth = rng.normal(size=200)
    result = cl.parse("minimize huber(A*x, y, 1)", A=A, y=A @ truth).solve(backend="newton")
    assert result.status == "optimal" and result.iterations < 100
    np.testing.assert_allclose(result["x"], truth, atol=1e-9)


def test_separation_ends_the_run_promptly():
    _, A, y = draw(200, 1000)
    solution = solve_form(cl.parse(LOGISTIC, A=A, y=y).form, Control(), "newton").solution
    assert solution.outcome is Outcome.STALLED and solution.iterations <= 16 and solution.details["diverged"]


@pytest.mark.parametrize("backend", ["newton", "gradient", "barrier"])
@pytest.mark.parametrize("cols", [10, 200])
def test_an_expired_limit_stops_the_method(backend, cols):
    _, A, y = draw(2000, cols)
    assert cl.parse(LOGISTIC + RIDGE, A=A, y=y).solve(backend=backend, time_limit=0).status == "limit"


def test_a_long_log_sum_exp_needs_no_square_matrix():
    rng, A, _ = draw(30_000, 8)
    truth = rng.normal(size=8) / 4
    cost = softmax(A @ truth) @ A
    x = unpolished("minimize log_sum_exp(A*x) - cost'x", A=A, cost=cost)
    np.testing.assert_allclose(x, truth, atol=1e-6)


@pytest.mark.parametrize("twist", ["far columns", "near columns"])
def test_an_unpenalised_multinomial_on_awkward_columns(twist):
    rng, A, _ = draw(1500, 20)
    y = np.argmax(A[:, :4] / 2 + rng.gumbel(size=(len(A), 4)), axis=1)
    expected = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-12).fit(A, y).predict_proba(A)
    X = np.column_stack([A, np.ones(len(A))])
    if twist == "far columns":
        X[:, :-1] += np.logspace(0, 6, 20)
    else:
        X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    result = cl.parse("var B[cols(X), 4]; minimize multinomial(X*B, y)", X=X, y=y).solve()
    assert result.status == "optimal"
    np.testing.assert_allclose(softmax(X @ result["B"], axis=1), expected, atol=1e-5)
