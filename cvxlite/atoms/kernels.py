"""Kernel matrices, and what their formulas prove about them without a factorisation."""

from collections.abc import Callable
from contextlib import nullcontext
from math import comb
from typing import Any

import numpy as np

from ..errors import Error
from ..expression.node import Expr, Operand, as_shape, describe_shape
from ..solvers.arrays import EPS, Array
from ..solvers.definite import Definiteness, bands, gram_definiteness, strict_kernel_definiteness
from ..solvers.threads import numpy_on_one_thread
from .checks import Checked, positive
from .data import Learnt, center_, sample
from .registry import function

__all__ = ["poly_kernel", "rbf_kernel"]

BAND_ROWS = 64
"""So few stay in the processor's cache from their product to the last function of it."""
MOST_NARROW = 100
"""With so few coordinates, threads do not speed up a band's product."""
FAR = 1 / 16
"""The h, per row, from which the cancellation in an exponent could make the matrix indefinite beyond rounding."""
FAINT = EPS**2
"""Beside a unit diagonal a smaller entry counts for nothing, except to mislead every scaling by geometric means."""


def _as_rows(x: Any) -> Any:
    return x.reshape(len(x), -1)


def _of_products(left: Array, right: Array, transform: Callable[[Array, Array], object], is_symmetric: bool) -> Array:
    """What `transform(products, out)` makes of left @ right.T. Of a symmetric result, half is computed and mirrored."""
    result = np.empty((len(left), len(right)))
    with numpy_on_one_thread() if left.shape[1] <= MOST_NARROW else nullcontext():
        for band in bands(len(left), BAND_ROWS):
            first = band.start if is_symmetric else 0
            transform(left[band] @ right[first:].T, result[band, first:])
            if is_symmetric:
                corner = result[band, band]
                np.copyto(corner, corner.T, where=np.tri(len(corner), dtype=bool))
                result[band.stop :, band] = result[band, band.stop :].T
    return result


def _scaled_points(x: Any, training: Any, gamma: Any) -> tuple[Array, Array]:
    """Points whose kernel is exp(a'b - h(a) - h(b)), and each h. Centring keeps those three from cancelling."""
    points = center_(_as_rows(x), _as_rows(training)) * np.sqrt(2 * gamma)
    return points, np.vecdot(points, points) / 2


def _decay(exponents: Array, out: Array) -> None:
    np.exp(np.minimum(exponents, 0.0, out=exponents), out=out)


def _rbf_kernel(x: Any, training: Any, gamma: Any) -> Array:
    """By inner products, but for pairs that both lie far from the centre, which go by their differences."""
    is_square = np.array_equal(x, training)
    right, right_halves = _scaled_points(training, training, gamma)
    left, left_halves = (right, right_halves) if is_square else _scaled_points(x, training, gamma)
    left = np.column_stack([left, -left_halves, np.ones(len(left))])
    right = np.column_stack([right, np.ones(len(right)), -right_halves])
    matrix = _of_products(left, right, _decay, is_square)
    rows, columns = (np.flatnonzero(halves > FAR * len(right)) for halves in (left_halves, right_halves))
    # An entry that came out negligible is so, unless rounding has swamped its exponent.
    negligible = FAINT if right_halves.max() * right.shape[1] * EPS < 1 else -1.0
    for row in rows:
        near = columns[matrix[row, columns] > negligible]
        matrix[row, near] = np.exp(-gamma * np.square(_as_rows(training)[near] - _as_rows(x)[row]).sum(axis=1))
    if is_square:
        np.fill_diagonal(matrix, 1.0)
        if np.exp(-4 * right_halves.max()) < FAINT:
            for band in bands(len(matrix), BAND_ROWS):
                matrix[band] *= matrix[band] >= FAINT
    return matrix


def _rbf_definiteness(matrix: Array, x: Any, gamma: Any) -> Definiteness:
    """The exact matrix is definite if the points differ (Schoenberg, 1938).

    In d dimensions, rounding moves an exponent by at most (3d + 4) (h(a) + h(b)) eps / 2, and exp adds under 4 eps.
    """
    points, halves = _scaled_points(x, x, gamma)
    with numpy_on_one_thread():
        return strict_kernel_definiteness(matrix, ((2 * points.shape[1] + 3) * halves + 2) * EPS)


def _poly_kernel(x: Any, training: Any, degree: Any) -> Array:
    def raise_by_squaring(base: Array, out: Array) -> None:
        out[...] = base
        for digit in f"{int(degree):b}"[1:]:
            out *= out
            if digit == "1":
                out *= base

    left, right = (np.column_stack([_as_rows(part), np.ones(len(part))]) for part in (x, training))
    return _of_products(left, right, raise_by_squaring, np.array_equal(x, training))


def _poly_definiteness(matrix: Array, x: Any, degree: Any) -> Definiteness:
    """The exact matrix holds the inner products of the points' monomials."""
    width = _as_rows(x).shape[1]
    return gram_definiteness(matrix, comb(width + int(degree), width), float(degree) * (width + 3) * EPS / 2)


_PROOFS = {_rbf_kernel: _rbf_definiteness, _poly_kernel: _poly_definiteness}


def kernel_proof(node: Expr) -> Callable[[Array, Any, Any], Definiteness] | None:
    """For a kernel of some points with themselves, its definiteness from its value, the points and its setting."""
    return _PROOFS.get(node.compute) if isinstance(node, Learnt) and node.args[0] is node.args[1] else None


def _kernel(compute: Callable[..., Any], x: Expr, setting: Expr) -> Expr:
    if setting.shape:
        raise Error(f"the setting of a kernel is one number, but {setting} is {describe_shape(setting.shape)}")
    return Learnt(compute, as_shape(sample(x, "a kernel").shape[:1] * 2, "the kernel matrix"), x, x, setting)


@function("data")
def rbf_kernel(X: Operand, gamma: Operand) -> Expr:
    """exp(-gamma ‖a - b‖²) for each pair of rows a, b."""
    return _kernel(_rbf_kernel, X, positive(gamma, "gamma"))


def _is_not_a_count(value: Any) -> Any:
    return (value < 1) | (value % 1 != 0)


@function("data")
def poly_kernel(X: Operand, degree: Operand) -> Expr:
    """(1 + a'b)^degree for each pair of rows a, b."""
    return _kernel(_poly_kernel, X, Checked(degree, "the degree", "a positive whole number", _is_not_a_count))
