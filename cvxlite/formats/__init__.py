"""Readers of the standard problem files: MPS and QPS, SDPA sparse, and CBF."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from ..data.opening import format_suffix
from ..errors import Error, reading, within_memory
from .cbf import read_cbf
from .mps import read_mps
from .program import Constraint, Program
from .sdpa import read_sdpa
from .source import Source

__all__ = ["Constraint", "Program", "is_program_file", "read_program"]

READERS: dict[str, Callable[[Source], Program]] = {
    ".mps": read_mps,
    ".qps": read_mps,
    ".dat-s": read_sdpa,
    ".sdpa": read_sdpa,
    ".cbf": read_cbf,
}


def is_program_file(path: str | PathLike[str]) -> bool:
    return format_suffix(path) in READERS


def read_program(path: str | PathLike[str]) -> Program:
    """The problem in a file, whose name tells the format."""
    with reading(path):
        if not is_program_file(path):
            raise Error(f"{path}: the name of a problem file ends in {', '.join(READERS)}, with or without .gz")
        source = Source.read(Path(path))
    with within_memory():
        return READERS[format_suffix(path)](source)
