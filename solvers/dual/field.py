"""The ℓ1 Markov random field: a separable Gaussian or Poisson loss plus piecewise linear terms in edge differences.

    minimise Σ_v (a_v x_v² / 2 + s_v x_v - y_v log x_v) + Σ_e max {w (x_head - x_tail) : lower_e ≤ w ≤ upper_e}

with x ≥ 0 throughout or not at all. The dual w is a flow, whose net outflow at each node is minus the loss's slope.
"""

from dataclasses import dataclass

import numpy as np

from ..accuracy import measure
from ..arrays import Array, Indices, spread
from ..composite import Composite, Outcome, Solution, Term
from ..control import Control
from ..entrywise import balanced, entries_read, gradient_of, is_entrywise, is_ridge, separable_quadratic
from ..functions import NegLog, Piecewise, Smooth
from ..maps import LinearMap


@dataclass(frozen=True, eq=False)
class Field:
    problem: Composite
    ridges: tuple[Term, ...]
    logs: tuple[Term, ...]
    floors: tuple[Term, ...]
    """Terms s u on u ≥ 0: zero counts, and plain bounds."""
    edges: tuple[Term, ...]

    @property
    def edge_count(self) -> int:
        return sum(term.map.rows for term in self.edges)


def find_field(problem: Composite) -> Field | None:
    ridges, logs, floors, edges = [], [], [], []
    for term in problem.terms:
        function = term.function
        if is_ridge(term):
            ridges.append(term)
        elif isinstance(function, Smooth) and isinstance(function.curve, NegLog) and _reads_upward(term):
            logs.append(term)
        elif not isinstance(function, Piecewise) or not function.is_polyhedral:
            return None
        elif function.has_upper and not function.has_lower and _reads_upward(term):
            floors.append(term)
        else:
            edges.append(term)
    if not edges or not (ridges or logs or floors):
        return None
    if not all(not np.any(term.offset) and _holds_differences(term.map) for term in edges):
        return None
    if logs or floors:
        bounded = np.zeros(problem.size, dtype=bool)
        for term in logs + floors:
            bounded[entries_read(term.map)[0]] = True
        if not bounded.all():
            return None
    return Field(problem, tuple(ridges), tuple(logs), tuple(floors), tuple(edges))


def _reads_upward(term: Term) -> bool:
    return is_entrywise(term.map) and not np.any(term.offset) and bool(np.all(entries_read(term.map)[1] > 0))


def _holds_differences(linear_map: LinearMap) -> bool:
    if stencil := linear_map.stencil:
        taps = stencil.taps
        return taps[0] == -taps[-1] != 0 and not any(taps[1:-1]) and bool(np.all(linear_map.pieces[0].scale))
    if any(piece.block.is_dense and np.count_nonzero(piece.block.matrix[:1]) > 2 for piece in linear_map.pieces):
        return False
    if not linear_map.is_dense and linear_map.nnz > 4 * linear_map.rows:
        return False
    matrix = linear_map.sparse
    return bool(np.all(np.diff(matrix.indptr) == 2)) and np.array_equal(matrix.data[::2], -matrix.data[1::2])


def _differences(linear_map: LinearMap) -> tuple[Indices, Indices, Array]:
    """(tails, heads, c) such that each row is c (x_head - x_tail)."""
    if stencil := linear_map.stencil:
        piece = linear_map.pieces[0]
        tails = np.arange(piece.start, piece.start + stencil.rows)
        return tails, tails + len(stencil.taps) - 1, spread(piece.scale * stencil.taps[-1], stencil.rows)
    matrix = linear_map.sparse
    return matrix.indices[::2], matrix.indices[1::2], matrix.data[1::2]


def solve_field(field: Field, control: Control, start: Solution | None = None) -> Solution:
    from .cuts import Edges, Losses, split_by_cuts

    problem = field.problem
    losses = Losses(*_node_losses(field))
    tails, heads, factors = (
        np.concatenate(part) for part in zip(*(_differences(t.map) for t in field.edges), strict=True)
    )
    limits = np.hstack([_limits(term) for term in field.edges]) * factors
    edges = Edges(tails, heads, np.minimum(*limits), np.maximum(*limits))
    flow = np.zeros(len(factors))
    if start is not None:
        flow = factors * np.concatenate([start.z[problem.terms.index(term)] for term in field.edges])
        # A circulation left from far larger data would bring its rounding errors along.
        supply = float(np.abs(losses.slope).sum())
        flow = np.clip(flow, -supply, supply)
    floor = 0.0 if field.logs or field.floors else -np.inf
    x, flow, cuts, finished = split_by_cuts(losses, edges, np.clip(flow, edges.lower, edges.upper), floor, control)
    with np.errstate(all="ignore"):
        z = _duals(field, x, flow / factors, losses.counts)
    if control.log:
        control.report(cuts=cuts, gap=measure(problem, x, z, control.tol).error)
    outcome = Outcome.CONVERGED if finished else Outcome.LIMIT
    return Solution(outcome, x, z, cuts, details={"variant": "graph", "exact": finished})


def _limits(term: Term) -> Array:
    assert isinstance(term.function, Piecewise)
    return np.array([spread(end, term.map.rows) for end in (term.function.lower, term.function.upper)])


def _node_losses(field: Field) -> tuple[Array, Array, Array]:
    curvature, slope = separable_quadratic(field.problem, field.ridges)
    counts = np.zeros(field.problem.size)
    for term in field.logs:
        assert isinstance(term.function, Smooth)
        counts += np.bincount(entries_read(term.map)[0], spread(term.function.weights, term.map.rows), len(counts))
        slope += term.map.rmatvec(spread(term.function.slope, term.map.rows))
    for term in field.floors:
        slope += term.map.rmatvec(_limits(term)[1])
    return curvature, slope, counts


def _duals(field: Field, x: Array, edge_duals: Array, counts: Array) -> tuple[Array, ...]:
    ends = np.cumsum([term.map.rows for term in field.edges])
    duals = dict(zip(field.edges, np.split(edge_duals, ends[:-1]), strict=True))
    duals |= {term: gradient_of(term, x) for term in field.ridges + field.logs}
    duals |= {term: _limits(term)[1] for term in field.floors}
    terms = field.problem.terms
    if field.logs or field.floors:
        residual = field.problem.dual_residual([duals[term] for term in terms])
    for term in field.logs:
        assert isinstance(term.function, Smooth)
        # Where a node's value is its count, its forces are all rounding errors, which cancel only if made to.
        nodes, coefficients = entries_read(term.map)
        duals[term] = duals[term] - term.function.weights / coefficients * (residual[nodes] / counts[nodes])
    if field.floors and not x.all():
        # At a node held at zero, the bounds share the slope that the flow leaves over.
        left_over = np.where(x == 0, np.maximum(residual, 0), 0)
        shares = sum(term.map.rmatvec(np.ones(term.map.rows)) for term in field.floors)
        for term in field.floors:
            duals[term] = duals[term] - (left_over / shares)[entries_read(term.map)[0]]
    return balanced(field.problem, duals)
