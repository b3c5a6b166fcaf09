"""A cone with a barrier of its own, and a function that uses it, in one file: docs/extending.md explains the parts.

The cone is a² ≤ 2bc with b, c ≥ 0. It is its own dual, and so small that each formula can be checked by hand.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from cvxlite.atoms.base import BY_SIGN, DECREASING, Atom, below_zero
from cvxlite.atoms.registry import function
from cvxlite.expression import Expr, Operand
from cvxlite.expression.linear import NONNEGATIVE, Context
from cvxlite.expression.operators import conform
from cvxlite.solvers.affine import Affine, interleave
from cvxlite.solvers.arrays import Array, Indices, Mask, Matrix
from cvxlite.solvers.conic.batching import batch_of
from cvxlite.solvers.conic.cones import Cones, TripleCones
from cvxlite.solvers.functions.cones.base import Triples, if_tight, spare_share

__all__ = ["half_square_over"]

J = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])
"""u'Ju = 2bc - a²."""


@dataclass(frozen=True, eq=False)
class Parabolic(Triples):
    count: int
    can_flatten = False

    def __post_init__(self) -> None:
        self.lay_out(self.count)

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls(3)]

    def take(self, blocks: Indices) -> Self:
        return type(self)(len(blocks))

    def reaches(self, u: Array, slack: Array) -> bool:
        a, b, c = np.maximum(np.abs(u) - slack, 0)[0::3], (u + slack)[1::3], (u + slack)[2::3]
        return bool(np.all((b >= 0) & (c >= 0) & (a * a <= 2 * b * c)))

    def repair_dual(self, u: Array, z: Array) -> Array:
        b, c = np.minimum(z[1::3], 0), np.minimum(z[2::3], 0)
        radius = np.sqrt(2 * b * c)
        return np.column_stack([np.clip(z[0::3], -radius, radius), b, c]).ravel()

    def centre(self) -> Array:
        return np.tile([0.0, 1, 1], self.count)

    def polar_map(self) -> Matrix:
        return -sp.eye_array(self.size, format="csr")

    def polar_margins(self, z: Array) -> Array:
        b, c = np.maximum(-z[1::3], 0), np.maximum(-z[2::3], 0)
        radius = np.sqrt(2 * b * c)
        return (spare_share(radius, np.abs(z[0::3])) * np.array([radius, b, c])).T.ravel()

    def normals(self, block: int, v: Array, noise: Array) -> Array:
        return if_tight(J @ v, v, noise)

    def mirrored(self, z: Array) -> Array:
        return -z

    def is_deep(self, u: Array, margin: Array) -> Mask:
        low = np.maximum(u - margin, 0)
        return (np.abs(u) + margin)[0::3] ** 2 < 2 * low[1::3] * low[2::3]

    def profile(self, ratios: Array, blocks: Indices) -> tuple[Array, Array, Array]:
        return ratios**2 / 2, ratios, np.ones(len(ratios))


def _form(u: Array, v: Array) -> Array:
    return np.sum(u * (J @ v), axis=0)


class ParabolicCones(TripleCones):
    """f(z) = -3/2 log z'Jz. Each argument has a column for each cone."""

    def centre(self) -> Array:
        return np.repeat([0, 1.5**0.5, 1.5**0.5], self.count)

    def inside(self, s: Array, z: Array, cones: Indices) -> Mask:
        return (s[1] > 0) & (z[1] > 0) & (_form(s, s) > 0) & (_form(z, z) > 0)

    def shadow(self, s: Array) -> Array:
        return 3 * J @ s / _form(s, s)

    def hessian_factors(self, z: Array) -> tuple[Array, Array]:
        # The Hessian is 3/z'Jz times the square of JBJ, where B = 2vv' - J turns the cone's axis toward z.
        length = np.sqrt(_form(z, z))
        v = z / length + np.array([[0], [0.5**0.5], [0.5**0.5]])
        v /= np.sqrt(_form(v, v))
        turn, back = (2 * w[:, None] * w - J[:, :, None] for w in (v, J @ v))
        return back * (3**0.5 / length), turn * (length / 3**0.5)

    def third_derivative(self, z: Array, u: Array, v: Array) -> Array:
        q, zu, zv = _form(z, z), _form(z, u), _form(z, v)
        return 6 * J @ (u * zv + v * zu + z * (_form(u, v) - 4 * zu * zv / q)) / q**2


@batch_of.register(Parabolic)
def _(*cones: Parabolic) -> Cones:
    return ParabolicCones(sum(cone.count for cone in cones))


class HalfSquareOver(Atom):
    name, trend, range = "half_square_over", (BY_SIGN, DECREASING), NONNEGATIVE

    def __init__(self, x: Expr, u: Expr) -> None:
        super().__init__(*conform((x, u), "divide"))

    def evaluate(self, *values: Any) -> Any:
        x, u = values
        return np.where(x == 0, 0.0, x * x / (2 * np.maximum(u, 0)))

    def violation(self, *values: Any) -> float:
        return below_zero(values[1])

    def graph(self, context: Context) -> Affine:
        x, u = (context.affine(arg).repeated(self.size) for arg in self.args)
        bound = context.variable(self.size)
        context.require(Parabolic(self.size), interleave([x, u, bound]))
        return bound


@function("entrywise")
def half_square_over(x: Operand, u: Operand) -> Expr:
    """x² / 2u, on u > 0 and at x = 0, u = 0."""
    return HalfSquareOver(x, u)
