import numpy as np
import pytest
import scipy.sparse as sp

from cvxlite.solvers import definite
from cvxlite.solvers.definite import Definiteness, definiteness, is_diagonal, is_symmetric


def with_spectrum(size, eigenvalues):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(size, len(eigenvalues))))[0]
    half = (basis * eigenvalues) @ basis.T / 2
    return half + half.T


@pytest.mark.parametrize("spread", [0, 100])
@pytest.mark.parametrize(
    ("size", "rank", "smallest", "expected"),
    [
        (size, rank, smallest, expected)
        for size, rank in [(12, 12), (450, 450), (450, 30), (450, 300)]
        for smallest, expected in [
            (1e-6, Definiteness.DEFINITE if rank == size else Definiteness.SEMIDEFINITE),
            (0.0, Definiteness.SEMIDEFINITE),
            (-1e-9, Definiteness.INDEFINITE),
        ]
    ],
)
def test_the_smallest_eigenvalue_decides_in_any_units(size, rank, smallest, expected, spread):
    units = np.logspace(-spread, spread, size)
    assert definiteness(with_spectrum(size, np.r_[np.ones(rank - 1), smallest]) * np.outer(units, units)) == expected


@pytest.mark.parametrize("place", [(1, 2), (1, 449), (447, 449)])
def test_a_flaw_outside_the_sample_and_off_the_diagonal_is_found(place):
    matrix = with_spectrum(450, np.ones(5))
    matrix[place] = matrix[place[::-1]] = matrix[place] + 1e-9
    assert definiteness(matrix) == Definiteness.INDEFINITE


def test_a_thin_matrix_is_never_factored_whole(monkeypatch):
    sizes, factors = [], definite._factors
    monkeypatch.setattr(definite, "_factors", lambda part, shift: sizes.append(len(part)) or factors(part, shift))
    assert definiteness(with_spectrum(600, np.ones(20))) == Definiteness.SEMIDEFINITE
    assert max(sizes) < 600


def test_an_overflow_proves_nothing():
    assert definiteness(np.array([[1e-300, 0, 1e300], [0, 1, 0], [1e300, 0, 1]])) == Definiteness.INDEFINITE


@pytest.mark.parametrize("storage", [sp.csr_array, sp.csr_array.toarray])
@pytest.mark.parametrize(
    ("shift", "expected"),
    [(0.1, Definiteness.DEFINITE), (0, Definiteness.SEMIDEFINITE), (-1e-6, Definiteness.INDEFINITE)],
)
def test_a_shifted_laplacian(storage, shift, expected):
    differences = sp.csr_array(np.diff(np.eye(350), axis=0))
    assert definiteness(storage(sp.csr_array(differences.T @ differences + shift * sp.eye_array(350)))) == expected


def test_a_zero_on_the_diagonal_needs_a_zero_row():
    assert definiteness(np.diag([1.0, 0])) == definiteness(np.zeros((2, 2))) == Definiteness.SEMIDEFINITE
    assert definiteness(np.array([[1, 1e-30], [1e-30, 0]])) == Definiteness.INDEFINITE


@pytest.mark.parametrize("place", [(0, 1), (299, 3), (130, 298)])
def test_one_entry_spoils_symmetry(place):
    matrix = np.eye(300)
    assert is_symmetric(matrix) and is_diagonal(matrix)
    matrix[place] = 1
    assert not is_symmetric(matrix) and not is_diagonal(matrix)
