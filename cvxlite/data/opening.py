"""Files that may be gzipped."""

import gzip
from os import PathLike
from pathlib import Path
from typing import Any


def format_suffix(path: str | PathLike[str]) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def opened(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
