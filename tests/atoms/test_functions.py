"""The functions against CVXPY and closed forms."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl
from cvxlite.atoms import FUNCTIONS
from docs import make_function_table
from tests.atoms.declarations import check_declarations
from tests.atoms.samples import SAMPLES, random_point, reference_value, variables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_function = pytest.mark.parametrize("name", SAMPLES)


def convex_versions(name, random):
    """A weighted sum of the function's entries, negated if it is concave, for us and for CVXPY."""
    kind, ours, theirs = SAMPLES[name]
    x, x_theirs = variables(kind)
    image = theirs(x_theirs)
    weights = random.uniform(0.5, 2, image.shape) * (1 if image.is_convex() else -1)
    return kind, x, cl.sum(weights * ours(x)), x_theirs, cp.sum(cp.multiply(weights, image))


@every_function
def test_value_and_midpoint_convexity(name):
    random = np.random.default_rng(0)
    kind, _, ours, x_theirs, theirs = convex_versions(name, random)
    problem = cl.minimize(ours)
    assert problem.convex.verdict == "yes"
    for _ in range(10):
        p, q = random_point(kind, random), random_point(kind, random)
        x_theirs.value = p
        values = [problem.evaluate({"x": point})[0] for point in (p, q, (p + q) / 2)]
        assert values[0] == pytest.approx(theirs.value, rel=1e-9)
        assert values[2] <= (values[0] + values[1]) / 2 + 1e-12


@every_function
def test_declared_bounds_and_monotonicity(name):
    random = np.random.default_rng(0)
    kind, _, ours, _, _ = convex_versions(name, random)
    check_declarations(cl.minimize(ours), lambda: {"x": random_point(kind, random)}, random)


@every_function
@pytest.mark.parametrize("place", ["objective", "constraint"])
def test_solution_agrees_with_cvxpy(name, place):
    random = np.random.default_rng(0)
    kind, x, ours, x_theirs, theirs = convex_versions(name, random)
    centre = 3 * random_point(kind, random)
    distance, distance_theirs = cl.sum_squares(x - centre), cp.sum_squares(x_theirs - centre)
    domain = [x_theirs >= 0] if name == "poisson_identity" else []
    if place == "objective":
        problem = cl.minimize(ours + distance)
        expected, _ = reference_value(theirs + distance_theirs, domain)
    else:
        t, t_theirs = cl.Variable(), cp.Variable()
        problem = cl.minimize(t + distance, [ours <= t])
        expected, _ = reference_value(t_theirs + distance_theirs, [theirs <= t_theirs, *domain])
    result = problem.solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected, rel=1e-7, abs=1e-7))
    assert (result.certificate.exists.verdict, result.certificate.unique.verdict) == ("yes", "yes")
    assert cl.verify(problem, result.to_dict())


def test_functions_of_data():
    rows = np.array([[1.0, 2], [3, 7], [8, 0]])
    result = cl.parse(
        """var x
        let s = std(X); let c = cov(X); let z = standardize(X); let m = center(X)
        let rbf = rbf_kernel(X, 0.1); let poly = poly_kernel(X, 2); let psd = nearest_psd([[1, 0], [0, -2]])
        let mix = ones(2, 2) + zeros(2, 2) - eye(2)
        minimize x^2""",
        X=rows,
    ).solve()
    centred = rows - [4, 3]
    distances = ((rows[:, None] - rows) ** 2).sum(axis=2)
    expected = {
        "s": np.sqrt([13, 13]),
        "c": np.cov(rows.T),
        "z": centred / np.sqrt(13),
        "m": centred,
        "rbf": np.exp(-0.1 * distances),
        "poly": (1 + rows @ rows.T) ** 2,
        "psd": np.diag([1, 0]),
        "mix": 1 - np.eye(2),
    }
    for name, value in expected.items():
        assert result[name] == pytest.approx(value), name


def test_std_keeps_sparse_data_sparse():
    count = 200_000
    X = sp.hstack([sp.eye_array(count), np.full((count, 1), 0.1)], format="csr")
    result = cl.parse("var x; let s = std(X); minimize x^2", X=X).solve()
    assert np.allclose(result["s"][:-1], count**-0.5) and result["s"][-1] == 0


def test_the_function_table_is_current():
    assert make_function_table.PAGE.read_text(encoding="utf-8") == make_function_table.page()


def test_python_has_every_function_and_refuses_as_the_language_does():
    own = {name for name, entry in FUNCTIONS.items() if entry.build.__module__.startswith("cvxlite.")}
    assert own - set(cl.__all__) == {"len", "rows", "cols"}, "a module lists its functions in __all__"
    assert all(callable(getattr(cl, name)) for name in cl.__all__)
    with pytest.raises(cl.Error, match="norm1"):
        cl.norm0(cl.Variable(2))
