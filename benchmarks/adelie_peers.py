"""adelie, which needs NumPy 1 and so runs from an environment of its own. It averages the loss."""

import os

import numpy as np

from .row import Peer

TOLERANCES = tuple(10.0**-digits for digits in range(4, 19))
LEAD_IN = tuple(2.5**power for power in range(8, -1, -1))
"""adelie reaches one penalty several times sooner along a short path than in one jump."""


def _settings(tolerance):
    return {"tol": tolerance, "n_threads": int(os.environ["OMP_NUM_THREADS"])}


def group_net(is_logistic=False, group_size=1, l1_share=1.0):
    """For one lam or a path of them. Of the penalty, `l1_share` is the groups' lengths and the rest half squares."""

    def solve(d, tolerance):
        import adelie

        settings, (rows, columns) = _settings(tolerance), d.A.shape
        wrap = adelie.matrix.dense if isinstance(d.A, np.ndarray) else adelie.matrix.sparse
        loss = adelie.glm.binomial((1 + d.y) / 2) if is_logistic else adelie.glm.gaussian(d.y)
        groups = np.arange(0, columns, group_size)
        state = adelie.grpnet(
            wrap(d.A, n_threads=settings["n_threads"]),
            loss,
            groups=groups,
            alpha=l1_share,
            penalty=np.ones(len(groups), d.y.dtype),
            lmda_path=(d.lam if np.ndim(d.lam) else np.multiply(d.lam, LEAD_IN)) / (rows * l1_share),
            irls_tol=tolerance,
            newton_tol=max(1e-12, 100 * np.finfo(d.y.dtype).eps),
            intercept=False,
            early_exit=False,
            progress_bar=False,
            **settings,
        )
        return state.betas.toarray() if np.ndim(d.lam) else state.betas[-1].toarray().ravel()

    return Peer("adelie", ("adelie",), solve, TOLERANCES, is_apart=True)


def _nonnegative(d, tolerance):
    from adelie.solver import bvls

    lower = np.zeros(d.A.shape[1], d.y.dtype)
    return np.array(bvls(d.A, d.y, lower, lower + np.finfo(d.y.dtype).max, **_settings(tolerance)).beta)


NONNEGATIVE = Peer("adelie", ("adelie",), _nonnegative, TOLERANCES, is_apart=True)
