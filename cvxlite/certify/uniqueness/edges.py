"""A way out of a vertex of a polyhedron, along an edge on which one tight inequality opens."""

import numpy as np
import scipy.sparse as sp

from ...solvers.arrays import Array, Matrix
from ...solvers.maps import LinearMap
from ...solvers.products import still_rows
from ...solvers.rank import Stack, height, kernel, restricted


def edge_direction(equations: Stack, tight: Stack, size: int, work: float) -> Array | None:
    """Up to its sign. A row can open alone if it takes no part in a dependence among all these rows."""
    if not height(tight):
        return None
    parts = [sp.csr_array(restricted(part, rows, np.arange(size))) for part, rows in (*equations, *tight)]
    matrix = sp.vstack(parts, format="csr")
    loose = _independent_rows(matrix, work)
    if loose is None or not loose[height(equations) :].any():
        return None
    others = np.delete(np.arange(len(loose)), np.flatnonzero(loose)[-1])
    found = kernel([(LinearMap.of(matrix), others)], size, 1, work)
    return None if found is None or found.is_zero else found.generic()


def _independent_rows(matrix: Matrix, work: float) -> Array | None:
    """The rows that a generic dependence leaves out. A bound takes part if the other rows push on its variable."""
    lengths = np.diff(matrix.indptr)
    bounded, general = matrix.indices[matrix.indptr[:-1][lengths == 1]], lengths > 1
    bounds = np.bincount(bounded, minlength=matrix.shape[1])
    loose, is_still = general.copy(), np.ones(len(bounds), bool)
    if general.any():
        transposed = LinearMap.of(matrix[general].T)
        if (found := kernel([(transposed, np.flatnonzero(bounds == 0))], transposed.cols, 1, work)) is None:
            return None
        weights = found.generic()
        loose[general], is_still = weights == 0, still_rows(transposed, weights)
    loose[lengths == 1] = (is_still & (bounds == 1))[bounded]
    return loose
