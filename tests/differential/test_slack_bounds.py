"""A bound far beyond the solution changes nothing, and above all loosens no tolerance."""

import numpy as np
import pytest

import cvxlite as cl
from cvxlite.solvers.accuracy import measure
from tests.differential.regressions import regression

BOUNDS = ("-far <= b <= far", "norm2(b) <= far", "sum(b) <= far", "sum(exp(b/100)) <= far")


@pytest.mark.parametrize("seed", [*range(1, 30, 4), *range(0, 30, 5), 30681])
def test_a_slack_bound_keeps_the_best_value(seed):
    model = regression(seed)
    free = model.build().solve()
    separator = "" if model.description.rstrip().endswith("subject to") else ","
    bounded = cl.parse(f"{model.description}{separator} {BOUNDS[seed % 4]}", far=1e30, **model.data).solve()
    if free.status == "optimal" and bounded.status != "inaccurate":
        assert bounded.status == "optimal"
        assert bounded.objective == pytest.approx(free.objective, rel=1e-6, abs=1e-6 * model.scale)


def test_drift_along_a_level_line_loosens_nothing():
    problem = cl.parse("var x[2]; minimize sum(x) + 2*abs(sum(x) - 1)").form.composite
    assert measure(problem, np.array([1e12 + 5, -1e12]), (np.array([-1.0]),), 1e-8).error > 1e-8
