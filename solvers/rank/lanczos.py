"""Full column rank of a sparse matrix like a random one, for which elimination fills in.

Lanczos on the Gram matrix G, from a random vector r, yields the orthonormal polynomials p_k of r's spectrum. If they
do not change sign up to τ, the part of r on eigenvalues below τ is at most ‖r‖ / √Σ p_k(τ)². A kernel would hold a
standard normal part of r, so a bound of `UNSEEN` overlooks one with about that probability. The shift τ exceeds the
rounding of single precision, which is therefore enough.
"""

import numpy as np
from numpy.typing import NDArray

from ..arrays import EPS, Array, Matrix
from ..compiled import kernel

SHIFT = 1e-5
UNSEEN = 1e-6

Singles = NDArray[np.float32]


def independent_by_lanczos(matrix: Matrix, iterations: int) -> bool:
    """For a CSR matrix without empty rows or columns."""
    cols = matrix.shape[1]
    # Rows of equal length in turn keep the processor's branch prediction right.
    matrix = matrix[np.argsort(np.minimum(np.diff(matrix.indptr), 255).astype(np.uint8), kind="stable")]
    data = _balanced(matrix)
    indptr, indices = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
    vector = np.random.default_rng(cols).standard_normal(cols, dtype=np.float32)
    length = float(np.linalg.norm(vector))
    vector, earlier, coupling = vector / length, np.zeros_like(vector), 0.0
    value, earlier_value, total = 1.0, 0.0, 1.0
    for _ in range(iterations):
        following = earlier * -coupling
        _add_gram_product(indptr, indices, data, vector, following)
        diagonal = float(following @ vector)
        following -= diagonal * vector
        unscaled = (diagonal - SHIFT * max(diagonal, 1)) * value - coupling * earlier_value
        coupling = max(float(np.linalg.norm(following)), 1e-6 * diagonal)
        if not unscaled > 0:
            return False
        earlier, vector, earlier_value, value = vector, following / coupling, value, unscaled / coupling
        total += value**2
        if length**2 <= UNSEEN**2 * total:
            return True
    return False


def _balanced(matrix: Matrix) -> Singles:
    """The entries with columns of length one. Rows of like lengths narrow the spectrum, which saves iterations."""
    columns = matrix.indices.astype(np.intp)

    def by_columns(data: Array) -> Array:
        return data * (np.bincount(columns, data**2) ** -0.5).take(columns)

    data = by_columns(matrix.data)
    lengths = np.sqrt(np.add.reduceat(data**2, matrix.indptr[:-1])) + EPS
    return by_columns(data / np.repeat(lengths, np.diff(matrix.indptr))).astype(np.float32)


@kernel()
def _add_gram_product(
    indptr: NDArray[np.uint64], indices: NDArray[np.uint32], data: Singles, vector: Singles, result: Singles
) -> None:
    for row in range(len(indptr) - 1):
        total = np.float32(0)
        for entry in range(indptr[row], indptr[row + 1]):
            total += data[entry] * vector[indices[entry]]
        for entry in range(indptr[row], indptr[row + 1]):
            result[indices[entry]] += total * data[entry]
