import numpy as np
import pytest

import cvxlite as cl
from cvxlite.dispatch import solve_form
from cvxlite.solvers.control import Control


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bound", [-1e-320, -1e308])
def test_the_search_bears_a_bound_at_the_end_of_the_range_of_floats(bound):
    A = np.array([[1, 2, 0], [0, -1, 1], [3, 0, 1]])
    form = cl.parse("var x[3]; find x s.t. A*x > 0; bound <= x[::2]", A=A, bound=bound).form
    x = solve_form(form, Control()).solution.x
    assert np.all(A @ x > 0) and np.all(x[::2] >= bound)
