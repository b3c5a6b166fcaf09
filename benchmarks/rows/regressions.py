"""Tall regressions without a penalty."""

import numpy as np

import cvxlite as cl

from ..draws import correlated, shape
from ..floors import GRAM, passes
from ..real_data import COUNTS, REGRESSIONS, fitted_to
from ..row import Data, Peer, Row


def instance(A, y):
    return Data(A=A, y=y)


def poisson_data(rng, size, aspect=1, rho=0.9):
    A = correlated(rng, *shape(size, 200_000, 50, aspect), rho)
    signal = A @ rng.standard_normal(A.shape[1])
    return instance(A, rng.poisson(np.exp(0.7 * signal / signal.std())).astype(float))


def sklearn_poisson(d, tolerance):
    from sklearn.linear_model import PoissonRegressor

    return PoissonRegressor(alpha=0, solver="newton-cholesky", fit_intercept=False, tol=tolerance).fit(d.A, d.y).coef_


def glum_poisson(d, tolerance):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="poisson", alpha=0, fit_intercept=False, gradient_tol=tolerance)
    return model.fit(d.A, d.y).coef_


def median_data(rng, size, aspect=1, rho=0):
    A = correlated(rng, *shape(size, 20_000, 50, aspect), rho)
    return instance(A, A @ rng.standard_normal(A.shape[1]) + rng.standard_t(2, len(A)))


def statsmodels_median(d, tolerance):
    from statsmodels.regression.quantile_regression import QuantReg

    return QuantReg(d.y, d.A).fit(q=0.5, p_tol=tolerance, max_iter=10_000).params


ROWS = (
    Row(
        name="poisson_glm",
        model="minimize poisson_log(A*x, y)",
        data=poisson_data,
        objective=lambda d, x: np.exp(d.A @ x).sum() - d.y @ (d.A @ x),
        peers=(Peer("scikit-learn Newton", ("scikit-learn",), sklearn_poisson), Peer("glum", ("glum",), glum_poisson)),
        bar=2,
        floor=(passes(), GRAM),
        is_main=True,
        python=lambda d, x: cl.minimize(cl.poisson_log(d.A @ x, d.y)),
        real=fitted_to(COUNTS, instance),
    ),
    Row(
        name="median_regression",
        model="minimize absolute(A*x, y)",
        data=median_data,
        objective=lambda d, x: np.abs(d.A @ x - d.y).sum(),
        peers=(Peer("statsmodels", ("statsmodels",), statsmodels_median),),
        bar=3,
        floor=(passes(), GRAM),
        is_main=True,
        python=lambda d, x: cl.minimize(cl.absolute(d.A @ x, d.y)),
        real=fitted_to(REGRESSIONS, instance),
    ),
)
