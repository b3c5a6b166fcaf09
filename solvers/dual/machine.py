"""Recognises a support vector machine: piecewise losses plus a ridge, or plus the norm of the losses' kernel."""

from dataclasses import dataclass

import numpy as np

from ..arrays import EPS, Array, Indices, Mask, dense
from ..blocks import Stored
from ..composite import Composite, Term
from ..entrywise import entries_read, is_entrywise, is_ridge
from ..functions import Piecewise, Quadratic
from ..maps import Piece

MOST_FREE_COLUMNS = 32
COMPARED_ROWS = 32


@dataclass(frozen=True, eq=False)
class Machine:
    problem: Composite
    losses: tuple[Term, ...]
    penalties: tuple[Term, ...]
    free: Indices
    """The columns without a penalty, such as an intercept."""
    pieces: tuple[Piece, ...] | None
    """The piece of each loss that holds its penalised columns, if all losses share one block."""
    kernel_weight: float | None = None
    """μ, if that block is a kernel K and the penalty is μ a'Ka / 2."""


def find_machine(problem: Composite) -> Machine | str:
    """The machine, or what stands in the way. Every term must be `Piecewise` or `Quadratic`."""
    forms = tuple(term for term in problem.terms if isinstance(term.function, Quadratic))
    penalties = forms or tuple(term for term in problem.terms if is_ridge(term))
    losses = tuple(term for term in problem.terms if term not in penalties and isinstance(term.function, Piecewise))
    if not penalties:
        return "no ridge penalty makes the dual smooth"
    if not losses:
        return "there is no loss besides the quadratic penalty"
    if len(forms) > 1 or not is_entrywise(penalties[0].map):
        return "the penalty is not one quadratic form of a variable"
    penalised = np.zeros(problem.size, dtype=bool)
    for term in penalties:
        columns, coefficients = entries_read(term.map)
        penalised[columns[coefficients != 0]] = True
    free = np.flatnonzero(~penalised)
    if len(free) > MOST_FREE_COLUMNS or len(free) == problem.size:
        return f"{len(free)} variables have no ridge penalty"
    pieces = _shared_pieces(losses, penalised)
    if not forms:
        return Machine(problem, losses, penalties, free, pieces)
    weight = _kernel_weight(problem, forms[0], pieces[0]) if pieces else None
    if weight is None:
        return "the quadratic form's matrix is not a multiple of the loss's matrix"
    return Machine(problem, losses, penalties, free, pieces, weight)


def _shared_pieces(losses: tuple[Term, ...], penalised: Mask) -> tuple[Piece, ...] | None:
    found = [[piece for piece in term.map.pieces if penalised[piece.span].any()] for term in losses]
    if any(len(pieces) != 1 for pieces in found):
        return None
    head = found[0][0]
    shared = all(_same_block(piece, head) for (piece,) in found)
    return tuple(piece for (piece,) in found) if shared else None


def _same_block(one: Piece, other: Piece) -> bool:
    if one.span != other.span:
        return False
    stored = isinstance(one.block, Stored) and isinstance(other.block, Stored)
    return one.block is other.block or (stored and one.block.stored is other.block.stored)


def _kernel_weight(problem: Composite, form: Term, piece: Piece) -> float | None:
    assert isinstance(form.function, Quadratic)
    matrix, kernel = form.function.matrix, piece.block.matrix
    columns, coefficients = entries_read(form.map)
    plain = np.array_equal(columns, np.arange(piece.start, piece.span.stop)) and np.all(coefficients == coefficients[0])
    if not plain or matrix.shape != kernel.shape or np.any(form.offset) or problem.cost[piece.span].any():
        return None
    trace = float(kernel.diagonal().sum())
    ratio = float(matrix.diagonal().sum()) / trace if trace > 0 else 0.0
    if ratio <= 0:
        return None
    if matrix is not kernel:
        # No entry of a semidefinite matrix exceeds its diagonal. A mismatch nearly always shows in the first rows.
        allowed = 64 * EPS * float(matrix.diagonal().max())
        for first in range(0, kernel.shape[0], COMPARED_ROWS):
            rows = slice(first, first + COMPARED_ROWS)
            difference: Array = dense(kernel[rows]) * ratio - dense(matrix[rows])
            if max(difference.max(), -difference.min()) > allowed:
                return None
    return ratio * float(coefficients[0]) ** 2
