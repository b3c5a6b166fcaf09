"""Typical sizes of variables, multipliers and the objective: the floors for terms that vanish at a solution.

In the units that `balance` finds, one size serves all variables, and one all multipliers. Each is the mean of the
point, or else the smallest datum, so that one huge number loosens nothing.
"""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Entries, Indices, Matrix, has_nonzero, pick
from .balance import balance
from .composite import Composite, Dual, Term
from .functions import Exp, LogSumExp, Piecewise, Quadratic, Semidefinite, Smooth, Softplus
from .functions.faces import slope_size
from .maps import LinearMap
from .symmetric import triangle

SAMPLED_ENTRIES = 50_000
LEAST_SAMPLED_ROWS = 32
FEW_ENTRIES, FEWEST_ROWS = 20_000, 8
"""The smaller sample that the sizes of variables alone need."""
SLACKEST = 1e3
REACH = 100.0
"""A point beyond this multiple of the data may be diverging, and raises the floors no further."""


@dataclass(frozen=True, eq=False)
class Sizes:
    variables: Array
    duals: Dual
    objective: float


def _anchors(term: Term) -> tuple[Entries, Entries, Entries]:
    """The size of the argument, the slope and the curvature that a term suggests; zero where it suggests none."""
    function = term.function
    if isinstance(function, Piecewise):
        # A bound that holds at zero may be of any size.
        offset = np.minimum(term.offset, 0) if function.is_inequality else term.offset
        return offset, slope_size(function), 0.0 if function.curvature is None else function.curvature
    if isinstance(function, Quadratic):
        return term.offset, 0.0, function.matrix.diagonal()
    if isinstance(function, LogSumExp):
        return 1.0, function.slope, 0.0
    if isinstance(function, Smooth):
        return 1.0 if isinstance(function.curve, Exp | Softplus) else term.offset, function.slope, 0.0
    return term.offset, slope_size(function), 0.0


def _sampled_rows(linear: LinearMap, entries: int, least: int) -> Indices:
    """Of a dense map, evenly spaced rows that hold about so many entries. An odd stride follows no pairing of rows."""
    stride = min(linear.nnz // entries, linear.rows // least) if linear.is_dense else 1
    return np.arange(0, linear.rows, stride | 1)


def _sample(term: Term) -> tuple[Indices, Matrix]:
    """Rows enough to show the columns' units, and their entries as CSR."""
    if len(rows := _sampled_rows(term.map, SAMPLED_ENTRIES, LEAST_SAMPLED_ROWS)) < term.map.rows:
        matrix = term.map.take(rows).sparse
        if len(np.unique(matrix.indices)) == sum(piece.block.cols for piece in term.map.pieces):
            return rows, matrix
    return np.arange(term.map.rows), term.map.sparse


def _cap_by_diagonal(units: Array, order: int) -> None:
    """No entry of a semidefinite matrix outgrows its diagonal, though a cost that is a rounded zero suggests so."""
    rows, columns, _ = triangle(order)
    roots = np.sqrt(units[rows == columns])
    np.minimum(units, roots[rows] * roots[columns], out=units)


class Typical:
    def __init__(self, problem: Composite) -> None:
        terms, size = problem.terms, problem.size
        self.ends = np.cumsum([0, *(term.map.rows for term in terms)])
        data = np.zeros((4, size + self.ends[-1]))
        for term, end in zip(terms, self.ends[1:] + size, strict=True):
            for row, entries in zip(data, (term.offset, *_anchors(term)), strict=True):
                row[end - term.map.rows : end] = entries
        offsets, anchors, slopes, curvatures = data
        slopes[:size] = problem.cost

        samples = [_sample(term) for term in terms]
        firsts = self.ends[:-1] + size
        seen = np.concatenate(
            [np.arange(size), *(rows + first for (rows, _), first in zip(samples, firsts, strict=True))]
        )
        matrix = sp.vstack([part for _, part in samples], format="csr") if terms else sp.csr_array((0, size))
        units = np.empty(len(offsets))
        units[:size], units[seen[size:]], _ = balance(matrix, anchors[seen[size:]], slopes[seen], curvatures[seen])
        self.columns, self.rows = units[:size], units[size:]
        for term, (rows, _), first in zip(terms, samples, firsts, strict=True):
            if len(rows) < term.map.rows:
                reach = term.map.abs_matvec(self.columns)
                share = units[first + rows].sum() / reach[rows].sum()
                units[first : first + len(reach)] = share * np.where(reach > 0, reach, reach.max())

        distances = np.abs(offsets / units)[offsets != 0]
        # A curve with a scale of its own counts, or else a lone huge bound would be the least datum.
        self.least_offset = _least(np.concatenate([distances, anchors / units]))
        anchored = float(np.abs(anchors / units).max(initial=0.0))
        # Half of the offsets may be bounds such as 1e30, which say nothing of the solution's size.
        slack = min(np.median(distances), SLACKEST * anchored or np.inf) if len(distances) else np.inf
        usual = max(1.0, anchored, slack)
        self.greatest_level = REACH * float(usual)
        self.slopes, self.curvatures = np.abs(slopes) * units, curvatures * units**2
        for term, part in zip(terms, np.split(self.rows, self.ends[1:]), strict=False):
            if isinstance(term.function, Semidefinite):
                _cap_by_diagonal(part, term.function.order)

    def sizes(self, x: Array, z: Dual) -> Sizes:
        primal = max(min(_mean(x / self.columns), self.greatest_level), self.least_offset)
        forces = self.slopes + primal * self.curvatures
        greatest_dual = REACH * forces.max() if forces.any() else np.inf
        dual = max(min(_mean(np.concatenate([np.zeros(0), *z]) * self.rows), greatest_dual), _least(forces))
        # A large weight on a penalty that vanishes must not loosen the gap, so only the cost has a vote.
        costs = forces[: len(x)][forces[: len(x)] > 0]
        objective = primal * (float(np.median(costs)) if len(costs) else _least(forces))
        return Sizes(primal * self.columns, tuple(np.split(dual / self.rows, self.ends[1:])[:-1]), objective)


_KNOWN: WeakKeyDictionary[Composite, Typical] = WeakKeyDictionary()


def typical_of(problem: Composite) -> Typical:
    """Every judgement of a point may need it, so it is kept for as long as the problem is."""
    if problem not in _KNOWN:
        _KNOWN[problem] = Typical(problem)
    return _KNOWN[problem]


def typical_sizes(problem: Composite, x: Array, z: Dual) -> Sizes:
    return typical_of(problem).sizes(x, z)


def variable_sizes(problem: Composite, x: Array) -> Array:
    """A positive typical size for each variable, from a sample of the rows of dense data."""
    terms = []
    for term in problem.terms:
        if len(rows := _sampled_rows(term.map, FEW_ENTRIES, FEWEST_ROWS)) < term.map.rows:
            term = Term(Piecewise.zero(len(rows)), term.map.take(rows), pick(term.offset, rows))
        terms.append(term)
    if sum(term.map.nnz for term in terms) > FEW_ENTRIES // 4:
        return _balanced_sizes(Composite(problem.size, tuple(terms), problem.cost), x)
    sizes = typical_sizes(problem, x, problem.zero_dual()).variables
    if not sizes.any():
        sizes = typical_sizes(problem, np.ones(problem.size), problem.zero_dual()).variables
    return np.where(sizes > 0, sizes, 1.0)


def _balanced_sizes(problem: Composite, x: Array) -> Array:
    """As `typical_sizes`, with arithmetic means for geometric ones, which takes only a few products."""
    row_units = [np.ones(term.map.rows) for term in problem.terms]
    for _ in range(2):
        units = _inverse(sum(term.map.abs_rmatvec(part) for term, part in zip(problem.terms, row_units, strict=True)))
        row_units = [_inverse(term.map.abs_matvec(units)) for term in problem.terms]
    pairs = zip(problem.terms, row_units, strict=True)
    least = _least(np.concatenate([np.zeros(0), *(t.offset * part for t, part in pairs if has_nonzero(t.offset))]))
    return units * (max(float(np.mean(np.abs(x) / units)), least) or 1.0)


def _inverse(sizes: Any) -> Array:
    if sizes.min(initial=np.inf) > 0:
        return 1 / sizes
    return 1 / np.where(sizes > 0, sizes, sizes.max(initial=0.0) or 1.0)


def _mean(point: Array) -> float:
    return float(np.abs(point).mean()) if len(point) else 0.0


def _least(data: Array) -> float:
    nonzero = np.abs(data[data != 0])
    return float(nonzero.min()) if len(nonzero) else 0.0
