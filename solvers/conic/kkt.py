"""The Newton equations of one iteration:

    P Δx + A'Δz = f        A Δx + Δs = g        Δs + H Δz = -c

The matrix [P, A'; A, -H] is regularised and factored, with bounds and condensed cones eliminated first.
Refinement then works on the equations as they stand, so the regularisation does not bias the step.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..sparse_ldl import Factor, analyse
from . import pivoted, pivots
from .bounds import Bounds
from .cones import Scaling, SemidefiniteCones
from .products import largest
from .schur import SchurComplement
from .standard import Conic, entries_of

MOST_REFINEMENTS = 10

Scalings = list[tuple[Scaling, slice]]


class Method(NamedTuple):
    """How to regularise and factor."""

    fragile: float
    """Added to the pivots that `pivots.fragile` marks."""
    other: float
    relative: float
    """The share of its own terms that is added to every pivot."""
    dense: bool = False


class Step(NamedTuple):
    x: Array
    s: Array
    z: Array

    def plus(self, other: "Step", times: float) -> "Step":
        return Step(self.x + times * other.x, self.s + times * other.s, self.z + times * other.z)


class Solved(NamedTuple):
    step: Step
    error: float
    """The largest error in the first two equations, as a multiple of its tolerance."""
    refinements: int


class Kkt:
    """What stays the same from one iteration to the next."""

    def __init__(self, problem: Conic) -> None:
        self.problem, self.size, self.kept = problem, len(problem.q), problem.kept_rows
        self.condensed_matrix = problem.A[self.kept :] if self.kept < len(problem.b) else None
        self.bounds = Bounds(problem)
        (left, right, curvatures), coupling = entries_of(problem.P), entries_of(problem.A, self.bounds.general)
        upper, order = left <= right, self.size + len(self.bounds.general)
        rows = [np.arange(order), left[upper], coupling.rows + self.size]
        columns = [np.arange(order), right[upper], coupling.columns]
        signs, pivoting = [np.ones(self.size), -np.ones(order - self.size)], order
        self.data = np.concatenate([curvatures[upper], coupling.values])
        self.complements = []
        for cones, span in problem.batches[problem.linear_batches :]:
            if isinstance(cones, SemidefiniteCones):
                self.complements.append(SchurComplement(cones, problem.A[span]))
                continue
            pattern, first = cones.pattern(), self.size + span.start - self.bounds.count
            for coordinates, local in ((rows, pattern.rows), (columns, pattern.columns)):
                coordinates.append(local + np.where(local < cones.size, first, order - cones.size))
            signs.append(pattern.extra_signs)
            order += len(pattern.extra_signs)
        self.signs, turns = np.concatenate(signs), pivots.levels(problem, self.bounds, coupling, order)
        self.can_be_dense = pivoted.is_affordable(order, self.size, len(problem.b) - self.kept)
        self.coordinates = (rows, columns) if self.can_be_dense else ([], [])
        all_rows = np.concatenate([*rows, *(complement.rows for complement in self.complements)])
        all_columns = np.concatenate([*columns, *(complement.columns for complement in self.complements)])
        self.analysis = analyse(order, all_rows, all_columns, turns)
        self.fragile = pivots.fragile(self.size, coupling, turns, self.analysis.order)[:pivoting]
        self.regularised = turns[:pivoting] != pivots.BOUND

    def scalings(self, s: Array, z: Array) -> Scalings:
        return [(cones.scaling(s[rows], z[rows]), rows) for cones, rows in self.problem.batches]

    def factor(self, scalings: Scalings, method: Method, balance: float, precise: bool, deadline: float) -> "Newton":
        """`balance` is the size of z over that of x, which gives the regularisation its units."""
        diagonal = np.where(self.fragile, method.fragile, method.other * self.regularised)
        diagonal[: self.size] *= balance
        diagonal[self.size :] /= -balance
        first, split = self.problem.linear_batches, len(scalings) - len(self.complements)
        ratios = -np.concatenate([np.zeros(0), *(scaling.entries() for scaling, _ in scalings[:first])])
        weights = self.bounds.add_diagonal(ratios, diagonal)
        values = [diagonal, self.data, *(scaling.entries() for scaling, _ in scalings[first:split])]
        condensed = [(each, scaling) for each, (scaling, _) in zip(self.complements, scalings[split:], strict=True)]
        factor: Factor | pivoted.PivotedFactor
        if method.dense:
            rows, columns = map(np.concatenate, self.coordinates)
            roots = [complement.root(scaling) for complement, scaling in condensed]
            factor = pivoted.PivotedFactor(len(self.signs), rows, columns, np.concatenate(values), roots)
        else:
            values += [complement.entries(scaling, precise) for complement, scaling in condensed]
            factor = self.analysis.factor(np.concatenate(values), self.signs, deadline, method.relative)
        return Newton(self, scalings, factor, precise, ratios, weights)


@dataclass(frozen=True, eq=False)
class Newton:
    kkt: Kkt
    scalings: Scalings
    factor: Factor | pivoted.PivotedFactor
    precise: bool
    ratios: Array
    """H on the linear rows."""
    weights: Array
    """1 / H on the bounds."""

    def _apply(self, scaling: Scaling, v: Array) -> Array:
        return scaling.apply(v) if self.precise else scaling.quick_apply(v)

    def condense(self, g: Array) -> Array:
        """H⁻¹g on the condensed rows, which `solve` needs. It is costly, and one g serves several solves."""
        if self.kkt.condensed_matrix is None:
            return g[:0]
        parts = [self._apply(scaling, g[rows]) for scaling, rows in self.scalings if rows.start >= self.kkt.kept]
        return np.concatenate(parts)

    def solve(
        self, f: Array, g: Array, c: Array, condensed_g: Array, tolerances: tuple[float, float], refine: bool = True
    ) -> Solved:
        """Without `refine`, the step is not even checked."""
        step = self._approximate(f, g, c, condensed_g)
        if not refine:
            return Solved(step, 0.0, 0)
        residual = self._residual(step, f, g, tolerances)
        if (error := largest(residual)) <= 1:
            return Solved(step, error, 0)
        step, residual, count = self._refined(step, residual, tolerances)
        error = largest(self._residual(step, f, g, tolerances) if count > 1 else residual)
        return Solved(step, error if error < np.inf else np.inf, count)

    def _refined(self, step: Step, residual: Array, tolerances: tuple[float, float]) -> tuple[Step, Array, int]:
        """By generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983)."""
        size, kept, zeros = self.kkt.size, self.kkt.kept, np.zeros(len(step.s))
        earlier: list[tuple[Step, Array]] = []
        squares = [residual @ residual]
        while largest(residual) > 1 and len(earlier) < MOST_REFINEMENTS:
            if len(squares) > 2 and squares[-1] > squares[-3] / 4:
                break
            excess = zeros.copy()
            excess[:kept] = residual[size:] * tolerances[1]
            change = self._approximate(residual[:size] * tolerances[0], excess, zeros, zeros[kept:])
            image = self._residual(change, np.zeros(size), zeros, tolerances)
            for old_change, old_image in earlier:
                overlap = float(image @ old_image / (old_image @ old_image))
                change, image = change.plus(old_change, -overlap), image - overlap * old_image
            length = float(residual @ image / (image @ image))
            if not np.isfinite(length):
                break
            step, residual = step.plus(change, -length), residual - length * image
            earlier.append((change, image))
            squares.append(residual @ residual)
        return step, residual, len(earlier)

    def _residual(self, step: Step, f: Array, g: Array, tolerances: tuple[float, float]) -> Array:
        """Of the first two equations, in tolerances, but for the condensed rows, which hold by construction."""
        dual, primal, _ = self.kkt.problem.products(*step, -f, g)
        return np.concatenate([dual * (1 / tolerances[0]), primal[: self.kkt.kept] * (1 / tolerances[1])])

    def _approximate(self, f: Array, g: Array, c: Array, condensed_g: Array) -> Step:
        """The regularised solution, which satisfies the third equation exactly."""
        kkt, kept = self.kkt, self.kkt.kept
        if kkt.condensed_matrix is not None:
            f = f + kkt.problem.transposed @ np.concatenate([np.zeros(kept), c[kept:] + condensed_g])
        solution = self.factor.solve(kkt.bounds.reduce(self.weights, f, g, c, len(kkt.signs)))
        dx, (ds, dz) = solution[: kkt.size], kkt.bounds.expand(self.weights, self.ratios, solution, g, c)
        if kkt.condensed_matrix is not None:
            ds[kept:] = g[kept:] - kkt.condensed_matrix @ dx
        for scaling, rows in self.scalings[kkt.problem.linear_batches :]:
            known, unknown = (dz, ds) if rows.start < kept else (ds, dz)
            unknown[rows] = -c[rows] - self._apply(scaling, known[rows])
        return Step(dx, ds, dz)
