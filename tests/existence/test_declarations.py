"""Each family's declarations against its own values, far out along a ray."""

import numpy as np
import pytest

from cvxlite.solvers.functions import (
    Exp,
    GroupNorm,
    LogSumExp,
    NuclearNorm,
    Piecewise,
    Smooth,
    Softplus,
    asymptotes,
    recession,
)

V = np.array([-1.0, 0.0, -2.0, -1.0, 0.0, 0.0])
FINITE = [
    Piecewise.absolute(6, 2.0),
    Piecewise(6, -1.5, 1.5, 3.0),
    Piecewise(6, 0.0, np.inf, 2.0),
    Smooth(6, Softplus(), 3.0, -np.arange(6.0) / 2),
    Smooth(6, Exp(), 1.0, -np.arange(6.0)),
    LogSumExp(2, 3, np.array([1.0, 2.0]), -np.array([0, 1.0, 0, 0, 0, 2.0])),
    GroupNorm(np.array([2, 4]), np.array([1.0, 3.0])),
    NuclearNorm((2, 3), 2.0),
]


@pytest.mark.parametrize("g", FINITE)
def test_trend_is_the_slope_at_infinity(g):
    slope = np.sum(asymptotes.trend(g, V, 0 * V).gradient * V)
    assert slope == pytest.approx(g.value(1e9 * V) / 1e9, abs=1e-7)


@pytest.mark.parametrize("g", FINITE[:6])
def test_limit_is_what_remains_far_out(g):
    u, far = np.linspace(-1, 2, 6), 100.0
    limit, slope = asymptotes.limit(g, V, 0 * V), np.sum(asymptotes.trend(g, V, 0 * V).gradient * V)
    value = sum(part.value(u[rows]) for part, rows in limit.parts) + np.sum(limit.linear * u) + limit.constant
    assert value == pytest.approx(g.value(u + far * V) - far * slope)


@pytest.mark.parametrize("g", FINITE)
def test_moves_within_the_room_stay_admitted(g):
    rng = np.random.default_rng(1)
    for _ in range(50):
        z = recession.admitted(g, V.copy, rng.normal(size=6) / 2)
        room, move = recession.room(g, z), rng.normal(size=6)
        change = np.minimum(room.margins, 10) * move / np.linalg.norm(move)
        moved = z + (change if room.mixer is None else room.mixer(np.arange(6)).T @ change)
        assert recession.admitted(g, V.copy, moved) == pytest.approx(moved, abs=1e-12)
