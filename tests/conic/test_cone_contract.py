"""One test of the contract for every kind of cone. Membership is judged by the cones' own indicator functions."""

import numpy as np
import pytest
import scipy.sparse as sp

from cvxlite.solvers import functions
from cvxlite.solvers.conic import cones as batches
from cvxlite.solvers.conic.batching import batch_of
from cvxlite.solvers.conic.schur import SchurComplement
from tests.cones.kinds import CONES

SIZES = np.array([1, 2, 3, 5, 6, 11])


def by_triple(v):
    return v.reshape(3, -1).T.ravel()


KINDS = {
    "nonnegative": (batches.NonnegativeCones(5), functions.Piecewise.nonnegative(5), lambda v: [v]),
    "second order": (batches.SecondOrderCones(SIZES, 0 * SIZES), functions.SecondOrder(SIZES), lambda v: [v]),
    "semidefinite": (batches.SemidefiniteCones(4, 3), functions.Semidefinite(4), lambda v: np.split(v, 3)),
    "large semidefinite": (batches.SemidefiniteCones(70, 1), functions.Semidefinite(70), lambda v: [v]),
}
for name, cone in CONES.items():
    if isinstance(cone, functions.Blocks) and not isinstance(cone, functions.SecondOrder):
        KINDS[name] = batch_of(cone), cone, lambda v, c=cone: [by_triple(v) if isinstance(c, functions.Triples) else v]


class Case:
    """A random interior pair."""

    def __init__(self, kind, seed):
        self.cones, self.indicator, self.arguments = KINDS[kind]
        self.rng, centre = np.random.default_rng(seed), self.cones.centre()
        ds, dz = self.random(), self.random()
        length = 0.8 * self.cones.scaling(centre, centre).step(ds, dz, 1.0)
        self.s, self.z = 3 * (centre + length * ds), (centre + length * dz) / 7
        self.scaling = self.cones.scaling(self.s, self.z)

    def random(self):
        return self.rng.normal(size=self.cones.size)

    def holds(self, s, z):
        primal = all(self.indicator.excess(u, np.ones(len(u))) < 1e-12 for u in self.arguments(s))
        polars = self.arguments(-z)
        return primal and all(np.allclose(self.indicator.repair_dual(v, v), v, rtol=0, atol=1e-12) for v in polars)

    def own_and_partner(self, s, z):
        return (z, s) if self.cones.condensed else (s, z)


@pytest.fixture(params=[(kind, seed) for kind in KINDS for seed in range(3)], ids=str)
def case(request):
    with np.errstate(all="ignore"):
        yield Case(*request.param)


def test_the_centre_is_central(case):
    centre, zeros = case.cones.centre(), np.zeros(case.cones.size)
    assert centre @ centre == pytest.approx(case.cones.degree)
    assert case.cones.scaling(centre, centre).corrector(1.0, zeros, zeros) == pytest.approx(zeros, abs=1e-9)


def test_the_scaling_is_symmetric_positive_and_maps_one_point_to_the_other(case):
    own, partner = case.own_and_partner(case.s, case.z)
    u, v = case.random(), case.random()
    assert case.scaling.apply(partner) == pytest.approx(own)
    assert u @ case.scaling.apply(v) == pytest.approx(v @ case.scaling.apply(u))
    assert u @ case.scaling.apply(u) > 0
    assert case.scaling.quick_apply(u) == pytest.approx(case.scaling.apply(u))


def test_the_dual_cones_map_into_the_cones(case):
    assert case.holds(case.cones.from_dual() @ case.z, case.cones.from_dual().T @ case.z)


def test_the_entries_are_those_of_the_operator(case):
    size, entries = case.cones.size, case.scaling.entries()
    if case.cones.condensed:
        parts = [sp.random_array((size, 4), density=density, rng=case.rng) for density in (2 / size, 0.1, 1)]
        matrix = sp.hstack(parts, format="csr")
        complement = SchurComplement(case.cones, matrix)
        rows, columns, entries, order = complement.rows, complement.columns, complement.entries(case.scaling, False), 12
    else:
        rows, columns, signs = case.cones.pattern()
        order = size + len(signs)
    half = sp.coo_array((entries, (rows, columns)), shape=(order, order)).toarray()
    full, v = half + half.T - np.diag(np.diag(half)), case.random()
    if case.cones.condensed:
        root = complement.root(case.scaling)
        assert root.T @ root == pytest.approx(full)
        assert complement.entries(case.scaling, True) == pytest.approx(entries)
        assert full @ v[:order] == pytest.approx(matrix.T @ case.scaling.apply(matrix @ v[:order]))
        return
    border = full[:size, size:]
    assert np.array_equal(np.sign(np.diag(full)[size:]), signs)
    assert (border / np.diag(full)[size:] @ border.T - full[:size, :size]) @ v == pytest.approx(case.scaling.apply(v))


def test_a_step_nearly_reaches_the_boundary(case):
    ds, dz = case.random(), case.random()
    length = case.scaling.step(ds, dz, 100.0)
    assert case.holds(case.s + length * ds, case.z + length * dz)
    assert not case.holds(case.s + 1.3 * length * ds, case.z + 1.3 * length * dz)


def test_the_corrector_predicts_the_change_of_the_gap(case):
    ds, dz = case.random(), case.random()
    _, partner = case.own_and_partner(case.s, case.z)
    expected = case.s @ case.z + ds @ dz - 0.3 * case.cones.degree
    assert partner @ case.scaling.corrector(0.3, ds, dz) == pytest.approx(expected)


def test_the_freedom_to_scale_keeps_the_cones(case):
    first, second, share = case.cones.freedom()
    logs = case.rng.normal(size=2 * case.cones.size)
    scale = np.exp(share * logs[first] + (1 - share) * logs[second])
    assert case.holds(case.s * scale, case.z / scale)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if isinstance(KINDS[kind][0], batches.TripleCones)])
def test_the_derivatives_of_a_nonsymmetric_barrier_agree(kind):
    def hessian(z):
        factor = case.cones.hessian_factors(z)[0]
        return np.einsum("lik,ljk->ijk", factor, factor)

    with np.errstate(all="ignore"):
        case = Case(kind, 0)
    s, z, u, v = (vector.reshape(3, -1) for vector in (case.s, case.z, case.random(), case.random()))
    shadow, h = case.cones.shadow(s), 1e-7
    assert np.einsum("ijk,jk->ik", hessian(shadow), shadow) == pytest.approx(s)
    difference = np.einsum("ijk,jk->ik", hessian(z + h * u) - hessian(z - h * u), v) / (2 * h)
    assert case.cones.third_derivative(z, u, v) == pytest.approx(difference, rel=1e-5)
