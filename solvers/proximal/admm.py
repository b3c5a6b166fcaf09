"""Minimises a sum of quadratics and of terms with a proximal map, by ADMM in its Douglas-Rachford form.

Each term outside the anchor keeps a point v, whose proximal map splits it into an argument u and a subgradient z.
The anchor then moves x so that Ax + b comes near the reflection 2u - v, and v advances by Ax + b - u. Anderson's method
accelerates this (Fu, Zhang and Boyd, 2020), and the penalty follows the ratio of dual to primal movement.
"""

from dataclasses import replace

import numpy as np

from ..arrays import EPS, Array, Entries, spread
from ..composite import Composite, Dual, Outcome, Solution, Term
from ..control import Control
from ..entrywise import balanced, entries_read, gradient_of, is_entrywise
from ..functions import NegLogDet, Piecewise
from ..maps import LinearMap, Piece
from ..symmetric import positions, svec, triangle
from .anchors import Separable, choose_anchor
from .anderson import Anderson
from .pursuit import Pursuit
from .shrinkage import prox_of
from .stopping import MARGIN, Stopping, length, relative

FIRST_ADAPTATION = 5
ADAPTATION_SPACING = 0.5
LARGEST_CHANGE = 30.0
SMALLEST_CHANGE = 1.5
LONGEST_SPACING = 200
SAFE_RANGE, WIDEST_RANGE = 1e4, 1e9
"""How far the penalty may rise above the natural one. Data that a simple solution fits to all but the last digits needs
the wider range, but that buries the duals in the arguments' rounding error, so it narrows once only that is left."""
ROUNDING = 100 * EPS
NARROWING, NARROWED_EVERY = 6.0, 20
CLEARLY_OFF = 1e-6


def solve_admm(problem: Composite, control: Control, start: Solution | None = None) -> Solution:
    units = {term: _log_det_units(problem, term) for term in problem.terms if isinstance(term.function, NegLogDet)}
    terms = tuple(_rescaled(term, units[term]) if term in units else term for term in problem.terms)
    factors = [units.get(term, 1.0) for term in problem.terms]
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            return _Admm(replace(problem, terms=terms), factors, start).run(Stopping(problem, control, "ADMM"))
        except np.linalg.LinAlgError:
            return Solution(Outcome.STALLED, np.zeros(problem.size), problem.zero_dual())


def _log_det_units(problem: Composite, term: Term) -> Array:
    """The factors that turn U into DUD, whose log det differs by a constant and whose inverse has a unit diagonal."""
    assert isinstance(term.function, NegLogDet)
    if not is_entrywise(term.map):
        return np.ones(term.map.rows)
    order, slopes = term.function.order, problem.cost.copy()
    for other in problem.terms:
        function = other.function
        if isinstance(function, Piecewise) and function.is_polyhedral and not function.has_boundary:
            slopes += other.map.abs_rmatvec(spread(np.abs(function.upper), other.map.rows))
    diagonal, (columns, coefficients) = np.diag(positions(order)), entries_read(term.map)
    columns, coefficients = columns[diagonal], coefficients[diagonal]
    if not np.all(slopes[columns] * coefficients > 0):
        return np.ones(term.map.rows)
    roots, (rows, others, _) = np.sqrt(slopes[columns] / coefficients / term.function.weight), triangle(order)
    return roots[rows] * roots[others]


def _rescaled(term: Term, factors: Array) -> Term:
    pieces = [Piece(piece.start, piece.block, piece.scale * factors) for piece in term.map.pieces]
    return Term(term.function, LinearMap(term.map.rows, term.map.cols, pieces), term.offset * factors)


def _row_weights(term: Term) -> Entries:
    """The weights that give the rows unit length: each row, or for a term that is not separable their average."""
    entrywise = is_entrywise(term.map)
    squares = entries_read(term.map)[1] ** 2 if entrywise else (term.map.matrix() ** 2).sum(axis=1)
    average = float(squares.mean()) or 1.0
    return 1 / np.where(squares > 0, squares, average) if term.function.separable else 1 / average


class _Admm:
    def __init__(self, problem: Composite, dual_factors: list[Entries], start: Solution | None) -> None:
        self.problem, self.dual_factors, self.anchor = problem, dual_factors, choose_anchor(problem)
        self.terms = self.anchor.split
        self.weights = {term: _row_weights(term) for term in self.terms}
        self.anchor.prepare(self.weights)
        ends = np.cumsum([term.map.rows for term in self.terms])
        self.spans = {term: slice(end - term.map.rows, end) for term, end in zip(self.terms, ends, strict=True)}
        self.proxes = {term: prox_of(term.function) for term in self.terms}
        self.metric = np.concatenate([spread(self.weights[term], term.map.rows) for term in self.terms])
        self.roots = np.sqrt(self.metric)
        self.offsets = np.concatenate([spread(term.offset, term.map.rows) for term in self.terms])
        stiffness = self._stiffness()
        # The anchor's minimiser under a penalty as stiff as its own quadratics has the right size.
        self.x = self.anchor.minimise(self._pull(0 * self.metric), stiffness or 1.0) if start is None else start.x
        self.u, self.z = self._arguments(self.x), np.zeros(len(self.metric))
        self.penalty = self._size_ratio() or stiffness or 1.0
        for term, span in self.spans.items():
            if isinstance(term.function, NegLogDet):
                self.penalty = term.function.weight / float(self.metric[span].mean())
                if start is None:
                    self.u[span] = svec(np.eye(term.function.order))
                    self.z[span] = -term.function.weight * self.u[span]
        has_log_det = any(isinstance(term.function, NegLogDet) for term in self.terms)
        natural = stiffness if stiffness and not has_log_det else self.penalty
        self.safe_penalty, self.stiffest = SAFE_RANGE * natural, WIDEST_RANGE * natural
        self.penalty = min(self.penalty, self.safe_penalty)
        if start is not None:
            duals = dict(zip(problem.terms, map(np.divide, start.z, dual_factors), strict=True))
            self.z = np.concatenate([duals[term] for term in self.terms])

    def _arguments(self, x: Array) -> Array:
        return np.concatenate([term.argument(x) for term in self.terms])

    def _pull(self, targets: Array) -> Array:
        weighted = self.metric * (targets - self.offsets)
        first, *others = (term.map.rmatvec(weighted[span]) for term, span in self.spans.items())
        return sum(others, first)

    def _stiffness(self) -> float:
        """The quadratics' curvature relative to that of the split terms' metric, along one irregular direction."""
        direction, origin = np.cos(np.arange(self.problem.size) ** 2.0), np.zeros(self.problem.size)
        linear = (replace(term, offset=0.0) for term in self.anchor.quadratics)
        curvature = sum(float(gradient_of(term, direction) @ term.argument(direction)) for term in linear)
        squared = length(self.roots * (self._arguments(direction) - self._arguments(origin))) ** 2
        return curvature / squared if squared else 0.0

    def _size_ratio(self) -> float:
        """About the size of the duals over that of the arguments, or zero if the point does not tell."""
        size = length(self.roots * self.u)
        value = sum(abs(term.function.value(self.u[span])) for term, span in self.spans.items())
        estimate = (value + abs(float(self.problem.cost @ self.x))) / size**2 if size else 0.0
        return estimate if np.isfinite(estimate) else 0.0

    def _advance(self, v: Array) -> Array:
        """One plain iteration from v. Returns the residual Ax + b - u."""
        self.u = np.concatenate(
            [self.proxes[term](v[span], 1 / (self.penalty * self.weights[term])) for term, span in self.spans.items()]
        )
        excess = v - self.u
        self.z = self.penalty * self.metric * excess
        self.x = self.anchor.minimise(self._pull(self.u - excess), self.penalty)
        return self._arguments(self.x) - self.u

    def _point(self) -> Array:
        return self.u + self.z / (self.penalty * self.metric)

    def run(self, stopping: Stopping) -> Solution:
        v, anderson, pursuit = self._point(), Anderson(len(self.u)), Pursuit.of(self.anchor)
        marks, next_adaptation = (self.u, self.z), FIRST_ADAPTATION
        while True:
            residual = self._advance(v)
            weighted = self.roots * residual
            sizes = length(self.roots * self.u), length(self.z / self.roots) / self.penalty
            error = relative(length(weighted), max(sizes))
            if solution := stopping.check(error, self._candidate):
                is_exact = error <= MARGIN * stopping.control.tol and self._has_plain_zeros()
                return replace(solution, details={**solution.details, "exact": True}) if is_exact else solution
            vertex = pursuit.finish(stopping, self.u, self.z) if pursuit else None
            if vertex and (solution := stopping.accepted(*vertex, exact=True)):
                return solution
            v = anderson.next_point(v + residual, weighted)
            penalty = self.penalty
            if error <= ROUNDING and penalty > self.safe_penalty and not stopping.iterations % NARROWED_EVERY:
                if solution := stopping.accepted(*self._candidate()):
                    return solution
                self.penalty = self.stiffest = max(penalty / NARROWING, self.safe_penalty)
            elif stopping.iterations >= next_adaptation:
                change = self._change(*marks)
                self.penalty, marks = penalty * change, (self.u, self.z)
                spacing = min(int(ADAPTATION_SPACING * stopping.iterations) + 5, LONGEST_SPACING)
                next_adaptation = stopping.iterations + (FIRST_ADAPTATION if change == LARGEST_CHANGE else spacing)
            if self.penalty != penalty:
                v = self._point()
                anderson.reset()

    def _has_plain_zeros(self) -> bool:
        """Whether each variable is on its kink or clearly off it, and nothing else is left for a polish to sharpen."""
        if not isinstance(self.anchor, Separable) or not all(isinstance(t.function, NegLogDet) for t in self.terms):
            return False
        distances = np.abs(self.x - self.anchor.kinks.places) * np.sqrt(self.anchor.diagonal)
        return bool(np.all((distances == 0) | (distances > CLEARLY_OFF * length(self.roots * self.u))))

    def _change(self, old_u: Array, old_z: Array) -> float:
        """The factor that takes the penalty halfway, on a log scale, to where primal and dual move equally far."""
        primal, dual = length(self.roots * (self.u - old_u)), length((self.z - old_z) / self.roots) / self.penalty
        change = (
            float(np.clip(np.sqrt(dual / primal), 1 / LARGEST_CHANGE, LARGEST_CHANGE)) if primal else LARGEST_CHANGE
        )
        change = min(change, self.stiffest / self.penalty)
        return 1.0 if 1 / SMALLEST_CHANGE < change < SMALLEST_CHANGE else change

    def _candidate(self) -> tuple[Array, Dual]:
        x = self.x.copy()
        if not (isinstance(self.anchor, Separable) and self.anchor.exact):
            # The proximal maps' own outputs have exact zeros and exact low rank.
            for term in self.terms:
                if is_entrywise(term.map):
                    columns, coefficients = entries_read(term.map)
                    read = coefficients != 0
                    x[columns[read]] = (self.u - self.offsets)[self.spans[term]][read] / coefficients[read]
        # A norm's dual is rescaled into its ball at little cost, so it takes the value that balances the anchor.
        balancing = self.z + self.penalty * self.metric * (self._arguments(self.x) - self.u)
        balancing[np.abs(balancing) <= 8 * EPS * (self.penalty * self.metric * np.abs(self.u) + np.abs(self.z))] = 0
        duals = {term: (self.z if term.function.separable else balancing)[span] for term, span in self.spans.items()}
        z = balanced(self.problem, duals | self.anchor.duals(self.x))
        return x, tuple(part * factor for part, factor in zip(z, self.dual_factors, strict=True))
