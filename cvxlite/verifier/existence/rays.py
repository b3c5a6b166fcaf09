"""What becomes of a problem along a ray: whether the objective falls, and the problem that is left in the limit."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ...form.form import Form
from ...solvers.arrays import Array, Indices, Matrix, dense, spread
from ...solvers.composite import Composite, Term
from ...solvers.functions import Cone, LogSumExp, Quadratic, asymptotes
from ...solvers.functions.cone_geometry import Part, polar_map, tangent
from ...solvers.maps import LinearMap
from .lifting import domain_of
from .points import DECISIVE, EXACT, GREY, LAST_BITS, VISIBLE, problem_units, touches_edge

LARGEST_EXPONENT = 200


def _change(term: Term, direction: Array, error: Array) -> tuple[Array, Array]:
    change, noise = term.map.matvec(direction), term.map.abs_matvec(error)
    return np.where(np.abs(change) > noise, change, 0.0), noise


def _blur(problem: Composite, direction: Array, tol: float) -> Array:
    """How much of each entry of a direction could be error. A fall must be more than that."""
    for term in domain_of(problem).composite.terms:
        cone = term.function
        if isinstance(cone, Cone) and touches_edge(
            cone, polar_map(cone) @ _change(term, direction, tol * np.abs(direction))[0]
        ):
            units = problem_units(problem)[1]
            return GREY * np.abs(direction / units).max() * units * (direction != 0)
    if any(isinstance(term.function, Quadratic) and term.map.matvec(direction).any() for term in problem.terms):
        # The matrix may be X'X, whose kernel is known only to the root of its rounding.
        return VISIBLE * np.abs(direction)
    return DECISIVE * tol * np.abs(direction)


@dataclass(frozen=True, eq=False)
class Ray:
    """A direction along which the objective never rises, from any feasible point."""

    problem: Composite
    direction: Array
    changes: list[tuple[Array, Array]]
    falling: dict[int, Indices]
    """By term, the strictly convex rows that move."""
    is_steep: bool
    is_bottomless: bool

    @staticmethod
    def of(problem: Composite, direction: Array, tol: float = EXACT) -> "Ray | None":
        if not direction.any() or not np.isfinite(direction).all():
            return None
        if abs(exponent := int(np.frexp(np.abs(direction).max())[1])) > LARGEST_EXPONENT:
            # Squares would overflow or vanish, and a norm would then seem to have no slope.
            direction = np.ldexp(direction, -exponent)
        error, blur = tol * np.abs(direction), _blur(problem, direction, tol)
        changes = [_change(term, direction, error) for term in problem.terms]
        slope, pull = float(problem.cost @ direction), np.abs(problem.cost)
        falling, is_bottomless = {}, False
        for index, (term, (change, noise)) in enumerate(zip(problem.terms, changes, strict=True)):
            if not change.any():
                continue
            if (trend := asymptotes.trend(term.function, change, noise)) is None:
                return None
            if np.any(trend.gradient):
                slope += float(np.sum(trend.gradient * change))
                pull = pull + term.map.abs_rmatvec(np.abs(spread(trend.gradient, len(change))))
            if len(trend.falling):
                clear = asymptotes.trend(term.function, *_change(term, direction, blur))
                if clear and len(clear.falling):
                    falling[index], is_bottomless = trend.falling, is_bottomless or clear.bottomless
        is_steep = slope < -(pull @ blur)
        if not is_steep and tol > LAST_BITS and slope < -EXACT * (pull @ np.abs(direction)):
            exact = Ray.of(problem, direction, LAST_BITS)
            return exact if exact and exact.is_steep else None
        if not is_steep and abs(slope) > pull @ error:
            return None
        return Ray(problem, direction, changes, falling, bool(is_steep), is_bottomless)

    @property
    def is_unbounded(self) -> bool:
        return self.is_steep or self.is_bottomless

    @property
    def falls(self) -> bool:
        """Whether the objective falls strictly from every point, so that no point is a minimiser."""
        return self.is_steep or bool(self.falling)

    @property
    def moves_a_curved_cone(self) -> bool:
        pairs = zip(self.problem.terms, self.changes, strict=True)
        return any(isinstance(term.function, Cone) and change.any() for term, (change, _) in pairs)

    def limit(self) -> Composite | None:
        """The problem far out along a ray that is not unbounded.

        It has the same infimum, provided that no curved cone moves or that some point lies inside them all.
        """
        problem, terms = self.problem, []
        cost, size, constant = problem.cost.copy(), np.abs(problem.cost), problem.constant
        for term, (change, noise) in zip(problem.terms, self.changes, strict=True):
            if not change.any():
                terms.append(term)
                continue
            if isinstance(term.function, Cone) and is_near_edge(term.function, change, noise):
                return None
            if (limit := asymptotes.limit(term.function, change, noise)) is None:
                return None
            for part in limit.parts:
                if (narrowed := term_of(term, part)) is None:
                    return None
                terms.append(narrowed)
            linear = np.array(spread(limit.linear, term.map.rows))
            cost += term.map.rmatvec(linear)
            size += term.map.abs_rmatvec(np.abs(linear))
            constant += limit.constant + float(np.sum(linear * term.offset))
        return Composite(problem.size, tuple(terms), np.where(np.abs(cost) > EXACT * size, cost, 0.0), constant)

    def observations(self, form: Form) -> list[int]:
        """The falling rows, numbered as in the user's data."""
        found = [np.empty(0, dtype=np.intp)]
        for index, rows in self.falling.items():
            g, original = form.composite.terms[index].function, form.origins[index].rows
            width = g.width if isinstance(g, LogSumExp) else 1
            if original is None:
                found.append(rows // width)
            else:
                found.append(original[rows] // width if len(original) == g.size else original[rows // width])
        return np.unique(np.concatenate(found)).tolist()


def is_near_edge(cone: Cone, v: Array, noise: Array) -> bool:
    """Whether v is too far from an edge of the cone to lie on it, and too near to be surely off it."""
    sharp, blurred = (
        sum(part.size for part, _ in tangent(cone, v, error)) for error in (noise, noise + GREY * np.abs(v))
    )
    return sharp != blurred


def clean_product(left: Matrix, right: Matrix) -> Array | None:
    """left @ right with its cancellations made exact, or None if one of them is in doubt."""
    product, size = dense(left @ right), dense(abs(left) @ abs(right))
    product = np.where(np.abs(product) > EXACT * size, product, 0.0)
    return None if np.any((product != 0) & (np.abs(product) < GREY * size)) else product


def as_matrix(rows: Indices | Matrix, size: int) -> Matrix:
    return sp.eye_array(size, format="csr")[rows] if rows.ndim == 1 else rows


def term_of(term: Term, part: Part) -> Term | None:
    function, rows = part
    offset = spread(term.offset, term.map.rows)
    if rows.ndim == 1:
        return Term(function, term.map.take(rows), offset[rows])
    both = clean_product(rows, np.column_stack([term.map.dense(), offset]))
    return None if both is None else Term(function, LinearMap.of(both[:, :-1].copy()), both[:, -1].copy())
