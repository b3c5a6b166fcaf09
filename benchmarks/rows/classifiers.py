"""Sparse logistic regression and the support vector machine."""

import numpy as np

import cvxlite as cl

from ..adelie_peers import group_net
from ..draws import correlated, labels, shape, sparse_vector
from ..floors import SUPPORT, passes
from ..real_data import TWO_CLASSES, fitted_to
from ..row import TOLERANCES, Data, Peer, Row


def logistic_instance(A, y):
    return Data(A=A, y=y, lam=np.abs(A.T @ y).max() / 2 / 30)


def logistic_data(rng, size, aspect=1, rho=0.6, support=1):
    A = correlated(rng, *shape(size, 2000, 5000, aspect), rho)
    return logistic_instance(A, labels(rng, A @ sparse_vector(rng, A.shape[1], size(50 * support))))


def skglm_logistic(d, tolerance):
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(alpha=d.lam / len(d.y), tol=tolerance, fit_intercept=False, max_iter=1000)
    return model.fit(d.A, d.y).coef_.ravel()


def liblinear_logistic(d, tolerance):
    from sklearn.linear_model import LogisticRegression

    settings = {"solver": "liblinear", "fit_intercept": False, "max_iter": 1000, "random_state": 0}
    return LogisticRegression(l1_ratio=1, C=1 / d.lam, tol=tolerance, **settings).fit(d.A, d.y).coef_.ravel()


def svm_instance(A, y):
    return Data(A=A, y=y, lam=5.0)


def svm_data(rng, size, aspect=1, rho=0.6):
    A = correlated(rng, *shape(size, 20_000, 100, aspect), rho)
    return svm_instance(A, labels(rng, A @ rng.standard_normal(A.shape[1])))


def svm_python(d, x):
    return cl.minimize(cl.hinge(d.A @ x, d.y) + d.lam * cl.sum_squares(x))


def liblinear_svm(d, tolerance):
    from sklearn.svm import LinearSVC

    settings = {"loss": "hinge", "dual": True, "fit_intercept": False, "max_iter": 10**6, "random_state": 0}
    return LinearSVC(C=1 / (2 * d.lam), tol=tolerance, **settings).fit(d.A, d.y).coef_.ravel()


ROWS = (
    Row(
        name="logistic_l1",
        model="minimize logistic(A*x, y) + lam*norm1(x)",
        data=logistic_data,
        objective=lambda d, x: np.logaddexp(0, -d.y * (d.A @ x)).sum() + d.lam * np.abs(x).sum(),
        peers=(
            Peer("skglm", ("skglm",), skglm_logistic),
            Peer("LIBLINEAR", ("scikit-learn",), liblinear_logistic, TOLERANCES[:8]),
            group_net(is_logistic=True),
        ),
        bar=2,
        floor=(passes(), SUPPORT),
        is_main=True,
        order="F",
        python=lambda d, x: cl.minimize(cl.logistic(d.A @ x, d.y) + d.lam * cl.norm1(x)),
        real=fitted_to(TWO_CLASSES, logistic_instance),
    ),
    Row(
        name="svm",
        model="minimize hinge(A*x, y) + lam*sum_squares(x)",
        data=svm_data,
        objective=lambda d, x: np.maximum(1 - d.y * (d.A @ x), 0).sum() + d.lam * x @ x,
        peers=(Peer("LIBLINEAR", ("scikit-learn",), liblinear_svm, TOLERANCES[:9]),),
        bar=2,
        floor=(passes(),),
        is_main=True,
        python=svm_python,
        real=fitted_to(TWO_CLASSES, svm_instance),
    ),
)
