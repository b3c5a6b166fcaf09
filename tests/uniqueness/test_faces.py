"""The declared faces against the Fenchel-Young equality, which holds exactly on a face."""

import numpy as np
import pytest

from cvxlite.solvers import functions as g
from cvxlite.solvers.functions.faces import Pair, inner_face, mismatch, outer_face
from cvxlite.solvers.maps import LinearMap
from cvxlite.solvers.strictness import strict_rows
from cvxlite.solvers.symmetric import svec

ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]


def rotated(*values):
    return ROTATION * values @ ROTATION.T


# Each function with a point, a subgradient there, and the dimension of that subgradient's face.
PAIRS = {
    "absolute": (g.Piecewise.absolute(3), [2, 0, -1], [1, 0.3, -1], 2),
    "huber": (g.Piecewise(3, -1.0, 1.0, 2.0), [2, 0.1, -3], [1, 0.2, -1], 2),
    "squared hinge": (g.Piecewise(2, 0.0, np.inf, 1.0), [2, -1], [2, 0], 1),
    "inequality": (g.Piecewise.nonnegative(2), [2, 0], [0, -1], 1),
    "zero count": (g.Piecewise(2, -np.inf, 1.0), [2, 0], [1, 0.5], 1),
    "square": (g.Piecewise.square(2), [1, 2], [1, 2], 0),
    "exp": (g.Smooth(2, g.Exp()), [0, 1], [1, np.e], 0),
    "quadratic": (g.Quadratic(np.ones((2, 2))), [1, 2], [3, 3], 1),
    "log-sum-exp": (g.LogSumExp(2, 2), [1, 1, 0, 0], [0.5] * 4, 2),
    "groups": (g.GroupNorm(np.array([2, 2])), [3, 4, 0, 0], [0.6, 0.8, 0.1, 0.2], 1),
    "nuclear": (g.NuclearNorm((3, 3)), (ROTATION * [2, 1, 0]).ravel(), (ROTATION * [1, 1, 0.5]).ravel(), 3),
    "log det": (g.NegLogDet(3), svec(rotated(1, 2, 4)), -svec(rotated(1, 0.5, 0.25)), 0),
    "semidefinite": (g.Semidefinite(3), svec(rotated(2, 1, 0)), -svec(rotated(0, 0, 1)), 3),
    "second order": (g.SecondOrder(np.array([3, 2, 2])), [5, 3, 4, 0, 0, 2, 1], [-1, 0.6, 0.8, -2, 1, 0, 0], 3),
    "rotated": (g.SecondOrder(np.array([3, 3]), True), [1, 2, 2, 0, 0, 0], [-2, -1, 2, -1, -1, 1], 1),
    "exponential": (g.Exponential(2), [0, 1, 1, 0, 0, 0], [1, 1, -1, 1, 0, -1], 1),
    "power": (g.Power(np.array([0.25, 0.25])), [1, 1, 1, 0, 0, 0], [-0.25, -0.75, 1, -1, -1, 1], 1),
}


def is_on_face(function, u, z):
    gap = function.value(u) + function.conjugate(z) - z @ u
    return abs(gap) < 1e-10 and function.excess(u, np.ones(len(u))) < 1e-10


@pytest.mark.parametrize("read", [outer_face, inner_face])
@pytest.mark.parametrize("name", PAIRS)
def test_the_face_is_where_fenchel_young_is_tight(name, read):
    function, u, z, dimension = PAIRS[name]
    u, z, identity = np.array(u, float), np.array(z, float), np.eye(function.size)
    pair = Pair(u, z, np.ones(len(u)), np.ones(len(u)))
    face, strict = read(function, pair, 1e-6), strict_rows(function, LinearMap.identity(len(u)), 0.0)
    equations = [np.zeros((1, len(u))), identity[face.pinned]]
    if strict:
        equations.append(strict[0].dense())
    if face.hull:
        equations.append(face.hull.off_face(identity[face.hull.rows] / face.hull.units[:, None]))
    _, values, vectors = np.linalg.svd(np.vstack(equations))
    rank = np.count_nonzero(values > 1e-9)
    assert len(u) - rank == dimension
    for d in vectors[rank:]:
        assert all(is_on_face(function, u + step * d, z) for step in (0.1, -0.1))
    for d in vectors[:rank]:
        assert not any(is_on_face(function, u + step * d, z) for step in (0.1, -0.1))
    if face.side is not None:
        assert is_on_face(function, u - face.side * face.slack, z)
        assert is_on_face(function, u + 100 * face.side, z)
        assert not face.side.any() or not is_on_face(function, u - face.side * (face.slack + 0.1), z)
    assert mismatch(function, pair) < 1e-6
