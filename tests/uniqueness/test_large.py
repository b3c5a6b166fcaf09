"""The short cuts that large sparse solutions take."""

import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl

GROUP_LASSO = "var x[cols(A)], b[]; minimize squared(A*x + b, y) + lam*group_norm(x, g)"


def wide_groups(seed):
    rng = np.random.default_rng(seed)
    return {"A": rng.normal(size=(40, 160)), "y": rng.normal(size=40), "g": np.arange(160) // 10, "lam": 1.0}


def verdict(problem):
    result = problem.solve()
    assert cl.verify(problem, result.to_dict())
    return result, result.certificate.unique.verdict


@pytest.mark.parametrize("seed", range(3))
def test_a_group_lasso_in_general_position_is_unique_with_more_active_columns_than_rows(seed):
    result, unique = verdict(cl.parse(GROUP_LASSO, **wide_groups(seed)))
    assert np.count_nonzero(result["x"]) > 80
    assert unique == "yes"


def test_a_rotated_copy_of_an_active_group_makes_a_tie():
    data = wide_groups(0)
    lengths = np.linalg.norm(cl.parse(GROUP_LASSO, **data).solve()["x"].reshape(-1, 10), axis=1)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(10, 10)))[0]
    data["A"][:, data["g"] == lengths.argmin()] = data["A"][:, data["g"] == lengths.argmax()] @ rotation
    assert verdict(cl.parse(GROUP_LASSO, **data))[1] == "no"


@pytest.mark.parametrize("has_twin", [False, True])
def test_active_groups_are_tested_on_all_rows_if_the_first_are_empty(has_twin):
    rng = np.random.default_rng(0)
    A, g = np.vstack([np.zeros((100, 400)), rng.normal(size=(200, 400))]), np.arange(400) // 20
    if has_twin:
        A[:, 20:40] = A[:, :20]
    result, unique = verdict(cl.parse(GROUP_LASSO, A=A, y=A[:, :120].sum(axis=1), g=g, lam=20.0))
    assert np.count_nonzero(result["x"]) >= 100
    assert unique == ("no" if has_twin else "yes")


@pytest.mark.parametrize("has_twin", [False, True])
def test_a_tall_lasso_leaves_the_rank_of_all_columns_to_check(has_twin):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(1100, 950))
    if has_twin:
        A[:, 1] = A[:, 0]
    problem = cl.parse("minimize squared(A*x, y) + 200*norm1(x)", A=A, y=A[:, 0] + rng.normal(size=1100))
    result, unique = verdict(problem)
    assert unique == ("no" if has_twin else "yes")
    assert result.certificate.strictly_convex.verdict != "yes"
    assert (problem.check().strictly_convex.verdict == "yes") != has_twin


def test_a_sparse_lasso_whose_support_nearly_fills_the_rows_is_unique():
    rng = np.random.default_rng(0)
    A = sp.random_array((1000, 2500), density=0.02, rng=rng, data_sampler=rng.standard_normal, format="csc")
    result, unique = verdict(cl.parse("minimize squared(A*x, y) + 0.1*norm1(x)", A=A, y=rng.normal(size=1000)))
    assert np.count_nonzero(result["x"]) > 950
    assert unique == "yes"
