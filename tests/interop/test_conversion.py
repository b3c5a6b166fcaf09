"""What conversion keeps, and what it refuses."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import Lasso

import cvxlite as cl
from tests.interop.problems import LABELS, A, Leaves, b, build, c, fit


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("lasso", "cd"),
        ("sparse lasso", "cd"),
        ("lasso on a column", "cd"),
        ("elastic net", "cd"),
        ("logistic", "cd"),
        ("non-negative least squares", "cd"),
        ("least squares", "direct"),
        ("total variation", "direct"),
        ("hinge", "dual_cd"),
    ],
)
def test_structure_reaches_the_special_backend(name, backend):
    problem = cl.from_cvxpy(build(name))
    result = problem.solve(backend)
    assert (result.status, problem.form.composite.size) == ("optimal", problem.form.user_size)


def lasso():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 300)), random.normal(size=100)
    x, lam = cp.Variable(300), cp.Parameter(nonneg=True, name="lam", value=10.0)
    return X, y, x, cp.Problem(cp.Minimize(cp.sum_squares(X @ x - y) / 2 + lam * cp.norm1(x)))


def lasso_by_sklearn(X, y, lam):
    return Lasso(lam / len(y), fit_intercept=False, tol=1e-13, max_iter=100_000).fit(X, y).coef_


def test_lasso_goes_to_cd_and_its_parameter_can_change():
    X, y, x, theirs = lasso()
    problem = cl.from_cvxpy(theirs)
    result = problem.solve()
    assert (result.backend, result.certificate.unique.verdict) == ("cd", "yes")
    assert np.array_equal(result[x] == 0, lasso_by_sklearn(X, y, 10) == 0)
    assert problem.with_values(lam=15).solve()[x] == pytest.approx(lasso_by_sklearn(X, y, 15), abs=1e-8)
    assert problem.path("lam", [20, 12])[1][x] == pytest.approx(lasso_by_sklearn(X, y, 12), abs=1e-8)
    assert x.value is None


def test_a_parameter_that_shapes_the_model_can_change():
    x, weights, t = cp.Variable(2), cp.Parameter(2, name="w", value=[1.0, 0]), cp.Variable()
    cone = cp.SOC(t, x)
    problem = cl.from_cvxpy(cp.Problem(cp.Minimize(cp.dotsort(x, weights)), [cone, t == 1]))
    assert problem.solve().objective == pytest.approx(-(0.5**0.5))
    result = problem.with_values(w=[3, 1]).solve()
    assert (result.objective, result.duals[cone][0][0]) == pytest.approx((-(8**0.5), 8**0.5))
    with pytest.raises(cl.Error, match="w is a vector of length 2 in CVXPY"):
        problem.with_values(w=[1, 2, 3])


def test_a_path_keeps_the_cones_of_a_large_problem():
    tall = np.random.default_rng(0).normal(size=(100_000, 3))
    x, radius, pull = cp.Variable(3), cp.Parameter(name="radius", value=1.0), cp.Parameter(name="pull", value=1.0)
    ball = cp.SOC(radius, x + cp.sum(tall @ x) * 0)
    problem = cl.from_cvxpy(cp.Problem(cp.Minimize(pull * x[0]), [ball])).with_values(pull=5)
    result = problem.path("radius", [2.0])[0]
    assert (result.objective, result[pull * radius]) == pytest.approx((-10, 10))


def test_parameters_are_read_at_conversion():
    x, target = cp.Variable(2), cp.Parameter(2, value=np.array([1.0, 2]))
    problem = cl.from_cvxpy(cp.Problem(cp.Minimize(cp.sum_squares(x - target))))
    target.value[0] = 7
    assert problem.solve()[x] == pytest.approx([1, 2])


NOT_DCP = {
    "products": (lambda x: x[0] * x[0] + x[0] * x[1] + x[1] * x[1], lambda x: cp.quad_form(x[:2], (np.eye(2) + 1) / 2)),
    "log sum exp": (lambda x: cp.log(cp.sum(cp.exp(A @ x))), lambda x: cp.log_sum_exp(A @ x)),
    "root of squares": (lambda x: cp.sqrt(cp.sum_squares(A @ x - b)), lambda x: cp.norm(A @ x - b)),
    "x log x": (lambda x: cp.sum(cp.multiply(x, cp.log(x))), lambda x: -cp.sum(cp.entr(x))),
    "logistic": (
        lambda x: cp.sum(cp.log(1 + cp.exp(-cp.multiply(LABELS, A @ x)))),
        lambda x: cp.sum(cp.logistic(-cp.multiply(LABELS, A @ x))),
    ),
    "pseudo-Huber": (
        lambda x: cp.sum(cp.sqrt(1 + cp.square(A @ x - b))),
        lambda x: cp.sum(cp.norm(cp.vstack([np.ones(8), A @ x - b]), axis=0)),
    ),
}


@pytest.mark.parametrize("name", NOT_DCP)
def test_convex_problems_that_cvxpy_refuses(name):
    x = cp.Variable(4)
    refused, accepted = (cp.Problem(cp.Minimize(f(x) + cp.sum_squares(x - c))) for f in NOT_DCP[name])
    assert not refused.is_dcp()
    assert cl.from_cvxpy(refused).solve().objective == pytest.approx(accepted.solve(cp.CLARABEL), rel=1e-6)


class MyAbs(cp.abs):
    pass


REFUSED = {
    "is integer": lambda v: (cp.Variable(integer=True), []),
    "is boolean": lambda v: (cp.sum(cp.Variable(3, boolean=True)), []),
    "n is integer": lambda v: (cp.sum(cp.Variable(3, name="n", integer=[(0,)])), []),
    "is complex": lambda v: (cp.abs(cp.Variable(complex=True)), []),
    "is hermitian": lambda v: (cp.real(cp.trace(cp.Variable((2, 2), hermitian=True))), []),
    "complex numbers": lambda v: (cp.abs(v.t - 1j), []),
    "ceil does not convert: it is quasiconvex": lambda v: (cp.ceil(v.t), []),
    "quasiconvex by CVXPY's rules": lambda v: (cp.sqrt(v.t), [v.t >= 1]),
    "Prod does not convert": lambda v: (cp.prod(v.x), []),
    "FiniteSet does not convert": lambda v: (v.t, [cp.FiniteSet(v.t, [1, 2])]),
    "SuppFuncAtom does not convert": lambda v: (cp.suppfunc(v.x, [cp.norm(v.x) <= 1])(cp.Variable(4)), []),
    "MyAbs does not convert": lambda v: (MyAbs(v.t), []),
    "must be affine": lambda v: (v.t, [cp.SOC(v.t, cp.sqrt(v.x))]),
    "lam has no value": lambda v: (cp.Parameter(name="lam") * v.t, []),
    "indicator converts only": lambda v: (v.t - cp.transforms.indicator([v.t >= 0]), []),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    objective, constraints = REFUSED[message](Leaves())
    with pytest.raises(cl.Error, match=message):
        cl.from_cvxpy(cp.Problem(cp.Minimize(objective), constraints))


def test_a_false_promise_is_not_believed():
    x = cp.Variable(2)
    problem = cl.from_cvxpy(cp.Problem(cp.Minimize(cp.quad_form(x, np.diag([1.0, -1]), assume_PSD=True))))
    with pytest.raises(cl.NotConvexError):
        problem.solve()


def test_names_labels_and_strangers():
    one, other = cp.Variable(name="x"), cp.Variable(name="x")
    floor = (one >= 2).set_label("floor")
    result = cl.from_cvxpy(cp.Problem(cp.Minimize(3 * one + cp.square(other - 1)), [floor, floor])).solve()
    assert (result[one], result[other], result["x_2"], result[one + other]) == pytest.approx((2, 1, 1, 3))
    assert (result.duals[floor], result.duals["floor"]) == pytest.approx((3, 3))
    assert result.ranges(one) == pytest.approx((2, 2))
    with pytest.raises(cl.Error, match="does not have"):
        result[cp.Variable(name="x")]
    with pytest.raises(cl.Error, match="not a constraint of this problem"):
        result.duals[one >= 0]
    with pytest.raises(cl.Error, match=r"takes a cvxpy\.Problem"):
        cl.from_cvxpy(one)


def test_an_infeasible_problem_names_its_conflict():
    v = Leaves()
    rules = [(v.x >= 1).set_label("floor"), (cp.sum(v.x) <= 3).set_label("budget"), v.x[0] <= 9]
    result = cl.from_cvxpy(cp.Problem(cp.Minimize(fit(v)), rules)).solve()
    assert result.status == "infeasible"
    assert set(result.certificate.exists.witness["conflict"]) == {"floor", "budget"}


def test_an_ordinary_solve_imports_no_other_ecosystem():
    script = """
import sys, cvxlite
cvxlite.parse("minimize (x - 1)^2").solve()
print(sorted({"cvxpy", "sklearn", "clarabel", "pygments"} & sys.modules.keys()))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_cross_validation_over_a_cvxpy_parameter():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20, 3)), random.normal(size=20)
    x, lam = cp.Variable(3), cp.Parameter(nonneg=True, value=1.0)
    problem = cl.from_cvxpy(cp.Problem(cp.Minimize(cp.sum_squares(X @ x - y) + lam * cp.sum_squares(x))))
    folds = np.arange(20) % 2
    errors = []
    for held in (folds == 0, folds == 1):
        # Half of the rows stand for all, so the ridge of 4 weighs as one of 2.
        fit = np.linalg.solve(X[~held].T @ X[~held] + 2 * np.eye(3), X[~held].T @ y[~held])
        errors.append(np.mean((X[held] @ fit - y[held]) ** 2))
    assert problem.cross_validate(lam, [4.0], folds=folds).scores == pytest.approx([np.mean(errors)])
    assert problem.path(lam, [4.0])[0][x] == pytest.approx(np.linalg.solve(X.T @ X + 4 * np.eye(3), X.T @ y))
