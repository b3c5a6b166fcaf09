"""Proofs of existence that need no multipliers, and so settle models whose dual has no interior.

Either some constraints alone keep the variables in a bounded set (Weierstrass), or a point brings every term to zero.
"""

from collections.abc import Iterator

import numpy as np

from ...form.form import Form
from ...solvers.composite import Composite
from ...solvers.control import Control
from ...solvers.functions import Piecewise, SecondOrder
from ...verifier.existence.attained import only_terms
from ...verifier.existence.lifting import zero_set
from ...verifier.existence.points import is_inside
from .attainment import Recession
from .conic import Probe, homogenised, points_of
from .findings import Evidence

MOST_BALLS = 8


def confinement(form: Form, domain: Composite, control: Control) -> Evidence | None:
    for chosen in _subsets(domain, form.user_size):
        found = Recession(only_terms(domain, chosen), control).no_descent() if chosen and not control.expired else None
        if found and found[1].confines(form.user_size):
            return {"rule": "confined", "terms": chosen, "rays": found[0]}
    return None


def lowest_point(problem: Composite, control: Control) -> Evidence | None:
    if (zeros := zero_set(problem)) is None or (probe := Probe.of(homogenised(zeros), control)) is None:
        return None
    return next(({"rule": "lowest", "at": x} for x in points_of(probe) if is_inside(zeros, x)), None)


def _subsets(domain: Composite, user_size: int) -> Iterator[list[int]]:
    """The linear constraints; then each second-order cone with those on its own variables."""
    columns = [set(np.unique(term.map.sparse.indices).tolist()) for term in domain.terms]
    linear = [index for index, term in enumerate(domain.terms) if isinstance(term.function, Piecewise)]
    balls = [index for index, term in enumerate(domain.terms) if isinstance(term.function, SecondOrder)]
    yield linear
    for ball in balls[::-1][:MOST_BALLS]:
        own = columns[ball].union(range(user_size))
        yield [ball, *(index for index in linear if columns[index] <= own)]
