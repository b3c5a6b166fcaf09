"""Ten-fold cross-validation of a lasso over 100 penalties, and the fit at the best one. The x is the scores."""

import numpy as np

from ..draws import correlated
from ..floors import passes
from ..row import Peer, Row
from .lasso import MOST_ITERATIONS, PATH_SHARES, instance

MODEL = "var intercept, x\nminimize squared(intercept + A*x, y) + lam*norm1(x)"
FOLDS = 10


def sklearn_scores(d, tolerance):
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    search = LassoCV(alphas=d.values / len(d.y), cv=PredefinedSplit(d.folds), tol=tolerance, max_iter=MOST_ITERATIONS)
    return np.average(search.fit(d.A, d.y).mse_path_, axis=1, weights=np.bincount(d.folds)) / 2


def drawn(rows, columns):
    def data(rng, size):
        d = instance(rng, correlated(rng, size(rows), size(columns)), size(20), 1.0)
        d.values, d.folds = d.lam * PATH_SHARES, rng.permutation(len(d.y)) % FOLDS
        d.exact = sklearn_scores(d, 1e-10)
        return d

    return data


def error(d, scores):
    """An objective is off by the square of the error in x, and a score by its first power: this evens the demand."""
    return 1 + (scores / d.exact - 1) ** 2


def workflow(problem, d):
    validation = problem.cross_validate("lam", d.values, d.folds)
    return validation.scores, problem.with_values(lam=validation.best).solve()


PEERS = (Peer("LassoCV", ("scikit-learn",), sklearn_scores),)

ROWS = tuple(
    Row(name, MODEL, data, error, PEERS, bar=2, workflow=workflow, floor=(passes(),), is_varied=False, order="F")
    for name, data in {"lasso_cv_wide": drawn(300, 2000), "lasso_cv_tall": drawn(5000, 200)}.items()
)
