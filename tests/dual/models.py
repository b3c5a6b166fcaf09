"""Seeded models as (text, data), and the check that a forced backend agrees with the interior point."""

import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl

LOSSES = (
    "hinge({}, labels)",
    "squared_hinge({}, labels)",
    "eps_insensitive({}, y, 0.2)",
    "absolute({}, y, weights=w)",
    "quantile({}, y, 0.3)",
)


def solve(text, **data):
    result = cl.parse(text, **data).solve(backend="dual_cd", polish=False)
    assert (result.backend, result.status) == ("dual_cd", "optimal")
    return result


def assert_agrees_with_barrier(backend, text, data):
    problem = cl.parse(text, **data)
    result, reference = problem.solve(backend=backend, polish=False), problem.solve(backend="barrier")
    assert (result.backend, result.status, reference.status) == (backend, "optimal", "optimal")
    assert result.objective == pytest.approx(reference.objective, rel=1e-7, abs=1e-10)
    return result


def used(text, **data):
    words = set("".join(letter if letter.isalnum() else " " for letter in text).split())
    return text, {name: value for name, value in data.items() if name in words}


def observations(rng, rows, cols):
    X = rng.normal(size=(rows, cols))
    y = X @ rng.normal(size=cols) / np.sqrt(cols) + 0.5 * rng.normal(size=rows)
    return X, y, np.where(y > np.median(y), 1.0, -1.0)


def rbf(X):
    return np.exp(-np.sum((X[:, None] - X) ** 2, axis=2) / X.shape[1])


def machine(seed):
    rng = np.random.default_rng(seed)
    storage = seed // 10 % 5
    rows, cols = [(300, 8), (25, 60), (120, 30), (40, 80), (40, 4)][storage]
    X, y, labels = observations(rng, rows, cols)
    thin = X * (rng.random(X.shape) < 0.3)
    X = [X, np.asfortranarray(X), sp.csr_array(thin), sp.csc_array(thin), rbf(X)][storage]
    variables, prediction = ("b0, b[cols(X)]", "b0 + X*b") if seed % 2 else ("b[cols(X)]", "X*b")
    penalty = "quad_form(b, X)" if storage == 4 else "sum_squares(b)"
    text = f"var {variables}\nminimize {LOSSES[seed % 5].format(prediction)} + lam*{penalty}"
    return used(text, X=X, y=y, labels=labels, w=rng.uniform(0.5, 2, rows), lam=10 ** rng.uniform(-2, 1))


def incidence(rng, nodes, edges):
    tails = rng.integers(nodes, size=edges)
    heads = (tails + rng.integers(1, nodes, size=edges)) % nodes
    identity = sp.eye_array(nodes, format="csr")
    return sp.csr_array(sp.diags_array(rng.choice([-1.0, 1.0, 2.0], edges)) @ (identity[heads] - identity[tails]))


def field(seed):
    rng = np.random.default_rng(seed)
    shape = (7, 9) if seed % 5 == 1 else (60,)
    y = rng.poisson(rng.choice([0.3, 3.0, 30.0]), shape).astype(float)
    loss = ("squared(f, y)", "poisson_identity(f, y)", "squared(f, y, weights=w)")[seed % 3]
    penalty = ("tv(f)", "tv(f)", "norm1(B*f)", "norm1(B*f) + tv(f)", "sum(pos(B*f))")[seed % 5]
    weights = rng.uniform(0.5, 2, shape) * (rng.random(shape) < 0.8)
    text = f"var f[{', '.join(map(str, shape))}]\nminimize {loss} + lam*({penalty})"
    return used(text, y=y, w=weights, B=incidence(rng, 60, rng.choice([40, 150])), lam=rng.choice([0.1, 0.5, 1, 3]))
