from cvxlite.grammar import tables


def test_the_parsers_tables_are_those_of_the_grammar():
    shipped = (tables.FOLDER / "tables.json").read_text(encoding="utf-8")
    assert shipped == tables.compiled(), "run python -m cvxlite.grammar.tables"
