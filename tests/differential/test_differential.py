"""No false claim on random models: every backend against CVXPY, the verifier and each other.

CVXLITE_DIFFERENTIAL=first:stop chooses the seeds.
"""

import json
import os
import re

import cvxpy as cp
import numpy as np
import pytest

import cvxlite as cl
from cvxlite.backends import Offer, built_in
from tests.differential.compositions import composition
from tests.differential.regressions import regression
from tests.differential.structures import structure

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDS = range(*map(int, os.environ.get("CVXLITE_DIFFERENTIAL", "0:150").split(":")))
FORCED_SECONDS = 0.2
"""A forced perceptron never ends on a system that has no solution."""
ONCE_FAILED = (4911, 5887, 7544, 10429, 13350, 13436, 16355, 18443, 22114, 26618, 26766, 27292, 30523, 11702)
"""Equations whose rows have very different units, a row without entries, nested functions that reach zero,
and verdicts that the verifier would not accept."""
DEFINITE = ("optimal", "infeasible", "unbounded", "not_attained")
FAMILIES = {2: composition, 3: composition, 5: composition, 8: structure}
"""By the seed's last digit. The other models are regressions."""


def random_model(seed):
    return FAMILIES.get(seed % 10, regression)(seed)


def reference_status(problem):
    try:
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    except cp.SolverError:
        return "failed"
    return problem.status


def has_solvable_equalities(model):
    if model.equalities is None:
        return True
    rows, sides = model.equalities
    return np.allclose(rows @ np.linalg.lstsq(rows, sides, 1e-12)[0], sides)


def lowest_along_ray(result):
    start, direction = (result.certificate.exists.witness[key] for key in ("point", "direction"))
    points = ({name: start[name] + step * direction[name] for name in start} for step in 4.0 ** np.arange(60))
    return np.nanmin([result.problem.evaluate(point)[0] for point in points])


def check_against_cvxpy(model, result):
    status, value = reference_status(model.reference), result.objective / model.scale
    if (
        status == "unbounded"
        and reference_status(cp.Problem(cp.Minimize(0), model.reference.constraints)) == "infeasible"
    ):
        status = "infeasible"  # CVXPY reports a ray without asking whether any point is feasible.
    if not has_solvable_equalities(model):
        status = "infeasible"  # Clarabel can miss this when the objective also has a ray.
    if status in ("infeasible", "unbounded"):
        assert result.status == status
    elif status == "optimal" and result.status == "unbounded":
        # CVXPY stops on a small gradient where the objective falls like -log, or where an unweighted term overflows.
        assert lowest_along_ray(result) / model.scale < model.reference.value - 1e-3
    elif status == "optimal":
        assert result.status in ("optimal", "not_attained")
        # CVXPY evaluates the objective again at its point, which loses digits at the edge of a domain.
        assert pytest.approx(value, rel=1e-6, abs=1e-6) in (model.reference.value, model.reference.solution.opt_val)
        if result.certificate.unique.verdict == "yes":
            assert model.units * result["x"] == pytest.approx(model.b.value, rel=2e-2, abs=2e-2)


def check_without_rows(model):
    """Each array that the model reads is refused by name if it has no rows."""
    for name in set(re.findall(r"\w+", model.description)) & model.data.keys():
        if np.ndim(model.data[name]):
            with pytest.raises(cl.Error, match=f"{name} is empty"):
                cl.parse(model.description, **model.data | {name: model.data[name][:0]})


def test_the_sample_reaches_every_backend():
    forms = [random_model(seed).build().form for seed in range(150)]
    for name, backend in built_in().items():
        assert any(isinstance(backend.offer(form), Offer) for form in forms), name


@pytest.mark.parametrize("seed", [*SEEDS, *ONCE_FAILED])
def test_random_model(seed):
    model = random_model(seed)
    if seed % 19 == 0:
        check_without_rows(model)
    problem = model.build()
    result = problem.solve()
    assert cl.verify(problem, json.loads(json.dumps(result.to_dict(), allow_nan=False)))
    assert result.status in DEFINITE
    check_against_cvxpy(model, result)
    for name, answer in result.finding.attempt.answers.items():
        if isinstance(answer, Offer) and name != result.backend:
            forced = model.build().solve(name, time_limit=FORCED_SECONDS)
            assert cl.verify(problem, forced.to_dict()), name
            if forced.status in DEFINITE:
                size = 1e-6 * model.scale
                assert (forced.status, forced.objective) == (result.status, pytest.approx(result.objective, 1e-6, size))
            for claim, verdict in forced.certificate.verdicts().items():
                assert {verdict.verdict, result.certificate.verdicts()[claim].verdict} != {"yes", "no"}, (name, claim)
