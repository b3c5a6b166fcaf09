"""Direct methods: least squares and ridge regression, and total variation on a chain."""

from ..form.form import Form
from ..solvers.composite import Solution
from ..solvers.control import Control
from ..solvers.direct.chain import find_chain, solve_chain
from ..solvers.direct.plan import predicted_seconds
from ..solvers.direct.squares import Squares, is_least_squares
from .base import Backend, Offer, Refusal


class Direct(Backend):
    name = "direct"

    def offer(self, form: Form) -> Offer | Refusal:
        problem = form.composite
        if form.goal == "find" or not problem.size:
            return Refusal("there is nothing to minimise")
        obstacle = next((index for index, term in enumerate(problem.terms) if not is_least_squares(term)), None)
        if obstacle is None:
            squares = Squares(problem)

            def run(control: Control, start: Solution | None) -> Solution:
                from ..solvers.direct.least_squares import solve_least_squares

                return solve_least_squares(squares, control)

            reason = "least squares with linear equalities" if squares.equalities else "least squares"
            return Offer(predicted_seconds(squares), reason, run)
        if chain := find_chain(problem):
            reason = "squares with a penalty on the differences along a chain"
            return Offer(5e-5 + 1e-8 * problem.size, reason, lambda control, start: solve_chain(chain))
        text = form.origins[obstacle].text
        return Refusal(f"{text} is not a square or an equality, and the model is not total variation on a chain")


BACKEND = Direct()
