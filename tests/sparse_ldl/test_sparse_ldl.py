"""The factorisation against dense LAPACK, on patterns that reach each kind of update."""

import numpy as np
import pytest
import scipy.sparse as sp

from cvxlite.solvers.sparse_ldl import analyse


def quasidefinite(coupling):
    rows, cols = coupling.shape
    matrix = sp.block_array([[sp.eye_array(cols), coupling.T], [coupling, -0.5 * sp.eye_array(rows)]])
    return matrix, np.repeat([1.0, -1.0], [cols, rows])


def grid(side):
    line = sp.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kronsum(line, line), None


def factored(matrix, signs=None):
    upper = sp.triu(matrix, format="coo")
    return analyse(matrix.shape[0], upper.row, upper.col).factor(upper.data, signs)


MATRICES = {
    "one entry": lambda rng: (sp.eye_array(1) * 3, None),
    "diagonal": lambda rng: (sp.diags_array(rng.uniform(1, 2, 9)), None),
    "grid": lambda rng: grid(35),
    "sparse": lambda rng: quasidefinite(sp.random_array((300, 500), density=0.01, rng=rng)),
    "tall and dense": lambda rng: quasidefinite(sp.csr_array(rng.normal(size=(600, 40)))),
    "square and dense": lambda rng: quasidefinite(sp.csr_array(rng.normal(size=(200, 300)))),
}


@pytest.mark.parametrize("name", MATRICES)
def test_solves_like_lapack(name):
    rng = np.random.default_rng(0)
    matrix, signs = MATRICES[name](rng)
    right_side = rng.normal(size=matrix.shape[0])
    factor = factored(matrix, signs)
    assert factor.replaced == 0
    assert factor.solve(right_side) == pytest.approx(np.linalg.solve(matrix.toarray(), right_side), abs=1e-9)


def test_repeated_coordinates_add_up_in_either_triangle():
    analysis = analyse(2, np.array([0, 0, 1, 1, 1]), np.array([0, 1, 0, 1, 1]))
    assert analysis.factor(np.array([2.0, 0.5, 0.5, 1, 2])).solve(np.array([4.0, 7])) == pytest.approx([1, 2])


def test_an_empty_matrix():
    assert factored(sp.csr_array((0, 0))).solve(np.zeros(0)).shape == (0,)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_a_singular_matrix_solves_a_consistent_system(unit):
    matrix = sp.csr_array(np.ones((3, 3)) * unit)
    factor = factored(matrix)
    assert factor.replaced == 2
    assert matrix @ factor.solve(np.full(3, unit)) == pytest.approx(np.full(3, unit), rel=1e-12, abs=0)


def test_a_full_row_causes_no_fill():
    size = 2000
    analysis = analyse(size, np.zeros(size, int), np.arange(size))
    assert analysis.entries < 3 * size


def test_a_grid_has_far_less_fill_than_its_band():
    side = 60
    assert factored(grid(side)[0]).analysis.entries < side**3 / 2


def test_a_row_waits_for_its_neighbours_of_a_lower_level():
    # Taken first, the zero pivot of row 0 would have to be replaced.
    rows, columns = np.array([0, 1, 1, 2]), np.array([1, 1, 2, 2])
    analysis = analyse(3, rows, columns, levels=np.array([1, 0, 0]))
    factor = analysis.factor(np.array([1.0, 2, 1, 2]), np.array([-1.0, 1, 1]))
    assert factor.replaced == 0
    assert factor.solve(np.array([2.0, 8, 8])) == pytest.approx([1, 2, 3])
