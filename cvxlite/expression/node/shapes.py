"""Shapes: a scalar is (), a vector (n,) and a matrix (m, n)."""

from collections.abc import Sequence
from math import prod
from operator import index as as_integer
from typing import TypeAlias

from ... import limits
from ...errors import Error

Shape: TypeAlias = tuple[int, ...]


def as_shape(shape: int | Sequence[int], name: str) -> Shape:
    try:
        sizes = tuple(map(as_integer, shape if isinstance(shape, Sequence) else (shape,)))
    except TypeError:
        raise Error(f"the shape of {name} must be whole numbers, not {shape!r}") from None
    if len(sizes) > 2 or min(sizes, default=1) < 1:
        raise Error(f"{name} cannot have shape {sizes}: it takes at most two sizes, each at least 1")
    if prod(sizes) > limits.ENTRIES:
        raise Error(f"{name} of shape {sizes} passes the limit of {limits.ENTRIES:,} entries")
    return sizes


def describe_shape(shape: Shape) -> str:
    if len(shape) == 2:
        return f"a {shape[0]}×{shape[1]} matrix"
    return f"a vector of length {shape[0]}" if shape else "a scalar"
