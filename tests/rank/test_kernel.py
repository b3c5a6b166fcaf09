import numpy as np
import pytest
import scipy.sparse as sp

from cvxlite.solvers.blocks import Stencil, Stored
from cvxlite.solvers.maps import LinearMap, Piece
from cvxlite.solvers.rank import kernel


def kernel_of(*matrices, **options):
    return kernel([(LinearMap.of(matrix), None) for matrix in matrices], matrices[0].shape[1], **options)


def assert_kernel(matrix, found, dimension):
    assert found.is_complete
    assert found.basis.shape[1] == dimension
    assert np.all(abs(matrix @ found.basis) <= 1e-11 * (abs(matrix) @ abs(found.basis)))


def stencil(size, taps):
    return LinearMap(size - len(taps) + 1, size, [Piece(0, Stencil(size - len(taps) + 1, taps))])


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_planted_rank_in_any_units(seed, store):
    rng = np.random.default_rng(seed)
    rows, cols = rng.integers(2, 300), rng.integers(2, 50)
    inner = rng.integers(1, cols + 5)
    integers = rng.integers(-2, 3, (rows, inner)) @ (
        rng.integers(-2, 3, (inner, cols)) * (rng.random((inner, cols)) < 0.3)
    )
    matrix = store(integers * 10.0 ** rng.integers(-8, 9, (rows, 1)) * 10.0 ** rng.integers(-8, 9, cols))
    assert_kernel(matrix, kernel_of(matrix), cols - np.linalg.matrix_rank(integers))


def test_nearly_collinear_columns_are_settled_exactly():
    assert kernel_of(np.array([[1, 1], [1, 1 + 2.0**-36], [1, 1]])).is_zero


def test_a_large_grey_zone_is_unknown():
    matrix = np.random.default_rng(0).normal(size=(400, 100))
    matrix[:, 0] = matrix[:, 1] + 1e-10 * matrix[:, 0]
    assert kernel_of(matrix) is None


def test_one_row_outside_the_sample_decides():
    matrix = np.random.default_rng(0).normal(size=(20000, 6))
    matrix[:, 0] = 0.1 * matrix[:, 1] + 0.7 * matrix[:, 2]
    assert_kernel(matrix, kernel_of(matrix), 1)
    matrix[12345, 0] += 1
    assert kernel_of(matrix).is_zero


@pytest.mark.parametrize("order", "CF")
def test_sorted_groups_that_the_first_rows_miss_are_independent(order):
    dummies = np.asarray(np.eye(20)[np.arange(4000) // 200], order=order)
    assert kernel_of(dummies).is_zero
    with_intercept = np.asarray(np.column_stack([dummies, np.ones(4000)]), order=order)
    assert_kernel(with_intercept, kernel_of(with_intercept), 1)


def test_rows_that_do_not_count_prove_nothing():
    matrix = np.random.default_rng(0).normal(size=(600, 30))
    matrix[100:, 0] = matrix[100:, 1]
    assert_kernel(matrix[100:], kernel([(LinearMap.of(matrix), np.arange(100, 600))], 30), 1)
    scaled = LinearMap(600, 30, [Piece(0, Stored(matrix), (np.arange(600) >= 100).astype(float))])
    assert_kernel(matrix[100:], kernel([(scaled, None)], 30), 1)


def test_single_precision_data_is_tested_in_double():
    matrix = np.random.default_rng(0).integers(-(2**20), 2**20, (500, 40)).astype(np.float32)
    assert kernel_of(matrix).is_zero
    matrix[:, 0] = matrix[:, 1] - matrix[:, 2]
    assert_kernel(matrix.astype(float), kernel_of(matrix), 1)


def test_empty_columns_beside_independent_ones_are_the_kernel():
    matrix = np.random.default_rng(0).normal(size=(300, 40))
    matrix[:, [3, 17]] = 0
    assert np.array_equal(kernel_of(matrix).basis, np.eye(40)[:, [3, 17]])
    assert np.flatnonzero(kernel_of(matrix, most=1).generic()).tolist() == [3, 17]


@pytest.mark.parametrize("taps", [(-1.0, 1.0), (1.0, -2.0, 1.0), (-1.0, 3.0, -3.0, 1.0)])
def test_differences_leave_polynomials(taps):
    size, order = 100_000, len(taps) - 1
    seen = sp.eye_array(size, format="csr")[[5, 70, 90_000]]
    for count in range(order + 1):
        stack = [(stencil(size, taps), None), (LinearMap.of(seen), np.arange(count))]
        assert kernel(stack, size).basis.shape[1] == order - count


def test_two_way_fixed_effects_lose_one_dimension():
    rng = np.random.default_rng(0)
    firms, years = sp.eye_array(2000, format="csr"), sp.eye_array(30, format="csr")
    matrix = sp.hstack([firms[np.arange(10000) % 2000], years[rng.integers(30, size=10000)]], format="csr")
    assert_kernel(matrix, kernel_of(matrix), 1)


def test_random_sparse_matrices():
    tall = sp.random_array((6000, 2500), density=0.005, format="csc", rng=0)
    tall.data -= 0.5
    assert kernel_of(tall).is_zero
    d = kernel_of(tall.T).generic()
    assert abs(tall.T @ d).max() < 1e-12 * abs(d).max()
    assert kernel_of(tall.T, work=1e5) is None


def test_few_vectors_of_a_large_kernel_are_generic():
    matrix = np.array([[1.0, 0, 0, 0, 0, 0], [0, 1, 1, 0, 0, 0]])
    found = kernel_of(matrix, most=1)
    assert not found.is_complete
    assert (found.generic() != 0).tolist() == [False, True, True, True, True, True]


def test_twins_in_a_large_sparse_matrix_are_seen():
    tall = sp.random_array((6000, 2500), density=0.005, format="csc", rng=0)
    tall.data -= 0.5
    d = kernel_of(sp.hstack([tall, 3 * tall[:, [7]]], format="csc")).generic()
    assert np.flatnonzero(d).tolist() == [7, 2500]
