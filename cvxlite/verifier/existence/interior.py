"""The proof that no ray lowers the objective forever, from a dual point with room around it.

Let r = cost + A'z, and let m be the margins of z in the conjugates' domains. Then the objective's slope at
infinity along d is at least r'd + ‖m * Ad‖₂. So if G = A' diag(m²) A is definite and r'G⁻¹r < 1, the objective
rises along every ray. Any subset of the rows bounds G below, so tall data is sampled first.

Where G is singular, the test runs on independent columns, and no curved row may move along the kernel. What is
left is piecewise linear-quadratic there, and attains its minimum (Frank and Wolfe; Rockafellar, §27 and §31).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ...solvers.arrays import EPS, Array, Entries, Indices, Mask, Matrix, pick, scale_rows, spread
from ...solvers.composite import Composite, Dual, Term
from ...solvers.functions import LogSumExp, Piecewise, recession
from ...solvers.maps import LinearMap
from .lifting import never_falls
from .linear import MOST_QR_WORK, Dependence, definite_solver, lightened, matrix_of, rows_of, stacked, unit_gram, units
from .points import DECISIVE, EXACT, ROUNDING, SHARP

SAMPLE_PER_COLUMN = 4
SAMPLE_GROWTH = 16
LEAST_SAMPLE = 200
ALLOWANCE = 0.25
"""Of the unit ball of moves, for each of the residual, its rounding error and the absorbed columns."""


@dataclass(frozen=True, eq=False)
class Hold:
    """No ray lowers the objective forever."""

    line: Array | None = None
    """None if it rises along every ray. Otherwise this moves each variable that a level ray may move."""

    def confines(self, count: int) -> bool:
        """Whether no level ray moves any of the first variables."""
        return self.line is None or not self.line[:count].any()


def pinned_columns(problem: Composite, level: bool) -> Mask:
    """Variables that no receding direction moves, by the penalties and bounds on single variables."""
    cannot_rise, cannot_fall = np.zeros(problem.size, dtype=bool), np.zeros(problem.size, dtype=bool)
    for term in problem.terms:
        g = term.function
        if (selection := term.map.selection) is None:
            continue
        columns, coefficients = selection
        margins = _sure_margins(term, level)
        if isinstance(margins, np.ndarray) or margins:
            held = columns[margins > 0] if isinstance(margins, np.ndarray) else columns
            cannot_rise[held] = cannot_fall[held] = True
        for edge in recession.domain(g):
            if isinstance(edge.cone, Piecewise):
                rises = edge.sign * coefficients > 0
                cannot_fall[columns[rises]] = cannot_rise[columns[~rises]] = True
    return cannot_rise & cannot_fall


def _sure_margins(term: Term, level: bool) -> Entries:
    """Infinite on the rows that no receding direction moves, whatever the dual point; elsewhere zero."""
    if not (level or term.function.separable) or isinstance(term.function, LogSumExp):
        return 0.0
    room = recession.room(term.function, 0.0)
    if room.mixer is not None:
        return 0.0
    sure = room.margins > 0 if level else room.margins == np.inf
    return np.where(sure, np.inf, 0.0) if isinstance(sure, np.ndarray) else np.inf if sure else 0.0


@dataclass(eq=False)
class Rows:
    """One term's rows over the columns in play, with the dual's entries and margins."""

    term: int
    map: LinearMap
    z: Entries
    margins: Array
    mix: Callable[[Indices], Matrix] | None
    curved: bool

    @cached_property
    def mixer(self) -> Matrix | None:
        return self.mix and self.mix(np.arange(self.map.rows))

    def matrix(self, chosen: Indices) -> Matrix:
        if self.mix is None:
            return rows_of(self.map, chosen)
        mixer = sp.csr_array(self.mix(chosen))
        used = np.unique(mixer.indices).astype(np.intp)
        return mixer[:, used] @ rows_of(self.map, used)

    def mixed(self, u: Array, absolute: bool = False) -> Array:
        return u if self.mixer is None else (abs(self.mixer) if absolute else self.mixer) @ u

    def reach(self, margins: Array) -> Array:
        """The most that moves within these margins add to each column's residual."""
        return self.map.abs_rmatvec(margins if self.mixer is None else abs(self.mixer).T @ margins)

    @property
    def firm(self) -> Indices:
        """The rows that may not move along the kernel."""
        return np.arange(len(self.margins)) if self.curved else np.flatnonzero(self.margins > 0)

    def stays_along(self, line: Array) -> bool:
        change = np.abs(self.mixed(self.map.matvec(line)))
        return bool(np.all((change <= SHARP * self.mixed(self.map.abs_matvec(np.abs(line)), True))[self.firm]))


class DualPoint:
    """An admitted z, or zero, on the columns that no penalty or bound pins."""

    def __init__(self, problem: Composite, z: Dual | None, curved: Sequence[bool] | None = None) -> None:
        self.size, self.terms, level = problem.size, problem.terms, never_falls(problem)
        self.free = np.flatnonzero(~pinned_columns(problem, level))
        self.cost = problem.cost[self.free]
        self.rows: list[Rows] = []
        self.is_admitted = z is not None or level or all(recession.never_falls(term.function) for term in problem.terms)
        for index, term in enumerate(problem.terms if self.is_admitted else ()):
            if (linear := self._restricted(term.map)) is not None:
                part = 0.0 if z is None else z[index]
                room = recession.room(term.function, part)
                # Around zero the sure rows have room already.
                margins = room.margins if z is None else np.maximum(room.margins, _sure_margins(term, level))
                is_curved = not recession.is_piecewise(term.function) if curved is None else curved[index]
                self.rows.append(Rows(index, linear, part, spread(margins, linear.rows), room.mixer, is_curved))
        self.residual, self.magnitudes = self.cost.copy(), np.abs(self.cost)
        for rows in self.rows:
            if isinstance(rows.z, np.ndarray):
                self.residual += rows.map.rmatvec(rows.z)
                # Margins are differences, so their rounding counts too.
                own = np.where(rows.margins < np.inf, rows.margins, 0.0) if rows.curved else 0.0
                self.magnitudes += rows.map.abs_rmatvec(np.abs(rows.z) + own)
        self.rounding = EPS * (8 + np.sqrt(sum(rows.map.rows for rows in self.rows)))
        for rows in self.rows:
            self._make_finite(rows)

    def _restricted(self, linear: LinearMap) -> LinearMap | None:
        if len(self.free) == self.size:
            return linear
        spans = (np.searchsorted(self.free, (piece.start, piece.span.stop)) for piece in linear.pieces)
        return LinearMap.of(linear.columns(self.free)) if any(first < last for first, last in spans) else None

    def _make_finite(self, rows: Rows) -> None:
        """Any margin will do for an infinite one. Take the largest that drowns no column."""
        if not self.magnitudes.any():
            rows.margins = (rows.margins > 0).astype(float)
        elif (infinite := rows.margins == np.inf).any():
            inverse = np.divide(1, self.magnitudes, out=np.zeros(len(self.free)), where=self.magnitudes > 0)
            load = rows.mixed(rows.map.abs_matvec(inverse), absolute=True)
            largest = np.divide(1, load, out=np.ones(len(load)), where=load > 0)
            if rows.mixer is None and isinstance(rows.z, np.ndarray):
                # Each equation may have units of its own.
                is_constraint = self.terms[rows.term].function.is_constraint
                row_units = units(matrix_of(rows.map))[0] if is_constraint else 1.0
                largest = np.maximum(largest, 1e-4 * np.abs(rows.z / row_units).max() * row_units)
            rows.margins = np.where(infinite, largest, rows.margins)

    def capacities(self) -> Array:
        """The residual that each column can pass to a row that holds this column alone."""
        capacities = np.zeros(self.size)
        for rows in self.rows:
            if rows.mix is None and (selection := self.terms[rows.term].map.selection) is not None:
                np.maximum.at(capacities, selection[0], rows.margins * np.abs(selection[1]))
        return capacities[self.free]

    def weighted(self, chosen: Sequence[Indices]) -> Matrix:
        pairs = [(rows, some) for rows, some in zip(self.rows, chosen, strict=True) if len(some)]
        return stacked(
            [scale_rows(rows.matrix(some), pick(rows.margins, some)) for rows, some in pairs], len(self.free)
        )

    def hold(self) -> Hold | None:
        if not len(self.free):
            return Hold()
        if not self.is_admitted:
            return None
        if any(rows.curved for rows in self.rows) and not any(rows.margins.any() for rows in self.rows):
            return None
        doubt, capacities = np.abs(self.residual) + self.rounding * self.magnitudes, self.capacities()
        if capacities.all() and np.linalg.norm(doubt / capacities) <= 2 * ALLOWANCE:
            return Hold()
        ample = capacities > np.maximum(doubt * DECISIVE * np.sqrt(len(doubt)), 1e-4 * self.magnitudes)
        kept = np.flatnonzero(~ample)
        largest_move = 2 * ALLOWANCE
        if ample.any() and self.magnitudes.any():
            reach = sum(rows.reach(rows.margins) for rows in self.rows)
            largest_move = min(
                largest_move, ALLOWANCE / float(np.linalg.norm(reach / np.where(ample, capacities, np.inf)))
            )
        most = LEAST_SAMPLE + SAMPLE_PER_COLUMN * len(kept)
        while any(rows.map.rows > 2 * most for rows in self.rows):
            if found := self._hold_on(kept, largest_move, most):
                return found
            most *= SAMPLE_GROWTH
        return self._hold_on(kept, largest_move, None)

    def _hold_on(self, kept: Indices, largest_move: float, most: int | None) -> Hold | None:
        weighted = self.weighted([_sample(np.flatnonzero(rows.margins > 0), most) for rows in self.rows])
        error = self.rounding * self.magnitudes
        if (lighter := lightened(weighted)) is not None and self._absorbs(lighter, kept, error, largest_move):
            return Hold()
        if (absorbs := self._absorbs(weighted, kept, error, largest_move)) is not None:
            return Hold() if absorbs else None
        firm = [(rows, _sample(rows.firm, most)) for rows in self.rows]
        matrix = stacked([rows.matrix(some) for rows, some in firm if len(some)], len(self.free))
        dependence = Dependence.of(matrix[:, kept]).sharpened()
        line = np.zeros(len(self.free))
        line[kept] = dependence.generic()
        if not line.any():
            return None
        if all(len(rows.firm) == rows.map.rows for rows in self.rows):
            # The cost may slope along the kernel, and so may a log-sum-exp whose entries all shift alike.
            if abs(self.cost @ line) > SHARP * (np.abs(self.cost) @ np.abs(line)):
                return None
            if abs(self.residual @ line) > SHARP * (self.magnitudes @ np.abs(line)):
                return None
        else:
            # Piecewise rows move along the kernel, so the residual there cannot be corrected: it must be rounding.
            worst = np.max(np.abs(self.residual[kept]) / np.where(self.magnitudes > 0, self.magnitudes, 1)[kept])
            if worst > ROUNDING:
                return None
            error = DECISIVE * max(worst, self.rounding) * self.magnitudes
        if not self._absorbs(weighted, kept[dependence.basis], error, largest_move):
            return None
        if not all(rows.stays_along(line) for rows in self.rows):
            return None
        whole = np.zeros(self.size)
        whole[self.free] = line
        return Hold(whole)

    def _absorbs(self, weighted: Matrix, columns: Indices, error: Array, largest_move: float) -> bool | None:
        """Whether a short move cancels these columns' residual and any such error. None if they may be dependent."""
        if not len(columns):
            return True
        if weighted.shape[0] < len(columns):
            return None
        matrix = weighted if len(columns) == weighted.shape[1] else weighted[:, columns]
        gram, lengths = unit_gram(matrix)
        if not (lengths.all() and np.isfinite(lengths).all()):
            return None
        residual, allowed = self.residual[columns] / lengths, largest_move / 2
        least_singular_value = float(np.linalg.norm(error[columns] / lengths)) / allowed
        resolved = EPS * (100 + len(columns) + 10 * np.sqrt(matrix.shape[0]))
        if solve := definite_solver(gram, -(resolved + least_singular_value**2)):
            return bool(residual @ solve(residual) <= allowed**2)
        # A Gram matrix squares the condition number.
        if not isinstance(matrix, np.ndarray) or matrix.size * len(columns) > MOST_QR_WORK:
            return None
        _, values, vectors = np.linalg.svd(np.linalg.qr(matrix / lengths, mode="r"))
        if values[-1] <= max(least_singular_value, DECISIVE * EXACT):
            return None
        return bool(np.linalg.norm(vectors @ residual / values) <= allowed)


def _sample(rows: Indices, most: int | None) -> Indices:
    if most is None or len(rows) <= most:
        return rows
    # Steps of the golden ratio follow no period of a balanced design.
    places = np.sort((np.arange(most) * 0.6180339887498949 % 1 * len(rows)).astype(np.intp))
    return rows[places[np.append(True, places[1:] > places[:-1])]]


def grows_by_structure(problem: Composite) -> bool:
    """Whether each term is bounded below and either piecewise or growing with its argument, or none is an objective."""
    functions = [term.function for term in problem.terms]
    if not never_falls(problem):
        return False
    return all(recession.is_piecewise(g) or recession.has_room_at_zero(g) for g in functions) or all(
        g.is_constraint for g in functions
    )
