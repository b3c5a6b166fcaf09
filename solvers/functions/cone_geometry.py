"""The geometry of any constraint's cone, the linear ones included: a central point, its polar, and tangent cones."""

from functools import singledispatch

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, Mask, Matrix
from ..symmetric import smat, svec
from .base import Function
from .cones import Blocks, Cone, Semidefinite
from .cones.base import SLIGHT
from .piecewise import Piecewise

Part = tuple[Function, Indices | Matrix]
"""A function of some rows of a vector, or of a matrix times it."""


def centre(cone: Function) -> Array:
    """A point inside both the cone and its dual."""
    return cone.centre() if isinstance(cone, Cone) else np.ones(cone.size)


def polar_map(cone: Function) -> Matrix:
    """An invertible matrix that takes the cone onto its polar."""
    return cone.polar_map() if isinstance(cone, Cone) else -sp.eye_array(cone.size, format="csr")


def whole_blocks(cone: Function, rows: Mask) -> Mask:
    """All rows of each cone in the batch that holds one of these rows."""
    if isinstance(cone, Blocks):
        return np.repeat(np.logical_or.reduceat(rows, cone.heads), cone.sizes)
    return np.full(cone.size, rows.any())


@singledispatch
def tangent(cone: Function, v: Array, noise: Array) -> list[Part]:
    """The closure of cone - ℝ₊v, for a v within `noise` of the cone. Entries of v below the noise are zero."""
    raise NotImplementedError(type(cone).__name__)


@tangent.register
def _(cone: Blocks, v: Array, noise: Array) -> list[Part]:
    at_apex = ~np.logical_or.reduceat(v != 0, cone.heads)
    pairs = enumerate(zip(np.split(v, cone.heads[1:]), np.split(noise, cone.heads[1:]), strict=True))
    normals = [np.zeros((0, len(u))) if at_apex[k] else cone.normals(k, u, error) for k, (u, error) in pairs]
    matrix = sp.block_diag(normals, format="csr")
    halves: list[Part] = [(Piecewise.nonnegative(matrix.shape[0]), matrix)] if matrix.shape[0] else []
    rows = np.flatnonzero(np.repeat(at_apex, cone.sizes))
    return [(cone.take(np.flatnonzero(at_apex)), rows), *halves] if len(rows) else halves


@tangent.register
def _(cone: Semidefinite, v: Array, noise: Array) -> list[Part]:
    matrix = smat(v)
    moved = np.diag(matrix) > 0
    roots = np.sqrt(np.diag(matrix)[moved])
    inner, units = np.ix_(moved, moved), np.outer(roots, roots)
    eigenvalues, vectors = np.linalg.eigh(matrix[inner] / units)
    null = vectors[:, eigenvalues <= np.linalg.norm(smat(noise)[inner] / units)]
    turned = np.zeros((cone.order, null.shape[1]))
    turned[moved] = np.where(np.abs(null) > cone.order * SLIGHT, null, 0) / roots[:, None]
    kernel = np.hstack([np.eye(cone.order)[:, ~moved], turned])
    if not kernel.size:
        return []
    compression = svec(kernel.T @ smat(np.eye(cone.size)) @ kernel).T
    return [(Semidefinite(kernel.shape[1]) if kernel.shape[1] > 1 else Piecewise.nonnegative(1), compression)]
