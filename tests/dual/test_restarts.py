"""Warm starts and time limits, in `dual_cd` and `proximal` alike."""

import numpy as np
import pytest

import cvxlite as cl
from tests.dual.models import observations, rbf, used

RNG = np.random.default_rng(0)
X, _, LABELS = observations(RNG, 400, 30)
M, W = RNG.normal(size=(30, 2)) @ RNG.normal(size=(2, 30)), (RNG.random((30, 30)) < 0.6).astype(float)
DATA = {"X": X, "K": rbf(X), "y": LABELS, "M": M, "W": W, "C": np.cov(X.T), "lam": 0.5}
FIELD = "var Z[30, 30]\nminimize squared(Z, M) + lam*tv(Z)"
ITERATIVE = [
    ("dual_cd", "var b0, b[30]\nminimize hinge(b0 + X*b, y) + lam*sum_squares(b)"),
    ("dual_cd", "var b0, a[400]\nminimize hinge(b0 + K*a, y) + lam*quad_form(a, K)"),
    ("proximal", "var Z[30, 30]\nminimize squared(Z, M, weights=W) + lam*norm_nuc(Z)"),
    ("proximal", "var S[30, 30] symmetric\nminimize trace(C*S) - log_det(S) + 0.1*lam*norm1(S)"),
    ("proximal", "var b[30]\nminimize logistic(X*b, y) + lam*norm2(b)"),
]


def parse(text, **changes):
    return cl.parse(text, **used(text, **DATA | changes)[1])


@pytest.mark.parametrize(("backend", "text"), [*ITERATIVE, ("dual_cd", FIELD)])
@pytest.mark.parametrize("lam", [0.05, 0.55, 20.0])
def test_a_warm_start_reaches_the_cold_answer(backend, text, lam):
    problem = parse(text)
    problem.solve(backend=backend)
    warm = problem.with_values(lam=lam).solve(backend=backend, polish=False)
    assert warm.status == "optimal"
    assert warm.objective == pytest.approx(parse(text, lam=lam).solve(backend=backend).objective, rel=1e-8)


@pytest.mark.parametrize(("backend", "text"), ITERATIVE)
def test_a_start_at_the_solution_saves_iterations(backend, text):
    problem = parse(text)
    cold = problem.solve(backend=backend, polish=False)
    assert problem.with_values(lam=0.5).solve(backend=backend, polish=False).iterations < cold.iterations


def test_a_flow_from_far_larger_data_does_no_harm():
    problem = parse(FIELD, M=1e12 * M, lam=1e14)
    problem.solve(backend="dual_cd")
    result = problem.with_values(M=M).solve(backend="dual_cd", polish=False)
    np.testing.assert_allclose(result["Z"], M.mean(), atol=1e-13)


@pytest.mark.parametrize(("backend", "text"), ITERATIVE)
def test_an_expired_limit_ends_the_run(backend, text):
    assert parse(text).solve(backend=backend, time_limit=1e-9).status == "limit"
