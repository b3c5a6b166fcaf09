"""Kernels that only other kernels call."""

from collections.abc import Callable
from typing import Any

from ..compiled import Function, kernel


def inner_kernel(**options: Any) -> Callable[[Function], Function]:
    """A lean kernel without an entry from Python, which takes longer to compile than a short body does."""
    return kernel(lean=True, no_cpython_wrapper=True, **options)
