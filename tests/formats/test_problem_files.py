import gzip

import highspy
import numpy as np
import pytest

from benchmarks.conic_solvers import clarabel
from cvxlite.errors import Error
from cvxlite.formats import read_program
from tests.formats.samples import (
    FREE_MPS,
    MATRIX_VARIABLE,
    OPTIMA,
    QMATRIX,
    QPS,
    QUADOBJ,
    SDPA,
    WEIGHTS,
    cbf,
    cone_with,
)


@pytest.fixture
def saved(tmp_path):
    def saved(suffix, content):
        path = tmp_path / f"problem.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


@pytest.mark.parametrize("case", OPTIMA)
def test_an_independent_solver_finds_the_known_optimum(saved, case):
    suffix, content, optimum = OPTIMA[case]
    assert clarabel(saved(suffix, content), 10.0)() == ("optimal", pytest.approx(optimum, abs=1e-5))


def test_highs_reads_the_same_limits(saved):
    path, highs = saved("mps", FREE_MPS), highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    model = highs.getLp()
    limits = {}
    for block in read_program(path).constraints:
        sign = 1 if block.label.endswith("upper") else -1
        limits[block.label] = dict(zip(block.row_names, sign * block.offset, strict=True))
    for label, equal, names, expected in [
        ("rows_lower", "rows_equal", model.row_names_, model.row_lower_),
        ("rows_upper", "rows_equal", model.row_names_, model.row_upper_),
        ("lower", "fixed", model.col_names_, model.col_lower_),
        ("upper", "fixed", model.col_names_, model.col_upper_),
    ]:
        finite = {name: value for name, value in zip(names, expected, strict=True) if np.isfinite(value)}
        assert limits[label] | limits[equal] == finite


def test_the_composite_minimises(saved):
    program = read_program(saved("qps", QPS.format(QUADOBJ + "OBJSENSE\n MAX\nRHS\n r obj -3\n")))
    assert program.names == ("x", "y")
    assert program.composite().value(np.array([1.0, 2.0])) == -(1 + 2 + 8 - 1 - 8 + 3)


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("mps", FREE_MPS.replace(" b profit", " m 'MARKER' 'INTORG'\n b profit"), "line 17: 'b' is an integer"),
        *(("mps", FREE_MPS.replace("UP bnd", f"{kind} bnd"), "'a' is .*integer") for kind in ("BV", "LI", "UI")),
        ("mps", FREE_MPS.replace("UP bnd", "SC bnd"), "semi-continuous"),
        ("mps", FREE_MPS.replace("a spare", "a spire"), "line 15: 'spire' is not declared in ROWS"),
        ("mps", FREE_MPS.replace("a spare", "a profit"), "two entries"),
        ("mps", FREE_MPS.replace("0.5", "0,5"), "decimals with a point"),
        ("mps", FREE_MPS.replace("0.5", "nan"), "not a finite number"),
        ("mps", FREE_MPS.replace("0.5", "1e30"), "required to be infinite"),
        ("mps", FREE_MPS.encode("utf-16"), "UTF-8"),
        ("mps.gz", gzip.compress(FREE_MPS.encode())[:-40], r"line \d+: the compressed file is truncated"),
        ("qps", QPS.format("QCMATRIX obj\n x x 1\n"), "quadratic constraints"),
        ("qps", QPS.format(QUADOBJ.replace("QUADOBJ", "QMATRIX")), "not symmetric"),
        ("qps", QPS.format(QMATRIX.replace("QMATRIX", "QUADOBJ")), "given twice"),
        ("qps", QPS.format("ENDATA\n" + QUADOBJ), "follows ENDATA"),
        ("dat-s", "1000000000000\n1\n2\n", "line 1: the file declares 1,000,000,000,000 variables"),
        ("dat-s", "1\n1\n1000000000000\n1\n", "line 3: .* the limit is"),
        ("dat-s", SDPA + "2 2 4 4 1\n", "line 12: the row index is out of range"),
        ("dat-s", SDPA + "0 2 3 1 5\n", "line 12: this entry is given twice"),
        ("cbf", cbf(VAR="2 1, F 2", INT="1, 1"), "x1 is an integer variable"),
        ("cbf", cbf(CON="1000000000000 1, L+ 1000000000000"), "line 8: .* the limit is"),
        ("cbf", cbf(PSDVAR="1, 1000000"), "the limit is"),
        ("cbf", cbf(VAR="3 1, F 2"), "declares 3 variables"),
        ("cbf", cbf(VAR="2 1, EXP 2"), "cannot have size 2"),
        ("cbf", cbf(VAR="2 1, ONENORM 2"), "'ONENORM' is not read"),
        ("cbf", cone_with("@0:POW", [1, 1, 1, None], POWCONES=WEIGHTS), "general power cone"),
        ("cbf", cbf(VAR="1 1, F 1", OBJACOORD="1, 1 1"), "variable index is out of range"),
        ("cbf", MATRIX_VARIABLE + "CHANGE\n", "sequence of problems"),
        ("lp", "", "ends in .mps"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 and "\n" not in value else "",
)
def test_a_bad_file_is_refused_with_its_cause(saved, suffix, content, cause):
    with pytest.raises(Error, match=cause):
        read_program(saved(suffix, content))


@pytest.mark.parametrize(
    ("suffix", "content"), [("mps", FREE_MPS), ("dat-s", SDPA), ("cbf", MATRIX_VARIABLE)], ids=["mps", "sdpa", "cbf"]
)
def test_a_file_cut_anywhere_is_an_error_with_its_line(saved, suffix, content):
    for length in range(len(content.rstrip())):
        if suffix == "cbf" and content[:length].rstrip() == content.partition("\n\nBCOORD")[0]:
            continue  # Without its last section, the file is another valid one.
        with pytest.raises(Error, match=r"line \d+"):
            read_program(saved(suffix, content[:length]))
