"""Matrices whose rows start on cache lines, which vector instructions read fastest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiled import kernel

CACHE_LINE = 64
"""In bytes."""


def aligned(count: int, least_width: int, precision: Any) -> NDArray[Any]:
    """An empty matrix whose rows are whole cache lines."""
    item = np.dtype(precision).itemsize
    width = least_width + -least_width % (CACHE_LINE // item)
    memory = np.empty(count * width + CACHE_LINE // item, precision)
    first = -_address(memory.view(np.uint8)) % CACHE_LINE // item
    return memory[first : first + count * width].reshape(count, width)


@kernel(lean=True)
def _address(memory: NDArray[np.uint8]) -> int:
    """Many times faster than in the interpreter."""
    return int(np.intp(memory.ctypes.data))
