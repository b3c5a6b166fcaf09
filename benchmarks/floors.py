"""The steps of which a row's floor is made: work that no certified solve avoids, done by BLAS, LAPACK or SciPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg as la

from cvxlite.solvers.arrays import Array

from .storage import Data

Run = Callable[[], Any]


@dataclass(frozen=True)
class Step:
    name: str
    prepare: Callable[[Data, Array], Run]
    """From the data and the solution to the run that is timed."""


def passes(name: str = "A") -> Step:
    """One to find the solution, and one to check it."""

    def prepare(d: Data, x: Array) -> Run:
        matrix = getattr(d, name)
        right, left = np.ones(matrix.shape[1]), np.ones(matrix.shape[0])
        return lambda: (matrix @ right, matrix.T @ left)

    return Step(f"two passes over {name}", prepare)


def _rank_test(matrix: Array) -> Run:
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    return lambda: la.lapack.dpotrf((tall.T @ tall).T, overwrite_a=True)


def _gradients(d: Data, x: Array) -> Run:
    residuals = x @ d.A.T - d.y
    return lambda: residuals @ d.A


def _pentadiagonal(d: Data, x: Array) -> Run:
    bands = np.repeat([[7.0], [-4.0], [1.0]], len(x), axis=1)
    return lambda: la.solveh_banded(bands, d.y, lower=True, check_finite=False)


GRAM = Step("A'A and its factor", lambda d, x: _rank_test(d.A))
SUPPORT = Step("the support's Gram matrix and factor", lambda d, x: _rank_test(d.A[:, np.atleast_2d(x)[-1] != 0]))
GRADIENTS = Step("one product for all gradients", _gradients)
SWEEP = Step("a running sum of y", lambda d, x: d.y.cumsum)
BANDED = Step("one banded solve", _pentadiagonal)
SVD = Step("one SVD", lambda d, x: lambda: la.svd(x, check_finite=False))
INVERSE = Step("one inverse", lambda d, x: lambda: la.inv(x, check_finite=False))
KERNEL = Step("the factor of K", lambda d, x: lambda: la.lapack.dpotrf(d.K.T))
