"""Where each function is strictly convex, and its faces: the sets {u : z ∈ ∂g(u)}, on which it is affine.

================  ======================  ================================================================
function          strictly convex in      face of z
================  ======================  ================================================================
Piecewise         u, for a square         z inside its interval: a point; at an end: a half-line
Smooth, -log det  u                       a point
Quadratic         Pu                      u + ker P
LogSumExp         differences in a row    u + a constant in each row
GroupNorm         groups with a constant  z inside the ball: {0}; on its boundary: the ray through z
NuclearNorm                               L M R' with M ⪰ 0, for z's singular vectors at the weight
Semidefinite                              V M V' with M ⪰ 0, where V spans ker z
other cones                               z inside the polar cone: {0}; on its boundary: a ray; 0: the cone
================  ======================  ================================================================

A computed pair (u, z) is inexact, so there are two faces. `outer_face` contains the true one, and serves proofs
of uniqueness. `inner_face` lies within it, and serves the search for a second solution.
"""

from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np

from ..arrays import Array, Entries, Indices, Mask, spread
from ..symmetric import smat, triangle
from .base import Function
from .cones import Blocks, Cone, Semidefinite
from .hulls import Hull, Rays, Spectral
from .norms import GroupNorm, NuclearNorm
from .piecewise import Piecewise


@dataclass(frozen=True, eq=False)
class Pair:
    """A term's argument and multiplier, with the positive sizes that their errors are relative to."""

    u: Array
    z: Array
    u_size: Array
    z_size: Array


@dataclass(frozen=True, eq=False)
class Face:
    """What a face demands beyond `strict_rows`. Rows that it does not mention only stay in the domain."""

    pinned: Mask
    side: Array | None = None
    """+1 or -1 for a row on a half-line that way, otherwise 0."""
    slack: Array | None = None
    """How far such a row is from its half-line's end."""
    hull: Hull | None = None
    apexes: Indices | None = None
    """The coordinates of the hull that are zero, and so can only grow."""


def has_faces(function: Function) -> bool:
    """Whether the face depends on z. If not, `strict_rows` says all."""
    if isinstance(function, Piecewise):
        return not (function.is_square or function.is_equality)
    return isinstance(function, GroupNorm | NuclearNorm | Cone)


# The size of a multiplier that the function itself sets


@singledispatch
def slope_size(function: Function) -> Entries:
    """Zero where the function sets none, as for a constraint."""
    return 0.0


@slope_size.register
def _(function: Piecewise) -> Entries:
    return (np.abs(function.lower) if function.has_lower else 0.0) + (
        np.abs(function.upper) if function.has_upper else 0.0
    )


@slope_size.register
def _(function: GroupNorm) -> Entries:
    return np.repeat(spread(function.weights, len(function.sizes)), function.sizes)


@slope_size.register
def _(function: NuclearNorm) -> Entries:
    return function.weight


# How far z is from being a subgradient at u: about the least relative change of the pair that makes it one


@singledispatch
def mismatch(function: Function, pair: Pair) -> float:
    """A curved face is left at second order, so its error is the root of the gap."""
    u, z, value = pair.u, pair.z, function.value(pair.u)
    size = float(np.linalg.norm(pair.u_size) * pair.z_size.min())
    return float(np.sqrt(max(function.gap(u, z, value) / size, function.excess(u, pair.u_size), 1e-16)))


@mismatch.register
def _(function: Piecewise, pair: Pair) -> float:
    if function.curvature is not None:
        return float(np.max(np.abs(pair.z - function.slopes(pair.u)) / pair.z_size, initial=0.0))
    from_end = np.where(pair.u > 0, function.upper, function.lower) - pair.z
    return float(np.max(np.minimum(np.abs(pair.u) / pair.u_size, np.abs(from_end) / pair.z_size), initial=0.0))


@mismatch.register
def _(function: GroupNorm, pair: Pair) -> float:
    lengths = function.norms(pair.u)
    gradient = pair.u * np.repeat(function.weights / np.where(lengths > 0, lengths, 1), function.sizes)
    turn = function.norms(pair.z - gradient) / np.minimum.reduceat(pair.z_size, function.starts)
    return float(np.max(np.minimum(lengths / function.norms(pair.u_size), turn), initial=0.0))


@mismatch.register
def _(function: Blocks, pair: Pair) -> float:
    starts = function.heads
    gaps = np.abs(np.add.reduceat(pair.u * pair.z, starts)) / np.maximum.reduceat(pair.u_size * pair.z_size, starts)
    return float(np.sqrt(np.max(gaps, initial=max(function.excess(pair.u, pair.u_size), 1e-16))))


@mismatch.register
def _(function: Semidefinite, pair: Pair) -> float:
    gap = abs(float(pair.u @ pair.z)) / _congruence(function, pair)[1]
    return float(np.sqrt(max(gap, function.excess(pair.u, pair.u_size), 1e-16)))


# Faces. `doubt` bounds the relative error of the pair.


@singledispatch
def outer_face(function: Function, pair: Pair, doubt: float) -> Face:
    return Face(np.zeros(function.size, dtype=bool))


@singledispatch
def inner_face(function: Function, pair: Pair, doubt: float) -> Face:
    return Face(np.zeros(function.size, dtype=bool))


@outer_face.register
def _half_lines(function: Piecewise, pair: Pair, doubt: float) -> Face:
    margin = doubt * pair.z_size
    at_upper, at_lower = function.upper - pair.z <= margin, pair.z - function.lower <= margin
    side = at_upper.astype(float) - at_lower
    slack = side * pair.u
    if function.curvature is not None and function.has_upper:
        slack -= (side > 0) * (function.upper / function.curvature)
    if function.curvature is not None and function.has_lower:
        slack += (side < 0) * (function.lower / function.curvature)
    return Face(~(at_upper | at_lower), side, slack)


@inner_face.register
def _(function: Piecewise, pair: Pair, doubt: float) -> Face:
    outer = _half_lines(function, pair, doubt)
    return Face(np.asarray(outer.side == 0), outer.side, outer.slack)


@outer_face.register
def _(function: GroupNorm, pair: Pair, doubt: float) -> Face:
    margins = doubt * np.minimum.reduceat(pair.z_size, function.starts)
    lengths = function.norms(pair.z)
    inside = function.weights - lengths > margins
    return _on_rays(function.sizes, inside, ~inside & (lengths > margins), pair.z, _group_units(function, pair))


@inner_face.register
def _(function: GroupNorm, pair: Pair, doubt: float) -> Face:
    nonzero = function.norms(pair.u) > doubt * function.norms(pair.u_size)
    margins = doubt * np.minimum.reduceat(pair.z_size, function.starts)
    lengths = function.norms(pair.z)
    entering = ~nonzero & (function.weights - lengths <= margins) & (lengths > margins)
    through = np.where(np.repeat(nonzero, function.sizes), pair.u, pair.z)
    face = _on_rays(function.sizes, ~(nonzero | entering), nonzero | entering, through, _group_units(function, pair))
    return replace(face, apexes=np.flatnonzero(entering[nonzero | entering])) if entering.any() else face


@outer_face.register
def _(function: Blocks, pair: Pair, doubt: float) -> Face:
    margin = doubt * pair.z_size
    apex = function.is_deep(function.mirrored(pair.z), np.abs(function.mirrored(margin)))
    exposes = function.exposes_ray(np.abs(pair.z) > margin)
    # The ray is read from u, which must be long enough to show its direction.
    long = np.logical_or.reduceat(np.abs(pair.u) > np.sqrt(doubt) / 5 * pair.u_size, function.heads)
    return _on_rays(function.sizes, apex, ~apex & long & exposes, pair.u, pair.u_size)


@inner_face.register
def _(function: Blocks, pair: Pair, doubt: float) -> Face:
    margin = doubt * pair.u_size
    apex = np.logical_and.reduceat(np.abs(pair.u) <= margin, function.heads)
    return _on_rays(function.sizes, apex, ~apex & ~function.is_deep(pair.u, margin), pair.u, pair.u_size)


@outer_face.register
def _(function: NuclearNorm, pair: Pair, doubt: float) -> Face:
    left, values, right = np.linalg.svd(pair.z.reshape(function.shape), full_matrices=False)
    kept = function.weight - values <= doubt * pair.z_size.min()
    return _on_spectrum(np.full(function.size, pair.u_size.max()), left[:, kept], right[kept].T, symmetric=False)


@inner_face.register
def _(function: NuclearNorm, pair: Pair, doubt: float) -> Face:
    left, values, right = np.linalg.svd(pair.u.reshape(function.shape), full_matrices=False)
    kept = values > doubt * pair.u_size.max()
    return _on_spectrum(np.full(function.size, pair.u_size.max()), left[:, kept], right[kept].T, symmetric=False)


@outer_face.register
def _(function: Semidefinite, pair: Pair, doubt: float) -> Face:
    units, z_size = _congruence(function, pair)
    values, vectors = np.linalg.eigh(smat(-pair.z * units))
    kept = vectors[:, values <= doubt * z_size]
    return _on_spectrum(units, kept, kept, symmetric=True)


@inner_face.register
def _(function: Semidefinite, pair: Pair, doubt: float) -> Face:
    units = _congruence(function, pair)[0]
    values, vectors = np.linalg.eigh(smat(pair.u / units))
    kept = vectors[:, values > doubt]
    if kept.shape[1] == function.order:
        return Face(np.zeros(function.size, dtype=bool))
    return _on_spectrum(units, kept, kept, symmetric=True)


def is_linear_between(function: GroupNorm | NuclearNorm, start: Array, stop: Array, noise: Array) -> bool:
    """Whether a norm is linear on a segment whose ends are known to ±noise. A short one bends too little to tell."""
    move = stop - start
    if isinstance(function, NuclearNorm):
        size, span = function.value(start) + function.value(stop), function.value(move)
        bend = size / 2 - function.value((start + stop) / 2)
        return bool(np.all(np.abs(move) <= noise)) or (span > 1e-4 * size and bend <= 1e-14 * size)
    lengths, floor = function.norms(start + stop), function.norms(noise)
    axis = (start + stop) / np.repeat(np.where(lengths > 0, lengths, 1), function.sizes)
    along = np.add.reduceat(move * axis, function.starts)
    across = function.norms(move - axis * np.repeat(along, function.sizes))
    return bool(np.all((across <= 1e-10 * np.abs(along) + floor) & (np.abs(along) <= lengths + floor)))


def _on_rays(sizes: Indices, apex: Mask, ray: Mask, through: Array, units: Array) -> Face:
    rows = np.flatnonzero(np.repeat(ray, sizes))
    return Face(np.repeat(apex, sizes), hull=Rays(rows, units[rows], sizes[ray], through[rows]) if len(rows) else None)


def _on_spectrum(units: Array, left: Array, right: Array, symmetric: bool) -> Face:
    hull = Spectral(np.arange(len(units)), units, left, right, symmetric) if left.size else None
    return Face(np.full(len(units), hull is None), hull=hull)


def _group_units(function: GroupNorm, pair: Pair) -> Array:
    return np.repeat(function.norms(pair.u_size), function.sizes)


def _congruence(function: Semidefinite, pair: Pair) -> tuple[Array, float]:
    """Units d_i d_j that bring the diagonal of u to size one, and the size of z in the dual units."""
    rows, columns, _ = triangle(function.order)
    diagonal = rows == columns
    roots = np.sqrt(pair.u_size[diagonal])
    return roots[rows] * roots[columns], float((pair.u_size * pair.z_size)[diagonal].max())
