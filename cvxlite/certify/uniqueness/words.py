"""The verdicts on uniqueness and strict convexity, in a statistician's words."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...certificate import Verdict
from ...errors import in_words
from ...form.form import Form
from ...solvers.arrays import Indices
from ...solvers.composite import Term
from ...solvers.functions import LogSumExp, Piecewise
from ...solvers.strictness import strict_part

if TYPE_CHECKING:
    from .proof import Proof

MOST_NAMES = 6
STRICTNESS_UNTESTED = Verdict(
    "unknown",
    "Strict convexity is not tested: the rank of all columns would take longer than the solve did.",
    advice="problem.check() and cvxlite check test it.",
)


def _variables(form: Form) -> str:
    return in_words([slot.name for slot in form.slots], MOST_NAMES)


def _columns(form: Form, columns: Indices) -> str:
    return in_words([form.column_name(int(column)) for column in columns[:MOST_NAMES]], MOST_NAMES, len(columns))


def _texts(form: Form, terms: Iterable[int]) -> str:
    origins = [form.origins[index] for index in terms]
    written = [origin for origin in origins if origin.role != "graph"] or origins
    return in_words([origin.text for origin in written[:MOST_NAMES]], MOST_NAMES, len(written))


def _has_strict_rows(term: Term) -> bool:
    """Those of log-sum-exp always exist, and are dear to build."""
    return isinstance(term.function, LogSumExp) or strict_part(term) is not None


def _strict_steps(form: Form, whom: str) -> tuple[str, ...]:
    terms = enumerate(form.composite.terms)
    strict = {index: term for index, term in terms if _has_strict_rows(term)}
    curved = [index for index, term in strict.items() if not term.function.is_constraint]
    equalities = [index for index, term in strict.items() if term.function.is_constraint]
    steps = []
    if curved:
        steps.append(
            f"{whom} agree on the fitted values in {_texts(form, curved)}, as these are strictly convex there."
        )
    if equalities:
        steps.append(f"{whom} satisfy {_texts(form, equalities)}.")
    return tuple(steps)


def _full_rank_step(form: Form) -> str:
    return f"No change of {_variables(form)} leaves all of that as it is: the columns involved are independent."


def unique_by_structure(form: Form) -> Verdict:
    terms = [term for term in form.composite.terms if _has_strict_rows(term)]
    kinds = sorted({"equalities" if term.function.is_constraint else "strictly convex terms" for term in terms})
    reason = f"The {' and the '.join(kinds)} determine {_variables(form)}, so no two solutions differ."
    return Verdict(
        "yes", reason, {"rule": "structure"}, steps=(*_strict_steps(form, "All solutions"), _full_rank_step(form))
    )


def unique_by_lone_norm(form: Form) -> Verdict:
    reason = f"The objective's square is strictly convex, and leaves {_variables(form)} no room to move."
    steps = ("A norm has the same minimisers as its square, so all solutions agree on its argument.",)
    return Verdict(
        "yes", reason, {"rule": "structure"}, steps=(*steps, *_strict_steps(form, "They"), _full_rank_step(form))
    )


def unique_by_faces(form: Form, proof: "Proof", extra: Mapping[str, Any]) -> Verdict:
    faces, position = proof.faces, {term: index for index, term in enumerate(form.composite.terms)}
    steps = list(_strict_steps(form, "All solutions"))
    for term, face in list(faces.faces.items())[:MOST_NAMES]:
        count, origin = np.count_nonzero(face.pinned), form.origins[position[term]]
        if face.hull:
            steps.append(f"The multipliers confine every solution to one flat face of {origin.text}.")
        elif count:
            smooth = isinstance(term.function, Piecewise) and not term.function.is_polyhedral
            state = "binding" if term.function.is_constraint else "in the quadratic zone" if smooth else "at zero"
            steps.append(f"In every solution, {count} of the {term.map.rows} entries in {origin.text} are {state}.")
    if borderline := [*proof.held, *proof.ordered]:
        where = _texts(form, [position[term] for term in borderline])
        steps.append(
            f"Some entries in {where} are borderline, but none can move without pushing another the wrong way."
        )
    held = [{"term": position[term], "rows": rows, "multipliers": v} for term, (rows, v) in proof.held.items()]
    reason = f"The optimality conditions leave {_variables(form)} no room to move, so this is the only solution."
    return Verdict("yes", reason, {"rule": "faces", "held": held, **extra}, steps=(*steps, _full_rank_step(form)))


def not_unique(form: Form, moved: Indices, is_line: bool, witness: Mapping[str, Any]) -> Verdict:
    names, last = _columns(form, moved), int(moved[-1])
    variables = [slot.name for slot in form.slots if np.any((slot.start <= moved) & (moved < slot.span.stop))]
    ridge = "a small ridge penalty, such as " + " + ".join(f"1e-6*sum_squares({name})" for name in variables)
    steps = (
        *_strict_steps(form, "All solutions"),
        f"A change of {names} keeps to every constraint and leaves the objective as it is, to rounding.",
        "The witness is a second solution, and so is every point between the two.",
    )
    if form.goal == "find":
        reason = f"Many points satisfy the constraints: {names} can take other values."
        advice = ""
    elif is_line and len(moved) == 1:
        reason = f"{names} has no effect on the model, so any value of it is optimal."
        advice = f"Drop {names}, or fix it with a constraint."
    elif is_line:
        reason = f"{names} are not identified: their columns are dependent to rounding, and offset each other."
        advice = f"Drop or fix the redundant ones, starting with {form.column_name(last)}, or add {ridge}."
    else:
        reason = f"There is a tie: for one, {names} can take other values with the same objective."
        advice = f"Report the intervals from result.ranges, or break the tie with {ridge}."
    return Verdict("no", reason, witness=witness, steps=steps, advice=advice)


def undecided(why: str) -> Verdict:
    return Verdict("unknown", f"Uniqueness is not decided: {why}.")


def strictly_convex(form: Form) -> Verdict:
    reason = f"Every feasible change of {_variables(form)} moves a strictly convex term."
    steps = (*_strict_steps(form, "Two feasible points with the objective linear between them"), _full_rank_step(form))
    return Verdict("yes", reason, {"rule": "structure"}, steps=steps)


def linear_somewhere(form: Form, moved: Indices | None, witness: Mapping[str, Any]) -> Verdict:
    """`moved` is None where the segment is known to exist from a count."""
    if moved is None:
        reason = (
            "The objective is linear along some segment: there are more unknowns than its curved terms can tell apart."
        )
    else:
        reason = f"The objective is linear along a feasible segment, on which {_columns(form, moved)} can change."
    advice = "The solution can be unique all the same. A ridge penalty on every variable gives strict convexity."
    return Verdict("no", reason, witness=witness, advice=advice)


def strictness_undecided() -> Verdict:
    return Verdict(
        "unknown", "Strict convexity is not proved, and no segment was found on which the objective is linear."
    )
