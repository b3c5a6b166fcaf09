"""A second solution: a step within the inner faces, over which the objective's change is zero to rounding."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...form.form import Form
from ...solvers.arrays import EPS, Array
from ...solvers.functions import Cone, Differentiable, GroupNorm, NuclearNorm, Piecewise, Quadratic
from ...solvers.gauge import TINY
from .directions import LP_WORK, NOISE, Faces, half_line_rows, slacks_of, ways_out

FLAT = 1e-12
"""The share of its terms' magnitudes below which a slope is zero."""
INSIDE = 1e-11
"""How far a second solution may leave a curved cone that the first is in."""
STRAIGHT = 1e-7
"""The greatest angle to a curved face. The objective bends by its square, which is rounding."""
HALVINGS = 20
DISTINCT = 2e-6
"""The relative change of one entry from which two solutions look different in a report."""
FAR_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class Second:
    change: Array
    """From the first solution to the second."""
    is_line: bool
    """Whether it moves no term that has a kink or a boundary, so that all its multiples serve."""


def second_solution(form: Form, faces: Faces) -> Second | None:
    if faces.sample is None or not faces.sample.basis[: form.user_size].any():
        return None
    gauge, user = faces.gauge, slice(form.user_size)
    tight = {
        term: np.flatnonzero((side != 0) & (slack <= gauge.doubt * gauge.pairs[term].u_size))
        for term, (side, slack) in faces.half_lines.items()
    }
    ways = ways_out(faces, tight, form.user_size, min(30 * gauge.error + NOISE, gauge.doubt, STRAIGHT))
    changes = [d * _step(faces, d) for d in ways]
    changes.sort(key=lambda change: -np.max(np.abs(change[user]) / gauge.x_size[user]))
    found = list(islice((change for change in changes if _is_second(form, faces, change)), 1))
    if changes and _relative(gauge.x[user], (found or changes)[0][user]) <= DISTINCT:
        found += [far for far in _far_changes(form, faces) if _is_second(form, faces, far)]
    if not found:
        return None
    change = max(found, key=lambda change: _relative(gauge.x[user], change[user]))
    moved = (term.map.matvec(change) / gauge.pairs[term].u_size for term in faces.faces)
    return Second(change, all(np.abs(move).max(initial=0.0) <= FLAT for move in moved))


def _is_second(form: Form, faces: Faces, change: Array) -> bool:
    is_moved = faces.gauge.clearly_moved(change[: form.user_size]).any()
    return bool(is_moved) and _is_flat(faces, change) and form.holds_strictly(faces.gauge.x + change)


def _relative(x: Array, change: Array) -> float:
    return float(np.max(np.abs(change) / (np.abs(x) + TINY)))


def _far_changes(form: Form, faces: Faces) -> Iterator[Array]:
    """Changes that go nearly to an end of some variable's range, on polyhedral faces."""
    from scipy.optimize import linprog

    chosen, user, units = half_line_rows(faces), slice(form.user_size), faces.gauge.x_size
    is_polyhedral = all(isinstance(term.function, Piecewise) for term in faces.faces)
    if not (is_polyhedral and chosen and (found := faces.kernel()) and found.is_complete):
        return
    basis = faces.orthonormal(found.basis)
    rates, sizes = faces.half_line_rates(chosen, basis)
    if LP_WORK * rates.size > faces.work:
        return
    # In steps of DISTINCT, so that the linear program's tolerance is far below the distances that matter.
    slacks, costs = slacks_of(faces, chosen) / sizes / DISTINCT, basis[user] / units[user, None]
    for column in np.argsort(-np.linalg.norm(costs, axis=1))[:FAR_COLUMNS]:
        for cost in (costs[column], -costs[column]):
            answer = linprog(cost, -rates, slacks, bounds=(-1e3, 1e3))
            if answer.status == 0 and np.all(rates @ answer.x + slacks >= -1e-9):
                yield 0.99 * DISTINCT * (basis @ answer.x)


def _step(faces: Faces, d: Array) -> float:
    """Half the way to the first breakpoint, and no more than the variables' size."""
    gauge, step = faces.gauge, 2.0
    for term, (side, slack) in faces.half_lines.items():
        rate = side * term.map.matvec(d)
        blocks = (rate < 0) & (slack > gauge.doubt * gauge.pairs[term].u_size)
        step = min(step, float(np.min(slack[blocks] / -rate[blocks], initial=np.inf)))
    for _ in range(HALVINGS):
        if _is_near_faces(faces, step * d):
            break
        step /= 2
    return step / 2


def _is_near_faces(faces: Faces, change: Array) -> bool:
    """Whether the curved terms stay on their faces, by a test too loose to be misled by the faces' error."""
    allowed = faces.gauge.doubt / 2
    for term in faces.faces:
        function, pair = term.function, faces.gauge.pairs[term]
        if isinstance(function, Piecewise):
            continue
        u = pair.u + term.map.matvec(change)
        if isinstance(function, Cone) and function.excess(u, pair.u_size) > allowed:
            return False
        if function.gap(u, pair.z, function.value(u)) > allowed * float(np.mean(pair.u_size * pair.z_size)):
            return False
    return True


def _is_flat(faces: Faces, change: Array) -> bool:
    problem, size = faces.problem, np.abs(change)
    rise, noise = float(problem.cost @ change), FLAT * float(np.abs(problem.cost) @ size)
    for term, pair in faces.gauge.pairs.items():
        function, move = term.function, term.map.matvec(change)
        u = pair.u + move
        if (
            function.has_boundary
            and function.excess(u, pair.u_size) > 2 * function.excess(pair.u, pair.u_size) + INSIDE
        ):
            return False
        if isinstance(function, GroupNorm | NuclearNorm):
            before, after = function.value(pair.u), function.value(u)
            rise, noise = rise + after - before, noise + 200 * EPS * (before + after)
        elif isinstance(function, Piecewise | Differentiable):
            slopes = function.slopes(pair.u + move / 2) if isinstance(function, Piecewise) else pair.z
            if not slopes[move != 0].any():
                continue
            moving = np.abs(move) > FLAT * (magnitudes := term.map.abs_matvec(size))
            if isinstance(function, Quadratic):
                # Where the form vanishes, its gradient is all rounding error.
                noise += float(function.dual_noise(pair.u, 200 * EPS * np.abs(pair.u)) @ np.abs(move))
            rise += float(slopes[moving] @ move[moving])
            noise += FLAT * float(np.abs(slopes[moving]) @ magnitudes[moving])
    return abs(rise) <= noise
