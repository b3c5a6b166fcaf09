"""Existence when no straight line settles it: facial reduction on the conic form of a small model."""

from collections.abc import Iterator

import numpy as np

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.arrays import Array
from ...solvers.composite import Composite
from ...solvers.control import Control
from ...solvers.curvature import is_equality
from ...verifier.existence.attained import is_attained
from ...verifier.existence.claims import is_seen_to_fall, sampled_values
from ...verifier.existence.faces import MOST_DIRECTIONS, is_clearly_steep, level_set, moves_a_quadratic
from ...verifier.existence.lifting import System, conic_form, recession_cone
from ...verifier.existence.points import is_strictly_feasible
from ...verifier.existence.rays import Ray
from .attainment import solved_evidence, sure_ray
from .conic import (
    Probe,
    first_face,
    homogenised,
    is_small,
    multipliers_of,
    points_of,
    refutation,
    sharpened,
    solve_auxiliary,
)
from .escape import CURE, STRETCHES, unbounded
from .findings import Evidence, Existence, attained, heading, listed, names
from .polyhedral import Balanced

LIFTS = (1.0, 8.0, 64.0)


def by_facial_reduction(form: Form, point: Array, control: Control) -> Existence | None:
    conic = conic_form(form.composite) if is_small(form.composite) else None
    if conic is None or not is_small(conic):
        return None
    return _by_opening_cones(form, conic, point, control) or _on_a_face(form, conic, point, control)


def _on_a_face(form: Form, conic: Composite, point: Array, control: Control) -> Existence | None:
    """With no point inside the cones there may be no multipliers, but there are on the face that holds every point."""
    if not (step := first_face(conic, multipliers_of(Probe.of(homogenised(conic), control)))):
        return None
    z, narrowed = step
    solved = solved_evidence(narrowed, solve_auxiliary(narrowed, control).solution, control)
    return attained(form, {"rule": "face", "face": z, "attained": solved["attained"]}, point, point) if solved else None


def _lifted(conic: Composite, x: Array, directions: list[Array], control: Control) -> Iterator[Array]:
    """Solutions of the limit that may lie inside the cones that it opened."""
    steps = [direction * ((1 + np.abs(x).max()) / np.abs(direction).max()) for direction in reversed(directions)]
    for lift in LIFTS:
        yield x + sum(lift**power * step for power, step in enumerate(steps, start=1))
    yield solve_auxiliary(conic, control, interior=True).solution.x


def _by_opening_cones(form: Form, conic: Composite, point: Array, control: Control) -> Existence | None:
    limit = conic
    directions: list[Array] = []
    while len(directions) < MOST_DIRECTIONS and (ray := _next_ray(limit, control)):
        directions.append(ray.direction)
        if ray.is_unbounded:
            return _unbounded(form, conic, point, directions, control)
        if (opened := ray.limit()) is None:
            return None
        limit = opened
    if not limit.terms:
        return None
    attempt = solve_auxiliary(limit, control)
    if attempt.accuracy is None or not np.isfinite(attempt.solution.x).all():
        return None
    if solved := solved_evidence(limit, attempt.solution, control):
        for x in _lifted(conic, attempt.solution.x, directions, control):
            evidence = {"rule": "reached", "directions": directions, "solution": x, "limit": solved}
            if np.isfinite(x).all() and is_attained(form.composite, evidence):
                return attained(form, evidence, point, point)
    return _not_attained(form, conic, limit, point, directions, attempt.solution.x, control) if directions else None


def _next_ray(problem: Composite, control: Control) -> Ray | None:
    """A direction that lowers the objective, or else opens some cone."""
    probe = Probe.of(recession_cone(problem).composite, control)
    for direction in probe.directions() if probe else ():
        if (ray := sure_ray(problem, direction)) is None:
            continue
        pairs = zip(problem.terms, ray.changes, strict=True)
        opens = any(change.any() and not is_equality(term.function) for term, (change, _) in pairs)
        if is_clearly_steep(problem, direction) if ray.is_unbounded else opens:
            return ray
    return None


def _curve(
    form: Form, conic: Composite, point: Array, directions: list[Array], is_unbounded: bool, control: Control
) -> tuple[Evidence, Evidence] | None:
    """The evidence and the witness, if some point lies inside the curved cones."""
    probe = Probe.of(homogenised(conic), control)
    inside = next((x for x in points_of(probe) if is_strictly_feasible(conic, x)), None) if probe else None
    if inside is None or moves_a_quadratic(form.composite, directions):
        return None
    evidence = {"rule": "curve", "point": point, "inside": inside, "directions": directions}
    size = form.user_size
    for stretch in STRETCHES[:4]:
        values = sampled_values(form, inside[:size], stretch * directions[0][:size])
        if is_seen_to_fall(values, is_unbounded):
            return evidence, {"point": form.point(inside), "direction": form.point(stretch * directions[0])}
    return evidence, {"point": form.point(inside), "directions": [form.point(direction) for direction in directions]}


def _unbounded(
    form: Form, conic: Composite, point: Array, directions: list[Array], control: Control
) -> Existence | None:
    if not (curve := _curve(form, conic, point, directions, True, control)):
        return None
    moving = names(form, np.abs(directions).sum(axis=0))
    how = f"along a {'ray' if 'direction' in curve[1] else 'curve'} that moves {listed(moving)}"
    return unbounded(form, *curve, how, moving, point)


def _exact_points(limit: Composite, x: Array) -> Iterator[Array]:
    directions = sharpened(Balanced.of(homogenised(limit)), np.append(x, 1.0))
    return (direction[:-1] / direction[-1] for direction in directions if direction[-1] > 0)


def _not_attained(
    form: Form, conic: Composite, limit: Composite, point: Array, directions: list[Array], x: Array, control: Control
) -> Existence | None:
    """The limit's best value is the infimum. It is not attained if no feasible point does as well."""
    if not (curve := _curve(form, conic, point, directions, False, control)):
        return None
    levels = ((exact, found) for exact in _exact_points(limit, x) if (found := level_set(conic, limit, exact)))
    if (first := next(levels, None)) is None:
        return None
    solution, level = first
    chain = refutation(System.unmarked(level), Probe.of(homogenised(level), control), control)
    if chain is None or len(chain) < 2:
        return None
    diverging, infimum = np.abs(directions).sum(axis=0), limit.value(solution)
    if moving := listed(names(form, diverging)):
        how, advice = f"as {heading(form, directions[0]) or moving + ' diverge'}", CURE.format(moving) + "."
    else:
        how, advice = "at the open edge of a function's domain", "Add a constraint that keeps clear of that edge."
    verdict = Verdict(
        "no",
        f"The best value is not attained: the objective only approaches {form.sense * infimum + 0.0:.8g} {how}.",
        curve[0] | {"solution": solution, "level": chain},
        curve[1],
        (
            "Far out along the witness the curved constraints loosen, and the objective tends to this value.",
            "A point that reached it would lie on an edge of those constraints, where they contradict each other.",
        ),
        advice,
    )
    return Existence(verdict, "not_attained", np.where(diverging, np.nan, solution)[: form.composite.size], infimum)
