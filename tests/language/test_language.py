"""Each construct of the .cvx language, read through its value at a point."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cvxlite as cl

A = np.array([[1.0, 0, 2], [2, 1, 0], [0, 1, 1], [1, 3, 1]])
P = np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 1]])
X = np.array([0.5, -1.0, 2.0])
Y = np.array([3.0, 1, 2, 5])
W = np.array([1.0, 2, 3])
DATA = {"A": A, "P": P, "y": Y, "w": W, "k": 2, "keep": np.array([True, False, True]), "picks": [2, 2, 0]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("w'x", W @ X),
        ("x'w + w@x", 2 * W @ X),
        ("x'P*x + x'Px", 2 * X @ P @ X),
        ("0.5*x'P*x", X @ P @ X / 2),
        ("y'A*x", Y @ A @ X),
        ("sum(A'(Ax - y))", (A.T @ (A @ X - Y)).sum()),
        ("sum(x*w')", X.sum() * W.sum()),
        ("2x[0] + 3(x[1] + 1)", 1),
        ("-x[2]^2", -4),
        ("2x[2]^2", 8),
        ("2^-1*x[2]", 1),
        ("2^3^2*x[0]", 256),
        ("sum(2.*x) + sum(x ./ w)", 2 * X.sum() + (X / W).sum()),
        ("x[2]/4/2", 0.25),
        ("1e-1x[2] + .5e1", 5.2),
        ("x[-1] + sum(x[:k]) + sum(x[::2]) + sum(x[::-1][1:])", 2 - 0.5 + 2.5 - 0.5),
        ("sum(x[keep]) + sum(x[picks]) + sum(x[[0, 1]])", 2.5 + 4.5 - 0.5),
        ("A[1, :]'x + sum(A[:, 0]) + A[3]'x", A[1] @ X + 4 + A[3] @ X),
        ("trace([[1, 0], [0, x[2]]])", 3),
        ("len(y) + rows(A)*cols(A) + x[0]", 16.5),
        ("sum(hstack(x, 1, w)) + sum(vstack(x, w)) + sum(hstack(P, x))", 3 * X.sum() + 1 + 12 + 7),
        ("reshape(kron(w[:2], x), 2, 3)[1, 2]", 4),
        ("squared(Ax, y, weights=y)", Y @ (A @ X - Y) ** 2 / 2),
        ("x[0] +\n x[1]\n\n # still the objective\n - x[2]", -2.5),
        ("sum(\nx\n)", 1.5),
    ],
)
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array, sp.coo_matrix])
def test_expression(text, expected, store):
    problem = cl.parse(f"var x[3]\nminimize {text}", **DATA | {"A": store(A)})
    assert problem.evaluate({"x": X})[0] == pytest.approx(expected)
    if problem.convex.verdict == "yes":
        assert problem.form.composite.value(X) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("minimize loss(Ax, y)", {"x": (3,)}),
        ("var b0, beta\nminimize sum_squares(y - b0 - A*beta)", {"b0": (), "beta": (3,)}),
        ("var b0, beta\nlet r = y - b0\nminimize sum_squares(r - A*beta)", {"b0": (), "beta": (3,)}),
        ("minimize sum_squares(y - m*y)", {"m": ()}),
        ("var a, b\nminimize sum_squares(y - a - b*y)", {"a": (), "b": ()}),
        ("minimize sum_squares(y - f) + norm1(diff(f, 2))", {"f": (4,)}),
        ("minimize squared(f, y) s.t. f[0] == 1", {"f": (4,)}),
        ("minimize squared(Z, A) + tv(Z)", {"Z": (4, 3)}),
        ("minimize w'x s.t. x >= 0", {"x": (3,)}),
        ("minimize quad_form(x, P)", {"x": (3,)}),
        ("var x, z[len(x)]\nminimize sum_squares(Ax - y) + sum_squares(z)", {"x": (3,), "z": (3,)}),
        ("find v s.t. A'v > 0", {"v": (4,)}),
    ],
)
def test_inferred_shapes(text, shapes):
    assert {slot.name: slot.shape for slot in cl.parse(text, **DATA).form.slots} == shapes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("minimize loss(Ax, y) + lamda*norm1(x)", ["line 1", "x and lamda"]),
        ("var x[3]\nminimize nrom1(x)", ["line 2", "Did you mean norm1", "^^^^^^^^"]),
        ("var beta[3]\nminimize norm1(betta)", ["Did you mean beta"]),
        ("var x[3]\nminimize norm1(Bx)", ["Bx", "B is not a bound matrix"]),
        ("var x[2]\nminimize norm1(A*x)", ["4×3", "length 2"]),
        ("var x[3]\nminimize norm1(x - y)", ["length 3", "length 4"]),
        ("var x[3]\nminimize sum(w*x)", ["w'x", ".*"]),
        ("var x[3]\nminimize sum(x/w)", ["./"]),
        ("var x[3]\nminimize abs(x)", ["scalar", "sum()"]),
        ("var x\nminimize 1/2x", ["1/2x", "ambiguous"]),
        ("var x\nminimize x^2x", ["ambiguous"]),
        ("var x\nminimize 2. + x", ["dot"]),
        ("var x\nminimize x**2", ["^"]),
        ("var x\nminimize (x", ["closing )"]),
        ("var x\nminimize x s.t. x = 1", ["=="]),
        ("var x\nminimize x s.t. x > 1", ["find"]),
        ("var x\nminimize x s.t. x >= inf", ["infinite bound"]),
        ("var x\nminimize x + inf", ["infinity"]),
        ("var x\nminimize x s.t. a: x >= 1, a: x >= 2", ["label a"]),
        ("var x\nminimze x", ["Did you mean minimize"]),
        ("var x", ["no goal"]),
        ("var x\nminimize x\nmaximize x", ["one goal"]),
        ("var y[4]\nminimize norm1(y)", ["y is a variable", "bound"]),
        ("data Q\nvar x[3]\nminimize norm1(Q*x)", ["Q", "nothing is bound"]),
        ("var f\nminimize squared(f, y)", ["f[]", "f[len(y)]"]),
        ("var f\nminimize tv(f)", ["nothing fixes its length"]),
        ("var x[3]\nminimize poisson(Ax, y)", ["poisson_log", "poisson_identity"]),
        ("var Z[2, 2]\nminimize rank(Z)", ["not convex", "norm_nuc"]),
        ("var x[3]\nminimize logistic(Ax, y)", ["y has 3 at [0]"]),
        ("var x[3]\nminimize squared(Ax, y, weights=-y)", ["weights", "non-negative"]),
        ("var x[3]\nminimize huber(Ax, y)", ["huber(u, y, tau", "tau"]),
        ("var x[3]\nminimize x[3]", ["start at 0"]),
        ("var x[3]\nminimize x[0.5]", ["whole numbers"]),
        ("var x[3]\nminimize sum_squares(x - log(w - 1))", ["log(w - 1)", "[0]"]),
        ("var Z[2, 2]\nminimize trace(Z) s.t. Z >> 0", ["symmetric"]),
        ("var Z[2, 2] symmetric\nminimize trace(Z) s.t. Z >> 1", ["eye(2)"]),
        ("param lam = 1\nvar x\nminimize lam*x^2", ["lamb", "Did you mean lam"]),
        ("let a = b\nlet b = a\nvar x\nminimize x + a", ["itself"]),
        ("def f(x) = f(x)\nvar x\nminimize f(x)", ["recursive"]),
        ("var x[1e12]\nminimize sum(x)", ["limit"]),
        ("var x\nminimize x^1e9", ["limit"]),
        ("minimize x^2 st x >= 0", ["write s.t."]),
        ("minimize x^2 s.t. x >= 0 and x <= 1", ["commas"]),
        ("minimize x^2 s.t. x in [0, 1]", ["0 <= x <= 1"]),
        ("var x[3]\nminimize sum(x) s.t. x[i] >= 0 for i in w", ["no loops"]),
        ("minimize x^2 + sum(t.age)", ["no table is bound to t"]),
        ("min x^2", ["write minimize"]),
        ("minimize: x^2", ["no colon"]),
        ("variable x(3)", ["var x[3]"]),
        ("var x(3)", ["var x[3]"]),
        ("minimize x s.t. x => 0", ["write >="]),
        ("minimize x^2 // a note", ["starts with #"]),
        ("minimize x^2 + sum(t$y)", ["t.age"]),
        ("minimize x^2 + sum(t['y'])", ["double quot"]),
        ("minimize x^2 + sum([1 2])", ["commas"]),
        ("minimize x^2 + sum([1; 2])", ["vstack"]),
        ("var x[3] >= 0", ["after s.t."]),
        ("var x[3] integer\nfind x", ["continuous"]),
        ("minimize norm1(A.T*x)", ["X'"]),
        ("minimize norm1(A^T*x)", ["X'"]),
        ("var x[3]\nminimize x(1)", ["x[...]"]),
        ("var x\nminimize rho*x^2", ["--set"]),
        ("var x\nminimize x^2 s.t. x <= Inf", ["mean inf?"]),
        ("minimize logistic(Ax, y > 0)", ["not a value"]),
        ("examples/nile.cvx", ["cl.load"]),
        ('data t = "https://example.invalid/t.csv"\nminimize x^2 + sum(t)', ["is a URL"]),
        pytest.param("var x\nminimize " + "(" * 100_000 + "x" + ")" * 100_000, ["limit"], id="brackets"),
        pytest.param("var x\nminimize " + "-" * 10_000 + "x", ["limit"], id="signs"),
    ],
)
def test_error_names_its_cause(text, words):
    with pytest.raises(cl.Error) as caught:
        cl.parse(text, **DATA, lamb=2.0)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ([1, np.nan, 3], "y has a missing value .* at \\[1\\]"),
        ([1, np.inf, 3], "y has infinity at \\[1\\]"),
        ([1, 2j, 3], "complex"),
        (np.ma.masked_equal([1, 2, 3], 3), "masked value at \\[2\\]"),
        (["1", "2", "3"], "text"),
        ([], "empty"),
        ([1e-200, 2e-200, 3e-200], "change its units"),
        ([[1, 2], [3]], "not an array"),
        (np.ones((3, 1, 1)), "3 dimensions"),
        (None, "missing"),
    ],
)
def test_bad_data(value, words):
    with pytest.raises(cl.Error, match=words):
        cl.parse("var x[3]\nminimize squared(x, y)", y=value)


def test_statement_separators_and_labels():
    text = "var x[2]; param top = 3, low = 1\r\nminimize sum(x)\r\n"
    text += "subject to\r\n x[0] >= low, cap: x <= top\n -x[1] <= -2;"
    result = cl.parse(text).solve()
    assert result["x"] == pytest.approx([1, 2])
    assert {label: value.tolist() for label, value in result.duals.items()} == {
        "x[0] >= low": pytest.approx(1),
        "cap": [0, 0],
        "-x[1] <= -2": pytest.approx(1),
    }


def test_chain_with_equal_and_infinite_bounds():
    problem = cl.parse(
        "var x[4]\nminimize squared(x, a) s.t. box: lo <= x <= hi",
        a=[5, -5, 5, -5],
        lo=[1, 1, -np.inf, 0],
        hi=[1, 1, 2, np.inf],
    )
    result = problem.solve()
    assert result["x"].tolist() == [1, 1, 2, 0]
    assert result.duals["box"] == pytest.approx(np.array([[0, 6, 0, 5], [4, 0, 3, 0]]))
    assert cl.verify(problem, result.to_dict())


@pytest.mark.parametrize("loss", ["huber", "huber(u, y, tau)", "mine"])
def test_the_caller_names_the_loss(loss):
    text = "def mine(u, y) = huber(u, y, 0.5)\nminimize loss(Ax, y)"
    residuals = np.abs(A @ X - Y)
    assert cl.parse(text, **DATA, loss=loss, tau=0.5).evaluate({"x": X})[0] == pytest.approx(
        np.sum(residuals / 2 - 1 / 8)
    )


def test_table_columns_name_the_coefficients(tmp_path):
    (tmp_path / "people.csv").write_text("age,sex,cost\n1,f,3\n2,m,9\n3,f,7\n5,m,15\n")
    model = '\ufeffdata t = "people.csv"\nvar b0, b\nlet fit = b0 + t["age", "sex"]*b\nminimize squared(fit, t.cost)'
    (tmp_path / "fit.cvx").write_text(model, encoding="utf-8")
    result = cl.load(tmp_path / "fit.cvx").solve()
    assert result["fit"] == pytest.approx([3, 9, 7, 15])
    assert "b[age]     2\n" in str(result)
    assert "b[sex[m]]  4\n" in str(result)


def test_pandas_indexes_must_agree():
    frame = pd.DataFrame(A, columns=list("abc"))
    response = pd.Series(Y)
    assert cl.parse("minimize loss(Ax, y)", A=frame, y=response).solve()["x"] == pytest.approx(np.linalg.lstsq(A, Y)[0])
    with pytest.raises(cl.Error, match="A and y have different pandas indexes"):
        cl.parse("minimize loss(Ax, y)", A=frame, y=response[::-1])
    with pytest.raises(cl.Error, match="different pandas indexes"):
        cl.minimize(cl.squared(cl.Constant(frame) @ cl.Variable(3), response[::-1]))
    with pytest.raises(cl.Error, match=r"cl.Constant\(frame\) @ b"):
        frame @ cl.Variable(3, "b")


def test_a_chosen_loss_must_be_used():
    with pytest.raises(cl.Error, match="never calls loss"):
        cl.parse("minimize squared(Ax, y)", **DATA).with_values(loss="absolute")


def test_a_constant_column_centres_to_exact_zeros():
    design = np.column_stack([np.arange(20.0), np.full(20, 0.1)])
    result = cl.parse("minimize squared(center(X)*b, y)", X=design, y=5 + 2 * design[:, 0]).solve()
    assert (result["b"], result.certificate.unique.verdict) == (pytest.approx([2, 0]), "no")
