"""The interior-point backend, which takes every model."""

from dataclasses import replace
from functools import partial

from ..form.form import Form
from ..solvers import barrier, conic
from ..solvers.accuracy import infeasibility, measure
from ..solvers.composite import Composite, Outcome, Solution
from ..solvers.control import Control
from ..solvers.curvature import is_quadratic
from ..solvers.functions import Piecewise
from .base import Backend, Offer

LARGE = 40
"""From this many variables on, a sparse linear or quadratic program repays the conic driver's presolve."""


class Barrier(Backend):
    name = "barrier"

    def offer(self, form: Form) -> Offer:
        problem = form.composite
        if _prefers_cones(problem):
            return Offer(conic.predicted_cost(problem), "a model that can be written in cones", partial(_run, form))
        reason = "smooth and piecewise linear-quadratic terms under linear constraints"
        return Offer(barrier.predicted_cost(problem), reason, partial(_run, form))


def _run(form: Form, control: Control, start: Solution | None) -> Solution:
    strict = [origin.strict for origin in form.origins]
    if form.goal == "find" and any(strict):
        from ..solvers.feasibility.margin import solve_by_margin

        return solve_by_margin(form.composite, strict, control, partial(_solve, control=control))
    return _solve(form.composite, control, start)


def _is_piecewise_quadratic(problem: Composite) -> bool:
    return all(isinstance(term.function, Piecewise) or is_quadratic(term.function) for term in problem.terms)


def _prefers_cones(problem: Composite) -> bool:
    if not barrier.is_direct(problem):
        return True
    is_program = all(term.function.is_constraint or is_quadratic(term.function) for term in problem.terms)
    general = [term.map for term in problem.terms if term.function.is_constraint and not term.map.stencil]
    coupled = any(linear_map.nnz > linear_map.rows for linear_map in general)
    if problem.size < LARGE:
        # Only the embedding sees at once that a linear program is infeasible or unbounded.
        is_linear = all(term.function.is_constraint for term in problem.terms)
        return is_linear and coupled and sum(linear_map.rows for linear_map in general) < LARGE
    return is_program and coupled and not any(term.map.is_dense for term in problem.terms)


def _by_cones(problem: Composite, control: Control) -> Solution:
    if all(term.function.has_graph for term in problem.terms):
        solution = conic.solve_conic(problem, control)
    else:
        from ..solvers.barrier.sequential import solve_sequentially

        solution = solve_sequentially(problem, control, conic.solve_conic)
    return replace(solution, details={"system": "conic", **solution.details})


def _solve(problem: Composite, control: Control, start: Solution | None = None) -> Solution:
    """One driver, and the other if that stalls. Only the conic one finds Farkas vectors and rays."""
    if not barrier.is_direct(problem):
        return _by_cones(problem, control)
    drivers = (_by_cones, partial(barrier.solve_composite, start=start))
    first_try, second_try = drivers if _prefers_cones(problem) else drivers[::-1]
    first = first_try(problem, control)
    if first.outcome in (Outcome.CONVERGED, Outcome.INFEASIBLE, Outcome.RAY) or control.expired:
        return first
    # A feasible point that ran away down a curved term is all that the checker needs.
    ran_away = first.details.get("diverged") and not _is_piecewise_quadratic(problem)
    if ran_away and infeasibility(problem, first.x, control.tol) <= control.tol:
        return first
    second = second_try(problem, control)
    errors = [measure(problem, attempt.x, attempt.z, control.tol).error for attempt in (first, second)]
    is_better = second.outcome in (Outcome.INFEASIBLE, Outcome.RAY) or errors[1] <= min(errors[0], control.tol**0.5)
    return replace(second if is_better else first, iterations=first.iterations + second.iterations)


BACKEND = Barrier()
