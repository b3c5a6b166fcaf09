"""Spreadsheets, Parquet and the array formats. Each library gets an open file, so it sees no URL and no pattern."""

import re
from contextlib import suppress
from io import BytesIO
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from ..errors import Error, import_extra
from ..solvers.arrays import Array, Matrix
from .column import is_meant_as_number
from .frames import arrow_columns, cell_text
from .grid import Row, from_rows
from .table import Table

MOST_DECLARED = 2 * 10**8
NUMPY_SIGNATURES = (np.lib.format.MAGIC_PREFIX, b"PK")
MARKET_HEADER = rb"(?:[ \t\r]*+(?:%.*)?\n)*+.*\n"
WHOLE = rb"[-+]?+\d++"
REAL = rb"[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+|(?i:inf(?:inity)?|nan))"
MARKET_VALUES = {"pattern": [], "integer": [WHOLE], "unsigned-integer": [WHOLE], "complex": [REAL, REAL]}


def read_workbook(file: BinaryIO, source: str, name: str | None = None) -> Table | Array:
    """The sheet of this name, or else the only one that holds numbers."""
    workbook = import_extra("python_calamine", "tables").CalamineWorkbook.from_filelike(file)
    if name is not None:
        if name not in workbook.sheet_names:
            raise Error(f"{source}: there is no such sheet; the sheets are {', '.join(workbook.sheet_names)}")
        return from_rows(source, _sheet_rows(workbook, name))
    sheets = {name: _sheet_rows(workbook, name) for name in workbook.sheet_names}
    names = [name for name, rows in sheets.items() if any(any(map(is_meant_as_number, row.cells)) for row in rows)]
    if len(names) > 1:
        raise Error(f"{source} has data on the sheets {', '.join(names)}; choose one, as in {source}#{names[0]}")
    return from_rows(source, sheets[max(names or sheets, key=lambda name: len(sheets[name]))])


def _sheet_rows(workbook: Any, name: str) -> list[Row]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    rows = enumerate(sheet.to_python(preserve_errors=True), sheet.start[0] + 1) if sheet.height else ()
    return [Row(line, [_sheet_text(cell) for cell in cells]) for line, cells in rows]


def _sheet_text(cell: Any) -> str:
    if type(cell).__name__ == "CellError":
        return cell.value
    # A sheet holds every number as a float, even the year that heads a column.
    return cell_text(cell).removesuffix(".0") if isinstance(cell, float) else cell_text(cell)


def read_parquet(file: BinaryIO, source: str) -> Table:
    return Table(arrow_columns(import_extra("pyarrow.parquet", "tables").ParquetFile(file).read()), source)


def read_numpy(file: BinaryIO, source: str) -> Matrix | dict[str, Matrix]:
    if not file.read(8).startswith(NUMPY_SIGNATURES):
        raise Error(f"{source} is not a file of numpy.save or numpy.savez")
    file.seek(0)
    content = np.load(file, allow_pickle=False)
    if isinstance(content, np.ndarray):
        return _real(content, source)
    if {"format", "shape", "data"} <= set(content.files):
        file.seek(0)
        matrix = sp.load_npz(file)
        _check_declared(max(matrix.shape), source)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return _real(matrix, source)
    return _named_arrays({name: content[name] for name in content if not _is_pickled(content.zip, name)}, source)


def _is_pickled(archive: ZipFile, name: str) -> bool:
    with suppress(KeyError), archive.open(f"{name}.npy") as member:
        is_first_version = np.lib.format.read_magic(member) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        return read_header(member)[2].hasobject
    return False


def read_matlab(file: BinaryIO, source: str) -> dict[str, Matrix]:
    from scipy.io import matlab

    if matlab.matfile_version(file)[0] > 1:
        raise Error(f"{source} is in MATLAB's format 7.3, which is not read; save it with the option -v7")
    classes = {name: kind for name, _, kind in matlab.whosmat(file)}
    arrays = _named_arrays(matlab.loadmat(file, variable_names=list(classes), spmatrix=False), source)
    for name, array in arrays.items():
        if sp.issparse(array):
            array.check_format(full_check=True)
            continue
        # MATLAB stores whole doubles in small integer types, and has neither scalars nor vectors.
        array = array.astype({"logical": bool, "double": float}.get(classes[name], array.dtype), copy=False)
        arrays[name] = array.squeeze() if array.ndim == 2 and len(array) == 1 else array
    return arrays


def read_matrix_market(file: BinaryIO, source: str) -> Matrix:
    from scipy.io import mminfo, mmread

    # SciPy ignores whatever follows the digits that it can read, so 1,5 would be 1, and crashes if no newline follows.
    content = file.read() + b"\n"
    rows, columns, entries, layout, field, _ = mminfo(BytesIO(content))
    _check_declared(max(rows, columns, entries), source)
    entry = rb"[ \t]++".join([WHOLE] * 2 * (layout == "coordinate") + MARKET_VALUES.get(field, [REAL]))
    readable = re.match(MARKET_HEADER + rb"(?:[ \t]*+(?:%b)?+[ \t\r]*+\n)*+" % entry, content)
    if (end := readable.end() if readable else 0) < len(content):
        line, text = content.count(b"\n", 0, end) + 1, content[end : end + 40].decode(errors="replace").split("\n")[0]
        raise Error(f"{source}, line {line}: {text!r} is not an entry of a matrix in the format {layout} {field}")
    return _real(mmread(BytesIO(content), spmatrix=False), source)


def _check_declared(size: int, source: str) -> None:
    if size > MOST_DECLARED:
        raise Error(f"{source} declares a size of {size:,}; the limit is {MOST_DECLARED:,}")


def _named_arrays(content: dict[str, Any], source: str) -> dict[str, Matrix]:
    """The numeric entries. Text, cells and structures are no data of a model."""
    numeric = {
        name: array for name, array in content.items() if hasattr(array, "dtype") and array.dtype.kind in "biufc"
    }
    if not numeric:
        raise Error(f"{source} holds no array of numbers")
    return {name: _real(array, f"{name!r} in {source}") for name, array in numeric.items()}


def _real(array: Matrix, source: str) -> Matrix:
    """Floats as float64 and integers as int64, in which a difference does not wrap round."""
    if array.dtype.kind not in "biuf":
        raise Error(f"{source} holds values of type {array.dtype}, not real numbers")
    if sp.issparse(array):
        return (sp.csc_array if array.format == "csc" else sp.csr_array)(array, dtype=float)
    if array.dtype.kind == "b":
        return array
    return array.astype(np.int64 if np.can_cast(array.dtype, np.int64) else float, copy=False)
