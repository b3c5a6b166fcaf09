"""The code in the README and the docs runs, as it would from the root of the repository.

A page's ```python blocks run in order, in one process. So do its `cvxlite` commands that name files in examples/.
An ```output block lists lines that the command before it prints, with … for any text.
A ```cvx block, or an indented line that starts with `minimize`, is solved on stock data.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cvxlite as cl
from cvxlite.atoms import FUNCTIONS
from cvxlite.cli.app import app
from tests.examples.checks import CHECKS

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^ *(?:\$ )?cvxlite ((?:.*\\\n)*.*)", re.MULTILINE)
WITHOUT_SOLUTION = [f"examples/{name}.cvx" for name, (_, status, _) in CHECKS.items() if status != "optimal"]


def python_of(text):
    """The page with every line outside its Python blocks emptied, so that a traceback gives the page's line numbers."""
    code = ""
    for block in FENCED.finditer(text):
        if block[1] == "python":
            code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + block[2]
    return code


def commands_of(text):
    """The arguments of each command, and the lines that the page says it prints."""
    blocks = list(FENCED.finditer(text))
    commands = [
        command
        for command in COMMAND.finditer(text)
        if "examples/" in command[1]
        and (command[0].startswith("    ") or any(block.start() < command.start() < block.end() for block in blocks))
    ]
    ends = [command.start() for command in commands[1:]] + [len(text)]
    for command, end in zip(commands, ends, strict=False):
        shown = (block[2] for block in blocks if block[1] == "output" and command.end() < block.start() < end)
        yield command[1].replace("\\\n", " "), "".join(shown).splitlines()


def prints(printed, line):
    pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
    return any(re.fullmatch(pattern, " ".join(each.split())) for each in printed.splitlines())


@pytest.fixture
def run(tmp_path):
    """Runs Python in a temporary folder that holds a copy of the examples."""
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    runpy.run_path(str(examples / "data" / "get_prostate.py"))
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"}

    def python(*words):
        command = [sys.executable, *words]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")

    return python


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if python_of(text)])
def test_python_blocks(page, run, tmp_path):
    (tmp_path / "page.py").write_text(python_of(PAGES[page]), "utf-8")
    done = run("page.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if any(commands_of(text))])
def test_commands(page, run, tmp_path):
    for arguments, shown in commands_of(PAGES[page]):
        words = shlex.split(arguments, comments=True)
        words, saved_as = (words[:-2], words[-1]) if words[-2] == ">" else (words, None)
        done = run("-m", "cvxlite", *words)
        allowed = (0, 1) if set(words) & set(WITHOUT_SOLUTION) else (0,)
        assert done.returncode in allowed and "Traceback" not in done.stderr, f"cvxlite {arguments}\n{done.stderr}"
        assert [line for line in shown if not prints(done.stdout, line)] == [], done.stdout
        if saved_as:
            (tmp_path / saved_as).write_text(done.stdout, "utf-8")


def models_of(text):
    yield from (block[2] for block in FENCED.finditer(text) if block[1] == "cvx")
    for line in re.findall(r"^    (minimize .*)", FENCED.sub("", text), re.MULTILINE):
        if unknowns := sorted(set(re.findall(r"\b(?:b0|beta|a|f)\b", line.partition("#")[0]))):
            yield f"var {', '.join(unknowns)}\n{line}"


@pytest.mark.parametrize(
    "page", [page for page, text in PAGES.items() if any(models_of(text)) and "tutorial" not in page]
)
def test_models(page):
    X = np.random.default_rng(0).normal(size=(12, 3))
    stock = {"X": X, "y": np.arange(12) % 2, "B": np.diff(np.eye(12), axis=0), "lam": 1, "mu": 0.1, "tau": 0.1}
    for model in models_of(PAGES[page]):
        values = stock | {"K": 2 if "multinomial" in model else X @ X.T}
        named = {name: value for name, value in values.items() if re.search(rf"\b{name}\b", model)}
        assert cl.parse(model, **named).solve().status == "optimal", model


def test_the_reference_has_every_command_option_and_python_name():
    page = PAGES["docs/reference.md"]
    commands = app.commands
    options = {name for command in commands.values() for option in command.params for name in option.opts}
    words = [*(f"cvxlite {name}" for name in commands), *(name for name in options if name.startswith("--"))]
    words += [f"cl.{name}" for name in cl.__all__ if name not in FUNCTIONS]
    assert [word for word in words if word not in page] == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", FENCED.sub("", re.sub(r"`[^`\n]+`", "", text))):
            assert ((ROOT / page).parent / target).exists(), f"{page}: {target}"


def test_the_tutorial_shows_its_model_as_it_is():
    lines = (ROOT / "examples" / "states.cvx").read_text("utf-8").splitlines()
    assert all(f"    {line}\n" in PAGES["docs/tutorial.md"] for line in lines if line and not line.startswith("#"))
