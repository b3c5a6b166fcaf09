"""The inside of a worker's process. It needs only cloudpickle, so that it runs in a peer's own environment too."""

import os
import re
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import cloudpickle

T = TypeVar("T")

TIMERS = {"wall": signal.ITIMER_REAL, "cpu": signal.ITIMER_PROF}


class Killed(Exception):
    """The process ran out of time or memory, or crashed."""

    @property
    def is_late(self) -> bool:
        return -self.args[0] in (signal.SIGALRM, signal.SIGPROF)

    def __str__(self) -> str:
        return "out of time" if self.is_late else f"the process ended with status {self.args[0]}"


@contextmanager
def killed_after(seconds: float, clock: str) -> Iterator[None]:
    """The timer's signal has no handler, so it ends the process even inside compiled code."""
    signal.setitimer(TIMERS[clock], seconds)
    try:
        yield
    finally:
        signal.setitimer(TIMERS[clock], 0)


def cap_memory(gigabytes: float) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (int(gigabytes * 2**30),) * 2)


def peak_memory() -> int:
    """This process's largest resident size, in bytes. `getrusage` would count that of its parent too."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def send(message: Any, pipe: BinaryIO) -> None:
    pipe.write(cloudpickle.dumps(message))
    pipe.flush()


def _reply(call: Callable[[], Any], pipe: BinaryIO) -> None:
    try:
        outcome = call(), None
    except Exception as error:
        outcome = None, error
    send(outcome, pipe)


def receive(pipe: BinaryIO, exit_status: Callable[[], int]) -> Any:
    """What the call at the other end returned or raised."""
    try:
        answer, error = cloudpickle.load(pipe)
    except EOFError:
        raise Killed(exit_status()) from None
    if error is not None:
        raise error
    return answer


def in_fork(call: Callable[[], T]) -> T:
    """Calls in a copy of this process, whose death costs no imports and no compiled code. Threads are not copied."""
    reading, writing = os.pipe()
    if not (copy := os.fork()):
        try:
            _reply(call, os.fdopen(writing, "wb"))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        # A full pipe would block the copy, so it is read before the copy is waited for.
        answer = receive(pipe, lambda: os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1]))
    os.waitpid(copy, 0)
    return answer


def serve() -> None:
    """Answers calls until the input ends. What a solver prints goes to the standard error."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek():
        _reply(cloudpickle.load(sys.stdin.buffer), replies)
