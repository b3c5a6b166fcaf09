"""The dual of a machine, which has one coordinate z_k for each row of each loss:

    minimise z'Qz / 2 + Σ softness z² / 2 - z'(argument at z = 0)
    subject to lower ≤ z ≤ upper and F'z + free_cost = 0.

Q is A R⁻¹ A' for a ridge R, or a kernel. F holds the columns without a penalty, whose values are the multipliers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Entries, Indices, Matrix, dense, spread
from ..compiled import kernel
from ..composite import Solution
from ..entrywise import gradient_of, separable_quadratic
from ..functions import Piecewise
from .machine import Machine
from .rows import gather_square, rows_of, square_rows, subtract_rows


class Coordinates(NamedTuple):
    """Coordinate k has the argument scale_k (M w)[row_k] + F_k β + offset_k, for the shared matrix M."""

    row: Indices
    scale: Array
    offset: Array
    lower: Array
    upper: Array
    softness: Array
    diagonal: Array
    """Of Q."""
    free_columns: Array

    def take(self, chosen: Indices) -> "Coordinates":
        return Coordinates(*(field[chosen] for field in self))  # type: ignore[arg-type]


@dataclass(eq=False)
class Iterate:
    z: Array
    weights: Array
    """w: the penalised variables that z implies, or for a kernel their product Ka."""
    free: Array
    """β."""
    relaxation: float = 1.0
    """The overshoot that the sweeps have settled on."""
    is_quick: bool = True
    """Whether the sweeps' first order has served well so far."""


class BoxDual:
    def __init__(self, machine: Machine) -> None:
        self.machine, problem = machine, machine.problem
        self.is_kernel = machine.kernel_weight is not None
        self.matrix, self.span, row, scale = _shared_rows(machine)
        if machine.kernel_weight is None:
            curvature, slope = separable_quadratic(problem, machine.penalties)
            inverse = np.divide(1, curvature, out=np.zeros(problem.size), where=curvature > 0)
            self.origin, self.inverse_ridge = -slope * inverse, inverse[self.span]
        else:
            self.origin = np.zeros(problem.size)
            self.inverse_ridge = np.full(self.matrix.shape[0], 1 / machine.kernel_weight)
        self.rows = rows_of(self.matrix)
        self.column_scales = self.inverse_ridge if np.ptp(self.inverse_ridge) else self.inverse_ridge[:1]
        diagonal = self.matrix.diagonal() * self.inverse_ridge if self.is_kernel else self._row_squares()
        self.free_cost = problem.cost[machine.free]
        functions = [term.function for term in machine.losses if isinstance(term.function, Piecewise)]
        self.coordinates = Coordinates(
            row,
            scale,
            _joined(machine, [term.offset for term in machine.losses]),
            _joined(machine, [function.lower for function in functions]),
            _joined(machine, [function.upper for function in functions]),
            _joined(machine, [0.0 if function.curvature is None else 1 / function.curvature for function in functions]),
            diagonal[row] * scale**2,
            np.ascontiguousarray(np.vstack([dense(term.map.columns(machine.free)) for term in machine.losses])),
        )

    def _row_squares(self) -> Array:
        squares = np.empty(self.matrix.shape[0])
        square_rows(self.rows, self.column_scales, squares)
        return squares

    def first_iterate(self, start: Solution | None) -> Iterate:
        z, free = np.zeros(len(self.coordinates.row)), np.zeros(len(self.machine.free))
        if start is not None:
            duals = dict(zip(self.machine.problem.terms, start.z, strict=True))
            z, free = np.concatenate([duals[term] for term in self.machine.losses]), start.x[self.machine.free]
        z = np.clip(z, self.coordinates.lower, self.coordinates.upper)
        return Iterate(z, self.origin[self.span] + self.response(z), free)

    def _by_row(self, z: Array) -> Array:
        return (self.coordinates.scale * z).reshape(-1, self.matrix.shape[0]).sum(axis=0)

    def response(self, z: Array) -> Array:
        """The change in the weights that a change z in the dual makes."""
        change = np.zeros(self.matrix.shape[1])
        subtract_rows(self.rows, self._by_row(z), self.column_scales, change)
        return change

    def arguments(self, iterate: Iterate) -> Array:
        at = self.coordinates
        products = iterate.weights if self.is_kernel else self.matrix @ iterate.weights
        # The coordinates go through the rows in order, once for each loss.
        arguments = (at.scale.reshape(-1, len(products)) * products).ravel() + at.offset
        return arguments + at.free_columns.dot(iterate.free) if len(iterate.free) else arguments

    def pressures(self, iterate: Iterate, arguments: Array | None = None) -> Array:
        """How hard each coordinate presses on its bound: negative if it wants to move."""
        at, pressures = self.coordinates, np.empty(len(iterate.z))
        arguments = self.arguments(iterate) if arguments is None else arguments
        _press(iterate.z, at.lower, at.upper, at.softness, arguments, pressures)
        return pressures

    def imbalance(self, z: Array) -> Array:
        return self.free_cost + z @ self.coordinates.free_columns

    def features(self, at: Coordinates) -> Matrix:
        """B with BB' = Q on these coordinates, for a ridge."""
        rows, roots = self.matrix[at.row], np.sqrt(self.inverse_ridge)
        if not isinstance(rows, np.ndarray):
            return sp.csr_array(sp.diags_array(at.scale) @ rows @ sp.diags_array(roots))
        rows *= roots
        rows *= at.scale[:, None]
        return rows

    def gram(self, at: Coordinates) -> Array:
        """Q on these coordinates."""
        if not self.is_kernel:
            features = self.features(at)
            return dense(features @ features.T)
        if sp.issparse(self.matrix):
            return dense(self.matrix[np.ix_(at.row, at.row)]) * np.outer(at.scale, at.scale * self.inverse_ridge[0])
        gram = np.empty((len(at.row), len(at.row)))
        gather_square(self.rows, at.row, at.scale, self.inverse_ridge[0], gram)
        return gram

    def recover(self, iterate: Iterate) -> tuple[Array, tuple[Array, ...]]:
        """The primal point, and the dual of every term."""
        machine, x = self.machine, self.origin.copy()
        if self.is_kernel:
            x[self.span] -= self.inverse_ridge * self._by_row(iterate.z)
        else:
            # A feature that no support vector has must not keep the rounding errors of the steps.
            x[self.span] = np.where(self.response(iterate.z) == 0, x[self.span], iterate.weights)
        x[machine.free] = iterate.free
        ends = np.cumsum([term.map.rows for term in machine.losses])
        duals = dict(zip(machine.losses, np.split(iterate.z.copy(), ends[:-1]), strict=True))
        return x, tuple(duals[term] if term in duals else gradient_of(term, x) for term in machine.problem.terms)


@kernel(lean=True)
def _press(z: Array, lower: Array, upper: Array, softness: Array, arguments: Array, pressures: Array) -> None:
    """NumPy's `where` would branch on each entry, and guess wrong half of the time."""
    for k in range(len(z)):
        slope, at_upper = arguments[k] - softness[k] * z[k], z[k] == upper[k]
        pressures[k] = -slope if z[k] == lower[k] else slope if at_upper else -np.inf


def _joined(machine: Machine, parts: list[Entries]) -> Array:
    return np.concatenate([spread(part, term.map.rows) for part, term in zip(parts, machine.losses, strict=True)])


def _shared_rows(machine: Machine) -> tuple[Matrix, slice, Indices, Array]:
    """M with contiguous rows, the variables it multiplies, and each coordinate's row and scale."""
    if machine.pieces:
        head = machine.pieces[0]
        matrix, span = head.block.matrix, head.span
        if machine.kernel_weight is not None and head.block.is_dense and matrix.flags.f_contiguous:
            matrix = matrix.T
        row = np.tile(np.arange(head.block.rows), len(machine.pieces))
        scale = _joined(machine, [piece.scale for piece in machine.pieces])
    else:
        maps = [term.map for term in machine.losses]
        span, row = slice(0, machine.problem.size), np.arange(sum(part.rows for part in maps))
        scale = np.ones(len(row))
        if 2 * sum(part.nnz for part in maps) > len(row) * machine.problem.size:
            matrix = np.vstack([part.dense() for part in maps])
        else:
            matrix = sp.vstack([part.sparse for part in maps], format="csr")
    return np.ascontiguousarray(matrix) if isinstance(matrix, np.ndarray) else sp.csr_array(matrix), span, row, scale
