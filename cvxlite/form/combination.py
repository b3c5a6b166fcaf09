"""A scalar expression as a weighted sum of variables and atoms, found by carrying weights down from its root.

This takes time linear in the number of nodes, however long a sum is, and collects like terms on the way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from ..atoms import Atom
from ..expression import Expr, Variable, postorder
from ..expression.linear import Context, Linear
from ..expression.operators import Index, without_sign
from ..solvers.affine import Affine
from ..solvers.arrays import Array, Entries, Indices, dense, has_nonzero, spread
from ..solvers.blocks import Stored
from ..solvers.maps import Piece
from .form import Slot

DENSE_SHARE = 0.3


class Columns(Context, Protocol):
    slots: dict[Expr, Slot]


@dataclass(eq=False)
class Combination:
    offset: float = 0.0
    columns: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    runs: list[tuple[Indices, Array]] = field(default_factory=list)
    """More columns and weights, as arrays."""
    nonlinear: dict[Expr, Entries] = field(default_factory=dict)
    slopes: dict[Expr, Entries] = field(default_factory=dict)
    """The weights of those affine nodes that an atom can take up as its slope."""

    def add(self, part: Affine, weights: Entries) -> None:
        if not has_nonzero(weights):
            return
        row = part.sum(weights)
        self.offset += float(row.offset)
        for piece in row.pieces:
            self.runs.append((np.arange(piece.span.start, piece.span.stop), dense(piece.matrix())[0]))

    def coefficients(self) -> tuple[Indices, Array]:
        runs = [(np.array(self.columns, dtype=np.intp), np.array(self.weights)), *self.runs]
        return np.concatenate([columns for columns, _ in runs]), np.concatenate([weights for _, weights in runs])


def _is_entry(node: Expr) -> bool:
    return type(node) is Index and not node.shape and node.args[0].is_affine


def _below(node: Expr) -> Sequence[Expr]:
    return (
        node.args if isinstance(node, Linear) and node.is_linear and not (node.is_constant or _is_entry(node)) else ()
    )


def slope_source(atom: Expr) -> tuple[Expr, float] | None:
    """The affine node that is ± the argument of an atom with a slope."""
    if not (isinstance(atom, Atom) and atom.takes_slope and atom.args[0].is_affine):
        return None
    return without_sign(atom.args[0])


def combine(context: Columns, root: Expr, weight: float = 1.0, with_slopes: bool = False) -> Combination:
    result = Combination()
    order = postorder([root], children=_below)
    sources = {source[0] for node in order if (source := slope_source(node))} if with_slopes else ()
    pending: dict[Expr, Entries] = {root: weight}
    for node in reversed(order):
        if (weights := pending.pop(node, None)) is None:
            continue
        if node.is_constant:
            values = context.entries(node)
            result.offset += float(spread(weights, node.size) @ values if node.shape else weights * values)
        elif node in sources:
            result.slopes[node] = weights
        elif isinstance(node, Variable):
            result.add(context.affine(node), weights) if node.shape else _add_entry(context, result, node, 0, weights)
        elif isinstance(node, Index) and _is_entry(node):
            _add_entry(context, result, node.args[0], int(node.positions[0]), weights)
        elif isinstance(node, Linear) and node.is_linear:
            for arg, share in node.pull(context, weights):
                share = share.item() if isinstance(share, np.ndarray) and share.size == 1 else share
                pending[arg] = pending[arg] + share if arg in pending else share
        else:
            result.nonlinear[node] = weights
    return result


def _add_entry(context: Columns, result: Combination, node: Expr, position: int, weight: Entries) -> None:
    if node in context.slots:
        result.columns.append(context.slots[node].column(position))
        result.weights.append(float(weight))
    else:
        result.add(context.affine(node).take(range(position, position + 1)), weight)


def as_rows(combinations: Sequence[Combination]) -> Affine:
    """One row for each combination of variables."""
    count, offset = len(combinations), np.array([row.offset for row in combinations])
    owners = [np.repeat(np.arange(count), [len(row.columns) for row in combinations])]
    columns = [np.array([column for row in combinations for column in row.columns], dtype=np.intp)]
    weights = [np.array([weight for row in combinations for weight in row.weights])]
    for index, row in enumerate(combinations):
        for run_columns, run_weights in row.runs:
            owners.append(np.full(len(run_columns), index))
            columns.append(run_columns)
            weights.append(run_weights)
    owner, column, weight = map(np.concatenate, (owners, columns, weights))
    if not len(column):
        return Affine(count, (), offset)
    first = int(column.min())
    width = int(column.max()) + 1 - first
    if np.count_nonzero(weight) >= DENSE_SHARE * count * width:
        matrix = np.bincount(owner * width + (column - first), weight, count * width).reshape(count, width)
    else:
        matrix = sp.csr_array((weight, (owner, column - first)), shape=(count, width))
        matrix.eliminate_zeros()
    return Affine(count, (Piece(first, Stored(matrix)),), offset)
