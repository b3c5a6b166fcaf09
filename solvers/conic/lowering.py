"""From a composite problem to the standard form, and the way back for its duals.

Each function writes its graph on a placeholder for its argument u. Its dual is then the derivative of the
Lagrangian in u, which is linear in the multipliers of the cones that it asked for.
"""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from ..affine import Affine
from ..arrays import Array, Indices, Matrix, scale_rows, spread
from ..composite import Composite, Dual, Term
from ..functions import Function, Piecewise, Quadratic, Triples
from ..maps import assemble
from ..memory import require_memory
from .batching import EQUALITIES, INEQUALITIES, Kind, batch_of, kind_of
from .standard import Conic, Point

GRAM_GROWTH = 4
"""A sum of squares goes into P as a Gram matrix unless that has this many times the entries of its map."""


@dataclass(eq=False)
class _Requirement:
    """through @ u + own @ (the term's new variables) + offset lies in the cone."""

    cone: Function
    through: Matrix | None
    """None for the identity."""
    matrix: Matrix
    offset: Array
    """With `matrix`, the same argument in terms of all variables."""
    rows: Indices = field(init=False)


class _Graph:
    """One term in cones: a `Builder` whose first variables stand for the term's argument."""

    def __init__(self, term: Term, first: int) -> None:
        self.term, self.first, self.size, self.added = term, first, term.map.rows, 0
        self.u = Affine.variable(0, self.size)
        self.requirements: list[_Requirement] = []
        self.curvature: Matrix | None = None
        """The Hessian in u of a term that goes into P whole."""
        self.squared = np.zeros(0)
        """The curvatures of the first new variables."""
        bounds = self._write(term.function)
        gradient = np.zeros(self.size + self.added)
        if bounds.pieces:
            gradient = bounds.linear_map(len(gradient)).rmatvec(np.ones(bounds.rows))
        self.slope, self.own_cost = gradient[: self.size], gradient[self.size :]

    def _write(self, function: Function) -> Affine:
        if isinstance(function, Quadratic):
            self.curvature = function.matrix
            return Affine(1)
        if not isinstance(function, Piecewise) or function.curvature is None:
            return function.graph(self, self.u)
        curvatures = spread(function.curvature, self.size)
        if function.is_square and self._gram_is_small():
            self.curvature = curvatures
            return Affine(1)
        # The infimal convolution of a square and the function's polyhedral limit.
        self.squared = curvatures
        return Piecewise(self.size, function.lower, function.upper).graph(self, self.u - self.variable(self.size))

    def _gram_is_small(self) -> bool:
        linear = self.term.map
        if linear.is_dense:
            return linear.nnz <= GRAM_GROWTH * linear.rows**2
        lengths = np.diff(linear.sparse.indptr).astype(float)
        return bool(min(lengths @ lengths, linear.cols**2) <= GRAM_GROWTH * linear.nnz)

    def variable(self, size: int) -> Affine:
        self.added += size
        return Affine.variable(self.size + self.added - size, size)

    def require(self, cone: Function, argument: Affine) -> None:
        linear, offset = self.term.map.sparse, spread(self.term.offset, self.size)
        if argument is self.u:
            self.requirements.append(_Requirement(cone, None, linear, offset))
            return
        local = assemble(argument.pieces, argument.rows, self.size + self.added)
        through, own = local[:, : self.size], local[:, self.size :]
        width = self.first + self.added
        matrix = _widened(through @ linear, width) + _widened(own, width, self.first)
        self.requirements.append(_Requirement(cone, through, matrix, through @ offset + argument.offset))

    def bent(self, u: Array) -> Array:
        assert self.curvature is not None
        return self.curvature * u if self.curvature.ndim == 1 else self.curvature @ u

    def hessian(self) -> Matrix:
        assert self.curvature is not None
        matrix = self.term.map.matrix()
        weighted = scale_rows(matrix, self.curvature) if self.curvature.ndim == 1 else self.curvature @ matrix
        return sp.csr_array(matrix.T @ weighted)

    def dual(self, x: Array, point: Point) -> Array:
        z = self.slope * point.tau
        if self.curvature is not None and point.tau:
            z += self.bent(self.term.argument(x))
        for requirement in self.requirements:
            multipliers = point.z[requirement.rows]
            z -= multipliers if requirement.through is None else multipliers @ requirement.through
        return z


def _widened(matrix: Matrix, width: int, shift: int = 0, square: bool = False) -> Matrix:
    """A CSR matrix with its columns moved right, and zeros added."""
    starts = np.pad(matrix.indptr, (0, width - matrix.shape[0]), "edge") if square else matrix.indptr
    return sp.csr_array((matrix.data, matrix.indices + shift, starts), shape=(len(starts) - 1, width))


class Lowering:
    def __init__(self, composite: Composite) -> None:
        require_memory(100.0 * sum(term.map.nnz for term in composite.terms), "the conic form")
        self.composite, self.graphs, size = composite, [], composite.size
        for term in composite.terms:
            self.graphs.append(_Graph(term, size))
            size += self.graphs[-1].added
        kinds: dict[Kind, list[_Requirement]] = {EQUALITIES: [], INEQUALITIES: []}
        for requirement in (each for graph in self.graphs for each in graph.requirements if each.cone.size):
            kinds.setdefault(kind_of(requirement.cone), []).append(requirement)
        groups = [kinds[kind] for kind in sorted(kinds)]
        equalities, inequalities = (sum(each.cone.size for each in group) for group in groups[:2])
        curved = tuple(batch_of(*(each.cone for each in group)) for group in groups[2:])
        self.problem = Conic(*self._objective(size), *_stack(groups, size), equalities, inequalities, curved)

    def _objective(self, size: int) -> tuple[Matrix, Array]:
        cost, count = self.composite.cost.astype(float), self.composite.size
        hessians, diagonal = [], np.zeros(size)
        for graph in self.graphs:
            slope = graph.slope
            if graph.curvature is not None:
                hessians.append(_widened(graph.hessian(), size, square=True))
                slope = graph.bent(np.array(spread(graph.term.offset, graph.size)))
            if slope.any():
                cost += graph.term.map.rmatvec(slope)
            diagonal[graph.first : graph.first + len(graph.squared)] = graph.squared
        if diagonal[count:].any():
            hessians.append(sp.diags_array(diagonal, format="csr"))
        hessian: Matrix = sum(hessians[1:], hessians[0]) if hessians else sp.csr_array((size, size))
        hessian.eliminate_zeros()
        return hessian, np.concatenate([cost, *(graph.own_cost for graph in self.graphs)])

    def restore(self, point: Point) -> tuple[Array, Dual]:
        x = point.x[: self.composite.size].copy()
        return x, tuple(graph.dual(x, point) for graph in self.graphs)


def _stack(groups: list[list[_Requirement]], size: int) -> tuple[Matrix, Array]:
    """A and b. Tells each requirement its rows."""
    requirements, first = [each for group in groups for each in group], 0
    if not requirements:
        return sp.csr_array((0, size)), np.zeros(0)
    for group in filter(None, groups):
        ends = np.cumsum([each.cone.size for each in group])
        rows = np.arange(first, first + ends[-1])
        if isinstance(group[0].cone, Triples):
            rows = rows.reshape(3, -1).T.ravel()
        for each, end in zip(group, ends, strict=True):
            each.rows = rows[end - each.cone.size : end]
        first += len(rows)
    matrices, order = [each.matrix for each in requirements], np.empty(first, np.intp)
    order[np.concatenate([each.rows for each in requirements])] = np.arange(first)
    starts = np.cumsum(np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in matrices)]))
    values, columns = np.concatenate([each.data for each in matrices]), np.concatenate([m.indices for m in matrices])
    matrix = sp.csr_array((-values, columns, starts), shape=(first, size))[order]
    matrix.eliminate_zeros()
    return matrix, np.concatenate([each.offset for each in requirements])[order]
