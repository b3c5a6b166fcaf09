"""Kernels that take several lines at a time, at sizes that leave every remainder."""

import numpy as np
import pytest

from cvxlite.solvers.cd.factor import solve_factored
from cvxlite.solvers.cd.in_place import InPlace
from cvxlite.solvers.cd.sketch import sketched
from cvxlite.solvers.lasso_path.products import transposed_products
from cvxlite.solvers.maps import LinearMap


@pytest.mark.parametrize("size", range(10))
def test_a_factor_solves_its_leading_system(size):
    rng = np.random.default_rng(size)
    upper, expected = np.triu(rng.random((12, 12))) + np.eye(12), rng.standard_normal(size)
    vector = upper[:size, :size].T @ upper[:size, :size] @ expected
    solve_factored(upper, vector)
    assert vector == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("count", range(10))
def test_columns_in_place_multiply_as_their_copy(count):
    rng = np.random.default_rng(count)
    data, columns = rng.standard_normal((12, 7)).T, rng.permutation(12)[:count]
    block, x, z = InPlace(LinearMap.of(data), columns), rng.standard_normal(count), rng.standard_normal(7)
    x[1:2] = 0
    assert block.matvec(x) == pytest.approx(data[:, columns] @ x)
    assert block.rmatvec(z) == pytest.approx(z @ data[:, columns])


@pytest.mark.parametrize("order", "CF")
def test_products_with_large_data_reach_its_last_columns(order):
    rng = np.random.default_rng(0)
    data, duals = np.asarray(rng.random((500, 2003)), order=order), rng.random((7, 500))
    linear_map = LinearMap.of(data)
    np.testing.assert_allclose(transposed_products(linear_map, duals), duals @ data, rtol=1e-12)
    np.testing.assert_allclose(sketched(linear_map).rmatvec(duals[0]), duals[0] @ data, rtol=1e-2)
