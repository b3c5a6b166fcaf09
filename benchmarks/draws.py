"""The random data that rows share."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.signal import lfilter

from cvxlite.solvers.arrays import Array, Matrix


def shape(size: Callable[[float], int], rows: int, columns: int, aspect: float) -> tuple[int, int]:
    """Scaled, and with rows over columns multiplied by `aspect`."""
    return size(rows * aspect**0.5), size(columns / aspect**0.5)


def correlated(rng: np.random.Generator, rows: int, columns: int, rho: float = 0.6) -> Array:
    """Standard normal entries whose columns follow an AR(1) process."""
    shocks = rng.standard_normal((rows, columns))
    shocks[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1.0], [1.0, -rho], shocks, axis=1)


def scattered(rng: np.random.Generator, rows: int, columns: int, density: float, layout: str) -> Matrix:
    settings = {"density": min(density, 1.0), "format": layout, "data_sampler": rng.standard_normal}
    return sp.random_array((rows, columns), rng=rng, **settings)


def sparse_vector(rng: np.random.Generator, size: int, nonzeros: int) -> Array:
    vector, nonzeros = np.zeros(size), min(nonzeros, size)
    vector[rng.choice(size, nonzeros, replace=False)] = rng.standard_normal(nonzeros)
    return vector


def staircase(rng: np.random.Generator, size: int, steps: int) -> Array:
    """Standard normal levels between random break points."""
    breaks = np.sort(rng.choice(np.arange(1, size), steps - 1, replace=False))
    return np.repeat(rng.standard_normal(steps), np.diff(breaks, prepend=0, append=size))


def noisy(rng: np.random.Generator, signal: Array) -> Array:
    return signal + rng.standard_normal(signal.shape)


def labels(rng: np.random.Generator, scores: Array) -> Array:
    return np.where(noisy(rng, scores) > 0, 1.0, -1.0)
