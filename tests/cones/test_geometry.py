"""Each cone's declarations against one another and against the definition of a polar cone."""

import numpy as np
import pytest

from cvxlite.solvers.functions import Blocks, Triples
from tests.cones.kinds import CONES


def every(kind):
    chosen = {name: cone for name, cone in CONES.items() if isinstance(cone, kind)}
    return pytest.mark.parametrize("cone", chosen.values(), ids=chosen)


def holds(cone, u):
    return cone.reaches(u, 1e-12 * (1 + np.abs(u)))


def is_polar(cone, z):
    return np.allclose(cone.repair_dual(z, z), z, rtol=1e-11, atol=1e-12)


def polar_points(cone, count=100):
    """Points on the boundary of the polar cone, near it and deep inside."""
    random = np.random.default_rng(2)
    for _ in range(count):
        z = random.normal(size=cone.size)
        yield cone.repair_dual(z, z) - random.random() ** 4 * cone.centre(), random


def preimage(cone, z):
    return np.linalg.solve(cone.polar_map().toarray(), z)


def edge(cone, random):
    """Where a random ray from the centre leaves the cone, by bisection."""
    move = random.normal(size=cone.size) - cone.centre()
    low, high = 0.0, 1e3
    for _ in range(70):
        middle = (low + high) / 2
        low, high = (middle, high) if cone.reaches(cone.centre() + middle * move, 0 * move) else (low, middle)
    return cone.centre() + low * move


@every(object)
def test_the_centre_is_inside_the_cone_and_its_dual(cone):
    assert cone.excess(cone.centre(), np.ones(cone.size)) == 0
    assert cone.polar_margins(cone.polar_map() @ cone.centre()).all()
    assert cone.polar_margins(-cone.centre()).all()


@every(object)
def test_the_polar_map_takes_the_cone_onto_its_polar(cone):
    points = [z for z, _ in polar_points(cone)]
    inside = [preimage(cone, z) for z in points]
    assert all(holds(cone, u) for u in inside)
    assert np.max(np.array(points) @ np.array(inside).T) <= 1e-12
    random = np.random.default_rng(0)
    assert all(is_polar(cone, cone.polar_map() @ edge(cone, random)) for _ in range(10))


@every(object)
def test_moves_within_the_margins_stay_polar(cone):
    for z, random in polar_points(cone):
        move = random.normal(size=cone.size)
        assert is_polar(cone, z + cone.polar_margins(z) * move / np.linalg.norm(move))


@every(Blocks)
def test_a_deep_point_stays_inside_within_its_margin(cone):
    assert cone.is_deep(cone.centre(), np.full(cone.size, 1e-3)).all()
    for z, random in polar_points(cone):
        u, margin = cone.mirrored(z), random.random(cone.size) / 10
        assert holds(cone, u)
        if (deep := cone.is_deep(u, margin)).any():
            corner = u + margin * random.choice([-1, 1], cone.size)
            assert holds(cone.take(np.flatnonzero(deep)), corner[np.repeat(deep, cone.sizes)])


@every(Blocks)
def test_the_normals_at_an_edge_support_the_cone(cone):
    random = np.random.default_rng(0)
    for block in range(len(cone.sizes)):
        one = cone.take(np.array([block]))
        assert len(cone.normals(block, one.centre(), np.zeros(one.size))) == 0
        for v in (edge(one, random) for _ in range(5)):
            v[np.abs(v) < 1e-9] = 0
            normals = cone.normals(block, v, np.full(one.size, 1e-9))
            assert len(normals) or np.abs(v).max() > 100
            assert normals @ v == pytest.approx(0, abs=1e-7)
            assert all(is_polar(one, -normal) for normal in normals)


@every(Triples)
def test_the_profile_traces_the_edge(cone):
    blocks, h = np.arange(len(cone.sizes)), 1e-6
    (below, slope_below, _), (value, slope, bend), (above, slope_above, _) = (
        cone.profile(np.full(len(blocks), 0.7 + step), blocks) for step in (-h, 0, h)
    )
    assert (above - below) / (2 * h) == pytest.approx(slope)
    assert (slope_above - slope_below) / (2 * h) == pytest.approx(bend)
    u = np.column_stack([0.7 + 0 * value, 1 + 0 * value, value]).ravel()
    assert holds(cone, u)
    assert not cone.is_deep(u, np.full(cone.size, 1e-9)).any()
