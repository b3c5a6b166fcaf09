"""Re-check the claims of uniqueness and strict convexity."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import orth

from ..errors import Error
from ..form.form import Form
from ..solvers.accuracy import infeasibility, measure
from ..solvers.arrays import Array
from ..solvers.composite import Composite, Dual, Term
from ..solvers.functions import Differentiable, GroupNorm, NuclearNorm, Piecewise, Quadratic
from ..solvers.functions.faces import Face, has_faces, is_linear_between, outer_face
from ..solvers.functions.hulls import Hull
from ..solvers.gauge import Gauge, full_gauge, rough_gauge
from ..solvers.maps import LinearMap
from ..solvers.orders import grounded, order_graph
from ..solvers.products import still_rows
from ..solvers.rank import height, holds_rays
from ..solvers.strictness import Rows, lone_norm, offset_norms, strict_rows, strict_stack
from ..solvers.typical import variable_sizes
from .rank import kernel_vectors

FEASIBLE = 1e-7
ROUNDING = 1e-12
MOST_DIMENSIONS = 401
MALFORMED = (Error, KeyError, IndexError, TypeError, ValueError, AttributeError)


def holds_uniqueness(form: Form, claim: Mapping[str, Any], x: Array | None, z: Dual | None) -> bool:
    """x and z are a pair that was judged optimal, or None if nothing was solved."""
    verdict, problem = claim.get("verdict"), form.composite
    if verdict not in ("yes", "no"):
        return verdict in ("unknown", "n/a")
    if _fixes_user(form, strict_stack(problem) + lone_norm(problem)):
        return verdict == "yes"
    if x is None or z is None:
        return False
    try:
        grounds = claim.get("evidence", {}) if verdict == "yes" else claim["witness"]
        base, dual = _refined(problem, grounds["refined"]) if "refined" in grounds else (x, z)
        if verdict == "no":
            return _is_second_solution(form, full_gauge(problem, base, dual), x, _vector(form, grounds["solution"]))
        gauge = (rough_gauge if grounds.get("gauge") == "rough" else full_gauge)(problem, base, dual)
        return gauge.is_usable and _faces_fix_user(form, gauge, grounds.get("held", []))
    except MALFORMED:
        return False


def holds_strict_convexity(form: Form, claim: Mapping[str, Any]) -> bool:
    verdict = claim.get("verdict")
    if verdict not in ("yes", "no"):
        return verdict in ("unknown", "n/a")
    stack = strict_stack(form.composite)
    for term, joined in offset_norms(form.composite):
        vectors = kernel_vectors([(joined, None)], joined.cols)
        if vectors is not None and not vectors[-1].any():
            stack.append((term.map, None))
    if _fixes_user(form, stack):
        return verdict == "yes"
    return verdict == "no" and holds_linear_segment(form, claim)


def holds_linear_segment(form: Form, claim: Mapping[str, Any]) -> bool:
    """Whether the witness has two feasible points between which the objective is linear."""
    try:
        first, last = (_vector(form, point) for point in claim["witness"]["points"])
    except MALFORMED:
        return False
    is_distinct = np.any(np.abs(last - first) > 1e-9 * np.abs(first))
    return bool(is_distinct) and _is_linear_between(form, first, last)


def _vector(form: Form, point: Mapping[str, Any]) -> Array:
    """With zeros for the auxiliary variables."""
    x = np.zeros(form.composite.size)
    x[: form.user_size] = form.vector(point)
    mirrors = (np.allclose(slot.value(x), point[slot.name], 1e-12, 0) for slot in form.slots if slot.symmetric)
    if not (np.isfinite(x).all() and all(mirrors)):
        raise Error("a point is not finite, or a symmetric variable is not symmetric")
    return x


def _refined(problem: Composite, pair: Mapping[str, Any]) -> tuple[Array, Dual]:
    x = np.array(pair["x"], dtype=float).reshape(problem.size)
    z = tuple(np.array(part, dtype=float).reshape(t.map.rows) for t, part in zip(problem.terms, pair["z"], strict=True))
    if not measure(problem, x, z, FEASIBLE).error <= FEASIBLE:
        raise Error("the refined pair is not optimal")
    return x, z


def _fixes_user(form: Form, stack: list[Rows]) -> bool:
    if height(stack) < form.user_size:
        return False
    vectors = kernel_vectors(stack, form.composite.size)
    return vectors is not None and not vectors[: form.user_size].any()


# A proof from the faces


def _faces_fix_user(form: Form, gauge: Gauge, held: list[Mapping[str, Any]]) -> bool:
    problem, pairs = form.composite, gauge.pairs.items()
    faces = {term: outer_face(term.function, pair, gauge.doubt) for term, pair in pairs if has_faces(term.function)}
    stack = strict_stack(problem) + [(term.map, np.flatnonzero(face.pinned)) for term, face in faces.items()]
    hulls = {term: face.hull for term, face in faces.items() if face.hull}
    if any(holds_rays(stack, term.map, hull, gauge.doubt, np.inf) for term, hull in hulls.items()):
        return True
    stack += _pinned_hulls(stack, hulls, problem.size, gauge.doubt)
    weak = [term for term, origin in zip(problem.terms, form.origins, strict=True) if not origin.strict]
    sides = {term: side for term in weak if term in faces and (side := faces[term].side) is not None}
    ends = {term: np.flatnonzero(gauge.at_end(term, faces[term])) for term in sides}
    graph = order_graph(stack, [(term.map, rows, sides[term][rows]) for term, rows in ends.items()], problem.size)
    if graph is not None and grounded(graph)[: form.user_size].all():
        return True
    if held:
        if not _multipliers_hold(form, gauge, faces, stack, held):
            return False
        stack += [(problem.terms[part["term"]].map, np.array(part["rows"], dtype=np.intp)) for part in held]
    if _fixes_user(form, stack):
        return True
    if not hulls:
        return False
    user = (LinearMap.identity(form.user_size, problem.size), None)
    possible = _flat_dimension(stack, hulls, gauge, gauge.doubt)
    auxiliary = _flat_dimension([*stack, user], hulls, gauge, 2 * gauge.error)
    return possible is not None and auxiliary is not None and possible <= auxiliary


def _pinned_hulls(stack: list[Rows], hulls: dict[Term, Hull], size: int, doubt: float) -> list[Rows]:
    """The rows of the hulls that cannot move, because other rows of theirs do not."""
    pinned: list[Rows] = []
    d, count = np.random.default_rng(0).uniform(1, 2, size), -1
    while hulls:
        masks = {term: hull.pinned_by(still_rows(term.map, d)[hull.rows], doubt) for term, hull in hulls.items()}
        if (total := sum(map(np.count_nonzero, masks.values()))) <= count:
            break
        pinned, count = [(term.map, hulls[term].rows[mask]) for term, mask in masks.items()], total
        vectors = kernel_vectors(stack + pinned, size)
        if vectors is None or not vectors.size:
            break
        d = vectors[:, 0]
    return pinned


def _basis(stack: list[Rows], gauge: Gauge) -> Array | None:
    """Of the kernel, orthonormal in the variables' units."""
    vectors = kernel_vectors(stack, len(gauge.x), MOST_DIMENSIONS)
    if vectors is None or vectors.shape[1] >= MOST_DIMENSIONS:
        return None
    units = gauge.x_size[:, None]
    return np.linalg.qr(vectors / units)[0] * units * vectors.any(axis=1, keepdims=True)


def _multipliers_hold(
    form: Form, gauge: Gauge, faces: dict[Term, Face], stack: list[Rows], held: list[Mapping[str, Any]]
) -> bool:
    """Whether the rows are at their ends, and a positive combination of them vanishes on the kernel."""
    if (basis := _basis(stack, gauge)) is None:
        return False
    rates, weights, lengths = [], [], np.linalg.norm(basis, axis=1)
    for part in held:
        term, rows = form.composite.terms[part["term"]], np.array(part["rows"], dtype=np.intp)
        side, v = faces[term].side, np.array(part["multipliers"], dtype=float).reshape(len(rows))
        if (
            side is None
            or form.origins[part["term"]].strict
            or not np.all(gauge.at_end(term, faces[term])[rows] & (v > 0))
        ):
            return False
        sizes = term.map.abs_matvec(lengths)[rows]
        rates.append(_images(term.map, basis)[rows] * (side[rows] / np.where(sizes > 0, sizes, 1))[:, None])
        weights.append(v * sizes)
    matrix, v = np.vstack(rates), np.concatenate(weights)
    live = np.abs(matrix).max(axis=1, initial=0.0) > 1e-11
    # The residual must be small beside every row's share, or a tiny multiplier could name any row.
    shares = v[live] * np.linalg.norm(matrix[live], axis=1)
    return bool(np.linalg.norm(v[live] @ matrix[live]) <= 1e-8 * shares.min(initial=np.inf))


def _images(part: LinearMap, basis: Array) -> Array:
    return np.array([part.matvec(column) for column in basis.T]).reshape(-1, part.rows).T


def _flat_dimension(stack: list[Rows], hulls: dict[Term, Hull], gauge: Gauge, angle: float) -> int | None:
    """How many independent directions of the kernel move the curved terms within this angle of their hulls."""
    if (basis := _basis(stack, gauge)) is None:
        return None
    images = np.vstack([_images(term.map, basis)[hull.rows] / hull.units[:, None] for term, hull in hulls.items()])
    if (largest := np.linalg.norm(images, 2) if images.size else 0.0) <= 1e-11:
        return int(basis.shape[1])
    parts = np.split(orth(images, 1e-11 / largest), np.cumsum([len(hull.rows) for hull in hulls.values()])[:-1])
    off = np.vstack([hull.off_face(part) for hull, part in zip(hulls.values(), parts, strict=True)])
    return int(basis.shape[1] - np.count_nonzero(np.linalg.svdvals(off) > angle))


# Witnesses


def _written_terms(form: Form) -> list[Term]:
    """The terms that no auxiliary variable enters."""
    auxiliary = (np.arange(form.composite.size) >= form.user_size).astype(float)
    terms = form.composite.terms
    return [term for term in terms if not (auxiliary.any() and term.map.abs_matvec(auxiliary).any())]


def _is_second_solution(form: Form, gauge: Gauge, reported: Array, other: Array) -> bool:
    user, x = slice(form.user_size), gauge.x
    other[form.user_size :] = x[form.user_size :]
    if not (gauge.is_usable and all(gauge.clearly_moved((other - end)[user] * 2).any() for end in (x, reported))):
        return False
    if _faces_fix_user(form, gauge, []) or not _is_feasible(form, other, gauge.x_size):
        return False
    change, slack = other - x, ROUNDING + min(100 * gauge.error, gauge.doubt)
    for term in _written_terms(form):
        if (strict := strict_rows(term.function, term.map, term.offset)) and not term.function.is_constraint:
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


def _is_linear_between(form: Form, first: Array, last: Array) -> bool:
    problem, change, magnitudes = form.composite, last - first, np.abs(first) + np.abs(last)
    x_size = magnitudes + (variable_sizes(problem, first) if form.user_size < problem.size else 0)
    if not (_is_feasible(form, first, x_size) and _is_feasible(form, last, x_size)):
        return False
    written = _written_terms(form)
    for term in written:
        function = term.function
        if function.is_constraint:
            continue
        if isinstance(function, Differentiable) or not has_faces(function):
            strict = strict_rows(function, term.map, term.offset)
            assert strict is not None
            noise = 1e-11 * strict[0].abs_matvec(np.abs(change)) + 1e-15 * strict[0].abs_matvec(magnitudes)
            if np.any(np.abs(strict[0].matvec(change)) > noise):
                return False
        elif not _is_linear_term(term, first, last):
            return False
    if len(written) == len(problem.terms):
        return True
    values = [_objective(form, x) for x in (first, (first + last) / 2, last)]
    return (values[0] + values[2]) / 2 - values[1] <= 1e-14 * sum(map(abs, values)) + 1e-15 * float(
        np.abs(problem.cost) @ x_size
    )


def _is_linear_term(term: Term, first: Array, last: Array) -> bool:
    function, start, stop = term.function, term.argument(first), term.argument(last)
    noise = ROUNDING * (term.map.abs_matvec(np.abs(first) + np.abs(last)) + np.abs(term.offset))
    if isinstance(function, Piecewise):
        low, high = np.minimum(start, stop) + noise, np.maximum(start, stop) - noise
        return bool(np.all((low >= high) | (function.slopes(low) == function.slopes(high))))
    assert isinstance(function, GroupNorm | NuclearNorm)
    return is_linear_between(function, start, stop, noise / 100)
