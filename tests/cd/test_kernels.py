"""Kernels that take several lines at a time, at sizes that leave every remainder."""

import numpy as np
import pytest

from cvxlite.solvers.cd.dense_columns import DenseColumns
from cvxlite.solvers.cd.factor import solve_factored
from cvxlite.solvers.cd.in_place import InPlace
from cvxlite.solvers.cd.sketch import sketched
from cvxlite.solvers.cd.working_set import WorkingSet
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
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_products_with_large_data_reach_its_last_columns(order, precision):
    rng = np.random.default_rng(0)
    data, duals = np.asarray(rng.random((500, 2003)), precision, order=order), rng.random((7, 500))
    linear_map = LinearMap.of(data)
    np.testing.assert_allclose(transposed_products(linear_map, duals), duals @ data, rtol=1e-12)
    np.testing.assert_allclose(sketched(linear_map).rmatvec(duals[0]), duals[0] @ data, rtol=1e-2)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_sketch_follows_the_units_of_each_column(order, precision):
    rng = np.random.default_rng(0)
    units, z = 10 ** rng.uniform(-20, 20, 1001), 1e100 * rng.standard_normal(403)
    data = np.asarray(rng.standard_normal((403, 1001)) * units, precision, order=order)
    data[:, 7] = 0
    linear_map = LinearMap.of(data)
    with np.errstate(all="ignore"):
        sketch = sketched(linear_map)
    assert sketch is not linear_map
    assert np.all(np.abs(sketch.rmatvec(z) - z @ data) < 0.1 * np.linalg.norm(z) * units)


@pytest.mark.parametrize("is_rounded", [False, True])
@pytest.mark.parametrize("spread", [0.3, 30])
def test_dense_columns_follow_their_working_set_and_their_weights(is_rounded, spread):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((37, 90)) * 10 ** rng.uniform(-60, 60, 90)
    data[:, 4] = 0
    working, columns = WorkingSet([LinearMap.of(data)], 90, whole=False), DenseColumns(np.ones(37), is_rounded)
    for new in np.split(np.arange(90), [5, 50, 50]):
        working.add(new)
        columns.reweigh(roots := np.exp(spread * rng.standard_normal(37)))
        lines, expected = columns.lines(working), data[:, working.columns].T * roots
        lengths = np.linalg.norm(expected, axis=1)
        stored = lines.rounded if is_rounded else lines.dense
        errors = np.linalg.norm(stored[:, :37] * lines.scales[:, None] - expected, axis=1)
        assert np.all(errors <= (3e-4 if is_rounded else 1e-15) * lengths)
        assert not stored[:, 37:].any()
        np.testing.assert_allclose(columns.diagonal, lengths**2, rtol=3e-4)
        kept = np.flatnonzero(working.columns % 3)
        working.keep(kept)
        columns.keep(kept)
