"""Quadratic terms added into one Hessian."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..atoms.form_matrix import SymmetricPart
from ..atoms.matrices import QuadForm
from ..atoms.piecewise import Square
from ..expression import Constant, Expr, Variable
from ..expression.operators import Concatenate, MatMul, Multiply, Reshape
from ..form.binder import Binder
from ..solvers.arrays import EPS, Array, Entries, Indices, Matrix, dense, spread
from ..solvers.definite import Definiteness, definiteness, is_semidefinite
from ..solvers.functions import Quadratic
from ..solvers.symmetric import triangle
from .sums import Terms

LARGEST_DENSE = 4000
"""The most variables for which a dense Hessian is formed or decomposed."""
KRYLOV_STEPS = 60
PENALTIES = (1.0, 16.0, 256.0, 4096.0, 65536.0)


class TooLarge(Exception):
    """A matrix would pass the work limit."""


def is_quadratic(node: Expr) -> bool:
    is_product = isinstance(node, Square | QuadForm | Multiply | MatMul)
    return is_product and not node.is_affine and all(arg.is_affine for arg in node.args)


def coefficients(binder: Binder, node: Expr, size: int | None = None) -> tuple[Matrix, Array]:
    """A and b with node = Ax + b, over the user's variables."""
    affine = binder.affine(node).repeated(size or node.size)
    if any(piece.span.stop > binder.user_size for piece in affine.pieces):
        raise TooLarge
    return affine.linear_map(binder.user_size).matrix(), np.array(spread(affine.offset, affine.rows))


def equalities(binder: Binder) -> tuple[Matrix, Array]:
    """E and e such that the linear equality constraints say Ex + e = 0."""
    links = (link for link in binder.template.links if link.kind == "equality")
    pairs = [coefficients(binder, gap) for link in links if (gap := link.larger - link.smaller).is_affine]
    matrix = sp.vstack([sp.csr_array((0, binder.user_size)), *(sp.csr_array(a) for a, _ in pairs)], format="csr")
    return matrix, np.concatenate([np.zeros(0), *(b for _, b in pairs)])


@dataclass(frozen=True, eq=False)
class Polynomial:
    """x'Hx + gradient'x + value in the entries `columns` of the user's variables."""

    columns: Indices
    hessian: Matrix
    gradient: Array
    value: float

    @staticmethod
    def of(binder: Binder, terms: Terms, penalty: tuple[Matrix, Array] | None = None) -> "Polynomial":
        """The sum of quadratic and affine terms, and of the squares of the penalty's rows."""
        products = [_product(binder, node, weights) for node, weights in terms.items()]
        if penalty:
            products.append((penalty, sp.eye_array(len(penalty[1])), penalty))
        used = sum(abs(a).T @ np.ones(a.shape[0]) for left, _, right in products for a, _ in (left, right))
        columns = np.flatnonzero(used)
        total, sizes, gradient, value = 0.0, 0.0, np.zeros(len(columns)), 0.0
        for (left, a), middle, (right, b) in products:
            left, right = (_storage(part[:, columns]) for part in (left, right))
            if len(columns) > LARGEST_DENSE and _fill(left, middle, right) > LARGEST_DENSE**2:
                raise TooLarge
            part = left.T @ (middle @ right)
            total, sizes = _added(total, part), _added(sizes, abs(part))
            gradient += left.T @ (middle @ b) + right.T @ (middle.T @ a)
            value += float(a @ (middle @ b))
        return Polynomial(columns, _without_noise(total, sizes, len(products)), gradient, value)

    @cached_property
    def definiteness(self) -> Definiteness:
        return definiteness(self.hessian)

    def terms(self, binder: Binder) -> list[tuple[Expr, Entries]]:
        """For a convex polynomial, terms that the rules accept."""
        if not len(self.columns):
            return [(Constant(self.value), 1.0)]
        x = self._variables(binder)
        # The caller has tested the Hessian, and the test is the costly part.
        form = QuadForm(x, SymmetricPart(Constant(self.hessian)), Constant(float(self.definiteness)))
        return [(form, 1.0), (x, self.gradient), (Constant(self.value), 1.0)]

    def root(self, binder: Binder) -> Expr | None:
        """An affine vector whose squares add up to the polynomial, if that is nowhere negative."""
        if not 0 < len(self.columns) <= LARGEST_DENSE:
            return None
        half = self.gradient[:, None] / 2
        whole = np.block([[dense(self.hessian), half], [half.T, self.value]])
        if not (whole[:-1].any() and is_semidefinite(whole)):
            return None
        root = Quadratic(whole).root * whole.any(axis=0)
        return Constant(root[:, :-1]) @ self._variables(binder) + root[:, -1]

    def _variables(self, binder: Binder) -> Expr:
        parts = [_entries(variable) for variable in binder.template.variables]
        whole = parts[0] if len(parts) == 1 else Concatenate(parts, 0)
        return whole if len(self.columns) == whole.size else whole[self.columns]


def _entries(variable: Variable) -> Expr:
    if variable.symmetric:
        return variable[triangle(variable.shape[0])[:2]]
    return variable if variable.ndim == 1 else Reshape(variable, (variable.size,))


def _product(binder: Binder, node: Expr, weights: Entries) -> tuple[tuple[Matrix, Array], Matrix, tuple[Matrix, Array]]:
    """u, W and v such that the weighted sum of the node's entries is u'Wv."""
    full = np.array(spread(weights, node.size))
    if node.is_affine:
        return coefficients(binder, node), full[:, None], (sp.csr_array((1, binder.user_size)), np.ones(1))
    if isinstance(node, QuadForm):
        x = coefficients(binder, node.args[0])
        return x, binder.constant(node.args[1]) * full[0], x
    left, right = node.args[0], node.args[-1]
    if not isinstance(node, MatMul):
        return coefficients(binder, left, node.size), sp.diags_array(full), coefficients(binder, right, node.size)
    inner = left.shape[-1]
    table = sp.coo_array(full.reshape(left.size // inner, right.size // inner))
    if table.nnz * inner > LARGEST_DENSE**2:
        raise TooLarge
    (i, j), k = table.coords, np.arange(inner)
    places = (i[:, None] * inner + k).ravel(), (k * table.shape[1] + j[:, None]).ravel()
    middle = sp.csr_array((np.repeat(table.data, inner), places), shape=(left.size, right.size))
    return coefficients(binder, left), middle, coefficients(binder, right)


def _storage(matrix: Matrix) -> Matrix:
    return sp.csr_array(matrix) if sp.issparse(matrix) or matrix.shape[1] > LARGEST_DENSE else matrix


def _fill(left: Matrix, middle: Matrix, right: Matrix) -> float:
    """A bound on the number of nonzeros in left' middle right."""
    return float(np.diff(left.indptr) @ ((middle != 0) @ np.diff(right.indptr).astype(float)))


def _added(total: Matrix, part: Matrix) -> Matrix:
    if part.shape[0] > LARGEST_DENSE:
        part = sp.csr_array(part)
    return part if isinstance(total, float) else total + part


def _without_noise(total: Matrix, sizes: Matrix, count: int) -> Matrix:
    """The symmetric part, with zero where the terms cancel to rounding."""
    total, noise = (total + total.T) / 2, (sizes + sizes.T) * (count * EPS)
    if not sp.issparse(total):
        return np.where(np.abs(total) > noise, total, 0.0)
    kept = sp.csr_array(total.multiply(abs(total) > noise))
    return kept.toarray() if kept.nnz > kept.shape[0] ** 2 / 4 else kept


def convex_on_equalities(binder: Binder, terms: Terms, plain: Polynomial) -> Polynomial | None:
    """The terms plus squares of the equalities, which change no value, slope or multiplier on the feasible set."""
    matrix, offset = equalities(binder)
    if not matrix.nnz or len(np.union1d(plain.columns, matrix.indices)) > LARGEST_DENSE:
        return None
    roots = np.zeros(binder.user_size)
    roots[plain.columns] = _units(plain.hessian)
    lengths = np.sqrt(matrix.power(2) @ np.divide(1, roots**2, np.zeros_like(roots), where=roots > 0))
    scales = 1 / np.where(lengths > 0, lengths, np.sqrt(matrix.power(2).sum(axis=1)) + (abs(matrix).sum(axis=1) == 0))
    for penalty in PENALTIES:
        rows = np.sqrt(penalty) * scales
        padded = Polynomial.of(binder, terms, (sp.diags_array(rows) @ matrix, rows * offset))
        if padded.definiteness:
            # The padding widens what counts as rounding, so the verdict is taken without it.
            return padded if downward_direction(plain, binder.user_size, matrix) is None else None
    return None


def _units(hessian: Matrix) -> Array:
    diagonal, sums = np.abs(hessian.diagonal()), abs(hessian) @ np.ones(hessian.shape[0])
    return np.sqrt(np.where(diagonal > 0, diagonal, np.where(sums > 0, sums, 1.0)))


def downward_direction(polynomial: Polynomial, size: int, equations: Matrix) -> Array | None:
    """A direction in the kernel of the equations along which the polynomial bends down beyond rounding."""
    from scipy.linalg import null_space

    columns = np.union1d(polynomial.columns, equations.indices)
    if len(columns) > LARGEST_DENSE:
        return _sparse_downward_direction(polynomial, size)
    places, units = np.searchsorted(columns, polynomial.columns), np.ones(len(columns))
    units[places] = _units(polynomial.hessian)
    hessian = dense(polynomial.hessian) / np.outer(units[places], units[places])
    rows = equations[:, columns].toarray() / units
    rows = rows[rows.any(axis=1)]
    basis = null_space(rows / np.linalg.norm(rows, axis=1)[:, None]) if len(rows) else np.eye(len(columns))
    values, vectors = np.linalg.eigh(basis[places].T @ hessian @ basis[places])
    if not len(values) or values[0] >= -2 * len(columns) * EPS * np.abs(hessian).sum(axis=1).max(initial=0):
        return None
    direction = np.zeros(size)
    direction[columns] = basis @ vectors[:, 0] / units
    return direction


def _sparse_downward_direction(polynomial: Polynomial, size: int) -> Array | None:
    """The best direction of a short Krylov space, regardless of any equations."""
    units = _units(polynomial.hessian)
    vectors = [np.random.default_rng(0).normal(size=len(units))]
    images = []
    for _ in range(min(KRYLOV_STEPS, len(units))):
        vectors[-1] /= np.linalg.norm(vectors[-1]) or 1.0
        images.append(polynomial.hessian @ (vectors[-1] / units) / units)
        basis = np.array(vectors)
        vectors.append(images[-1] - basis @ images[-1] @ basis)
    values, mixtures = np.linalg.eigh(basis @ np.transpose(images))
    direction = np.zeros(size)
    direction[polynomial.columns] = mixtures[:, 0] @ basis / units
    return direction if values[0] < 0 else None


def spare_curvature(whole: Polynomial, part: Polynomial) -> float:
    """Nearly the largest γ that leaves whole - γ part convex, to three digits, or zero."""
    if not len(part.columns) or not np.isin(part.columns, whole.columns).all():
        return 0.0
    places = np.searchsorted(whole.columns, part.columns)
    if len(whole.columns) > LARGEST_DENSE:
        # As much as keeps the diagonal dominant.
        sums = [abs(each.hessian) @ np.ones(len(each.columns)) for each in (whole, part)]
        return _rounded_down(np.min((2 * whole.hessian.diagonal() - sums[0])[places] / sums[1]))
    units = _units(whole.hessian)
    values, vectors = np.linalg.eigh(dense(whole.hessian) / np.outer(units, units))
    inverse_root = (vectors / np.sqrt(np.maximum(values, len(values) * EPS)) / units[:, None])[places]
    return _rounded_down(1 / np.linalg.eigvalsh(inverse_root.T @ (part.hessian @ inverse_root))[-1])


def _rounded_down(share: float) -> float:
    return float(f"{0.99 * share:.2e}") if 0 < share < np.inf else 0.0


def flattened(parts: Sequence[Expr]) -> Expr:
    vectors = [part if part.ndim == 1 else Reshape(part, (part.size,)) for part in parts]
    return vectors[0] if len(vectors) == 1 else Concatenate(vectors, 0)
