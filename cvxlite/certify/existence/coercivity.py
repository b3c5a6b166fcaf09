"""Whether the objective gets worse along every feasible ray in the user's variables."""

from collections.abc import Iterator

import numpy as np

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.arrays import Array
from ...solvers.control import Control
from ...solvers.rank import kernel
from ...verifier.existence.attained import hold_of, is_singular_kernel_machine
from ...verifier.existence.interior import DualPoint, Hold, pinned_columns
from ...verifier.existence.lifting import never_falls, size_of
from ...verifier.existence.linear import TooLargeError
from .attainment import Recession
from .findings import Evidence, Existence, heading, ray_witness

MOST_SEARCHED_ENTRIES = 2_000
"""A solution is known by now, so the search for a level ray gets little work."""

Found = Array | tuple[Evidence, Hold]


def settle_coercivity(form: Form, existence: Existence, unique: Verdict, control: Control) -> Verdict:
    if existence.status == "infeasible":
        return Verdict("n/a", "The model is infeasible.")
    problem, exists = form.composite, existence.verdict.verdict
    if exists == "unknown":
        return Verdict("unknown", "Coercivity is undecided, as is the existence of a solution.")
    if exists == "yes" and unique.verdict == "yes":
        reason = "The objective is coercive: a convex model with exactly one solution gets worse in every direction."
        return Verdict("yes", reason, {"rule": "unique"})
    if exists == "yes" and pinned_columns(problem, never_falls(problem)).all():
        return Verdict(
            "yes", "The objective is coercive: a penalty or bounds hold each variable.", {"rule": "interior"}
        )
    try:
        with np.errstate(all="ignore"):
            return _search(form, existence, unique, Recession(problem, control))
    except TooLargeError:
        return Verdict("unknown", "Coercivity is undecided: the model is too large for the tests.")


def _search(form: Form, existence: Existence, unique: Verdict, recession: Recession) -> Verdict:
    point = existence.verdict.evidence.get("point", np.zeros(form.composite.size))
    for found in _findings(form, existence, unique, recession):
        if isinstance(found, tuple):
            evidence, hold = found
            if hold.confines(form.user_size) and existence.verdict.verdict == "yes":
                return Verdict("yes", "The objective is coercive: it gets worse along every feasible ray.", evidence)
            if hold.line is None:
                continue
            found = hold.line
        if found[: form.user_size].any() and (ray := recession.ray(found) or recession.ray(-found)):
            return Verdict(
                "no",
                f"The objective is not coercive: it never gets worse as {heading(form, ray.direction)}.",
                {"point": point, "direction": ray.direction} if form.user_size < len(point) else {},
                ray_witness(form, point, ray.direction),
                advice="A ridge or 1-norm penalty on these variables, or bounds on them, would make it coercive.",
            )
    return Verdict("unknown", "Coercivity is undecided: no level ray was found, nor a proof that there is none.")


def _findings(form: Form, existence: Existence, unique: Verdict, recession: Recession) -> Iterator[Found]:
    """Directions to try and proofs that there are none, the cheapest first."""
    problem, evidence = form.composite, existence.verdict.evidence
    yield from evidence.get("directions", [evidence["direction"]] if "direction" in evidence else [])
    if existence.status == "optimal" and existence.x is not None and form.user_size == problem.size:
        if form.goal == "find":
            yield existence.x
        if unique.witness and "solution" in unique.witness:
            yield form.vector(unique.witness["solution"]) - existence.x
    is_small = size_of(problem) <= MOST_SEARCHED_ENTRIES
    if not is_small and is_singular_kernel_machine(problem):
        return
    is_tall = sum(term.map.rows for term in problem.terms) >= problem.size
    if is_tall and never_falls(problem) and (hold := DualPoint(problem, None).hold()):
        yield {"rule": "interior"}, hold
    if evidence["rule"] in ("interior", "no_descent") and "dual" in evidence and (hold := hold_of(problem, evidence)):
        yield {key: evidence[key] for key in evidence.keys() & {"rule", "at", "dual"}}, hold
    if (is_small or not problem.has_cost) and (
        lines := kernel([(t.map, None) for t in problem.terms], problem.size, 1)
    ):
        yield from lines.basis.T
    if not is_small:
        return
    if widest := recession.widest:
        yield from (widest.direction, widest.span)
    if searched := recession.no_descent():
        yield searched
    yield from (ray.direction for ray in recession.curved_rays())
