"""Uses of the functions, each beside CVXPY's spelling of it."""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import nonneg_wrap

import cvxlite as cl

_random = np.random.default_rng(1)
Y = np.array([2.0, 0, 1, 4])
SIGNS = np.array([1.0, -1, -1, 1])
WEIGHTS = np.array([1.0, 2, 0, 0.5])
ROOT = _random.normal(size=(4, 4))
P = ROOT @ ROOT.T
SMALL = _random.normal(size=(2, 3))
ONE_HOT = np.eye(3)[[2, 0]]

# The kinds of argument: any vector, a positive one, any 2×3 matrix, and a positive definite 3×3 one.
SHAPES = {"vector": (4,), "positive": (4,), "matrix": (2, 3), "definite": (3, 3)}


def _xexp(x):
    """CVXPY's rules want the sign to be known. Its conic form holds the domain anyway."""
    return cp.xexp(nonneg_wrap(x))


SAMPLES = {
    "abs": ("vector", cl.abs, cp.abs),
    "pos": ("vector", cl.pos, cp.pos),
    "neg": ("vector", cl.neg, cp.neg),
    "square": ("vector", cl.square, cp.square),
    "sqrt": ("positive", cl.sqrt, cp.sqrt),
    "exp": ("vector", cl.exp, cp.exp),
    "log": ("positive", cl.log, cp.log),
    "log1p": ("positive", cl.log1p, cp.log1p),
    "entr": ("positive", cl.entr, cp.entr),
    "rel_entr": ("positive", lambda x: cl.rel_entr(x[:2], x[2:]), lambda x: cp.rel_entr(x[:2], x[2:])),
    "rel_entr to data": ("positive", lambda x: cl.rel_entr(x, Y + 1), lambda x: cp.rel_entr(x, Y + 1)),
    "kl_div": ("positive", lambda x: cl.kl_div(x[:3], x[3]), lambda x: cp.kl_div(x[:3], x[3])),
    "kl_div from data": ("positive", lambda x: cl.kl_div(Y, x), lambda x: cp.kl_div(Y, x)),
    "inv_pos": ("positive", cl.inv_pos, cp.inv_pos),
    "softplus": ("vector", cl.softplus, cp.logistic),
    "maximum": ("vector", lambda x: cl.maximum(x, 1 - x, 0.6), lambda x: cp.maximum(x, 1 - x, 0.6)),
    "minimum": ("vector", lambda x: cl.minimum(x, Y - 1), lambda x: cp.minimum(x, Y - 1)),
    "power 4": ("vector", lambda x: x**4, lambda x: x**4),
    "power 1.5": ("positive", lambda x: x**1.5, lambda x: x**1.5),
    "power 0.25": ("positive", lambda x: x**0.25, lambda x: x**0.25),
    "power -0.5": ("positive", lambda x: x**-0.5, lambda x: x**-0.5),
    "power of abs": ("vector", lambda x: abs(x) ** 3, lambda x: cp.abs(x) ** 3),
    "power of data": ("vector", lambda x: 2**x, lambda x: cp.exp(np.log(2) * x)),
    "sum": ("matrix", lambda x: cl.sum(x, axis=0), lambda x: cp.sum(x, axis=0)),
    "mean": ("matrix", lambda x: cl.mean(x, axis=1), lambda x: cp.mean(x, axis=1)),
    "cumsum": ("matrix", lambda x: cl.cumsum(x, axis=1), lambda x: cp.cumsum(x, axis=1)),
    "diff": ("matrix", lambda x: cl.diff(x, 2, axis=1), lambda x: cp.diff(x, 2, axis=1)),
    "trace": ("definite", lambda x: cl.trace(P[:3, :3] @ x), lambda x: cp.trace(P[:3, :3] @ x)),
    "diag": ("vector", cl.diag, cp.diag),
    "reshape": ("matrix", lambda x: cl.reshape(x.T, -1, 3), lambda x: cp.reshape(x.T, (2, 3), order="C")),
    "hstack": ("matrix", lambda x: cl.hstack(x, SMALL, -x), lambda x: cp.hstack([x, SMALL, -x])),
    "vstack": ("matrix", lambda x: cl.vstack(x @ P[:3, :3], SMALL), lambda x: cp.vstack([x @ P[:3, :3], SMALL])),
    "dot": ("matrix", lambda x: cl.dot(SMALL, x), lambda x: cp.sum(cp.multiply(SMALL, x))),
    "kron": ("matrix", lambda x: cl.kron(SMALL, x), lambda x: cp.kron(SMALL, x)),
    "conv": ("vector", lambda x: cl.conv(Y[:3], x), lambda x: cp.convolve(Y[:3], x)),
    "sum_squares": ("matrix", cl.sum_squares, cp.sum_squares),
    "norm1": ("matrix", lambda x: cl.norm1(x, axis=0), lambda x: cp.norm1(x, axis=0)),
    "norm2": ("matrix", lambda x: cl.norm2(x, axis=0), lambda x: cp.norm(x, 2, axis=0)),
    "norm_inf": ("matrix", lambda x: cl.norm_inf(x, axis=1), lambda x: cp.norm_inf(x, axis=1)),
    "norm": ("vector", lambda x: cl.norm(x, 3), lambda x: cp.norm(x, 3)),
    "norm_fro": ("matrix", cl.norm_fro, lambda x: cp.norm(x, "fro")),
    "norm_nuc": ("matrix", cl.norm_nuc, cp.normNuc),
    "sigma_max": ("matrix", cl.sigma_max, cp.sigma_max),
    "lambda_max": ("definite", cl.lambda_max, cp.lambda_max),
    "lambda_min": ("definite", cl.lambda_min, cp.lambda_min),
    "log_det": ("definite", cl.log_det, cp.log_det),
    "log_sum_exp": ("matrix", lambda x: cl.log_sum_exp(x, axis=0), lambda x: cp.log_sum_exp(x, axis=0)),
    "geo_mean": ("positive", lambda x: cl.geo_mean(x[:3]), lambda x: cp.geo_mean(x[:3])),
    "max": ("matrix", lambda x: cl.max(x, axis=0), lambda x: cp.max(x, axis=0)),
    "min": ("vector", cl.min, cp.min),
    "sum_largest": ("vector", lambda x: cl.sum_largest(x, 2), lambda x: cp.sum_largest(x, 2)),
    "quad_form": ("vector", lambda x: cl.quad_form(x, P), lambda x: cp.quad_form(x, P)),
    "quad_over_lin": ("positive", lambda x: cl.quad_over_lin(x[1:], x[0]), lambda x: cp.quad_over_lin(x[1:], x[0])),
    "matrix_frac": ("definite", lambda x: cl.matrix_frac(Y[:3], x), lambda x: cp.matrix_frac(Y[:3], x)),
    "tv": ("matrix", cl.tv, lambda x: cp.sum(cp.abs(cp.diff(x))) + cp.sum(cp.abs(cp.diff(x, axis=1)))),
    "xexp": ("positive", lambda x: cl.xexp(x / 4), lambda x: _xexp(x / 4)),
    "cummax": ("matrix", lambda x: cl.cummax(x, axis=1), lambda x: cp.cummax(x, axis=1)),
    "scaled_huber": (
        "positive",
        lambda x: cl.scaled_huber(x[1:] - 1, x[0], 0.7),
        lambda x: cp.huber(x[1:] - 1, 0.7, t=x[0]) / 2,
    ),
    "concave_norm": ("positive", lambda x: cl.concave_norm(x, 0.25), lambda x: cp.pnorm(x, 0.25)),
    "harmonic_mean": ("positive", cl.harmonic_mean, cp.harmonic_mean),
    "lambda_sum_largest": ("definite", lambda x: cl.lambda_sum_largest(x, 2), lambda x: cp.lambda_sum_largest(x, 2)),
    "tr_inv": ("definite", cl.tr_inv, cp.tr_inv),
    "von_neumann_entr": ("definite", cl.von_neumann_entr, lambda x: cp.von_neumann_entr(cp.symmetric_wrap(x))),
    "group_norm": ("vector", lambda x: cl.group_norm(x, [7, 1, 7, 1]), lambda x: cp.norm(x[::2]) + cp.norm(x[1::2])),
}

LOSSES = {
    "squared": ("vector", (Y,), lambda u: (u - Y) ** 2 / 2),
    "absolute": ("vector", (Y,), lambda u: cp.abs(u - Y)),
    "huber": ("vector", (Y, 1.2), lambda u: cp.huber(u - Y, 1.2) / 2),
    "quantile": ("vector", (Y, 0.3), lambda u: cp.maximum(0.3 * (Y - u), -0.7 * (Y - u))),
    "eps_insensitive": ("vector", (Y, 0.7), lambda u: cp.pos(cp.abs(u - Y) - 0.7)),
    "hinge": ("vector", (SIGNS,), lambda u: cp.pos(1 - cp.multiply(SIGNS, u))),
    "squared_hinge": ("vector", (SIGNS > 0,), lambda u: cp.pos(1 - cp.multiply(SIGNS, u)) ** 2),
    "logistic": ("vector", (SIGNS,), lambda u: cp.logistic(-cp.multiply(SIGNS, u))),
    "binomial": ("vector", (Y, 4), lambda u: 4 * cp.logistic(u) - cp.multiply(Y, u)),
    "poisson_log": ("vector", (Y,), lambda u: cp.exp(u) - cp.multiply(Y, u)),
    "poisson_identity": ("positive", (Y,), lambda u: u - cp.multiply(Y, cp.log(u + (Y == 0)))),
    "gamma_log": ("vector", (Y + 1,), lambda u: u + cp.multiply(Y + 1, cp.exp(-u))),
}
for _name, (_kind, _data, _entries) in LOSSES.items():
    SAMPLES[_name] = (
        _kind,
        lambda u, name=_name, data=_data: getattr(cl, name)(u, *data, weights=WEIGHTS),
        lambda u, entries=_entries: WEIGHTS @ entries(u),
    )
SAMPLES["multinomial"] = (
    "matrix",
    lambda u: cl.multinomial(u, [2, 0], weights=[0, 3]),
    lambda u: np.array([0, 3]) @ (cp.log_sum_exp(u, axis=1) - cp.sum(cp.multiply(ONE_HOT, u), axis=1)),
)


def random_point(kind, random):
    point = random.normal(size=SHAPES[kind])
    return np.exp(point / 2) if kind == "positive" else point @ point.T + np.eye(3) if kind == "definite" else point


def variables(kind):
    symmetric = kind == "definite"
    return cl.Variable(SHAPES[kind], "x", symmetric), cp.Variable(SHAPES[kind], symmetric=symmetric)


def reference_value(objective, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    return problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10), problem.status
