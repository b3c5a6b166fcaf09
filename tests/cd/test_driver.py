"""Warm starts, and how cd stops when there is no minimum or no time."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import lasso_path

from cvxlite.solvers.affine import Affine
from cvxlite.solvers.cd.driver import CARRIED, minimise
from cvxlite.solvers.cd.structure import classify
from cvxlite.solvers.composite import Outcome
from cvxlite.solvers.control import Control
from cvxlite.solvers.functions import Curve, GroupNorm, NegLog, Piecewise, Smooth, Softplus
from tests.cd.models import composite, correlated

N, P = 60, 400
RNG = np.random.default_rng(0)
X, Y = correlated(RNG, N, P), RNG.standard_normal(N)
B = Affine.variable(0, P)
FIT = B.transformed(X)
SQUARED = (Piecewise.square(N), FIT - Y)


def run(parts, start=None, cost=None, deadline=np.inf):
    problem = composite(P, parts, cost)
    return minimise(problem, classify(problem), Control(deadline=deadline), start)


def lasso(lam):
    return Piecewise.absolute(P, lam), B


def test_a_path_keeps_one_gram_matrix_and_matches_scikit_learn():
    grid = np.abs(X.T @ Y).max() / N * np.geomspace(1, 0.02, 30)
    alphas, expected, _ = lasso_path(X, Y, alphas=grid, tol=1e-13, max_iter=10**5)
    solution, hessians = None, []
    for alpha, coefficients in zip(alphas[1:], expected.T[1:], strict=True):
        previous, solution = solution, run([SQUARED, lasso(alpha * N)], solution)
        assert solution.x == pytest.approx(coefficients, abs=1e-8)
        assert previous is None or not previous.details[CARRIED]
        hessians.append(solution.details[CARRIED]["carry"].hessian)
    assert all(hessian is hessians[0] for hessian in hessians)


@pytest.mark.parametrize(
    "parts",
    [
        [(Piecewise.square(N), B.transformed(X[::-1].copy()) - Y), lasso(2.0)],
        [(Piecewise.square(N), FIT * np.linspace(1, 2, N) - Y), lasso(2.0)],
        [(Piecewise.square(N, np.linspace(1, 2, N)), FIT - Y), lasso(2.0)],
        [(Piecewise.square(N), FIT + Y[::-1]), lasso(2.0)],
        [(Smooth(N, Softplus()), FIT + Y), lasso(2.0)],
        [SQUARED, lasso(2.0), (Piecewise.square(P, 3.0), B)],
        [SQUARED, (GroupNorm(np.full(P // 8, 8), 9.0), B)],
        [SQUARED, lasso(2.0), (Piecewise.nonnegative(P), B - 0.001)],
        [SQUARED, lasso(1e3)],
    ],
    ids=["data", "scale", "weights", "response", "loss", "ridge", "groups", "bounds", "empty"],
)
def test_a_start_from_another_problem_changes_nothing(parts):
    warm = run(parts, run([SQUARED, lasso(2.0)]))
    assert warm.outcome is Outcome.CONVERGED
    assert warm.x == pytest.approx(run(parts).x, abs=1e-8)


def test_a_start_can_be_used_twice():
    start = run([SQUARED, lasso(2.0)])
    first, second = run([SQUARED, lasso(1.0)], start), run([SQUARED, lasso(1.0)], start)
    assert first.x == pytest.approx(second.x, abs=1e-9)
    assert run([SQUARED, lasso(2.0)], replace(start, details={})).iterations == 0


def test_separation_along_a_free_column_stalls_promptly():
    loss = (Smooth(N, Softplus()), FIT * -np.sign(X[:, 0]))
    solution = run([loss, (Piecewise.absolute(P - 1), B.take(range(1, P)))])
    assert solution.outcome is Outcome.STALLED and solution.iterations < 60
    assert run([loss, lasso(1e-8)]).outcome is Outcome.CONVERGED


def test_an_unbounded_cost_is_not_called_converged():
    assert run([SQUARED, lasso(0.1)], cost=np.ones(P)).outcome is Outcome.STALLED


def test_crossed_bounds_give_a_farkas_vector():
    lowest = np.where(np.arange(P) == 7, 3.0, 0.0)
    solution = run([SQUARED, (Piecewise.nonnegative(P), B - lowest), (Piecewise.nonnegative(P), 4.0 - B * 2.0)])
    _, below, above = solution.z
    assert solution.outcome is Outcome.INFEASIBLE
    assert not np.any(below - 2 * above) and -lowest @ below + 4 * above.sum() > 0


@pytest.mark.parametrize("units", [1e-8, 1.0, 1e8])
def test_an_open_domain_is_entered_in_any_units(units):
    counts = np.arange(1.0, P + 1) * units
    solution = run([(Smooth(P, NegLog(), counts, 1.0), B), lasso(1.0)])
    assert solution.x == pytest.approx(counts / 2, rel=1e-9)


class Interval(Curve):
    """-log(1 - u²), known only by its derivatives, as a user's own function is."""

    name, domain = "interval", (-1.0, 1.0)

    def value(self, u):
        return -np.log(np.maximum(1 - u * u, 0))

    def derivatives(self, u):
        room = 1 - u * u
        return self.value(u), 2 * u / room, (2 + 2 * u * u) / room**2


def test_a_curve_on_a_bounded_interval():
    # 2u / (1 - u²) = -4/3 at u = -1/2.
    solution = run([(Smooth(P, Interval()), B - 5.0), lasso(4 / 3)])
    assert solution.x == pytest.approx(4.5, rel=1e-10)


def test_an_empty_domain_stalls():
    assert run([(Smooth(P, NegLog()), B), (Piecewise.nonnegative(P), -B)]).outcome is Outcome.STALLED


def test_the_deadline_ends_the_run():
    assert run([SQUARED, lasso(0.1)], deadline=0.0).outcome is Outcome.LIMIT
