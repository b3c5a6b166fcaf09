"""The directions from a solution into a product of faces: {d : Ed = 0, Gd ≥ 0, Ad within each hull}.

The test of the cone Gd ≥ 0 is Mangasarian's, from "Uniqueness of solution in linear programming" (1979).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from ...solvers.arrays import Array, Indices, Mask
from ...solvers.composite import Composite, Term
from ...solvers.functions import Function
from ...solvers.functions.faces import Face, Pair, has_faces
from ...solvers.functions.hulls import Hull
from ...solvers.gauge import Gauge
from ...solvers.maps import LinearMap
from ...solvers.products import still_rows
from ...solvers.rank import Kernel, generic_weights, holds_rays, kernel, restricted
from ...solvers.strictness import Rows, strict_stack
from .comparisons import Chain, Graph, comparisons
from .structure import strict_kernel, work_limit

NOISE = 1e-11
"""What counts as zero beside vectors of length one."""
MOST_DIMENSIONS = 400
BASIS_ENTRIES = 2_000_000
LP_WORK = 5000
"""What one entry of a linear program costs, in dense operations."""
LP_ITERATIONS = 2000
PINNING_ROUNDS = 4

Chosen = dict[Term, Indices]
"""Some rows of some terms."""
Reader = Callable[[Function, Pair, float], Face]


class Faces:
    """One face for each term. `stack` holds E, which takes in every hull that its other rows pin."""

    def __init__(
        self, problem: Composite, gauge: Gauge, read: Reader, share: float = 1.0, earlier: "Faces | None" = None
    ) -> None:
        """Each step may use this `share` of the work limit. Earlier faces with the same E lend their kernel."""
        self.problem, self.gauge, self.work = problem, gauge, share * work_limit(problem)
        pairs = gauge.pairs.items()
        self.faces = {term: read(term.function, pair, gauge.doubt) for term, pair in pairs if has_faces(term.function)}
        self.pinned = {term: face.pinned.copy() for term, face in self.faces.items()}
        self._strict = strict_stack(problem)
        for term, hull in self.hulls.items():
            if holds_rays(self.stack, term.map, hull, gauge.doubt, self.work):
                self.pinned[term][hull.rows] = True
        if self.hulls:
            self._pin_hulls(lambda part: part.abs_matvec(np.ones(part.cols)) == 0)
        self.sample: Kernel | None = earlier.sample if earlier and self._pins_as(earlier) else self._sampled(share)
        """One generic vector of ker E."""
        for _ in range(PINNING_ROUNDS):
            if self.sample is None or self.sample.is_zero or not self._pin_hulls(self._still_on_sample):
                break
            self.sample = self.kernel(most=1)

    @property
    def stack(self) -> list[Rows]:
        return self._strict + [(term.map, np.flatnonzero(rows)) for term, rows in self.pinned.items()]

    @property
    def hulls(self) -> dict[Term, Hull]:
        faces = self.faces.items()
        return {term: face.hull for term, face in faces if face.hull and not self.pinned[term][face.hull.rows].all()}

    @property
    def half_lines(self) -> dict[Term, tuple[Array, Array]]:
        """The side and the slack of each row."""
        faces = self.faces.items()
        return {term: (face.side, face.slack) for term, face in faces if not (face.side is None or face.slack is None)}

    @property
    def apexes(self) -> dict[Term, Indices]:
        return {term: apexes for term in self.hulls if (apexes := self.faces[term].apexes) is not None}

    def _pins_as(self, other: "Faces") -> bool:
        mine, theirs = self.pinned, other.pinned
        return mine.keys() == theirs.keys() and all(np.array_equal(mine[term], theirs[term]) for term in mine)

    def _sampled(self, share: float) -> Kernel | None:
        is_held = any(rows.any() for rows in self.pinned.values())
        return self.kernel(most=1) if is_held or share < 1 else strict_kernel(self.problem)

    def _still_on_sample(self, part: LinearMap) -> Mask:
        assert self.sample is not None
        return still_rows(part, self.sample.generic())

    def _pin_hulls(self, still: Callable[[LinearMap], Mask]) -> bool:
        grew = False
        for term, hull in self.hulls.items():
            known = still(term.map)[hull.rows]
            pinned = hull.pinned_by(known, self.gauge.doubt)
            self.pinned[term][hull.rows[pinned]] = True
            grew |= bool(np.any(pinned & ~known))
        return grew

    def kernel(self, also: Chosen | None = None, most: int | None = None) -> Kernel | None:
        """Of E and these further rows."""
        size = self.problem.size
        most = most or max(1, min(MOST_DIMENSIONS, BASIS_ENTRIES // size, int(np.sqrt(self.work / size))))
        return kernel(self.stack + [(term.map, rows) for term, rows in (also or {}).items()], size, most, self.work)

    def order_graph(self, tight: Chosen) -> Chain | Graph | None:
        """The directions as a graph, if all rows only compare variables."""
        ordered = [(term.map, rows, self.half_lines[term][0][rows]) for term, rows in tight.items()]
        return None if self.hulls else comparisons(self.stack, ordered, self.problem.size)

    def orthonormal(self, basis: Array) -> Array:
        """A basis of the same space that is orthonormal in the variables' units, and keeps its rows of zeros."""
        moving, units = basis.any(axis=1), self.gauge.x_size[:, None]
        result = np.zeros_like(basis)
        if moving.any():
            scaled = basis[moving] / units[moving]
            # Dividing by R keeps small rows accurate, which forming Q would not.
            result[moving] = solve_triangular(np.linalg.qr(scaled, mode="r"), scaled.T, trans="T").T
        return result * units

    def half_line_rates(self, chosen: Chosen, basis: Array) -> tuple[Array, Array]:
        """G times an orthonormal basis, with each row divided by its magnitude; and those magnitudes."""
        lengths = np.linalg.norm(basis, axis=1)
        sizes = np.concatenate([term.map.abs_matvec(lengths)[rows] for term, rows in chosen.items()])
        sizes[sizes == 0] = 1
        sides = np.concatenate([self.half_lines[term][0][rows] for term, rows in chosen.items()])
        rates = np.vstack([moves(term.map, basis, rows) for term, rows in chosen.items()]) * (sides / sizes)[:, None]
        return np.where(np.abs(rates) > NOISE, rates, 0.0), sizes

    def one_sided_rates(self, tight: Chosen, basis: Array) -> Array:
        """Of the tight half-lines, and of the rays that start at the solution."""
        rates = [self.half_line_rates(tight, basis)[0] if tight else np.zeros((0, basis.shape[1]))]
        for term, apexes in self.apexes.items():
            hull = self.hulls[term]
            along = hull.coordinates(moves(term.map, basis, hull.rows) / hull.units[:, None])[apexes]
            rates.append(np.where(np.abs(along) > self.gauge.doubt, along, 0.0))
        return np.vstack(rates)

    def can_test_hulls(self, found: Kernel) -> bool:
        rows, width = sum(len(hull.rows) for hull in self.hulls.values()), found.basis.shape[1]
        return found.is_complete and 20.0 * rows * width**2 <= self.work and rows * width <= 10 * BASIS_ENTRIES

    def along_hulls(self, basis: Array, angle: float) -> Array:
        """The part of an orthonormal basis's span that moves each curved term within this angle of its hull."""
        hulls = self.hulls
        if not hulls or not basis.shape[1]:
            return basis
        moved = np.vstack([moves(term.map, basis, hull.rows) / hull.units[:, None] for term, hull in hulls.items()])
        images, lengths, turn = np.linalg.svd(moved, full_matrices=len(moved) < basis.shape[1])
        rank = np.count_nonzero(lengths > NOISE)
        parts = np.split(images[:, :rank], np.cumsum([len(hull.rows) for hull in hulls.values()])[:-1])
        off = np.vstack([hull.off_face(part) for hull, part in zip(hulls.values(), parts, strict=True)])
        _, sines, within = np.linalg.svd(off, full_matrices=False)
        flat = turn[:rank].T @ (within[sines <= angle] / lengths[:rank]).T
        return basis @ np.linalg.qr(np.hstack([turn[rank:].T, flat]))[0]


def moves(part: LinearMap, basis: Array, rows: Indices) -> Array:
    """Some rows of the map times the basis."""
    if basis.shape[1] <= 4:
        return np.column_stack([part.matvec(column)[rows] for column in basis.T])
    moving = np.flatnonzero(basis.any(axis=1))
    return restricted(part, rows, moving) @ basis[moving]


def half_line_rows(faces: Faces) -> dict[Term, Indices]:
    return {term: np.flatnonzero(side) for term, (side, _) in faces.half_lines.items() if side.any()}


def slacks_of(faces: Faces, chosen: dict[Term, Indices]) -> Array:
    return np.maximum(np.concatenate([faces.half_lines[term][1][rows] for term, rows in chosen.items()]), 0)


def split(chosen: Chosen, values: Array) -> dict[Term, Array]:
    """One value per chosen row, by term."""
    return dict(zip(chosen, np.split(values, np.cumsum([len(rows) for rows in chosen.values()])[:-1]), strict=True))


@dataclass(frozen=True, eq=False)
class Opening:
    """The cone Hy ≥ 0, seen from both sides."""

    inward: Array
    """A y with Hy > 0 in every row where any y of the cone has that."""
    multipliers: Array
    """v with H'v = 0 that is positive on all other rows, and so proves that they cannot move."""


def opening(rates: Array, work: float) -> Opening | None:
    """None if the linear program is too large, or its answer does not hold to rounding."""
    multipliers = np.where(rates.any(axis=1), 0.0, 1.0)
    live = np.flatnonzero(multipliers == 0)
    lengths = np.linalg.norm(rates[live], axis=1)
    rows = rates[live] / lengths[:, None]
    guess = np.linalg.lstsq(rows, np.ones(len(rows)))[0] if len(rows) else np.zeros(rates.shape[1])
    shortfall = 1 - rows @ guess
    if np.all(shortfall < 0.9):
        return Opening(guess, multipliers)
    if np.all(shortfall > 0.01):
        inward, weights = np.zeros_like(guess), shortfall
    elif LP_WORK * rows.size <= work and (answer := _widest_slacks(rows)):
        inward, weights = answer
    else:
        return None
    held = weights > 0
    if held.any():
        weights[held] -= rows[held] @ np.linalg.lstsq(rows[held], weights[held], rcond=NOISE / 100)[0]
    if np.any(weights[held] < 1e-3):
        return None
    multipliers[live] = weights / lengths
    return Opening(inward, multipliers)


def _widest_slacks(rows: Array) -> tuple[Array, Array] | None:
    """Maximise Σs subject to Hy ≥ s, 0 ≤ s ≤ 1: y, and the multipliers of the rows that are left at zero."""
    import scipy.sparse as sp
    from scipy.optimize import linprog

    count, width = rows.shape
    answer = linprog(
        np.r_[np.zeros(width), -np.ones(count)],
        sp.hstack([sp.coo_array(-rows), sp.eye_array(count)]),
        np.zeros(count),
        bounds=[(None, None)] * width + [(0, 1)] * count,
        method="highs-ds",
        options={"maxiter": LP_ITERATIONS},
    )
    if answer.status != 0:
        return None
    return answer.x[:width], np.where(answer.x[width:] < 0.5, -answer.ineqlin.marginals, 0.0)


def ways_out(faces: Faces, tight: Chosen, user_size: int, angle: float) -> list[Array]:
    """Directions that keep to the faces, tight half-lines included, and move the user's variables."""
    tight = {term: rows for term, rows in tight.items() if len(rows)}
    if tight and (graph := faces.order_graph(tight)) is not None:
        loose = np.flatnonzero(~graph.grounded()[:user_size])
        lifts = (graph.lift(column) for column in loose[:: len(loose) // 2 + 1])
        return [_cleaned(d, faces.gauge.x_size) for d in lifts]
    for one_sided in (False, True) if tight or faces.apexes else (False,):
        found = faces.kernel(None if one_sided else tight) if tight or faces.hulls else faces.sample
        if found is None or not found.basis[:user_size].any():
            continue
        if faces.hulls and not faces.can_test_hulls(found):
            found = faces.kernel(tight | {term: hull.rows for term, hull in faces.hulls.items()})
            basis = faces.orthonormal(found.basis) if found else np.zeros((faces.problem.size, 0))
        else:
            basis = faces.along_hulls(faces.orthonormal(found.basis), angle)
        user = basis[:user_size] / faces.gauge.x_size[:user_size, None]
        if np.abs(user).max(initial=0.0) <= (angle if faces.hulls else NOISE):
            continue
        wanted = user.T @ generic_weights(user_size, 1)[:, 0]
        if one_sided:
            steps = _into_cone(faces.one_sided_rates(tight, basis), wanted, faces.work)
        else:
            steps = [] if np.any(faces.one_sided_rates({}, basis)) else [wanted, -wanted]
        if steps:
            return [_cleaned(basis @ step, faces.gauge.x_size) for step in steps]
    return []


def _into_cone(rates: Array, wanted: Array, work: float) -> list[Array]:
    """Points of the cone Hy ≥ 0 that lean toward `wanted`, and away from it."""
    signs = np.all(rates >= 0, axis=0).astype(float) - np.all(rates <= 0, axis=0)
    if np.any(np.abs(signs * wanted) > 1e-3):
        return [signs]
    if (opened := opening(rates, work)) is None:
        return []
    held = opened.multipliers > 0
    _, lengths, turn = np.linalg.svd(rates[held], full_matrices=False)
    normals = turn[lengths > NOISE]
    if len(normals) == len(wanted):
        return []
    inward, wanted = (y - normals.T @ (normals @ y) for y in (opened.inward, wanted))
    room, need = rates[~held] @ inward, np.abs(rates[~held] @ wanted)
    if np.any(room <= 0):
        return []
    lead = 2 * np.max(need / room, initial=0.0) or 1.0
    return [lead * inward + wanted, lead * inward - wanted]


def _cleaned(d: Array, units: Array) -> Array:
    sizes = np.abs(d) / units
    return np.where(sizes > 1e-14 * sizes.max(), d, 0.0) / (sizes.max() or 1.0)
