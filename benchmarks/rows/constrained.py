"""Models with constraints, for which the peer is a general conic solver."""

import numpy as np
import scipy.sparse as sp

import cvxlite as cl

from ..draws import correlated, noisy, shape, sparse_vector, staircase
from ..floors import GRAM, SUPPORT, SVD, passes
from ..row import Data, Row, cvxpy_peers


def headline_data(rng, size, aspect=1, rho=0, support=1):
    rows, columns = shape(size, 2000, 500, aspect)
    A, C = correlated(rng, rows, columns, rho), rng.standard_normal((size(200), columns))
    B = sp.diags_array([-1.0, 1.0], offsets=(0, 1), shape=(columns - 1, columns), format="csr")
    return Data(A=A, B=B, C=C, y=noisy(rng, A @ staircase(rng, columns, size(10 * support))), lam=rows / 10)


def headline_model(cp, d):
    x = cp.Variable(d.A.shape[1])
    return x, cp.sum_squares(d.A @ x - d.y) / 2 + d.lam * cp.norm1(d.B @ x), [d.C @ x >= 0]


def pursuit_data(rng, size, aspect=1, rho=0, support=1):
    A = correlated(rng, *shape(size, 300, 1500, aspect), rho)
    return Data(A=A, y=A @ sparse_vector(rng, A.shape[1], size(40 * support)))


def pursuit_model(cp, d):
    x = cp.Variable(d.A.shape[1])
    return x, cp.norm1(x), [d.A @ x == d.y]


def completion_data(rng, size, aspect=1, support=1):
    (rows, columns), rank = shape(size, 100, 100, aspect), round(3 * support)
    truth = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns))
    seen = rng.random(truth.shape) < 0.35
    return Data(seen=seen, y=truth[seen])


def completion_model(cp, d):
    x = cp.Variable(d.seen.shape)
    return x, cp.normNuc(x), [x[d.seen] == d.y]


ROWS = (
    Row(
        name="headline",
        model="minimize loss(Ax,y) + lam*norm1(Bx) s.t. Cx>=0",
        data=headline_data,
        objective=lambda d, x: np.sum((d.A @ x - d.y) ** 2) / 2 + d.lam * np.abs(d.B @ x).sum(),
        violation=lambda d, x: np.max(-d.C @ x),
        peers=cvxpy_peers(headline_model, "SCS", "Clarabel"),
        bar=30,
        floor=(GRAM,),
        is_main=True,
        python=lambda d, x: cl.minimize(cl.squared(d.A @ x, d.y) + d.lam * cl.norm1(d.B @ x), [d.C @ x >= 0]),
    ),
    Row(
        name="basis_pursuit",
        model="minimize norm1(x) s.t. A*x == y",
        data=pursuit_data,
        objective=lambda d, x: np.abs(x).sum(),
        violation=lambda d, x: np.abs(d.A @ x - d.y).max(),
        peers=cvxpy_peers(pursuit_model, "SCS"),
        bar=10,
        floor=(passes(), SUPPORT),
        is_main=True,
        python=lambda d, x: cl.minimize(cl.norm1(x), [d.A @ x == d.y]),
    ),
    Row(
        name="matrix_completion",
        model="var x[rows(seen), cols(seen)]; minimize norm_nuc(x) s.t. x[seen] == y",
        data=completion_data,
        objective=lambda d, x: np.linalg.norm(x, "nuc"),
        violation=lambda d, x: np.abs(x[d.seen] - d.y).max(),
        peers=cvxpy_peers(completion_model, "SCS"),
        bar=3,
        floor=(SVD,),
        is_main=True,
        python=lambda d, x: cl.minimize(cl.norm_nuc(x), [x[d.seen] == d.y]),
        variable=lambda d: cl.Variable(d.seen.shape, "x"),
    ),
)
