"""Proofs by facial reduction (Borwein and Wolkowicz, 1981), for failures that no straight line shows.

Multipliers that add the constraints up to 0 ≥ 0 confine every feasible point to a face of the cones, where they may
contradict each other. Dually, going far out along a ray opens each cone into its tangent cone. If some point lies
inside the curved cones that keeps the infimum, and a second ray then traces a curve.

Each reduction takes the square root of the rounding error, so a proof may use only one before its last step.
"""

from collections.abc import Sequence

import numpy as np

from ...solvers.arrays import Array, dense
from ...solvers.composite import Composite, Dual, Term
from ...solvers.curvature import is_equality
from ...solvers.functions import Cone, Piecewise, Quadratic
from ...solvers.functions.cone_geometry import Part, polar_map, tangent
from ...solvers.maps import LinearMap
from .lifting import Lifting, System, argument_of, linear_function
from .points import EXACT, GREY, is_feasible, offsets, polar_point, problem_units, proves_infeasible, shortfall
from .rays import Ray, as_matrix, is_near_edge

PLAIN = 1e-2
"""The share of the data's size that a contradiction on a face must reach."""
MOST_DIRECTIONS = 2


def face(problem: Composite, z: Dual) -> Composite | None:
    """The same problem, with each cone cut down to the face on which z'u = 0. It may have more variables."""
    gain = shortfall(problem, z, EXACT)
    if gain is None or abs(gain) > EXACT:
        return None
    sizes = np.abs(np.concatenate(z)) / problem_units(problem)[0]
    if np.any((sizes > 0) & (sizes < GREY * sizes.max())):
        return None
    lifting = Lifting(problem.size)
    for term, part in zip(problem.terms, z, strict=True):
        cone, u = term.function, argument_of(term)
        if is_equality(cone) or not part.any():
            lifting.require(cone, u)
        elif isinstance(cone, Cone):
            point = polar_point(cone, part)
            if is_near_edge(cone, point, EXACT * np.abs(point)):
                return None
            inverse = np.linalg.inv(dense(polar_map(cone))).astype(float)
            # The face is the polar of the tangent cone that the polar cone has at z.
            for inner, rows in tangent(cone, point, EXACT * np.abs(point)):
                weights = lifting.variable(inner.size)
                lifting.require(inner, weights)
                u = u - weights.transformed(_generators((inner, rows), inverse))
            lifting.require(Piecewise.zero(cone.size), u)
        else:
            tight, loose = np.flatnonzero(part), np.flatnonzero(part == 0)
            lifting.require(Piecewise.zero(len(tight)), u.take(tight))
            if len(loose):
                lifting.require(Piecewise.nonnegative(len(loose)), u.take(loose))
    return lifting.system(linear_function(problem.cost) + problem.constant).composite


def _generators(part: Part, inverse: Array) -> Array:
    inner, rows = part
    return dense(as_matrix(rows, len(inverse)) @ inverse).T @ dense(polar_map(inner))


def is_contradictory_on_face(problem: Composite, cut: Dual, conflict: Dual) -> bool:
    """Whether `conflict` refutes the problem on the face that `cut` exposes, by more than that face's error."""
    if (narrowed := face(problem, cut)) is None or not proves_infeasible(System.unmarked(narrowed), conflict):
        return False
    row_units, data, z = problem_units(narrowed)[0], offsets(narrowed), np.concatenate(conflict)
    return bool(data @ z > PLAIN * np.abs(data * row_units).max() * np.abs(z / row_units).max())


def moves_a_quadratic(problem: Composite, directions: Sequence[Array]) -> bool:
    """Its kernel is known only to the root of its rounding, and a curve would make the least slope there look steep."""
    maps = [term.map for term in problem.terms if isinstance(term.function, Quadratic)]
    return any(linear.matvec(direction[: problem.size]).any() for linear in maps for direction in directions)


def far_limit(problem: Composite, directions: Sequence[Array]) -> Composite | None:
    """The problem that is left after going far out along each direction in turn."""
    if len(directions) > MOST_DIRECTIONS:
        return None
    for direction in directions:
        ray = Ray.of(problem, direction)
        if ray is None or ray.is_unbounded or (limit := ray.limit()) is None:
            return None
        problem = limit
    return problem


def is_clearly_steep(problem: Composite, direction: Array) -> bool:
    cost = problem.cost
    return Ray.of(problem, direction) is not None and cost @ direction < -GREY * (np.abs(cost) @ np.abs(direction))


def level_set(problem: Composite, limit: Composite, x: Array) -> Composite | None:
    """The points of a conic problem that do as well as x does in its limit. The infimum is no higher than that."""
    if not is_feasible(System.unmarked(limit), x, EXACT, floors=False):
        return None
    value = float(problem.cost @ x)
    level = value if abs(value) > EXACT * (np.abs(problem.cost) @ np.abs(x)) else 0.0
    ceiling = Term(Piecewise.nonnegative(1), LinearMap.of(-problem.cost[None, :]), level)
    return Composite(problem.size, (*problem.terms, ceiling), np.zeros(problem.size))
