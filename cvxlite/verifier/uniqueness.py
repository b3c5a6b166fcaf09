"""Re-check the claims of uniqueness and strict convexity."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import orth

from ..errors import Error
from ..form.form import Form
from ..solvers.accuracy import measure
from ..solvers.arrays import Array
from ..solvers.composite import Composite, Dual, Term
from ..solvers.functions.faces import Face, has_faces, outer_face
from ..solvers.functions.hulls import Hull
from ..solvers.gauge import Gauge, full_gauge, rough_gauge
from ..solvers.maps import LinearMap
from ..solvers.orders import grounded, order_graph
from ..solvers.products import still_rows
from ..solvers.rank import height, holds_rays
from ..solvers.strictness import Rows, lone_norm, offset_norms, strict_stack
from .rank import kernel_vectors
from .witnesses import FEASIBLE, MALFORMED, holds_linear_segment, is_second_solution

MOST_DIMENSIONS = 401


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
            gauge = full_gauge(problem, base, dual)
            return is_second_solution(form, gauge, x, grounds["solution"]) and not _faces_fix_user(form, gauge, [])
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
