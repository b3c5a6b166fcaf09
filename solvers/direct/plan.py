"""Chooses how to solve a least squares problem, from its shape alone."""

from enum import Enum, auto

from .squares import Squares

FLOP_SECONDS, PASS_SECONDS = 2e-11, 1.5e-9
"""Per operation of a dense factorisation, and per entry of the data for the residuals."""
STEP_SECONDS, TYPICAL_STEPS = 2e-5, 50
"""Of conjugate gradients: the interpreter's time for one step, and the steps that well conditioned data takes."""
ALWAYS_DENSE = 1500
"""Up to this order, rank is worth deciding by a dense factorisation."""


class Method(Enum):
    COLUMNS = auto()
    ROWS = auto()
    INTERPOLATE = auto()
    SPARSE = auto()
    ITERATE = auto()


def row_steps(squares: Squares, seconds: float) -> int:
    """How many steps of conjugate gradients on the rows to try before a method of this cost. Often none."""
    pieces = [piece for term in squares.coupled for piece in term.map.pieces]
    entries = sum(piece.block.nnz for piece in pieces)
    if squares.equalities or not 4 * squares.rows < entries or squares.rows >= squares.size:
        return 0
    if any(piece.block.is_dense for piece in pieces) or not all(term.function.separable for term in squares.coupled):
        return 0
    if not squares.ridge.all() and (squares.ridges or squares.problem.cost.any()):
        return 0
    steps = int(seconds / _step_seconds(squares))
    return steps if steps >= TYPICAL_STEPS else 0


def _step_seconds(squares: Squares) -> float:
    return STEP_SECONDS + PASS_SECONDS * (sum(term.map.nnz for term in squares.coupled) + squares.size)


def predicted_seconds(squares: Squares) -> float:
    seconds = plan(squares)[1]
    return TYPICAL_STEPS * _step_seconds(squares) if row_steps(squares, seconds) else seconds


def plan(squares: Squares) -> tuple[Method, float]:
    """The method and its predicted seconds."""
    size, rows, terms = squares.size, squares.rows, squares.coupled + squares.equalities
    entries = sum(term.map.nnz for term in terms)
    unridged = max(size - sum(term.map.rows for term in squares.ridges), 0)
    method, order = Method.COLUMNS, size
    if 0 < rows < size and all(term.function.separable for term in terms):
        if 2 * unridged < rows:
            method, order = Method.ROWS, rows
        elif not squares.ridges and not squares.problem.cost.any():
            method, order = Method.INTERPOLATE, rows
    length = entries / max(rows if method is Method.COLUMNS else size, 1)
    forming = entries * length * FLOP_SECONDS * (0.6 if squares.is_dense else 50)
    by_dense = 2e-4 + PASS_SECONDS * entries + forming + 1e-8 * order**2 + FLOP_SECONDS * order**3 / 3
    is_thin = entries <= 4 * rows
    if squares.is_dense or order <= (ALWAYS_DENSE / 5 if is_thin and not unridged else ALWAYS_DENSE):
        return method, by_dense
    if squares.equalities or is_thin:
        return Method.SPARSE, 1e-3 + 3e-7 * (entries + size)
    return Method.ITERATE, 2e-3 + 2e-7 * (entries + size)
