"""What `/columns` says of a file."""

from tests.service.samples import answer


def preview(client, text, **options):
    found = answer(client.post("/columns", files={"file": text.encode()}, data=options))
    return found | {"columns": {column.pop("name"): column for column in found["columns"]}}


def test_cells_and_ranges_are_as_a_fit_reads_them(client):
    rows = [f"{'ab'[day % 2]};1.00{day % 10},5;{day}/02/2020;{day}%;" for day in range(11, 18)]
    found = preview(client, "\n".join(["arm;dose;day;share;none", "a;NA;;;", *rows]))
    assert (found["decimal"], found["date_order"], found["sheet"]) == (",", "dmy", None)
    facts = ("kind", "n_missing", "min", "max", "unit", "n_levels")
    assert [(name, *map(column.get, facts)) for name, column in found["columns"].items()] == [
        ("arm", "category", 0, None, None, None, 2),
        ("dose", "number", 1, 1001.5, 1007.5, None, None),
        ("day", "date", 1, "2020-02-11", "2020-02-17", None, None),
        ("share", "number", 1, 0.11, 0.17, "%", None),
        ("none", "empty", 8, None, None, None, None),
    ]
    assert found["columns"]["arm"]["first"] == list("ababa")
    assert found["columns"]["dose"]["first"] == [None, 1001.5, 1002.5, 1003.5, 1004.5]
    assert found["columns"]["day"]["first"][:2] == [None, "2020-02-11"]


def test_codes_for_missing_are_pointed_out_until_they_are_listed(client):
    text = "x,y\n" + "".join(f"{-200 if row % 9 == 0 else row},{'oops' if row == 1 else row}\n" for row in range(40))
    before, after = preview(client, text), preview(client, text, na_values=["-200", "-999"])
    assert [(warning["code"], warning["level"]) for warning in before["warnings"]] == [("suspected_sentinel", "doubt")]
    assert (before["columns"]["y"]["kind"], before["columns"]["y"]["first"][1]) == ("unreadable", "oops")
    assert (after["columns"]["x"]["min"], after["columns"]["x"]["n_missing"]) == (1, 5)
    [warning] = after["warnings"]
    assert "'-999'" in warning["message"]


def test_only_so_many_columns_of_a_sparse_file_show_their_cells(client):
    columns = list(preview(client, "1 1:2.5 10001:1\n0 2:1\n")["columns"].values())
    assert [(column["first"], column["max"]) for column in (columns[0], columns[-1])] == [([2.5, 0], 2.5), (None, 1)]
