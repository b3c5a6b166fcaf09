"""Multinomial regression, and support vector machines for regression, with a kernel and on sparse data."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import cvxlite as cl

from ..draws import correlated, labels, noisy, scattered, shape
from ..floors import KERNEL, Step, passes
from ..real_data import MANY_CLASSES, REGRESSIONS, TWO_CLASSES, fitted_to
from ..row import TOLERANCES, Data, Peer, Row, like_y
from .classifiers import liblinear_svm, svm_instance, svm_python

CLASSES = 5
KERNEL_ENTRIES = Step("half of K's entries", lambda d, x: lambda: np.exp(d.X[::2] @ (d.gamma * d.X.T)))


def multinomial_instance(A, y):
    return Data(A=A, y=y, lam=0.5, classes=int(y.max()) + 1)


def multinomial_data(rng, size, aspect=1, rho=0.6):
    A = correlated(rng, *shape(size, 10_000, 50, aspect), rho)
    scores = A @ rng.standard_normal((A.shape[1], CLASSES)) / 4
    return multinomial_instance(A, np.argmax(scores + rng.gumbel(size=scores.shape), axis=1))


def multinomial_objective(d, x):
    scores = d.A @ x
    return logsumexp(scores, axis=1).sum() - scores[np.arange(len(d.y)), d.y].sum() + d.lam * np.sum(x**2)


def sklearn_multinomial(solver):
    def solve(d, tolerance):
        from sklearn.linear_model import LogisticRegression

        settings = {"solver": solver, "fit_intercept": False, "tol": tolerance, "max_iter": 10_000}
        return LogisticRegression(C=1 / (2 * d.lam), **settings).fit(d.A, d.y).coef_.T

    return Peer(f"scikit-learn {solver}", ("scikit-learn",), solve)


def svr_instance(A, y):
    return Data(A=A, y=y, tau=0.5, lam=5.0)


def svr_data(rng, size, aspect=1, rho=0.6):
    A = correlated(rng, *shape(size, 10_000, 50, aspect), rho)
    return svr_instance(A, noisy(rng, A @ rng.standard_normal(A.shape[1])))


def liblinear_svr(d, tolerance):
    from sklearn.svm import LinearSVR

    settings = {"epsilon": d.tau, "fit_intercept": False, "max_iter": 10**6, "random_state": 0}
    return LinearSVR(C=1 / (2 * d.lam), tol=tolerance, **settings).fit(d.A, d.y).coef_


def sparse_svm_data(rng, size, aspect=1, density=1):
    rows, columns = shape(size, 20_000, 50_000, aspect)
    A = scattered(rng, rows, columns, density * 50 / columns, "csr")
    return svm_instance(sp.csr_matrix(A), labels(rng, A @ rng.standard_normal(columns)))


def gaussian_kernel(points):
    # LIBSVM keeps a kernel in single precision, and would otherwise solve a slightly different problem.
    return np.exp(-cdist(points, points, "sqeuclidean") / points.shape[1]).astype(np.float32).astype(float)


def curved(rng, size):
    """Points in ten dimensions, and a curved function of them."""
    points = rng.standard_normal((size(2000), 10))
    return points, 3 * points[:, 0] * points[:, 1] + 2 * points[:, 2]


def kernel_svm_instance(points, y):
    return Data(K=gaussian_kernel(points), y=y, lam=0.1)


def kernel_svm_data(rng, size):
    points, signal = curved(rng, size)
    return kernel_svm_instance(points, labels(rng, signal))


def kernel_svr_instance(points, y):
    return Data(K=gaussian_kernel(points), y=y, tau=0.5, lam=0.1)


def kernel_svr_data(rng, size):
    points, signal = curved(rng, size)
    return kernel_svr_instance(points, noisy(rng, signal))


def kernel_python(d, x, loss):
    return cl.minimize(loss(d.K @ x + cl.Variable(name="b")) + d.lam * cl.quad_form(x, d.K))


def rbf_svm_instance(points, y):
    # LIBSVM's own defaults. Under a weaker penalty its single-precision kernel keeps it from the accuracy demanded.
    return Data(X=points, y=y, gamma=1 / points.shape[1], lam=0.5)


def rbf_svm_data(rng, size):
    points, signal = curved(rng, size)
    return rbf_svm_instance(points, labels(rng, signal))


def rbf_svm_objective(d, x):
    support = np.flatnonzero(x[:-1])
    fitted = np.exp(-d.gamma * cdist(d.X, d.X[support], "sqeuclidean")) @ x[support]
    return hinge(d, fitted + x[-1]) + d.lam * x[:-1] @ fitted


def rbf_svm_python(d, x):
    return kernel_python(Data(K=cl.rbf_kernel(d.X, d.gamma), lam=d.lam), x, lambda u: cl.hinge(u, d.y))


def libsvm(machine, kernel="precomputed"):
    """Its x is the coefficients followed by the intercept."""

    def solve(d, tolerance):
        from sklearn import svm

        settings = {"epsilon": d.tau} if machine == "SVR" else {}
        rows, gamma = (d.X, d.gamma) if kernel == "rbf" else (d.K, "scale")
        fit = getattr(svm, machine)(kernel=kernel, gamma=gamma, C=1 / (2 * d.lam), tol=tolerance, **settings)
        fit.fit(rows, d.y)
        return np.append(np.bincount(fit.support_, fit.dual_coef_[0], len(d.y)), fit.intercept_)

    return (Peer("LIBSVM", ("scikit-learn",), solve, TOLERANCES[:10]),)


def with_intercept(problem, d):
    result = problem.solve()
    return np.append(result["x"], result["b"]), result


def with_kernel(loss):
    def objective(d, x):
        fitted = d.K @ x[:-1]
        return loss(d, fitted + x[-1]) + d.lam * x[:-1] @ fitted

    return objective


def hinge(d, u):
    return np.maximum(1 - d.y * u, 0).sum()


def tube(d, u):
    return np.maximum(np.abs(u - d.y) - d.tau, 0).sum()


ROWS = (
    Row(
        name="multinomial",
        model="var x[cols(A), classes]; minimize multinomial(A*x, y) + lam*sum_squares(x)",
        data=multinomial_data,
        objective=multinomial_objective,
        peers=tuple(map(sklearn_multinomial, ("lbfgs", "newton-cholesky", "newton-cg"))),
        bar=1,
        floor=(passes(),),
        python=lambda d, x: cl.minimize(cl.multinomial(d.A @ x, d.y) + d.lam * cl.sum_squares(x)),
        variable=lambda d: cl.Variable((d.A.shape[1], d.classes), "x"),
        real=fitted_to(MANY_CLASSES, multinomial_instance),
    ),
    Row(
        name="svr",
        model="minimize eps_insensitive(A*x, y, tau) + lam*sum_squares(x)",
        data=svr_data,
        objective=lambda d, x: tube(d, d.A @ x) + d.lam * x @ x,
        peers=(Peer("LIBLINEAR", ("scikit-learn",), liblinear_svr, TOLERANCES[:9]),),
        bar=1,
        floor=(passes(),),
        python=lambda d, x: cl.minimize(cl.eps_insensitive(d.A @ x, d.y, d.tau) + d.lam * cl.sum_squares(x)),
        real=fitted_to(REGRESSIONS, svr_instance),
    ),
    Row(
        name="svm_sparse",
        model="minimize hinge(A*x, y) + lam*sum_squares(x)",
        data=sparse_svm_data,
        objective=lambda d, x: hinge(d, d.A @ x) + d.lam * x @ x,
        peers=(Peer("LIBLINEAR", ("scikit-learn",), liblinear_svm, TOLERANCES[:9]),),
        bar=1,
        floor=(passes(),),
        dimensions=1,
        python=svm_python,
    ),
    Row(
        name="kernel_svm",
        model="var x[rows(K)], b; minimize hinge(K*x + b, y) + lam*quad_form(x, K)",
        data=kernel_svm_data,
        objective=with_kernel(hinge),
        peers=libsvm("SVC"),
        bar=1,
        workflow=with_intercept,
        floor=(KERNEL,),
        python=lambda d, x: kernel_python(d, x, lambda u: cl.hinge(u, d.y)),
        variable=like_y,
        real=fitted_to({name: TWO_CLASSES[name] for name in ("breast_cancer", "digits")}, kernel_svm_instance),
    ),
    Row(
        name="kernel_svr",
        model="var x[rows(K)], b; minimize eps_insensitive(K*x + b, y, tau) + lam*quad_form(x, K)",
        data=kernel_svr_data,
        objective=with_kernel(tube),
        peers=libsvm("SVR"),
        bar=1,
        workflow=with_intercept,
        floor=(KERNEL,),
        python=lambda d, x: kernel_python(d, x, lambda u: cl.eps_insensitive(u, d.y, d.tau)),
        variable=like_y,
        real=fitted_to({"diabetes": REGRESSIONS["diabetes"]}, kernel_svr_instance),
    ),
    Row(
        name="rbf_svm",
        model="let K = rbf_kernel(X, gamma); var x[rows(X)], b; minimize hinge(K*x + b, y) + lam*quad_form(x, K)",
        data=rbf_svm_data,
        objective=rbf_svm_objective,
        peers=libsvm("SVC", "rbf"),
        bar=1,
        workflow=with_intercept,
        floor=(KERNEL_ENTRIES,),
        python=rbf_svm_python,
        variable=like_y,
        real=fitted_to({name: TWO_CLASSES[name] for name in ("breast_cancer", "digits")}, rbf_svm_instance),
    ),
)
