"""A large float32 matrix is not copied, and still gives the result of its float64 copy."""

import numpy as np
import pytest

import cvxlite as cl
from cvxlite.solvers.blocks import Stored

TALL = [
    "minimize squared(A*x, y)",
    "var x[cols(A)], b; minimize squared(A*x + b, y) + sum_squares(x)",
    "minimize squared(A*x, y) s.t. x >= 0",
    "minimize huber(A*x, y, 1)",
    "minimize absolute(A*x, y)",
    "minimize poisson_log(A*x, counts)",
    "var x[cols(A)], b; minimize logistic(A*x + b, signs)",
    "minimize hinge(A*x, signs) + sum_squares(x)",
    "minimize squared(A*x, y) + 50*tv(x) s.t. sum(x) == 1",
    "minimize norm2(A*x - y) + y'*(A*x)/1e5",
]
WIDE = [
    "minimize squared(A*x, y) + 30*norm1(x)",
    "var x[cols(A)], b; minimize logistic(A*x + b, signs) + 10*norm1(x)",
    "minimize squared(A*x, y) + sum_squares(x)",
]


def _data(shape, order):
    rng = np.random.default_rng(0)
    A = np.asarray(rng.normal(size=shape), np.float32, order)
    signal = A[:, :5].sum(axis=1, dtype=float)
    y = signal + rng.normal(size=len(A))
    return A, {"y": y, "signs": np.sign(y), "counts": rng.poisson(np.exp(signal / 5))}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("model", "shape"), [(m, (9_001, 30)) for m in TALL] + [(m, (201, 5_003)) for m in WIDE])
def test_the_result_is_that_of_the_double_copy(model, shape, order):
    A, others = _data(shape, order)
    single, double = (cl.parse(model, A=given, **others).solve() for given in (A, A.astype(float)))
    assert single.problem.parameters["A"].stored.base is A
    assert (single.status, single.certificate.unique.verdict) == ("optimal", double.certificate.unique.verdict)
    assert single["x"] == pytest.approx(double["x"], abs=1e-8)
    assert single.objective == pytest.approx(double.objective, rel=1e-10)
    assert cl.verify(double.problem, single.to_dict())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(2_003, 41), (41, 2_003), (3, 30_000), (30_000, 3), (70_000, 1)])
def test_a_block_computes_in_double_precision(shape, order):
    rng = np.random.default_rng(0)
    A = np.asarray(rng.normal(size=shape), np.float32, order)
    block, exact, x, z = Stored(A), A.astype(float), rng.random(shape[1]), rng.random(shape[0])
    z[-1] = z[0] = 0
    assert block.matvec(x) == pytest.approx(exact @ x, abs=1e-10)
    assert block.rmatvec(z) == pytest.approx(z @ exact, abs=1e-10)
    assert block.abs_matvec(x) == pytest.approx(np.abs(exact) @ x, rel=1e-12)
    assert block.abs_rmatvec(z) == pytest.approx(z @ np.abs(exact), rel=1e-12)
    first = np.array([0])
    parts = block.matrix, block.columns(first), block.entries(first, first), block.take(first).matrix
    assert all(part.dtype == np.float64 for part in parts)


def test_a_missing_value_is_named():
    A, others = _data((9_001, 30), "C")
    A[7, 3] = np.nan
    with pytest.raises(cl.Error, match=r"A has a missing value \(NaN\) at \[7, 3\]"):
        cl.parse(TALL[0], A=A, **others)
