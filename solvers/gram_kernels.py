"""The loop behind the Gram matrix of sparse rows, apart so that dense data never waits for Numba."""

from .arrays import Array, Indices
from .compiled import kernel


@kernel()
def add_sparse_rows(upper: Array, indptr: Indices, indices: Indices, data: Array, weights: Array) -> None:
    """Add Σ weights_i a_i a_i' over CSR rows, whose columns may come in any order and repeat."""
    for row in range(len(weights)):
        if weights[row] == 0:
            continue
        for k in range(indptr[row], indptr[row + 1]):
            column, value = indices[k], weights[row] * data[k]
            upper[column, column] += value * data[k]
            for m in range(k + 1, indptr[row + 1]):
                other = indices[m]
                upper[min(column, other), max(column, other)] += value * data[m] * (1 + (column == other))
