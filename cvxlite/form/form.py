"""A composite problem together with the way back to the user's names."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np

from ..errors import Error
from ..expression.values import dense_if_sparse, real_array
from ..solvers.arrays import Array, Indices
from ..solvers.centring import Centring, centred
from ..solvers.composite import Composite, Dual
from ..solvers.symmetric import packed_size, positions, smat, svec, triangle

Point = dict[str, Array]
"""A value for each of the user's variables."""


@dataclass(frozen=True, eq=False)
class Slot:
    """The columns of one of the user's variables: row-major, or the upper triangle if it is symmetric."""

    name: str
    shape: tuple[int, ...]
    start: int
    symmetric: bool = False
    labels: tuple[str, ...] | None = None
    """A name for each position along the first axis, from the columns of a table."""

    @property
    def size(self) -> int:
        return packed_size(self.shape[0]) if self.symmetric else prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    def value(self, x: Array) -> Array:
        return x[self.span][positions(self.shape[0])] if self.symmetric else x[self.span].reshape(self.shape)

    def column(self, position: int) -> int:
        """The column of a row-major position."""
        return self.start + (int(positions(self.shape[0]).flat[position]) if self.symmetric else position)

    def entries(self, value: Array) -> Array:
        rows, columns, _ = triangle(self.shape[0] if self.symmetric else 0)
        return value[rows, columns] if self.symmetric else value.ravel()

    def entry_names(self, entries: slice = slice(None)) -> list[str]:
        name, chosen = self.name, np.arange(*entries.indices(self.size))
        if not self.shape:
            return [name]
        axes = triangle(self.shape[0])[:2] if self.symmetric else None
        rows, *others = (axis[chosen] for axis in axes) if axes else np.unravel_index(chosen, self.shape)
        firsts = [self.labels[row] for row in rows] if self.labels else rows.tolist()
        if not others:
            return [f"{name}[{first}]" for first in firsts]
        return [f"{name}[{first}, {column}]" for first, column in zip(firsts, others[0].tolist(), strict=True)]

    def entry_name(self, entry: int) -> str:
        return self.entry_names(slice(entry, entry + 1))[0]


def checked_point(slots: Iterable[Slot], values: Mapping[str, Any]) -> Point:
    if not isinstance(values, Mapping):
        raise Error("a point is a dictionary of values by variable name")
    point, values = {}, {getattr(key, "name", key): value for key, value in values.items()}
    for slot in slots:
        if slot.name not in values:
            raise Error(f"no value is given for {slot.name}")
        point[slot.name] = np.asarray(real_array(dense_if_sparse(values[slot.name]), slot.name), dtype=float)
        if point[slot.name].shape != slot.shape:
            raise Error(f"{slot.name} has shape {slot.shape}, but its value has shape {point[slot.name].shape}")
    return point


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a term of the composite came from."""

    role: Literal["objective", "constraint", "domain", "graph"]
    """`domain` and `graph` terms are constraints that an atom added: its domain, or its conic form."""
    describe: Callable[[], str]
    rows: Indices | None = None
    """The entry of the user's expression that each row stands for, if rows of weight zero were dropped."""
    strict: bool = False
    """Whether u ≥ 0 stands for u > 0, in a `find` model."""

    @property
    def text(self) -> str:
        return self.describe()


@dataclass(frozen=True, eq=False)
class Relation:
    """The rows of one term that hold one of the user's constraints, or one link of a chain."""

    term: int
    rows: slice
    shape: tuple[int, ...]
    kind: Literal["inequality", "equality", "semidefinite"]
    kept: Indices | None = None
    """The entries that have rows, if some have an infinite bound or are in `tie`."""
    tie: "Relation | None" = None
    """In lower <= e <= upper, the equalities that stand for the entries whose bounds are equal."""
    tie_sign: float = 1.0

    def multiplier(self, z: Dual) -> Array:
        part = z[self.term][self.rows] if self.rows.stop > self.rows.start else np.empty(0)
        if self.kind == "semidefinite":
            return -smat(part)
        full = np.zeros(prod(self.shape))
        full[slice(None) if self.kept is None else self.kept] = part if self.kind == "equality" else 0.0 - part
        if self.tie:
            full += np.maximum(self.tie_sign * self.tie.multiplier(z).ravel(), 0)
        return full.reshape(self.shape)

    def add_to(self, z: Dual, multiplier: Array) -> None:
        """The inverse of `multiplier`, in place."""
        if self.rows.stop > self.rows.start:
            z[self.term][self.rows] += self.dual_rows(multiplier)
        if self.tie:
            self.tie.add_to(z, self.tie_sign * multiplier)

    def dual_rows(self, multiplier: Array) -> Array:
        if self.kind == "semidefinite":
            return -svec(multiplier)
        part = multiplier.ravel()[slice(None) if self.kept is None else self.kept]
        return part if self.kind == "equality" else -part


@dataclass(frozen=True, eq=False)
class Form:
    """The user's variables come first in x; the rest are auxiliary. A maximum is the minimum of the negative."""

    composite: Composite
    slots: tuple[Slot, ...]
    origins: tuple[Origin, ...]
    goal: Literal["minimize", "maximize", "find"] = "minimize"
    constraints: Callable[[], Mapping[str, tuple[Relation, ...]]] = dict
    """The links of each constraint, by label. Labels are printed only when someone asks."""
    evaluate: Callable[[Mapping[str, Any]], tuple[float, float]] | None = field(default=None, repr=False)
    """The objective (with the user's sign) and the largest violation, on the model as written."""
    centring: Centring | None = None
    """Set if the composite is in centred variables, which `point` and `vector` translate."""
    row_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def centred(self) -> "Form | None":
        """The same model with its far columns centred, if it has any and an intercept."""
        centring = centred(self.composite)
        return replace(self, composite=centring.problem, centring=centring) if centring else None

    @staticmethod
    def of(composite: Composite, goal: Literal["minimize", "maximize", "find"] = "minimize") -> "Form":
        """A composite with one variable x and numbered terms, for auxiliary problems."""
        origins = tuple(
            Origin("constraint" if term.function.is_constraint else "objective", f"term {index}".__str__)
            for index, term in enumerate(composite.terms)
        )
        return Form(composite, (Slot("x", (composite.size,), 0),), origins, goal)

    @property
    def sense(self) -> float:
        return -1.0 if self.goal == "maximize" else 1.0

    @cached_property
    def user_size(self) -> int:
        return self.slots[-1].span.stop if self.slots else 0

    def point(self, x: Array) -> Point:
        x = self.centring.backward(x) if self.centring else x
        return {slot.name: slot.value(x) for slot in self.slots}

    def vector(self, point: Mapping[str, Any]) -> Array:
        """The user's part of x."""
        values = checked_point(self.slots, point)
        x = np.concatenate([slot.entries(values[slot.name]) for slot in self.slots])
        return self.centring.forward(x) if self.centring else x

    def holds_strictly(self, x: Array) -> bool:
        """Whether x satisfies the strict inequalities of a `find` model."""
        pairs = zip(self.composite.terms, self.origins, strict=True)
        return all((term.argument(x) > 0).all() for term, origin in pairs if origin.strict)

    def column_name(self, column: int) -> str:
        slot = next(slot for slot in self.slots if column < slot.span.stop)
        return slot.entry_name(column - slot.start)

    def multipliers(self, z: Dual) -> dict[str, Array]:
        """By label. A chain has one row of multipliers for each of its links."""
        return {
            label: links[0].multiplier(z) if len(links) == 1 else np.stack([link.multiplier(z) for link in links])
            for label, links in self.constraints().items()
        }
