"""The lasso: dense, sparse, tiny and along a path. The peers average the loss, so their alpha is lam / n."""

from functools import partial
from importlib import import_module

import numpy as np
import scipy.sparse as sp

import cvxlite as cl

from ..adelie_peers import group_net
from ..draws import correlated, noisy, scattered, shape, sparse_vector
from ..floors import GRADIENTS, SUPPORT, passes
from ..real_data import REGRESSIONS, fitted_to
from ..row import Data, Peer, Row, cvxpy_peers

MODEL = "minimize squared(A*x, y) + lam*norm1(x)"
MOST_ITERATIONS = 100_000
PATH_SHARES = np.geomspace(1, 1 / 100, 100)


def penalised(A, y, share):
    """`share` is lam over the least penalty at which the solution is zero."""
    return Data(A=A, y=y, lam=share * np.abs(A.T @ y).max())


def instance(rng, A, nonzeros, share):
    return penalised(A, noisy(rng, A @ sparse_vector(rng, A.shape[1], nonzeros)), share)


def on_real_data(share):
    return fitted_to(REGRESSIONS, partial(penalised, share=share))


def dense_data(rng, size, aspect=1, rho=0.6, support=1):
    return instance(rng, correlated(rng, *shape(size, 1000, 10_000, aspect), rho), size(100 * support), 1 / 50)


def sparse_data(rng, size, aspect=1, support=1, density=1):
    rows, columns = shape(size, 20_000, 100_000, aspect)
    # A toy keeps some entries in each column.
    A = scattered(rng, rows, columns, density * max(1e-3, 5 / rows), "csc")
    return instance(rng, sp.csc_matrix(A), size(2000 * support), 1 / 50)


def path_data(rng, size, aspect=1, rho=0.6, support=1):
    return instance(rng, correlated(rng, *shape(size, 500, 5000, aspect), rho), size(50 * support), PATH_SHARES)


def tiny_data(rng, size, rho=0.6):
    return instance(rng, correlated(rng, size(97), size(8), rho), 3, 1 / 10)


def python(d, x):
    return cl.minimize(cl.squared(d.A @ x, d.y) + cl.Parameter(d.lam, name="lam") * cl.norm1(x))


def objective(d, x):
    return np.sum(((d.A @ x.T).T - d.y) ** 2, axis=-1) / 2 + d.lam * np.abs(x).sum(axis=-1)


def coefficients(model, d):
    """Without an intercept nothing is centred, so the copy of A that scikit-learn makes by default is needless."""
    model.copy_X = False
    return model.fit(d.A, d.y).coef_


def estimator(package, module):
    def solve(d, tolerance):
        lasso = import_module(module).Lasso
        model = lasso(alpha=d.lam / len(d.y), fit_intercept=False, tol=tolerance, max_iter=MOST_ITERATIONS)
        return coefficients(model, d)

    return Peer(package, (package,), solve)


def celer_path(d, tolerance):
    from celer import celer_path

    return celer_path(d.A, d.y, "lasso", alphas=d.lam / len(d.y), tol=tolerance, max_iter=100)[1].T


def sklearn_path(d, tolerance):
    from sklearn.linear_model import lasso_path

    return lasso_path(d.A, d.y, alphas=d.lam / len(d.y), tol=tolerance, max_iter=MOST_ITERATIONS, copy_X=False)[1].T


def cvxpy_model(cp, d):
    x = cp.Variable(d.A.shape[1], name="x")
    return x, cp.sum_squares(d.A @ x - d.y) / 2 + d.lam * cp.norm1(x), []


ESTIMATORS = (
    estimator("celer", "celer"),
    estimator("skglm", "skglm"),
    estimator("scikit-learn", "sklearn.linear_model"),
    group_net(),
)
PATHS = (Peer("celer", ("celer",), celer_path), Peer("scikit-learn", ("scikit-learn",), sklearn_path), group_net())
CONIC = cvxpy_peers(cvxpy_model, "Clarabel")

lasso = partial(Row, model=MODEL, objective=objective, bar=2, is_main=True, order="F", python=python)

ROWS = (
    lasso("lasso_dense", data=dense_data, peers=ESTIMATORS, floor=(passes(), SUPPORT), real=on_real_data(1 / 50)),
    lasso("lasso_sparse", data=sparse_data, peers=ESTIMATORS, floor=(passes(),)),
    lasso(
        "lasso_path",
        data=path_data,
        peers=PATHS,
        bar=3,
        path="lam",
        floor=(GRADIENTS, SUPPORT),
        real=on_real_data(PATH_SHARES),
    ),
    lasso("lasso_tiny", data=tiny_data, peers=CONIC, floor=(passes(), SUPPORT)),
)
