"""What the search for a solution can find, and the words for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ...certificate import Verdict
from ...errors import in_words
from ...form.form import Form
from ...solvers.arrays import Array, absolute_sum
from ...verifier.existence.lifting import with_intercept

Evidence = dict[str, Any]
MOST_NAMED = 8


@dataclass(frozen=True, eq=False)
class Existence:
    verdict: Verdict
    status: Literal["optimal", "infeasible", "unbounded", "not_attained"] | None = None
    """None if undecided. `optimal` says that a solution exists, at least to the tolerance, not that `x` is one."""
    x: Array | None = None
    """A feasible point. Under `not_attained` the limits, with NaN where an entry has no finite one."""
    objective: float | None = None
    """Under `not_attained`, the composite's infimum."""
    is_suspect: bool = False
    """Whether the solver's point may be no solution although it passes the judge."""


_GROUNDS = {
    "structure": (
        "every term has a lowest value and reaches it",
        "Each term is bounded below, and either is piecewise linear-quadratic or grows with its own argument.",
        "Such a sum reaches its lowest value on a closed feasible set, whatever the rank of the data.",
    ),
    "piecewise": (
        "the model is piecewise linear-quadratic and its objective is bounded",
        "The multipliers balance the objective's slope, which bounds it on the feasible set.",
        "A bounded piecewise linear-quadratic objective reaches its bound (Frank and Wolfe).",
    ),
    "interior": (
        "no direction improves the objective forever",
        "There are multipliers that balance the objective's slope with room to spare, rounding included.",
        "So along any ray the objective gets worse in the end, or stays level.",
    ),
    "kernel": (
        "no direction improves the objective forever",
        "The penalty holds every fitted value that the kernel's coefficients can make.",
        "Along any ray in the other variables the objective gets worse in the end, or stays level.",
    ),
    "no_descent": (
        "no direction improves the objective forever",
        "A search over all directions found none along which the objective keeps improving.",
        "The multipliers of that search prove that there is none.",
    ),
    "confined": (
        "the constraints keep every variable in a bounded set",
        "Some of the constraints alone leave no ray along which a variable can move.",
        "On a closed and bounded set a convex objective reaches its lowest value (Weierstrass).",
    ),
    "lowest": (
        "a feasible point brings every term to zero",
        "No term can be negative.",
        "At a point well inside the curved constraints, each is zero.",
    ),
    "face": (
        "the constraints leave only an edge of a cone, and on it no direction improves the objective forever",
        "A weighted sum of the constraints shows that every feasible point lies on that edge.",
        "Restricted to it, the model has multipliers that rule out endless improvement.",
    ),
    "reached": (
        "the best value is reached at a point well inside the curved constraints that can go slack",
        "With those constraints relaxed, the model has a solution.",
        "That solution satisfies them with room to spare, so it solves the model itself.",
    ),
}


def attained(form: Form, evidence: Evidence, point: Array, x: Array) -> Existence:
    """`point` is the feasible point that the proof uses. The origin goes without saying."""
    evidence = {**evidence, "point": point} if absolute_sum(point) else evidence
    if form.goal == "find":
        return Existence(Verdict("yes", "A point that satisfies every constraint was found.", evidence), "optimal", x)
    reason, *steps = _GROUNDS[evidence["rule"]]
    verdict = Verdict("yes", f"{reason[0].upper()}{reason[1:]}.", evidence, steps=("The model is feasible.", *steps))
    return Existence(verdict, "optimal", x)


def undecided(reason: str, point: Array | None = None) -> Existence:
    evidence = {} if point is None else {"point": point}
    advice = "Bounds on the variables, or a small ridge penalty, guarantee a solution." if evidence else ""
    return Existence(Verdict("unknown", reason, evidence, advice=advice), None, point)


def provisional(x: Array) -> Existence:
    reason = "A solution exists to the tolerance, but no proof was found that holds to rounding."
    return Existence(Verdict("unknown", reason), "optimal", x)


def listed(words: Sequence[object]) -> str:
    return in_words(words, MOST_NAMED)


def names(form: Form, moved: Array) -> list[str]:
    return [form.column_name(int(column)) for column in np.flatnonzero(with_intercept(form, moved))]


def heading(form: Form, direction: Array) -> str:
    """As in "b[0] → +∞ and b[2] → -∞"."""
    direction = form.centring.backward(direction) if form.centring else direction
    columns = np.flatnonzero(direction[: form.user_size])
    words = [f"{form.column_name(int(j))} → {'+' if direction[j] > 0 else '-'}∞" for j in columns[:MOST_NAMED]]
    return listed(words + [""] * (len(columns) - len(words)))


def ray_witness(form: Form, point: Array, direction: Array) -> Evidence:
    witness = {"point": form.point(point), "direction": form.point(direction)}
    if form.user_size < form.composite.size:
        witness["auxiliary"] = {"point": point[form.user_size :], "direction": direction[form.user_size :]}
    return witness
