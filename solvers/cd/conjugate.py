"""Newton steps by conjugate gradients, on a support that is too large to factor."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve

from ..arrays import Array, Indices
from ..control import Control
from ..gram import gram
from ..maps import LinearMap
from . import sweeps
from .factor import damped_cholesky, factor_seconds
from .hessian import DENSE_SECONDS, FLOP_SECONDS, WorkingHessian
from .lines import Lines

CONJUGATE_STEPS = 200
MOST_UNRIDGED = 10
LEAST_RIDGE = 1e-7
"""As a share of the diagonal, in the preconditioner alone."""


def wide_seconds(lines: Lines, ridge: Array) -> float:
    """The time of a step through a matrix of the order of the rows, which dense columns with a ridge allow."""
    rows, count = lines.dense.shape[1] + lines.rounded.shape[1], len(ridge)
    if not (len(lines.scales) and 0 < rows < count and count - np.count_nonzero(ridge) <= MOST_UNRIDGED):
        return np.inf
    return rows * count * (FLOP_SECONDS * rows + 10 * DENSE_SECONDS) + factor_seconds(rows)


def conjugate_gradients(
    hessian: WorkingHessian, free: Indices, residual: Array, table: Array, control: Control
) -> Array:
    """Solve (Hessian + diag(ridge)) step = residual over the free variables, to the limits in the sweeps' table."""
    lines, (_, ridge, diagonal, limits) = hessian.lines, table[:, free]
    precondition = _preconditioner(lines, free, diagonal, ridge)
    step, direction, previous = np.zeros(len(free)), np.zeros(len(free)), 1.0
    for _ in range(CONJUGATE_STEPS):
        scaled = precondition(residual)
        energy = float(residual @ scaled)
        direction = scaled + energy / previous * direction
        product = _product(hessian, free, direction) + ridge * direction
        if not (curvature := direction @ product) > 0:
            break
        step += energy / curvature * direction
        residual, previous = residual - energy / curvature * product, energy
        if (np.abs(residual) <= limits).all() or control.expired:
            break
    return step


def _product(hessian: WorkingHessian, free: Indices, direction: Array) -> Array:
    (step, slopes), response = np.zeros((2, hessian.count)), hessian.zero_state()
    step[free] = direction
    sweeps.shift(hessian.lines, step, response)
    sweeps.add_slopes(hessian.lines, response, slopes)
    return slopes[free]


def _preconditioner(lines: Lines, free: Indices, diagonal: Array, ridge: Array) -> Callable[[Array], Array]:
    """Nearly the inverse, by Woodbury's identity, for wide data; otherwise the inverse of the diagonal."""
    if wide_seconds(lines, ridge) < np.inf:
        columns = lines.dense[free]
        columns *= lines.scales[free, None]
        softness = 1 / np.maximum(ridge, LEAST_RIDGE * diagonal)
        kernel = gram(LinearMap.of(columns), softness)
        kernel.flat[:: len(kernel) + 1] += 1
        if (upper := damped_cholesky(kernel)) is not None:
            return lambda v: softness * (v - columns @ cho_solve((upper, False), softness * v @ columns, False, False))
    return lambda v: v / diagonal
