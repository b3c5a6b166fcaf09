"""Strict convexity on the feasible set: a proof by rank, or a feasible segment on which the objective is linear."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.accuracy import infeasibility
from ...solvers.arrays import Array
from ...solvers.composite import Composite, Term
from ...solvers.control import Control
from ...solvers.functions import GroupNorm, NuclearNorm, Piecewise
from ...solvers.functions.faces import has_faces
from ...solvers.maps import LinearMap
from ...solvers.rank import height, kernel
from ...solvers.strictness import Rows, offset_norms, strict_stack
from ...verifier.uniqueness import holds_strict_convexity
from ...verifier.witnesses import holds_linear_segment
from . import words
from .segments import Segment, linear_segment, nuclear_segment, segment_from
from .structure import bulk, fixes_user, is_strict, strict_kernel, work_limit

EAGER_ENTRIES = 2000
"""Above this, a segment that a count shows to exist is computed only when it is read."""
RESOLVED_ENTRIES = 150
"""The most entries of a problem whose feasible set is searched for an inner point."""


def settle_strict_convexity(form: Form, x: Array, control: Control, unique: Verdict | None = None) -> Verdict:
    """x is any feasible point, or the solution that `unique` speaks of."""
    if is_strict(form) or _is_strict_by_norms(form):
        return words.strictly_convex(form)
    if unique and unique.witness and "solution" in unique.witness:
        # The objective is constant between two solutions.
        start = np.append(x[: form.user_size], np.zeros(len(x) - form.user_size))
        stop = np.append(form.vector(unique.witness["solution"]), start[form.user_size :])
        if verdict := _confirmed(form, (start, stop)):
            return verdict
    entries = bulk(form.composite)
    segment = None
    if find := _by_count(form, x):
        if entries > EAGER_ENTRIES:
            return words.linear_somewhere(form, None, _Deferred(lambda: _witness(form, find())))
        segment = find()
    if segment is None and not control.expired:
        segment = linear_segment(form, x)
    if segment is None and entries <= RESOLVED_ENTRIES and (inner := _inner_point(form, x, control)) is not None:
        segment = linear_segment(form, inner)
    return (segment and _confirmed(form, segment)) or words.strictness_undecided()


def _confirmed(form: Form, segment: Segment) -> Verdict | None:
    """Along a direction that a matrix only nearly annuls, the objective is not quite linear."""
    moved = np.flatnonzero((segment[1] - segment[0])[: form.user_size])
    verdict = words.linear_somewhere(form, moved, _witness(form, segment))
    problem, claim = form.composite, {"verdict": verdict.verdict, "witness": verdict.witness}
    is_rank_known = not offset_norms(problem) and (
        height(strict_stack(problem)) < form.user_size or strict_kernel(problem) is not None
    )
    holds = holds_linear_segment if is_rank_known else holds_strict_convexity
    return verdict if holds(form, claim) else None


def _is_strict_by_norms(form: Form) -> bool:
    problem = form.composite
    candidates, stack, work = offset_norms(problem), strict_stack(problem), work_limit(problem)
    if not candidates or height(stack) + sum(term.map.rows - 1 for term, _ in candidates) < form.user_size:
        return False
    for term, joined in candidates:
        found = kernel([(joined, None)], joined.cols, 1, work)
        if found is not None and not found.basis[-1].any():
            stack.append((term.map, None))
    return fixes_user(form, kernel(stack, problem.size, 1, work))


def _witness(form: Form, segment: Segment | None) -> dict[str, Any]:
    return {"points": [form.point(end) for end in segment or ()]}


class _Deferred(Mapping[str, Any]):
    """A witness that is computed when it is first read."""

    def __init__(self, compute: Callable[[], Mapping[str, Any]]) -> None:
        self._compute = compute

    @cached_property
    def _content(self) -> Mapping[str, Any]:
        return self._compute()

    def __getitem__(self, key: str) -> Any:
        return self._content[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._content)

    def __len__(self) -> int:
        return len(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._content,)


def _by_count(form: Form, x: Array) -> Callable[[], Segment | None] | None:
    """How to compute a segment, if a point is clear of all inequalities and there are fewer equations than unknowns."""
    problem, stack = form.composite, strict_stack(form.composite)
    others = [term for term in problem.terms if has_faces(term.function)]
    if form.user_size < problem.size:
        return None
    if len(others) == 1 and isinstance(others[0].function, NuclearNorm):
        return nuclear_segment(problem, x, others[0])
    bounds = [term for term in others if term.function.has_boundary]
    if height(stack) >= problem.size or (base := _within_bounds(problem, x, bounds) if bounds else x) is None:
        return None
    for term in others:
        function = term.function
        if isinstance(function, GroupNorm):
            stack.append((term.map, np.flatnonzero(np.repeat(function.norms(term.argument(base)), function.sizes))))
        elif not (isinstance(function, Piecewise) and function.is_polyhedral):
            stack.append((term.map, None))
    return (lambda: _along_kernel(form, base, stack)) if 0 < height(stack) < problem.size else None


def _within_bounds(problem: Composite, x: Array, bounds: list[Term]) -> Array | None:
    """A feasible point off all these terms' boundaries, if they are simple bounds and nothing else binds."""
    lowest, highest = np.full(problem.size, -np.inf), np.full(problem.size, np.inf)
    for term in bounds:
        if not (isinstance(term.function, Piecewise) and term.function.has_upper and term.map.selection):
            return None
        columns, slopes = term.map.selection
        ends = -term.offset / slopes
        np.maximum.at(lowest, columns[slopes > 0], ends[slopes > 0])
        np.minimum.at(highest, columns[slopes < 0], ends[slopes < 0])
    margin = np.minimum((highest - lowest) / 4, np.abs(x).max() or 1.0)
    inside = np.clip(x, lowest + margin, highest - margin)
    return inside if np.all(margin > 0) and infeasibility(problem, inside, 1e-12) <= 1e-12 else None


def _along_kernel(form: Form, x: Array, stack: list[Rows]) -> Segment | None:
    # A variable that no equation holds gives an exact direction, where a numerical kernel may not.
    unseen = sum(linear.abs_rmatvec(np.ones(linear.rows)) for linear, _ in stack) == 0
    if np.any(unseen) and (segment := segment_from(form, x, np.eye(1, len(x), int(np.argmax(unseen)))[0])):
        return segment
    found = kernel(stack, form.composite.size, 1, 100 * work_limit(form.composite))
    return None if found is None else segment_from(form, x, found.generic())


def _inner_point(form: Form, x: Array, control: Control) -> Array | None:
    """A feasible point off every boundary that can be left: on the way from x to the constraints' centre."""
    from ...dispatch import solve_form

    problem = form.composite
    terms = [term for term in problem.terms if term.function.is_constraint]
    for term in problem.terms:
        if isinstance(term.function, Piecewise) and term.function.has_boundary and not term.function.is_constraint:
            sign = 1.0 if term.function.has_upper else -1.0
            inward = LinearMap.of(sign * term.map.sparse)
            terms.append(Term(Piecewise.nonnegative(term.map.rows), inward, sign * term.offset))
    if control.expired or not any(has_faces(term.function) for term in terms):
        return None
    feasibility = Form.of(Composite(problem.size, tuple(terms), np.zeros(problem.size)))
    attempt = solve_form(feasibility, replace(control, log=None, options={}), "barrier", polish=False)
    points = (x + (attempt.solution.x - x) / 2**halvings for halvings in range(1, 11) if attempt.accuracy)
    return next((point for point in points if infeasibility(problem, point, control.tol) <= control.tol), None)
