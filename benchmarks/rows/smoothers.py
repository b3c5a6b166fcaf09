"""Smoothers of a sequence, with one unknown per observation."""

import numpy as np
from scipy.special import xlogy

import cvxlite as cl

from ..draws import noisy, staircase
from ..floors import BANDED, SWEEP
from ..real_data import SERIES, fitted_to
from ..row import Data, Peer, Row, cvxpy_peers, like_y


def gaussian_data(rng, size, support=1):
    return Data(y=noisy(rng, staircase(rng, size(10**6), size(1000 * support))), lam=10.0)


def condat(d, tolerance):
    from TVDCondat2013 import tvd_2013

    return tvd_2013(d.y, d.lam)


def poisson_data(rng, size, support=1):
    return Data(y=rng.poisson(5 * np.exp(staircase(rng, size(10_000), size(50 * support)))).astype(float), lam=3.0)


def poisson_model(cp, d):
    x, counted = cp.Variable(len(d.y), nonneg=True), np.flatnonzero(d.y)
    return x, cp.sum(x) - d.y[counted] @ cp.log(x[counted]) + d.lam * cp.tv(x), []


def trend_data(rng, size, support=1):
    slopes = staircase(rng, size(50_000), size(50 * support)) / 100
    return Data(y=noisy(rng, np.cumsum(slopes)), lam=500.0)


def trend_model(cp, d):
    x = cp.Variable(len(d.y))
    return x, cp.sum_squares(x - d.y) / 2 + d.lam * cp.norm1(cp.diff(x, 2)), []


def smoothed(d, x, order):
    return np.sum((x - d.y) ** 2) / 2 + d.lam * np.abs(np.diff(x, order)).sum()


ROWS = (
    Row(
        name="tv_gaussian",
        model="minimize squared(x, y) + lam*tv(x)",
        data=gaussian_data,
        objective=lambda d, x: smoothed(d, x, 1),
        peers=(Peer("Condat's C++", ("TVDCondat2013",), condat, tolerances=(0.0,)),),
        bar=0.5,
        floor=(SWEEP,),
        is_main=True,
        dimensions=1,
        variable=like_y,
        python=lambda d, x: cl.minimize(cl.squared(x, d.y) + d.lam * cl.tv(x)),
        real=fitted_to(SERIES, lambda y: Data(y=y, lam=10.0)),
    ),
    Row(
        name="tv_poisson",
        model="minimize poisson_identity(x, y) + lam*tv(x)",
        data=poisson_data,
        objective=lambda d, x: np.sum(x - xlogy(d.y, x)) + d.lam * np.abs(np.diff(x)).sum(),
        violation=lambda d, x: -x.min(),
        peers=cvxpy_peers(poisson_model, "Clarabel"),
        bar=30,
        floor=(SWEEP,),
        is_main=True,
        dimensions=1,
        variable=like_y,
        python=lambda d, x: cl.minimize(cl.poisson_identity(x, d.y) + d.lam * cl.tv(x)),
        real=fitted_to({"sunspots": SERIES["sunspots"]}, lambda y: Data(y=np.round(y), lam=3.0)),
    ),
    Row(
        name="trend_filter",
        model="minimize squared(x, y) + lam*norm1(diff(x, 2))",
        data=trend_data,
        objective=lambda d, x: smoothed(d, x, 2),
        peers=cvxpy_peers(trend_model, "Clarabel"),
        bar=5,
        floor=(BANDED,),
        is_main=True,
        dimensions=1,
        variable=like_y,
        python=lambda d, x: cl.minimize(cl.squared(x, d.y) + d.lam * cl.norm1(cl.diff(x, 2))),
        real=fitted_to(SERIES, lambda y: Data(y=y, lam=500.0)),
    ),
)
