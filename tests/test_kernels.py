"""When kernels are compiled, where they are kept, and that plain Python gives what machine code gives."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cvxlite.solvers.blocks import Stored
from cvxlite.solvers.compiled import interpreting_small_work, kernel

ROOT = Path(__file__).parents[1]
SOLVE_CHAIN = "import cvxlite as cl; print(cl.parse('minimize squared(x, y) + tv(x)', y=[0, 4]).solve()['x'])"


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=True)


@kernel()
def _count_and_root(counter, value):
    counter[0] += 1
    return math.sqrt(value)


def test_a_kernel_that_python_cannot_finish_starts_again_compiled():
    counter = np.zeros(1)
    with interpreting_small_work():
        assert _count_and_root(counter, 4.0) == 2
        assert math.isnan(_count_and_root(counter, -1.0))
    assert counter[0] == 2


@pytest.mark.parametrize("model", ["nile", "group_lasso", "central_path/sdp"])
def test_a_small_command_never_loads_numba(model):
    code = (
        "import atexit, sys; from cvxlite.cli import main; atexit.register(lambda: print('numba' in sys.modules));"
        f"sys.argv = ['cvxlite', 'solve', 'examples/{model}.cvx']; main()"
    )
    assert python(code).stdout.endswith("False\n")


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    first, second = (python(SOLVE_CHAIN, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stdout == second.stdout == "[1. 3.]\n"
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")


def test_kernels_run_where_nothing_can_be_written():
    # Permissions do not stop root, so Numba's own test of a folder is made to fail.
    refuse = "import numba.core.caching as c; c._CacheLocator.ensure_cache_path = lambda self: open('');"
    run = python(refuse + SOLVE_CHAIN)
    assert run.stdout == "[1. 3.]\n"
    assert "NUMBA_CACHE_DIR" in run.stderr


@pytest.mark.parametrize("order", "CF")
def test_products_with_the_magnitudes_of_large_data(order):
    rng = np.random.default_rng(0)
    A, x, z = np.asarray(rng.normal(size=(700, 101)), order=order), rng.random(101), rng.random(700)
    z[300:] = x[:5] = 0
    assert Stored(A).abs_matvec(x) == pytest.approx(np.abs(A) @ x)
    assert Stored(A).abs_rmatvec(z) == pytest.approx(z @ np.abs(A))
