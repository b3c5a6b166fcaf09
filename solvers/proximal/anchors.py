"""The half of an ADMM iteration that moves x. An anchor f holds the cost and the terms that it can minimise exactly:

x = argmin f(x) + penalty × (x'Mx / 2 - pull'x), with M = Σ A_k' W_k A_k over the remaining, split terms.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from ..arrays import Array, Entries, Matrix, dense, scale_rows, spread
from ..composite import Composite, Term
from ..entrywise import entries_read, gradient_of, is_entrywise, is_quadratic, is_ridge, separable_quadratic
from ..functions import Piecewise, Quadratic
from ..sparse_ldl import analyse

Weights = Mapping[Term, Entries]
"""The diagonal W_k of each split term."""
REGULARISATION = 1e-13


class Anchor(ABC):
    def __init__(self, problem: Composite, quadratics: list[Term], exact: Term | None) -> None:
        self.problem, self.quadratics, self.exact = problem, quadratics, exact
        self.split = [term for term in problem.terms if term not in quadratics and term is not exact]

    @abstractmethod
    def prepare(self, weights: Weights) -> None: ...

    @abstractmethod
    def minimise(self, pull: Array, penalty: float) -> Array: ...

    @abstractmethod
    def exact_dual(self) -> Array:
        """The dual of the term `exact` at the last minimiser."""

    def duals(self, x: Array) -> dict[Term, Array]:
        duals = {term: gradient_of(term, x) for term in self.quadratics}
        return duals | ({self.exact: self.exact_dual()} if self.exact else {})


def choose_anchor(problem: Composite) -> Anchor:
    terms = problem.terms
    coupling = [term for term in terms if not is_entrywise(term.map) or isinstance(term.function, Quadratic)]
    curved = [term for term in terms if not term.function.separable]
    if not coupling and _covers(curved, problem.size):
        kinks = (term for term in sorted(terms, key=lambda term: -term.map.rows) if has_one_kink_each(term))
        return Separable(problem, [term for term in terms if is_ridge(term)], next(kinks, None))
    if len(coupling) == 1 and not any(map(is_quadratic, terms)):
        function, others = coupling[0].function, [term for term in terms if term is not coupling[0]]
        wide = coupling[0].map.rows <= problem.size
        if isinstance(function, Piecewise) and function.is_equality and wide and _covers(others, problem.size):
            return Projection(problem, [], coupling[0])
    return LinearSystem(problem, [term for term in terms if is_quadratic(term)], None)


def _covers(terms: list[Term], size: int) -> bool:
    covered = np.zeros(size, dtype=bool)
    for term in terms:
        columns, coefficients = entries_read(term.map)
        covered[columns[coefficients != 0]] = True
    return bool(covered.all())


def has_one_kink_each(term: Term) -> bool:
    """Whether an entrywise term is polyhedral, with one kink in each variable that it reads."""
    function = term.function
    if not isinstance(function, Piecewise) or not function.is_polyhedral:
        return False
    columns, coefficients = entries_read(term.map)
    repeats = np.bincount(columns[coefficients != 0]).max(initial=0) > 1
    return not repeats or not (function.has_boundary or np.any(term.offset))


def _diagonal(weights: Weights, size: int) -> Array:
    diagonal = np.zeros(size)
    for term, weight in weights.items():
        columns, coefficients = entries_read(term.map)
        diagonal += np.bincount(columns, weight * coefficients**2, size)
    return diagonal


class Kinks:
    """An entrywise polyhedral term, variable by variable: slope `lower` below `places` and `upper` above."""

    def __init__(self, term: Term | None, size: int) -> None:
        self.term = term
        self.places, self.lower, self.upper = np.zeros(size), np.zeros(size), np.zeros(size)
        if term is None:
            return
        assert isinstance(term.function, Piecewise)
        columns, coefficients = entries_read(term.map)
        self.rows = np.flatnonzero(coefficients)
        self.columns, self.coefficients = columns[self.rows], coefficients[self.rows]
        function = term.function.take(self.rows)
        ends = self.coefficients * function.lower, self.coefficients * function.upper
        self.row_lower, self.row_upper = np.minimum(*ends), np.maximum(*ends)
        self.lower += np.bincount(self.columns, self.row_lower, size)
        self.upper += np.bincount(self.columns, self.row_upper, size)
        self.places[self.columns] = 0.0 - spread(term.offset, term.map.rows)[self.rows] / self.coefficients

    def dual(self, slopes: Array) -> Array:
        """The term's dual that gives each variable this slope. Rows that read one variable share it in proportion."""
        term = self.term
        assert term is not None and isinstance(term.function, Piecewise)
        shares, offsets = slopes[self.columns], spread(term.offset, term.map.rows)
        if not term.function.has_boundary:
            height = (shares - self.lower[self.columns]) / (self.upper - self.lower)[self.columns]
            shares = self.row_lower + height * (self.row_upper - self.row_lower)
        idle = np.clip(np.zeros(len(offsets)), term.function.lower, term.function.upper)
        z = np.where(offsets == 0, idle, term.function.slopes(offsets))
        z[self.rows] = shares / self.coefficients
        return z


class Separable(Anchor):
    """M is diagonal, so ridges and one polyhedral term are minimised variable by variable."""

    def prepare(self, weights: Weights) -> None:
        self.diagonal = _diagonal(weights, self.problem.size)
        self.curvature, self.slope = separable_quadratic(self.problem, self.quadratics)
        self.kinks = Kinks(self.exact, self.problem.size)

    def minimise(self, pull: Array, penalty: float) -> Array:
        curvature, kinks = self.curvature + penalty * self.diagonal, self.kinks
        force = penalty * pull - self.slope - curvature * kinks.places
        self.slopes = np.minimum(np.maximum(force, kinks.lower), kinks.upper)
        return kinks.places + (force - self.slopes) / curvature

    def exact_dual(self) -> Array:
        return self.kinks.dual(self.slopes)


class Projection(Anchor):
    """M is diagonal and f holds equations Ax + b = 0, so one factor of A M⁻¹ A' serves every penalty."""

    def prepare(self, weights: Weights) -> None:
        assert self.exact is not None
        self.equations, self.inverse = self.exact, 1 / _diagonal(weights, self.problem.size)
        matrix = self.exact.map.matrix()
        columns = scale_rows(matrix.T, np.sqrt(self.inverse))
        self.solve = _factor(columns.T @ columns)

    def minimise(self, pull: Array, penalty: float) -> Array:
        x = self.inverse * (pull - self.problem.cost / penalty)
        self.multipliers, self.penalty = self.solve(self.equations.argument(x)), penalty
        return x - self.inverse * self.equations.map.rmatvec(self.multipliers)

    def exact_dual(self) -> Array:
        return self.penalty * self.multipliers


class LinearSystem(Anchor):
    """f is quadratic. Its Hessian plus the penalty is factored again whenever the penalty changes."""

    def prepare(self, weights: Weights) -> None:
        size = self.problem.size
        self.metric = sum((_gram(term, weight) for term, weight in weights.items()), sp.csr_array((size, size)))
        self.hessian = sum((_hessian(term) for term in self.quadratics), sp.csr_array((size, size)))
        gradients = (term.map.rmatvec(gradient_of(term, np.zeros(size))) for term in self.quadratics)
        self.slope, self.penalty, self.x = sum(gradients, self.problem.cost), 0.0, np.zeros(size)

    def minimise(self, pull: Array, penalty: float) -> Array:
        if penalty != self.penalty:
            self.system = self.hessian + penalty * self.metric
            self.penalty, self.solve = penalty, _factor(self.system)
        # Solving for the change in x keeps the factor's regularisation out of the limit.
        self.x = self.x + self.solve(penalty * pull - self.slope - self.system @ self.x)
        return self.x

    def exact_dual(self) -> Array:
        return np.empty(0)


def _gram(term: Term, weight: Entries) -> Matrix:
    rows = scale_rows(term.map.matrix(), weight**0.5)
    return rows.T @ rows


def _hessian(term: Term) -> Matrix:
    if isinstance(term.function, Quadratic):
        return term.map.matrix().T @ (term.function.matrix @ term.map.matrix())
    assert isinstance(term.function, Piecewise) and term.function.curvature is not None
    return _gram(term, term.function.curvature)


def _factor(matrix: Matrix) -> Callable[[Array], Array]:
    """A solver for a semidefinite system, whose diagonal is raised a little in case it is singular."""
    diagonal = matrix.diagonal()
    raised = matrix + sp.diags_array(np.where(diagonal > 0, REGULARISATION * diagonal, 1.0))
    if isinstance(raised, np.ndarray) or 4 * raised.nnz > len(diagonal) ** 2:
        return partial(cho_solve, cho_factor(dense(raised), check_finite=False), check_finite=False)
    upper = sp.triu(raised, format="coo")
    return analyse(len(diagonal), upper.row, upper.col).factor(upper.data).solve
