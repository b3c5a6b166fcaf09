"""The conditions of a measurement: date, machine and versions."""

import os
import platform
import re
from collections.abc import Iterable
from datetime import date
from importlib.metadata import version
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

from .run import Run

OUR_PACKAGES = ("numpy", "scipy", "numba")


def conditions(run: Run, packages: Iterable[str]) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    blas = sorted(
        {f"{pool['internal_api']} for {pool['architecture']}" for pool in threadpool_info() if "architecture" in pool}
    )
    apart = {name: run.track.worker(name).call(version, name) for name in set(packages) & set(run.track.pythons)}
    versions = (
        f"{name} {apart.get(name) or version(name)}" for name in dict.fromkeys([*OUR_PACKAGES, *sorted(packages)])
    )
    return (
        f"{date.today()}, {run.track.clock} clock, scale {run.base.scale:g}. {processor[0]}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, {', '.join(blas)}. "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )
