"""Uniqueness after solving. For any one dual optimum z, the solutions are the x with each A_i x + b_i in z_i's face."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.composite import Solution
from ...solvers.control import Control
from ...solvers.functions import Piecewise
from ...solvers.functions.faces import has_faces, inner_face, outer_face
from ...solvers.gauge import Gauge, full_gauge, rough_gauge
from ...solvers.rank.dense import MANY_COLUMNS
from ...verifier.existence.attained import is_singular_kernel_machine
from . import words
from .directions import Faces
from .proof import prove, prove_by_rank
from .second import second_solution
from .structure import bulk, is_rank_dear, uniqueness_by_structure

SHARP = 1e-13
"""The tolerance of a second solve, and the error below which there is none."""
SMALL = 600
"""The most rows, columns and entries of a problem that is solved again, or gauged in full from the start."""


def settle_uniqueness(form: Form, solution: Solution, control: Control) -> Verdict:
    """For a solution that was judged optimal, of a problem whose minimum is known to be attained."""
    if form.user_size >= MANY_COLUMNS and is_singular_kernel_machine(form.composite):
        return words.undecided("the kernel matrix is singular to rounding")
    if not is_rank_dear(form, solution.x):
        return uniqueness_by_structure(form) or _by_faces(form, solution, control)
    verdict = _by_faces(form, solution, control)
    return (uniqueness_by_structure(form) or verdict) if verdict.verdict == "unknown" else verdict


def _by_faces(form: Form, solution: Solution, control: Control) -> Verdict:
    problem, faces = form.composite, None
    if bulk(form.composite) > SMALL:
        rough = rough_gauge(problem, solution.x, solution.z)
        faces = Faces(problem, rough, outer_face) if rough.is_usable else None
        if faces and (proof := prove_by_rank(form, faces)):
            return words.unique_by_faces(form, proof, {"gauge": "rough"})
        if faces and faces.sample is None and len(faces.faces) == sum(has_faces(t.function) for t in problem.terms):
            return words.undecided(
                "the columns involved are nearly dependent, or too many to test within the work limit"
            )
    if control.expired:
        return words.undecided("the time ran out")
    gauge = full_gauge(problem, solution.x, solution.z)
    if verdict := _from_gauge(form, gauge, solution, {}, faces):
        return verdict
    if sharper := sharpened(form, solution, gauge, control):
        refined = {"refined": {"x": sharper.x, "z": tuple(pair.z for pair in sharper.pairs.values())}}
        if verdict := _from_gauge(form, sharper, solution, refined):
            return verdict
    if min(gauge.error, (sharper or gauge).error) > 1e-6:
        return words.undecided("the solution is not accurate enough to tell a tie from a near tie")
    return words.undecided("a tie or a dependence is too close to call, or too large to test within the work limit")


def sharpened(form: Form, solution: Solution, gauge: Gauge, control: Control) -> Gauge | None:
    """The gauge of a more accurate solution, if the problem is small and one is found."""
    from ...dispatch import solve_form

    if gauge.error <= SHARP or bulk(form.composite) > SMALL or control.expired:
        return None
    best = gauge
    for backend in (None, "barrier"):
        if best.error > SHARP and not (backend and any(origin.strict for origin in form.origins)):
            attempt = solve_form(form, replace(control, tol=SHARP, log=None, options={}), backend, solution)
            if attempt.accuracy and attempt.accuracy.error <= control.tol:
                candidate = full_gauge(form.composite, attempt.solution.x, attempt.solution.z)
                best = min(best, candidate, key=lambda gauge: gauge.error)
            if attempt.backend == "barrier":
                break
    return None if best is gauge else best


def _from_gauge(
    form: Form, gauge: Gauge, reported: Solution, extra: dict[str, Any], earlier: Faces | None = None
) -> Verdict | None:
    if not gauge.is_usable:
        return None
    outer = Faces(form.composite, gauge, outer_face, earlier=earlier)
    if outer.sample is None:
        return None
    is_polyhedral = all(isinstance(term.function, Piecewise) for term in outer.faces)
    # On polyhedral faces a second solution is often found without the linear program that a proof would start with.
    proof = prove_by_rank(form, outer) if is_polyhedral else prove(form, outer)
    second = None
    if proof is None:
        is_sharp = is_polyhedral and all(np.all(face.pinned == (face.side == 0)) for face in outer.faces.values())
        second = second_solution(form, outer if is_sharp else Faces(form.composite, gauge, inner_face, earlier=outer))
    if second is None:
        proof = proof or (prove(form, outer) if is_polyhedral else None)
        return words.unique_by_faces(form, proof, extra) if proof else None
    # After a second solve, either end of the segment may be the one that is far from the reported solution.
    user = slice(form.user_size)
    ends = (gauge.x + second.change, gauge.x)
    other = max(ends, key=lambda end: np.max(np.abs(end - reported.x)[user] / gauge.x_size[user]))
    if other is gauge.x:
        extra = {"refined": {**extra["refined"], "x": ends[0]}}
    moved = np.flatnonzero(gauge.clearly_moved(second.change[user]))
    return words.not_unique(form, moved, second.is_line, {"solution": form.point(other), **extra})
