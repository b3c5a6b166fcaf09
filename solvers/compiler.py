"""The one module that loads Numba."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import add_symbol
from numba import njit, types
from numba.core import event
from scipy.linalg import cython_blas

from .compiled import blas_address

NOTICE = "cvxlite is compiling kernels. This takes some seconds, the first time that a method is used."


def compile_lazily(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    compile_with: Any = njit
    compiled = compile_with(nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _say("cvxlite has no folder in which to keep compiled kernels: name one in NUMBA_CACHE_DIR.")
    return compiled


def external_type(name: str, arguments: int) -> Any:
    return types.ExternalFunction(f"cvxlite_{name}", types.void(*[types.intp] * arguments))


@cache
def _say(message: str) -> None:
    """Once in a process, on standard error unless the program has set up logging."""
    logging.getLogger("cvxlite").warning(message)


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(__package__):
            _say(NOTICE)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
# A cached kernel finds BLAS by name, since addresses change from one process to the next.
for routine in cython_blas.__pyx_capi__:
    add_symbol(f"cvxlite_{routine}", blas_address(routine))
