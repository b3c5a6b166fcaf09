"""Disjoint group norms Σ weight_g ‖scale ∘ (x - centre)‖₂."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Indices, Mask, spread
from ..composite import Term
from ..functions import GroupNorm

Scalar = TypeVar("Scalar", bound=np.generic)


class Groups(NamedTuple):
    """Group g holds the variables members[first[g]:first[g + 1]]. `scale` and `centre` follow `members`."""

    first: Indices
    members: Indices
    scale: Array
    centre: Array
    weight: Array

    @staticmethod
    def of(terms: Sequence[Term]) -> "Groups":
        parts = []
        for term in terms:
            norm, selection = term.function, term.map.selection
            assert isinstance(norm, GroupNorm) and selection is not None
            columns, scale = selection
            parts.append((norm.sizes, columns, scale, 0.0 - term.offset / scale, spread(norm.weights, len(norm.sizes))))
        sizes, members, scale, centre, weight = map(np.concatenate, zip(*parts, strict=True))
        return Groups(np.append(0, np.cumsum(sizes)), members, scale, centre, weight)

    def within(self, columns: Indices, size: int) -> "Groups | None":
        """The groups among these columns, which hold each wholly or not at all, numbered as the columns are."""
        places = np.full(size, -1)
        places[columns] = np.arange(len(columns))
        members = places[self.members]
        inside = members >= 0
        kept = inside[self.first[:-1]]
        if not kept.any():
            return None
        first = np.append(0, np.cumsum(np.diff(self.first)[kept]))
        return Groups(first, members[inside], self.scale[inside], self.centre[inside], self.weight[kept])

    def sums(self, entries: Array) -> Array:
        return np.add.reduceat(entries, self.first[:-1])

    def for_members(self, by_group: NDArray[Scalar]) -> NDArray[Scalar]:
        return by_group.repeat(self.first[1:] - self.first[:-1])

    def argument(self, x: Array) -> Array:
        return self.scale * (x[self.members] - self.centre)

    def norms(self, u: Array) -> Array:
        return np.sqrt(self.sums(u * u))

    def pull(self, x: Array) -> tuple[Array, Mask]:
        """The gradient by member, which is zero in a group at its centre, and whether each group is."""
        u = self.argument(x)
        norms = self.norms(u)
        resting = norms == 0
        return self.scale * u * self.for_members(self.weight / np.where(resting, 1, norms)), resting

    def strain(self, slopes: Array) -> Array:
        """The share of each weight that it takes to cancel these slopes."""
        return self.norms(slopes[self.members] / self.scale) / self.weight

    def crossings(self, x: Array, step: Array) -> Array:
        """The length of step at which each group passes its centre; infinite if it never does."""
        u = self.argument(x)
        inward = -self.sums(u * self.scale * step[self.members])
        return np.where(inward > 0, self.sums(u * u) / inward, np.inf)

    def change(self, old: Array, new: Array) -> float:
        before, after = self.argument(old), self.argument(new)
        squares = self.sums(self.scale * (new - old)[self.members] * (before + after))
        lengths = self.norms(before) + self.norms(after)
        return float(self.weight @ (squares / np.where(lengths > 0, lengths, 1)))

    def add_hessian(self, matrix: Array, x: Array, face: Indices) -> None:
        """Add the Hessian over the variables `face`, none of which is in a group at its centre."""
        rows = np.full(len(x), -1)
        rows[self.members] = np.arange(len(self.members))
        places = np.flatnonzero(rows[face] >= 0)
        rows = rows[face[places]]
        group = np.searchsorted(self.first, rows, side="right") - 1
        u = self.argument(x)
        norms = self.norms(u)[group]
        root = self.scale[rows] * np.sqrt(self.weight[group] / norms)
        radial = root * u[rows] / norms
        one, other = np.nonzero(group[:, None] == group)
        matrix[places[one], places[other]] -= radial[one] * radial[other]
        matrix[places, places] += root * root
