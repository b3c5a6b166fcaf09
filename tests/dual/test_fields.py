import cvxpy as cp
import numpy as np
import pytest
from sklearn.isotonic import isotonic_regression

import cvxlite as cl
from cvxlite.solvers.dual import cuts
from tests.dual.models import assert_agrees_with_barrier, field, incidence, solve

POISSON = "var f[len(y)]\nminimize poisson_identity(f, y) + lam*tv(f)"
IMAGE = "var f[rows(y), cols(y)]\nminimize squared(f, y) + lam*tv(f)"


@pytest.mark.parametrize("seed", range(50))
def test_agrees_with_barrier(seed):
    assert_agrees_with_barrier("dual_cd", *field(seed))


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_zero_counts_stay_at_zero_and_a_peak_shrinks(unit):
    # A run of n nodes above both neighbours has the value Σy / (n + 2 lam).
    result = solve(POISSON, y=unit * np.array([0.0, 0, 9, 9, 0, 0]), lam=0.5)
    np.testing.assert_allclose(result["f"], unit * np.array([0, 0, 6, 6, 0, 0]), rtol=1e-14, atol=0)


def test_all_counts_zero():
    assert not solve(POISSON, y=np.zeros(5), lam=1.0)["f"].any()


def test_flat_runs_are_exactly_equal():
    # Whole numbers tie, so that cuts fall on the values of flat runs.
    y = np.random.default_rng(0).integers(4, size=(40, 40)).astype(float)
    f = solve(IMAGE, y=y, lam=1 / 3)["f"]
    steps = np.abs(np.concatenate([np.diff(f, axis=0).ravel(), np.diff(f, axis=1).ravel()]))
    assert len(np.unique(f)) > 10
    assert np.all((steps == 0) | (steps > 1e-8))


def test_a_strong_penalty_gives_the_mean():
    y = 1e6 + np.random.default_rng(1).normal(size=(30, 30))
    (value,) = np.unique(solve(IMAGE, y=y, lam=1e9)["f"])
    assert value == pytest.approx(y.mean(), rel=1e-15)


def test_isotonic_regression():
    y = np.linspace(0, 3, 500) + np.random.default_rng(2).normal(size=500)
    result = solve("var f[len(y)]\nminimize squared(f, y) s.t. diff(f) >= 0", y=y)
    np.testing.assert_allclose(result["f"], isotonic_regression(y), atol=1e-12)


def test_poisson_on_a_graph_matches_cvxpy():
    rng = np.random.default_rng(3)
    B, y, f = incidence(rng, 80, 120), rng.poisson(1.0, 80).astype(float), cp.Variable(80, nonneg=True)
    expected = cp.Problem(cp.Minimize(cp.sum(f) - y[y > 0] @ cp.log(f[y > 0]) + 0.2 * cp.norm1(B @ f))).solve(
        "CLARABEL"
    )
    result = solve("var f[80]\nminimize poisson_identity(f, y) + 0.2*norm1(B*f)", B=B, y=y)
    assert result.objective == pytest.approx(expected, rel=1e-7)


def test_an_interrupted_flow_resumes(monkeypatch):
    y = np.random.default_rng(4).normal(size=(40, 40))
    whole = solve(IMAGE, y=y, lam=1.0)["f"]
    monkeypatch.setattr(cuts, "ROUND_WORK", 1)
    np.testing.assert_allclose(solve(IMAGE, y=y, lam=1.0)["f"], whole, atol=1e-13)


@pytest.mark.parametrize(
    "objective",
    [
        "poisson_identity(f, y) + 3*tv(f)",
        "3*norm1(diff(f)) + poisson_identity(f, y)",
        "poisson_identity(f, y) + 3*sum(abs(f[1:] - f[:-1]))",
    ],
)
def test_spellings_are_dispatched_here(objective):
    y = np.random.default_rng(5).poisson(2.0, 3000).astype(float)
    assert cl.parse(f"var f[len(y)]\nminimize {objective}", y=y).solve().backend == "dual_cd"


def test_second_differences_are_not_a_graph():
    problem = cl.parse("var f[5]\nminimize poisson_identity(f, y) + norm1(diff(f, 2))", y=np.arange(1.0, 6))
    with pytest.raises(cl.Error, match="not piecewise"):
        problem.solve(backend="dual_cd")
