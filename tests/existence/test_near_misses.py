"""Models that have a solution to the solver's tolerance, but none in fact; and their neighbours that do have one."""

import numpy as np
import pytest

import cvxlite as cl
from cvxlite.verifier.existence.rays import Ray
from tests.existence.solving import exists, solved

PAIRS = [
    ("var x[]; minimize abs(x) - (1 + e)*x", "unbounded"),
    ("var x[], y[]; minimize x - (1 + e)*y s.t. x >= y, y >= 0", "unbounded"),
    ("var x[], y[], w[]; minimize (w - 1)^2 + x - (1 + e)*y s.t. x >= y + w, y >= 0", "unbounded"),
    ("var x[], y[]; minimize x s.t. x >= 1e9*(1 + e), y <= 1e9, x <= y", "infeasible"),
    ("var x[2]; minimize sum_squares(x) s.t. sum(x) >= 1 + e, x <= 0.5", "infeasible"),
    ("var x[2]; minimize sum(exp(x)) s.t. sum(x) >= 1 + e, x <= 0.5", "infeasible"),
    ("var x[2], y[]; minimize y s.t. sum(x) >= 1 + e, x <= 0.5, norm2(x) <= y", "infeasible"),
]


@pytest.mark.parametrize(("text", "status"), PAIRS)
def test_a_failure_finer_than_the_tolerance_is_found(text, status):
    assert solved(text, e=1e-9)[1]["status"] == status


@pytest.mark.parametrize("text", [text for text, _ in PAIRS])
@pytest.mark.parametrize("e", [0.0, -1e-9])
def test_the_neighbour_has_a_solution(text, e):
    assert exists(solved(text, e=e)[1])["verdict"] == "yes"


@pytest.mark.parametrize(("text", "status"), PAIRS)
def test_a_failure_near_rounding_is_never_denied(text, status):
    assert exists(solved(text, e=2e-11)[1])["verdict"] != "yes"


@pytest.mark.parametrize("text", [text for text, _ in PAIRS])
def test_the_neighbours_proof_is_rejected(text):
    result = solved(text, e=0.0)[1]
    assert not cl.verify(cl.parse(text, e=1e-9), {"certificate": result["certificate"]})


def test_nearly_equal_equalities_conflict():
    _, result = solved("var x[2]; minimize sum_squares(x) s.t. a: sum(x) == 1, b: 2*sum(x) == 2 + 1e-9")
    assert exists(result)["witness"]["conflict"] == ["a", "b"]


def test_a_matrix_just_outside_its_cone_is_no_proof():
    _, result = solved(
        "var S[2, 2] symmetric; minimize trace(S) s.t. S >> 0, S[0, 0] == 1, S[1, 1] == 1, S[0, 1] == 1 + 1e-9"
    )
    assert exists(result)["verdict"] != "yes"


def test_a_conflict_of_domains_names_them():
    problem, result = solved("var x[]; minimize inv_pos(x) + inv_pos(-x)")
    conflict = exists(result)["witness"]["conflict"]
    assert conflict[0].startswith("the domain of inv_pos(x)")
    conflict[0] = "the domain of log(x)"
    assert not cl.verify(problem, result)


def test_cancelled_logarithms_keep_their_open_domain():
    _, result = solved("var x[]; minimize (x + 1)^2 + log(x) - log(x)")
    assert result["status"] != "optimal" and exists(result)["verdict"] != "yes"
    _, result = solved("var x[]; minimize (x - 1)^2 + log(x) - log(x)")
    assert result["variables"]["x"] == pytest.approx(1) and exists(result)["verdict"] == "yes"


def test_quasi_separation_by_timestamps_moves_the_intercept_too():
    t, y = 1.7e9 + np.array([0, 0, 0, 1, 1, 1.0]), np.array([0, 0, 0, 0, 1, 1])
    _, result = solved("var a[], b[]; minimize logistic(a + b*t, y)", t=t, y=y)
    assert result["status"] == "not_attained"
    assert result["objective"] == pytest.approx(3 * np.log(3) - 2 * np.log(2))
    assert exists(result)["witness"]["diverging"] == ["a", "b"]


@pytest.mark.parametrize("objective", ["x^2/t + t", "x*log(x/t) + 2*t + 2*x"])
def test_a_perspective_is_zero_at_its_apex(objective):
    problem, result = solved(f"var x[], t[]; minimize {objective} s.t. t >= 0, x >= 0")
    assert result["status"] == "optimal"
    assert problem.evaluate(result["variables"]) == pytest.approx((0, 0), abs=1e-7)
    assert problem.evaluate({"x": 0, "t": 0}) == (0, 0)
    assert problem.evaluate({"x": 1, "t": 0})[0] == np.inf


def test_other_quotients_keep_their_poles():
    problem = cl.parse("var x[]; minimize (exp(x) - 1)/x s.t. x >= 0")
    assert problem.evaluate({"x": 0})[1] == np.inf


@pytest.mark.parametrize(
    "model",
    [
        "exp(z) - z s.t. exp(x) <= z",
        "z - log(z) s.t. z >= 1 + exp(x)",
        "norm2(hstack(exp(x), 1))",
        "exp(z^8) s.t. exp(x) <= z",
        "square(inv_pos(x))",
    ],
)
def test_a_solvers_error_is_not_room_inside_a_cone(model):
    _, result = solved(f"var x[], z[]; minimize {model}")
    assert result["status"] != "optimal" and exists(result)["verdict"] != "yes"


def test_real_room_inside_a_cone_is_found():
    _, result = solved("var x[], z[]; minimize exp(z) - 3*z s.t. exp(x) <= z")
    assert exists(result)["verdict"] == "yes"
    assert result["objective"] == pytest.approx(3 - 3 * np.log(3))


@pytest.mark.parametrize("seed", [0, 5, 6])
def test_normal_equations_of_rounded_data_are_not_unbounded(seed):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(120, 3)) @ rng.normal(size=(3, 10))).astype(np.float32)
    _, result = solved("minimize quad_form(b, X'*X)/2 - (X'*y)'b", X=X, y=rng.normal(size=120))
    assert result["status"] != "unbounded"


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_nearly_singular_kernel_holds_its_coefficients(loss):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(100, 3))
    K, y = np.exp(-0.01 * ((Z[:, None] - Z) ** 2).sum(axis=2)), np.sign(Z[:, 0] + rng.normal(size=100))
    _, result = solved(f"var a[100], c[]; minimize {loss}(c + K*a, y) + quad_form(a, K)", K=K, y=y)
    values, vectors = np.linalg.eigh(K)
    ridge = f"var w[100], c[]; minimize {loss}(c + F*w, y) + sum_squares(w)"
    assert exists(result)["verdict"] == "yes"
    assert result["objective"] == pytest.approx(solved(ridge, F=vectors * np.sqrt(values.clip(0)), y=y)[1]["objective"])


def test_a_kernel_does_not_hold_the_intercept():
    text = "var a[3], c[]; minimize logistic(c + K*a, y) + quad_form(a, K)"
    assert solved(text, K=np.eye(3) + 1, y=np.ones(3))[1]["status"] == "not_attained"


def test_noise_where_data_means_zero_is_no_conflict():
    text = (
        "var x[3]; minimize sum_squares(x - 5) s.t. x[0] + x[1] == 1e-14, x[0] + x[1] == -1e-14, x[2] <= 3, x[0] >= 1"
    )
    assert solved(text)[1]["status"] == "optimal"


@pytest.mark.parametrize(
    "text",
    [
        "var b[2]; minimize logistic(b, [1, 1]) s.t. norm2(b) <= 100",
        "var x[], z[]; minimize exp(z) - z s.t. exp(x) <= z, -50 <= x <= 1, z <= 9",
    ],
)
def test_a_bounded_feasible_set_has_a_solution(text):
    problem = cl.parse(text)
    result = problem.solve()
    assert result.certificate.exists.verdict == "yes"
    assert cl.verify(problem, result.to_dict())


@pytest.mark.parametrize("length", [1e200, 1e-200])
def test_a_direction_too_long_or_short_to_square_keeps_the_slope_of_a_norm(length):
    composite = cl.parse("var x[2]; minimize norm2(x) - x[0]/2").form.composite
    assert Ray.of(composite, np.array([length, 0.0])) is None


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("var S[2,2] symmetric; minimize trace(S) s.t. S >> 0, diag(S) == 1, S[0,1] == 1 + e", "infeasible"),
        ("var x[2]; minimize x[1] s.t. norm2(x) <= 1, x[0] >= 1 + e", "infeasible"),
        ("var x[2000]; minimize sum_squares(x) s.t. sum(x) >= 1000*(1 + e), x <= 0.5", "infeasible"),
        ("var x[2000], y[]; minimize sum(x) + abs(y) - (1 + e)*y s.t. x >= 1", "unbounded"),
        ("var x[2000], u[], y[]; minimize sum(x) + u - (1 + e)*y s.t. x >= 1, u >= y, y >= 0", "unbounded"),
    ],
)
def test_a_fine_failure_is_found_in_a_cone_and_in_a_larger_model(text, status):
    assert solved(text, e=1e-9)[1]["status"] == status
    assert solved(text, e=-1e-9)[1]["status"] != status


def test_a_point_that_ran_off_is_not_optimal():
    _, result = solved("var S[25,25] symmetric; minimize S[0,0] s.t. S >> 0, S[0,1] == 1")
    assert result["status"] in ("not_attained", "inaccurate")


@pytest.mark.parametrize("level", [-30, 20, 30, 100])
def test_a_solution_far_from_the_data_is_accepted(level):
    _, result = solved("var x[]; minimize x s.t. log(x) >= level", level=level)
    assert (result["status"], exists(result)["verdict"]) == ("optimal", "yes")
    assert result["objective"] == pytest.approx(np.exp(level), rel=1e-7, abs=0)


def test_a_tiny_bound_on_an_exponential_can_be_met():
    _, result = solved("var x[]; maximize x s.t. exp(x) <= 1e-20")
    assert (result["status"], result["objective"]) == ("optimal", pytest.approx(np.log(1e-20)))


@pytest.mark.parametrize("bound", [1e12, 1e20, 1e30, 1e100])
def test_a_huge_bound_does_not_excuse_a_wrong_point(bound):
    _, result = solved("var x[]; maximize x s.t. exp(x) <= bound", bound=bound)
    assert result["status"] != "optimal" or result["objective"] == pytest.approx(np.log(bound))


def test_a_sparse_solution_of_rounded_equations_exists():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(100, 500)).astype(np.float32)
    y = (A[:, :5] @ rng.normal(size=5)).astype(np.float32)
    assert exists(solved("minimize norm1(x) s.t. A*x == y", A=A, y=y)[1])["verdict"] == "yes"
