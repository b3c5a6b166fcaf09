"""A dense lasso written for CVXPY, and solved through `from_cvxpy`. Both sides pay for building CVXPY's problem."""

import cvxlite as cl

from ..draws import correlated
from ..floors import SUPPORT, passes
from ..row import Row, cvxpy_peers
from .lasso import cvxpy_model, instance, objective


def data(rng, size):
    return instance(rng, correlated(rng, size(500), size(2000)), size(50), 1 / 50)


def converted(d):
    import cvxpy

    _, loss, constraints = cvxpy_model(cvxpy, d)
    return cl.from_cvxpy(cvxpy.Problem(cvxpy.Minimize(loss), constraints))


PEERS = cvxpy_peers(cvxpy_model, "Clarabel", "SCS")

ROWS = (Row("lasso_from_cvxpy", converted, data, objective, PEERS, bar=20, floor=(passes(), SUPPORT), is_varied=False),)
