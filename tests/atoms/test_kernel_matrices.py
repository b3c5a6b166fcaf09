import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import cvxlite as cl
from cvxlite.solvers import definite
from cvxlite.solvers.definite import Definiteness

SIZE = 450
POINTS = np.random.default_rng(0).normal(size=(SIZE, 8))
TARGETS = np.sin(POINTS[:, 0])
RIDGE = "let K = {}; var a[rows(K)]; minimize squared(K*a, y) + quad_form(a, K)"


@pytest.fixture
def factored(monkeypatch):
    """The orders of the matrices whose definiteness was tested numerically."""
    sizes = []
    for name in ("_factors", "_is_near_a_thin_gram"):
        test = getattr(definite, name)
        monkeypatch.setattr(definite, name, lambda part, *rest, test=test: sizes.append(len(part)) or test(part, *rest))
    return sizes


def form_of(matrix, points, **data):
    problem = cl.parse(RIDGE.format(matrix), X=points, y=TARGETS, **data)
    return problem.form.composite.terms[-1].function


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize(
    ("matrix", "entries", "expected"),
    [
        ("rbf_kernel(X, 0.2)", np.exp(-0.2 * cdist(POINTS, POINTS, "sqeuclidean")), Definiteness.DEFINITE),
        ("poly_kernel(X, 1)", 1 + POINTS @ POINTS.T, Definiteness.SEMIDEFINITE),
        ("poly_kernel(X, 3)", (1 + POINTS @ POINTS.T) ** 3, Definiteness.SEMIDEFINITE),
    ],
    ids=["rbf", "linear", "cubic"],
)
def test_a_kernel_is_proved_by_its_formula(matrix, entries, expected, storage, factored):
    form = form_of(matrix, storage(POINTS))
    assert form.known == expected and SIZE not in factored
    assert np.array_equal(form.matrix, form.matrix.T)
    np.testing.assert_allclose(form.matrix, entries, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("matrix", "points"), [("X*X'", POINTS), ("X'*X", POINTS.T)])
def test_a_thin_product_is_proved_by_its_formula(matrix, points, factored):
    assert form_of(matrix, points).known == Definiteness.SEMIDEFINITE and not factored


def test_other_products_prove_nothing():
    problem = cl.parse("var a[rows(X)]; minimize quad_form(a, X*Z')", X=POINTS, Z=POINTS[::-1])
    assert problem.check().convex.verdict == "no"


def test_a_kernel_with_more_monomials_than_rows_is_found_definite():
    assert form_of("poly_kernel(X, 6)", POINTS).known == Definiteness.DEFINITE


@pytest.mark.parametrize("distance", [0, 1e-9])
def test_twin_points_leave_a_kernel_semidefinite(distance):
    points = POINTS.copy()
    points[1] = points[447] + distance
    assert form_of("rbf_kernel(X, 0.2)", points).known == Definiteness.SEMIDEFINITE


@pytest.mark.parametrize("points", [POINTS[:, 0], np.arange(SIZE) * 0.4], ids=["scattered", "grid"])
def test_a_kernel_that_is_singular_to_rounding_is_not_called_definite(points):
    assert form_of("rbf_kernel(X, 0.2)", points).known == Definiteness.SEMIDEFINITE


def test_entries_that_rounding_may_have_spoilt_are_factored(factored):
    clusters = POINTS + 30 * np.sign(POINTS[:, :1])
    assert form_of("rbf_kernel(X, 0.2)", clusters).known == Definiteness.DEFINITE and SIZE in factored


@pytest.mark.parametrize(("gap", "gamma"), [(1e3, 1.0), (1e3, 300.0), (1e9, 1.0)])
def test_distant_clusters_give_an_accurate_kernel_and_a_convex_model(gap, gamma):
    points = POINTS[:, :1] + gap * np.sign(POINTS[:, 1:2])
    form = form_of(f"rbf_kernel(X, {gamma})", points)
    assert form.known == Definiteness.SEMIDEFINITE and np.array_equal(form.matrix, form.matrix.T)
    np.testing.assert_allclose(form.matrix, np.exp(-gamma * cdist(points, points, "sqeuclidean")), 1e-12, 1e-30)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("gamma", [30, 300])
def test_twins_in_a_narrow_kernel_give_a_second_solution(gamma):
    twins = np.vstack([POINTS[:59], POINTS[0]])
    result = cl.parse(RIDGE.format(f"rbf_kernel(X, {gamma})"), X=twins, y=np.sin(twins[:, 0])).solve()
    assert result.certificate.unique.verdict == "no" and cl.verify(result.problem, result.to_dict())


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("first", "gamma"), [(0, 100), (5, 1000)])
def test_a_narrow_kernel_given_as_data_is_verified(first, gamma):
    points = POINTS[:, first : first + 2].copy()
    points[-20:] = 4 + points[-20:] / 1000
    model = "var a[rows(K)]; minimize quad_form(a, K)/2 - s'a s.t. 0 <= s .* a <= 1, sum(a) == 0"
    signs = np.sign(np.sin(2 * points[:, 0]) + 0.3 * POINTS[:, 7])
    result = cl.parse(model, K=np.exp(-gamma * cdist(points, points, "sqeuclidean")), s=signs).solve()
    assert result.certificate.unique.verdict == "yes" and cl.verify(result.problem, result.to_dict())


def test_the_proof_follows_new_values_and_is_verified():
    problem = cl.parse(RIDGE.format("rbf_kernel(X, 0.2)"), X=POINTS, y=TARGETS)
    result = problem.solve()
    expected = TARGETS @ np.linalg.solve(result["K"] + 2 * np.eye(SIZE), TARGETS)
    assert (result.objective, result.certificate.unique.verdict) == (pytest.approx(expected, rel=1e-8), "yes")
    assert cl.verify(problem, result.to_dict())
    twins = np.vstack([POINTS[:-1], POINTS[1]])
    assert problem.with_values(X=twins).solve().certificate.unique.verdict == "no"
