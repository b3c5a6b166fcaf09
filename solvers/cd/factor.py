"""A Cholesky factor of the Hessian on the support, kept up to date as variables come and go.

Removal is the rank-one update of Gill, Golub, Murray and Saunders (1974). A removed variable leaves a row of
the identity behind, so nothing is moved until the next fresh factorisation.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf

from ..arrays import Array, Indices
from ..compiled import kernel
from .inner import inner_kernel

DAMPING = 1e-12
"""The share of the diagonal that is added, so that a step along a flat direction is long but finite."""
KERNEL_WORK = 2e8
LATER_SOLVES = 30
"""About so many solves pay for the vacant slots that an update leaves."""
UPDATE_SECONDS, FACTOR_SECONDS, GATHER_SECONDS = 2.5e-10, 8e-12, 4e-9
"""Per entry of the matrix for one update, per order cubed for a factorisation, and per entry to prepare one."""


def damped_cholesky(matrix: Array) -> Array | None:
    """R with R'R a little above the matrix, whose diagonal is overwritten."""
    diagonal = matrix.diagonal().copy()
    for damping in (DAMPING, 1e3 * DAMPING, 1e6 * DAMPING):
        matrix.flat[:: len(matrix) + 1] = diagonal * (1 + damping)
        lower, failed = dpotrf(matrix.T, lower=True)
        if not failed:
            return np.asarray(lower.T)
    return None


def factor_seconds(order: int) -> float:
    return order * order * (GATHER_SECONDS + FACTOR_SECONDS * order)


class Factor:
    """R'R is the Hessian over the variables `slots[:count]`, where -1 marks one that was removed."""

    def __init__(self) -> None:
        self.upper, self.slots, self.count = np.empty((0, 0)), np.empty(0, dtype=np.intp), 0

    def seconds(self, face: Indices, size: int) -> float:
        """The predicted time to cover this face."""
        gone, new, vacant = _differences(self.slots[: self.count], face, size)
        return min(self._update_seconds(len(gone), len(new), vacant), factor_seconds(len(face)))

    def cover(self, face: Indices, gram: Array, diagonal: Array) -> bool:
        """Become the factor over `face` of the Gram matrix with this diagonal, if there is one."""
        gone, new, vacant = _differences(self.slots[: self.count], face, len(diagonal))
        if self._update_seconds(len(gone), len(new), vacant) < factor_seconds(len(face)):
            self.count = _update(self.upper, self.slots, self.count, gone, new, gram, diagonal)
            return True
        upper = damped_cholesky(submatrix(gram, face, diagonal))
        if upper is None:
            return False
        self.count, capacity = len(face), len(face) + len(face) // 4 + 16
        self.upper, self.slots = np.empty((capacity, capacity)), np.empty(capacity, dtype=np.intp)
        self.upper[: self.count, : self.count], self.slots[: self.count] = upper, face
        return True

    def renumber(self, places: Indices) -> None:
        """Variable j is now places[j], or has left if that is -1."""
        slots = self.slots[: self.count]
        gone = np.flatnonzero((slots >= 0) & (places[slots] < 0))
        if self._update_seconds(len(gone), 0, int(np.count_nonzero(slots < 0))) > factor_seconds(self.count):
            self.count = 0
            return
        _update(self.upper, self.slots, self.count, gone, gone[:0], self.upper, np.empty(0))
        slots[:] = np.where(slots >= 0, places[slots], -1)

    def descend(self, x: Array, gradient: Array, lowest: Array, highest: Array) -> bool:
        """Move x toward the minimum within the limits, in place. False if there is further to go."""
        most_steps = 1 + min(int(KERNEL_WORK / self.count**2), LATER_SOLVES + self.count // 8)
        return _descend(self.upper, self.slots[: self.count], x, gradient, lowest, highest, most_steps)

    def _update_seconds(self, gone: int, new: int, vacant: int) -> float:
        order = self.count + new
        if order > len(self.slots):
            return np.inf
        return UPDATE_SECONDS * ((gone + new) * order**2 + LATER_SOLVES * (order**2 - (order - vacant - gone) ** 2))


@kernel()
def _differences(slots: Indices, face: Indices, size: int) -> tuple[Indices, Indices, int]:
    """The slots to vacate, the variables to add, and the number of slots that are vacant."""
    is_missing, gone, new = np.empty(size, np.intp), np.empty(len(slots), np.intp), np.empty(len(face), np.intp)
    gone_count = new_count = vacant = 0
    for j in range(size):
        is_missing[j] = 0
    for j in face:
        is_missing[j] = 1
    for slot, j in enumerate(slots):
        if j < 0:
            vacant += 1
        elif is_missing[j]:
            is_missing[j] = 0
        else:
            gone[gone_count], gone_count = slot, gone_count + 1
    for j in face:
        if is_missing[j]:
            new[new_count], new_count = j, new_count + 1
    return gone[:gone_count], new[:new_count], vacant


@kernel()
def submatrix(gram: Array, face: Indices, diagonal: Array) -> Array:
    matrix = np.empty((len(face), len(face)))
    for i in range(len(face)):
        for k in range(len(face)):
            matrix[i, k] = gram[face[i], np.uintp(face[k])]
        matrix[i, i] = diagonal[face[i]]
    return matrix


@inner_kernel(fastmath={"reassoc", "contract"})
def _forward(upper: Array, vector: Array) -> None:
    """vector ← R'⁻¹ vector, four rows at a time."""
    for top in range(0, len(vector), 4):
        stop = min(top + 4, len(vector))
        for i in range(top, stop):
            for k in range(top, i):
                vector[i] -= vector[k] * upper[k, i]
            vector[i] /= upper[i, i]
        if stop < len(vector):
            p, q, r, s = vector[top], vector[top + 1], vector[top + 2], vector[top + 3]
            a, b, c, d = upper[top], upper[top + 1], upper[top + 2], upper[top + 3]
            for k in range(np.uintp(stop), np.uintp(len(vector))):
                vector[k] -= p * a[k] + q * b[k] + r * c[k] + s * d[k]


@kernel(fastmath={"reassoc", "contract"})
def solve_factored(upper: Array, vector: Array) -> None:
    """vector ← (R'R)⁻¹ vector."""
    _forward(upper, vector)
    for top in range((len(vector) - 1) // 4 * 4, -1, -4):
        stop = min(top + 4, len(vector))
        if stop < len(vector):
            p, q, r, s = vector[top], vector[top + 1], vector[top + 2], vector[top + 3]
            a, b, c, d = upper[top], upper[top + 1], upper[top + 2], upper[top + 3]
            for k in range(np.uintp(stop), np.uintp(len(vector))):
                p, q, r, s = p - a[k] * vector[k], q - b[k] * vector[k], r - c[k] * vector[k], s - d[k] * vector[k]
            vector[top], vector[top + 1], vector[top + 2], vector[top + 3] = p, q, r, s
        for i in range(stop - 1, top - 1, -1):
            for k in range(i + 1, stop):
                vector[i] -= upper[i, k] * vector[k]
            vector[i] /= upper[i, i]


@inner_kernel(fastmath={"reassoc", "contract"})
def _vacate(upper: Array, slots: Indices, slot: int) -> None:
    count = len(slots)
    for i in range(slot + 1, count):
        if upper[slot, i] != 0:
            length = np.hypot(upper[i, i], upper[slot, i])
            cosine, sine = upper[i, i] / length, upper[slot, i] / length
            kept, spare = upper[i, i:count], upper[slot, i:count]
            for k in range(len(kept)):
                kept[k], spare[k] = cosine * kept[k] + sine * spare[k], cosine * spare[k] - sine * kept[k]
    for i in range(count):
        upper[min(i, slot), max(i, slot)] = 0
    upper[slot, slot], slots[slot] = 1, -1


@kernel()
def border(upper: Array, slots: Indices, count: int, gram_row: Array, column: Array) -> float:
    """Write a variable's column beside the factor, and return its squared length. `column` is scratch."""
    for i in range(count):
        column[i] = gram_row[slots[i]] if slots[i] >= 0 else 0.0
    _forward(upper, column[:count])
    square = 0.0
    for i in range(count):
        upper[i, count] = column[i]
        square += column[i] ** 2
    return square


@kernel()
def _update(upper: Array, slots: Indices, count: int, gone: Indices, new: Indices, gram: Array, diagonal: Array) -> int:
    for slot in gone:
        _vacate(upper, slots[:count], slot)
    column = np.empty(len(slots))
    for j in new:
        pivot = diagonal[j] - border(upper, slots, count, gram[j], column)
        upper[count, count], slots[count] = np.sqrt(max(pivot, 0.0) + DAMPING * diagonal[j]), j
        count += 1
    return count


@kernel()
def _descend(
    upper: Array, slots: Indices, x: Array, gradient: Array, lowest: Array, highest: Array, most_steps: int
) -> bool:
    """Newton steps, each cut short by the first variable to reach a limit, which then stays there."""
    step, remaining = np.empty(len(slots)), 1.0
    for _ in range(most_steps):
        for i in range(len(slots)):
            step[i] = -remaining * gradient[slots[i]] if slots[i] >= 0 else 0.0
        solve_factored(upper, step)
        length, blocker = 1.0, -1
        for i in range(len(slots)):
            if step[i] != 0:
                room = ((highest[slots[i]] if step[i] > 0 else lowest[slots[i]]) - x[slots[i]]) / step[i]
                if room < length:
                    length, blocker = room, i
        for i in range(len(slots)):
            j = slots[i]
            if i == blocker:
                x[j] = highest[j] if step[i] > 0 else lowest[j]
            elif j >= 0:
                x[j] = min(max(x[j] + length * step[i], lowest[j]), highest[j])
        if blocker < 0:
            return True
        _vacate(upper, slots, blocker)
        remaining *= 1 - length
    return False
