import numpy as np
import pytest

import cvxlite as cl
from cvxlite.solvers.conic.cones import SecondOrderCones


def test_a_boost_evens_out_a_lopsided_point():
    t = 1e4
    s, z = np.array([t + 1, t - 1, 2 * t**0.5]), np.array([t + 1, 1 - t, -2 * t**0.5])
    boost = SecondOrderCones(np.array([3]), np.zeros(1)).rebasing(s, z)
    assert boost @ s == pytest.approx([200, 0, 200], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "value"),
    [("minimize x s.t. log(x) >= 100", np.exp(100)), ("maximize x s.t. exp(x) <= 1e100", 100 * np.log(10))],
)
def test_large_exponents_are_reached(text, value):
    result = cl.parse(f"var x[]; {text}").solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(value))
