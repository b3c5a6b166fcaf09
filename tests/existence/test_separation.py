import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm

from tests.existence.solving import exists, solved

LOGISTIC = "var b0, beta[cols(X)]\nminimize logistic(b0 + X*beta, y)"


def overlapping(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, (rng.random(n) < 1 / (1 + np.exp(-X[:, 0]))) * 1.0


@pytest.mark.parametrize("n", [60, 3000])
def test_quasi_separation_names_the_column_and_gives_the_other_limits(n):
    X, y = overlapping(n, 3)
    X[:, 2], rows = 0, [3, 17, 41]
    X[rows, 2], y[rows] = 1, 1
    _, result = solved(LOGISTIC, X=X, y=y)
    rest = sm.Logit(np.delete(y, rows), sm.add_constant(np.delete(X, rows, axis=0)[:, :2])).fit(disp=0)
    assert result["status"] == "not_attained"
    assert exists(result)["witness"]["rows"] == rows
    assert exists(result)["witness"]["diverging"] == ["beta[2]"]
    assert result["objective"] == pytest.approx(-rest.llf, rel=1e-8)
    assert result["variables"]["beta"][2] is None
    assert [result["variables"]["b0"], *result["variables"]["beta"][:2]] == pytest.approx(rest.params, abs=1e-6)


def test_complete_separation_of_tall_data():
    X, _ = overlapping(3000, 4)
    _, result = solved(LOGISTIC, X=X, y=np.sign(X @ [1, -2, 0, 3] + 0.5))
    assert (result["status"], result["objective"]) == ("not_attained", 0)
    assert exists(result)["witness"]["rows"] == list(range(3000))


@pytest.mark.parametrize(("overlap", "verdict"), [(1e-6, "yes"), (0.0, "no"), (-1e-6, "no")])
def test_a_slight_overlap_decides(overlap, verdict):
    X = np.array([[-2.0], [0.0], [1 + overlap], [1.0], [2.0], [3.0]])
    assert exists(solved(LOGISTIC, X=X, y=np.array([0, 0, 0, 1, 1, 1]))[1])["verdict"] == verdict


def test_rows_keep_their_numbers_when_weights_are_zero():
    X, y = np.array([[1.0, 0], [1, 0], [1, 1], [1, 1], [1, 0]]), np.array([1, 0, 0, 1, 1])
    text = "var beta[2]\nminimize logistic(X*beta, y, weights=w)"
    _, result = solved(text, X=X, y=y, w=np.array([1.0, 1, 0, 2, 1]))
    assert exists(result)["witness"]["rows"] == [3]
    assert result["variables"]["beta"] == [pytest.approx(np.log(2)), None]


def test_only_the_empty_group_diverges_among_aliased_dummies():
    groups, y = np.repeat(np.arange(4), 2), np.array([1.0, 3, 0, 0, 2, 2, 0, 2])
    X = sp.csr_array(np.column_stack([np.ones(8), np.eye(4)[groups]]))
    _, result = solved("var beta[5]\nminimize poisson_log(X*beta, y)", X=X, y=y)
    assert exists(result)["witness"]["diverging"] == ["beta[2]"]
    assert result["objective"] == pytest.approx(10 - 8 * np.log(2))


def test_a_class_that_is_absent_from_one_group():
    X, y = np.repeat(np.eye(2), [3, 4], axis=0), np.array([0, 1, 2, 0, 1, 1, 0])
    _, result = solved("var W[2, 3]\nminimize multinomial(X*W, y)", X=X, y=y)
    assert exists(result)["witness"]["rows"] == [3, 4, 5, 6]
    assert result["objective"] == pytest.approx(3 * np.log(3) + 4 * np.log(2))


def test_separation_under_sign_constraints_is_seen_by_the_first_method():
    X, y = np.random.default_rng(0).normal(size=(1000, 100)), -np.ones(1000)
    y[:2] = 1
    _, result = solved(LOGISTIC + " s.t. beta >= 0", X=X, y=y)
    assert (result["status"], result["backend"]) == ("not_attained", "cd")
    assert result["objective"] == pytest.approx(0, abs=1e-9)


def test_a_rare_class_among_many_columns_leaves_the_fit_of_the_others():
    rng = np.random.default_rng(0)
    X = sm.add_constant(rng.normal(size=(1500, 40)))
    y = (X[:, :4] + rng.gumbel(size=(1500, 4))).argmax(axis=1)
    y[:2] = 4
    _, result = solved("var W[cols(X), 5]\nminimize multinomial(X*W, y)", X=X, y=y)
    assert result["status"] == "not_attained"
    assert result["objective"] == pytest.approx(-sm.MNLogit(y[2:], X[2:]).fit(disp=0).llf, rel=1e-8)


@pytest.mark.parametrize(
    "rest", [" + norm1(beta)", " + norm2(beta)", " s.t. norm2(beta) <= 2", " s.t. -1 <= beta <= 1"]
)
def test_holding_the_slopes_cures_separation_unless_a_class_is_missing(rest):
    X = np.array([[-2.0, 1], [-1, 0], [1, 1], [2, 0]])
    assert exists(solved(LOGISTIC + rest, X=X, y=np.array([0, 0, 1, 1]))[1])["verdict"] == "yes"
    _, result = solved(LOGISTIC + rest, X=X, y=np.ones(4))
    assert result["status"] == "not_attained"
    assert result["objective"] == pytest.approx(0, abs=1e-9)


def test_columns_that_agree_to_six_digits_are_not_taken_for_dependent_in_a_softmax():
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss

    rng = np.random.default_rng(0)
    apart = rng.normal(size=(2000, 30))
    y = np.argmax(apart @ rng.normal(size=(30, 5)) / 4 + rng.gumbel(size=(2000, 5)), axis=1)
    X = np.column_stack([apart[:, :-1], apart[:, 0] + 1e-6 * apart[:, -1]])
    _, result = solved("var b[30, 5]; minimize multinomial(X*b, y)", X=X, y=y)
    fit = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10).fit(apart, y)
    assert (result["status"], exists(result)["verdict"]) == ("optimal", "yes")
    assert result["objective"] == pytest.approx(log_loss(y, fit.predict_proba(apart), normalize=False), rel=1e-7)
