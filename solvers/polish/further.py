"""A second, longer run of an interior-point method on a small problem whose point shows no face yet.

The gap is relative to the whole objective, so one large term can hide that the rest is still far from its optimum.
"""

from collections.abc import Callable
from dataclasses import replace

from ..accuracy import Accuracy, measure
from ..composite import Composite, Outcome, Solution
from ..control import Control
from . import polish

SMALL = 3000
"""In variables and entries. A row counts even if it is empty, as most of a semidefinite cone's may be."""
SHARP = 1e-13


def further(
    problem: Composite,
    run: Callable[[Control, Solution | None], Solution],
    solution: Solution,
    accuracy: Accuracy,
    control: Control,
) -> tuple[Solution, Accuracy]:
    """The better of an accurate solution and that of the longer run."""
    is_small = problem.size + sum(max(term.map.nnz, term.map.rows) for term in problem.terms) <= SMALL
    was_searched = "on_face" in solution.details and (solution.details["on_face"] or accuracy.error <= 100 * SHARP)
    if was_searched or not is_small or min(accuracy.error, control.tol) <= SHARP or control.expired:
        return solution, accuracy
    longer = run(replace(control, tol=SHARP, log=None), None)
    if longer.outcome in (Outcome.INFEASIBLE, Outcome.RAY) or longer.details.get("diverged"):
        return solution, accuracy
    for candidate in filter(None, (polish(problem, longer, control), longer)):
        sharper = measure(problem, candidate.x, candidate.z, control.tol)
        if sharper.error <= control.tol and (candidate.details.get("on_face") or sharper.gap < accuracy.gap):
            iterations = solution.iterations + longer.iterations
            return replace(solution, x=candidate.x, z=candidate.z, iterations=iterations), sharper
    return solution, accuracy
