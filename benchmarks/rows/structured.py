"""An image, a portfolio under a factor model, and a sparse inverse covariance."""

import numpy as np

import cvxlite as cl

from ..draws import correlated, noisy, shape, staircase
from ..floors import INVERSE, SWEEP, passes
from ..real_data import IMAGES, MANY_CLASSES, fitted_to
from ..row import TOLERANCES, Data, Peer, Row, cvxpy_peers, like_y


def image_data(rng, size, aspect=1, support=1):
    down, across = (staircase(rng, length, size(6 * support)) for length in shape(size, 100, 100, aspect))
    return Data(y=noisy(rng, 2 * np.outer(down, across)), lam=1.0)


def image_objective(d, x):
    return np.sum((x - d.y) ** 2) / 2 + d.lam * sum(np.abs(np.diff(x, axis=axis)).sum() for axis in (0, 1))


def image_model(cp, d):
    x = cp.Variable(d.y.shape)
    variation = sum(cp.sum(cp.abs(cp.diff(x, axis=axis))) for axis in (0, 1))
    return x, cp.sum_squares(x - d.y) / 2 + d.lam * variation, []


def portfolio_data(rng, size, aspect=1):
    assets, factors = shape(size, 2000, 30, aspect)
    exposures = rng.standard_normal((factors, assets))
    return Data(F=exposures, own=rng.uniform(0.5, 3, assets), mu=rng.standard_normal(assets), lam=1.0)


def portfolio_model(cp, d):
    x = cp.Variable(len(d.mu))
    risk = cp.sum_squares(d.F @ x) + cp.sum_squares(cp.multiply(d.own, x))
    return x, d.lam * risk - d.mu @ x, [cp.sum(x) == 1, x >= 0]


def portfolio_python(d, x):
    risk = cl.sum_squares(d.F @ x) + cl.sum_squares(d.own * x)
    return cl.minimize(d.lam * risk - d.mu @ x, [cl.sum(x) == 1, x >= 0])


def covariance_instance(samples):
    return Data(C=np.cov(samples, rowvar=False), off=1 - np.eye(samples.shape[1]), lam=0.1)


def covariance_data(rng, size, rho=0.6):
    return covariance_instance(correlated(rng, 2 * size(100), size(100), rho))


def sklearn_graphical_lasso(d, tolerance):
    from sklearn.covariance import graphical_lasso

    return graphical_lasso(d.C, d.lam, tol=tolerance, enet_tol=tolerance, max_iter=100)[1]


ROWS = (
    Row(
        name="tv_image",
        model="minimize squared(x, y) + lam*tv(x)",
        data=image_data,
        objective=image_objective,
        peers=cvxpy_peers(image_model, "Clarabel"),
        bar=1,
        floor=(SWEEP,),
        python=lambda d, x: cl.minimize(cl.squared(x, d.y) + d.lam * cl.tv(x)),
        variable=like_y,
        real=fitted_to(IMAGES, lambda y: Data(y=y, lam=10.0)),
    ),
    Row(
        name="portfolio",
        model="minimize lam*(sum_squares(F*x) + sum_squares(own .* x)) - mu'x s.t. sum(x) == 1, x >= 0",
        data=portfolio_data,
        objective=lambda d, x: d.lam * (np.sum((d.F @ x) ** 2) + np.sum((d.own * x) ** 2)) - d.mu @ x,
        violation=lambda d, x: max(abs(x.sum() - 1), -x.min()),
        peers=cvxpy_peers(portfolio_model, "Clarabel", "SCS", "PIQP"),
        bar=1,
        floor=(passes("F"),),
        python=portfolio_python,
        variable=lambda d: cl.Variable(len(d.mu), "x"),
    ),
    Row(
        name="graphical_lasso",
        model="var x[rows(C), rows(C)] symmetric; minimize trace(C*x) - log_det(x) + lam*norm1(off .* x)",
        data=covariance_data,
        objective=lambda d, x: np.sum(d.C * x) - np.linalg.slogdet(x)[1] + d.lam * np.abs(d.off * x).sum(),
        peers=(Peer("scikit-learn", ("scikit-learn",), sklearn_graphical_lasso, TOLERANCES[:8]),),
        bar=1,
        floor=(INVERSE,),
        python=lambda d, x: cl.minimize(cl.trace(d.C @ x) - cl.log_det(x) + d.lam * cl.norm1(d.off * x)),
        variable=lambda d: cl.Variable(d.C.shape, "x", symmetric=True),
        real=fitted_to(MANY_CLASSES, lambda samples, _: covariance_instance(samples)),
    ),
)
