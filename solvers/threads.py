"""Chooses BLAS's threads by the size of the problem.

NumPy and SciPy can each bring a pool whose idle threads spin, so a method that alternates between the two runs up to
five times slower on both than on neither. At most one pool therefore keeps its threads: NumPy's, which makes the
passes over dense data, and only where those are long enough to share.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the controller looks for pools.
from threadpoolctl import ThreadpoolController

from .composite import Composite
from .dense_products import has_threads
from .functions import Quadratic

SMALLEST_LIMITED = 2_000
"""Below this many entries BLAS does not start its threads anyway."""
SMALLEST_THREADED = 3_000_000


class _Pool:
    """The setting belongs to the process, so the last solve to finish restores it."""

    def __init__(self, library: Any) -> None:
        self._library, self._users, self._threads = library, 0, 1

    @property
    def threads(self) -> int:
        return int(self._library.num_threads)

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with _LOCK:
            if not self._users:
                self._threads = self._library.num_threads
                self._library.set_num_threads(1)
            self._users += 1
        try:
            yield
        finally:
            with _LOCK:
                self._users -= 1
                if not self._users:
                    self._library.set_num_threads(self._threads)


_LOCK = Lock()


@cache
def _pools() -> list[_Pool]:
    """NumPy's first."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [_Pool(library) for library in sorted(libraries, key=lambda library: "numpy" not in library.filepath)]


@contextmanager
def blas_threads(problem: Composite) -> Iterator[None]:
    maps = [term.map for term in problem.terms]
    if sum(part.nnz for part in maps) < SMALLEST_LIMITED:
        yield
        return
    # SciPy's threads have just proved a quadratic form convex, and still spin.
    has_form = any(isinstance(term.function, Quadratic) for term in problem.terms)
    is_threaded = not has_form and sum(part.nnz for part in maps if part.is_dense) >= SMALLEST_THREADED
    with _on_one_thread(slice(is_threaded, None)):
        yield


def numpy_on_one_thread() -> AbstractContextManager[None]:
    """For many small products, after which SciPy's threads may be wanted."""
    return _on_one_thread(slice(1))


@contextmanager
def _on_one_thread(chosen: slice) -> Iterator[None]:
    with _LOCK:
        pools = _pools()
    with ExitStack() as limits:
        for pool in pools[chosen]:
            limits.enter_context(pool.on_one_thread())
        limits.callback(has_threads.reset, has_threads.set(not pools or pools[0].threads > 1))
        yield
