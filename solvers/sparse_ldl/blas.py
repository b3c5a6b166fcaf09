"""SciPy's BLAS on parts of flat arrays, for kernels.

Matrices are column-major and given by an address and a leading dimension. Fortran takes every argument by
reference, so the caller lends `cells`, an int32 array of eight entries, to hold the dimensions.
"""

from typing import Any

import numpy as np

from ..compiled import BlasRoutine, kernel

_dgemm, _dtrsm = BlasRoutine("dgemm", 13), BlasRoutine("dtrsm", 11)
_LETTERS = np.frombuffer(b"NTRLU", dtype=np.uint8).copy()
_NUMBERS = np.array([-1.0, 0.0, 1.0])


@kernel()
def address(array: Any, index: int) -> int:
    return np.intp(array.ctypes.data) + 8 * index  # type: ignore[return-value]


@kernel()
def subtract_product(cells: Any, m: int, n: int, k: int, a: int, lda: int, b: int, c: int, keep: bool) -> None:
    """C = (C if keep else 0) - A B' for A of m × k, and contiguous B of n × k and C of m × n."""
    cells[0], cells[1], cells[2], cells[3] = m, n, k, lda
    size, letter, number = address(cells, 0), address(_LETTERS, 0), address(_NUMBERS, 0)
    beta = number + (16 if keep else 8)
    _dgemm(letter, letter + 1, size, size + 4, size + 8, number, a, size + 12, b, size + 4, beta, c, size)


@kernel()
def divide_by_triangle(cells: Any, height: int, width: int, panel: int) -> None:
    """B = B L⁻ᵀ in a panel [L; B] whose top square holds a unit lower triangle."""
    cells[0], cells[1], cells[2] = height - width, width, height
    size, letter, one = address(cells, 0), address(_LETTERS, 0), address(_NUMBERS, 2)
    below = panel + 8 * width
    _dtrsm(letter + 2, letter + 3, letter + 1, letter + 4, size, size + 4, one, panel, size + 8, below, size + 8)
