"""The one decorator that turns a loop over arrays into machine code."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(lean: bool = False, **options: Any) -> Callable[[Function], Function]:
    """A cached `njit` that releases the GIL and divides as NumPy does.

    A lean kernel allocates nothing, and so counts no references to arrays, which in a small helper costs more than
    its work.
    """
    compile_with: Any = njit
    return compile_with(cache=True, nogil=True, error_model="numpy", **({"_nrt": False} if lean else {}), **options)
