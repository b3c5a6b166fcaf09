"""Small problem files with known optima."""

import gzip

import numpy as np

FREE_MPS = """* Every kind of row, range and bound
NAME sample
OBJSENSE
    MAX
ROWS
 N profit
 N spare
 L at_most
 G at_least
 E upward
 E downward
 E exact
COLUMNS
 a profit 1 at_most 1
 a spare 9
 b profit -1 at_least 1
 c profit 2 upward 1
 d profit -1 downward 1
 e profit 1 exact 2
 f profit -1 at_most 1
RHS
 rhs profit -10 at_most 4
 rhs at_least 1 upward 2
 rhs downward 3 exact 5
RANGES
 rng at_most 2.5 at_least -3
 rng upward 1 downward -4
BOUNDS
 UP bnd a 3
 LO bnd b -2
 PL bnd c
 MI bnd d
 FR bnd e
 FX bnd f 0.5
ENDATA
"""
FREE_MPS_OPTIMUM = 10 + 3 - 1 + 6 + 1 + 2.5 - 0.5

FIXED_MPS = """NAME          SPACES IN NAMES
ROWS
 N  COST
 G  ROW 1
COLUMNS
    X 1       COST                1.   ROW 1               1.
    X 2       COST             3.D+0   ROW 1               1.
RHS
              ROW 1               4.
BOUNDS
 UP           X 1                 1.
ENDATA
"""

# minimise x² + xy + 2y² - x - 4y, whose minimiser is (0, 1).
QPS = "NAME q\nROWS\n N obj\nCOLUMNS\n x obj -1\n y obj -4\nBOUNDS\n FR b x\n{}ENDATA\n"
QUADOBJ = "QUADOBJ\n x x 2\n x y 1\n y y 4\n"
QMATRIX = "QMATRIX\n x x 2\n x y 1\n y x 1\n y y 4\n"

# minimise x1 + x2 with x1 ≥ 2 and [[x1, 0, 1], [0, 1, 0], [1, 0, x2]] ⪰ 0, so x = (2, 1/2).
SDPA = """"A comment
2 = mDIM
2 = nBLOCK
(-1, 3) = bLOCKsTRUCT
{1.0, +1.0}
0 1 1 1 2
0 2 1 3 -1
0 2 2 2 -1
1 1 1 1 1
1 2 1 1 1
2 2 3 3 1
"""


def cbf(sense="MIN", **sections):
    """Each section is given as its lines, parted by commas."""
    blocks = {"VER": "3", "OBJSENSE": sense, **sections}
    return "".join(f"{key}\n" + lines.replace(", ", "\n") + "\n\n" for key, lines in blocks.items())


def cone_with(cone, fixed, sense="MIN", **sections):
    """One variable in the cone's rows; `fixed` holds the constants of the rows, and None for the variable's."""
    constants = [f"{row} {value}" for row, value in enumerate(fixed) if value is not None]
    return cbf(
        sense,
        **sections,
        VAR="1 1, F 1",
        CON=f"{len(fixed)} 1, {cone} {len(fixed)}",
        OBJACOORD="1, 0 1",
        ACOORD=f"1, {fixed.index(None)} 0 1",
        BCOORD=", ".join([str(len(constants)), *constants]),
    )


WEIGHTS = "1 2, 2, 1, 3"
# The least eigenvalue of [[2, 0, 1], [0, 5, 0], [1, 0, 2]] is 1.
MATRIX_VARIABLE = cbf(
    PSDVAR="1, 3",
    CON="1 1, L= 1",
    OBJFCOORD="4, 0 0 0 2, 0 1 1 5, 0 2 2 2, 0 2 0 1",
    OBJBCOORD="10",
    FCOORD="3, 0 0 0 0 1, 0 0 1 1 1, 0 0 2 2 1",
    BCOORD="1, 0 -1",
)
MATRIX_CONSTRAINT = cbf(
    "MAX",
    VAR="1 1, L+ 1",
    PSDCON="2, 1, 3",
    OBJACOORD="1, 0 1",
    HCOORD="4, 0 0 0 0 1, 1 0 0 0 -1, 1 0 1 1 -1, 1 0 2 2 -1",
    DCOORD="4, 1 0 0 2, 1 1 1 5, 1 2 2 2, 1 2 0 1",
)
OPTIMA = {
    "free": ("mps", FREE_MPS, FREE_MPS_OPTIMUM),
    "sense on one line": ("mps", FREE_MPS.replace("OBJSENSE\n    MAX", "OBJSENSE MAXIMIZE"), FREE_MPS_OPTIMUM),
    "no set names": ("mps", FREE_MPS.replace(" rhs", "").replace(" rng", "").replace(" bnd", ""), FREE_MPS_OPTIMUM),
    "second set": ("mps", FREE_MPS.replace("RANGES", " other exact 50\nRANGES"), FREE_MPS_OPTIMUM),
    "negative upper bound": ("mps", FREE_MPS.replace("MI bnd d", "UP bnd d -0.5"), FREE_MPS_OPTIMUM),
    "infinite bound": ("mps", FREE_MPS.replace("UP bnd a 3", "UP bnd a 1e30 $ none"), FREE_MPS_OPTIMUM + 0.5),
    "named objective": ("mps", FREE_MPS.replace("ROWS", "OBJNAME\n spare\nROWS"), 27),
    "windows": ("MPS", "\ufeff" + FREE_MPS.replace("\n", "\r\n"), FREE_MPS_OPTIMUM),
    "fixed": ("mps", FIXED_MPS, 10),
    "gzipped": ("mps.gz", gzip.compress(FIXED_MPS.encode()), 10),
    "QUADOBJ": ("qps", QPS.format(QUADOBJ), -2),
    "QMATRIX": ("qps", QPS.format(QMATRIX), -2),
    "SDPA": ("dat-s", SDPA, 2.5),
    "L-": ("cbf", cone_with("L-", [None, -1], "MAX"), 0),
    "Q": ("cbf", cone_with("Q", [None, 3, 4]), 5),
    "QR": ("cbf", cone_with("QR", [None, 2, 6]), 9),
    "QR of size 2": ("cbf", cone_with("QR", [None, 2]), 0),
    "EXP": ("cbf", cone_with("EXP", [None, 2, 3]), 2 * np.exp(3 / 2)),
    "EXP*": ("cbf", cone_with("EXP*", [None, 3, -2]), 2 * np.exp(3 / -2 - 1)),
    "POW": ("cbf", cone_with("@0:POW", [16, 81, None], "MAX", POWCONES=WEIGHTS), 2 * 27),
    "POW*": ("cbf", cone_with("@0:POW*", [4, 60.75, None], "MAX", **{"POW*CONES": WEIGHTS}), 2 * 27),
    "SVECPSD": ("cbf", cone_with("SVECPSD", [1, 0, None, 7, 0, 4], "MAX"), 2 * np.sqrt(2)),
    "PSDVAR": ("cbf", MATRIX_VARIABLE, 11),
    "PSDCON": ("cbf", MATRIX_CONSTRAINT, 1),
}
