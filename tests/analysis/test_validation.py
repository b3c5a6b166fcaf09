"""Each expected score comes from a plain loop of separate solves on subsets of the arrays."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import scipy.special
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNetCV, LassoCV, Ridge
from sklearn.model_selection import PredefinedSplit

import cvxlite as cl
from tests.analysis.samples import DATA, FOLDS, N, X, counts, model, signs, weights, y

VALUES = np.array([12.0, 3.0, 0.4])


def looped(loss_of_fold, values=VALUES, folds=FOLDS):
    """`loss_of_fold(training, test, value)` gives the loss of each test row."""
    masks = [folds == fold for fold in np.unique(folds)]
    return [np.concatenate([loss_of_fold(~test, test, value) for test in masks]).mean() for value in values]


def halved_square(u, rows):
    return (u - y[rows]) ** 2 / 2


def logistic(u, rows):
    return np.logaddexp(0, -signs[rows] * u)


def poisson(u, rows):
    return np.exp(u) - counts[rows] * u


@pytest.mark.parametrize(
    ("objective", "loss", "is_summed"),
    [
        ("squared(c + X*b, y) + lam*norm1(b)", halved_square, True),
        ("lam*norm1(b) + 0.5*sum_squares(y - c - X*b)", halved_square, True),
        ("sum_squares(y - c - X*b)/(2*rows(X)) + lam/20*norm1(b)", halved_square, False),
        ("squared(c + X*b, y)/rows(X) + lam/20*norm1(b)", halved_square, False),
        ("mean((y - c - X*b)^2) + lam/20*norm1(b)", lambda u, rows: (u - y[rows]) ** 2, False),
        ("norm2(c + X*b - y)^2 + lam*norm1(b)", lambda u, rows: (u - y[rows]) ** 2, True),
        ("(c + X*b - y)'(c + X*b - y) + lam*norm1(b)", lambda u, rows: (u - y[rows]) ** 2, True),
        ("norm1(c + X*b - y) + lam*sum_squares(b) + c^2", lambda u, rows: abs(u - y[rows]), None),
        ("squared(c + X*b, y, weights=w) + lam*norm1(b)", lambda u, rows: weights[rows] * halved_square(u, rows), True),
        ("squared(c + X*b, y) + lam*norm1(b) s.t. sum(b) == 0", halved_square, True),
        ("squared(c + X*b, y) + lam*norm1(b) s.t. c + X*b >= 0", halved_square, True),
        ("squared(c + X*b, y) + lam*(norm1(b) + sum_squares(b))", halved_square, True),
        ("logistic(c + X*b, s) + lam*norm1(b)", logistic, True),
        ("sum(log(1 + exp(-s .* (c + X*b)))) + lam*norm1(b)", logistic, True),
        ("poisson_log(c + X*b, k) + lam*norm1(b)", poisson, True),
        ("sum(exp(c + X*b)) - k'(c + X*b) + lam*norm1(b)", poisson, True),
    ],
)
def test_scores_match_a_plain_loop(objective, loss, is_summed):
    def loss_of_fold(training, test, lam):
        share = 1 if is_summed is False else training.mean()
        text = objective if is_summed is not None else objective.replace("c^2", f"{share}*c^2")
        fit = model(text, **{name: array[training] for name, array in DATA.items()}, lam=lam * share).solve()
        return loss(fit["c"] + X[test] @ fit["b"], test)

    assert_allclose(model(objective).cross_validate("lam", VALUES, FOLDS).scores, looped(loss_of_fold), rtol=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("columns", [20, 150])
def test_the_lasso_matches_scikit_learn(storage, columns):
    rng = np.random.default_rng(3)
    A = rng.normal(size=(N, columns))
    target = 1 + A[:, :4].sum(axis=1) + rng.normal(size=N)
    b, c, lam = cl.Variable(columns), cl.Variable(), cl.Parameter(1, "lam")
    problem = cl.minimize(cl.squared(storage(A) @ b + c, target) + lam * cl.norm1(b))
    cv = problem.cross_validate(lam, folds=FOLDS, count=25)
    peer = LassoCV(alphas=cv.values / N, cv=PredefinedSplit(FOLDS), tol=1e-12, max_iter=10**6).fit(A, target)
    assert_allclose(cv.fold_scores, peer.mse_path_.T / 2, rtol=1e-6)
    assert cv.best == pytest.approx(peer.alpha_ * N)
    errors = peer.mse_path_.std(axis=1, ddof=1) / 2 / np.sqrt(4)
    assert_allclose(cv.std_errors, errors, rtol=1e-5)
    assert cv.one_se == cv.values[cv.scores <= cv.scores.min() + errors[cv.scores.argmin()]].max()


@pytest.mark.parametrize(
    "objective",
    [
        "sum_squares(y - c - X*b)/(2*rows(X)) + lam/60*norm1(b)",
        "squared(c + X*b, y, weights=w) + lam*norm1(b[1:])",
        "squared(c + standardize(X)*b, y) + lam*norm1(b)",
        "norm2(y - c - X*b)^2 + lam*norm1(b)",
        "squared(c + R*b, y) + lam*norm1(b)",
    ],
)
def test_the_shortcut_for_the_lasso_agrees_with_one_solve_at_a_time(objective):
    rare = np.column_stack([X[:, :5], 1e4 * (FOLDS == 0)])
    problem, values = model(objective, R=rare), [40, 0.1, 20, 9, 3, 1]
    expected = problem.cross_validate("lam", values, FOLDS, backend="barrier").fold_scores
    assert_allclose(problem.cross_validate("lam", values, FOLDS).fold_scores, expected, rtol=1e-6)


def test_a_parameter_of_the_loss_is_scored_by_the_present_loss():
    def loss_of_fold(training, test, tau):
        fit = model("huber(c + X*b, y, tau)", X=X[training], y=y[training], tau=tau).solve()
        return scipy.special.huber(1.5, fit.predict(X=X[test]) - y[test])

    scores = model("huber(c + X*b, y, tau)", tau=1.5).cross_validate("tau", VALUES, FOLDS).scores
    assert_allclose(scores, looped(loss_of_fold), rtol=1e-6)


def test_row_statistics_are_learnt_on_the_training_fold():
    def loss_of_fold(training, test, lam):
        mean, scale, centre = X[training].mean(axis=0), X[training].std(axis=0, ddof=1), y[training].mean()
        fit = Ridge(2 * lam * training.mean(), fit_intercept=False).fit(
            (X[training] - mean) / scale, y[training] - centre
        )
        return halved_square(centre + fit.predict((X[test] - mean) / scale), test)

    table = pd.DataFrame(X, columns=list("uvwxyz")).assign(out=y)
    for text in ("center(t.out)", "t.out - mean(t.out)"):
        script = (
            f'let Z = standardize(t["u", "v", "w", "x", "y", "z"])\nminimize squared(Z*b, {text}) + lam*sum_squares(b)'
        )
        cv = cl.parse(script, t=table, lam=1).cross_validate("lam", VALUES, [f"fold {fold}" for fold in FOLDS])
        assert_allclose(cv.scores, looped(loss_of_fold), rtol=1e-8)


def test_a_kernel_model_over_its_penalty_and_its_width():
    def loss_of_fold(training, test, lam, gamma):
        fit = KernelRidge(2 * lam * training.mean(), kernel="rbf", gamma=gamma).fit(X[training], y[training])
        return halved_square(fit.predict(X[test]), test)

    text = "let K = rbf_kernel(X, gamma)\nminimize squared(K*a, y) + lam*quad_form(a, K)"
    problem = cl.parse(text, X=X, y=y, lam=0.1, gamma=0.2)
    expected = looped(lambda training, test, lam: loss_of_fold(training, test, lam, 0.2))
    assert_allclose(problem.cross_validate("lam", VALUES, FOLDS).scores, expected, rtol=1e-6)
    expected = looped(lambda training, test, gamma: loss_of_fold(training, test, 0.1, gamma), [0.1, 0.5])
    assert_allclose(problem.cross_validate("gamma", [0.1, 0.5], FOLDS).scores, expected, rtol=1e-6)


@pytest.mark.parametrize("order", [1, 2])
def test_a_smoother_is_masked_and_scored_at_its_least_norm_solution(order):
    series = np.repeat([0.0, 4, 1], N // 3) + y / 4

    def loss_of_fold(training, test, lam):
        f = cp.Variable(N)
        fit = cp.sum_squares(f[training] - series[training]) / 2 + lam * training.mean() * cp.norm1(cp.diff(f, order))
        cp.Problem(cp.Minimize(fit + 1e-6 * cp.sum_squares(cp.diff(f, order)))).solve(
            cp.CLARABEL, tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-13
        )
        return (f.value[test] - series[test]) ** 2 / 2

    problem = cl.parse(f"minimize squared(f, y) + lam*norm1(diff(f, {order}))", y=series, lam=1)
    assert_allclose(problem.cross_validate("lam", VALUES, FOLDS).scores, looped(loss_of_fold), rtol=2e-4)


def test_a_poisson_smoother_interpolates_between_the_training_points():
    def loss_of_fold(training, test, lam):
        fit = cl.parse(text, k=counts[training] + 1, lam=lam * training.mean()).solve()["f"]
        means = np.interp(np.flatnonzero(test), np.flatnonzero(training), fit)
        return means - (counts[test] + 1) * np.log(means)

    text = "minimize poisson_identity(f, k) + lam*tv(f)"
    scores = cl.parse(text, k=counts + 1, lam=1).cross_validate("lam", [5, 1.3], FOLDS).scores
    assert_allclose(scores, looped(loss_of_fold, [5, 1.3]), rtol=1e-6)


def test_folds_are_seeded_and_stratified():
    problem = model("hinge(c + X*b, s) + lam*sum_squares(b)")
    one, again, other = (problem.cross_validate("lam", [1], 5, seed).folds for seed in (0, 0, 1))
    assert np.array_equal(one, again) and not np.array_equal(one, other)
    assert np.ptp(np.bincount(one)) == 0 and np.ptp(np.bincount(one[signs == 1])) <= 1


def test_under_a_budget_the_simpler_model_has_the_smaller_value():
    cv = model("squared(c + X*b, y) s.t. norm1(b) <= t", t=1).cross_validate("t", np.linspace(0.5, 5, 19), FOLDS)
    assert cv.one_se < cv.best


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "from 2"),
        (N + 1, "from 2"),
        (2.5, "whole number"),
        ([0, 1], "each of the 60"),
        (np.zeros(N), "all the same"),
    ],
)
def test_bad_folds(folds, message):
    with pytest.raises(cl.Error, match=message):
        model("squared(c + X*b, y) + lam*norm1(b)").cross_validate("lam", folds=folds)


def test_a_model_without_observations():
    with pytest.raises(cl.Error, match="no loss"):
        cl.parse("var x[6]\nminimize sum_squares(X*x) + lam*norm1(x) s.t. sum(x) == 1", X=X, lam=1).cross_validate(
            "lam"
        )


@pytest.mark.parametrize("columns", [20, 200])
def test_elastic_net_scores_match_scikit_learn(columns):
    rng = np.random.default_rng(6)
    A, folds, values = rng.normal(size=(60, columns)), np.arange(60) % 3, np.geomspace(1, 0.02, 8)
    target = 1 + A[:, :4].sum(axis=1) + rng.normal(size=60)
    problem = model("squared(c + X*b, y)/rows(X) + lam*(0.7*norm1(b) + 0.15*sum_squares(b))", X=A, y=target)
    expected = ElasticNetCV(l1_ratio=0.7, alphas=values, cv=PredefinedSplit(folds), tol=1e-13, max_iter=10**6)
    scores = problem.cross_validate("lam", values, folds=folds).fold_scores
    assert_allclose(2 * scores.T, expected.fit(A, target).mse_path_, rtol=1e-7)
