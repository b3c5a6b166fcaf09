"""Random models around each function of the language, in the objective, in a constraint, or inside another."""

from math import prod

import cvxpy as cp
import numpy as np

import cvxlite as cl
from tests.atoms.samples import SAMPLES, SHAPES, random_point
from tests.differential.models import Model, design, factors

# Each takes cvxlite or CVXPY, and a convex scalar.
OUTER = {
    "itself": lambda _, value: value,
    "pos": lambda library, value: library.pos(value),
    "square of pos": lambda library, value: library.square(library.pos(value)),
}
COMPANIONS = {
    "nothing": lambda *_: 0,
    "a slope": lambda _, b, target: target @ b,
    "squares": lambda library, b, target: library.sum_squares(b - target),
    "norm1": lambda library, b, target: library.norm1(b - target),
}


def _argument(kind, random, columns):
    """The matrix and the offset of an affine argument, which is inside the domain at zero."""
    shape = SHAPES[kind]
    matrix = design(random, prod(shape), columns)
    if kind == "definite":
        cube = matrix.reshape(*shape, columns)
        matrix = (cube + cube.transpose(1, 0, 2)).reshape(matrix.shape)
    return matrix, random_point(kind, random).ravel()


def _convex_scalars(name, mine, theirs):
    _, my_function, their_function = SAMPLES[name]
    mine, theirs = my_function(mine), their_function(theirs)
    if theirs.is_affine():
        return cl.sum(abs(mine)), cp.sum(cp.abs(theirs))
    sign = 1 if theirs.is_convex() else -1
    return sign * cl.sum(mine), sign * cp.sum(theirs)


def composition(seed):
    random = np.random.default_rng(seed)
    name, outer, companion = (random.choice(list(table)) for table in (SAMPLES, OUTER, COMPANIONS))
    kind, p = SAMPLES[name][0], random.integers(1, 6)
    rescaled, is_constraint, is_boxed = random.random(3) < (0.3, 0.4, 0.4)
    units, scale, row_scale = (factors(random, size, rescaled) for size in (p, (), ()))
    (matrix, offset), target = _argument(kind, random, p), random.integers(-2, 3, p) * 1.0

    b = cp.Variable(p, value=np.zeros(p))
    my_b = units * cl.Variable(p, "x")
    argument = cp.reshape(matrix @ b + offset, SHAPES[kind], order="C")
    mine, theirs = _convex_scalars(name, cl.reshape(matrix @ my_b + offset, *SHAPES[kind]), argument)
    level = float(theirs.value) + random.normal()
    # A zero count leaves the domain u ≥ 0, which CVXPY's spelling lacks.
    domain = [argument >= 0] if name == "poisson_identity" else []

    def written(library, value, b, row_scale):
        value, rest = OUTER[outer](library, value - level), COMPANIONS[companion](library, b, target)
        box = [b >= -1, b <= 2] if is_boxed else []
        return (rest, [row_scale * value <= row_scale * 0.5, *box]) if is_constraint else (value + rest, box)

    objective, constraints = written(cp, theirs, b, 1.0)
    my_objective, my_constraints = written(cl, mine, my_b, float(row_scale))
    role = "as a constraint" if is_constraint else "in the objective"
    return Model(
        f"{name} under {outer} {role}, with {companion}{', in a box' * int(is_boxed)}",
        lambda: cl.minimize(float(scale) * my_objective, my_constraints),
        cp.Problem(cp.Minimize(objective), constraints + domain),
        b,
        units,
        scale,
    )
