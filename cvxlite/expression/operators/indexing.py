"""NumPy's indexing."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ...errors import Error
from ..node import ATOM, Expr, Show, describe_shape
from ..values import dense_if_sparse
from .layout import Gather


class Index(Gather):
    def __init__(self, arg: Expr, key: Any, text: str = "") -> None:
        """`text` is the index as it was written."""
        self.index = tuple(_index_part(part, arg) for part in (key if isinstance(key, tuple) else (key,)))
        self.text = text
        self.options = (self.index, text)
        if len(self.index) == arg.ndim and all(type(part) is int for part in self.index):
            position = 0
            for part, length in zip(self.index, arg.shape, strict=True):
                if not -length <= part < length:
                    raise Error(f"index {part} is outside {arg}, {describe_shape(arg.shape)}; indexes start at 0")
                position = position * length + part % length
            super().__init__((arg,), ())
            self.positions = range(position, position + 1)
            return
        try:
            shape = np.broadcast_to(False, arg.shape)[self.index].shape
        except (IndexError, TypeError, ValueError) as error:
            raise Error(f"cannot index {arg}, {describe_shape(arg.shape)}: {error}") from None
        if 0 in shape or len(shape) > 2:
            raise Error(f"this index of {arg} gives shape {shape}, but an expression is a non-empty vector or matrix")
        super().__init__((arg,), shape)
        if arg.ndim == 1 and len(self.index) == 1 and isinstance(self.index[0], slice):
            self.positions = range(arg.size)[self.index[0]]
        elif arg.ndim == 2 and len(self.index) == 1 and type(self.index[0]) is int:
            first = self.index[0] % arg.shape[0] * arg.shape[1]
            self.positions = range(first, first + arg.shape[1])

    @property
    def key(self) -> Hashable:
        positions = self.positions if not self.is_constant else id(self)
        return self.shape, positions.tobytes() if isinstance(positions, np.ndarray) else positions

    def evaluate(self, *values: Any) -> Any:
        # An entrywise product is COO, which older SciPy cannot index.
        whole = values[0].tocsr() if getattr(values[0], "format", None) == "coo" else values[0]
        picked = whole[self.index if len(self.index) > 1 else self.index[0]]
        return picked if self.ndim == 2 else np.reshape(dense_if_sparse(picked), self.shape)[()]

    def spelled(self, show: Show) -> str:
        return f"{show(self.args[0], ATOM)}[{self.text or ', '.join(map(_spelled_index, self.index))}]"


def _index_part(part: Any, arg: Expr) -> Any:
    if type(part) is int or isinstance(part, slice) or part is None or part is Ellipsis:
        return part
    if isinstance(part, Expr):
        raise Error(f"an index of {arg} must be numbers, not the expression {part}")
    array = np.array(dense_if_sparse(part))
    return int(array) if array.dtype.kind in "iu" and not array.ndim else array


def _spelled_index(part: Any) -> str:
    if isinstance(part, slice):
        ends = ["" if end is None else str(end) for end in (part.start, part.stop, part.step)]
        return ":".join(ends if part.step else ends[:2])
    if isinstance(part, np.ndarray):
        return str(part.tolist()) if part.size <= 6 else "<mask>" if part.dtype == bool else f"<{part.size} indexes>"
    return str(part)
