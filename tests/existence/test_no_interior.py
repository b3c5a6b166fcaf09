"""Models whose constraints leave no interior, so that they may have a solution but no multipliers."""

import pytest

from tests.existence.solving import exists, solved


@pytest.mark.parametrize(
    ("text", "solution"),
    [
        ("var x[1]; minimize -sum(sqrt(x)) s.t. x <= 0", [0]),
        ("var x[2]; minimize (x[1] - 2)^2 + 1 - sqrt(x[0]) s.t. x[0] <= 0", [0, 2]),
        ("var x[2]; minimize sum(x) s.t. sum_squares(x - [1, 2]) <= 0", [1, 2]),
        ("var x[2]; minimize 1e6*x[0] s.t. sum_squares(1e-3*x - [0.1, 0.7]) <= 0", [100, 700]),
        ("var x[3]; minimize sum_squares(x) s.t. (sum(x) - 3)^2 <= 0", [1, 1, 1]),
        ("var x[3]; minimize [1, 1.001, 1.5]'x s.t. (sum(x) - 3)^2 <= 0, x >= 0", [3, 0, 0]),
        ("var x[2]; minimize x[1] s.t. norm2(x) <= 1, norm2(x - [2, 0]) <= 1", [1, 0]),
        ("var x[3]; maximize sum(entr(x)) s.t. sum(x) == 1, [0, 1, 2]'x == 2", [0, 0, 1]),
    ],
)
def test_the_only_solution_is_found(text, solution):
    _, result = solved(text)
    assert (result["status"], exists(result)["verdict"]) == ("optimal", "yes")
    assert result["variables"]["x"] == pytest.approx(solution, rel=1e-8, abs=1e-8)
    assert result["certificate"]["unique"]["verdict"] != "no"


def test_a_semidefinite_program_without_multipliers():
    _, result = solved("var S[2,2] symmetric; minimize S[0,1] s.t. S >> 0, S[0,0] == 0")
    assert (result["status"], result["objective"]) == ("optimal", pytest.approx(0, abs=1e-9))
    assert result["certificate"]["unique"]["verdict"] == "no"
