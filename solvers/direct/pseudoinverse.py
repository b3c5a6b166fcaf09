"""The pseudoinverse of Σ A'HA: by Cholesky where the conditioning allows it, and otherwise by QR of the rows.

Rank is decided after the columns are scaled to unit length, so it does not depend on their units.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from ..arrays import EPS, Array, Indices, dense, pick, spread
from ..functions import Quadratic
from ..gram import Hessian, add_gram, is_diagonal, times
from ..maps import LinearMap
from ..memory import require_dense

Part = tuple[LinearMap, Hessian]

TRUSTED = 1e-10
"""The least reciprocal condition number of a Gram matrix whose Cholesky factor is used."""
DEPENDENT = 16 * EPS
"""A unit column this near the span of the others, times the root of the matrix's size, is dependent."""
CHUNK_ENTRIES = 1 << 20


class Pseudoinverse:
    """With unit columns, the `basic` ones have the Gram matrix R'R, and the others are basic @ `combination`."""

    def __init__(self, name: str, upper: Array, order: Indices, rank: int, lengths: Array) -> None:
        self.name, self.lengths, self.basic, self.others = name, lengths, order[:rank], order[rank:]
        self.upper = np.asfortranarray(upper[:rank, :rank])
        self.condition = 1 / max(lapack.dtrcon(self.upper)[0], EPS) if rank else 1.0
        self.error = EPS * (self.condition if name == "QR" else self.condition**2)
        self.combination = np.zeros((rank, len(self.others)))
        if self.combination.size:
            self.combination = solve_triangular(self.upper, upper[:rank, rank:], check_finite=False)
            # Noise here would tie in unrelated variables, whose units may magnify it without limit.
            sizes = np.abs(self.combination)
            self.combination[sizes < min(16 * self.error, 1e-8) * sizes.max(axis=0)] = 0

    def solve(self, right_side: Array) -> Array:
        """Some solution for each column of a right side that is in the range."""
        lengths = self.lengths[self.basic].reshape(-1, *[1] * (right_side.ndim - 1))
        solution = np.zeros(right_side.shape)
        if len(self.basic):
            solution[self.basic] = lapack.dpotrs(self.upper, right_side[self.basic] / lengths)[0] / lengths
        return solution

    def flat(self, amounts: Array) -> Array:
        """The direction of no curvature that changes the dependent columns, at unit length, by these amounts."""
        direction = np.empty(len(self.lengths))
        direction[self.others], direction[self.basic] = amounts, -self.combination @ amounts
        return direction / self.lengths

    def ray(self, cost: Array) -> Array | None:
        if not len(self.others) or not cost.any():
            return None
        scaled = cost / self.lengths
        reduced = scaled[self.others] - scaled[self.basic] @ self.combination
        noise = np.abs(scaled[self.others]) + np.abs(scaled[self.basic]) @ np.abs(self.combination)
        reduced[np.abs(reduced) <= max(1e-9, 100 * self.error) * noise] = 0
        return self.flat(-reduced) if reduced.any() else None

    def shortest(self, x: Array) -> Array:
        """x projected on the row space, in the units it is given in."""
        if not len(self.others):
            return x
        shortest = x.copy()
        shortest[self.others] = 0
        if self.combination.any():
            tied, columns, q, r, pivots = self._row_space
            scaled = x * self.lengths
            held = scaled[self.basic[tied]] + self.combination[tied] @ scaled[self.others]
            shortest[columns] = q @ solve_triangular(r, held[pivots], trans="T", check_finite=False)
        return shortest

    @cached_property
    def _row_space(self) -> tuple[Indices, Indices, Array, Array, Indices]:
        """Sorted rows and pivoted columns keep QR accurate whatever the units (Cox and Higham, 1998)."""
        tied = np.flatnonzero(self.combination.any(axis=1))
        columns = np.concatenate([self.basic[tied], self.others])
        basis = np.vstack([np.eye(len(tied)), self.combination[tied].T]) * self.lengths[columns, None]
        order = np.argsort(-np.abs(basis).max(axis=1))
        q, r, pivots = qr(basis[order], mode="economic", pivoting=True, check_finite=False)
        return tied, columns[order], q, r, pivots


def upper_gram(parts: Sequence[Part], ridge: Array) -> Array:
    require_dense(len(ridge), len(ridge), "the normal equations", copies=2)
    upper = np.diag(ridge)
    for linear_map, hessian in parts:
        add_gram(upper, linear_map, hessian)
    return upper


def by_cholesky(upper: Array, parts: Sequence[Part], ridge: Array) -> Pseudoinverse | None:
    """From the upper triangle of the Gram matrix, which is overwritten. None if that has lost too many digits."""
    size, lengths = len(upper), _lengths(upper.diagonal())
    upper /= lengths
    upper /= lengths[:, None]
    factor, failed = lapack.dpotrf(upper.T, lower=True)
    if (
        not failed
        and (found := Pseudoinverse("Cholesky", factor.T, np.arange(size), size, lengths)).error < EPS / TRUSTED
    ):
        return found
    factor, order, rank, _ = lapack.dpstrf(upper.T, tol=TRUSTED, lower=True, overwrite_a=True)
    found = Pseudoinverse("Cholesky", np.triu(factor.T), order - 1, rank, lengths)
    if found.error > EPS / TRUSTED or 10 * (size - rank) > max(size, 100):
        return None
    # The Gram matrix cannot tell dependence from near dependence, so the rows have the last word.
    limit = DEPENDENT * np.sqrt(size + sum(linear_map.rows for linear_map, _ in parts))
    for amounts in np.eye(size - rank):
        direction = found.flat(amounts)
        images = [(m.matvec(direction), hessian) for m, hessian in parts]
        squares = ridge @ direction**2 + sum(abs(image @ times(hessian, image)) for image, hessian in images)
        if squares > limit**2 * np.sum((direction * lengths) ** 2):
            return None
    return found


def by_qr(parts: Sequence[Part], ridge: Array) -> Pseudoinverse:
    """Tall data is reduced to a triangle some rows at a time, so it is never copied whole."""
    size, rows = len(ridge), 0
    reduced = np.empty((0, size))
    for chunk in _root_rows(parts, ridge):
        reduced, rows = np.vstack([reduced, chunk]), rows + len(chunk)
        if len(reduced) > 2 * size:
            reduced = qr(reduced, mode="raw", overwrite_a=True, check_finite=False)[1]
    largest = _lengths(np.abs(reduced).max(axis=0, initial=0.0)) ** 2
    lengths = largest * _lengths(np.sum((reduced / largest) ** 2, axis=0))
    if not rows:
        return Pseudoinverse("QR", reduced, np.arange(size), 0, lengths)
    _, upper, order = qr(reduced / lengths, mode="raw", pivoting=True, overwrite_a=True, check_finite=False)
    least = DEPENDENT * np.sqrt(rows + size)
    if not all(is_diagonal(hessian) for _, hessian in parts):
        # A quadratic form is given as a square, so its root has only half the digits.
        least = np.sqrt(least)
    rank = int(np.count_nonzero(np.abs(upper.diagonal()) > least))
    return Pseudoinverse("QR", upper, order, rank, lengths)


def _lengths(squares: Array) -> Array:
    return np.sqrt(np.where(squares > 0, squares, 1))


def _root_rows(parts: Sequence[Part], ridge: Array) -> Iterator[Array]:
    """The rows of a matrix M with M'M = Σ A'HA + diag(ridge)."""
    height = max(4 * len(ridge), CHUNK_ENTRIES // len(ridge))
    for linear_map, hessian in parts:
        if not is_diagonal(hessian):
            yield dense(Quadratic(hessian).root @ linear_map.matrix())
            continue
        for first in range(0, linear_map.rows, height):
            rows = np.arange(first, min(first + height, linear_map.rows))
            chunk = linear_map if len(rows) == linear_map.rows else linear_map.take(rows)
            yield chunk.dense() * spread(np.sqrt(pick(hessian, rows)), len(rows))[:, None]
    ridged = np.flatnonzero(ridge)
    yield (ridged[:, None] == np.arange(len(ridge))) * np.sqrt(ridge)
