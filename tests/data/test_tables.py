import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cvxlite.data import Table, is_frame, load
from cvxlite.errors import Error

CLEAN = "age,dose,site\n50,0.25,north\n61,1.5,west\n47,-2e-3,east\n39,4,west\n"
DESIGN = [[50, 0.25, 1, 0], [61, 1.5, 0, 1], [47, -0.002, 0, 0], [39, 4, 0, 1]]
LABELS = ("age", "dose", "site[north]", "site[west]")
COLUMNS = {"age": [50, 61, 47, 39], "dose": [0.25, 1.5, -0.002, 4], "site": ["north", "west", "east", "west"]}


@pytest.fixture
def loaded(tmp_path):
    def loaded(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name)

    return loaded


def assert_clean(table):
    matrix, labels = table.design()
    assert labels == LABELS
    assert matrix.tolist() == DESIGN


SAVINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "aligned": "".join("".join(f"{cell:>9}" for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "title": "The trial of 2024\n\n" + CLEAN,
    "comments": "# Exported on 2 May, 2024\n# by me\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded title": "Trial,,\n,,\n" + CLEAN,
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "pandas index": pd.DataFrame(COLUMNS).to_csv(),
    "R row names": '"age" "dose" "site"\n"1" 50 .25 "north"\n"2" 61 1.5 "west"\n"3" 47 -.002 "east"\n"4" 39 4 "west"',
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_clean_table(loaded, saving):
    assert_clean(loaded(SAVINGS[saving]))


def test_compressed_text(loaded):
    assert_clean(loaded(gzip.compress(CLEAN.encode()), "t.csv.gz"))


@pytest.mark.parametrize("cell", ["n/a", "<0.1", '"1,5"', "", "NaN", "#DIV/0!", "1_5", "about 2"])
def test_a_stray_cell_is_an_error_only_where_it_is_used(loaded, cell):
    table = loaded(CLEAN.replace("1.5", cell))
    assert table.column("age").tolist() == COLUMNS["age"]
    assert table.take([0, 3]).column("dose").tolist() == [0.25, 4]
    for rows in (table, table.take([3, 1])):
        with pytest.raises(Error, match=r"row 2 \(line 3\), column 'dose'"):
            rows.design()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b\n1,5;2,25\n3,5;4,75\n", "decimal comma"),
        ("a\n1,5\n2,5\n", "decimal comma"),
        ("a;b\n963;1\n1.120;2\n874;3\n", "row 2 .* write 1120 if it does, and else 1.1200"),
        ("a,b\n−1,1\n2,2\n", "typographic minus"),
        ("about 1\n2\n3\n", "'about 1' is not a plain number"),
        ('""\n2\n3\n', "row 1 .* missing"),
        ('a\n2\n3\n""\n', "row 3 .* missing"),
        ("a,b\n5%,1\n7%,2\n", "'5%' is not a plain number"),
        ("a,b\n$5,1\n$7,2\n", "not a plain number"),
        ("a,b\n5 kg,1\n7 kg,2\n", "'5 kg' is not a plain number"),
        ("a,b\n2024-01-02,1\n2024-01-03,2\n", "date"),
        ("a,b\nx,1\n,2\ny,3\n", "missing"),
        ("a\n1\n\n2\n", "row 2 .* missing"),
        ("1,,2\n3,,4\n", "column '2': the value is missing"),
        ("a,b\nmale,1\nMale,2\nmale,3\nfemale,4\n", "'Male' seems to be another spelling of 'male'"),
        ("a,b\nmale,1\n<b>male</b>&nbsp;,2\nmale,3\nfemale,4\n", "another spelling of 'male'"),
        ("a,b\nmale,1\n**male**,2\nmale,3\nfemale,4\n", "another spelling of 'male'"),
        ("a,b\nmale,1\n\x1b[32mmale\x1b[0m,2\nmale,3\nfemale,4\n", "another spelling of 'male'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: 2 cells"),
        ("a;b;c\nx;2;3\ny;5;6\nx;5;6\nx;7\n", "different numbers of separators"),
        ("a,a\n1,2\n", "two columns named 'a'"),
        ("x,1.5,2\ny,3,4\n", "neither a header"),
        ("0,1,2\n0.5,1.5,2.5\n", "column numbers or data"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "sum up"),
        ('a,b\n"x,1\ny,2\n', "quotation mark"),
        ("a,b\n", "no rows"),
        ("\n", "empty"),
        ("a,b\né,1\n".encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("id,b\n" + "".join(f"p{row},1\n" for row in range(30)), "too many for indicators"),
    ],
)
def test_a_doubtful_file_is_an_error_that_names_the_cause(loaded, text, cause):
    with pytest.raises(Error, match=cause):
        loaded(text).design()


def test_labels_may_hold_digits_and_codes_keep_their_case(loaded):
    table = loaded("band,gene,2020\n18-25,Aa,1\n26-40,aa,2\n65+,AA,3\n")
    assert table.design()[1] == ("band[26-40]", "band[65+]", "gene[Aa]", "gene[aa]", "2020")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1,2\n3,4.5\n", [[1, 2], [3, 4.5]]), (" 1  2\n30  4\n", [[1, 2], [30, 4]]), ("1\n2\n", [1, 2]), ("1;2", [1, 2])],
)
def test_numbers_without_a_header_are_an_array(loaded, text, expected):
    assert loaded(text).tolist() == expected


def test_an_unknown_column_offers_the_nearest(loaded):
    with pytest.raises(Error, match="Did you mean dose"):
        loaded(CLEAN).column("Doses")


def test_some_rows_keep_all_levels(loaded):
    table = loaded(CLEAN)
    assert table.take([1]).design()[0].tolist() == [DESIGN[1]]
    assert table.take(table.column("age") > 49).rows == 2


@pytest.mark.parametrize("cells", ["963 1.1200 874", "0 1.125 2", "963 1.125 0.125", "963 1.125 2000"])
def test_three_decimals_are_read_where_the_point_is_no_thousands_separator(loaded, cells):
    assert loaded("sep=,\n \n" + "\n".join(cells.split()) + "\n \n").tolist() == list(map(float, cells.split()))


def test_stars_and_brackets_that_are_no_markup_tell_labels_apart(loaded):
    labels = ("*", "**", "***", "<low>", "A", "A*", "A**")
    assert loaded("grade,n\n" + "".join(f"{label},1\n" for label in labels)).levels("grade") == labels


def test_new_rows_take_the_old_levels(loaded):
    old = loaded(CLEAN)
    assert loaded("age,dose,site\n61,1.5,west\n").with_levels_of(old).design()[0].tolist() == [DESIGN[1]]
    unseen = loaded("age,site\n61,south\n").with_levels_of(old)
    assert unseen.column("age").tolist() == [61]
    with pytest.raises(Error, match="'south', new to the model"):
        unseen.column("site")


@pytest.mark.parametrize("library", [pd, pl])
def test_frames(library):
    frame = library.DataFrame(COLUMNS)
    assert is_frame(frame)
    assert not is_frame(np.ones(2))
    assert_clean(Table.from_frame(frame))
    table = Table.from_frame(library.DataFrame({"flag": [True, False], "gap": [1.0, None], "text": ["a", None]}))
    assert table.column("flag").tolist() == [1, 0]
    for name in ("gap", "text"):
        with pytest.raises(Error, match=f"row 2, column '{name}': the value is missing"):
            table.column(name)


def test_declared_categories_keep_their_order():
    frame = pd.DataFrame({"grade": pd.Categorical([3, 1, 2], categories=[3, 2, 1, 0])})
    assert Table.from_frame(frame).design()[1] == ("grade[2]", "grade[1]")
    frame = pl.DataFrame({"grade": pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"]))})
    assert Table.from_frame(frame).design()[1] == ("grade[high]",)


def test_a_table_is_a_copy_of_the_frame():
    frame = pd.DataFrame(COLUMNS)
    table = Table.from_frame(frame)
    frame.loc[0, "dose"] = 9.0
    assert_clean(table)


def test_parquet(tmp_path):
    pd.DataFrame(COLUMNS, index=[4, 9, 2, 7]).astype({"site": "category"}).to_parquet(tmp_path / "t[1].parquet")
    assert_clean(load(tmp_path / "t[1].parquet"))


def test_workbooks(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(COLUMNS).to_excel(book, sheet_name="Trial", startrow=2, startcol=1)
    assert_clean(load(path))
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"z": [1, None, 2]}).to_excel(book, sheet_name="Other", index=False, startrow=3)
    with pytest.raises(Error, match="Trial, Other; choose one"):
        load(path)
    assert_clean(load(f"{path}#Trial"))
    with pytest.raises(Error, match=r"row 2 \(line 6\)"):
        load(f"{path}#Other").column("z")


def test_a_row_of_spreadsheet_errors_is_no_blank_row(tmp_path):
    pd.DataFrame({"a": [1, "#N/A", 3], "b": [2, "#DIV/0!", 5]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(Error, match=r"line 3.*#DIV/0!"):
        load(tmp_path / "a.xlsx").column("b")
