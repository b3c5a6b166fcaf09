"""The two clocks that a benchmark can read. The CPU clock suits a busy machine, and runs on one thread only."""

import resource
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

REPEATS = 7
BRIEFEST = 0.1
"""Very short runs are repeated until they have taken this many seconds together."""


def _ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


# Linux rounds the process's CPU clock to whole ticks while a timeout is armed, but not the thread's.
CLOCKS = {"wall": time.perf_counter, "cpu": time.thread_time}
PROCESS_CLOCKS = {"wall": time.perf_counter, "cpu": _ended_children}


def timed(run: Callable[[], T], clock: str) -> tuple[T, float]:
    start = CLOCKS[clock]()
    answer = run()
    return answer, CLOCKS[clock]() - start


def timed_process(run: Callable[[], T], clock: str) -> tuple[T, float]:
    """For a run that starts a process and waits for its end."""
    start = PROCESS_CLOCKS[clock]()
    answer = run()
    return answer, PROCESS_CLOCKS[clock]() - start


def fastest(run: Callable[[], T], clock: str, budget: float) -> tuple[T, float]:
    """The quickest of a few runs, which must be warm. None starts after `budget` seconds."""
    best, count = timed(run, clock), 1
    spent = best[1]
    while spent < budget and (count < REPEATS or spent < BRIEFEST):
        latest = timed(run, clock)
        best, count, spent = min(best, latest, key=lambda pair: pair[1]), count + 1, spent + latest[1]
    return best
