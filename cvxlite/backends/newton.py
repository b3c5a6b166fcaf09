"""Damped Newton (IRLS) for smooth models under linear equalities."""

from functools import partial

from ..form.form import Form
from ..solvers.composite import Composite, Solution
from ..solvers.control import Control
from ..solvers.curvature import factor_seconds, is_equality, is_smooth
from ..solvers.newton import quasi
from ..solvers.newton.hessian import is_robust_fit
from ..solvers.newton.start import is_worth_sampling
from ..solvers.systems import has_dense_data, pass_seconds
from .base import Backend, Offer, Refusal

ITERATIONS = 8
QUASI_NEWTON_STEPS = 35


class Newton(Backend):
    name = "newton"

    def offer(self, form: Form) -> Offer | Refusal:
        problem = form.composite
        if form.goal == "find" or not problem.size:
            return Refusal("there is nothing to minimise")
        for term, origin in zip(problem.terms, form.origins, strict=True):
            if not (is_smooth(term.function) or is_equality(term.function)):
                return Refusal(f"{origin.text} is neither smooth nor a linear equality")
        constrained = any(term.function.is_constraint for term in problem.terms)
        reason = "a smooth objective with linear equalities" if constrained else "a smooth objective"
        return Offer(_seconds(problem, constrained), reason, partial(_run, problem))


def _seconds(problem: Composite, constrained: bool) -> float:
    maps = [term.map for term in problem.terms]
    tall = any(is_worth_sampling(term, problem.size) for term in problem.terms)
    # Only with many rows to each variable does the Hessian change so little that an old one serves.
    steady = any(has_dense_data(part) and part.rows > problem.size for part in maps)
    keeps_first = tall or (steady and is_robust_fit(problem))
    hessians = ITERATIONS if constrained else 1.5 if keeps_first else 2.5 if steady else 6
    seconds = 3e-4 + hessians * factor_seconds(problem) + ITERATIONS * sum(map(pass_seconds, maps))
    return min(seconds, QUASI_NEWTON_STEPS * quasi.step_seconds(problem)) if quasi.suits(problem) else seconds


def _run(problem: Composite, control: Control, start: Solution | None) -> Solution:
    from ..solvers.newton.damped import solve_newton

    return solve_newton(problem, control, start)


BACKEND = Newton()
