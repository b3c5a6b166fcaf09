"""Clarabel on our conic standard form. It is a plugin like any other, and runs only when it is named."""

import time
from functools import partial
from math import inf
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..errors import import_extra
from ..form.form import Form
from ..solvers.arrays import Indices
from ..solvers.composite import Composite, Outcome, Solution
from ..solvers.conic.cones import ExponentialCones, PowerCones, SecondOrderCones, SemidefiniteCones, ZeroCones
from ..solvers.conic.equilibrate import Equilibration
from ..solvers.conic.lowering import Lowering
from ..solvers.conic.standard import Conic, Point
from ..solvers.control import Control
from ..solvers.functions import Cone, Exponential, Power, SecondOrder, Semidefinite
from ..solvers.symmetric import positions
from .base import Backend, Offer, Refusal

clarabel = import_extra("clarabel", "clarabel")

TIGHTER = 1e-3
"""Clarabel's residuals are relative to whole vectors and the judge's to each row, so it is asked for more."""
ITS_CONES = (SecondOrder, Semidefinite, Exponential, Power)
OUTCOMES = {
    "Solved": Outcome.CONVERGED,
    "PrimalInfeasible": Outcome.INFEASIBLE,
    "AlmostPrimalInfeasible": Outcome.INFEASIBLE,
    "DualInfeasible": Outcome.RAY,
    "AlmostDualInfeasible": Outcome.RAY,
    "MaxIterations": Outcome.LIMIT,
    "MaxTime": Outcome.LIMIT,
}


class Clarabel(Backend):
    """The Clarabel interior-point solver, for any model that can be written in cones."""

    name = "clarabel"

    def offer(self, form: Form) -> Offer | Refusal:
        for term, origin in zip(form.composite.terms, form.origins, strict=True):
            if not term.function.has_graph:
                return Refusal(f"{origin.text} has no conic form")
            if isinstance(term.function, Cone) and not isinstance(term.function, ITS_CONES):
                return Refusal(f"{origin.text} needs a cone that Clarabel does not have")
            if origin.strict:
                return Refusal(f"{origin.text} is strict")
        return Offer(inf, "a model that can be written in cones", partial(_run, form.composite))


def _run(composite: Composite, control: Control, _start: Solution | None) -> Solution:
    lowering = Lowering(composite)
    # Besides scaling, this turns rotated second-order cones into the plain ones that Clarabel has.
    equilibration = Equilibration(lowering.problem, trusts_bounds=False)
    problem = equilibration.problem
    cones, order = _cones(problem)
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, max(control.deadline - time.monotonic(), 0.0)
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = TIGHTER * control.tol
    hessian, matrix = sp.csc_matrix(sp.triu(problem.P)), sp.csc_matrix(problem.A[order])
    answer = clarabel.DefaultSolver(hessian, problem.q, matrix, problem.b[order], cones, settings).solve()
    outcome = OUTCOMES.get(str(answer.status), Outcome.STALLED)
    x, s, z = (np.nan_to_num(vector) for vector in (answer.x, answer.s, answer.z))
    back = np.argsort(order)
    point = Point(x, s[back], z[back], float(outcome not in (Outcome.INFEASIBLE, Outcome.RAY)))
    return Solution(outcome, *lowering.restore(equilibration.restore(point)), answer.iterations)


def _cones(problem: Conic) -> tuple[list[Any], Indices]:
    """Clarabel's cones, and the row of ours that each of their rows is."""
    cones: list[Any] = []
    order = np.arange(len(problem.b))
    for batch, rows in problem.batches:
        if isinstance(batch, SecondOrderCones):
            cones += map(clarabel.SecondOrderConeT, batch.sizes.tolist())
        elif isinstance(batch, SemidefiniteCones):
            cones += [clarabel.PSDTriangleConeT(batch.order)] * batch.count
            by_columns = positions(batch.order)[np.tril_indices(batch.order)]
            order[rows] = order[rows].reshape(batch.count, -1)[:, by_columns].ravel()
        elif isinstance(batch, PowerCones):
            cones += map(clarabel.PowerConeT, batch.powers[0].tolist())
        elif isinstance(batch, ExponentialCones):
            cones += [clarabel.ExponentialConeT()] * batch.count
        else:
            cones.append(
                (clarabel.ZeroConeT if isinstance(batch, ZeroCones) else clarabel.NonnegativeConeT)(batch.size)
            )
        if isinstance(batch, PowerCones | ExponentialCones):
            order[rows] = order[rows].reshape(3, -1).T.ravel()
    return cones, order
