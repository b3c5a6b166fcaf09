"""Searches in systems with curved cones, and the sharpening of what an interior method finds into exact faces.

One auxiliary problem serves them all. For a cone {d : Md ∈ K} with centre e, minimise t ≥ -1 subject to Md + te ∈ K and
e'(Md + te) = 1. Both it and its dual have interior points. If t < 0, d is inside the cone; if t > 0, the multipliers
are inside the polar cone; if t = 0, each lies in the relative interior of its own face.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ...backends.auction import GENERAL_BACKEND
from ...dispatch import Attempt, solve_form
from ...form.form import Form
from ...solvers.arrays import Array, dense
from ...solvers.composite import Composite, Dual, Outcome, Term
from ...solvers.control import Control
from ...solvers.curvature import is_equality
from ...solvers.functions import Cone, Piecewise
from ...solvers.functions.cone_geometry import centre, polar_map, tangent
from ...solvers.maps import LinearMap
from ...verifier.existence.faces import face, is_contradictory_on_face
from ...verifier.existence.lifting import System, size_of
from ...verifier.existence.linear import without_noise
from ...verifier.existence.points import MOST_DELICATE, offsets, polar_point, proves_infeasible, split
from .polyhedral import Balanced

MOST_PROBED_ENTRIES = 20_000
MOST_PROBED_CONE = 2_000
MOST_SHARPENED_ENTRIES = 100_000
MOST_REDUCED_ROWS = 1_000
NEWTON_STEPS = 12
AUXILIARY_TOLERANCE = 1e-9
NOISE_SHARES = (1e-3, 1e-5, 1e-7, 1e-9)


def is_small(problem: Composite) -> bool:
    """Whether facial reduction takes it."""
    return problem.size <= MOST_DELICATE and sum(term.map.rows for term in problem.terms) <= MOST_REDUCED_ROWS


def solve_auxiliary(problem: Composite, control: Control, interior: bool = False) -> Attempt:
    """With `interior`, the point is left in the middle of the optimal face."""
    quiet = Control(min(control.tol, AUXILIARY_TOLERANCE), control.deadline)
    return solve_form(Form.of(problem), quiet, GENERAL_BACKEND if interior else None, polish=not interior)


def homogenised(problem: Composite) -> Composite:
    """{(x, s) : Ax + bs ∈ K, s ≥ 0}."""
    size, terms = problem.size + 1, []
    for term, offset in zip(problem.terms, split(problem, offsets(problem)), strict=True):
        matrix = sp.hstack([term.map.sparse, sp.csr_array(offset[:, None])], format="csr")
        terms.append(Term(term.function, LinearMap.of(matrix)))
    return Composite(
        size, (*terms, Term(Piecewise.nonnegative(1), LinearMap.identity(1, size, size - 1))), np.zeros(size)
    )


@dataclass(frozen=True, eq=False)
class Probe:
    rows: Balanced
    depth: float
    """-t."""
    direction: Array
    z: Dual

    @staticmethod
    def of(cone: Composite, control: Control) -> "Probe | None":
        """None past the work limit, or if the cone is a subspace."""
        functions = [term.function for term in cone.terms]
        too_large = size_of(cone) > MOST_PROBED_ENTRIES or any(g.size > MOST_PROBED_CONE for g in functions)
        if control.expired or too_large or all(map(is_equality, functions)):
            return None
        rows = Balanced.of(cone)
        middle = np.concatenate([np.zeros(g.size) if is_equality(g) else centre(g) for g in functions])
        matrix = sp.hstack([sp.csr_array(rows.matrix), sp.csr_array(middle[:, None])], format="csr")
        parts = split(cone, np.arange(len(middle)))
        terms = [Term(g, LinearMap.of(matrix[part])) for g, part in zip(functions, parts, strict=True)]
        terms.append(Term(Piecewise.zero(1), LinearMap.of((middle @ matrix)[None, :]), -float(middle @ middle)))
        floor = Term(Piecewise.nonnegative(1), LinearMap.identity(1, cone.size + 1, cone.size), 1.0)
        problem = Composite(cone.size + 1, (*terms, floor), np.append(np.zeros(cone.size), 1.0))
        attempt = solve_auxiliary(problem, control, interior=True)
        x, z = attempt.solution.x, np.concatenate(attempt.solution.z[:-1])
        if attempt.accuracy is None or not np.isfinite(x.sum() + z.sum()):
            return None
        return Probe(rows, -x[-1], x[:-1] * rows.column_units, split(cone, (z[:-1] + z[-1] * middle) * rows.row_units))

    def directions(self) -> Iterator[Array]:
        """Candidates for an exact direction in the cone, the simplest first."""
        if self.depth > -NOISE_SHARES[1]:
            yield from sharpened(self.rows, self.direction)

    def multipliers(self) -> Iterator[Dual]:
        """Candidates for exact multipliers with A'z = 0."""
        cone = self.rows.problem
        height = len(self.rows.row_units)
        if self.depth > NOISE_SHARES[1] or height * (height + cone.size) > MOST_SHARPENED_ENTRIES:
            return
        # In the variables w with z = polar_map @ w, the multipliers form a cone of the same kind.
        polar = sp.block_diag([polar_map(term.function) for term in cone.terms], format="csr")
        terms, first = [Term(Piecewise.zero(cone.size), LinearMap.of(dense(self.rows.matrix.T @ polar)))], 0
        for term in cone.terms:
            if not is_equality(term.function):
                terms.append(Term(term.function, LinearMap.identity(term.map.rows, height, first)))
            first += term.map.rows
        rows = Balanced.of(system := Composite(height, tuple(terms), np.zeros(height)))
        unscaled = np.vstack([term.map.dense() for term in system.terms])
        rows = replace(rows, matrix=unscaled, row_units=np.ones(len(unscaled)), column_units=np.ones(height))
        start = np.concatenate([polar_point(term.function, z) for term, z in zip(cone.terms, self.z, strict=True)])
        for point in sharpened(rows, start / self.rows.row_units):
            yield split(cone, polar @ point * self.rows.row_units)


def sharpened(rows: Balanced, direction: Array) -> Iterator[Array]:
    """The direction moved onto the faces that it nearly lies on, for ever stricter notions of nearly."""
    start = direction / rows.column_units
    if not start.any():
        return
    if np.prod(rows.matrix.shape) <= MOST_SHARPENED_ENTRIES:
        for share in NOISE_SHARES:
            if (found := _on_faces(rows, start / np.abs(start).max(), share)).any():
                yield found * rows.column_units
    yield without_noise(start) * rows.column_units


def _on_faces(rows: Balanced, d: Array, share: float) -> Array:
    """Newton's method on the equations that hold to within this share of the largest entry."""
    matrix, cone = dense(rows.matrix), rows.problem
    noise = share * np.abs(matrix).max(axis=1, initial=0.0)
    d = without_noise(d, share)
    still = (np.abs(matrix @ d) <= noise) | ~(rows.signed | rows.curved)
    numbers = split(cone, np.arange(len(matrix)))
    for _ in range(NEWTON_STEPS):
        equations, changes = [matrix[still]], matrix @ d * ~still
        for term, part in zip(cone.terms, numbers, strict=True):
            if isinstance(term.function, Cone) and changes[part].any():
                normals = (rows for _, rows in tangent(term.function, changes[part], noise[part]) if rows.ndim == 2)
                equations += [dense(normal @ (matrix[part] * ~still[part, None])) for normal in normals]
        system, moving = np.vstack(equations), d != 0
        step = np.linalg.lstsq(system[:, moving], system @ d, rcond=1e-10)[0]
        d[moving] -= step
        d = without_noise(d, 1e-12) * (np.abs(d).max() > share)
        if np.abs(step).max(initial=0.0) <= 1e-15:
            break
    return d


def points_of(probe: Probe) -> Iterator[Array]:
    """Candidates for a point of the system that was homogenised."""
    return (direction[:-1] / direction[-1] for direction in probe.directions() if direction[-1] > 0)


def _narrowed(problem: Composite, z: Dual) -> Composite | None:
    cuts = any(part.any() for term, part in zip(problem.terms, z, strict=True) if not is_equality(term.function))
    return face(problem, z) if cuts else None


def first_face(problem: Composite, candidates: Iterable[Dual]) -> tuple[Dual, Composite] | None:
    """The first multipliers that confine the feasible set to a smaller face, and the problem on that face."""
    return next(((z, narrowed) for z in candidates if (narrowed := _narrowed(problem, z))), None)


def multipliers_of(probe: Probe | None) -> list[Dual]:
    """Candidates for exact multipliers of the system that was homogenised."""
    return [z[:-1] for z in probe.multipliers()] if probe else []


def refutation(domain: System, probe: Probe | None, control: Control) -> list[Dual] | None:
    """Multipliers that contradict the system, or else some that expose a face and others that contradict it there."""
    problem, candidates = domain.composite, multipliers_of(probe)
    if direct := next((z for z in candidates if proves_infeasible(domain, z)), None):
        return [direct]
    if (step := first_face(problem, candidates)) is None:
        return None
    cut, narrowed = step
    return next(([cut, z] for z in _conflicts(narrowed, control) if is_contradictory_on_face(problem, cut, z)), None)


def _conflicts(problem: Composite, control: Control) -> Iterator[Dual]:
    yield from multipliers_of(Probe.of(homogenised(problem), control))
    # Where equalities alone fix the probe's variables, its multipliers need not show the contradiction.
    if (solution := solve_auxiliary(problem, control).solution).outcome is Outcome.INFEASIBLE:
        row_units = Balanced.of(problem).row_units
        yield split(problem, without_noise(np.concatenate(solution.z) / row_units, 1e-12) * row_units)
