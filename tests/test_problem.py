"""The promises that hold for every problem: units, the caller's arrays, threads, limits and saved results."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl

HEADLINE = "minimize loss(Ax,y) + lam*norm1(Bx) s.t. Cx>=0"
SETTINGS = {"huber": {"tau": 0.8}, "quantile": {"q": 0.3}}
LOSSES = ["squared", "huber", "quantile", "hinge", "logistic", "poisson_log", "poisson_identity"]


def headline_data(loss, seed=0):
    random = np.random.default_rng(seed)
    design = random.uniform(0, 1, (40, 6))
    counts = random.poisson(design @ [2, 2, 0, 0, 1, 1]) * 1.0
    y = np.sign(design[:, 0] - design[:, 3] + random.normal(size=40)) if loss in ("hinge", "logistic") else counts
    return {"A": design, "y": y, "B": np.diff(np.eye(6), axis=0), "C": random.normal(0.5, 1, (3, 6)), "lam": 0.7}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_file_text_and_python_agree(loss, store, tmp_path):
    data, settings = headline_data(loss), SETTINGS.get(loss, {})
    data |= {name: store(data[name]) for name in "ABC"}
    (tmp_path / "model.cvx").write_text(HEADLINE)
    x = cl.Variable(6, "x")
    fit = getattr(cl, loss)(data["A"] @ x, data["y"], **settings)
    problems = [
        cl.load(tmp_path / "model.cvx", loss=loss, **data, **settings),
        cl.parse(HEADLINE, loss=loss, **data, **settings),
        cl.minimize(fit + cl.Parameter(0.7, "lam") * cl.norm1(data["B"] @ x), [data["C"] @ x >= 0]),
    ]
    first, *others = (problem.solve() for problem in problems)
    assert first.status == "optimal"
    for other in others:
        assert (other.status, other.backend, other["x"].tolist()) == ("optimal", first.backend, first["x"].tolist())


SCALED_MODELS = [
    "minimize k*c'v s.t. r .* (G*v) <= r .* h",
    "minimize k*(sum_squares(v - c) + norm1(v)) s.t. r .* (G*v) <= r .* h, sum(v) == 1",
    "minimize k*(c'v + norm2(v - 1)) s.t. r[0]*norm2(v) <= r[0], r .* (G*v) <= r .* h",
    "maximize k*(sum(log(h - G*v)) + c'v) s.t. r[0]*log_sum_exp(v) <= r[0]",
    "minimize k*c'v s.t. r[0]*[[1, v[0], v[1]], [v[0], 1, v[2]], [v[1], v[2], 1]] >> 0",
    "minimize k*(norm(v - c, 3) - geo_mean(v + 1)) s.t. r .* (G*v) <= r .* h",
    "minimize k*c'v s.t. r .* (G*v) <= -r .* h",
    "minimize k*c'v s.t. r[0]*v[0] >= r[0]",
]


@pytest.mark.parametrize("model", SCALED_MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_units_change_neither_status_nor_answer(model, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(4, 3))
    data = {"G": np.vstack([rows, -rows]), "h": random.uniform(0.5, 1, 8), "c": random.normal(size=3)}
    text = "var x[3]\nlet v = units .* x\n" + model
    plain = cl.parse(text, **data, units=np.ones(3), r=np.ones(8), k=1).solve()
    factor = random.choice([1e-8, 1e8])
    extremes = {"units": random.choice([1e-8, 1, 1e8], 3), "r": random.choice([1e-8, 1, 1e8], 8), "k": factor}
    scaled = cl.parse(text, **data, **extremes).solve()
    assert plain.status == scaled.status
    assert plain.status in ("optimal", "infeasible", "unbounded")
    assert scaled.objective / factor == pytest.approx(plain.objective, rel=1e-7)
    if plain.status == "optimal":
        assert scaled["v"] == pytest.approx(plain["v"], abs=1e-4)


@pytest.mark.parametrize("rows", [50, 60_000])
def test_results_do_not_depend_on_the_callers_arrays(rows):
    random = np.random.default_rng(0)
    design, response = random.normal(size=(rows, 5)), random.normal(size=rows)
    design[:, 4] = design[:, 0]
    original = design.copy()
    problem = cl.parse("var b\nlet fit = X*b\nminimize squared(fit, y)", X=design, y=response)
    result = problem.solve()
    expected = np.linalg.lstsq(design, response)[0]
    assert np.array_equal(design, original)
    assert design.flags.writeable
    design *= 2
    result["b"][:] = 0
    assert result["fit"] == pytest.approx(original @ expected)
    assert result["b"] == pytest.approx(expected)
    assert cl.verify(cl.parse("var b\nminimize squared(X*b, y)", X=original, y=response), result.to_dict())
    if rows > 50:
        with pytest.raises(cl.Error, match="X was changed in place"):
            problem.solve()


def test_eight_threads_get_the_serial_answers():
    def solve(job):
        loss = LOSSES[job % len(LOSSES)]
        text = HEADLINE if job % 2 else "minimize loss(Ax,y) + lam*norm1(x)"
        return cl.parse(text, loss=loss, **headline_data(loss, job), **SETTINGS.get(loss, {})).solve().to_dict()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(solve, range(32))) == [solve(job) for job in range(32)]


def test_verbose_and_time_limit(capsys):
    problem = cl.parse(HEADLINE, **headline_data("squared"))
    stopped = problem.solve(time_limit=0)
    assert (stopped.status, stopped["x"].shape) == ("limit", (6,))
    result = problem.solve(verbose=True)
    assert len(capsys.readouterr().out.splitlines()) > result.iterations


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"tol": 0}, "tol"),
        ({"time_limit": "1"}, "time_limit"),
        ({"tolerance": 1e-6}, "not an option"),
        ({"method": "bfgs"}, "gradient"),
    ],
)
def test_bad_options(keywords, words):
    with pytest.raises(cl.Error, match=words):
        cl.parse("minimize x^2").solve(**keywords)


TWINS = np.array([[2.0, 2, 0], [0, 0, 1], [1, 1, 1], [1, 1, 3], [3, 3, 1]])
SAVED_MODELS = [
    "minimize squared(X*b, y) + norm1(b) s.t. cap: sum(b) <= 1",
    "minimize squared(X*b, y) + sum_squares(b) s.t. cap: sum(b) <= 1",
    "minimize norm2(X*b - y) s.t. cap: norm2(b) <= 1",
    "minimize logistic(X*b, [1, -1, 1, -1, 1])",
    "minimize y'X*b",
    "minimize sum_squares(b) s.t. low: b >= 1, cap: sum(b) <= 1",
    "minimize -norm1(X*b - y)",
]
FLIPPED = {"yes": "no", "no": "yes", "n/a": "yes"}


def alterations(saved):
    def altered(*path, to):
        twin = branch = copy.deepcopy(saved)
        for key in path[:-1]:
            branch = branch[key]
        branch[path[-1]] = to
        return twin

    for claim, verdict in saved["certificate"].items():
        if verdict["verdict"] in FLIPPED:
            yield altered("certificate", claim, "verdict", to=FLIPPED[verdict["verdict"]])
        witness = verdict.get("witness", {})
        if "direction" in witness:
            yield altered("certificate", claim, "witness", "direction", to={"b": [0.0] * 3})
        if "points" in witness:
            yield altered("certificate", claim, "witness", "points", to=witness["points"][:1] * 2)
        if "solution" in witness:
            yield altered("certificate", claim, "witness", "solution", to=saved["variables"])
            yield altered(
                "certificate", claim, "witness", "solution", to={"b": np.add(witness["solution"]["b"], -1e-3).tolist()}
            )
        if "conflict" in witness:
            yield altered("certificate", claim, "witness", "conflict", to=["low"])
    for status in {"optimal", "infeasible", "unbounded", "not_attained"} - {saved.get("status")}:
        yield altered("status", to=status)
    if saved.get("objective") is not None:
        yield altered("objective", to=saved["objective"] + 1e-3)
    if saved.get("status") == "optimal":
        yield altered("variables", "b", 2, to=saved["variables"]["b"][2] - 1e-3)
        yield altered("duals", "cap", to=saved["duals"]["cap"] * 1.01)


@pytest.mark.parametrize("model", SAVED_MODELS)
def test_verify_rejects_every_false_claim(model):
    problem = cl.parse("var b[3]\n" + model, X=TWINS, y=[3, 1, 2, 5, 6])
    saved = problem.solve().to_dict() if problem.convex.verdict == "yes" else {"certificate": problem.check().to_dict()}
    saved = json.loads(json.dumps(saved, allow_nan=False))
    assert cl.verify(problem, saved)
    assert cl.verify(problem, {"certificate": saved["certificate"]})
    assert [changed for changed in alterations(saved) if cl.verify(problem, changed)] == []
    if saved.get("status") in ("optimal", "not_attained"):
        assert not cl.verify(problem.with_values(X=TWINS + np.eye(5, 3)[::-1]), saved)


def test_verify_accepts_another_solution_as_the_witness():
    problem = cl.parse("var m[]\nminimize absolute(m, y)", y=[7, 1, 3, 9])
    saved = problem.solve().to_dict()
    for median, holds in ((3.1, True), (6.9, True), (7.001, False)):
        saved["certificate"]["unique"]["witness"] = {"solution": {"m": median}}
        assert cl.verify(problem, saved) is holds
    assert problem.solve().ranges("m") == pytest.approx((3, 7))


STEPS = np.arange(8.0)
TWO_DATES = np.repeat([0.0, 1], 3)


@pytest.mark.parametrize("origin", [2020, 1.7e9])
@pytest.mark.parametrize("prediction", ["a + b[0]*t", "a + T*b", "hstack(ones(len(t), 1), T)*hstack(a, b)"])
@pytest.mark.parametrize(
    ("objective", "t", "y", "slope"),
    [
        ("squared(u, y) + 42*norm1(b)", STEPS, 2 * STEPS, 1),
        ("norm_inf(u - y)", STEPS, 2 * STEPS + (-1) ** STEPS, 2),
        ("logistic(u, y)", TWO_DATES, [0, 0, 1, 0, 1, 1], 2 * np.log(2)),
        ("poisson_log(u, y)", TWO_DATES, [0, 2, 1, 3, 2, 4], np.log(3)),
        ("logistic(u, y)", STEPS, STEPS > 3, np.nan),
    ],
)
def test_years_and_timestamps_beside_an_intercept(origin, prediction, objective, t, y, slope):
    problem = cl.parse(
        f"var a[], b[1]\nlet u = {prediction}\nminimize {objective}", t=origin + t, T=(origin + t)[:, None], y=y
    )
    result = problem.solve()
    assert result.status == ("not_attained" if np.isnan(slope) else "optimal")
    assert result["b"] == pytest.approx([slope], rel=1e-6, nan_ok=True)
    assert cl.verify(problem, result.to_dict())


@pytest.mark.parametrize("backend", [None, "barrier"])
@pytest.mark.parametrize("seed", range(10))
def test_every_coefficient_is_zero_at_lambda_max_and_not_below(seed, backend):
    random = np.random.default_rng(seed)
    design, y = random.normal(size=(30, 6)), random.normal(size=30) + 2
    largest = np.abs(design.T @ (y - y.mean())).max()
    problem = cl.parse("var b0, b\nminimize squared(b0 + X*b, y) + lam*norm1(b)", X=design, y=y, lam=largest)
    assert not problem.solve(backend)["b"].any()
    assert np.count_nonzero(problem.with_values(lam=largest * (1 - 1e-6)).solve(backend)["b"]) == 1


@pytest.mark.parametrize("loss", ["squared(b, y)", "sum_squares(b)/2 - y'b"])
def test_a_small_coefficient_beside_a_huge_one_is_kept(loss):
    assert cl.parse(f"var b[2]\nminimize {loss} + norm1(b)", y=[1e12, 1.5]).solve()["b"][1] == pytest.approx(0.5)


def _negate(X):
    X *= -1


def _swap_rows(X):
    X[[0, -1]] = X[[-1, 0]]


def _fill_a_zero(X):
    X.flat[np.argmin(X != 0)] = 1


@pytest.mark.parametrize("edit", [_negate, _swap_rows, _fill_a_zero])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_edit_of_a_large_array_is_noticed(edit, dtype):
    X = (np.random.default_rng(0).random((30_000, 10)) < 0.1).astype(dtype)
    X[0] = 1
    problem = cl.parse("minimize squared(X*b, y)", X=X, y=X.sum(axis=1))
    assert problem.solve()["b"] == pytest.approx(np.ones(10))
    edit(X)
    with pytest.raises(cl.Error, match="X was changed in place"):
        problem.solve()


def test_an_edit_before_the_first_solve_never_mixes_two_versions_of_the_data():
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    y = X.sum(axis=1)
    design, derived = (cl.parse(f"minimize squared({A}*b, y)", X=X, y=y) for A in ("X", "center(X)"))
    X *= 2
    assert design.solve()["b"] == pytest.approx(np.full(10, 0.5))
    with pytest.raises(cl.Error, match="X was changed in place"):
        derived.solve()


@pytest.mark.parametrize(
    "model",
    [
        "minimize squared(X*b, y) + y'*(X*b)",
        "minimize squared(X*(b - 1), y)",
        "minimize squared(X*b, y) + norm1((X*b)[:5])",
        "param lam = max(X'*y); minimize squared(X*b, y) + lam*norm1(b)",
        "var b[10]; minimize (X*b - y)'*(X*b - y) + b[0]*b[1]",
    ],
)
def test_an_edit_is_noticed_if_building_the_model_computed_with_the_data(model):
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    problem = cl.parse(model, X=X, y=X.sum(axis=1))
    X[:100] *= 3
    with pytest.raises(cl.Error, match="X was changed in place"):
        problem.solve()


def test_an_edit_is_noticed_if_a_problem_inherits_what_was_computed_from_the_data():
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    model = "var b[10], c[10]; minimize squared(X*(b + lam*c), y) + sum_squares(c) + norm1((2*std(X)) .* b)"
    problem = cl.parse(model, X=X, y=X.sum(axis=1), lam=1).with_values(lam=2)
    X[:100] *= 3
    with pytest.raises(cl.Error, match="X was changed in place"):
        problem.solve()


def test_an_edit_is_noticed_if_the_model_holds_a_sparse_copy():
    X = np.tile(np.eye(20), (1_000, 1))
    problem = cl.parse("minimize squared(X*b, y)", X=X, y=X.sum(axis=1))
    X[:, 0] = 0
    with pytest.raises(cl.Error, match="X was changed in place"):
        problem.solve()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_edit_that_spoils_unread_data_is_named(value):
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    problem = cl.parse("minimize squared(X*b, y)", X=X, y=X.sum(axis=1))
    X[5, 5] = value
    with np.errstate(all="ignore"), pytest.raises(cl.Error, match="X was changed in place"):
        problem.solve()


@pytest.mark.parametrize("reader", ["check", "parent", "child"])
def test_an_edit_is_noticed_whoever_read_the_data_before(reader):
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    y = X.sum(axis=1)
    problem = cl.parse("minimize squared(X*b, y)", X=X, y=y)
    if reader == "check":
        problem.check()
    else:
        other = problem.with_values(y=2 * y)
        other, problem = (problem, other) if reader == "parent" else (other, problem)
        other.solve()
    X[:, 1] = X[:, 0]
    with pytest.raises(cl.Error, match="X was changed in place"):
        problem.solve()


def test_a_start_from_data_in_other_units_is_dropped():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 300)), random.normal(size=100)
    problem = cl.parse("minimize squared(X*b, y) + lam*group_norm(b, g)", X=X, y=y, lam=10, g=np.arange(300) // 5)
    first = problem.solve()
    second = problem.with_values(X=1e40 * X, lam=1e41).solve(backend="cd")
    assert second.status == "optimal"
    assert 1e40 * second["b"] == pytest.approx(first["b"], abs=1e-8)


def test_a_wide_elastic_net_with_an_intercept_is_strictly_convex():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 2000)), random.normal(size=300)
    result = cl.parse("var c, b\nminimize squared(c + X*b, y) + 40*norm1(b) + sum_squares(b)", X=X, y=y).solve()
    assert result.certificate.strictly_convex.verdict == "yes"


def test_the_habits_of_other_packages_get_directions():
    w = cl.Variable(2, "w")
    problem = cl.minimize(cl.sum_squares(w - 1) + cl.Parameter(1.0, "lam") * cl.norm1(w))
    assert problem.evaluate({w: [1, 1]}) == (2, 0)
    with pytest.raises(cl.Error, match=r"with_values\(lam="):
        problem.solve(lam=3)
    with pytest.raises(cl.Error, match="there are backend, tol"):
        problem.solve(solver="SCS")
    with pytest.raises(cl.Error, match=r"cl\.minimize\(objective, constraints\)"):
        cl.Problem(problem, [w >= 0])


def test_a_large_model_that_runs_out_of_time_skips_the_rank_tests():
    y = np.random.default_rng(0).normal(size=30_000)
    problem = cl.parse("var x[len(y)]; minimize norm1(cumsum(x) - y) + norm1(x)", y=y)
    result = problem.solve(time_limit=0)
    assert (result.status, result.certificate.unique.verdict) == ("limit", "unknown")
    assert "time ran out" in result.certificate.strictly_convex.reason
    assert cl.verify(problem, result.to_dict())


def test_a_huge_bound_may_be_slack_but_not_binding():
    assert cl.parse("var x[]; minimize (x - 1)^2 s.t. x <= 1e200").solve()["x"] == pytest.approx(1)
    with pytest.raises(cl.Error, match="asks for numbers beyond"):
        cl.parse("var x[]; minimize x^2 s.t. x >= 1e200")


@pytest.mark.parametrize("bound", [1e20, 1e30])
@pytest.mark.parametrize("constraint", ["norm2(x) <= B", "norm1(x) <= B", "sum(x) <= B"])
@pytest.mark.parametrize(
    ("objective", "least"),
    [("huber(x, zeros(3), 1)", 0), ("huber(x, zeros(3), 1) - sum(x)/2", -3 / 8), ("sum(x^4) - 4*sum(x)", -9)],
)
def test_a_huge_slack_bound_is_no_unit_for_the_tolerance(objective, least, constraint, bound):
    result = cl.parse(f"var x[3]; minimize {objective} s.t. {constraint}", B=bound).solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, abs=1e-7))
    assert cl.verify(result.problem, result.to_dict())


def test_a_point_that_the_checker_rejects_hands_over_unless_its_backend_was_forced(monkeypatch):
    monkeypatch.setattr("cvxlite.pipeline._holds_as_written", lambda form, attempt, tol: attempt.backend == "barrier")
    model = "minimize squared(A*x, y) + norm1(x)"
    chosen, forced = (cl.parse(model, A=np.eye(2)[::-1], y=[3, -2]).solve(backend) for backend in (None, "cd"))
    assert (chosen.status, chosen.backend, forced.status) == ("optimal", "barrier", "inaccurate")
    assert chosen["x"] == pytest.approx([-1, 2])
