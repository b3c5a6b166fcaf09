"""Where races are run: a process for cvxlite and one for each peer's package, and the files that they all read."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import numpy as np

from . import adelie_peers, rows
from .row import Peer, Row
from .setting import Setting
from .storage import Data, cast, forget, save
from .worker import Worker

MEMORY_CAP = 12.0
"""Gigabytes for each process."""

# A peer's function travels as code, so that its process imports neither cvxlite nor another peer.
cloudpickle.register_pickle_by_value(rows)
cloudpickle.register_pickle_by_value(adelie_peers)


@dataclass(frozen=True)
class Instance:
    row: Row
    setting: Setting
    data: Data
    """In float64, for the judge."""
    folder: Path


@contextmanager
def stored(row: Row, setting: Setting) -> Iterator[Instance]:
    with TemporaryDirectory() as folder:
        data = setting.draw(row)
        save(data, Path(folder))
        yield Instance(row, setting, cast(data, np.float64), Path(folder))


@dataclass
class Track:
    clock: str = "wall"
    threads: int = 1
    pythons: Mapping[str, str] = field(default_factory=dict)
    """The interpreter of each package that has an environment of its own."""
    workers: dict[str, Worker] = field(default_factory=dict)
    warmed: set[tuple[object, ...]] = field(default_factory=set)

    def peers(self, row: Row) -> tuple[Peer, ...]:
        return tuple(peer for peer in row.peers if not peer.is_apart or peer.package in self.pythons)

    def new_worker(self, package: str = "cvxlite") -> Worker:
        return Worker(MEMORY_CAP, self.threads, self.pythons.get(package, sys.executable))

    def worker(self, package: str = "cvxlite") -> Worker:
        return self.workers.setdefault(package, self.new_worker(package))

    def needs_warming(self, peer: Peer, row: Row, toy: Setting) -> bool:
        """True once for each peer, row and toy in the life of the peer's process."""
        if not self.worker(peer.package).is_warm:
            self.warmed = {key for key in self.warmed if key[0] != peer.package}
        key = peer.package, peer.name, row.name, toy
        is_new = key not in self.warmed
        self.warmed.add(key)
        return is_new

    @contextmanager
    def instance(self, row: Row, setting: Setting) -> Iterator[Instance]:
        with stored(row, setting) as instance:
            yield instance
        for worker in self.workers.values():
            if worker.is_warm:
                worker.call(forget)

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()
