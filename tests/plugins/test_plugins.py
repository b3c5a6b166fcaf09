"""The package that docs/extending.md prints, and a faulty one, each built and installed offline."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import cvxlite as cl
from cvxlite.atoms import FUNCTIONS

HERE = Path(__file__).parent
FAULTY_PROJECT = """
[project]
name = "cvxlite-faulty"
version = "1.0"

[project.entry-points."cvxlite.backends"]
faulty = "faulty_backends:Faulty"
missing = "no_such_module:Backend"
not_a_backend = "faulty_backends:FAULTS"
cd = "faulty_backends:Faulty"

[project.entry-points."cvxlite.atoms"]
lost = "no_such_module:lost"
unregistered = "faulty_backends:FAULTS"

[tool.setuptools]
py-modules = ["faulty_backends"]
"""
A, Y = np.random.default_rng(0).normal(size=(9, 3)), np.linspace(-6, 6, 9)
MODEL = "var x[3]; minimize squared(A*x, y) + sum(x) s.t. x >= 0.1"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    example, faulty, site = map(tmp_path_factory.mktemp, ("example", "faulty", "site"))
    page = (HERE.parents[1] / "docs/extending.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (example / name).write_text(text, encoding="utf-8")
    shutil.copy(HERE.parents[1] / "examples/parabolic_cone.py", example)
    (faulty / "pyproject.toml").write_text(FAULTY_PROJECT)
    shutil.copy(HERE / "faulty_backends.py", faulty)
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, example, faulty], check=True)
    ours = set(FUNCTIONS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield site
    for name in FUNCTIONS.keys() - ours:
        del FUNCTIONS[name]


def command(site, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), str(HERE.parents[1])])}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def test_the_example_backend(site):
    problem = cl.parse("minimize squared(A*x, y)", A=A, y=Y)
    result = problem.solve("lstsq", polish=False)
    assert (result.status, result.backend, result.certificate.unique.verdict) == ("optimal", "lstsq", "yes")
    assert result["x"] == pytest.approx(np.linalg.solve(A.T @ A, A.T @ Y))
    assert problem.solve().backend != "lstsq"
    with pytest.raises(cl.Error, match="lstsq cannot take this model: the model is not one sum of squares"):
        cl.parse(MODEL, A=A, y=Y).solve("lstsq")


@pytest.mark.parametrize(
    ("text", "theirs"),
    [
        ("sum(berhu(A*x - y))", lambda r: (cp.norm1(r) + cp.sum_squares(cp.pos(cp.abs(r) - 1)) / 2, [])),
        ("sum(log_cosh(A*x - y))", lambda r: (cp.sum(cp.log_sum_exp(cp.vstack([r, -r]), axis=0) - np.log(2)), [])),
        ("sum(A*x - y) s.t. cone_excess(A*x - y, 13) <= 0", lambda r: (cp.sum(r), [cp.norm(r) <= 13])),
        ("sum(half_square_over(A*x - y, 9 + A*x - y))", lambda r: (sum(cp.quad_over_lin(e, 9 + e) for e in r) / 2, [])),
    ],
)
def test_the_example_functions(site, text, theirs):
    objective, constraints = theirs(A @ cp.Variable(3) - Y)
    problem = cl.parse(f"minimize {text}", A=A, y=Y)
    result = problem.solve()
    expected = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected, rel=1e-6))
    assert cl.verify(problem, result.to_dict())


def test_the_checker_understands_a_plugged_in_cone(site):
    for text, status, unique in [
        ("minimize half_square_over(x, u) + u s.t. x == 2", "optimal", "yes"),
        ("minimize half_square_over(x, u) - x + u/2 s.t. u <= 1", "optimal", "no"),
        ("minimize half_square_over(x, u) - x + u/4", "unbounded", "n/a"),
        ("minimize half_square_over(x, u) s.t. x >= 1", "not_attained", "n/a"),
        ("minimize u s.t. half_square_over(x, u) <= 1, x >= 2, u <= 1", "infeasible", "n/a"),
    ]:
        problem = cl.parse(f"var x, u; {text}")
        result = problem.solve()
        assert (result.status, result.certificate.unique.verdict) == (status, unique), text
        assert cl.verify(problem, result.to_dict()), text
    with pytest.raises(cl.Error, match="a cone that Clarabel does not have"):
        problem.solve("clarabel")


def test_the_command_line_sees_a_plugged_in_function(site, tmp_path):
    (model := tmp_path / "model.cvx").write_text("var x; minimize berhu(x) - 3*x")
    run = command(site, "-m", "cvxlite", "solve", model, "--json")
    assert json.loads(run.stdout)["variables"]["x"] == pytest.approx(3)


def test_the_command_line_lists_every_plugin(site):
    run = command(site, "-m", "cvxlite", "backends", "--json")
    rows = {(row["name"], row["status"]): row["about"] for row in json.loads(run.stdout)["entries"]}
    assert {("barrier", "built in"), ("cd", "built in"), ("cd", "unavailable")} <= rows.keys()
    assert {(name, "on request") for name in ("clarabel", "lstsq", "faulty", "berhu")} <= rows.keys()
    assert "no_such_module" in rows["missing", "unavailable"]
    assert "no_such_module" in rows["lost", "unavailable"]


def test_an_ordinary_solve_imports_no_plugin(site):
    script = """
import sys, cvxlite
status = cvxlite.parse("minimize abs(x - 1)").solve().status
print(status, [m for m in sys.modules if m.startswith(("example", "faulty"))])"""
    assert command(site, "-c", script).stdout == "optimal []\n"


def test_broken_plugins_fail_only_where_they_are_named(site):
    problem = cl.parse(MODEL, A=A, y=Y)
    with pytest.raises(cl.Error, match=r"plugin missing .* No module named 'no_such_module'"):
        problem.solve("missing")
    with pytest.raises(cl.Error, match="backend not_a_backend failed: its entry point is a dict"):
        problem.solve("not_a_backend")
    with pytest.raises(cl.Error, match="plugin lost"):
        cl.parse("minimize lost(x)")
    with pytest.raises(cl.Error, match="does not register unregistered"):
        cl.parse("minimize unregistered(x)")
    with pytest.raises(cl.Error, match="Did you mean lstsq"):
        problem.solve("lstqs")
    assert problem.solve("cd").objective == pytest.approx(problem.solve("faulty", fault="none").objective)


@pytest.mark.parametrize("fault", ["wrong point", "zeros", "rescales the model", "claims infeasible", "claims a ray"])
def test_a_wrong_answer_gets_no_definite_status(site, fault):
    problem = cl.parse(MODEL.replace("0.1", "-5"), A=A, y=Y)
    result = problem.solve("faulty", fault=fault)
    assert result.status == "inaccurate"
    assert result.certificate.exists.verdict != "no"
    assert problem.solve()["x"] == pytest.approx(np.linalg.solve(A.T @ A, A.T @ Y - 1))


@pytest.mark.parametrize("fault", ["short x", "missing z", "NaN", "complex", "no solution object", "raises"])
def test_a_malformed_answer_is_an_error(site, fault):
    with pytest.raises(cl.Error, match="backend faulty failed"):
        cl.parse(MODEL, A=A, y=Y).solve("faulty", fault=fault)
