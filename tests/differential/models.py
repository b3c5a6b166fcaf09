"""What the families of random models share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np

import cvxlite as cl


@dataclass
class Model:
    """CVXPY's variable b is `units` times cvxlite's x, and cvxlite's objective is `scale` times CVXPY's."""

    description: str
    build: Callable[[], cl.Problem]
    reference: cp.Problem
    b: cp.Variable
    units: np.ndarray
    scale: float
    equalities: tuple | None = None
    """The two sides of C b = c."""
    data: dict = field(default_factory=dict)


def parsed(lines, data, reference, b, equalities=None):
    text = "\n".join(lines)
    return Model(text, lambda: cl.parse(text, **data), reference, b, data["units"], data["scale"], equalities, data)


def design(random, rows, columns):
    """Often with ties, a duplicated column, a column of zeros or a duplicated row."""
    matrix = (
        random.integers(-2, 3, (rows, columns)) * 1.0 if random.random() < 0.5 else random.normal(size=(rows, columns))
    )
    match random.integers(8):
        case 0:
            matrix[:, -1] = matrix[:, 0]
        case 1:
            matrix[:, -1] = 0
        case 2:
            matrix[-1] = matrix[0]
    return matrix


def factors(random, size, rescaled):
    return 10.0 ** random.integers(-8, 9, size) if rescaled else np.ones(size)
