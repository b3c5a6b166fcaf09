"""Products with a block diagonal curvature, as that of log-sum-exp is."""

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, Matrix, dense
from ..gram import times


def block_root(curvature: Matrix) -> Matrix:
    """L with LL' = H, whose blocks are damped and so definite."""
    roots = np.linalg.cholesky(curvature.data + np.finfo(float).tiny * np.eye(curvature.blocksize[0]))
    root = sp.bsr_array((roots, curvature.indices, curvature.indptr), shape=curvature.shape).tocsr()
    root.eliminate_zeros()
    return root


def blocked_product(left: Matrix, curvature: Matrix, right: Matrix) -> Array:
    """left' H right for a block diagonal H. In a multinomial model, each column lives on one row of every block."""
    width = curvature.blocksize[0]
    product = np.zeros((left.shape[1], right.shape[1]))
    lefts = _by_block_row(left, width)
    for m, (right_columns, right_part) in enumerate(lefts if right is left else _by_block_row(right, width)):
        for k, (left_columns, left_part) in enumerate(lefts[: m + 1] if right is left else lefts):
            weights = curvature.data[:, k, m] / (2 if right is left and k == m else 1)
            product[np.ix_(left_columns, right_columns)] += dense(left_part.T @ times(weights, right_part))
    return product + product.T if right is left else product


def _by_block_row(matrix: Matrix, width: int) -> list[tuple[Indices, Matrix]]:
    rows, parts = sp.csr_array(matrix), []
    for k in range(width):
        part = rows[k::width]
        used = np.flatnonzero(np.bincount(part.indices))
        part = part[:, used]
        parts.append((used, part.toarray() if 10 * part.nnz > part.shape[0] * len(used) else part))
    return parts
