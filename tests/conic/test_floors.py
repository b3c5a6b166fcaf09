"""The judge's floors follow the data's units, and a wrong point cannot raise them."""

import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl
from cvxlite.solvers.accuracy import infeasibility
from cvxlite.solvers.typical import typical_sizes
from tests.conic.problems import at_least, equal, problem, random_linear_program


@pytest.mark.parametrize("dense_rows", [0, 4000])
def test_sizes_change_with_the_units(dense_rows):
    rng = np.random.default_rng(0)
    cost, matrix, b = random_linear_program(rng)
    if dense_rows:
        matrix, b = rng.normal(size=(dense_rows, len(cost))), rng.normal(size=dense_rows)
    rows, columns, x = 10 ** rng.uniform(-8, 8, len(b)), 10 ** rng.uniform(-8, 8, len(cost)), np.ones(len(cost))
    plain = typical_sizes(problem(cost, equal(matrix, b)), x, (0 * b,))
    rescaled = problem(1e5 * cost * columns, equal(sp.diags_array(rows) @ matrix @ sp.diags_array(columns), rows * b))
    other = typical_sizes(rescaled, x / columns, (0 * b,))
    assert other.variables * columns == pytest.approx(plain.variables, rel=0.5)
    assert other.duals[0] * rows / 1e5 == pytest.approx(plain.duals[0], rel=0.5)
    assert other.objective / 1e5 == pytest.approx(plain.objective, rel=0.5)


def test_an_unrelated_large_variable_excuses_no_violation():
    composite = problem([1e-12, 1], at_least(np.eye(2), [1e12, 0]))
    assert infeasibility(composite, np.array([1e12, -1e-4]), 1e-8) > 1e-3


def test_a_diverging_variable_excuses_no_violation():
    composite = problem([1, 0], at_least([[1, 0], [1, 1]], [0, 1]))
    assert infeasibility(composite, np.array([-1e-4, 1e12]), 1e-8) > 1e-4


@pytest.mark.parametrize("corner", [0.0, -2.3e-17, 1e-20])
def test_a_cost_that_is_a_rounded_zero_sets_no_unit(corner):
    S = np.array([[0.6, 0.2, corner], [0.2, 1.3, -0.4], [corner, -0.4, 0.75]])
    result = cl.parse("var X[3, 3] symmetric; minimize trace(S*X) s.t. X >> 0, diag(X) == 1", S=S).solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(1.45))
    assert cl.verify(result.problem, result.to_dict())
