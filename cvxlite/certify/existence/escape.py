"""The verdict when the objective falls forever along a ray: unbounded, or an infimum that is not attained."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.arrays import Array
from ...solvers.control import Control
from ...solvers.functions import Exp, LogSumExp, Smooth, Softplus
from ...solvers.rank import kernel
from ...verifier.existence.lifting import System, is_polyhedral, recession_cone
from ...verifier.existence.points import TOLERANCE, is_feasible, problem_units
from ...verifier.existence.rays import Ray
from .attainment import solved_evidence, sure_ray
from .conic import solve_auxiliary
from .feasibility import search_point
from .findings import Evidence, Existence, heading, listed, names, ray_witness
from .polyhedral import sparsest

MOST_LINES = 200
VISIBLE_FALL = 1e-6
SHIFTS = (0.0, *(sign * 4.0**power for power in range(8) for sign in (-1, 1)))
STRETCHES = tuple(16.0**power for power in range(12))

CURE = "Add a ridge penalty or bounds on {}"


def objective_at(form: Form, x: Array) -> float:
    return form.composite.value(x) if form.evaluate is None else form.sense * form.evaluate(form.point(x))[0]


def _starts(domain: System, point: Array, direction: Array) -> Iterator[Array]:
    yield point
    yield from (x for shift in SHIFTS[1:] if is_feasible(domain, x := point + shift * direction))


def visible_fall(form: Form, domain: System, point: Array, direction: Array, control: Control) -> tuple[Array, Array]:
    """A feasible start and a multiple of the direction, such that ten steps lower the objective in float64."""
    # The solver's point has usually run far along the ray already.
    if point.any() and (fresh := search_point(domain, control)[0]) is not None:
        point = fresh
    for share in (VISIBLE_FALL, 0.0):
        for start in _starts(domain, point, direction):
            if np.isfinite(value := objective_at(form, start)):
                for stretch in STRETCHES:
                    if objective_at(form, start + 10 * stretch * direction) < value - share * abs(value):
                        return start, stretch * direction
    return point, direction


def _unit_length(ray: Ray) -> Array:
    """The direction scaled by a power of two, so that the falling terms, or else its entries, move by about one."""
    moves = [np.abs(ray.changes[term][0]).max() for term in ray.falling]
    return ray.direction * np.exp2(-np.floor(np.log2(max(moves) if moves else np.abs(ray.direction).max())))


def _simplified(ray: Ray, span: Array, control: Control) -> tuple[Ray, Array]:
    """Take the aliasing out: the same fall with few variables moving, and the span without the aliased ones."""
    problem = ray.problem
    cone = recession_cone(problem).composite
    if cone.size > problem.size or not is_polyhedral(cone):
        cone = problem
    lines = kernel([(term.map, None) for term in cone.terms], problem.size, MOST_LINES)
    if lines is None or lines.is_zero:
        return ray, span
    span = span * ~lines.basis.any(axis=1)
    if not lines.is_complete:
        return ray, span
    simpler = sure_ray(problem, sparsest(ray.direction, lines.basis, problem_units(cone)[1], control))
    keeps_rows = simpler and all(np.array_equal(simpler.falling.get(t, ()), rows) for t, rows in ray.falling.items())
    return simpler if simpler and keeps_rows else ray, span


def along_ray(form: Form, domain: System, point: Array, ray: Ray, span: Array | None, control: Control) -> Existence:
    """`span` moves whatever any falling ray moves; it is None unless this ray moves every row that can move."""
    undetermined = np.zeros(len(point))
    if span is not None and not ray.is_unbounded:
        ray, undetermined = _simplified(ray, span, control)
    start, direction = visible_fall(form, domain, point, _unit_length(ray), control)
    evidence: Evidence = {"rule": "ray", "point": start, "direction": direction}
    witness: dict[str, Any] = ray_witness(form, start, direction)
    moving = names(form, direction)
    if ray.is_unbounded:
        return unbounded(form, evidence, witness, f"as {heading(form, direction)}", moving, start)
    witness["rows"] = ray.observations(form)
    solved = None if span is None else _solved_limit(ray, start, control)
    if span is None or solved is None:
        reason = f"There is no solution: the objective keeps improving as {heading(form, direction)}."
        return Existence(
            Verdict("no", reason, evidence, witness, advice=CURE.format(listed(moving)) + "."), None, start
        )
    x, infimum, evidence["limit"] = solved
    evidence["limit"] |= {"point": x, "drift": span}
    limits = np.where((direction != 0) | (undetermined != 0), np.nan, x)
    witness["diverging"] = names(form, np.isnan(limits))
    return Existence(_not_attained(form, ray, evidence, witness, infimum), "not_attained", limits, infimum)


def _solved_limit(ray: Ray, start: Array, control: Control) -> tuple[Array, float, Evidence] | None:
    if ray.moves_a_curved_cone or (limit := ray.limit()) is None:
        return None
    if not limit.terms and not limit.has_cost:
        return start, limit.constant, {"dual": (), "attained": {"rule": "structure"}}
    attempt = solve_auxiliary(limit, control)
    if attempt.accuracy is None or attempt.accuracy.error > TOLERANCE / 10:
        return None
    evidence = solved_evidence(limit, attempt.solution, control)
    return None if evidence is None else (attempt.solution.x, attempt.accuracy.objective, evidence)


def unbounded(form: Form, evidence: Evidence, witness: Evidence, how: str, moving: list[str], x: Array) -> Existence:
    verb = "rises" if form.goal == "maximize" else "falls"
    verdict = Verdict(
        "no",
        f"The model is unbounded: the objective {verb} without limit {how}.",
        evidence,
        witness,
        (
            "The witness's point is feasible.",
            f"The way out from it stays feasible, and the objective {verb} past any bound.",
        ),
        f"Check the signs in the objective, or add the constraint or penalty that should hold {listed(moving)} back.",
    )
    return Existence(verdict, "unbounded", x)


def _is_complete(form: Form, ray: Ray) -> bool:
    """Whether every observation of the falling terms is separated."""
    functions = [form.composite.terms[term].function for term in ray.falling]
    return len(ray.observations(form)) >= max(g.count if isinstance(g, LogSumExp) else g.size for g in functions)


def _separation(form: Form, ray: Ray) -> tuple[str, str] | None:
    """What a statistician calls the failure, and what becomes of the rows, if they belong to a known likelihood."""
    functions = [form.composite.terms[term].function for term in ray.falling]
    if all(isinstance(g, LogSumExp) and np.any(g.slope) for g in functions):
        return "the classes are separated", "some class probabilities tend to 0"
    curves = [g.curve for g in functions if isinstance(g, Smooth) and g.size > 1]
    if len(curves) == len(functions) and all(isinstance(curve, Softplus) for curve in curves):
        complete = _is_complete(form, ray)
        return (
            f"the data are {'' if complete else 'quasi-'}completely separated",
            "the fitted probabilities tend to 0 or 1",
        )
    if len(curves) == len(functions) and all(isinstance(curve, Exp) for curve in curves):
        return "the zero counts are separated", "the fitted means tend to 0"
    return None


def _not_attained(form: Form, ray: Ray, evidence: Evidence, witness: Evidence, infimum: float) -> Verdict:
    rows, way = witness["rows"], heading(form, evidence["direction"])
    where = f"row{'s' if len(rows) > 1 else ''} {listed(rows)}"
    approach = f"the objective only approaches {form.sense * infimum + 0.0:.8g} as {way}"
    advice = CURE.format(listed(witness["diverging"]))
    if separation := _separation(form, ray):
        cause, effect = separation
        reason = f"No finite estimate exists: {cause}. In {where} {effect}, and {approach}."
        if not _is_complete(form, ray):
            advice += ", or fit the model without the separated rows and the columns that single them out"
    else:
        terms = listed([form.origins[term].text for term in ray.falling])
        reason = f"The best value is not attained: through {terms}, {approach}."
    steps = (
        f"Along the witness's direction no term gets worse, and the loss in {where} improves strictly.",
        "That holds from every feasible point, so none is a solution.",
        "With those rows at their limits the rest of the model has a solution, which gives the best value "
        "and the limits of the variables that stay finite.",
    )
    return Verdict("no", reason, evidence, witness, steps, advice + ".")
