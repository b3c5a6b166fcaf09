"""Uniqueness that needs no solution: all solutions agree on every strictly convex row and every equality."""

from weakref import WeakKeyDictionary

import numpy as np

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.arrays import Array
from ...solvers.composite import Composite, Term
from ...solvers.functions import Piecewise
from ...solvers.rank import Kernel, height, kernel, without_selections
from ...solvers.strictness import lone_norm, strict_stack
from . import words

DEAR_COLUMNS, DEAR_ENTRIES = 950, 500_000
"""From here on the rank of all columns takes well over ten milliseconds."""

_STRICT_KERNELS: WeakKeyDictionary[Composite, Kernel | None] = WeakKeyDictionary()
_IS_STRICT: WeakKeyDictionary[Form, bool] = WeakKeyDictionary()


def uniqueness_by_structure(form: Form) -> Verdict | None:
    """A `yes` that holds if any solution exists, or None."""
    problem = form.composite
    if is_strict(form):
        return words.unique_by_structure(form)
    if norm := lone_norm(problem):
        stack = strict_stack(problem) + norm
        if height(stack) >= form.user_size and fixes_user(form, kernel(stack, problem.size, 1, work_limit(problem))):
            return words.unique_by_lone_norm(form)
    return None


def is_strict(form: Form) -> bool:
    """Whether the strictly convex rows and the equalities determine the user's variables."""
    if form not in _IS_STRICT:
        _IS_STRICT[form] = _has_full_ridge(form) or (
            height(strict_stack(form.composite)) >= form.user_size and fixes_user(form, strict_kernel(form.composite))
        )
    return _IS_STRICT[form]


def is_rank_dear(form: Form, x: Array) -> bool:
    """Whether the rank of all columns would outlast a solve that only worked on the few that are nonzero in x."""
    problem, size = form.composite, form.composite.size
    if size < DEAR_COLUMNS or form in _IS_STRICT or _has_full_ridge(form):
        return False
    stack = strict_stack(problem)
    if height(stack) < form.user_size or not DEAR_ENTRIES <= sum(part.nnz for part, _ in stack) <= size**3 / 100:
        return False
    # A ridge settles its columns at no cost.
    if np.count_nonzero(~without_selections(stack, size)[1]) < DEAR_COLUMNS:
        return False
    return 4 * int(np.count_nonzero(x)) <= 3 * size


def _has_full_ridge(form: Form) -> bool:
    count = form.user_size
    return any(_is_ridge_on(term, count) for term in form.composite.terms)


def _is_ridge_on(term: Term, count: int) -> bool:
    """Whether the term squares a nonzero multiple of each of the first `count` variables."""
    stencil, function = term.map.stencil, term.function
    if not (stencil and len(stencil.taps) == 1 and isinstance(function, Piecewise) and function.is_square):
        return False
    return term.map.pieces[0].start == 0 and stencil.rows >= count and term.map.is_selection


def strict_kernel(problem: Composite) -> Kernel | None:
    """One generic vector. Two verdicts rest on it, so it is kept for as long as the problem is."""
    if problem not in _STRICT_KERNELS:
        _STRICT_KERNELS[problem] = kernel(strict_stack(problem), problem.size, 1, work_limit(problem))
    return _STRICT_KERNELS[problem]


def fixes_user(form: Form, found: Kernel | None) -> bool:
    return found is not None and not found.basis[: form.user_size].any()


def bulk(problem: Composite) -> int:
    return problem.size + sum(term.map.rows + term.map.nnz for term in problem.terms)


def work_limit(problem: Composite) -> float:
    """About two factorisations of the problem, in dense operations."""
    work = 1e8
    for term in problem.terms:
        part, is_square = term.map, isinstance(term.function, Piecewise) and term.function.is_square
        # Least squares is factored by QR, and anything else by Cholesky.
        work += part.nnz * (2000 + part.is_dense * min(part.rows, part.cols) * (4.0 if is_square else 1.0))
    return work
