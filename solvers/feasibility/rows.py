"""Operations on the rows of a dense or CSR matrix."""

import numpy as np
import scipy.sparse as sp

from ..arrays import EPS, Array, Indices, Matrix, dense, scale_rows


def rounding(length: int) -> float:
    """A slack above this share of its terms keeps its sign however the sum is taken."""
    return 2 * (length + 4) * EPS


def norm(vector: Array) -> float:
    return float(vector.dot(vector) ** 0.5)


def row_norms(rows: Matrix) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows) if isinstance(rows, np.ndarray) else rows.power(2).sum(axis=1))


def reciprocal(values: Array) -> Array:
    """One over each value, and one in place of one over zero."""
    return 1 / np.where(np.abs(values) < np.finfo(float).tiny, 1.0, values)


def unit_rows(rows: Matrix) -> Matrix:
    return scale_rows(rows, reciprocal(row_norms(rows)))


def column_sizes(rows: Matrix) -> Array:
    """The largest magnitude in each column."""
    if isinstance(rows, np.ndarray) or not rows.shape[0]:
        return np.maximum(dense(rows).max(axis=0, initial=0.0), -dense(rows).min(axis=0, initial=0.0))
    return dense(abs(rows).max(axis=0)).ravel()


def stack_rows(parts: list[Matrix]) -> Matrix:
    parts = [part for part in parts if part.shape[0]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if isinstance(max(parts, key=lambda part: part.shape[0]), np.ndarray):
        return np.vstack([dense(part) for part in parts])
    return sp.vstack([sp.csr_array(part) for part in parts], format="csr")


def smallest(values: Array, count: int) -> Indices:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
