"""The tests that registering a backend enrols it in: it meets every model here, and must solve those that it takes."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest

import cvxlite as cl
from cvxlite.backends import Offer, Refusal, built_in

_random = np.random.default_rng(0)
A, Y = _random.normal(size=(12, 4)), _random.normal(size=12)
DATA = {"A": A, "y": Y, "s": np.sign(Y), "C": A * np.sign(A.sum(axis=1))[:, None]}
MODELS = {
    "minimize squared(A*x, y)": lambda x: (cp.sum_squares(A @ x - Y) / 2, []),
    "minimize squared(A*x, y) + norm1(x)": lambda x: (cp.sum_squares(A @ x - Y) / 2 + cp.norm1(x), []),
    "minimize squared(A*x, y) s.t. x >= 0": lambda x: (cp.sum_squares(A @ x - Y) / 2, [x >= 0]),
    "minimize logistic(A*x, s) + x'x": lambda x: (
        cp.sum(cp.logistic(-cp.multiply(DATA["s"], A @ x))) + cp.sum_squares(x),
        [],
    ),
    "minimize hinge(A*x, s) + x'x": lambda x: (
        cp.sum(cp.pos(1 - cp.multiply(DATA["s"], A @ x))) + cp.sum_squares(x),
        [],
    ),
    "minimize norm_inf(A*x - y) s.t. sum(x) == 1": lambda x: (cp.norm_inf(A @ x - Y), [cp.sum(x) == 1]),
    "minimize y'A*x s.t. norm2(x) <= 1": lambda x: (Y @ A @ x, [cp.norm(x) <= 1]),
    "find x s.t. C*x > 0": lambda x: (0, [DATA["C"] @ x >= 1]),
}
every_backend = pytest.mark.parametrize("name", built_in())


@cache
def optimum(text):
    objective, constraints = MODELS[text](cp.Variable(4))
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)


def answers(name):
    for text in MODELS:
        problem = cl.parse(text, **DATA)
        yield text, problem, built_in()[name].offer(problem.form)


def taken_by(name):
    taken = [(text, problem) for text, problem, answer in answers(name) if isinstance(answer, Offer)]
    assert taken, f"{name} takes none of MODELS: add one that it is for"
    return taken


@every_backend
def test_it_gives_a_reason_either_way(name):
    for _, problem, answer in answers(name):
        assert answer.reason
        if isinstance(answer, Refusal):
            with pytest.raises(cl.Error, match=f"{name} cannot take this model"):
                problem.solve(name)
        else:
            assert answer.cost > 0


@every_backend
def test_it_solves_what_it_takes(name):
    for text, problem in taken_by(name):
        result = problem.solve(name)
        assert (result.backend, result.status) == (name, "optimal"), text
        assert result.objective == pytest.approx(optimum(text), rel=1e-6), text
        assert cl.verify(problem, result.to_dict()), text


@every_backend
def test_out_of_time_it_claims_nothing_false(name):
    for text, problem in taken_by(name):
        result = problem.solve(name, time_limit=1e-9)
        assert result.status == "limit" or result.objective == pytest.approx(optimum(text), rel=1e-6), text
