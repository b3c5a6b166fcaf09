"""Every .cvx file of the examples, through the command line."""

import json
import re
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import cvxlite as cl
from cvxlite.cli.app import app
from cvxlite.solvers.compiled import interpreting_small_work
from tests.examples.checks import CHECKS, SHIPPED

NAMES = sorted(file.relative_to(SHIPPED).with_suffix("").as_posix() for file in SHIPPED.rglob("*.cvx"))


def test_every_model_has_a_check_and_a_place_in_the_table():
    assert sorted(CHECKS) == NAMES
    assert sorted(set(re.findall(r"\(([\w/]+)\.cvx\)", (SHIPPED / "README.md").read_text("utf-8")))) == NAMES


@pytest.mark.parametrize("kernels", [nullcontext, interpreting_small_work], ids=["compiled", "interpreted"])
@pytest.mark.parametrize("name", NAMES)
def test_model(name, kernels, examples, tables):
    check, status, unique = CHECKS[name]
    file = examples / f"{name}.cvx"
    with kernels():
        run = CliRunner().invoke(app, ["solve", str(file), "--json"], catch_exceptions=False)
    answer = json.loads(run.stdout)
    assert (answer.get("status"), answer["certificate"]["unique"]["verdict"]) == (status, unique)
    assert run.exit_code == (status != "optimal")
    assert cl.verify(cl.load(file), answer)
    variables = {key: np.array(value, dtype=float) for key, value in answer.get("variables", {}).items()}
    check(SimpleNamespace(**answer, **variables), tables)
