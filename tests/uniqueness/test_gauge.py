"""The rough gauge may estimate sizes, but only if that leaves its doubt as it is."""

import numpy as np
import pytest

from cvxlite.solvers.composite import Composite, Term
from cvxlite.solvers.functions import Piecewise
from cvxlite.solvers.gauge import LEAST_ROUGH_DOUBT, rough_gauge
from cvxlite.solvers.maps import LinearMap

ROWS = 1000


@pytest.mark.parametrize("first_row", [0, ROWS // 2])
@pytest.mark.parametrize("error", [0.0, 1e-8, 1e-3])
def test_doubt_follows_the_share_of_force_that_is_unbalanced(first_row, error):
    """Σ |x - b_i| at x = 0 with b_i = ±1. Rows before `first_row` do not involve x."""
    column = 1.0 * (np.arange(ROWS) >= first_row)
    signs = np.resize([1.0, -1.0], ROWS)
    term = Term(Piecewise.absolute(ROWS), LinearMap.of(np.column_stack([column, np.ones(ROWS)])), signs)
    size = rough_gauge(Composite(2, (term,), np.zeros(2)), np.zeros(2), (signs,)).pairs[term].z_size[0]
    gauge = rough_gauge(Composite(2, (term,), np.array([error * size * column.sum(), 0])), np.zeros(2), (signs,))
    assert gauge.doubt == pytest.approx(max(10 * error ** (2 / 3), LEAST_ROUGH_DOUBT))
