"""A constraint stops the coefficients of separated data, long after the objective has ceased to show it."""

import numpy as np
import pytest
from scipy.optimize import linprog

from tests.existence.solving import solved

GROUPS = np.repeat(np.eye(2), [3, 2], axis=0)
"""The first group's coefficient is log 2 in each model, and the second group is separated."""
LOG_2 = np.log(2)


@pytest.mark.parametrize(
    ("loss", "y", "sign"),
    [
        ("logistic(X*b, y)", [1, 1, 0, 1, 1], 1),
        ("binomial(X*b, y, 3)", [2, 2, 2, 3, 3], 1),
        ("poisson_log(X*b, y)", [1, 2, 3, 0, 0], -1),
    ],
)
@pytest.mark.parametrize(
    ("constraint", "reach"),
    [
        ("norm1(b) <= 40", 40 - LOG_2),
        ("norm2(b) <= 40", np.sqrt(1600 - LOG_2**2)),
        ("b[0] + sign*b[1] <= 90", 90 - LOG_2),
    ],
)
def test_a_separated_coefficient_reaches_its_constraint(loss, y, sign, constraint, reach):
    text = f"var b[2]; minimize {loss} s.t. {constraint}".replace("sign", str(sign))
    _, result = solved(text, X=GROUPS, y=np.array(y))
    assert result["status"] == "optimal"
    assert result["variables"]["b"] == pytest.approx([LOG_2, sign * reach], rel=1e-6)


def test_a_separated_class_takes_the_whole_budget():
    text = "var B[2,3]; minimize multinomial(X*B, y) s.t. norm1(B) <= 40"
    _, result = solved(text, X=GROUPS, y=np.array([0, 1, 2, 1, 1]))
    assert result["variables"]["B"] == pytest.approx(np.array([[0, 0, 0], [0, 40, 0]]), abs=1e-6)
    assert result["certificate"]["unique"]["verdict"] != "no"


def test_a_wide_budget_gives_the_largest_margin():
    X = np.random.default_rng(0).normal(size=(30, 3))
    signed = X * np.sign(X @ [1, -1, 0.5])[:, None]
    _, result = solved("var b[3]; minimize sum(softplus(-A*b)) s.t. norm1(b) <= 1e5", A=signed)
    parts = linprog(np.ones(6), np.hstack([-signed, signed]), -np.ones(30)).x
    assert result["status"] == "optimal"
    assert result["variables"]["b"] == pytest.approx(1e5 * (parts[:3] - parts[3:]) / parts.sum(), rel=1e-3)


def test_thousands_of_separated_rows_reach_the_bound():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 2)), rng.choice([-1, 1], 30_000)
    X[:, 1] = 0
    X[:20_000] = np.outer(rng.uniform(1, 9, 20_000) * y[:20_000], [0, 1])
    _, result = solved("var b[2]; minimize logistic(X*b, y) s.t. -100 <= b <= 100", X=X, y=y)
    assert result["status"] == "optimal"
    assert result["variables"]["b"][1] == 100
