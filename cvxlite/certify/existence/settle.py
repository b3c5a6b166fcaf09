"""The order of the arguments: feasibility first, then the cheapest proof that applies."""

from dataclasses import replace

import numpy as np

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.arrays import Array, has_nonzero
from ...solvers.composite import Composite, Outcome, Solution, Term
from ...solvers.control import Control
from ...solvers.functions import Cone, LogSumExp
from ...verifier.existence.attained import is_piecewise
from ...verifier.existence.interior import grows_by_structure, pinned_columns
from ...verifier.existence.lifting import (
    System,
    closed_domains,
    feasible_set,
    is_on_open_edge,
    is_polyhedral,
    never_falls,
    size_of,
)
from ...verifier.existence.linear import TooLargeError
from ...verifier.existence.points import is_exactly_feasible, offsets, problem_units
from ...verifier.existence.rays import Ray
from .attainment import Recession, from_solution, is_nearly_bounded
from .curves import by_facial_reduction
from .escape import along_ray
from .feasibility import given_point, settle_feasibility
from .findings import Existence, attained, provisional, undecided
from .sharpening import MOST_LINEAR_ENTRIES, exact_point, inner_point
from .without_duals import confinement, lowest_point

MOST_MAGNIFIED_ENTRIES = 1_000
"""The nonzeros up to which a conflict or a ray that the tolerance hides is looked for by every means."""
RUN_OFF = 2e-9
"""The share of a point to which the data may shrink. Well below the default tolerance, the judge cannot see it."""


def existence_by_structure(form: Form) -> Existence | None:
    """A `yes` that needs no solve: the origin is feasible, and the kinds of the terms settle the rest."""
    problem, origin = form.composite, np.zeros(form.composite.size)
    if closed_domains(form):
        return None
    if grows_by_structure(problem):
        rule = "structure"
    elif never_falls(problem) and pinned_columns(problem, level=True).all():
        rule = "interior"
    else:
        return None
    return attained(form, {"rule": rule}, origin, origin) if is_exactly_feasible(feasible_set(form), origin) else None


def settle_existence(form: Form, solution: Solution, accurate: bool, control: Control) -> Existence:
    """The solver's output is only a source of candidates. `accurate` says that (x, z) passed the judge."""
    try:
        with np.errstate(all="ignore"):
            existence = _settle(form, solution, accurate, control)
            if accurate and existence.verdict.verdict == "unknown" and _has_run_off(form.composite, solution.x):
                return replace(existence, status=None, is_suspect=True)
            return existence
    except TooLargeError:
        return undecided("Whether a solution exists is undecided: the model is too large for the tests.")


def _has_run_off(problem: Composite, x: Array) -> bool:
    """Whether x is so far out that it would pass the judge whatever the data."""
    if is_piecewise(problem) and all(_sees_its_data(term, x) for term in problem.terms):
        return False
    row_units, column_units = problem_units(problem)
    data = np.abs(offsets(problem) * row_units).max(initial=0.0)
    return bool(0 < data < RUN_OFF * np.abs(x / column_units).max())


def _sees_its_data(term: Term, x: Array) -> bool:
    """Whether some row still shows its own offset, as the first of x₀ ≥ 1, x₁ ≥ 10 x₀, ... does."""
    return not has_nonzero(term.offset) or bool(np.any(np.abs(term.offset) > RUN_OFF**0.5 * term.argument_size(x)))


def _settle(form: Form, solution: Solution, accurate: bool, control: Control) -> Existence:
    problem, domain, point = form.composite, feasible_set(form), np.zeros(form.composite.size)
    searches = size_of(problem) <= MOST_MAGNIFIED_ENTRIES
    is_exact = is_exactly_feasible(domain, point)
    if not is_exact and not (is_exact := accurate and is_exactly_feasible(domain, point := solution.x)):
        found = given_point(domain, solution, accurate)
        settled = settle_feasibility(form, domain, solution, control) if found is None else found
        if settled is None and accurate:
            settled = inner_point(problem, domain, solution.x, control)
        if settled is None:
            return undecided("Neither a feasible point nor a proof that there is none was found.")
        if isinstance(settled, Existence):
            return settled
        exact = exact_point(form, domain, settled, searches, control)
        if isinstance(exact, Existence):
            return exact
        point, is_exact = settled if exact is None else exact, exact is not None
    evidence, recession = from_solution(problem, solution), Recession(problem, control)
    if evidence is None and accurate and not searches and is_nearly_bounded(problem, solution):
        ray = recession.steepest_ray() if size_of(problem) <= MOST_LINEAR_ENTRIES else None
        return (
            along_ray(form, domain, point, ray, None, control) if ray and ray.is_unbounded else provisional(solution.x)
        )
    existence = (
        attained(form, evidence, point, point) if evidence else _by_search(form, domain, point, solution, recession)
    )
    if existence.status is None and searches:
        evidence = confinement(form, domain.composite, control) or lowest_point(problem, control)
        existence = attained(form, evidence, point, point) if evidence else existence
    if existence.status is None:
        return replace(existence, is_suspect=searches and not control.expired and _may_run_off(form, recession))
    if existence.status != "optimal":
        return existence
    x = solution.x if accurate else point
    if accurate and is_on_open_edge(form, x):
        reason = "The best point found lies on the edge of a function's domain, where the model has no value."
        advice = "Add a constraint that keeps clear of that edge, or remove the terms that cancel."
        return Existence(Verdict("unknown", reason, advice=advice), is_suspect=True)
    return replace(existence, x=x) if is_exact else provisional(x)


def _may_run_off(form: Form, recession: Recession) -> bool:
    """For a model that the searches leave open: a piecewise one is a near miss, and an atom may have an asymptote."""
    if is_piecewise(form.composite):
        return True
    terms = zip(form.composite.terms, form.origins, strict=True)
    has_graph = any(origin.role == "graph" and isinstance(term.function, Cone) for term, origin in terms)
    return has_graph and any(ray.moves_a_curved_cone for ray in recession.curved_rays())


def _by_search(form: Form, domain: System, point: Array, solution: Solution, recession: Recession) -> Existence:
    control = recession.control
    if failure := _by_a_ray(form, domain, point, solution, recession):
        return failure
    if searched := None if control.expired else recession.no_descent():
        return attained(form, searched[0], point, point)
    if size_of(form.composite) <= MOST_MAGNIFIED_ENTRIES and (ray := recession.steepest_ray()) and ray.is_unbounded:
        return along_ray(form, domain, point, ray, None, control)
    return _by_a_curve(form, domain, point, recession)


def _by_a_ray(form: Form, domain: System, point: Array, solution: Solution, recession: Recession) -> Existence | None:
    control = recession.control
    # An iterate that has run far enough is itself the way out.
    if (ray := recession.ray(solution.x)) is not None:
        if ray.is_unbounded:
            return along_ray(form, domain, point, ray, None, control)
        if not form.composite.has_cost and _moves_every_row(ray):
            return along_ray(form, domain, point, ray, np.ones(len(point)), control)
    is_conic = all(term.function.is_constraint for term in form.composite.terms) and not is_polyhedral(form.composite)
    if control.expired or (is_conic and solution.outcome is not Outcome.RAY):
        return None
    if (widest := recession.widest) and (ray := recession.ray(widest.direction)) and ray.falls:
        found = along_ray(form, domain, point, ray, widest.span[: len(point)], control)
        return found if found.status else by_facial_reduction(form, point, control) or found
    return None


def _moves_every_row(ray: Ray) -> bool:
    """Whether nothing is left in the limit. One class in each row of a log-sum-exp always leads."""
    functions = [term.function for term in ray.problem.terms]
    most = [g.size - g.count if isinstance(g, LogSumExp) else g.size for g in functions]
    return [len(rows) for rows in ray.falling.values()] == most


def _by_a_curve(form: Form, domain: System, point: Array, recession: Recession) -> Existence:
    control = recession.control
    if control.expired:
        return undecided(
            "The model is feasible, but time ran out before it was known whether a solution exists.", point
        )
    falling = [ray for ray in recession.curved_rays() if ray.falls]
    if steep := [ray for ray in falling if ray.is_unbounded]:
        return along_ray(form, domain, point, steep[0], None, control)
    if found := by_facial_reduction(form, point, control):
        return found
    if falling:
        return along_ray(form, domain, point, falling[0], None, control)
    return undecided("The model is feasible, but whether its best value is attained is undecided.", point)
