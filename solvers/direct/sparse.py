"""Large sparse least squares: a regularised LDL' factor, or conjugate gradients where that would fill in.

Both solve singular equations with the least norm in scaled units. What a solve fails to recover of a vector is
therefore its part along the flat directions, which gives the rank test and the Moore-Penrose solution.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array
from ..composite import Term
from ..control import Control
from ..gram import times
from ..sparse_ldl.factor import Factor, analyse
from .squares import Squares, System, compliances, hessian_of, stacked, stiffness

DEFINITE_SHIFT, QUASIDEFINITE_SHIFT = 1e-13, 1e-8
LONG_ROW = 40
"""Rows longer than this on average are not multiplied out."""
CONJUGATE_STEPS = 400
PROJECTION_STEPS = 20


class _Regularised(System):
    """`units` holds the squared length that each column is taken to have."""

    def __init__(self, squares: Squares, control: Control) -> None:
        self.squares, self.control = squares, control
        self.units = np.where(squares.diagonal > 0, squares.diagonal, 1.0)

    @abstractmethod
    def _recovery(self, units: Array) -> Callable[[Array], Array]:
        """Multiplies a vector by the Hessian and solves for it again, with the least norm in these units."""

    def _flat_part(self, v: Array, units: Array) -> Array:
        """The projection on the flat directions that is orthogonal in these units."""
        recover, start = self._recovery(units), _length(v, units)
        for _ in range(PROJECTION_STEPS):
            recovered = recover(v)
            v = v - recovered
            if _length(v, units) < 1e-7 * start:
                return np.zeros(len(v))
            if _length(recovered, units) < 1e-7 * start:
                break
        return v

    @cached_property
    def _is_singular(self) -> bool:
        if self.squares.ridge.all():
            return False
        probe = np.random.default_rng(0).standard_normal(self.squares.size) / np.sqrt(self.units)
        return bool(self._flat_part(probe, self.units).any())

    def shortest(self, x: Array) -> Array:
        if not self._is_singular:
            return x
        return x - self._flat_part(x, np.full(len(x), self.units.max()))

    def ray(self, cost: Array) -> Array | None:
        if not cost.any() or not self._is_singular:
            return None
        downhill = -cost / self.units
        direction = self._flat_part(downhill, self.units)
        return direction if _length(direction, self.units) > 1e-4 * _length(downhill, self.units) else None


def _length(v: Array, units: Array) -> float:
    return float(np.sqrt(units @ (v * v)))


class ByConjugateGradients(_Regularised):
    """Raises LinAlgError when a solve does not converge."""

    name = "conjugate gradients"
    error = 1e-9

    def __init__(self, squares: Squares, control: Control) -> None:
        super().__init__(squares, control)
        self.reach = 0.0
        """The length of the longest step so far, which sets the level of rounding."""

    def step(self, gradient: Array, mismatch: Array) -> tuple[Array, Array]:
        dx = self._solve(-gradient, self.units, self.reach)
        self.reach = max(self.reach, _length(dx, self.units))
        return dx, mismatch

    def _recovery(self, units: Array) -> Callable[[Array], Array]:
        return lambda v: self._solve(self.squares.times(v), units, 10 * _length(v, units))

    def _solve(self, right_side: Array, units: Array, reach: float) -> Array:
        # Rounding need not lie in the range, so chasing it would diverge.
        goal = max(self.error * _length(right_side, 1 / units), 2 * EPS * reach)
        return _conjugate_gradients(self.squares.times, right_side, units, goal, CONJUGATE_STEPS, self.control)


class ByRowIterations(System):
    """Conjugate gradients for the multipliers of wide data, when a ridge on every variable lets those be eliminated.

    Raises LinAlgError when a solve does not converge in the steps allowed.
    """

    name = "conjugate gradients on the rows"
    error = 1e-13

    def __init__(self, squares: Squares, control: Control, steps: int) -> None:
        self.kept, self.control = squares.coupled + squares.equalities, control
        self.steps, self.least_goal = steps, 0.0
        self.map, self.compliance = stacked(self.kept, squares.size), compliances(self.kept)
        self.softness = 1 / squares.ridge
        # Wide data has longer rows than columns, so products that go by rows are the quicker in both directions.
        rows = self.map.sparse
        values = rows.data * np.sqrt(self.softness)[rows.indices]
        self.root = sp.csr_array((values, rows.indices, rows.indptr), rows.shape)
        self.transposed_root = self.root.T
        squared = sp.csr_array((values**2, rows.indices, rows.indptr), rows.shape)
        self.units = squared @ np.ones(squares.size) + self.compliance
        if not self.units.all():
            raise np.linalg.LinAlgError("a row is empty")

    def _times(self, y: Array) -> Array:
        return self.root @ (self.transposed_root @ y) + self.compliance * y

    def step(self, gradient: Array, mismatch: Array) -> tuple[Array, Array]:
        right_side = mismatch - self.map.matvec(self.softness * gradient)
        goal = max(self.error * _length(right_side, 1 / self.units), self.least_goal)
        dy = _conjugate_gradients(self._times, right_side, self.units, goal, self.steps, self.control)
        # A refinement that finds nothing to correct then takes no steps.
        self.least_goal = self.least_goal or 2 * goal
        return -self.softness * (gradient + self.map.rmatvec(dy)), dy


def _conjugate_gradients(
    multiply: Callable[[Array], Array], right_side: Array, units: Array, goal: float, steps: int, control: Control
) -> Array:
    """Until the residual is no longer than `goal`, in the units where the matrix has about a unit diagonal."""
    solution, residual, direction = np.zeros(len(units)), right_side.copy(), right_side / units
    energy = residual.dot(direction)
    for _ in range(min(steps, CONJUGATE_STEPS)):
        if not goal**2 < energy < np.inf:
            break
        if control.expired:
            raise TimeoutError("the deadline passed during conjugate gradients")
        product = multiply(direction)
        length = energy / direction.dot(product)
        solution += length * direction
        residual -= length * product
        scaled = residual / units
        last_energy, energy = energy, residual.dot(scaled)
        direction = scaled + energy / last_energy * direction
    if not (energy <= goal**2 < np.inf and np.isfinite(solution).all()):
        raise np.linalg.LinAlgError("conjugate gradients did not converge")
    return solution


class BySparseFactor(_Regularised):
    name = "sparse LDL'"

    def __init__(self, squares: Squares, control: Control) -> None:
        super().__init__(squares, control)
        folded = [term for term in squares.coupled if not _has_long_rows(term)]
        self.kept = [term for term in squares.coupled if term not in folded] + squares.equalities
        self.rows, self.compliance = stacked(self.kept, squares.size).sparse, compliances(self.kept)
        self.hessian = sp.diags_array(squares.ridge, format="csr")
        for term in folded:
            self.hessian += sp.csr_array(term.map.sparse.T @ times(hessian_of(term), term.map.sparse))
        self.slack = np.where(self.compliance > 0, 0.0, 1 / stiffness(self.rows, squares.diagonal))
        upper, rows, size = sp.triu(self.hessian, format="coo"), self.rows.tocoo(), squares.size
        diagonal = np.arange(size + len(self.compliance))
        self.values = np.concatenate([upper.data, rows.data])
        self.signs = np.where(diagonal < size, 1.0, -1.0)
        self.analysis = analyse(
            len(diagonal),
            np.concatenate([upper.row, rows.col, diagonal]),
            np.concatenate([upper.col, rows.row + size, diagonal]),
        )
        self.factor = self._factor(QUASIDEFINITE_SHIFT if self.kept else DEFINITE_SHIFT, self.units)
        if not self.kept and self._is_singular:
            # Rounding in the flat directions is magnified by the inverse of the shift.
            self.factor = self._factor(QUASIDEFINITE_SHIFT, self.units)

    def _factor(self, shift: float, units: Array) -> Factor:
        columns = np.where(self.squares.ridge > 0, 0.0, shift * units)
        values = np.concatenate([self.values, columns, -self.compliance - shift * self.slack])
        return self.analysis.factor(values, self.signs, self.control.deadline)

    def step(self, gradient: Array, mismatch: Array) -> tuple[Array, Array]:
        both = self.factor.solve(-np.concatenate([gradient, mismatch]))
        return both[: len(gradient)], both[len(gradient) :]

    def _recovery(self, units: Array) -> Callable[[Array], Array]:
        factor = self.factor if units is self.units else self._factor(QUASIDEFINITE_SHIFT, units)
        return lambda v: factor.solve(np.concatenate([self.hessian @ v, self.rows @ v]))[: len(v)]


def _has_long_rows(term: Term) -> bool:
    lengths = np.diff(term.map.sparse.indptr).astype(float)
    return term.function.separable and lengths @ lengths > LONG_ROW * lengths.sum()
