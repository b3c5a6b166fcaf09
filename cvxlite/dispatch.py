"""Choose a backend by predicted cost, run it, polish its point and judge it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .backends import Offer, Refusal, built_in, named
from .backends.auction import GENERAL_BACKEND, Answers
from .errors import Error, did_you_mean
from .form.form import Form
from .solvers.accuracy import Accuracy, measure, measure_solution
from .solvers.centring import centred
from .solvers.composite import Composite, Outcome, Solution
from .solvers.control import Control
from .solvers.dust import without_dust
from .solvers.loose_bounds import loosened
from .solvers.plateau import across_plateau
from .solvers.taming import tamed
from .solvers.whitening import whitened

COMMON_OPTIONS = ("backend", "tol", "time_limit", "verbose", "polish")
FAR_OFF = 100.0
NEARLY_RIGHT = 1e-4
"""A plugin's point is polished only from this error down. Polish could turn a wrong one into a solution of ours."""


@dataclass(frozen=True, eq=False)
class Attempt:
    solution: Solution
    accuracy: Accuracy | None
    """None if the backend returned a ray or a Farkas vector instead of a point."""
    accurate: bool
    """Whether the point is optimal to the tolerance."""
    backend: str
    reason: str
    answers: Mapping[str, Offer | Refusal]
    """What each backend that was asked said."""
    can_fall_back: bool = False
    """Whether the general backend is still to run if the checker rejects this point, or a claim that there is none."""


def solve_form(
    form: Form, control: Control, backend: str | None = None, start: Solution | None = None, polish: bool = True
) -> Attempt:
    """A forced backend never hands over; a chosen one that stalls falls back to the general backend."""
    attempt = _within_loose_bounds(form, control, backend, polish) or _sharply(form, control, backend, start, polish)
    return _across_plateau(form, control, attempt) if polish and attempt.backend in built_in() else attempt


def _within_loose_bounds(form: Form, control: Control, backend: str | None, polish: bool) -> Attempt | None:
    if form.goal == "find" or backend not in (None, GENERAL_BACKEND) or not (loose := loosened(form.composite)):
        return None
    relaxed = replace(form, composite=loose.problem, origins=tuple(form.origins[place] for place in loose.kept))
    attempt = _sharply(relaxed, control, backend, None, polish)
    if not (attempt.accurate and loose.holds_at(attempt.solution.x)):
        return None
    solution = replace(attempt.solution, z=loose.restored(attempt.solution.z), interior_dual=None)
    attempt = _judged_again(form, control, replace(attempt, solution=solution))
    return attempt if attempt.accurate else None


def _sharply(form: Form, control: Control, backend: str | None, start: Solution | None, polish: bool) -> Attempt:
    """Solve so that neither outliers nor a point far from zero hide the fit within the tolerance."""
    if taming := tamed(form.composite):
        attempt = _centred(replace(form, composite=taming.problem), control, backend, start, polish)
        if attempt.accurate and taming.holds_at(attempt.solution.x):
            return _judged_again(form, control, attempt)
    attempt = _centred(form, control, backend, start, polish)
    if attempt.accurate and attempt.accuracy and attempt.accuracy.is_blurred and attempt.backend in built_in():
        return _refined(form, control, attempt, backend, polish)
    return attempt


def _across_plateau(form: Form, control: Control, attempt: Attempt) -> Attempt:
    def solve(problem: Composite) -> Solution | None:
        inner = solve_form(Form.of(problem), Control(control.tol, control.deadline))
        return inner.solution if inner.accurate else None

    is_feasible = attempt.accuracy and attempt.accuracy.primal <= control.tol and not control.expired
    found = across_plateau(form.composite, attempt.solution, solve, control.tol) if is_feasible else None
    return replace(attempt, solution=found[0], accuracy=found[1], accurate=True) if found else attempt


def _refined(form: Form, control: Control, rough: Attempt, backend: str | None, polish: bool) -> Attempt:
    """Solve again for the step from a point far from zero, whose arguments are then small and so rounded finely."""
    origin = rough.solution.x
    step = _centred(replace(form, composite=form.composite.around(origin)), control, backend, None, polish)
    sharp = _judged_again(form, control, replace(step, solution=replace(step.solution, x=origin + step.solution.x)))
    return sharp if sharp.accurate else rough


def _centred(form: Form, control: Control, backend: str | None, start: Solution | None, polish: bool) -> Attempt:
    if form.goal == "find" or (centring := centred(form.composite)) is None:
        return _dispatched(form, control, backend, start, polish)
    if start is not None and _fits(start, form.composite):
        start = replace(start, x=centring.forward(start.x))
    attempt = _dispatched(replace(form, composite=centring.problem), control, backend, start, polish)
    solution = replace(attempt.solution, x=centring.backward(attempt.solution.x))
    return _judged_again(form, control, replace(attempt, solution=solution))


def _judged_again(form: Form, control: Control, attempt: Attempt) -> Attempt:
    """An attempt at an equivalent problem must pass on the model's own too."""
    if attempt.accuracy is None:
        return attempt
    accuracy = measure(form.composite, attempt.solution.x, attempt.solution.z, control.tol)
    return replace(attempt, accuracy=accuracy, accurate=attempt.accurate and accuracy.error <= control.tol)


def _dispatched(form: Form, control: Control, backend: str | None, start: Solution | None, polish: bool) -> Attempt:
    answers: Mapping[str, Offer | Refusal]
    if backend is None:
        auction = Answers(form)
        answers, backend, forced = auction, auction.cheapest(), False
    else:
        answers, forced = {backend: named(backend).offer(form)}, True
        control = replace(control, options={**control.options, "forced": True})
    attempt = _attempt(form, control, backend, answers, start, polish)
    if forced or backend == GENERAL_BACKEND or control.expired:
        return attempt
    if attempt.accurate or attempt.accuracy is None or attempt.solution.details.get("diverged"):
        return replace(attempt, can_fall_back=True)
    second = _attempt(form, control, GENERAL_BACKEND, answers, None, polish)
    if second.accuracy is not None and not second.accurate and attempt.accuracy.error < second.accuracy.error:
        return replace(attempt, reason=f"{attempt.reason}; it stalled, and {GENERAL_BACKEND} did no better")
    return _after(attempt, second)


def fall_back(form: Form, control: Control, attempt: Attempt, polish: bool) -> Attempt:
    return _after(attempt, solve_form(form, control, GENERAL_BACKEND, None, polish))


def solved_whitened(form: Form, control: Control, stalled: Attempt) -> Attempt | None:
    """The last resort for a model that has a solution: the general backend again, on orthonormal columns."""
    if form.goal == "find" or control.expired or not (change := whitened(form.composite)):
        return None
    inner = _dispatched(Form.of(change.problem), control, GENERAL_BACKEND, None, polish=True)
    if not inner.accurate:
        return None
    iterations = stalled.solution.iterations + inner.solution.iterations
    solution = Solution(Outcome.CONVERGED, change.basis @ inner.solution.x, inner.solution.z, iterations)
    accuracy = measure(form.composite, solution.x, solution.z, control.tol)
    solution, accuracy = _polished(form.composite, solution, accuracy, control)
    if accuracy.error > control.tol:
        return None
    reason = f"{stalled.reason}; it needed a change to orthonormal columns"
    return replace(stalled, solution=replace(solution, z=accuracy.z), accuracy=accuracy, accurate=True, reason=reason)


def _after(first: Attempt, second: Attempt) -> Attempt:
    reason = f"{first.backend} stalled, so the model fell back to {GENERAL_BACKEND}"
    return replace(second, reason=reason, answers=first.answers)


def check_options(backend: str | None, options: Mapping[str, object]) -> None:
    """Refuse keywords that no backend would read."""
    known = named(backend).options if backend else frozenset()
    for option in sorted(options.keys() - known):
        owners = [name for name, candidate in built_in().items() if option in candidate.options]
        if owners:
            raise Error(f"{option}= is an option of backend {' or '.join(owners)}: name the backend too")
        names = [*COMMON_OPTIONS, *sorted(known)]
        raise Error(f"{option}= is not an option; there are {', '.join(names)}.{did_you_mean(option, names)}")


def _attempt(
    form: Form,
    control: Control,
    backend: str,
    answers: Mapping[str, Offer | Refusal],
    start: Solution | None,
    polish: bool,
) -> Attempt:
    offer, problem = answers[backend], form.composite
    if isinstance(offer, Refusal):
        raise Error(f"backend {backend} cannot take this model: {offer.reason}")
    is_polished = polish and backend == GENERAL_BACKEND and form.goal != "find"
    told = replace(control, options={**control.options, "polish": True}) if is_polished else control
    try:
        solution = offer.run(told, start if start is not None and _fits(start, problem) else None)
    except MemoryError as error:
        raise Error(f"the model is too large for backend {backend}: {error}") from None
    if solution.outcome in (Outcome.INFEASIBLE, Outcome.RAY):
        return Attempt(solution, None, False, backend, offer.reason, answers)
    accuracy = measure_solution(problem, solution, control.tol)
    exact = solution.details.get("exact") and accuracy.error <= control.tol
    polish = polish and (backend in built_in() or accuracy.error <= NEARLY_RIGHT)
    if polish and not exact and form.goal != "find" and not control.expired:
        solution, accuracy = _polished(problem, solution, accuracy, control)
        if backend == GENERAL_BACKEND and accuracy.error <= control.tol:
            from .solvers.polish.further import further

            solution, accuracy = further(problem, offer.run, solution, accuracy, control)
    if (
        polish
        and accuracy.error <= control.tol
        and (x := without_dust(problem, solution.x, accuracy.objective)) is not None
    ):
        solution, accuracy = _better(problem, solution, accuracy, replace(solution, x=x), control)
    accurate = accuracy.error <= control.tol and form.holds_strictly(solution.x)
    return Attempt(replace(solution, z=accuracy.z), accuracy, accurate, backend, offer.reason, answers)


def _fits(start: Solution, problem: Composite) -> bool:
    """A weight of zero drops a term, so a neighbour on a path may have another layout."""
    return len(start.x) == problem.size and [len(z) for z in start.z] == [term.map.rows for term in problem.terms]


def is_far_off(start: Solution, problem: Composite) -> bool:
    """Whether a start is far worse than none, as when the data has changed its units."""
    if not _fits(start, problem):
        return False
    with np.errstate(all="ignore"):
        at_start, at_origin = (problem.value(x) - problem.constant for x in (start.x, np.zeros(problem.size)))
    return at_origin != 0 and at_start > FAR_OFF * abs(at_origin)


def _polished(
    problem: Composite, solution: Solution, accuracy: Accuracy, control: Control
) -> tuple[Solution, Accuracy]:
    from .solvers.polish import polish

    if (candidate := polish(problem, solution, control)) is None:
        return solution, accuracy
    return _better(problem, solution, accuracy, candidate, control)


def _better(
    problem: Composite, solution: Solution, accuracy: Accuracy, candidate: Solution, control: Control
) -> tuple[Solution, Accuracy]:
    """The candidate, unless the judge finds it worse."""
    sharper = measure(problem, candidate.x, candidate.z, control.tol)
    return (candidate, sharper) if sharper.error <= max(accuracy.error, control.tol) else (solution, accuracy)
