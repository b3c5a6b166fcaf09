import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cells import peers_cell, ratio_cell, standing_in
from benchmarks.our_runs import problem_for
from benchmarks.race import Plan, Standing, race
from benchmarks.row import Data, Peer, Row
from benchmarks.rows import all_rows
from benchmarks.setting import DATA, Setting, real_variations
from benchmarks.storage import is_sparse
from benchmarks.track import Track

# The least value is 1, at x = y, and this peer's relative error is its tolerance squared.
CONVERGING = Peer("converging", ("numpy",), lambda d, tolerance: d.y + np.array([tolerance, 0]))
SHIFT = Row(
    "shift",
    "var x[2]; minimize sum_squares(x - y) + 1",
    lambda rng, size: Data(y=np.array([1.0, 2.0])),
    lambda d, x: np.sum((x - d.y) ** 2) + 1,
    (CONVERGING,),
    bar=1,
)
ROWS = all_rows()
TOY = Setting(scale=0.05)


@pytest.fixture(scope="module")
def raced():
    with closing(Track("cpu")) as track:

        def run(row, plan):
            with track.instance(row, Setting()) as instance:
                return race(track, instance, plan)

        yield run


@pytest.mark.parametrize("start", [None, 1e-2, 1e-4, 1e-9])
def test_a_peer_runs_at_its_loosest_accurate_tolerance_from_any_start(raced, start):
    outcome = raced(SHIFT, Plan(1, (CONVERGING,), Standing(tolerances={"converging": start})))
    assert standing_in(peers_cell(outcome)).tolerances == {"converging": 1e-4}


def test_a_peer_that_is_never_accurate_sets_no_ratio(raced):
    outcome = raced(SHIFT, Plan(1, (Peer("biased", ("numpy",), lambda d, tolerance: d.y + 0.1),)))
    assert outcome.peers[0].failure.startswith("off by 2e-02")
    assert outcome.ratio is None


def test_a_peer_with_a_better_objective_shows_us_wrong(raced):
    misstated = replace(SHIFT, model="var x[2]; minimize sum_squares(x - 2*y)")
    assert ratio_cell(raced(misstated, Plan(1, (CONVERGING,)))) == "**WRONG: off by 5e+00**"


def test_a_slow_peer_is_cut_off_and_bounds_the_ratio(raced):
    def solve(d, tolerance):
        # The warm-up takes the looser tolerance.
        while tolerance < 0.1:
            time.monotonic()
        return 0 * d.y

    outcome = raced(SHIFT, Plan(1, (Peer("endless", ("numpy",), solve, (0.1, 0.01)),), is_brief=True))
    assert ratio_cell(outcome).startswith("> ")


def test_only_peers_near_the_fastest_contend():
    standing = standing_in("fast 0.1 at 1e-05; exact 0.29; slow 0.31 at 1e-03; broken failed: off by 1e-02")
    names = ("fast", "exact", "slow", "new")
    assert [standing.contends(replace(CONVERGING, name=name)) for name in names] == [True, True, False, True]


def _entries(data):
    arrays = (value.data if is_sparse(value) else np.ravel(value, "K") for value in vars(data).values())
    return np.concatenate(list(arrays))


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_a_seed_fixes_the_instance(row):
    one, same, other = (_entries(replace(TOY, seed=seed).draw(row)) for seed in (0, 0, 1))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("name", ["lasso_dense", "svm_sparse", "headline", "trend_filter"])
def test_each_variation_that_applies_changes_the_data(name):
    row, base = ROWS[name], Setting(scale=0.1)
    for label, setting in base.varied(row, DATA | real_variations(row)).items():
        assert not np.array_equal(_entries(setting.draw(row)), _entries(base.draw(row))), label


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if row.python])
def test_text_and_python_state_the_model_that_the_judge_scores(name):
    row = ROWS[name]
    data = TOY.draw(row)
    for route in ("text", "python"):
        result = problem_for(row, data, route).solve()
        x = np.append(result["x"], result["b"]) if row.workflow else result["x"]
        assert result.objective == pytest.approx(np.ravel(row.objective(data, x))[0], rel=1e-9)
    for step in row.floor:
        step.prepare(data, x)()
