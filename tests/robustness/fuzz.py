"""Seeded damage to every kind of file that we parse. Each must be read, or refused with a cvxlite.Error.

`python -m tests.robustness.fuzz COUNT [KIND...]` runs a longer campaign than the tests do.
"""

import json
import random
import re
import sys
import tempfile
import traceback
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

import cvxlite as cl
from cvxlite.atoms import FUNCTIONS
from cvxlite.data import Table, load
from tests.formats import samples

SAVED = Path(__file__).parents[1] / "saved" / "format1"
PIECE = re.compile(r"\d+(?:\.\d+)?|\w+|[<>=]=|.", re.DOTALL)
NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "7", "1e-320", "1e-200", "1e12", "1e200", "1e308", "1e999", "inf", "nan"]
SYMBOLS = [*"()[]+-*/^'\",;:.=<>@#$\n\r\t \0é٣²", "", "<=", "==", ">>", ".*", "./", "s.t.", "NA", "9" * 5000]
JSON_VALUES = [None, True, 0, -1, 1.5, 1e308, 10**400, float("nan"), "", "yes", "no", "inf", [], [[]], [None], {}]

A = np.array([[1.0, 2, 0], [0, 1, -1], [3, 0, 1], [1, 1, 1]])
DATA = {"A": A, "y": A[:, 0] - 1, "P": A.T @ A, "g": [0, 0, 1], "lam": 0.5, "labels": [1, -1, 1, -1]}
MODELS = [
    "minimize loss(Ax,y) + lam*norm1(x) s.t. Px>=0",
    "param t = 2\nvar b0, b[cols(A)]\ndef f(r, k) = sqrt(k + r^2)\n"
    "let e = y - b0 - A*b\nminimize sum(f(e, k=1)) + t*tv(b)",
    "var S[3, 3] symmetric\nmaximize log_det(S) - trace(P*S)\nsubject to\n  top: S << 2*eye(3), S[0, 1:] == [0, 0.1]",
    "var x[3]\nfind x\ns.t. labels .* (A*x) > 0; -1 <= x[::2] <= inf",
    "var x[3], t[]\nminimize x'P*x/2 + group_norm(x, g) + huber(A@x + t, y, tau=1, weights=ones(4))\n"
    "s.t. norm(x, 3) <= t",
    "var Z[4, 3]\nminimize sum_squares(Z - center(A)) + sum(max(diff(Z, 1, axis=0), axis=1)) + norm2(reshape(Z', 12))",
    "var x[3]\nminimize logistic(standardize(A)*x, labels) + sum_largest(hstack(x, 2x), 2) + exp(x[0]) / 3",
]
TABLES = [
    'age,site,dose\n50,north,1.5\n61,"west, far",2e3\n47,north,-0.25\n',
    "# note\nTitle\n\na;b\n1;2\n3;4.125\n",
    "1 2 3\n4 5 6\n",
    "\tx\t2001\nr1\t1\t10%\nr2\t3\t2020-01-02\n",
    "y\n963\n1.120\n",
]


def damaged(text, generator, words=()):
    """A few of the text's words and signs are replaced, added or dropped, or a run of them is cut or doubled."""
    pieces = PIECE.findall(text)
    for _ in range(generator.choice([1, 1, 2, 3])):
        at = generator.randrange(len(pieces))
        run, chance = slice(at, at + generator.randrange(1, 20)), generator.random()
        if chance < 0.3:
            numbers = [place for place, piece in enumerate(pieces) if piece[:1].isdigit()]
            pieces[generator.choice(numbers or [at])] = generator.choice(NUMBERS)
        elif chance < 0.6:
            names = [place for place, piece in enumerate(pieces) if piece.isidentifier()] or [at]
            at = generator.choice(names)
            is_call = words and pieces[at + 1 : at + 2] == ["("]
            pieces[at] = generator.choice(words if is_call else [*NUMBERS, *(pieces[place] for place in names)])
        elif chance < 0.85:
            pieces[at] = generator.choice(SYMBOLS) + generator.choice(["", pieces[at]])
        else:
            pieces[run] = generator.choice([[""], pieces[run] * 2])
    return "".join(pieces)


def model(generator, folder):
    str(cl.parse(damaged(generator.choice(MODELS), generator, sorted(FUNCTIONS)), **DATA))


def problem_file(suffix, *texts):
    def attempt(generator, folder):
        (file := folder / f"problem.{suffix}").write_text(damaged(generator.choice(texts), generator), "utf-8")
        cl.read(file)

    return attempt


def table(generator, folder):
    (file := folder / "table.csv").write_text(damaged(generator.choice(TABLES), generator), "utf-8")
    if isinstance(content := load(file), Table):
        content.design()


@cache
def _saved():
    return [(cl.load(file), file.with_suffix(".json").read_text()) for file in sorted(SAVED.glob("*.cvx"))]


def saved_result(generator, folder):
    problem, text = generator.choice(_saved())
    places, pending = [], [saved := json.loads(text)]
    for holder in pending:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] if isinstance(holder[key], dict | list) else []
    (holder, key), (other, other_key) = generator.choice(places), generator.choice(places)
    chance = generator.random()
    if chance < 0.15:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(other[other_key] if chance < 0.3 else generator.choice(JSON_VALUES)))
    cl.verify(problem, saved)


KINDS = {
    "cvx": model,
    "mps": problem_file("mps", samples.FREE_MPS, samples.FIXED_MPS),
    "qps": problem_file("qps", samples.QPS.format(samples.QUADOBJ), samples.QPS.format(samples.QMATRIX)),
    "sdpa": problem_file("dat-s", samples.SDPA),
    "cbf": problem_file("cbf", *(text for suffix, text, _ in samples.OPTIMA.values() if suffix == "cbf")),
    "table": table,
    "result": saved_result,
}


def faults(kind, seeds, folder):
    """The first seed that ends in each foreign exception or warning, by the place where it arose."""
    found = {}
    for seed in seeds:
        try:
            with warnings.catch_warnings(action="error"), suppress(cl.Error):
                KINDS[kind](random.Random(seed), folder)
        except Exception as error:
            place = [frame for frame in traceback.extract_tb(error.__traceback__) if "tests" not in frame.filename][-3:]
            where = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in place)
            found.setdefault(where, f"seed {seed}: {type(error).__name__}: {str(error)[:100]}")
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or KINDS:
            print(name, json.dumps(faults(name, range(int(sys.argv[1])), Path(scratch)), indent=1), flush=True)
