"""Sets that are known only through the user's oracle."""

import numpy as np
import pytest

import cvxlite as cl
from tests.feasibility.systems import cone_of_width

BACKENDS = ["relaxation", "perceptron", "rescaled_perceptron"]


def ball(centre, radius):
    def oracle(y):
        distance = np.linalg.norm(centre - y)
        if distance <= radius:
            return None
        normal = (centre - y) / distance
        return normal, normal @ centre - radius

    return oracle


def cone(A):
    def oracle(y):
        violated = np.flatnonzero(A.T @ y <= 0)
        return (A[:, violated[0]], 0) if len(violated) else None

    return oracle


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_ball(backend, unit):
    centre = unit * np.array([3.0, -4.0, 1.0])
    result = cl.find_point(ball(centre, 0.3 * unit), 3, backend=backend)
    assert (result.status, result.backend) == ("optimal", backend)
    assert np.linalg.norm(result["y"] - centre) <= 0.3 * unit
    assert result.to_dict()["variables"]["y"] == result["y"].tolist()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("width", [0.3, 0.1, 0.01])
def test_a_cone_keeps_its_bound(backend, width):
    A = cone_of_width(width, 5, 20, seed=4)
    result = cl.find_point(cone(A), 5, backend=backend)
    assert np.all(A.T @ result["y"] > 0)
    assert 0 < result.iterations <= 1 / width**2


def test_the_default_crosses_a_thin_cone():
    A = cone_of_width(1e-7, 5, 20, seed=5)
    result = cl.find_point(cone(A), 5)
    assert np.all(A.T @ result["y"] > 0)
    assert result.backend == "rescaled_perceptron"
    assert result.iterations < 100_000


def test_the_default_reaches_a_far_ball_in_many_dimensions():
    centre = np.arange(100) + 5.0
    assert np.linalg.norm(cl.find_point(ball(centre, 1), 100, max_iterations=1000)["y"] - centre) <= 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_set_whose_first_cut_passes_through_the_origin(backend):
    def interval(y):
        return None if 0 < y[0] < 1e-2 else ([1], 0) if y[0] <= 0 else ([-1], -1e-2)

    assert 0 < cl.find_point(interval, 1, backend=backend)["y"][0] < 1e-2


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_empty_set_ends_at_the_limit(backend):
    left, right = ball(np.array([-2.0, 1.0]), 1), ball(np.array([2.0, 1.0]), 1)
    result = cl.find_point(lambda y: left(y) or right(y), 2, backend=backend, max_iterations=2000)
    assert result.status == "limit"
    assert result.iterations <= 2000
    assert cl.find_point(lambda y: left(y) or right(y), 2, backend=backend, time_limit=0).status == "limit"


def test_the_oracle_may_change_its_argument():
    def oracle(y):
        y -= 5
        return None if y[0] >= 0 else (np.ones(1), 5)

    assert cl.find_point(oracle, 1, backend="perceptron")["y"][0] >= 5


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (([1, 0], -1), "does not separate"),
        (([0, 0], 1), "nonzero"),
        (([1, np.nan], 1), "finite"),
        (([1, 0, 0], 1), "shape"),
        (False, "None or a pair"),
    ],
)
def test_a_bad_cut_is_named(answer, cause):
    with pytest.raises(cl.Error, match=cause):
        cl.find_point(lambda y: answer, 2)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"dim": 0}, "positive integer"),
        ({"dim": 2, "backend": "smooth_perceptron"}, "cannot work from an oracle"),
        ({"dim": 2, "backend": "perceptron", "step": 1}, "relaxation"),
        ({"dim": 2, "time_limit": -1}, "seconds"),
    ],
)
def test_a_bad_call_is_named(keywords, cause):
    with pytest.raises(cl.Error, match=cause):
        cl.find_point(lambda y: None, **keywords)


@pytest.mark.parametrize("level", [0.0, 10.0])
def test_the_margin_is_the_distance_to_a_half_space(level):
    normal = np.array([3.0, 4.0])
    result = cl.find_point(lambda y: None if normal @ y > level else (normal, level), 2)
    distance = (normal @ result["y"] - level) / 5
    assert result.margin == pytest.approx(distance if level else distance / np.linalg.norm(result["y"]))


def test_a_search_that_found_nothing_has_no_margin():
    result = cl.find_point(lambda y: (np.ones(1), y[0] + 1), 1, max_iterations=3)
    with pytest.raises(cl.Error, match="no point was found"):
        _ = result.margin
