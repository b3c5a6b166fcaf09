"""The rules by which evidence shows that a feasible problem attains its minimum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...solvers.accuracy import infeasibility, measure
from ...solvers.arrays import EPS, Array, Mask
from ...solvers.composite import Composite, Term
from ...solvers.functions import Piecewise, Quadratic, recession
from ...solvers.maps import Piece
from .faces import face, far_limit
from .interior import DualPoint, Hold, grows_by_structure
from .lifting import conic_form, is_polyhedral, never_falls, recession_cone, zero_set
from .points import CLEARANCE, EXACT, TOLERANCE, admitted_dual, is_bounded_below, is_clear_of_edges, is_inside
from .reading import Saved, read_dual, read_point, read_vector

WIDE_CLEARANCE = 1e-2
"""A solution over curved cones is known only to a root of the tolerance, so less room than this may be its error."""


def is_piecewise(problem: Composite) -> bool:
    return all(recession.is_piecewise(term.function) for term in problem.terms)


def hold_of(problem: Composite, evidence: Saved) -> Hold | None:
    """What a dual point, of the problem or of its recession cone, shows about the rays."""
    curved = None
    if evidence["rule"] == "no_descent":
        cone = recession_cone(problem)
        problem, curved = cone.composite, cone.marked
    if "dual" not in evidence:
        return DualPoint(problem, None, curved).hold()
    at = read_point({"point": evidence["at"]} if "at" in evidence else {}, problem)
    return DualPoint(problem, admitted_dual(problem, at, read_dual(evidence["dual"], problem)), curved).hold()


def only_terms(problem: Composite, chosen: Sequence[int]) -> Composite:
    return replace(problem, terms=tuple(problem.terms[index] for index in chosen))


def is_confined(domain: Composite, user_size: int, evidence: Saved) -> bool:
    """Whether the named constraints leave the user's variables no ray."""
    hold = hold_of(only_terms(domain, evidence["terms"]), evidence["rays"])
    return hold is not None and hold.confines(user_size)


def _is_multiple(piece: Piece, span: slice, matrix: Array) -> bool:
    if piece.span != span or not piece.block.is_dense or piece.block.matrix.shape != matrix.shape:
        return False
    block = piece.block.matrix
    if block is matrix:
        return True
    return bool(block.trace() and np.allclose(block * matrix.trace(), matrix * block.trace(), 8 * EPS * len(matrix), 0))


def _as_ridge(problem: Composite, term: Term) -> Term:
    """a'Ka as a ridge penalty, if the other terms see a only through Ka."""
    g, pieces = term.function, term.map.pieces
    if not (isinstance(g, Quadratic) and isinstance(g.matrix, np.ndarray) and len(pieces) == 1):
        return term
    span, selection = pieces[0].span, term.map.selection
    if selection is None or np.ptp(selection[1]) or not np.array_equal(selection[0], np.arange(span.start, span.stop)):
        return term
    others = (piece for other in problem.terms if other is not term for piece in other.map.pieces)
    sharing = [piece for piece in others if piece.start < span.stop and span.start < piece.span.stop]
    is_kernel = sharing and all(_is_multiple(piece, span, g.matrix) for piece in sharing)
    return replace(term, function=Piecewise.square(g.size)) if is_kernel else term


def with_ridges(problem: Composite) -> Composite | None:
    """A stand-in for a kernel machine, or None. In w = √K a its penalty is a ridge, however near to singular K is.

    A ridge pins its columns, so the `interior` test reads only the others, which the two problems share.
    """
    terms = tuple(_as_ridge(problem, term) for term in problem.terms)
    return replace(problem, terms=terms) if terms != problem.terms and never_falls(problem) else None


def is_singular_kernel_machine(problem: Composite) -> bool:
    """Whether all that is left to decide is the rank of a kernel matrix, which rounding hides."""
    is_singular = any(isinstance(g := term.function, Quadratic) and not g.is_definite for term in problem.terms)
    return is_singular and with_ridges(problem) is not None


def is_solved(problem: Composite, x: Array, evidence: Saved) -> bool:
    """Whether the problem attains its minimum, and x is a minimiser to the tolerance."""
    z = read_dual(evidence["dual"], problem)
    return measure(problem, x, z, TOLERANCE).error <= TOLERANCE and is_attained(problem, evidence["attained"])


def _moved_rows(term: Term, directions: list[Array]) -> Mask:
    moved = np.zeros(term.map.rows, dtype=bool)
    for direction in directions:
        moved |= np.abs(term.map.matvec(direction)) > EXACT * term.map.abs_matvec(np.abs(direction))
    return moved


def _is_reached(problem: Composite, evidence: Saved) -> bool:
    """A relaxation attains its minimum at a point that stays clear of the cones it relaxed."""
    if (conic := conic_form(problem)) is None:
        return False
    directions = [read_vector(direction, conic.size) for direction in evidence["directions"]]
    limit, x = far_limit(conic, directions), read_vector(evidence["solution"], conic.size)
    relaxed = np.concatenate([_moved_rows(term, directions) for term in conic.terms])
    return (
        limit is not None
        and infeasibility(conic, x, TOLERANCE) <= TOLERANCE
        and is_clear_of_edges(conic, x, relaxed, CLEARANCE if is_polyhedral(limit) else WIDE_CLEARANCE)
        and is_solved(limit, x, evidence["limit"])
    )


def is_attained(problem: Composite, evidence: Saved) -> bool:
    match evidence["rule"]:
        case "structure":
            return grows_by_structure(problem)
        case "piecewise":
            at, z = read_vector(evidence["at"], problem.size), read_dual(evidence["dual"], problem)
            return is_piecewise(problem) and is_bounded_below(problem, at, z)
        case "interior" | "no_descent":
            return hold_of(problem, evidence) is not None
        case "kernel":
            return (ridged := with_ridges(problem)) is not None and hold_of(ridged, evidence) is not None
        case "face":
            conic = conic_form(problem)
            narrowed = conic and face(conic, read_dual(evidence["face"], conic))
            inner = evidence["attained"]
            return narrowed is not None and inner["rule"] not in ("face", "reached") and is_attained(narrowed, inner)
        case "lowest":
            return (zeros := zero_set(problem)) is not None and is_inside(
                zeros, read_vector(evidence["at"], zeros.size)
            )
        case "reached":
            return _is_reached(problem, evidence)
    return False
