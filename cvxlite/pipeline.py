"""From a convex form to a status and a certificate: solve, then check what the solution allows."""

from dataclasses import dataclass, replace
from math import isfinite
from typing import Literal

from .backends.auction import GENERAL_BACKEND
from .certificate import Certificate, Verdict
from .certify.existence import Existence, existence_by_structure, settle_coercivity, settle_existence, solved_on_face
from .certify.uniqueness import (
    STRICTNESS_UNTESTED,
    is_rank_dear,
    settle_strict_convexity,
    settle_uniqueness,
    uniqueness_by_structure,
)
from .dispatch import Attempt, solved_whitened
from .form.form import Form
from .solvers.composite import Outcome, Solution
from .solvers.control import Control
from .solvers.functions import Cone, LogSumExp, Smooth
from .solvers.typical import typical_sizes
from .verifier.existence import holds_coercivity, holds_existence
from .verifier.existence.lifting import size_of
from .verifier.uniqueness import holds_strict_convexity, holds_uniqueness

Status = Literal["optimal", "infeasible", "unbounded", "not_attained", "inaccurate", "limit"]
LOST_DIGITS = Verdict("unknown", "The witness needs more digits than columns so far from zero leave: centre them.")
OUT_OF_TIME = Verdict("unknown", "The time ran out before this was tested.")
TOO_CLOSE = Verdict("unknown", "Uniqueness is not decided: a second solution was found only to the tolerance.")
SMALL = 50_000
"""Up to this many nonzeros a verdict takes milliseconds, and is given even after the time limit."""


@dataclass(frozen=True, eq=False)
class Finding:
    """A backend's attempt, and what it proves about existence."""

    form: Form
    control: Control
    attempt: Attempt
    existence: Existence
    proof_form: Form
    """The form that the verdicts speak of: the same, or a centred one if that settled what the other could not."""

    @staticmethod
    def of(form: Form, control: Control, attempt: Attempt) -> "Finding":
        if attempt.accurate and not _holds_as_written(form, attempt, control.tol):
            attempt = replace(attempt, accurate=False)
        existence = settle_existence(form, attempt.solution, attempt.accurate, control)
        has_stalled = not attempt.accurate and attempt.backend == GENERAL_BACKEND
        if has_stalled and existence.verdict.verdict == "yes":
            if solved := solved_on_face(form, attempt, control):
                return Finding(form, control, solved, replace(existence, x=solved.solution.x), form)
            if (solved := solved_whitened(form, control, attempt)) and _holds_as_written(form, solved, control.tol):
                return Finding.of(form, control, solved)
        if existence.status is None and (centred := form.centred()):
            second = settle_existence(centred, _for(centred, attempt.solution), attempt.accurate, control)
            verdict = replace(second.verdict, evidence={**second.verdict.evidence, "centred": True})
            # A witness is saved in the user's variables, where it may lose the digits that make it one.
            limits = (
                {"variables": centred.point(second.x)}
                if second.status == "not_attained" and second.x is not None
                else {}
            )
            if holds_existence(centred, verdict.to_dict(), second.status, limits):
                return Finding(form, control, attempt, replace(second, verdict=verdict), centred)
        return Finding(form, control, attempt, existence, form)

    @property
    def status(self) -> Status:
        if (proved := self.existence.status) in ("infeasible", "unbounded", "not_attained"):
            return proved
        if self.attempt.accurate and (
            proved == "optimal" or not (self.existence.is_suspect or _can_flatten(self.form))
        ):
            return "optimal"
        return "limit" if self.attempt.solution.outcome is Outcome.LIMIT else "inaccurate"

    def certificate(self, convex: Verdict) -> Certificate:
        existence, form = self.existence, self.proof_form
        found = existence.verdict.verdict
        if self.status == "limit" and self.control.expired and not _is_small(form):
            return Certificate(convex, existence.verdict, *[OUT_OF_TIME] * 3)
        if found == "no":
            unique = Verdict("n/a", "There is no solution.")
        elif found == "yes" and self.attempt.accurate:
            solution = _for(form, self.attempt.solution)
            unique = settle_uniqueness(form, solution, self.control)
            # A second solution on a curved constraint is known only to the first one's error.
            is_delicate = unique.verdict == "no" and form.user_size < form.composite.size and _is_small(form)
            is_checked = form.centring or is_delicate
            if is_checked and not holds_uniqueness(form, unique.to_dict(), solution.x, solution.z):
                unique = LOST_DIGITS if form.centring else TOO_CLOSE
        else:
            structural = uniqueness_by_structure(form) if found == "yes" else None
            missing = "No solution was found to the tolerance." if found == "yes" else "Existence is not settled."
            unique = structural or Verdict("unknown", missing)
        certificate = _completed(form, convex, existence, unique, self.control)
        if self.status != "optimal":
            return certificate
        solution = self.attempt.solution
        optimum = {"x": solution.x, "dual": solution.z, "tol": self.control.tol}
        exists = replace(certificate.exists, evidence={**certificate.exists.evidence, "optimum": optimum})
        return replace(certificate, exists=exists)


def _holds_as_written(form: Form, attempt: Attempt, tol: float) -> bool:
    """Cones are closed, but a nested log has no value at zero, and matrix_frac jumps just outside its cone."""
    if form.evaluate is None or attempt.accuracy is None or form.user_size == form.composite.size:
        return True
    x, lowered = attempt.solution.x, attempt.accuracy.objective
    value, violation = form.evaluate(form.point(x))
    if not (isfinite(value) and isfinite(violation)):
        return False
    # The general backend comes from inside the cones.
    if attempt.backend == GENERAL_BACKEND or (excess := form.sense * value - lowered) <= tol * abs(lowered):
        return True
    return excess <= 10 * tol * (abs(lowered) + typical_sizes(form.composite, x, attempt.solution.z).objective)


def _is_small(form: Form) -> bool:
    return size_of(form.composite) <= SMALL


def _for(form: Form, solution: Solution) -> Solution:
    return replace(solution, x=form.centring.forward(solution.x)) if form.centring else solution


def _can_flatten(form: Form) -> bool:
    """Where a smooth function flattens out, a small gradient proves nothing: exp(x) has one at x = -100."""
    return any(
        isinstance(term.function, Smooth | LogSumExp)
        or (origin.role == "graph" and isinstance(term.function, Cone) and term.function.can_flatten)
        for term, origin in zip(form.composite.terms, form.origins, strict=True)
    )


def certificate_by_structure(form: Form, convex: Verdict, control: Control) -> Certificate | None:
    """The certificate, if no verdict needs the solution."""
    if not (unique := uniqueness_by_structure(form)) or not (existence := existence_by_structure(form)):
        return None
    return _completed(form, convex, existence, unique, control) if existence.verdict.verdict == "yes" else None


def certificate_without_convexity(convex: Verdict) -> Certificate:
    return Certificate(convex, *[Verdict("n/a", "The model is not proved convex.")] * 4)


def _completed(form: Form, convex: Verdict, existence: Existence, unique: Verdict, control: Control) -> Certificate:
    if existence.status == "infeasible":
        coercive = strict = Verdict("n/a", "No point is feasible.")
    elif existence.x is None:
        coercive = strict = Verdict("unknown", "No feasible point was found.")
    else:
        # Under not_attained, x holds limits, and the proof has a feasible point.
        feasible = existence.verdict.evidence["point"] if existence.status == "not_attained" else existence.x
        coercive = settle_coercivity(form, existence, unique, control)
        is_spared = unique.verdict == "yes" and is_rank_dear(form, feasible)
        strict = STRICTNESS_UNTESTED if is_spared else settle_strict_convexity(form, feasible, control, unique)
        earlier = {"exists": {"verdict": existence.verdict.verdict}, "unique": {"verdict": unique.verdict}}
        if form.centring and not holds_coercivity(form, coercive.to_dict(), earlier):
            coercive = LOST_DIGITS
        if form.centring and not holds_strict_convexity(form, strict.to_dict()):
            strict = LOST_DIGITS
    return Certificate(convex, existence.verdict, unique, coercive, strict)
