"""Bad values, paths and sizes are errors that name their cause."""

import numpy as np
import pandas as pd
import pytest

import cvxlite as cl
from cvxlite.data import load
from tests.robustness import fuzz

X = np.array([[1.0, 0], [0, 2], [1, 1]])
Y = np.array([1.0, 2, 2])
LASSO = "minimize squared(X*b, y, weights=w) + norm1(b)"


@pytest.mark.parametrize("kind", fuzz.KINDS)
def test_a_damaged_file_is_read_or_refused(kind, tmp_path):
    assert fuzz.faults(kind, range(200), tmp_path) == {}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"X": X * 1e305}, r"X has a number beyond 1e\+150 at \[0, 0\]"),
        ({"X": np.tile([[1e200, -1e200]], (600, 1)), "y": np.ones(600), "w": 1}, "X has a number beyond"),
        ({"y": Y * 1e160}, "y has a number beyond"),
        ({"w": 1e160}, "beyond"),
        ({"X": list(np.ma.masked_equal(X, 2))}, r"X has a masked value at \[1\]"),
        ({"y": np.array([1, np.complex128(1j), 2], dtype=object)}, "y holds complex"),
        ({"X": pd.DataFrame(X + 1j)}, "complex"),
        ({"X": pd.DataFrame({"wait": pd.to_timedelta([1, 2, 2], "D")})}, "column 'wait'"),
    ],
)
def test_bad_values(values, cause):
    with pytest.raises(cl.Error, match=cause):
        cl.parse(LASSO, **{"X": X, "y": Y, "w": np.ones(3)} | values)


def test_a_bound_may_be_huge():
    assert cl.parse("minimize (x - 1)^2 s.t. -1e300 <= x <= top", top=np.finfo(float).max).solve()["x"] == 1


@pytest.mark.parametrize("point", [[1j, 0], np.ones(2) * 1j, np.ma.masked_equal([1, 2], 2), [10**400, 0]])
def test_bad_points(point):
    with pytest.raises(cl.Error, match=r"^b "):
        cl.parse(LASSO, X=X, y=Y, w=1).evaluate({"b": point})


@pytest.mark.parametrize(("reader", "suffix"), [(cl.load, "cvx"), (cl.read, "mps"), (load, "csv")])
def test_bad_paths(reader, suffix, tmp_path):
    (tmp_path / f"wide.{suffix}").write_text("minimize x", "utf-16")
    causes = {"gone": "No such file", "a\0": "null", "wide": "UTF-8"}
    paths = {f"{tmp_path}/{stem}.{suffix}": cause for stem, cause in causes.items()}
    for path, cause in (paths | {None: "its path", f"https://example.invalid/a.{suffix}": "URL"}).items():
        with pytest.raises(cl.Error, match=cause):
            reader(path)


def test_brackets_inside_defs_do_not_exhaust_the_stack():
    defs = "".join(f"def f{n + 1}(x) = {'(' * 90}f{n}(x){')' * 90}\n" for n in range(30))
    assert cl.parse(f"def f0(x) = x - 1\n{defs}minimize f30(x)^2").solve()["x"] == 1


def test_a_result_knows_its_own_variables_and_constraints():
    x = cl.Variable(2, name="x")
    floor = x >= 1
    result = cl.minimize(cl.sum_squares(x), {"floor": floor}).solve()
    assert result.duals[floor] == pytest.approx([2, 2])
    with pytest.raises(cl.Error, match="shapes differ"):
        result[2 * cl.Variable(3, name="x")]


def test_a_conflict_in_a_problem_file_names_its_rows(tmp_path):
    rows = "ROWS\n N cost\n L spare\n L stock\n G demand\nCOLUMNS\n steel stock 1 demand 1\n wood spare 1\n"
    (tmp_path / "plan.mps").write_text(f"{rows}RHS\n rhs stock 1 demand 2\nENDATA\n")
    reason = cl.read(tmp_path / "plan.mps").solve().certificate.exists.reason
    assert "rows_lower (demand) and rows_upper (stock) cannot" in reason
