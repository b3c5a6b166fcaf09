"""Random models of the shapes that the specialised backends look for."""

import cvxpy as cp
import numpy as np

from tests.differential.models import design, factors, parsed


def _square(b):
    return cp.reshape(b, (3, 3), order="C")


# Each gives the objective and the constraints.
SHAPES = {
    "minimize scale*(squared(b, t) + lam*tv(b))": lambda b, d: (
        cp.sum_squares(b - d["t"]) / 2 + d["lam"] * cp.norm1(cp.diff(b)),
        [],
    ),
    "minimize scale*(squared(b, t) + lam*norm1(diff(b, 2)))": lambda b, d: (
        cp.sum_squares(b - d["t"]) / 2 + d["lam"] * cp.norm1(cp.diff(b, 2)),
        [],
    ),
    "minimize scale*squared(b, t, weights=w) subject to diff(b) >= 0": lambda b, d: (
        d["w"] @ (b - d["t"]) ** 2 / 2,
        [cp.diff(b) >= 0],
    ),
    "minimize scale*(squared(b, t, weights=w) + lam*norm_nuc(reshape(b, 3, 3)))": lambda b, d: (
        d["w"] @ (b - d["t"]) ** 2 / 2 + d["lam"] * cp.normNuc(_square(b)),
        [],
    ),
    "minimize scale*(hinge(K*b, s) + lam*quad_form(b, K))": lambda b, d: (
        cp.sum(cp.pos(1 - cp.multiply(d["s"], d["K"] @ b))) + d["lam"] * cp.sum_squares(d["X"].T @ b),
        [],
    ),
    "minimize scale*(quad_form(b, K)/2 - sum(b)) subject to 0 <= b <= lam, s'b == 0": lambda b, d: (
        cp.sum_squares(d["X"].T @ b) / 2 - cp.sum(b),
        [b >= 0, b <= d["lam"], d["s"] @ b == 0],
    ),
    "minimize scale*t'b subject to r .* (A*b) >= r .* c": lambda b, d: (d["t"] @ b, [d["A"] @ b >= d["c"]]),
    "find x subject to r .* (A*b) >= r .* c": lambda b, d: (0, [d["A"] @ b >= d["c"]]),
    "find x subject to r .* (A*b) > 0": lambda b, d: (0, [d["A"] @ b >= 1]),
    "find x subject to r .* (A*b) >= r .* c, sum(b) == 1, norm2(b) <= 1.3": lambda b, d: (
        0,
        [d["A"] @ b >= d["c"], cp.sum(b) == 1, cp.norm(b) <= 1.3],
    ),
}


def structure(seed):
    random = np.random.default_rng(seed)
    p, m, rescaled = 9, random.integers(1, 25), random.random() < 0.3
    X = design(random, p, random.integers(1, 12))
    data = {
        "X": X,
        "K": X @ X.T,
        "A": design(random, m, p),
        "c": random.integers(-2, 2, m) * 1.0,
        "t": design(random, p, 2)[:, 0],
        "s": random.choice([-1.0, 1.0], p),
        "w": random.integers(0, 3, p) * 1.0 if random.random() < 0.5 else np.ones(p),
        "lam": random.choice([0.1, 0.5, 1, 4]),
    }
    data |= {name: factors(random, size, rescaled) for name, size in (("units", p), ("r", m), ("scale", ()))}
    text, b = random.choice(list(SHAPES)), cp.Variable(p)
    objective, constraints = SHAPES[text](b, data)
    lines = [f"var x[{p}]", "let b = units .* x" if rescaled else "let b = x", text]
    return parsed(lines, data, cp.Problem(cp.Minimize(objective), constraints), b)
