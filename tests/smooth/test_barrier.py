import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

import cvxlite as cl
from cvxlite.dispatch import solve_form
from cvxlite.form.form import Form
from cvxlite.solvers.accuracy import measure
from cvxlite.solvers.barrier import solve_composite
from cvxlite.solvers.composite import Outcome, Term
from cvxlite.solvers.control import Control
from cvxlite.solvers.functions import Curve, GroupNorm, Piecewise, SecondOrder, Smooth
from cvxlite.solvers.maps import LinearMap
from tests.smooth.models import LOSSES, composite, headline, headline_data

HEADLINE = "minimize loss(Ax,y) + lam*norm1(Bx) s.t. Cx>=0"
DEFINITIONS = {"huber": "def loss(u, y) = huber(u, y, 1)\n", "quantile": "def loss(u, y) = quantile(u, y, 0.3)\n"}


def clarabel(objective, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    return problem.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)


def headline_by_clarabel(loss, A, y, B, C, lam):
    x = cp.Variable(A.shape[1])
    u, seen = A @ x, np.flatnonzero(y > 0)
    value = {
        "squared": lambda: cp.sum_squares(u - y) / 2,
        "huber": lambda: cp.sum(cp.huber(u - y, 1)) / 2,
        "quantile": lambda: cp.sum(cp.maximum(0.3 * (y - u), -0.7 * (y - u))),
        "hinge": lambda: cp.sum(cp.pos(1 - cp.multiply(y, u))),
        "logistic": lambda: cp.sum(cp.logistic(-cp.multiply(y, u))),
        "poisson_log": lambda: cp.sum(cp.exp(u)) - y @ u,
        "poisson_identity": lambda: cp.sum(u) - y[seen] @ cp.log(u[seen]),
    }[loss]()
    return clarabel(value + lam * cp.norm1(B @ x), [C @ x >= 0, *[u >= 0] * (loss == "poisson_identity")])


def solved(text, **data):
    """The composite driver alone: no polish, and no second try."""
    problem = cl.parse(text, **data).form.composite
    solution = solve_composite(problem, Control())
    accuracy = measure(problem, solution.x, solution.z, 1e-8)
    assert solution.outcome is Outcome.CONVERGED and accuracy.error <= 1e-8
    return solution, accuracy.objective


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("loss", LOSSES)
def test_the_headline_model_agrees_with_clarabel(loss):
    for seed in range(30):
        data = headline_data(loss, seed, sparse=seed % 2)
        named = {} if loss in DEFINITIONS else {"loss": loss}
        problem = cl.parse(DEFINITIONS.get(loss, "") + HEADLINE, **data, **named)
        expected = headline_by_clarabel(loss, **data)
        for polish in (True, False):
            result = problem.solve(backend="barrier", polish=polish)
            assert result.status == "optimal"
            assert result.objective == pytest.approx(expected, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_units_change_neither_the_answer_nor_the_work(loss):
    data, rng = headline_data(loss, 1), np.random.default_rng(0)
    columns, rows = 10 ** rng.uniform(-8, 8, data["A"].shape[1]), 10 ** rng.uniform(-8, 8, (len(data["C"]), 1))
    scaled = data | {"A": data["A"] * columns, "B": data["B"] * columns, "C": rows * data["C"] * columns}
    plain, other = (solve_composite(headline(loss, **values), Control()) for values in (data, scaled))
    assert other.outcome is Outcome.CONVERGED
    assert abs(other.iterations - plain.iterations) <= 1
    np.testing.assert_allclose(other.x * columns, plain.x, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_basis_pursuit_is_factored_in_its_small_dimension(unit):
    rng = np.random.default_rng(0)
    A, truth = rng.normal(size=(60, 600)), np.r_[rng.normal(size=5), np.zeros(595)]
    A = np.vstack([A, A[:3]])
    solution, _ = solved("var x[600]\nminimize norm1(x) s.t. A*x == y", A=A, y=unit * A @ truth)
    assert solution.details["system"] == "dense, by rows"
    np.testing.assert_allclose(solution.x / unit, truth, atol=1e-7)


def test_a_trend_filter_is_banded_even_when_its_differences_are_a_dense_matrix():
    y = np.abs(np.linspace(-5, 5, 400)) + np.random.default_rng(0).normal(size=400)
    f, D = cp.Variable(400), np.diff(np.eye(400), 2, axis=0)
    solution, value = solved("var f[400]\nminimize squared(f, y) + 50*norm1(D*f)", y=y, D=D)
    assert solution.details["system"] == "banded"
    assert value == pytest.approx(clarabel(cp.sum_squares(f - y) / 2 + 50 * cp.norm1(cp.diff(f, 2))), rel=1e-7)


def test_an_image_is_factored_sparse():
    Y, F = np.random.default_rng(0).normal(size=(40, 40)), cp.Variable((40, 40))
    solution, value = solved("var F[40, 40]\nminimize squared(F, Y) + 0.5*tv(F) s.t. sum(F) == 9", Y=Y)
    variation = cp.sum(cp.abs(cp.diff(F, axis=0))) + cp.sum(cp.abs(cp.diff(F, axis=1)))
    assert solution.details["system"] == "sparse"
    assert value == pytest.approx(clarabel(cp.sum_squares(F - Y) / 2 + variation / 2, [cp.sum(F) == 9]), rel=1e-7)


def test_median_regression_with_twin_columns_agrees_with_highs():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4))[:, [0, 1, 2, 3, 3]], rng.standard_t(2, 200)
    dual = linprog(-y, A_eq=X.T, b_eq=np.zeros(5), bounds=(-1, 1))
    assert solved("var b[5]\nminimize absolute(X*b, y)", X=X, y=y)[1] == pytest.approx(-dual.fun, rel=1e-8)


@pytest.mark.parametrize("total", [1e-6, 1.0, 1e6])
def test_open_and_closed_domains_from_afar(total):
    c = np.array([1.0, 2.0, 30.0])
    gibbs, _ = solved("var p[3]\nminimize dot(c, p) - sum(entr(p)) s.t. sum(p) == t", c=c, t=total)
    np.testing.assert_allclose(gibbs.x / total, np.exp(-c) / np.exp(-c).sum(), atol=1e-7)
    shares, _ = solved("var p[3]\nmaximize dot(c, log(p)) s.t. sum(p) <= t", c=c, t=total)
    np.testing.assert_allclose(shares.x / total, c / c.sum(), rtol=1e-6)
    roots, _ = solved("var p[3]\nmaximize dot(c, sqrt(p)) s.t. sum(p) <= t", c=c, t=total)
    np.testing.assert_allclose(roots.x / total, c**2 / (c @ c), rtol=1e-5)


def test_an_objective_that_reaches_zero_is_accepted():
    X = np.column_stack([np.ones(6), np.arange(6.0)])
    assert solved("var b[2]\nminimize hinge(X*b, y)", X=X, y=np.repeat([-1.0, 1.0], 3))[1] == 0


@pytest.mark.parametrize(
    "text",
    [
        "var b[2]\nminimize logistic(X*b, y)",
        "var b[2]\nminimize logistic(X*b, y) s.t. b[1] >= 0",
        "var b[2]\nminimize -b[0] + abs(b[1]) s.t. X*b >= y",
        "var b[2]\nminimize logistic(X*b, y) s.t. b[0] >= 1, X*b <= 0",
    ],
)
def test_a_problem_without_a_solution_stalls_promptly(text):
    X = np.column_stack([np.ones(6), np.arange(6.0) - 2.5])
    solution = solve_composite(cl.parse(text, X=X, y=np.sign(X[:, 1])).form.composite, Control())
    assert solution.outcome is Outcome.STALLED and solution.iterations <= 40


def test_the_conic_driver_supplies_the_witness_when_the_first_try_stalls():
    result = cl.parse("var x[2]\nminimize sum(exp(x)) s.t. sum(x) >= 3, x <= 1").solve(backend="barrier")
    assert result.status == "infeasible"


def test_a_deadline_ends_the_run():
    problem = headline("hinge", **headline_data("hinge", 0))
    assert solve_composite(problem, Control(deadline=0.0)).outcome is Outcome.LIMIT


class Hyperbola(Curve):
    """sqrt(1 + u²), with its conic form withheld."""

    name, slopes = "hyperbola", (-1.0, 1.0)

    def value(self, u):
        return np.hypot(1, u)

    def derivatives(self, u):
        value = self.value(u)
        return value, u / value, value**-3


@pytest.mark.parametrize("seed", range(4))
def test_a_curve_without_a_conic_form_meets_norms_and_cones(seed):
    rng = np.random.default_rng(seed)
    X, y, b = rng.normal(size=(40, 6)), 10**seed * rng.standard_t(2, 40), cp.Variable(6)
    problem = composite(
        6,
        Term(Smooth(40, Hyperbola()), LinearMap.of(X), -y),
        Term(GroupNorm(np.array([3, 3]), 2.0), LinearMap.identity(6)),
        Term(SecondOrder(np.array([7])), LinearMap.of(sp.eye_array(7, 6, k=-1, format="csr")), 0.3 * np.eye(7)[0]),
        Term(Piecewise.nonnegative(2), LinearMap.identity(2, 6)),
    )
    attempt = solve_form(Form.of(problem), Control(), "barrier", polish=False)
    loss = cp.sum(cp.norm(cp.vstack([np.ones(40), X @ b - y]), axis=0))
    expected = clarabel(loss + 2 * cp.norm(b[:3]) + 2 * cp.norm(b[3:]), [cp.norm(b) <= 0.3, b[:2] >= 0])
    assert attempt.accurate and attempt.accuracy.objective == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("change", [1.01, 30])
def test_a_warm_start_reaches_the_same_optimum(loss, change):
    data = headline_data(loss, 1)
    earlier = solve_composite(headline(loss, **data), Control())
    problem = headline(loss, **{**data, "lam": change * data["lam"]})
    cold, warm = solve_composite(problem, Control()), solve_composite(problem, Control(), earlier)
    assert warm.outcome is Outcome.CONVERGED and (change > 2 or warm.iterations < cold.iterations)
    assert problem.value(warm.x) == pytest.approx(problem.value(cold.x), rel=1e-7)


@pytest.mark.parametrize("closeness", [1.0, 1e-4])
def test_tall_median_regression_starts_in_single_precision_and_ends_exact(closeness):
    rng = np.random.default_rng(0)
    A, truth = rng.normal(size=(6000, 40)), rng.normal(size=40)
    A[:, 1] = A[:, 0] + closeness * A[:, 1]
    y = A @ truth + rng.standard_t(2, 6000) * (rng.random(6000) < 0.3)
    result = cl.parse("minimize absolute(A*x, y)", A=A, y=y).solve(backend="barrier")
    assert result.status == "optimal"
    np.testing.assert_allclose(result["x"], truth, atol=1e-6)


def test_an_early_end_on_the_face_gives_the_projection_onto_the_simplex():
    y = np.random.default_rng(0).normal(size=200)
    problem = cl.parse("var x[200]; minimize squared(x, y) s.t. sum(x) == 1, x >= 0", y=y).form.composite
    plain, early = (solve_composite(problem, Control(options={"polish": wanted})) for wanted in (False, True))
    level = np.max((np.cumsum(np.sort(y)[::-1]) - 1) / np.arange(1, 201))
    np.testing.assert_allclose(early.x, np.maximum(y - level, 0), rtol=1e-12, atol=0)
    assert early.iterations < plain.iterations
