"""Least squares under other penalties and bounds, and Huber's loss."""

from importlib import import_module

import numpy as np

import cvxlite as cl

from ..adelie_peers import NONNEGATIVE, group_net
from ..draws import correlated, noisy, shape, sparse_vector
from ..floors import GRAM, SUPPORT, passes
from ..real_data import REGRESSIONS, fitted_to
from ..row import Data, Peer, Row
from .lasso import MOST_ITERATIONS, coefficients, instance, on_real_data

GROUP_SIZE = 10


def squares(d, x):
    return np.sum((d.A @ x - d.y) ** 2) / 2


def group_lengths(x):
    return np.linalg.norm(x.reshape(-1, GROUP_SIZE), axis=1)


def group_data(rng, size, aspect=1, rho=0.6, support=1):
    rows, count = shape(size, 1000, 500, aspect)
    A, groups = correlated(rng, rows, count * GROUP_SIZE, rho), np.repeat(np.arange(count), GROUP_SIZE)
    y = noisy(rng, A @ (sparse_vector(rng, count, size(15 * support))[groups] * rng.standard_normal(len(groups))))
    return Data(A=A, y=y, groups=groups, lam=group_lengths(A.T @ y).max() / 30)


def group_lasso(package):
    def solve(d, tolerance):
        settings = {"fit_intercept": False, "tol": tolerance, "max_iter": 1000}
        return coefficients(import_module(package).GroupLasso(GROUP_SIZE, d.lam / len(d.y), **settings), d)

    return Peer(package, (package,), solve)


def net_data(rng, size, aspect=1, rho=0.6, support=1):
    return instance(rng, correlated(rng, *shape(size, 1000, 5000, aspect), rho), size(100 * support), 1 / 50)


def elastic_net(package, module):
    def solve(d, tolerance):
        settings = {"l1_ratio": 0.5, "fit_intercept": False, "tol": tolerance, "max_iter": MOST_ITERATIONS}
        return coefficients(import_module(module).ElasticNet(alpha=2 * d.lam / len(d.y), **settings), d)

    return Peer(package, (package,), solve)


def nonnegative_data(rng, size, aspect=1, rho=0.6, support=1):
    A = correlated(rng, *shape(size, 2000, 500, aspect), rho)
    return Data(A=A, y=noisy(rng, A @ np.abs(sparse_vector(rng, A.shape[1], size(100 * support)))))


def scipy_nnls(d, tolerance):
    from scipy.optimize import nnls

    return nnls(d.A, d.y)[0]


def sklearn_nnls(d, tolerance):
    from sklearn.linear_model import Lasso

    # Its test of the gap needs a penalty, however slight.
    return coefficients(Lasso(1e-12, positive=True, fit_intercept=False, tol=tolerance), d)


def huber_instance(A, y):
    return Data(A=A, y=y, tau=1.345)


def huber_data(rng, size, aspect=1, rho=0.6):
    A = correlated(rng, *shape(size, 20_000, 100, aspect), rho)
    return huber_instance(A, A @ rng.standard_normal(A.shape[1]) + rng.standard_t(2, len(A)))


def huber_objective(d, x):
    residuals = np.abs(d.A @ x - d.y)
    inner = np.minimum(residuals, d.tau)
    return inner @ (residuals - inner / 2)


def skglm_huber(d, tolerance):
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    solver = solvers.AndersonCD(tol=tolerance, fit_intercept=False, p0=d.A.shape[1])
    return GeneralizedLinearEstimator(datafits.Huber(d.tau), penalties.L1(0.0), solver).fit(d.A, d.y).coef_


def scipy_huber(d, tolerance):
    from scipy.optimize import minimize

    def value_and_gradient(x):
        residuals = d.A @ x - d.y
        slopes = np.clip(residuals, -d.tau, d.tau)
        return slopes @ (residuals - slopes / 2), slopes @ d.A

    start, options = np.zeros(d.A.shape[1]), {"ftol": tolerance, "gtol": 0}
    return minimize(value_and_gradient, start, method="L-BFGS-B", jac=True, options=options).x


ROWS = (
    Row(
        name="group_lasso",
        model="minimize squared(A*x, y) + lam*group_norm(x, groups)",
        data=group_data,
        objective=lambda d, x: squares(d, x) + d.lam * group_lengths(x).sum(),
        peers=(group_lasso("celer"), group_lasso("skglm"), group_net(group_size=GROUP_SIZE)),
        bar=1,
        floor=(passes(),),
        order="F",
        python=lambda d, x: cl.minimize(cl.squared(d.A @ x, d.y) + d.lam * cl.group_norm(x, d.groups)),
    ),
    Row(
        name="elastic_net",
        model="minimize squared(A*x, y) + lam*(norm1(x) + sum_squares(x)/2)",
        data=net_data,
        objective=lambda d, x: squares(d, x) + d.lam * (np.abs(x).sum() + x @ x / 2),
        peers=(
            elastic_net("celer", "celer"),
            elastic_net("skglm", "skglm"),
            elastic_net("scikit-learn", "sklearn.linear_model"),
            group_net(l1_share=0.5),
        ),
        bar=1,
        floor=(passes(),),
        order="F",
        python=lambda d, x: cl.minimize(cl.squared(d.A @ x, d.y) + d.lam * (cl.norm1(x) + cl.sum_squares(x) / 2)),
        real=on_real_data(1 / 50),
    ),
    Row(
        name="nnls",
        model="minimize squared(A*x, y) s.t. x >= 0",
        data=nonnegative_data,
        objective=squares,
        violation=lambda d, x: -x.min(),
        peers=(
            Peer("SciPy", ("scipy",), scipy_nnls, (0.0,)),
            Peer("scikit-learn", ("scikit-learn",), sklearn_nnls),
            NONNEGATIVE,
        ),
        bar=1,
        floor=(passes(), SUPPORT),
        order="F",
        python=lambda d, x: cl.minimize(cl.squared(d.A @ x, d.y), [x >= 0]),
        real=fitted_to(REGRESSIONS, lambda A, y: Data(A=A, y=y)),
    ),
    Row(
        name="huber",
        model="minimize huber(A*x, y, tau)",
        data=huber_data,
        objective=huber_objective,
        peers=(Peer("skglm", ("skglm",), skglm_huber), Peer("SciPy L-BFGS", ("scipy",), scipy_huber)),
        bar=1,
        floor=(passes(), GRAM),
        order="F",
        python=lambda d, x: cl.minimize(cl.huber(d.A @ x, d.y, d.tau)),
        real=fitted_to(REGRESSIONS, huber_instance),
    ),
)
