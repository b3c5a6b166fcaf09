"""Disjoint group norms Σ weight_g ‖scale ∘ (x - centre)‖₂."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Indices, Mask, spread
from ..compiled import kernel
from ..composite import Term
from ..functions import GroupNorm
from .inner import inner_kernel
from .kinks import Kinks, least_slope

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
            function, selection = term.function, term.map.selection
            assert isinstance(function, GroupNorm) and selection is not None
            columns, scale = selection
            weights = spread(function.weights, len(function.sizes))
            parts.append((function.sizes, columns, scale, 0.0 - term.offset / scale, weights))
        sizes, members, scale, centre, weight = map(np.concatenate, zip(*parts, strict=True))
        return Groups(np.append(0, np.cumsum(sizes)), members, scale, centre, weight)

    def within(self, columns: Indices, size: int) -> "Groups | None":
        """The groups among these columns, which hold each wholly or not at all, numbered as the columns are."""
        places = np.full(size, -1)
        places[columns] = np.arange(len(columns))
        members = places[self.members]
        inside, kept = (members >= 0).nonzero()[0], (members[self.first[:-1]] >= 0).nonzero()[0]
        if not len(kept):
            return None
        first = np.concatenate([inside.searchsorted(self.first[kept]), (len(inside),)])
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


@inner_kernel(forceinline=True)
def span(groups: Groups, group: int) -> range:
    """The places of a group's members."""
    return range(np.uintp(groups.first[group]), np.uintp(groups.first[group + 1]))


@inner_kernel()
def norm(groups: Groups, group: int, x: Array) -> float:
    square = 0.0
    for m in span(groups, group):
        square += (groups.scale[m] * (x[np.uintp(groups.members[m])] - groups.centre[m])) ** 2
    return float(np.sqrt(square))


@inner_kernel()
def strain(groups: Groups, group: int, kinks: Kinks, x: Array, gradient: Array) -> float:
    """The share of a group's weight that it takes to cancel what the kinks leave of the gradient."""
    square = 0.0
    for m in span(groups, group):
        j = np.uintp(groups.members[m])
        square += (least_slope(kinks, j, x[j], gradient[j]) / groups.scale[m]) ** 2
    return float(np.sqrt(square) / groups.weight[group])


@inner_kernel()
def crossing(groups: Groups, group: int, x: Array, step: Array) -> float:
    """The length of step at which a group passes its centre; infinite if it never does."""
    square = inward = 0.0
    for m in span(groups, group):
        u = groups.scale[m] * (x[groups.members[m]] - groups.centre[m])
        square, inward = square + u * u, inward - u * groups.scale[m] * step[groups.members[m]]
    return square / inward if inward > 0 else np.inf


@kernel(lean=True)
def first_crossing(groups: Groups, x: Array, step: Array) -> float:
    first = np.inf
    for group in range(len(groups.weight)):
        first = min(first, crossing(groups, group, x, step))
    return first


@inner_kernel()
def grouped_change(groups: Groups, old: Array, new: Array) -> float:
    """Of the norms, from that of their squares, which does not cancel."""
    total = 0.0
    for group in range(len(groups.weight)):
        squares = 0.0
        for m in span(groups, group):
            j, scale, centre = groups.members[m], groups.scale[m], groups.centre[m]
            squares += scale * (new[j] - old[j]) * (scale * (old[j] - centre) + scale * (new[j] - centre))
        if squares != 0:
            total += groups.weight[group] * squares / (norm(groups, group, old) + norm(groups, group, new))
    return total
