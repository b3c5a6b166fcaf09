from xml.etree import ElementTree

import pytest

from benchmarks.report.chart import MET, MISSED, chart
from benchmarks.report.command import main
from benchmarks.report.page import Page, Table
from benchmarks.report.public_sets import COLLECTIONS, collection_cells
from benchmarks.report.races import BOARD, COSTS, STABLE

SPEED, OTHER = Table("Speed", "How.", ("row", "ratio")), Table("Other", "Why.", ("what", "share"))


def rewritten(page, file):
    file.write_text(page.text([SPEED, OTHER], ""), encoding="utf-8")
    return Page.read(file)


def test_measuring_a_part_keeps_the_rest_with_its_conditions(tmp_path):
    page = Page()
    page.update(SPEED, [("a", "3×"), ("b", "**0.5×**")], "Monday", is_whole=True)
    page.update(OTHER, [("c", "1×")], "Monday", is_whole=True)
    page = rewritten(page, tmp_path / "page.md")
    page.update(SPEED, [("a", "**0.9×**")], "Tuesday", is_whole=False)
    page = rewritten(page, tmp_path / "page.md")
    assert [cells["ratio"] for cells in page.lines(SPEED).values()] == ["**0.9×**", "**0.5×**"]
    assert page.lines(OTHER) == {"c": {"what": "c", "share": "1×"}}
    assert page.conditions == {"Speed": "Monday", "Other": "Monday", "Speed: a": "Tuesday"}
    assert "| [Speed](#speed) | 2 | a (ratio); b (ratio) |" in page.bodies["Misses"]

    page.update(SPEED, [("a", "4×")], "Friday", is_whole=True)
    assert list(page.lines(SPEED)) == ["a"]
    assert page.conditions == {"Other": "Monday", "Speed": "Friday"}


def test_the_chart_is_logarithmic_and_colours_the_misses():
    ratios = {"ten": "10×", "hundred": "> 100×", "tenth": "**0.1×**", "failed": "**status limit**"}
    shapes = ElementTree.fromstring(chart({name: {"ratio": cell, "bar": "2×"} for name, cell in ratios.items()}))
    bars = [shape for shape in shapes if shape.get("stroke") in (MET, MISSED)]
    ends = [[float(point.split()[0]) for point in bar.get("d")[1:].split("L")] for bar in bars]
    assert [bar.get("stroke") for bar in bars] == [MET, MET, MISSED]
    ten, hundred, tenth = (end - start for start, end in ends)
    assert (hundred, tenth) == pytest.approx((2 * ten, -ten), abs=2)


@pytest.mark.parametrize(
    ("ours", "misses"),
    [((9, 0, 0.1), (False, False)), ((8, 0, 0.1), (True, False)), ((9, 1, 0.11), (True, True))],
)
def test_a_collection_needs_as_many_solved_none_wrong_and_its_ratio(ours, misses):
    cells = collection_cells(COLLECTIONS["cblib"], 10, ours, {"Clarabel": (9, 1, 0.2)})
    assert ("**" in cells[2], "**" in cells[4]) == misses


def test_sections_run_alone_and_keep_each_other(tmp_path):
    file = tmp_path / "page.md"
    common = ["--rows", "lasso_tiny", "--page", str(file), "--clock", "cpu"]
    main(["scoreboard", *common])
    board = Page.read(file).lines(BOARD)
    assert board["lasso_tiny"]["data"] == "97×8"
    assert board["lasso_tiny"]["peers (s)"].startswith("CVXPY+Clarabel 0.")
    main(["stability", *common])
    page = Page.read(file)
    assert page.lines(BOARD) == board
    assert list(page.lines(COSTS)) == list(page.lines(STABLE)) == ["lasso_tiny"]
    assert "lasso_tiny" in file.with_suffix(".svg").read_text(encoding="utf-8")
