"""The residuals of the standard form in one pass. On small problems SciPy's dispatch costs more than the arithmetic."""

from copy import copy
from typing import Any

import numpy as np

from ..arrays import Array, Matrix
from ..compiled import kernel

ALL_BUT_SIGN = 2**63 - 1


class Products:
    def __init__(self, hessian: Matrix, matrix: Matrix) -> None:
        """P and A are CSR."""
        self.hessian, self.matrix = (
            (each.indptr.astype(np.uint64), each.indices.astype(np.uint32), each.data.astype(float, copy=False))
            for each in (hessian, matrix)
        )

    def absolute(self) -> "Products":
        """The same for |P| and |A|."""
        other = copy(self)
        other.hessian, other.matrix = ((*each[:2], np.abs(each[2])) for each in (self.hessian, self.matrix))
        return other

    def __call__(self, x: Array, s: Array, z: Array, q: Array, b: Array) -> tuple[Array, Array, Array]:
        """Px + A'z + q, Ax + s - b, and Px."""
        dual, primal, curvature = q.copy(), s - b, np.zeros(len(x))
        if len(self.hessian[2]):
            _add_product(*self.hessian, x, curvature)
            dual += curvature
        _add_both_products(*self.matrix, x, z, dual, primal)
        return dual, primal, curvature


@kernel(lean=True, fastmath={"contract"})
def _add_product(starts: Any, columns: Any, values: Array, x: Array, product: Array) -> None:
    for row in range(len(product)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry] * x[columns[entry]]
        product[row] += total


@kernel(lean=True, fastmath={"contract"})
def _add_both_products(
    starts: Any, columns: Any, values: Array, x: Array, z: Array, dual: Array, primal: Array
) -> None:
    for row in range(len(z)):
        total, weight = 0.0, z[row]
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry] * x[columns[entry]]
            dual[columns[entry]] += values[entry] * weight
        primal[row] += total


@kernel(lean=True)
def largest(v: Array) -> float:
    """The greatest magnitude, or NaN. Magnitudes are ordered as their bits are, and a loop over integers vectorises."""
    bits: Any = 0
    for i in range(len(v)):
        bits = max(bits, np.float64(v[i]).view(np.int64) & ALL_BUT_SIGN)
    return np.int64(bits).view(np.float64)
