"""How many BLAS pools keep their threads during a solve, and that all get them back."""

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import cvxlite as cl
from cvxlite.solvers.threads import blas_threads


def composite(rows):
    return cl.parse("minimize squared(A*x, y)", A=np.ones((rows, 100)), y=np.ones(rows)).form.composite


@pytest.mark.parametrize(("rows", "most_threaded"), [(100, 0), (40_000, 1)])
def test_at_most_one_pool_is_threaded(rows, most_threaded):
    problem, pools = composite(rows), ThreadpoolController().select(user_api="blas")

    def threaded():
        return sum(library.num_threads > 1 for library in pools.lib_controllers)

    with pools.limit(limits=2):
        before = threaded()
        with blas_threads(problem):
            with blas_threads(composite(100)):
                assert threaded() == 0
            assert threaded() == most_threaded
        assert threaded() == before > 0
