import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from sklearn.covariance import graphical_lasso

import cvxlite as cl
from cvxlite.solvers.functions import NuclearNorm
from cvxlite.solvers.proximal.shrinkage import prox_of
from tests.dual.models import assert_agrees_with_barrier, used

COMPLETION = "var Z[rows(M), cols(M)]\nminimize norm_nuc(Z) s.t. W .* Z == W .* M"
PURSUIT = "var x[cols(A)]\nminimize norm1(x) s.t. A*x == b"
MODELS = (
    COMPLETION,
    "var Z[6, 8]\nminimize norm_nuc(Z) s.t. Z[mask] == M[mask]",
    "var Z[6, 8]\nminimize squared(W .* Z, W .* M) + lam*norm_nuc(Z)",
    "var Z[6, 8]\nminimize logistic(Z, signs) + lam*norm_nuc(Z)",
    "var Z[6, 8]\nminimize squared(X*Z, Y) + lam*norm_nuc(Z)",
    "var Z[6, 8]\nminimize norm_nuc(Z) + 0.4*norm1(M - Z)",
    "var Z[6, 8]\nminimize squared(Z, M) + lam*tv(Z)",
    PURSUIT,
    "var x[cols(A)]\nminimize norm1(w .* (x - 1)) + 0.1*sum(x) s.t. S*x == b",
    "var x[cols(A)]\nminimize squared(A*x, b) + lam*group_norm(x, groups) + 0.1*norm1(x) s.t. x >= 0",
    "var P[6, 6] symmetric\nminimize trace(C*P) - log_det(P) + 0.2*lam*norm1(P)",
    "var P[6, 6] symmetric\nminimize squared(P, C - 1) s.t. P >> 0, diag(P) == 1",
)


def solve(text, **data):
    result = cl.parse(text, **data).solve(backend="proximal", polish=False)
    assert (result.backend, result.status) == ("proximal", "optimal")
    return result


def low_rank(rng, rows, cols, rank):
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, cols))


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_barrier(seed):
    rng = np.random.default_rng(seed)
    M, mask, A, X = (
        low_rank(rng, 6, 8, 2),
        rng.random((6, 8)) < 0.7,
        rng.normal(size=(12, 40)),
        rng.normal(size=(20, 6)),
    )
    text, data = used(
        MODELS[seed % len(MODELS)],
        M=M,
        mask=mask,
        W=mask.astype(float),
        signs=np.sign(M),
        X=X,
        Y=X @ M + rng.normal(size=(20, 8)),
        C=np.cov(X.T),
        A=A,
        S=sp.csr_array(A * (rng.random(A.shape) < 0.3)),
        b=A[:, : rng.integers(1, 9)].sum(axis=1),
        w=rng.uniform(0.5, 2, 40),
        groups=np.arange(40) // 4,
        lam=rng.uniform(0.2, 1),
    )
    assert_agrees_with_barrier("proximal", text, data)


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_completion_recovers_a_low_rank_matrix(unit):
    rng = np.random.default_rng(0)
    M, W = unit * low_rank(rng, 50, 40, 2), (rng.random((50, 40)) < 0.5).astype(float)
    result = cl.parse(COMPLETION, M=M, W=W).solve()
    assert (result.backend, result.status, result.certificate.unique.verdict) == ("proximal", "optimal", "yes")
    np.testing.assert_allclose(result["Z"], M, atol=1e-7 * unit)


def test_partial_decompositions_follow_a_changing_rank():
    rng = np.random.default_rng(1)
    function, left, right = NuclearNorm((40, 60)), *(np.linalg.qr(rng.normal(size=(n, 40))).Q for n in (40, 60))
    prox, v = prox_of(function), (left * 0.7 ** np.arange(40) @ right.T).ravel()
    for step in (0.5, 0.1, 0.002, 1e-6, 0.3, 2.0, 0.5):
        np.testing.assert_allclose(prox(v, step), function.prox(v, step), atol=1e-10)


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_pursuit_recovers_a_sparse_vector_with_exact_zeros(unit):
    rng = np.random.default_rng(2)
    A, x = rng.normal(size=(60, 300)), unit * np.r_[rng.normal(size=8), np.zeros(292)]
    np.testing.assert_allclose(solve(PURSUIT, A=A, b=A @ x)["x"], x, rtol=1e-11, atol=0)


def test_pursuit_of_a_dense_vector_ends_on_the_vertex_of_highs():
    rng = np.random.default_rng(3)
    A, b = rng.normal(size=(50, 200)), rng.normal(size=50)
    parts = linprog(np.ones(400), A_eq=np.hstack([A, -A]), b_eq=b).x
    x = solve(PURSUIT, A=A, b=b)["x"]
    np.testing.assert_allclose(x, parts[:200] - parts[200:], atol=1e-9)
    assert np.count_nonzero(x) == 50


def test_pursuit_with_repeated_equations():
    rng = np.random.default_rng(4)
    A = np.tile(rng.normal(size=(15, 60)), (2, 1))
    assert_agrees_with_barrier("proximal", PURSUIT, {"A": A, "b": A[:, :3].sum(axis=1)})


def test_graphical_lasso_matches_scikit_learn_zeros_included():
    C = np.cov(np.random.default_rng(5).normal(size=(15, 60)) * np.linspace(0.5, 3, 15)[:, None])
    text = "var P[15, 15] symmetric\nminimize trace(C*P) - log_det(P) + 0.2*norm1(W .* P)"
    P, expected = solve(text, C=C, W=1 - np.eye(15))["P"], graphical_lasso(C, 0.2, tol=1e-10, enet_tol=1e-12)[1]
    np.testing.assert_allclose(P, expected, atol=1e-7)
    assert np.array_equal(P == 0, expected == 0)


def test_inconsistent_equations_are_not_called_optimal():
    problem = cl.parse(PURSUIT, A=np.ones((2, 4)), b=np.array([1.0, 2.0]))
    assert problem.solve(backend="proximal").status != "optimal"


@pytest.mark.parametrize(
    ("objective", "reason"),
    [
        ("squared(x, y)", "no term needs"),
        ("poisson_identity(x, y) + norm1(x)", "neither a proximal map nor a gradient"),
        ("poisson_log(x, y) + tv(x)", "has no proximal map"),
    ],
)
def test_refusals_name_the_cause(objective, reason):
    with pytest.raises(cl.Error, match=reason):
        cl.parse(f"var x[3]\nminimize {objective}", y=np.ones(3)).solve(backend="proximal")


@pytest.mark.parametrize("noise", [1e-6, 3e-8])
def test_a_low_rank_matrix_is_completed_from_rounded_entries(noise):
    rng = np.random.default_rng(0)
    truth, seen = rng.normal(size=(40, 2)) @ rng.normal(size=(2, 40)), rng.random((40, 40)) < 0.6
    y = truth[seen] * (1 + noise * rng.normal(size=seen.sum()))
    problem = cl.parse("var Z[40, 40]\nminimize norm_nuc(Z) s.t. Z[seen] == y", seen=seen, y=y)
    result = problem.solve(backend="proximal", polish=False)
    assert result.status == "optimal" and result.iterations < 1000
    np.testing.assert_allclose(result["Z"], truth, atol=100 * noise)


@pytest.mark.parametrize("noise", [1e-6, 3e-8])
def test_a_sparse_vector_is_recovered_from_rounded_measurements(noise):
    rng = np.random.default_rng(0)
    A, truth = rng.normal(size=(50, 150)), np.r_[rng.normal(size=6), np.zeros(144)]
    y = A @ truth * (1 + noise * rng.normal(size=50))
    result = cl.parse("minimize norm1(x) s.t. A*x == y", A=A, y=y).solve(backend="proximal", polish=False)
    assert result.status == "optimal"
    np.testing.assert_allclose(result["x"], truth, atol=100 * noise)
