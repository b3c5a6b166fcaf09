"""The claims of a certificate, each against the rule that its evidence names."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ...errors import Error
from ...form.form import Form
from ...solvers.arrays import Array, Mask
from ...solvers.composite import Composite, Dual
from .attained import hold_of, is_attained, is_confined, is_solved
from .faces import (
    MOST_DIRECTIONS,
    face,
    far_limit,
    is_clearly_steep,
    is_contradictory_on_face,
    level_set,
    moves_a_quadratic,
)
from .lifting import conic_form, feasible_set, is_on_open_edge, with_intercept
from .linear import TooLargeError
from .points import EXACT, SHARP, TOLERANCE, is_exactly_feasible, is_feasible, is_strictly_feasible, proves_infeasible
from .rays import Ray
from .reading import Saved, read_dual, read_lifted, read_multipliers, read_point, read_vector

MALFORMED = (Error, KeyError, IndexError, TypeError, ValueError, AttributeError, TooLargeError)
STEPS = (0.0, 1.0, 10.0, 1e3, 1e6)
"""Where a ray that lacks its auxiliary entries is tried on the model as written."""
FAR = 1e30
"""So many steps out, the objective over their number is its slope at infinity."""


def _passes(check: Callable[[], bool]) -> bool:
    try:
        with np.errstate(all="ignore"):
            return bool(check())
    except MALFORMED:
        return False


def holds_existence(form: Form, claim: Saved, status: str | None, result: Saved) -> bool:
    """Whether the verdict on existence is proved, and agrees with the status and, if not attained, with the limits."""
    return _passes(lambda: _existence(form, claim, status, result))


def holds_coercivity(form: Form, claim: Saved, certificate: Saved) -> bool:
    """Whether the verdict on coercivity is proved, given the certificate's verdicts on existence and uniqueness."""
    return _passes(lambda: _coercivity(form, claim, certificate))


def _existence(form: Form, claim: Saved, status: str | None, result: Saved) -> bool:
    evidence, failures = claim.get("evidence") or {}, ("infeasible", "unbounded", "not_attained")
    if claim["verdict"] == "unknown":
        return status not in failures
    if claim["verdict"] == "yes":
        if "optimum" in evidence and is_on_open_edge(
            replace(form, centring=None), read_vector(evidence["optimum"]["x"], form.composite.size)
        ):
            return False
        feasible = is_exactly_feasible(feasible_set(form), read_point(evidence, form.composite))
        if status in failures or not feasible:
            return False
        if evidence["rule"] == "confined":
            return is_confined(feasible_set(form).composite, form.user_size, evidence)
        return is_attained(form.composite, evidence)
    if claim["verdict"] != "no" or status == "optimal":
        return False
    witness = claim["witness"]
    if "conflict" in witness:
        return status not in failures[1:] and _is_infeasible(form, witness)
    if status == "infeasible":
        return False
    if evidence.get("rule") == "curve":
        return _follows_curve(form, evidence, status, result) and _agrees_with_curve(form, witness, evidence)
    return _follows_ray(form, witness, evidence, status, result)


def _is_contradictory(problem: Composite, cut: Dual, conflict: Any) -> bool:
    narrowed = face(problem, cut)
    return narrowed is not None and is_contradictory_on_face(problem, cut, read_dual(conflict, narrowed))


def _is_infeasible(form: Form, witness: Saved) -> bool:
    domain = feasible_set(form)
    z = read_multipliers(form, domain, witness)
    if "on_face" in witness:
        return _is_contradictory(domain.composite, z, witness["on_face"])
    return proves_infeasible(domain, z)


def _ray_from(form: Form, x: Array, direction: Array) -> Ray | None:
    moves = direction[: form.user_size].any()
    return Ray.of(form.composite, direction) if moves and is_feasible(feasible_set(form), x) else None


def _witnessed_ray(form: Form, witness: Saved) -> Ray | None:
    return _ray_from(form, read_lifted(form, witness, "point"), read_lifted(form, witness, "direction"))


def _evidenced_ray(form: Form, evidence: Saved) -> Ray | None:
    if "direction" not in evidence:
        return None
    return _ray_from(
        form, read_point(evidence, form.composite), read_vector(evidence["direction"], form.composite.size)
    )


def sampled_values(form: Form, x: Array, direction: Array) -> list[float] | None:
    """The objective at `STEPS` along a ray of the model as written, if it stays feasible and never rises there."""
    if form.evaluate is None or not direction.any():
        return None
    points = [x + step * direction for step in STEPS]
    values, violations = zip(*(form.evaluate(form.point(point)) for point in points), strict=True)
    signed = [form.sense * value for value in values]
    stays = all(
        violation <= TOLERANCE * np.abs(x).max() + EXACT * np.abs(point).max()
        for violation, point in zip(violations, points, strict=True)
    )
    level = all(later <= earlier + TOLERANCE * abs(earlier) for earlier, later in pairwise(signed))
    return signed if stays and level and np.isfinite(signed[0]) else None


def _sampled(form: Form, witness: Saved) -> list[float] | None:
    return sampled_values(form, form.vector(witness["point"]), form.vector(witness["direction"]))


def _far_slope(form: Form, witness: Saved) -> float:
    """The slope at infinity on the model as written, per unit of the largest entry; infinite outside the model."""
    direction = form.vector(witness["direction"])
    if form.evaluate is None or _sampled(form, witness) is None:
        return np.inf
    length = FAR * (1 + np.abs(start := form.vector(witness["point"])).max())
    value, violation = form.evaluate(form.point(start + direction * (length / np.abs(direction).max())))
    return form.sense * value / length if violation <= EXACT * length else np.inf


def is_seen_to_fall(values: list[float] | None, unbounded: bool) -> bool:
    """Toward a finite infimum the fall soon sinks below rounding; without one it must show at the last step too."""
    return values is not None and values[2] < values[0] and (not unbounded or values[-1] < values[-2])


def _follows_ray(form: Form, witness: Saved, evidence: Saved, status: str | None, result: Saved) -> bool:
    shown, proved = _witnessed_ray(form, witness), _evidenced_ray(form, evidence)
    if shown is None or not shown.falls:
        # With auxiliary variables left out, the witness illustrates what the evidence must prove.
        if form.user_size == form.composite.size or not is_seen_to_fall(_sampled(form, witness), status == "unbounded"):
            return False
        if not evidence:
            return status != "not_attained" and _far_slope(form, witness) < -TOLERANCE
        shown = None
    rays = [ray for ray in (proved, shown) if ray is not None and ray.falls]
    if not rays or ("direction" in evidence and rays[0] is not proved):
        return False
    if "rows" in witness and all(sorted(witness["rows"]) != ray.observations(form) for ray in rays):
        return False
    if status == "unbounded":
        return any(ray.is_unbounded for ray in rays)
    if status != "not_attained":
        return True
    ray = rays[0]
    if ray.is_unbounded or ray.moves_a_curved_cone or (limit := ray.limit()) is None:
        return False
    saved = evidence.get("limit")
    drift = read_vector(saved["drift"], limit.size) if saved else np.ones(limit.size)
    if drift.any() and Ray.of(limit, drift) is None:
        return False
    start = read_point(saved or {}, limit)
    x = _with_limits(form, result, start, ray.direction != 0, drift != 0)
    solved = is_solved(limit, x, saved) if saved else not limit.terms and not limit.has_cost
    return solved and _is_infimum(form, result, limit, x) and _names_hold(form, witness, ray.direction, drift)


def _names_hold(form: Form, witness: Saved, direction: Array, drift: Array) -> bool:
    moving = np.flatnonzero(with_intercept(form, (direction != 0) | (drift != 0)))
    return "diverging" not in witness or set(witness["diverging"]) <= {form.column_name(int(j)) for j in moving}


def _with_limits(form: Form, result: Saved, x: Array, diverging: Mask, drifting: Mask) -> Array:
    """x with the result's finite limits in place. An entry that diverges has none, and one that stays has one."""
    if result.get("variables") is None:
        return x
    limits, size = form.vector(result["variables"]), form.user_size
    finite = np.isfinite(limits)
    if np.any(finite & diverging[:size]) or np.any(~finite & ~with_intercept(form, diverging | drifting)):
        raise ValueError("the limits do not match the direction")
    return np.concatenate([np.where(finite, limits, x[:size]), x[size:]])


def _is_infimum(form: Form, result: Saved, limit: Composite, x: Array) -> bool:
    if "objective" not in result:
        return True
    size = abs(limit.constant) + float(np.abs(limit.cost) @ np.abs(x))
    for term in limit.terms:
        u = term.argument(x)
        size += term.function.magnitude(u, term.function.value(u))
    return bool(abs(form.sense * result["objective"] - limit.value(x)) <= TOLERANCE * size)


def _follows_curve(form: Form, evidence: Saved, status: str | None, result: Saved) -> bool:
    if (conic := conic_form(form.composite)) is None:
        return False
    directions = [read_vector(direction, conic.size) for direction in evidence["directions"]]
    inside = read_vector(evidence["inside"], conic.size)
    if not is_strictly_feasible(conic, inside) or moves_a_quadratic(form.composite, directions):
        return False
    if "level" not in evidence:
        limit = far_limit(conic, directions[:-1]) if len(directions) <= MOST_DIRECTIONS else None
        return status != "not_attained" and limit is not None and is_clearly_steep(limit, directions[-1])
    x = read_vector(evidence["solution"], conic.size)
    if status == "unbounded" or (limit := far_limit(conic, directions)) is None:
        return False
    level = level_set(conic, limit, x)
    cut, conflict = evidence["level"]
    if level is None or not _is_contradictory(level, read_dual(cut, level), conflict):
        return False
    diverging = np.any(np.array(directions) != 0, axis=0)
    stated = _with_limits(form, result, x, diverging, diverging)
    return np.allclose(stated, x, rtol=1e-6, atol=TOLERANCE * np.abs(x).max()) and _is_infimum(form, result, limit, x)


def _agrees_with_curve(form: Form, witness: Saved, evidence: Saved) -> bool:
    if "direction" in witness:
        return is_seen_to_fall(_sampled(form, witness), "level" not in evidence)
    shown = [form.vector(point) for point in (witness["point"], *witness["directions"])]
    proved = [evidence["inside"], *evidence["directions"]]
    return all(np.array_equal(mine, whole[: form.user_size]) for mine, whole in zip(shown, proved, strict=True))


def _coercivity(form: Form, claim: Saved, certificate: Saved) -> bool:
    exists, evidence = certificate["exists"], claim.get("evidence") or {}
    match claim["verdict"]:
        case "unknown":
            return True
        case "n/a":
            return exists["verdict"] == "no" and "conflict" in exists["witness"]
        case "no" if _witnessed_ray(form, claim["witness"]):
            return True
        case "no":
            has_auxiliary = form.user_size < form.composite.size
            is_proved = exists["verdict"] == "no" or _evidenced_ray(form, evidence) is not None
            if not has_auxiliary or _sampled(form, claim["witness"]) is None:
                return False
            return is_proved or _far_slope(form, claim["witness"]) <= SHARP
        case "yes" if exists["verdict"] == "yes":
            if evidence["rule"] == "unique":
                return bool(certificate["unique"]["verdict"] == "yes")
            hold = hold_of(form.composite, evidence)
            return hold is not None and hold.confines(form.user_size)
    return False
