"""The interval of each variable over all solutions: its least and greatest value on the faces of one dual optimum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ...errors import Error
from ...form.form import Form
from ...solvers.arrays import Array, Indices
from ...solvers.composite import Composite, Outcome, Solution, Term
from ...solvers.control import Control
from ...solvers.functions import Blocks, Cone, Piecewise
from ...solvers.functions.faces import outer_face
from ...solvers.gauge import full_gauge
from ...solvers.maps import LinearMap
from ...solvers.rank import restricted
from .directions import NOISE, Faces, half_line_rows, moves, slacks_of
from .proof import prove
from .settle import sharpened
from .structure import uniqueness_by_structure

Lowest = Callable[[int, float], float]
"""The least change of sign * x[column] among the solutions, in units of the column's size."""


def ranges(form: Form, solution: Solution, columns: Indices, control: Control) -> tuple[Array, Array]:
    """The least and the greatest value of each column; for strict relations, their limits."""
    lowest, highest = solution.x[columns], solution.x[columns]
    if uniqueness_by_structure(form):
        return lowest, highest
    gauge = full_gauge(form.composite, solution.x, solution.z)
    gauge = sharpened(form, solution, gauge, control) or gauge
    if not gauge.is_usable:
        raise Error("the solution is not accurate enough to find the ranges: solve again with a smaller tol")
    faces = Faces(form.composite, gauge, outer_face)
    if prove(form, faces):
        return lowest, highest
    is_curved = any(isinstance(term.function, Cone) and not rows.all() for term, rows in faces.pinned.items())
    moving = faces.sample.generic() != 0 if faces.sample else np.ones(form.composite.size, dtype=bool)
    least = _over_cones(faces, control) if is_curved or faces.hulls else _over_polyhedron(faces, np.flatnonzero(moving))
    for place in np.flatnonzero(moving[columns]):
        column = int(columns[place])
        down, up = (least(column, sign) * gauge.x_size[column] for sign in (1.0, -1.0))
        lowest[place], highest[place] = (
            min(lowest[place], gauge.x[column] + down),
            max(highest[place], gauge.x[column] - up),
        )
    return lowest, highest


def _over_polyhedron(faces: Faces, moving: Indices) -> Lowest:
    """In a basis of ker E if that is small, and otherwise with E as equations on the columns that move."""
    from scipy.optimize import linprog

    units, chosen, found = faces.gauge.x_size, half_line_rows(faces), faces.kernel()
    rates = equations = slacks = None
    if found is not None and found.is_complete:
        basis = faces.orthonormal(found.basis)
        costs = sp.csr_array(basis / units[:, None])
        if chosen:
            rates, sizes = faces.half_line_rates(chosen, basis)
    else:
        costs = sp.eye_array(len(units), format="csr")[:, moving]
        if faces.stack:
            equations = _unit_rows([restricted(*part, moving) for part in faces.stack], units[moving])[0]
        if chosen:
            rates, sizes = _unit_rows([restricted(t.map, rows, moving) for t, rows in chosen.items()], units[moving])
            rates = rates * np.concatenate([faces.half_lines[t][0][rows] for t, rows in chosen.items()])[:, None]
    if rates is not None:
        live = abs(rates).sum(axis=1) > 0
        rates, slacks = -sp.csr_array(rates)[live], (slacks_of(faces, chosen) / sizes)[live]
    zeros = None if equations is None else np.zeros(equations.shape[0])
    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "presolve": False}

    def least(column: int, sign: float) -> float:
        cost = sign * costs[[column]].toarray()[0]
        length = float(np.linalg.norm(cost))
        answer = linprog(cost / length, rates, slacks, equations, zeros, bounds=(None, None), options=options)
        if answer.status not in (0, 3):
            raise Error(f"the linear program for a range failed: {answer.message}")
        return -np.inf if answer.status == 3 else float(answer.fun) * length

    return least


def _unit_rows(parts: list[Array], units: Array) -> tuple[Array, Array]:
    matrix = sp.vstack([sp.csr_array(part) for part in parts], format="csr") * units
    sizes = abs(matrix).sum(axis=1)
    sizes[sizes == 0] = 1
    return sp.csr_array(matrix / sizes[:, None]), sizes


def _over_cones(faces: Faces, control: Control) -> Lowest:
    from ...dispatch import solve_form

    gauge, found = faces.gauge, faces.kernel()
    if found is None or not faces.can_test_hulls(found):
        raise Error("the set of solutions is curved and too large to find its ranges")
    basis = faces.along_hulls(faces.orthonormal(found.basis), gauge.doubt)
    terms = _cone_terms(faces, basis) if basis.shape[1] else []
    quiet = replace(control, log=None, options={})

    def least(column: int, sign: float) -> float:
        cost = sign * basis[column] / gauge.x_size[column]
        if np.abs(cost).max(initial=0.0) <= max(gauge.error, NOISE):
            return 0.0
        attempt = solve_form(Form.of(Composite(len(cost), tuple(terms), cost)), quiet)
        if attempt.solution.outcome is Outcome.RAY:
            return -np.inf
        if not attempt.accurate:
            raise Error("the set of solutions is curved, and the problem for one of its ranges was not solved")
        return float(cost @ attempt.solution.x)

    return least


def _cone_terms(faces: Faces, basis: Array) -> list[Term]:
    """The faces as constraints on the coordinates of a change in this basis."""
    terms = []
    if chosen := half_line_rows(faces):
        rates, sizes = faces.half_line_rates(chosen, basis)
        live = np.abs(rates).max(axis=1) > faces.gauge.error
        if live.any():
            slacks = (slacks_of(faces, chosen) / sizes)[live]
            terms.append(Term(Piecewise.nonnegative(len(slacks)), LinearMap.of(rates[live]), slacks))
    for term in faces.faces:
        u, free = faces.gauge.pairs[term].u, ~faces.pinned[term]
        if hull := faces.hulls.get(term):
            free[hull.rows] = False
            scaled = np.column_stack([u[hull.rows], moves(term.map, basis, hull.rows)]) / hull.units[:, None]
            inside = hull.coordinates(scaled)
            terms.append(Term(hull.cone, LinearMap.of(inside[:, 1:].copy()), hull.cone.prox(inside[:, 0], 1.0)))
        if isinstance(term.function, Blocks) and free.any():
            rows, cones = np.flatnonzero(free), term.function.take(np.flatnonzero(free[term.function.heads]))
            terms.append(Term(cones, LinearMap.of(moves(term.map, basis, rows)), u[rows]))
    return terms
