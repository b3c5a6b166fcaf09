"""The smooth part of the objective, evaluated through the columns of the working set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import idamax

from ..arrays import Array, Entries, Matrix, absolute_sum, spread, weighted_squares
from ..composite import Composite, Term
from ..functions import Differentiable, Function, LogSumExp, Piecewise, Smooth
from ..gram import Hessian, is_diagonal
from ..maps import LinearMap
from .sketch import sketched
from .structure import Structure
from .working_set import WorkingSet

LEAST_DAMPING, FARTHEST = 1e-10, 1e30


@dataclass(eq=False)
class Expansion:
    """One loss at one argument, to second order."""

    function: Function
    u: Array
    value: float
    z: Array
    hessian: Hessian

    @staticmethod
    def of(function: Function, u: Array) -> "Expansion":
        if isinstance(function, Piecewise) and function.is_square:
            z = function.slopes(u)
            return Expansion(function, u, float(z @ u) / 2, z, function.curvature)
        assert isinstance(function, Piecewise | Differentiable)
        if not is_inside(function, u):
            return Expansion(function, u, np.inf, np.zeros(len(u)), 1.0)
        return Expansion(function, u, *function.derivatives(u))

    def curvature(self, damping: float) -> Hessian:
        """The Hessian, finite, and no less than a share of the secant's curvature where it vanishes."""
        function, second = self.function, self.hessian
        if isinstance(function, Piecewise) and function.curvature is not None and not function.is_square:
            secant = np.where(self.z == 0, function.curvature, self.z / self.u)
            return np.maximum(second, max(damping, LEAST_DAMPING) * secant)
        if isinstance(function, LogSumExp):
            return _damped_blocks(second, max(damping, LEAST_DAMPING) * spread(function.weights, function.count))
        if not isinstance(function, Smooth):
            return second
        second = np.asarray(second)
        if not (second[second.argmin()] > 0 and absolute_sum(second) < np.inf):
            usable = (second > 0) & (second < np.inf)
            typical = np.mean(second, where=usable) if np.any(usable) else np.float64(1 / LEAST_DAMPING)
            # Far down a flat tail lies an outlier, whose row would outweigh all others under a fixed floor.
            floor = LEAST_DAMPING * typical / np.where(self.z == 0, 1 + np.minimum(self.u * self.u, FARTHEST**2), 1)
            second = np.where(usable, second, np.where(second == 0, floor, typical))
        if damping > LEAST_DAMPING and (sizes := np.abs(self.u)).any():
            return np.maximum(second, damping * np.abs(self.z) / (sizes + sizes.mean()))
        return second

    def typical_dual(self, curvature: Hessian) -> float:
        """The mean size of the duals, in the metric of a diagonal curvature."""
        if not is_diagonal(curvature):
            return 0.0
        largest = curvature[idamax(curvature)] if isinstance(curvature, np.ndarray) else curvature
        return absolute_sum(self.z) / len(self.z) / float(largest) ** 0.5

    def rounded_energy(self, curvature: Hessian, offset: Entries) -> float:
        """The squared length, in the curvature's metric, of the numbers whose rounding blurs the gradient."""
        weights = curvature if is_diagonal(curvature) else curvature.diagonal()  # type: ignore[union-attr]
        total = absolute_sum(weights) if isinstance(weights, np.ndarray) else weights * len(self.u)
        offsets = weighted_squares(weights, offset) if isinstance(offset, np.ndarray) else offset * offset * total
        return float(weighted_squares(weights, self.u) + offsets + (self.z @ self.z) / (total / len(self.u) or 1.0))


def _damped_blocks(hessian: Matrix, damping: Array) -> Matrix:
    blocks = hessian.data + damping[:, None, None] * np.eye(hessian.blocksize[0])
    return sp.bsr_array((blocks, hessian.indices, hessian.indptr), shape=hessian.shape)


def is_inside(function: Function, u: Array) -> bool:
    """Whether u is where the function has derivatives."""
    if not isinstance(function, Smooth):
        return True
    lowest, highest = function.curve.domain
    return bool((lowest == -np.inf or u.min() > lowest) and (highest == np.inf or u.max() < highest))


class Point:
    """The value and the magnitude are those of the losses, without the linear cost."""

    def __init__(self, x: Array, coupled: list[Expansion], diagonal: list[Expansion]) -> None:
        self.x, self.coupled, self.diagonal, self.parts = x, coupled, diagonal, coupled + diagonal
        self.value = self.magnitude = 0.0
        for part in self.parts:
            self.value += part.value
            self.magnitude += abs(part.value) + absolute_sum(part.z * part.u)


class Losses:
    def __init__(self, problem: Composite, structure: Structure, working: WorkingSet) -> None:
        self.cost, self.working = problem.cost, working
        self.coupled = [problem.terms[index] for index in structure.coupled]
        self.diagonal = [problem.terms[index] for index in structure.diagonal]
        self.offsets, self.working_cost = [term.offset for term in self.coupled], self.cost

    def freeze(self, x: Array) -> None:
        """Fold the variables outside the working set into the offsets."""
        outside, self.working_cost = x.copy(), self.cost[self.working.columns]
        outside[self.working.columns] = 0
        any_outside = absolute_sum(outside) != 0
        self.offsets = [term.argument(outside) if any_outside else term.offset for term in self.coupled]

    def at(self, x: Array) -> Point:
        inside = x[self.working.columns]
        is_zero = absolute_sum(inside) == 0
        coupled = [
            Expansion.of(term.function, (np.zeros(m.rows) if is_zero else m.matvec(inside)) + offset)
            for term, m, offset in zip(self.coupled, self.working.maps, self.offsets, strict=True)
        ]
        return Point(x, coupled, [Expansion.of(term.function, term.argument(x)) for term in self.diagonal])

    def coupled_gradient(self, point: Point) -> Array:
        """Over all variables. It takes a pass over the data."""
        return _gradient(self.working.originals, point.coupled, len(point.x))

    @cached_property
    def sketches(self) -> list[LinearMap] | None:
        """The coupled maps with rough and fast products, if that helps any of them."""
        sketches = list(map(sketched, self.working.originals))
        return None if sketches == self.working.originals else sketches

    def rough_gradient(self, point: Point) -> Array:
        """`coupled_gradient` from the sketches."""
        assert self.sketches
        return _gradient(self.sketches, point.coupled, len(point.x))

    def working_gradient(self, point: Point) -> Array:
        """The coupled losses' gradient over the working set."""
        return _gradient(self.working.maps, point.coupled, len(self.working.columns))

    def separable_gradient(self, point: Point) -> Array:
        parts = (term.map.rmatvec(part.z) for term, part in zip(self.diagonal, point.diagonal, strict=True))
        return sum(parts, self.cost)

    def working_separable_gradient(self, point: Point) -> Array:
        return self.separable_gradient(point)[self.working.columns] if self.diagonal else self.working_cost

    def gradient_sizes(self, point: Point) -> Array:
        """The summed magnitudes of the terms of `working_gradient`."""
        parts = (m.abs_rmatvec(np.abs(part.z)) for m, part in zip(self.working.maps, point.coupled, strict=True))
        return sum(parts, np.zeros(len(self.working.columns)))

    def ridge(self, point: Point, damping: float) -> tuple[Array, Array]:
        """Over the working set: the separable losses' curvature, and the size of the numbers in their gradient."""
        columns = self.working.columns
        ridge, sizes = np.zeros(len(columns)), np.abs(self.working_cost)
        for term, part in zip(self.diagonal, point.diagonal, strict=True):
            curvature = part.curvature(damping)
            ridge += by_column(term, curvature, 2)[columns]
            sizes += by_column(term, np.abs(part.z) + curvature * np.abs(term.offset), 1)[columns]
        return ridge, sizes


def _gradient(maps: Sequence[LinearMap], parts: Sequence[Expansion], size: int) -> Array:
    """It may be a view of a dual."""
    products = [linear_map.rmatvec(part.z) for linear_map, part in zip(maps, parts, strict=True)]
    return sum(products[1:], products[0]) if products else np.zeros(size)


def by_column(term: Term, entries: Entries, power: int) -> Array:
    """For a term of single variables: Σ entries × |coefficient|^power over the rows of each."""
    assert term.map.selection is not None
    columns, scale = term.map.selection
    return np.asarray(np.bincount(columns, entries * np.abs(scale) ** power, term.map.cols), dtype=float)
