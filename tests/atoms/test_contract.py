"""The tests that registering a function enrols it in. They run on its `example`, and need no other solver."""

import re

import numpy as np
import pytest

import cvxlite as cl
from cvxlite.atoms import FUNCTIONS
from tests.atoms.declarations import check_declarations
from tests.atoms.samples import random_point

EXAMPLES = {name: entry.example for name, entry in FUNCTIONS.items() if entry.group != "data"}
VARIABLES = {
    "x": ("x[4]", "positive"),
    "u": ("u[4]", "positive"),
    "X": ("X[2, 3]", "matrix"),
    "S": ("S[3, 3] symmetric", "definite"),
}


class Example:
    """f is the sum of the example's entries, negated if they are concave."""

    def __init__(self, text):
        self.names = [name for name in VARIABLES if re.search(rf"\b{name}\b", text)]
        self.random, self.f = np.random.default_rng(0), f"sum({text})"
        if self.model("minimize f").convex.verdict != "yes":
            self.f = f"-{self.f}"

    def model(self, goal, **data):
        declared = "".join(f"var {VARIABLES[name][0]}\n" for name in self.names)
        return cl.parse(f"{declared}let y = ones(4)\nlet f = {self.f}\n{goal}", **data)

    def point(self):
        return {name: random_point(VARIABLES[name][1], self.random) for name in self.names}

    def point_as_data(self):
        point = self.point()
        return point, {f"{name}_0": value for name, value in point.items()}


@pytest.fixture(params=EXAMPLES)
def example(request):
    return Example(EXAMPLES[request.param])


def test_it_is_convex_between_random_points(example):
    problem = example.model("minimize f")
    assert problem.convex.verdict == "yes"
    for _ in range(10):
        p, q = example.point(), example.point()
        ends, middle = problem.evaluate(p)[0] + problem.evaluate(q)[0], {name: (p[name] + q[name]) / 2 for name in p}
        assert problem.evaluate(middle)[0] <= ends / 2 + 1e-12


def test_its_range_and_monotonicity_hold(example):
    check_declarations(example.model("minimize f"), example.point, example.random)


@pytest.mark.parametrize("goal", ["minimize f + {distance}", "var t; minimize t + {distance} s.t. f <= t"])
def test_what_it_is_lowered_to_has_its_value(example, goal):
    """The solver works on the parts or the graph, and `evaluate` on the value alone."""
    centre, data = example.point_as_data()
    distance = " + ".join(f"sum_squares({name} - {name}_0)" for name in centre)
    problem, plain = (
        example.model(text.format(distance=distance), **data) for text in (goal, "minimize f + {distance}")
    )
    result = problem.solve()
    best = {name: result[name] for name in centre}
    assert (result.status, plain.evaluate(best)[0]) == ("optimal", pytest.approx(result.objective, abs=1e-6))
    assert cl.verify(problem, result.to_dict())
    for _ in range(20):
        other = example.point()
        nearby = {name: 0.999 * best[name] + 0.001 * other[name] for name in best}
        assert plain.evaluate(nearby)[0] >= result.objective - 1e-7
