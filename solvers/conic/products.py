"""Ax and A'z in one pass over A. On small problems SciPy's dispatch costs more than the arithmetic."""

from typing import Any

import numpy as np

from ..arrays import Array, Matrix
from ..compiled import kernel


class Products:
    def __init__(self, matrix: Matrix) -> None:
        """The matrix is CSR."""
        self.rows, self.columns = matrix.shape
        self.arrays = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data.astype(float)

    def __call__(self, x: Array, z: Array) -> Array:
        """A'z followed by Ax."""
        both = np.zeros(self.columns + self.rows)
        _multiply(*self.arrays, np.ascontiguousarray(x), np.ascontiguousarray(z), both)
        return both


@kernel()
def _multiply(starts: Any, columns: Any, values: Array, x: Array, z: Array, both: Array) -> None:
    for row in range(len(z)):
        total, weight = 0.0, z[row]
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry] * x[columns[entry]]
            both[columns[entry]] += values[entry] * weight
        both[len(x) + row] = total
