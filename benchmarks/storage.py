"""An instance as a folder of files, which any solver's process can read, the command line included."""

from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Data = SimpleNamespace
"""The arrays and numbers of one instance, under the names that the model uses."""


def is_sparse(value: Any) -> bool:
    return hasattr(value, "indptr")


def save(data: Data, folder: Path) -> None:
    from scipy.sparse import save_npz

    for name, value in vars(data).items():
        if is_sparse(value):
            save_npz(folder / f"{name}.npz", value, compressed=False)
        else:
            np.save(folder / f"{name}.npy", value)


def _read(file: Path) -> Any:
    if file.suffix == ".npz":
        # A peer that needs no SciPy must not pay for importing it.
        from scipy.sparse import load_npz

        return load_npz(file)
    array = np.load(file)
    return array if array.ndim else array.item()


@lru_cache(maxsize=1)
def load(folder: Path) -> Data:
    return Data(**{file.stem: _read(file) for file in folder.glob("*.np[yz]")})


def forget() -> None:
    load.cache_clear()


def cast(data: Data, dtype: Any) -> Data:
    """With every array of floating-point numbers in this type."""
    arrays = {name: value for name, value in vars(data).items() if np.ndim(value) and value.dtype.kind == "f"}
    return Data(**vars(data) | {name: value.astype(dtype, copy=False) for name, value in arrays.items()})


def bytes_in(data: Data) -> int:
    parts = ((v.data, v.indices, v.indptr) if is_sparse(v) else (np.asarray(v),) for v in vars(data).values())
    return sum(array.nbytes for arrays in parts for array in arrays)
