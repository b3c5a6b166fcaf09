"""A child process with a set number of threads and a memory cap, so that no solver can take the machine down."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, TypeVar

from .child import cap_memory, receive, send

T = TypeVar("T")

THREAD_VARIABLES = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")]
CHECKOUT = Path(__file__).resolve().parents[1]


def environment(threads: int) -> dict[str, str]:
    return {**os.environ, **dict.fromkeys(THREAD_VARIABLES, str(threads)), "PYTHONPATH": str(CHECKOUT)}


class Worker:
    """Runs calls one after another in the same child, which is replaced if it dies."""

    def __init__(self, gigabytes: float | None = None, threads: int = 1, python: str = sys.executable) -> None:
        self.gigabytes, self.threads, self.python = gigabytes, threads, python
        self.process: Any = None

    @property
    def is_warm(self) -> bool:
        return self.process is not None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self.process is None:
            command = [self.python, "-P", "-c", f"from {__package__}.child import serve; serve()"]
            self.process = Popen(command, stdin=PIPE, stdout=PIPE, env=environment(self.threads))
            if self.gigabytes:
                self.call(cap_memory, self.gigabytes)
        try:
            send(partial(function, *arguments), self.process.stdin)
            return receive(self.process.stdout, self.process.wait)
        finally:
            if self.process.poll() is not None:
                self.close()

    def close(self) -> None:
        if self.process is not None:
            self.process.communicate()
        self.process = None
