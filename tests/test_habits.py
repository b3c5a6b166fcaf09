"""What people type out of habit from NumPy and CVXPY means the same here, or is an error that says what to do."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cvxlite as cl

X = np.arange(6.0).reshape(2, 3)
w, lam, W = cl.Variable(3, "w"), cl.Parameter(1.0, "lam"), cl.Variable((2, 3), "W")
REFUSED = [
    (lambda: setattr(lam, "value", 5), "with_values"),
    (lambda: w.value, r"result\[w\]"),
    (lambda: np.mean(w), "cl.mean"),
    (lambda: X.dot(w), "write @"),
    (lambda: np.dot(X[0], w), "write @"),
    (lambda: np.hstack([w, w]), "NumPy's functions"),
    (lambda: pd.DataFrame(X) @ w, "cl.Constant"),
    (lambda: X * w, "The matrix product is @"),
    (lambda: W + X[0], r"ones\(2, 1\) @ reshape\(v, 1, 3\)"),
    (lambda: w ^ 2, r"\*\*"),
    (lambda: max(w[0], w[1]), "cl.maximum"),
    (lambda: cl.Variable(3, nonneg=True), "constraint"),
    (lambda: cl.Minimize(w[0]), "cl.minimize"),
    (lambda: cl.multiply(X[0], w), r"a \* b"),
    (lambda: cl.huber(w, 1), "the prediction u and the data y"),
    (lambda: cl.norm(W, "fro"), "norm_fro"),
    (lambda: cl.norm1(cp.Variable(2)), "from_cvxpy"),
    (lambda: cl.minimize(w >= 0), "is a constraint"),
    (lambda: cl.minimize("norm1(w)"), "cl.parse"),
]
POINT = np.array([1.0, -2, 4])
ACCEPTED = [
    (lambda: sp.csr_matrix(X) @ w, X @ POINT),
    (lambda: sp.csc_array(X) @ w, X @ POINT),
    (lambda: sp.coo_array(X) * (X + w[0]), X * (X + 1)),
    (lambda: sp.csr_array(X) - (X + w[0]), -np.ones((2, 3))),
    (lambda: pd.Series(X[0]) - w, X[0] - POINT),
    (lambda: np.array([w[2], w[0]]) + w[:2], [5, -1]),
    (lambda: np.sum([w[0], w[1]]), -1),
    (lambda: sum(w), 3),
    (lambda: cl.sum(entry for entry in w), 3),
    (lambda: cl.hstack(-entry for entry in w), -POINT),
    (lambda: cl.diff(w, np.int64(1), axis=np.int64(0)), [-3, 6]),
    (lambda: cl.ones(2, 1) @ cl.reshape(w, 1, 3), np.tile(POINT, (2, 1))),
]


@pytest.mark.parametrize(("habit", "advice"), REFUSED)
def test_refused(habit, advice):
    with pytest.raises(cl.Error, match=advice):
        habit()


@pytest.mark.parametrize(("habit", "expected"), ACCEPTED)
def test_accepted(habit, expected):
    problem = cl.minimize(cl.sum_squares(habit() - expected) + 0 * cl.sum(w))
    assert problem.evaluate({"w": POINT})[0] == 0
