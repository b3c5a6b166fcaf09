"""The matrix of a quadratic form: its symmetric part, and its definiteness.

How a matrix is made can prove either. Both nodes look again whenever they are rebuilt, so no proof outlives its matrix.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..expression.node import Expr
from ..expression.operators import MatMul, Transpose
from ..solvers.arrays import EPS
from ..solvers.definite import Definiteness, definiteness, gram_definiteness, is_symmetric
from .base import CONCAVE, CONVEX
from .kernels import kernel_proof


class SymmetricPart(Expr):
    takes_sparse = True

    def __init__(self, matrix: Expr) -> None:
        super().__init__((matrix,), matrix.shape)

    def evaluate(self, *values: Any) -> Any:
        (matrix,) = values
        return matrix if kernel_proof(self.args[0]) or is_symmetric(matrix) else (matrix + matrix.T) / 2


class SignedDefiniteness(Expr):
    """The `Definiteness` of a symmetric part, or minus that of its negative. Further arguments serve the proof."""

    def __init__(self, symmetric: Expr) -> None:
        self.prove, facts = _proof(symmetric.args[0])
        super().__init__((symmetric, *facts), ())
        self.takes_sparse = not facts

    def rebuilt(self, args: Sequence[Expr]) -> Expr:
        return SignedDefiniteness(args[0])

    def evaluate(self, *values: Any) -> Any:
        return np.float64(CONVEX * self.prove(*values) or CONCAVE * definiteness(-values[0]))


def _proof(matrix: Expr) -> tuple[Callable[..., Definiteness], Sequence[Expr]]:
    if prove := kernel_proof(matrix):
        return prove, matrix.args[1:]
    if isinstance(matrix, MatMul) and (_transposes(*matrix.args) or _transposes(*matrix.args[::-1])):
        width = matrix.args[0].shape[1]
        return partial(gram_definiteness, rank=width, error=(width + 2) * EPS / 2), ()
    return definiteness, ()


def _transposes(one: Expr, other: Expr) -> bool:
    return isinstance(one, Transpose) and one.args[0] is other
