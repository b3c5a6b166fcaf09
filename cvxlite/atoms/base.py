"""What a nonlinear atom declares. The checker and the backends see only the functions that it reduces to."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from ..errors import Error
from ..expression.linear import ANYWHERE, Bounds, Context, sign_of
from ..expression.node import SUM, Expr, Shape, Show, describe_shape
from ..expression.operators import conform
from ..solvers.affine import Affine, total
from ..solvers.arrays import Entries
from ..solvers.functions import Function, Piecewise
from ..solvers.symmetric import packed

CONVEX, CONCAVE = 1, -1
INCREASING, DECREASING, NEITHER = 1, -1, 0
BY_SIGN = 2
"""Rises with a non-negative argument and falls with a non-positive one, as a norm does."""

Part = tuple[Function, Affine]


class Atom(Expr):
    """Define `evaluate`, the class attributes, and `parts` or `graph`."""

    name: ClassVar[str]
    bend: ClassVar[int] = CONVEX
    trend: ClassVar[tuple[int, ...]] = (NEITHER,)
    """The monotonicity in each argument; the last holds for the rest."""
    range: ClassVar[Bounds] = ANYWHERE
    takes_slope = False
    """Whether its function has a `slope`, which takes up a linear term in the same argument."""

    def curvature(self, context: Context) -> int:
        """CONVEX, CONCAVE, or 0 if neither is known."""
        return self.bend

    def monotonicity(self, context: Context, position: int) -> int:
        trend = self.trend[min(position, len(self.trend) - 1)]
        return sign_of(context.bounds(self.args[position])) if trend == BY_SIGN else trend

    def bounds(self, context: Context) -> Bounds:
        return self.range

    def parts(self, context: Context, weights: Entries) -> list[Part] | None:
        """Functions that add up to the weighted sum of the entries, negated if the atom is concave.

        The weights are positive. None sends the atom through its `graph`.
        """
        return None

    def graph(self, context: Context) -> Affine:
        """An upper bound on each entry (lower, if concave) that the constraints it adds allow to be tight."""
        parts = self.parts(context, 1.0)
        assert parts is not None
        return total([self.graph_of(context, *part) for part in parts]) * float(self.curvature(context))

    def graph_of(self, context: Context, function: Function, argument: Affine) -> Affine:
        if not function.has_graph:
            raise Error(f"{self} has no conic form, so it can only be a term of the objective")
        return function.graph(context, argument)

    def spelled(self, show: Show) -> str:
        return f"{self.name}({', '.join(show(arg, SUM) for arg in self.args)})"


class Entrywise(Atom):
    """A function of each entry of its first argument. Any others are constant."""

    def __init__(self, *args: Expr) -> None:
        super().__init__(*conform(args, "combine"))

    def functions(self, context: Context, u: Affine, weights: Entries, *constants: Entries) -> list[Part]:
        """As `parts`, for any number of entries."""
        raise NotImplementedError

    def domain(self, context: Context) -> int:
        """1 if the argument must be non-negative, -1 if non-positive, else 0. A weight of zero keeps the domain."""
        return 0

    def batch_key(self, context: Context) -> tuple[Any, ...]:
        """Atoms with equal keys can share one term."""
        return type(self), self.key, self.curvature(context), self.domain(context)

    def parts(self, context: Context, weights: Entries) -> list[Part]:
        u = context.affine(self.args[0]).repeated(self.size)
        return self.functions(context, u, weights, *map(context.entries, self.args[1:]))


def below_zero(value: Any) -> float:
    return max(0.0, -float(np.min(value)))


def require_nonnegative(context: Context, argument: Affine) -> None:
    context.require(Piecewise.nonnegative(argument.rows), argument)


def normal_axis(arg: Expr, axis: int | None) -> int | None:
    """0 or 1 for a matrix, and None where all entries are meant."""
    if axis is not None and (type(axis) is not int or not -arg.ndim <= axis < arg.ndim):
        raise Error(f"{arg} is {describe_shape(arg.shape)} and has no axis {axis}")
    return axis % 2 if axis is not None and arg.ndim == 2 else None


def reduced_shape(arg: Expr, axis: int | None) -> Shape:
    return () if axis is None else (arg.shape[1 - axis],)


class Reduction(Atom):
    """One number for all entries of its argument, or for each row or column."""

    def __init__(self, arg: Expr, axis: int | None = None, *options: Any) -> None:
        self.axis = normal_axis(arg, axis)
        super().__init__((arg,), reduced_shape(arg, self.axis))
        self.width = arg.size // self.size
        self.options = (self.axis, *options)

    def grouped(self, context: Context) -> Affine:
        """The argument with the entries of each group together."""
        u = context.affine(self.args[0])
        return u.take(np.arange(u.rows).reshape(self.width, self.size).T.ravel()) if self.axis == 0 else u

    def over_groups(self, bound: Affine) -> Affine:
        """One value per group, repeated for each row of `grouped`."""
        return bound.repeated(self.width) if self.size == 1 else bound.take(np.repeat(np.arange(self.size), self.width))

    def group_sums(self, rows: Affine) -> Affine:
        return rows.transformed(sp.kron(sp.eye_array(self.size), np.ones((1, self.width)), format="csr"))


def check_square(arg: Expr, name: str) -> int:
    if arg.ndim != 2 or arg.shape[0] != arg.shape[1]:
        raise Error(f"{name} needs a square matrix, but {arg} is {describe_shape(arg.shape)}")
    return arg.shape[0]


def packed_symmetric(matrix: Affine, order: int, describe: Callable[[], str]) -> Affine:
    """svec of a matrix expression that must be symmetric whatever the variables are."""
    width = max((piece.span.stop for piece in matrix.pieces), default=0)
    linear, probe = matrix.linear_map(width), np.random.default_rng(0).uniform(1, 2, width)
    offset = np.broadcast_to(matrix.offset, matrix.rows)
    for entries, sizes in ((linear.matvec(probe), linear.abs_matvec(probe)), (offset, np.abs(offset))):
        square, scale = entries.reshape(order, order), sizes.reshape(order, order)
        roots = np.sqrt(np.diag(scale))
        if np.any(np.abs(square - square.T) > 1e-9 * (scale + scale.T + np.outer(roots, roots)) + 1e-14 * scale.max()):
            raise Error(
                f"the matrix in {describe()} is not symmetric: declare the variable symmetric, or write (M + M')/2"
            )
    return packed(matrix, order)
