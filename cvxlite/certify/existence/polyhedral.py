"""The linear programs: the widest direction in a cone, a point in a polyhedron, and an irreducible conflict."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...expression.values import stored_entries
from ...solvers.arrays import Array, Indices, Mask, Matrix, scale_columns, scale_rows
from ...solvers.composite import Composite, Dual
from ...solvers.control import Control
from ...solvers.functions import Cone, Piecewise
from ...verifier.existence.lifting import System
from ...verifier.existence.linear import Dependence, matrix_of, stacked, units, without_noise
from ...verifier.existence.points import EXACT, LAST_BITS, arguments, offsets, split

MOST_ENTRIES = 2_000_000
STEPS_PER_ROW = 20
MOST_ROUNDS = 40
LEAST_BATCH = 200
ROUGH_DUAL = 1e-7
BREAKDOWNS = (3, 4)
"""SciPy's codes for unbounded, which none of these programs is, and for numerical trouble."""
MAGNIFICATION = 1e4
"""How far a search for a fine failure looks past what the simplex method's tolerances would hide."""


def linear_program(control: Control, cost: Array, bounds: Any, **rows: Matrix) -> Any:
    """SciPy's result at an optimal vertex, or None if there is none within the work limits."""
    from scipy.optimize import linprog

    matrices = [rows[key] for key in ("A_ub", "A_eq") if key in rows]
    if control.expired or sum(matrix.size for matrix in matrices) > MOST_ENTRIES:
        return None
    if not all(np.isfinite(stored_entries(part)).all() for part in (cost, *rows.values())):
        return None
    for dual_tolerance in (EXACT, ROUGH_DUAL):
        options = {
            "maxiter": 1000 + STEPS_PER_ROW * sum(sum(matrix.shape) for matrix in matrices),
            "time_limit": max(control.deadline - time.monotonic(), 0.0),
            "primal_feasibility_tolerance": EXACT,
            "dual_feasibility_tolerance": dual_tolerance,
        }
        result = linprog(cost, bounds=bounds, method="highs-ds", options=options, **rows)
        if result.status not in BREAKDOWNS:
            break
    return result if result.success else None


def per_row(problem: Composite, flags: list[bool] | tuple[bool, ...]) -> Mask:
    return np.repeat(np.array(flags, dtype=bool), [term.map.rows for term in problem.terms])


@dataclass(frozen=True, eq=False)
class Balanced:
    """The rows of a system in units that make the entries about one. With offsets, those are the last column."""

    problem: Composite
    matrix: Matrix
    row_units: Array
    column_units: Array
    signed: Mask
    """The rows that are inequalities."""
    curved: Mask

    @staticmethod
    def of(problem: Composite, with_offsets: bool = False) -> "Balanced":
        matrix = stacked([matrix_of(term.map) for term in problem.terms], problem.size)
        if with_offsets:
            matrix = stacked([matrix.T, offsets(problem)[None, :]], matrix.shape[0]).T
        row_units, column_units = units(matrix)
        functions = [term.function for term in problem.terms]
        for g, part in zip(functions, split(problem, row_units), strict=True):
            if isinstance(g, Cone):
                part[:] = np.exp2(np.round(np.log2(part).mean()))
        matrix = scale_columns(scale_rows(matrix, row_units), column_units)
        signed = per_row(problem, [isinstance(g, Piecewise) and g.is_inequality for g in functions])
        curved = per_row(problem, [isinstance(g, Cone) for g in functions])
        matrix = matrix if isinstance(matrix, np.ndarray) else sp.csr_array(matrix)
        return Balanced(problem, matrix, row_units, column_units, signed, curved)

    @staticmethod
    def around(problem: Composite, x: Array) -> "Balanced | None":
        """With offsets, for the step from x, in units of the worst violation of a linear row. None if there is none."""
        rows, u = Balanced.of(problem), np.concatenate(arguments(problem, x))
        noise = LAST_BITS * np.concatenate([term.argument_size(x) for term in problem.terms])
        u = np.where((np.abs(u) > noise) & ~rows.curved, u * rows.row_units, 0.0)
        if not (worst := np.where(rows.signed, -u, np.abs(u)).max()) > 0:
            return None
        matrix = stacked([rows.matrix.T, np.minimum(u / worst, MAGNIFICATION)[None, :]], len(u)).T
        matrix = matrix if isinstance(matrix, np.ndarray) else sp.csr_array(matrix)
        return replace(rows, matrix=matrix, column_units=np.append(rows.column_units, 1 / worst))

    def sparse(self, rows: Indices | Mask) -> Matrix:
        return sp.csr_array(self.matrix[rows])


@dataclass(frozen=True, eq=False)
class Widest:
    direction: Array
    """It moves every inequality that any direction in the cone moves."""
    span: Array
    """A vector in general position in the cone's span."""
    z: Dual
    """Multipliers that show that the other inequalities cannot move."""


def widest_direction(cone: Composite, control: Control) -> Widest | None:
    """Maximise the sum of slacks, each capped at one, on a growing set of rows. Curved cones are held still."""
    rows = Balanced.of(cone)
    height, width = rows.matrix.shape
    batch, sizes = LEAST_BATCH + 2 * width, abs(rows.matrix)
    working = np.arange(height) if height <= 2 * batch else np.linspace(0, height - 1, batch).astype(np.intp)
    for _ in range(MOST_ROUNDS):
        signed, held = working[rows.signed[working]], working[~rows.signed[working]]
        # The simplex method can fail on free columns that depend on each other, as those of a softmax always do.
        bounds = np.tile([-np.inf, np.inf], (width, 1))
        bounds[Dependence.of(rows.matrix[working]).dependent] = 0
        result = linear_program(
            control,
            np.append(np.zeros(width), -np.ones(len(signed))),
            [*bounds, *[(0, 1)] * len(signed)],
            A_ub=sp.hstack([-rows.sparse(signed), sp.eye_array(len(signed))]),
            b_ub=np.zeros(len(signed)),
            A_eq=sp.hstack([rows.sparse(held), sp.csr_array((len(held), len(signed)))]),
            b_eq=np.zeros(len(held)),
        )
        if result is None:
            return None
        moving = result.x[width:] > 0.5
        still = Dependence.of(rows.matrix[np.append(held, signed[~moving])])
        direction, span = still.projected(result.x[:width]) * moving.any(), still.generic()
        changes = rows.matrix @ direction
        wrong = (np.abs(rows.matrix @ span) > EXACT * (sizes @ np.abs(span))) & ~(rows.signed & (changes > 1e-3))
        wrong[working] = False
        if not wrong.any():
            z = np.zeros(height)
            z[signed], z[held] = np.minimum(result.ineqlin.marginals, 0) * ~moving, -result.eqlin.marginals
            return Widest(direction * rows.column_units, span * rows.column_units, split(cone, z * rows.row_units))
        candidates = np.flatnonzero(wrong)
        shortfalls = np.where(rows.signed, changes, -np.abs(changes))[candidates]
        working = np.append(working, candidates[np.argsort(shortfalls, kind="stable")[:batch]])
    return None


def steepest_direction(cone: Composite, control: Control) -> Array | None:
    """The vertex of the cone, cut by a box, that moves its last row most. Curved cones are held still."""
    rows = Balanced.of(cone)
    inequalities, held = rows.sparse(rows.signed), rows.sparse(~rows.signed)
    result = linear_program(
        control,
        -MAGNIFICATION * inequalities[[-1]].toarray().ravel(),
        (-1, 1),
        A_ub=-inequalities[:-1],
        b_ub=np.zeros(inequalities.shape[0] - 1),
        A_eq=held,
        b_eq=np.zeros(held.shape[0]),
    )
    return None if result is None else without_noise(result.x) * rows.column_units


def sparsest(direction: Array, lines: Array, column_units: Array, control: Control) -> Array:
    """The direction plus that mix of the lines which makes its 1-norm least, so that few variables move."""
    basis, target = lines / column_units[:, None], direction / column_units
    basis = sp.csr_array(basis / np.abs(basis).max(axis=0))
    size, count = basis.shape
    result = linear_program(
        control,
        np.append(np.zeros(count), np.ones(2 * size)),
        [(None, None)] * count + [(0, None)] * (2 * size),
        A_eq=sp.hstack([-basis, sp.eye_array(size), -sp.eye_array(size)]),
        b_eq=target / np.abs(target).max(),
    )
    if result is None:
        return direction
    return without_noise(result.x[count : count + size] - result.x[count + size :], EXACT) * column_units


def polyhedral_point(domain: System, rows: Balanced, control: Control) -> Array | None:
    """A point of the linear rows, which have offsets, with slack on the open ones."""
    inequalities, equalities = rows.sparse(rows.signed), rows.sparse(~rows.signed & ~rows.curved)
    is_open = per_row(domain.composite, domain.marked)[rows.signed].astype(float)
    size = domain.composite.size
    result = linear_program(
        control,
        np.append(np.zeros(size + 1), -1.0),
        [(None, None)] * size + [(1, 1), (0, 1)],
        A_ub=sp.hstack([-inequalities, sp.csr_array(is_open[:, None])]),
        b_ub=np.zeros(inequalities.shape[0]),
        A_eq=sp.hstack([equalities, sp.csr_array((equalities.shape[0], 1))]),
        b_eq=np.zeros(equalities.shape[0]),
    )
    return None if result is None else without_noise(result.x[:size]) * rows.column_units[:-1] / rows.column_units[-1]


def irreducible_conflict(domain: System, rows: Balanced, blends: Matrix, free: Mask, control: Control) -> Array | None:
    """Multipliers, a mix of the blends' rows, at a vertex of the alternative system.

    The rows that a vertex uses cannot be thinned further (Gleeson and Ryan, 1990). Only `free` blends take either sign.
    """
    blends = sp.vstack([blends, -blends[free]], format="csr")
    if not blends.shape[0]:
        return None
    sums = sp.csr_array(blends @ rows.matrix)
    gains, equations = sums[:, [-1]].toarray().ravel(), sums[:, :-1].T.tocsr()
    equations = equations[np.diff(equations.indptr) > 0]
    strictness = -(blends @ (per_row(domain.composite, domain.marked) & rows.signed).astype(float))
    result = linear_program(
        control,
        np.ones(len(gains)),
        (0, None),
        A_eq=sp.vstack([equations, sp.csr_array((gains + strictness)[None, :])]),
        b_eq=np.append(np.zeros(equations.shape[0]), 1.0),
        A_ub=-gains[None, :],
        b_ub=np.zeros(1),
    )
    return None if result is None else blends.T @ without_noise(np.maximum(result.x, 0))
