"""Kernels: loops over arrays that Numba compiles when they are first called.

Loading Numba takes longer than a small model's whole solve. So a process that does one job and ends may ask, by
`interpreting_small_work`, that kernels run as plain Python until they have been handed enough to be worth compiling.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

LARGEST_INTERPRETED_CALL = 20_000
INTERPRETED_ENTRIES = 1_000_000
"""Work is counted in array entries and not in seconds, so that a run repeats to the last bit."""


@dataclass
class _Allowance:
    entries: int
    is_inside_kernel: bool = False


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def interpreting_small_work() -> Iterator[None]:
    token = _allowance.set(_Allowance(INTERPRETED_ENTRIES))
    try:
        yield
    finally:
        _allowance.reset(token)


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        # Numba inlines a callee by these two names.
        self.py_func, self.targetoptions = function, options

    @cached_property
    def _compiled(self) -> Any:
        from .compiler import compile_lazily

        return compile_lazily(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        allowance = _allowance.get()
        if allowance is None or not allowance.entries:
            return self._compiled(*arguments, **keywords)
        if allowance.is_inside_kernel:
            return self.py_func(*arguments, **keywords)
        arrays = list(_arrays_in((*arguments, *keywords.values())))
        entries = sum(array.size for array in arrays)
        if entries < min(allowance.entries, LARGEST_INTERPRETED_CALL):
            allowance.entries -= entries
            # Python raises where machine code gives infinity or NaN.
            with suppress(ArithmeticError, ValueError), _interpreted(allowance, arrays):
                return self.py_func(*arguments, **keywords)
        allowance.entries = 0
        return self._compiled(*arguments, **keywords)


@contextmanager
def _interpreted(allowance: _Allowance, arrays: list[Any]) -> Iterator[None]:
    """A call that fails leaves the arrays as they were."""
    saved = [(array, array.copy()) for array in arrays if array.flags.writeable]
    allowance.is_inside_kernel = True
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception:
        for array, before in saved:
            array[...] = before
        raise
    finally:
        allowance.is_inside_kernel = False


def _arrays_in(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            yield argument
        elif isinstance(argument, tuple):
            yield from _arrays_in(argument)


def kernel(lean: bool = False, **options: Any) -> Callable[[Function], Function]:
    """Takes the options of Numba's `njit`. A kernel releases the GIL and divides as NumPy does.

    A lean kernel allocates nothing, and so counts no references to arrays, which in a small helper costs more than
    its work.
    """

    def declare(function: Function) -> Function:
        return cast(Function, _Kernel(function, options | ({"_nrt": False} if lean else {})))

    return declare


class BlasRoutine:
    """A routine of SciPy's BLAS that a kernel can call. Each argument is an address."""

    def __init__(self, name: str, arguments: int) -> None:
        self._name, self._arguments = name, arguments

    @property
    def _numba_type_(self) -> Any:
        from .compiler import external_type

        return external_type(self._name, self._arguments)

    @cached_property
    def _function(self) -> Any:
        return ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * self._arguments)(blas_address(self._name))

    def __call__(self, *addresses: int) -> None:
        self._function(*map(int, addresses))


def blas_address(name: str) -> int:
    from scipy import LowLevelCallable
    from scipy.linalg import cython_blas

    routine = LowLevelCallable.from_cython(cython_blas, name)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(routine.function, routine.signature.encode())
