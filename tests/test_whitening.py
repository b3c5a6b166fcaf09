"""Columns that agree to six digits, against HiGHS on an orthonormal basis of the same space."""

import numpy as np
import pytest
from scipy.optimize import linprog

import cvxlite as cl


@pytest.mark.parametrize("seed", range(3))
def test_median_regression_on_nearly_equal_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1500, 40))
    X[:, 1] = X[:, 0] + 1e-6 * rng.normal(size=1500)
    y = X[:, :5].sum(axis=1) + rng.normal(size=1500)
    problem = cl.parse("minimize absolute(X*b, y)", X=X, y=y)
    result = problem.solve()
    dual = linprog(-y, A_eq=np.linalg.qr(X)[0].T, b_eq=np.zeros(40), bounds=(-1, 1))
    assert (result.status, result.objective) == ("optimal", pytest.approx(-dual.fun, rel=1e-8))
    assert cl.verify(problem, result.to_dict())


def test_a_point_outside_the_domain_is_not_whitened_again_and_again():
    result = cl.parse("var x; minimize x^2 s.t. log(x) >= -100").solve()
    assert result.certificate.exists.verdict == "yes"
    assert result["x"] == pytest.approx(0, abs=1e-8)
    assert result.status != "optimal" or result["x"] > 0
