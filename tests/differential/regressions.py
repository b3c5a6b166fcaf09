"""Random statistical models with degenerate data, each written for cvxlite and for CVXPY."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from tests.differential.models import design, factors, parsed

# Each takes the prediction or the variable, and the data.
LOSSES = {
    "squared(u, y, weights=w)": lambda u, d: d["w"] @ (u - d["y"]) ** 2 / 2,
    "absolute(u, y)": lambda u, d: cp.norm1(u - d["y"]),
    "huber(u, y, 0.8, weights=w)": lambda u, d: d["w"] @ cp.huber(u - d["y"], 0.8) / 2,
    "quantile(u, y, 0.25)": lambda u, d: cp.sum(cp.maximum(0.25 * (d["y"] - u), 0.75 * (u - d["y"]))),
    "eps_insensitive(u, y, 0.5)": lambda u, d: cp.sum(cp.pos(cp.abs(u - d["y"]) - 0.5)),
    "hinge(u, s, weights=w)": lambda u, d: d["w"] @ cp.pos(1 - cp.multiply(d["s"], u)),
    "squared_hinge(u, s)": lambda u, d: cp.sum_squares(cp.pos(1 - cp.multiply(d["s"], u))),
    "logistic(u, s, weights=w)": lambda u, d: d["w"] @ cp.logistic(-cp.multiply(d["s"], u)),
    "poisson_log(u, k)": lambda u, d: cp.sum(cp.exp(u)) - d["k"] @ u,
    "poisson_identity(u + 3, k + 1)": lambda u, d: cp.sum(u + 3) - (d["k"] + 1) @ cp.log(u + 3),
    "gamma_log(u, k + 1)": lambda u, d: cp.sum(u) + (d["k"] + 1) @ cp.exp(-u),
    "norm2(u - y)": lambda u, d: cp.norm(u - d["y"]),
    "norm_inf(u - y)": lambda u, d: cp.norm_inf(u - d["y"]),
    "sum(abs(u - y)^1.5)": lambda u, d: cp.sum(cp.abs(u - d["y"]) ** 1.5),
    "sum(sqrt(1 + (u - y)^2))": lambda u, d: cp.sum(cp.norm(cp.vstack([np.ones(u.shape), u - d["y"]]), axis=0)),
    "log_sum_exp(u - y)": lambda u, d: cp.log_sum_exp(u - d["y"]),
    "y'u": lambda u, d: d["y"] @ u,
}
PENALTIES = {
    "0": lambda b, d: 0,
    "norm1(b)": lambda b, d: cp.norm1(b),
    "sum_squares(b)": lambda b, d: cp.sum_squares(b),
    "(norm1(b) + sum_squares(b))": lambda b, d: cp.norm1(b) + cp.sum_squares(b),
    "tv(b)": lambda b, d: cp.norm1(cp.diff(b)),
    "norm1(B*b)": lambda b, d: cp.norm1(d["B"] @ b),
    "norm1(b[1:])": lambda b, d: cp.norm1(b[1:]),
    "group_norm(b, g)": lambda b, d: sum(cp.norm(b[d["g"] == label]) for label in set(d["g"])),
    "quad_form(b, B'B)": lambda b, d: cp.sum_squares(d["B"] @ b),
    "norm_inf(b)": lambda b, d: cp.norm_inf(b),
}
CONSTRAINTS = {
    "": lambda b, d: [],
    " ": lambda b, d: [],
    "b >= 0": lambda b, d: [b >= 0],
    "-1 <= b <= 2": lambda b, d: [b >= -1, b <= 2],
    "sum(b) == 1": lambda b, d: [cp.sum(b) == 1],
    "sum(b) == 1, b >= 0": lambda b, d: [cp.sum(b) == 1, b >= 0],
    "r .* (C*b) >= r .* c": lambda b, d: [d["C"] @ b >= d["c"]],
    "r .* (C*b) == r .* c": lambda b, d: [d["C"] @ b == d["c"]],
    "norm1(b) <= 2": lambda b, d: [cp.norm1(b) <= 2],
    "norm2(b) <= 1.3, C*b >= c": lambda b, d: [cp.norm(b) <= 1.3, d["C"] @ b >= d["c"]],
}


def regression(seed):
    random = np.random.default_rng(seed)
    n, p, m = random.integers(1, 25), random.integers(2, 8), random.integers(1, 5)
    data = {
        "X": design(random, n, p),
        "B": design(random, m, p),
        "C": design(random, m, p),
        "c": random.integers(-2, 2, m) * 1.0,
        "y": random.integers(-3, 4, n) * 1.0 if random.random() < 0.5 else random.normal(size=n),
        "s": random.choice([-1.0, 1.0], n),
        "k": random.poisson(1.5, n) * 1.0,
        "w": random.integers(0, 3, n) * 1.0 if random.random() < 0.3 else np.ones(n),
        "g": random.integers(0, 3, p),
        "lam": random.choice([0.1, 0.5, 1, 4]),
    }
    if seed % 21 == 3:
        hollow = "XBCcykw"[seed // 21 % 7]
        data[hollow] = np.zeros_like(data[hollow])
    loss, penalty, constraint = (random.choice(list(table)) for table in (LOSSES, PENALTIES, CONSTRAINTS))
    intercept, b = random.random() < 0.4, cp.Variable(p)
    u = data["X"] @ b + (cp.Variable() if intercept else 0)
    objective = LOSSES[loss](u, data) + data["lam"] * PENALTIES[penalty](b, data)
    reference = cp.Problem(cp.Minimize(objective), CONSTRAINTS[constraint](b, data))
    rescaled = random.random() < 0.4
    data |= {name: factors(random, size, rescaled) for name, size in (("units", p), ("r", m), ("scale", ()))}
    if random.random() < 0.2:
        data["X"] = sp.csc_array(data["X"])
    lines = [
        f"var x[{p}]{', x0[]' * intercept}",
        "let b = units .* x" if rescaled else "let b = x",
        f"let u = X*b{' + x0' * intercept}",
        f"minimize scale*({loss} + lam*{penalty})",
        f"subject to {constraint}",
    ]
    equalities = (data["C"], data["c"]) if "(C*b) ==" in constraint else None
    return parsed(lines, data, reference, b, equalities)
