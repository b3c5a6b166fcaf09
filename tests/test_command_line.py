"""The commands, their output and their exit statuses."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from cvxlite import __version__ as version
from cvxlite.cli import main

NILE = Path(__file__).parents[1] / "examples" / "nile.cvx"
HEADLINE = "minimize loss(Ax,y) + lam*norm1(Bx) s.t. Cx>=0"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*words, model=None):
        if model:
            Path("model.cvx").write_text(model)
        monkeypatch.setattr(sys, "argv", ["cvxlite", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return command


def test_the_nile_falls_after_1898(run):
    flow = np.loadtxt(NILE.parent / "data" / "nile.csv", delimiter=",", skiprows=1)[:, 1]
    status, printed = run("solve", NILE, "--json")
    # With one jump, each plateau moves toward the other by lam over its length.
    levels = [flow[:28].mean() - 1000 / 28] * 28 + [flow[28:].mean() + 1000 / 72] * 72
    assert (status, json.loads(printed)["variables"]["x"]) == (0, pytest.approx(levels))
    first_lines = run("solve", NILE)[1].splitlines()[:3]
    assert [line.split("?")[1].split()[0] for line in first_lines] == ["yes"] * 3


def test_data_from_npz_and_csv(run):
    np.savez("data.npz", A=np.eye(2), B=np.eye(2), C=np.eye(2))
    Path("y.csv").write_text("response\n3\n-3\n")
    words = ("model.cvx", "--data", "data.npz", "--data", "y=y.csv", "--set", "lam=1", "--json")
    status, printed = run("solve", *words, model=HEADLINE)
    assert (status, json.loads(printed)["variables"]) == (0, {"x": [2, 0]})
    status, printed = run("solve", *words, "--set", "loss=huber", "--set", "tau=0.5")
    assert (status, json.loads(printed)["variables"]) == (0, {"x": [0, 0]})


@pytest.mark.parametrize("command", ["solve", "check"])
@pytest.mark.parametrize(
    ("model", "status", "words"),
    [
        ("minimize abs(x - 1) + abs(x + 1)", 0, "Unique?"),
        ("minimize x^2 s.t. low: x >= 1, high: x <= 0", 1, "low"),
        ("minimize x", 1, "Solution exists?"),
        ("minimize exp(x)", 1, "Solution exists?"),
        ("minimize -x^2", 1, "Convex?"),
        ("minimize nrom1(x)", 2, "norm1"),
    ],
)
def test_exit_status(run, command, model, status, words):
    code, printed = run(command, "model.cvx", model=model)
    assert code == status
    assert words in printed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["solve", "missing.cvx"], "cannot read missing.cvx"),
        (["solve", NILE, "--data", "A=missing.csv"], "missing.csv"),
        (["solve", NILE, "--set", "lam=1,5"], "not a number"),
        (["solve", NILE, "--set", "lamm=5"], "Did you mean lam"),
        (["solve", NILE, "--backend", "barier"], "Did you mean barrier"),
        (["solve", NILE, "--backend", "cd"], "separable"),
        (["solve"], "MODEL"),
        (["verify", NILE, NILE], "not JSON"),
    ],
)
def test_bad_usage(run, words, cause):
    status, printed = run(*words)
    assert status == 2
    assert cause in printed


def test_a_time_limit_leaves_the_question_open(run):
    assert run("solve", NILE, "--backend", "barrier", "--time-limit", "0")[0] == 3


@pytest.mark.parametrize("command", ["solve", "check"])
def test_verify_reads_what_json_prints(run, command):
    Path("saved.json").write_text(run(command, NILE, "--json", "--set", "loss=absolute")[1])
    assert run("verify", NILE, "saved.json", "--set", "loss=absolute") == (0, "verified: every claim holds\n")
    assert run("verify", NILE, "saved.json")[0] == 1


def test_control_characters_in_names_do_not_reach_the_terminal(run):
    Path("t.csv").write_text('"a\x1b[31m",b\n1,0\n0,1\n')
    status, printed = run("solve", "model.cvx", "--data", "t.csv", model="minimize squared(t*x, [1, 2])")
    assert status == 0
    assert "x[a\\x1b[31m]" in printed


def test_version(run):
    assert run("--version") == (0, f"cvxlite {version}\n")
