"""Convex piecewise linear functions of single variables: the sum of all 1-norms, hinges and bounds."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..compiled import kernel
from .inner import inner_kernel

Index = int | np.uintp
"""An unsigned one spares the test for a negative index."""


class Kinks(NamedTuple):
    """Variable j has kinks first[j]:first[j + 1], by increasing position. An infinite slope marks a bound."""

    first: Indices
    position: Array
    left: Array
    right: Array


def summed(size: int, columns: Indices, position: Array, left: Array, right: Array) -> Kinks:
    """The sum of functions with one kink each."""
    is_sorted = (columns[1:] > columns[:-1]).all()
    if not is_sorted:
        order = np.lexsort((position, columns))
        columns, position = columns[order], position[order]
        heads = np.flatnonzero(np.append(True, (np.diff(columns) != 0) | (np.diff(position) != 0)))
        columns, position = columns[heads], position[heads]
        left, right = np.add.reduceat(left[order], heads), np.add.reduceat(right[order], heads)
    first = np.zeros(size + 1, dtype=np.intp)
    np.bincount(columns, minlength=size).cumsum(out=first[1:])
    if not is_sorted:
        _accumulate(first, left, right)
    return Kinks(first, position, left, right)


@kernel()
def _accumulate(first: Indices, left: Array, right: Array) -> None:
    """Add to each kink the slopes that the variable's other kinks have there."""
    others = np.zeros(len(left))
    for j in range(len(first) - 1):
        total = 0.0
        for k in range(first[j], first[j + 1]):
            others[k] = total
            total += right[k]
        total = 0.0
        for k in range(first[j + 1] - 1, first[j] - 1, -1):
            others[k] += total
            total += left[k]
    for k in range(len(left)):
        left[k] += others[k]
        right[k] += others[k]


@kernel()
def taken(kinks: Kinks, columns: Indices) -> tuple[Indices, Array, Array, Array]:
    """The kinks of these variables alone."""
    first = np.empty(len(columns) + 1, np.intp)
    first[0] = 0
    for place, j in enumerate(columns):
        first[place + 1] = first[place] + kinks.first[j + 1] - kinks.first[j]
    position, left, right = np.empty(first[-1]), np.empty(first[-1]), np.empty(first[-1])
    for place, j in enumerate(columns):
        for k in range(first[place], first[place + 1]):
            source = kinks.first[j] + k - first[place]
            position[k], left[k], right[k] = kinks.position[source], kinks.left[source], kinks.right[source]
    return first, position, left, right


# These two run once per variable, so they avoid branches on signs, which no processor can predict.
@inner_kernel(forceinline=True)
def minimiser(kinks: Kinks, j: Index, x: float, gradient: float, curvature: float) -> float:
    """argmin over t of gradient (t - x) + curvature (t - x)² / 2 + the penalty of variable j."""
    first, stop, step = np.uintp(kinks.first[j]), np.uintp(kinks.first[j + 1]), 1 / curvature
    best = x - (gradient + (kinks.left[first] if first < stop else 0.0)) * step
    for k in range(first, stop):
        best = min(best, max(kinks.position[k], x - (gradient + kinks.right[k]) * step))
    return best


@inner_kernel(forceinline=True)
def piece(kinks: Kinks, j: Index, x: float) -> tuple[float, float, float, float]:
    """The slopes left and right of x, and the ends of the linear piece that holds it, which at a kink are x."""
    first, stop = np.uintp(kinks.first[j]), np.uintp(kinks.first[j + 1])
    left = right = kinks.left[first] if first < stop else 0.0
    lowest, highest = -np.inf, np.inf
    for k in range(first, stop):
        position, slope = kinks.position[k], kinks.right[k]
        left, right = slope if x > position else left, slope if x >= position else right
        lowest, highest = position if x >= position else lowest, min(highest, position if x <= position else np.inf)
    return left, right, lowest, highest


@kernel()
def pieces(kinks: Kinks, x: Array) -> Array:
    """The four numbers of `piece` as four rows."""
    table = np.empty((4, len(x)))
    for j in range(np.uintp(len(x))):
        table[0, j], table[1, j], table[2, j], table[3, j] = piece(kinks, j, x[j])
    return table


@inner_kernel(forceinline=True)
def least_slope(kinks: Kinks, j: Index, x: float, gradient: float) -> float:
    """The number in gradient + ∂penalty(x) that is nearest to zero."""
    left, right, _, _ = piece(kinks, j, x)
    return max(gradient + left, 0.0) + min(gradient + right, 0.0)


@inner_kernel(forceinline=True)
def urge(kinks: Kinks, j: Index, x: float, gradient: float, largest: float) -> float:
    """By what share the gradient exceeds the slope that holds a variable; infinite off the kinks.

    A bound without a slope gives nothing to compare with, so the largest gradient stands in.
    """
    left, right, start, stop = piece(kinks, j, x)
    share = max(_share(gradient + left, abs(left), largest), _share(-gradient - right, abs(right), largest))
    return np.inf if start < stop else share


@inner_kernel(forceinline=True)
def _share(excess: float, holding: float, largest: float) -> float:
    if 0 < holding < np.inf:
        return excess / holding
    return excess / largest if excess > 0 else -1.0


@inner_kernel()
def kinked_change(kinks: Kinks, old: Array, new: Array) -> float:
    """penalty(new) - penalty(old), as an integral of slopes, which does not cancel."""
    total = 0.0
    for j in range(len(old)):
        reached, slope = -np.inf, 0.0
        for k in range(np.uintp(kinks.first[j]), np.uintp(kinks.first[j + 1])):
            end = kinks.position[k]
            length = min(max(new[j], reached), end) - min(max(old[j], reached), end)
            total += (kinks.left[k] if length != 0 else 0.0) * length
            reached, slope = end, kinks.right[k]
        length = max(new[j], reached) - max(old[j], reached)
        total += (slope if length != 0 else 0.0) * length
    return total


@kernel()
def settle(kinks: Kinks, x: Array, on_kinks: bool) -> None:
    """Move x inside its bounds, and if asked also to the kink where each penalty is least."""
    for j in range(len(x)):
        for k in range(kinks.first[j], kinks.first[j + 1]):
            position, left, right = kinks.position[k], kinks.left[k], kinks.right[k]
            outside = left == -np.inf if x[j] < position else right == np.inf
            if outside or (on_kinks and left < 0 < right and right - left < np.inf):
                x[j] = position


@kernel()
def share_out(columns: Indices, position: Array, left: Array, right: Array, x: Array, owed: Array) -> Array:
    """A subgradient of each one-kink function. Together they make up what they can of `owed`, which they reduce."""
    shares = np.empty(len(columns))
    for k in range(len(columns)):
        j = columns[k]
        shares[k] = (
            left[k] if x[j] < position[k] else right[k] if x[j] > position[k] else min(max(0, left[k]), right[k])
        )
        owed[j] -= shares[k]
    for k in range(len(columns)):
        j = columns[k]
        if x[j] == position[k]:
            wanted = shares[k] + owed[j]
            shares[k] = min(max(wanted, left[k]), right[k])
            owed[j] = wanted - shares[k]
    return shares
