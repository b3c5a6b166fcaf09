"""Results outlive their data and their process, and an interruption leaves nothing half done."""

import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import cvxlite as cl
from cvxlite.expression import values
from tests.formats.samples import FREE_MPS

SAVED = Path(__file__).parents[1] / "saved" / "format1"
MODELS = {
    "regression": "var b\nlet fit = X*b\nminimize squared(fit, y, weights=w)",
    "tied lasso": "var b\nminimize squared(hstack(X, X)*b, y) + lam*norm1(b)",
    "own loss": "var b\nminimize sum(sqrt(1 + (X*b - y)^2)) s.t. b[picks] <= 0",
    "machine": "var b\nminimize hinge(X*b, labels) + sum_squares(b)",
    "groups": "var b\nminimize logistic(X*b, labels) + lam*group_norm(b, groups)",
    "infeasible": "find b s.t. X*b == y",
    "unbounded": "maximize y'X*b s.t. b >= 0",
}


def data(store=np.array):
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(20, 3)), generator.normal(size=20)
    arrays = {"y": y + X[:, 0], "w": np.exp(y), "labels": np.sign(y), "picks": np.array([0, 2])}
    return {"X": store(X), **arrays, "groups": np.array([0, 0, 1]), "lam": np.array(0.5)}


def readings(result):
    """All that a result tells without its data, and all that needs them."""
    kept = [json.dumps(result.to_dict(), allow_nan=False), str(result), result._repr_html_(), result.to_csv()]
    derived = {}
    for name, arguments in {"ranges": ["b"], "summary": [], "predict": []}.items():
        with suppress(cl.Error):
            derived[name] = str(getattr(result, name)(*arguments))
    return kept, derived


@pytest.mark.parametrize("store", [np.array, sp.csc_array])
@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_arrays_and_results_leave_each_other_alone(model, is_shared, store, monkeypatch):
    expected = readings(cl.parse(MODELS[model], **data(store)).solve())
    if is_shared:
        monkeypatch.setattr(values, "COPIED_ENTRIES", 0)
    given = data(store)
    result = cl.parse(MODELS[model], **given).solve()
    assert pickle.dumps(given["X"].copy()) == pickle.dumps(data(store)["X"].copy())
    for name, array in given.items():
        assert np.array_equal(values.stored_entries(array), values.stored_entries(data(store)[name]))
        values.stored_entries(array)[...] *= -1
    kept, derived = readings(result)
    assert kept == expected[0]
    assert derived.items() <= expected[1].items() if is_shared else derived == expected[1]


def test_new_rows_can_take_the_place_of_the_old(monkeypatch):
    monkeypatch.setattr(values, "COPIED_ENTRIES", 0)
    result = cl.parse(MODELS["regression"], **(given := data())).solve()
    given["X"][:] = 1
    assert result.predict(X=given["X"]) == pytest.approx(np.full(20, result["b"].sum()))


def problems(folder):
    (folder / "sample.mps").write_text(FREE_MPS)
    b, given = cl.Variable(3, name="b"), data()
    long_sum = sum(cl.abs(b[term % 3] - term) for term in range(600))
    embedded = cl.hinge(cl.standardize(given["X"]) @ b, given["labels"]) + cl.Parameter(1, "lam") * cl.norm2(b)
    return [
        *(cl.parse(text, **given) for text in MODELS.values()),
        *(cl.load(SAVED / f"{name}.cvx") for name in ("ball", "own_loss", "separated")),
        cl.read(folder / "sample.mps"),
        cl.minimize(long_sum),
        cl.minimize(embedded, {"sign": b >= 0}).with_values(lam=2),
    ]


def test_problems_and_results_pickle(tmp_path):
    for problem in problems(tmp_path):
        result = problem.solve()
        twin = pickle.loads(pickle.dumps(result))
        assert readings(twin) == readings(result)
        assert cl.verify(twin.problem, twin)
        assert pickle.loads(pickle.dumps(problem)).solve().to_dict() == result.to_dict()


def test_eight_threads_prove_and_solve_as_one_does(tmp_path):
    shared = problems(tmp_path)[:-2]

    def job(number):
        return readings(pickle.loads(pickle.dumps(shared[number])).solve()), shared[number].solve().to_dict()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(job, range(len(shared)))) == list(map(job, range(len(shared))))


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("moment", ["import", "os.rename"])
def test_ctrl_c_leaves_no_traceback_and_no_half_file(moment, tmp_path):
    (tmp_path / "model.cvx").write_text("minimize (x - 1)^2")
    (tmp_path / "out.json").write_text("old")
    script = f"""
import signal, sys
from cvxlite.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, details):
    if event == {moment!r} and str(details[0]).endswith(("click", ".tmp")):
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
main()
"""
    words = [sys.executable, "-c", script, "solve", "model.cvx", "--out", "out.json"]
    run = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr.strip()) == (128 + signal.SIGINT, "")
    assert sorted(os.listdir(tmp_path)) == ["model.cvx", "out.json"]
    assert (tmp_path / "out.json").read_text() == "old"


@pytest.mark.parametrize("model", ["tied lasso", "machine", "groups"])
def test_an_interrupted_problem_solves_again(model):
    expected = cl.parse(MODELS[model], **data()).solve().to_dict()
    for calls in (3**power for power in range(2, 6)):
        problem, countdown = cl.parse(MODELS[model], **data()), iter(range(calls))

        def interrupt(frame, event, argument, countdown=countdown):
            is_ours = event == "call" and "cvxlite" in frame.f_globals.get("__name__", "")
            if is_ours and frame.f_code.co_name != "<genexpr>" and next(countdown, None) is None:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            sys.setprofile(interrupt)
            try:
                problem.solve()
            finally:
                sys.setprofile(None)
        assert problem.solve().to_dict() == expected
