"""Allocations that grow faster than the data are refused before they are made."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import scipy.sparse as sp

import cvxlite as cl
from cvxlite.solvers.arrays import dense
from cvxlite.solvers.gram import gram
from cvxlite.solvers.maps import LinearMap
from cvxlite.solvers.memory import require_dense, require_memory


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2e8))


def test_too_much_memory_is_refused():
    with pytest.raises(MemoryError, match="a test needs about"):
        require_memory(1e18, "a test")


def test_copies_count(little_memory):
    require_dense(4000, 4000)
    with pytest.raises(MemoryError, match=r"\(4,000 × 4,000\) needs about 0.3 GB of memory, and 0.2 GB are free"):
        require_dense(4000, 4000, copies=2)


@pytest.mark.parametrize("densify", [lambda linear_map: dense(linear_map.sparse), LinearMap.dense, gram])
def test_a_large_sparse_map_is_not_made_dense(little_memory, densify):
    with pytest.raises(MemoryError, match="6,000 × 6,000"):
        densify(LinearMap.of(sp.eye_array(6000, format="csr")))


def test_a_long_log_sum_exp_names_its_hessian(little_memory):
    X = np.random.default_rng(0).normal(size=(3, 5000))
    problem = cl.parse("minimize sum_squares(b - 1) + log_sum_exp(b) s.t. X*b <= y", X=X, y=np.ones(3))
    with pytest.raises(cl.Error, match="the Hessian of log_sum_exp"):
        problem.solve(backend="barrier")
