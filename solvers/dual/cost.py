"""The seconds that `svm.py` is expected to take on a machine."""

from math import inf, sqrt

import numpy as np

from ..arrays import Array, Entries, has_nonzero
from ..composite import Term
from ..entrywise import is_entrywise, is_smooth, is_square, separable_quadratic
from ..functions import Piecewise
from ..gram import gram_diagonal
from .machine import Machine

SAMPLED_ROWS = 16
FEW_ENTRIES = 30_000
"""Up to here no other method is much quicker, however weak the ridge."""
STEPS_PER_ROOT, MOST_STEPS = 13, 250


def machine_seconds(machine: Machine) -> float:
    losses = machine.losses
    # Constraints may be infeasible, which this method cannot prove. Squares and penalties have better methods.
    if any(term.function.has_boundary or is_square(term) or is_entrywise(term.map) for term in losses):
        return inf
    rows, entries = sum(term.map.rows for term in losses), sum(term.map.nnz for term in losses)
    if machine.kernel_weight is not None:
        return 1e-3 + 3e-9 * entries
    if any(term.map.stencil for term in losses):
        return inf
    if losses[0].map.is_dense:
        return _dense_seconds(machine, rows, entries)
    fixed = 6e-4 + 4.5e-7 * rows
    if losses[0].map.rows <= machine.problem.size:
        return fixed + 5e-8 * entries
    if not all(map(is_smooth, losses)):
        return fixed + 1.2e-7 * entries
    # Without kinks nothing shrinks, and the epochs grow with Q's diagonal over the softness.
    diagonal = sum(gram_diagonal(term.map, _curvature(term), SAMPLED_ROWS) for term in losses)
    return fixed + 3e-8 * entries * (1 + float(np.sum(diagonal / _ridge(machine))) / rows)


def _curvature(loss: Term) -> Entries:
    assert isinstance(loss.function, Piecewise) and loss.function.curvature is not None
    return loss.function.curvature


def _ridge(machine: Machine) -> Array:
    """The penalty's curvature, infinite for the variables that Q leaves out."""
    curvature = separable_quadratic(machine.problem, machine.penalties)[0]
    return np.where(curvature > 0, curvature, inf)


def _dense_seconds(machine: Machine, rows: int, entries: int) -> float:
    head, size = max(machine.losses, key=lambda term: term.map.nnz), machine.problem.size
    assert isinstance(head.function, Piecewise)
    sides = (
        2 if len(machine.losses) > 1 or (has_nonzero(head.function.lower) and has_nonzero(head.function.upper)) else 1
    )
    # A model can fit as many rows as it has variables, and separate twice as many (Cover, 1965).
    surplus = 1 - 2 * size / (sides * head.map.rows)
    if surplus <= 0:
        return 1e-3 + 1e-8 * head.map.nnz + 5e-11 * min(head.map.rows, size, 1000) ** 3
    if all(map(is_smooth, machine.losses)):
        return 1e-3 + 6e-7 * rows + (2e-8 + 1e-10 * min(size, 1000)) * entries
    sweeps = 6e-4 + 2e-7 * rows + 4e-9 * entries
    if head.map.nnz <= FEW_ENTRIES:
        return sweeps
    steps = min(STEPS_PER_ROOT * sides**2 * sqrt(_stiffness(machine, head)), MOST_STEPS) * surplus**2
    return sweeps + steps * (5e-5 + 3e-9 * head.map.rows + 7e-9 * size**2)


def _stiffness(machine: Machine, loss: Term) -> float:
    """How far a dual that crosses its box moves its own argument, over the offsets' size. A weak ridge makes it large.

    A median of singular values leaves out the few directions that correlated columns share, which settle at once.
    """
    assert isinstance(loss.function, Piecewise)
    ridge = _ridge(machine)
    count = min(SAMPLED_ROWS, len(ridge))
    sample = loss.map.take(np.arange(count) * (loss.map.rows // count)).dense()
    lengths = np.linalg.svdvals(sample / np.sqrt(ridge))
    length, width = float(lengths[count // 2]), float(np.mean(loss.function.upper - loss.function.lower))
    unit = float(np.mean(np.abs(loss.offset)))
    return length * length * width / unit if unit and width < inf else inf
