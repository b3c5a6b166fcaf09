"""Re-check a second solution, and a feasible segment on which the objective is linear."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import Error
from ..form.form import Form
from ..solvers.accuracy import infeasibility
from ..solvers.arrays import Array
from ..solvers.composite import Composite, Term
from ..solvers.functions import Differentiable, GroupNorm, NuclearNorm, Piecewise, Quadratic
from ..solvers.functions.faces import has_faces, is_linear_between, outer_face
from ..solvers.gauge import Gauge
from ..solvers.strictness import strict_part
from ..solvers.typical import variable_sizes
from .existence.lifting import System, feasible_set

FEASIBLE = 1e-7
ROUNDING = 1e-12
MALFORMED = (Error, KeyError, IndexError, TypeError, ValueError, AttributeError)


def holds_linear_segment(form: Form, claim: Mapping[str, Any]) -> bool:
    """Whether the witness has two feasible points between which the objective is linear."""
    try:
        first, last = (_vector(form, point) for point in claim["witness"]["points"])
    except MALFORMED:
        return False
    is_distinct = np.any(np.abs(last - first) > 1e-9 * np.abs(first))
    with np.errstate(all="ignore"):
        return bool(is_distinct) and _is_linear_between(form, first, last)


def _vector(form: Form, point: Mapping[str, Any]) -> Array:
    """With zeros for the auxiliary variables."""
    x = np.zeros(form.composite.size)
    x[: form.user_size] = form.vector(point)
    mirrors = (np.allclose(slot.value(x), point[slot.name], 1e-12, 0) for slot in form.slots if slot.symmetric)
    if not (np.isfinite(x).all() and all(mirrors)):
        raise Error("a point is not finite, or a symmetric variable is not symmetric")
    return x


def _written_terms(form: Form) -> list[Term]:
    """The terms that no auxiliary variable enters."""
    problem = form.composite
    if form.user_size == problem.size:
        return list(problem.terms)
    auxiliary = (np.arange(problem.size) >= form.user_size).astype(float)
    return [term for term in problem.terms if not term.map.abs_matvec(auxiliary).any()]


def is_second_solution(form: Form, gauge: Gauge, reported: Array, point: Mapping[str, Any]) -> bool:
    user, x, other = slice(form.user_size), gauge.x, _vector(form, point)
    other[form.user_size :] = x[form.user_size :]
    if not (gauge.is_usable and all(gauge.clearly_moved((other - end)[user] * 2).any() for end in (x, reported))):
        return False
    if not _is_feasible(form, other, gauge.x_size):
        return False
    change, slack = other - x, ROUNDING + min(100 * gauge.error, gauge.doubt)
    for term in _written_terms(form):
        if (strict := strict_part(term)) and not term.function.is_constraint:
            part, rows = strict
            allowed = slack * part.abs_matvec(gauge.x_size + np.abs(change))
            if np.any((np.abs(part.matvec(change)) > allowed)[slice(None) if rows is None else rows]):
                return False
        face = outer_face(term.function, gauge.pairs[term], gauge.doubt) if has_faces(term.function) else None
        if face is not None:
            move = term.map.matvec(change)
            allowed = slack * (gauge.pairs[term].u_size + term.map.abs_matvec(np.abs(change)))
            if np.any((np.abs(move) > allowed) & face.pinned):
                return False
            side, room = face.side, face.slack
            if side is not None and room is not None and np.any(np.maximum(room, 0) + side * move < -allowed):
                return False
    # The first point is optimal only to its gap, by which the second may be better, but not worse.
    first, second = _objective(form, x), _objective(form, other)
    magnitudes = np.abs(x) + np.abs(change)
    size = float(np.abs(form.composite.cost) @ magnitudes) + abs(first)
    for term, pair in gauge.pairs.items():
        size += float(np.abs(pair.z) @ (term.map.abs_matvec(magnitudes) + np.abs(term.offset)))
    floor = sum(float(pair.z_size @ pair.u_size) for pair in gauge.pairs.values())
    for term, pair in gauge.pairs.items():
        if isinstance(term.function, Quadratic):
            reach = np.abs(pair.u) + np.abs(term.map.matvec(change))
            floor += float(term.function.dual_noise(pair.u, reach) @ reach)
    gap = sum(
        t.function.gap(p.u, p.z, t.function.value(p.u)) for t, p in gauge.pairs.items() if t.function.is_constraint
    )
    return bool(second - first <= ROUNDING * size + 1e-15 * floor + (gap if _is_outside(form, gauge) else 0))


def _is_outside(form: Form, gauge: Gauge) -> bool:
    """Whether the first point breaks a constraint, which may have lowered its objective."""
    return any(term.function.excess(pair.u, pair.u_size) > 0 for term, pair in gauge.pairs.items())


def _objective(form: Form, x: Array) -> float:
    if form.user_size == form.composite.size or form.evaluate is None:
        return form.composite.value(x)
    return form.sense * form.evaluate(form.point(x))[0]


def _is_feasible(form: Form, x: Array, x_size: Array) -> bool:
    problem, written = form.composite, _written_terms(form)
    strict = (term for term, origin in zip(problem.terms, form.origins, strict=True) if origin.strict)
    if any(term in written and np.any(term.argument(x) <= 0) for term in strict):
        return False
    if infeasibility(Composite(problem.size, tuple(written), problem.cost), x, FEASIBLE) > FEASIBLE:
        return False
    if len(written) == len(problem.terms) or form.evaluate is None:
        return True
    lifted = [term for term in problem.terms if term not in written]
    size = max(float(np.max(term.map.abs_matvec(x_size) + np.abs(term.offset))) for term in lifted)
    objective, violation = form.evaluate(form.point(x))
    return bool(np.isfinite(objective) and violation <= FEASIBLE / 10 * size)


def _is_plainly_inside(domain: System, x: Array) -> bool:
    """Whether the domain consists of linear inequalities, which x satisfies without any tolerance."""
    for term, is_open in zip(domain.composite.terms, domain.marked, strict=True):
        if not (isinstance(term.function, Piecewise) and term.function.is_inequality):
            return False
        least = term.argument(x).min(initial=np.inf)
        if not (least > 0 or (least == 0 and not is_open)):
            return False
    return True


def _is_linear_between(form: Form, first: Array, last: Array) -> bool:
    problem, written, is_lifted = form.composite, _written_terms(form), form.user_size < form.composite.size
    domain, change, magnitudes = feasible_set(form), last - first, np.abs(first) + np.abs(last)
    x_size = magnitudes + variable_sizes(problem, first) if is_lifted else magnitudes
    for end in (first, last):
        if (is_lifted or not _is_plainly_inside(domain, end)) and not _is_feasible(form, end, x_size):
            return False
    if not all(term.function.is_constraint or _is_linear_term(term, first, change, magnitudes) for term in written):
        return False
    if len(written) == len(problem.terms):
        return True
    values = [_objective(form, x) for x in (first, (first + last) / 2, last)]
    noise = 1e-14 * sum(map(abs, values)) + 1e-15 * float(np.abs(problem.cost) @ x_size)
    return (values[0] + values[2]) / 2 - values[1] <= noise


def _is_linear_term(term: Term, first: Array, change: Array, magnitudes: Array) -> bool:
    """An allowance for rounding takes a pass over |A|, so each test is first made without one."""
    function = term.function
    if isinstance(function, Differentiable) or not has_faces(function):
        strict = strict_part(term)
        assert strict is not None
        if not (move := strict[0].matvec(change)).any():
            return True
        noise = strict[0].abs_matvec(1e-11 * np.abs(change) + 1e-15 * magnitudes)
        return bool(np.isfinite(move).all() and np.all(np.abs(move) <= noise))
    start = term.argument(first)
    stop = start + term.map.matvec(change)
    if not np.isfinite(stop).all():
        return False
    if isinstance(function, Piecewise) and np.array_equal(function.slopes(start), function.slopes(stop)):
        return True
    noise = term.map.abs_matvec(ROUNDING * magnitudes) + ROUNDING * np.abs(term.offset)
    if isinstance(function, Piecewise):
        low, high = np.minimum(start, stop) + noise, np.maximum(start, stop) - noise
        return bool(np.all((low >= high) | (function.slopes(low) == function.slopes(high))))
    assert isinstance(function, GroupNorm | NuclearNorm)
    return is_linear_between(function, start, stop, noise / 100)
