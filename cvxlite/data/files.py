"""Loading a data file, whose name tells its format."""

import re
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import Error, reading
from ..solvers.arrays import Matrix
from .binary import read_matlab, read_matrix_market, read_numpy, read_parquet, read_workbook
from .opening import format_suffix, opened
from .table import Table
from .text import read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SHEET = re.compile(rf"(.*(?:{'|'.join(map(re.escape, WORKBOOKS))}))#([^/\\]+)", re.IGNORECASE)
READERS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".prn", ""), read_text),
    **dict.fromkeys(WORKBOOKS, read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".npy", ".npz"), read_numpy),
    ".mat": read_matlab,
    ".mtx": read_matrix_market,
}


def load(path: str | PathLike[str]) -> Table | Matrix | dict[str, Matrix]:
    """A table if the file names its columns, a dict if it names its arrays, and otherwise one array.

    `book.xlsx#Trial` is one sheet of a workbook.
    """
    with reading(path):
        sheet = SHEET.fullmatch(str(path))
        file = Path(sheet[1] if sheet else path)
        reader = partial(read_workbook, name=sheet[2]) if sheet else READERS.get(format_suffix(file))
        if reader is None:
            raise Error(f"{path}: the name of a data file ends in {', '.join(filter(None, READERS))}")
        with opened(file) as content:
            return reader(content, str(path))
