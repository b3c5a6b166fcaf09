"""cd, forced and unpolished, against the interior point."""

import numpy as np
import pytest

import cvxlite as cl
from cvxlite.dispatch import solve_form
from cvxlite.form.form import Form
from cvxlite.solvers.control import Control
from tests.cd.models import correlated, seeded


def by_cd(problem):
    attempt = solve_form(Form.of(problem), Control(), "cd", polish=False)
    assert attempt.backend == "cd" and attempt.accurate and attempt.solution.details["exact"]
    return attempt


@pytest.mark.parametrize("seed", range(63))
def test_agrees_with_barrier(seed):
    problem = seeded(seed)
    reference = solve_form(Form.of(problem), Control(), "barrier")
    assert reference.accurate
    assert by_cd(problem).accuracy.objective == pytest.approx(reference.accuracy.objective, rel=1e-7)


@pytest.mark.parametrize("units", [1e-8, 1e8])
@pytest.mark.parametrize("seed", range(63, 81))
def test_units_do_not_matter(seed, units):
    plain, scaled = by_cd(seeded(seed)), by_cd(seeded(seed, units))
    assert scaled.accuracy.objective == pytest.approx(plain.accuracy.objective, rel=1e-9)
    assert np.array_equal(scaled.solution.x[:-1] == 0, plain.solution.x[:-1] == 0)


def test_rounded_columns_give_way_where_one_entry_dwarfs_the_rest():
    rng = np.random.default_rng(1)
    A = correlated(rng, 600, 150)
    y = A[:, :20] @ rng.standard_normal(20) + rng.standard_normal(600)
    A[rng.integers(600, size=150), np.arange(150)] *= 1e5
    problem = cl.parse("minimize huber(A*x, y, 1) + 30*norm1(x)", A=A, y=y)
    result = problem.solve(backend="cd")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(problem.solve(backend="barrier").objective, rel=1e-7)
