import numpy as np
import pytest
import scipy.sparse as sp

from cvxlite.solvers.arrays import dense
from cvxlite.solvers.blocks import Kronecker, Stencil, Stored
from cvxlite.solvers.functions import LogSumExp
from cvxlite.solvers.gram import block_gram, gram
from cvxlite.solvers.maps import LinearMap, Piece

ROWS = 600


def every_kind_of_piece(rng):
    blocks = [
        Stored(np.ones((ROWS, 1))),
        Stored(rng.normal(size=(ROWS, 260))),
        Stored(np.asfortranarray(rng.normal(size=(ROWS, 7)))),
        Stored(sp.random_array((ROWS, 9), density=0.3, rng=rng, format="csc")),
        Kronecker(Stored(rng.normal(size=(ROWS // 3, 4))), 3),
        Stencil(ROWS, (1.0, -2.0, 1.0)),
    ]
    starts = np.cumsum([2] + [block.cols for block in blocks])
    scales = [rng.normal(size=ROWS), -2.0, rng.normal(size=ROWS), 1.0, 3.0, 0.5]
    return LinearMap(ROWS, int(starts[-1]) + 1, list(map(Piece, starts.tolist(), blocks, scales)))


@pytest.mark.parametrize("kind", ["number", "diagonal", "dense", "blocks"])
def test_gram_is_the_product_written_out(kind):
    rng = np.random.default_rng(0)
    linear_map = every_kind_of_piece(rng)
    hessian = {
        "number": 2.5,
        "diagonal": rng.random(ROWS),
        "dense": np.cov(rng.normal(size=(ROWS, 5))),
        "blocks": LogSumExp(ROWS // 3, 3).derivatives(rng.normal(size=ROWS))[2],
    }[kind]
    middle = dense(hessian) if kind in ("dense", "blocks") else np.eye(ROWS) * hessian
    matrix = linear_map.dense()
    np.testing.assert_allclose(gram(linear_map, hessian), matrix.T @ middle @ matrix, atol=1e-9)


def test_an_unweighted_gram_is_formed_once():
    block = Stored(np.arange(6.0).reshape(3, 2))
    assert block_gram(block) is block_gram(block)
    assert block_gram(block).tolist() == [[20, 26], [26, 35]]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("sample", "error"), [(None, 1e-13), (np.inf, 1e-5), (4000, 0.2)])
def test_dense_blocks_side_by_side_exactly_and_by_estimate(order, sample, error):
    rng = np.random.default_rng(0)
    rows = 20_000
    pieces = [
        Piece(0, Stored(np.ones((rows, 1))), 2.0),
        Piece(1, Stored(np.array(rng.normal(size=(rows, 60)), order=order)), rng.choice([-1.0, 1.0], rows)),
    ]
    linear_map, weights = LinearMap(rows, 61, pieces), rng.random(rows) * (rng.random(rows) < 0.5)
    expected = linear_map.dense().T * weights @ linear_map.dense()
    np.testing.assert_allclose(gram(linear_map, weights, sample), expected, atol=error * expected[1, 1])


@pytest.mark.parametrize("order", ["C", "F", "strided"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("rows", "cols"), [(30_001, 3), (1003, 161), (50, 7)])
def test_the_gram_matrix_of_data_in_any_layout_is_exact_in_double_precision(order, dtype, rows, cols):
    rng = np.random.default_rng(0)
    wider = rng.normal(size=(rows, cols + 1)).astype(dtype)
    matrix = wider[:, 1:] if order == "strided" else np.array(wider[:, 1:], order=order)
    for weights in (2.0, rng.random(rows), 1.0 * (rng.random(rows) < 0.1), np.zeros(rows)):
        expected = matrix.astype(float).T * weights @ matrix.astype(float)
        np.testing.assert_allclose(gram(LinearMap.of(matrix), weights), expected, atol=1e-13 * rows)
