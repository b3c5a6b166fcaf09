"""Columns out of pandas and Polars frames and Arrow tables, without importing any of them."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .column import Column

PANDAS_INDEX = "__index_level_"


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns") and any(
        kind.__name__ == "DataFrame" and kind.__module__.partition(".")[0] in ("pandas", "polars")
        for kind in type(value).__mro__
    )


def frame_columns(frame: Any) -> Iterator[tuple[str, Column]]:
    if hasattr(frame, "iter_columns"):
        return ((series.name, _from_polars(series)) for series in frame.iter_columns())
    return ((str(name), _from_pandas(series)) for name, series in frame.items())


def arrow_columns(table: Any) -> Iterator[tuple[str, Column]]:
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        if name.startswith(PANDAS_INDEX):
            continue
        array = chunks.combine_chunks()
        if hasattr(array, "dictionary"):
            yield name, _categorical(array.to_pylist(), array.dictionary.to_pylist())
        elif str(array.type).startswith(("int", "uint", "float", "double")):
            yield name, Column(array.to_numpy(zero_copy_only=False).astype(float))
        else:
            yield name, _parsed(array.to_pylist())


def cell_text(value: object) -> str:
    """A typed cell as a text file would hold it. A float keeps all its digits."""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return "" if value is None else str(value).strip()


def _parsed(values: list[Any]) -> Column:
    """Only text can be a label. Complex numbers, durations and lists would otherwise become indicators."""
    cells = [cell_text(value) for value in values]
    if all(issubclass(kind, str | Real | Decimal | np.bool_ | None) for kind in set(map(type, values))):
        return Column.parse(cells)
    return Column.numeric(cells)


def _from_pandas(series: Any) -> Column:
    if series.dtype.kind in "biuf":
        return Column(series.to_numpy(dtype=float, na_value=np.nan, copy=True))
    values = [None if missing else value for value, missing in zip(series, series.isna(), strict=True)]
    if series.dtype.name == "category":
        return _categorical(values, series.cat.categories)
    return _parsed(values)


def _from_polars(series: Any) -> Column:
    if series.dtype.is_numeric():
        return Column(series.cast(float).to_numpy().copy())
    values, kind = series.to_list(), type(series.dtype).__name__
    if kind in ("Enum", "Categorical"):
        return _categorical(values, series.dtype.categories if kind == "Enum" else sorted(set(values) - {None}))
    return _parsed(values)


def _categorical(values: list[Any], categories: Iterable[Any]) -> Column:
    """Declared categories are labels even if they look like numbers, and keep their order."""
    labels = {category: str(category) for category in categories}
    cells = [labels.get(value, "") for value in values]
    used = set(cells) - {""}
    return Column.labelled(cells, [label for label in labels.values() if label in used])
