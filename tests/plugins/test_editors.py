"""Highlighting, shell completion and the types that editors read."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, String

from cvxlite.language.tokens import KEYWORDS

ROOT = Path(__file__).parents[2]


def tokens(text):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lexer = EntryPoint("cvx", project["entry-points"]["pygments.lexers"]["cvx"], "pygments.lexers").load()
    return {word: kind for kind, word in lexer().get_tokens(text)}


def test_tokens_of_a_model():
    found = tokens("""data t = "a#b.csv"  # remark
var S[n, n] symmetric, β[3]
minimize norm1(β[lo:hi]) + 2.*w'β + 1e-3x2 s.t.
  budget: t.data >= 0""")
    expected = {
        '"a#b.csv"': String.Double,
        "# remark": Comment.Single,
        "var": Keyword.Declaration,
        "symmetric": Keyword.Type,
        "s.t.": Keyword,
        "norm1": Name.Function,
        "budget": Name.Label,
        **dict.fromkeys(["β", "lo", "x2", "data"], Name),
        **dict.fromkeys(["2", "1e-3"], Number),
        **dict.fromkeys([".*", "'", ">="], Operator),
    }
    assert {word: found[word] for word in expected} == expected


@pytest.mark.parametrize("word", KEYWORDS)
def test_every_keyword_is_highlighted(word):
    assert tokens(f"{word} x")[word] in Keyword


def test_every_example_is_read_whole():
    for model in (ROOT / "examples").rglob("*.cvx"):
        assert Error not in tokens(model.read_text(encoding="utf-8")).values(), model


@pytest.mark.parametrize(("line", "offered"), [("cvxlite so", "solve"), ("cvxlite solve model.cvx --ba", "--backend")])
def test_shell_completion(line, offered):
    request = {"_CVXLITE_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    script = "from cvxlite.cli.app import app; app(prog_name='cvxlite')"
    run = subprocess.run([sys.executable, "-c", script], env=os.environ | request, capture_output=True, text=True)
    assert run.stdout.split() == [f"plain,{offered}"]


USER_SCRIPT = """
from typing import assert_type
import cvxlite as cl

x = cl.Variable(3, name="x")
assert_type(cl.norm1(x) + 2 * cl.huber([[1, 2, 3]] @ x, [1], tau=1), cl.Expr)
assert_type(x >= 0, cl.Constraint)
result = cl.minimize(cl.sum(x), {"sign": x >= 0}).solve(tol=1e-6)
assert_type(result.objective, float)
assert_type(result.certificate.unique, cl.Verdict)
cl.norm1(x, axes=0)  # type: ignore[call-arg]
cl.nrom1(x)  # type: ignore[attr-defined]
"""


def test_a_users_script_is_typed(tmp_path, pytestconfig):
    (script := tmp_path / "user.py").write_text(USER_SCRIPT)
    options = ["--follow-imports=silent", "--cache-dir", pytestconfig.cache.mkdir("mypy")]
    run = subprocess.run([sys.executable, "-m", "mypy", *options, script], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
