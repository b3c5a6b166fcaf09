"""Every way to factor the Newton matrix solves the same equations."""

import numpy as np
import pytest
import scipy.sparse as sp

from cvxlite.solvers.conic import cones, recovery
from cvxlite.solvers.conic.embedding import Iterate
from cvxlite.solvers.conic.kkt import Kkt
from cvxlite.solvers.conic.standard import Conic


@pytest.mark.parametrize("method", [recovery.USUAL, recovery.CAUTIOUS, recovery.BOLD, recovery.PIVOTED])
def test_the_step_satisfies_all_three_equations(method):
    rng, sizes = np.random.default_rng(0), np.array([3, 8])
    curved = cones.SecondOrderCones(sizes, 0 * sizes), cones.ExponentialCones(2), cones.SemidefiniteCones(4, 2)
    matrix, hessian = sp.csr_array(rng.normal(size=(43, 9))), sp.diags_array(np.arange(9.0), format="csr")
    matrix = sp.vstack([matrix[:3], sp.eye_array(2, 9, k=4) * -2.0, matrix[5:]], format="csr")
    problem = Conic(hessian, np.zeros(9), matrix, np.zeros(43), 2, 4, curved)
    kkt, centre = Kkt(problem), Iterate.first(problem).s
    with np.errstate(all="ignore"):
        scalings = kkt.scalings(*(centre + 0.1 * rng.normal(size=(2, 43))))
    newton, f, (g, c) = kkt.factor(scalings, method, 1.0, True, np.inf), rng.normal(size=9), rng.normal(size=(2, 43))
    c[:2] = 0
    (dx, ds, dz), error, _ = newton.solve(f, g, c, newton.condense(g), (1e-11, 1e-11))
    assert error <= 1
    assert hessian @ dx + matrix.T @ dz == pytest.approx(f, abs=1e-10)
    assert matrix @ dx + ds == pytest.approx(g, abs=1e-10)
    for (batch, rows), (scaling, _) in zip(problem.batches, scalings, strict=True):
        own, partner = (dz, ds) if batch.condensed else (ds, dz)
        assert own[rows] + scaling.apply(partner[rows]) == pytest.approx(-c[rows], abs=1e-10)
