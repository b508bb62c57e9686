"""Totals, notes, comments and stray quotes are left out or named, and honest rows are not."""

import re

import numpy as np
import pytest

from service.errors import TableError
from tests.service.data.test_binary_files import workbook

SHOPS = ["A,1,20", "B,2,18", "C,3,17", "D,4,13", "E,5,12", "F,6,10"]


def table(*rows, header="shop,staff,y"):
    return "\n".join([header, *rows]) + "\n"


def named_rows(train, data, **options):
    with pytest.raises(TableError, match="total") as refusal:
        train(data, **options)
    return list(map(int, re.search(r"add \[(.*?)\] to `skip_rows`", str(refusal.value))[1].split(",")))


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ([*SHOPS, "Total,21,90", "Source: own survey,,"], [8]),
        ([*SHOPS, ",21,90", "", "Source: own survey,,"], [8]),
        ([*SHOPS, "Total,,90", "Average,3.5,15", "Max,6,20", "Median,3.5,15"], [8, 9, 10, 11]),
        ([*SHOPS, "Mean,3.5,15"], [8]),
        (["All shops,21,90", *SHOPS], [2]),
        (["World,21,90", *SHOPS], [2]),
        ([*SHOPS[:3], "North total,6,55", *SHOPS[3:], "South total,15,35", "Grand Total,21,90"], [5, 9, 10]),
        ([*SHOPS[:3], "North,6,55", *SHOPS[3:], "South,15,35", "Country,21,90"], [5, 9, 10]),
        ([*SHOPS[:3], ",,55", *SHOPS[3:], ",,35"], [5, 9]),
        (["Subtotal,3,38", *SHOPS[:2], "Subtotal,18,52", *SHOPS[2:]], [2, 5]),
        ([*SHOPS[:5], "Subtotal,15,80", SHOPS[5], "Subtotal,6,10", "Total,21,90"], [7, 9, 10]),
    ],
)
def test_every_total_is_named_and_skip_rows_settles_it(train, rows, totals):
    sheet = [[float(cell) if cell[:1].isdigit() else cell or None for cell in row.split(",")] for row in rows]
    for data in (table(*rows), workbook(Data=[["shop", "staff", "y"], *sheet])):
        assert named_rows(train, data) == totals
        trained = train(data, skip_rows=totals)
        assert trained.y.tolist() == [20, 18, 17, 13, 12, 10]
        assert "doubt" not in [notice.level for notice in trained.warnings if notice.code != "row_counter"]


@pytest.mark.parametrize("label", ["Total", ""])
@pytest.mark.parametrize("group", [50, 1500, 6000])
def test_totals_in_a_long_table_of_money(train, label, group):
    values, rows, totals = np.random.default_rng(0).uniform(1, 90, (6000, 2)).round(2), [], []
    for part in values.reshape(-1, group, 2):
        rows += [f'shop,{a},"${y:,.2f}"' for a, y in part] + ['{},{:.2f},"${:,.2f}"'.format(label, *part.sum(axis=0))]
        totals.append(len(rows) + 1)
    assert named_rows(train, table(*rows, "Figures are provisional,,")) == totals


@pytest.mark.parametrize(
    "text",
    [
        table(*(f"{2**k},{3 * 2**k + 0.3 * (-1) ** k}" for k in range(10, -1, -1)), header="dose,y"),
        table(*(f"{2**k},{3 * 2**k}" for k in range(14)), header="dose,y"),
        table("Good,1,20", "Poor,2,10", "Good,6,19", "Poor,9,11", "Average,4,15"),
        table("Total,2020,5", "Shell,2020,7", "Total,2020,6", "Shell,2020,9", "Total,2020,4"),
    ],
)
def test_honest_rows_are_not_totals(train, text):
    assert len(train(text).y) == text.count("\n") - 1


def test_random_tables_are_seldom_taken_to_have_totals(train):
    random, refused = np.random.default_rng(1), 0
    for trial in range(300):
        shape = random.integers(5, 60), random.integers(2, 6)
        values = [random.poisson(1, shape), random.poisson(9, shape), random.lognormal(0, 2, shape).round(1)][trial % 3]
        try:
            train(table(*(",".join(map(str, row)) for row in values), header=",".join("yabcd"[: shape[1]])))
        except TableError as error:
            refused += "totals" in str(error)
    assert refused <= 1


def test_skip_rows_ends_refusals_but_a_total_that_is_left_is_a_doubt(train):
    text = table(*SHOPS, "Total,21,90", "Source: own survey")
    with pytest.raises(TableError, match=r"line 9.*add 9 to `skip_rows`"):
        train(text)
    assert [notice.level for notice in train(text, skip_rows=[9]).warnings if "[8]" in notice.message] == ["doubt"]
    trained = train(table(*SHOPS, "Total,21,90"), skip_rows=[])
    assert (len(trained.y), [notice.code for notice in trained.warnings]) == (7, ["identifier"])
    with pytest.raises(TableError, match="no line 10; the last is 9"):
        train(text, skip_rows=[10])
    with pytest.raises(TableError, match="`skip_rows` does not apply to JSON"):
        train([{"a": 1, "y": 2}], skip_rows=[1])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,y\ncm,kg\n1,2\n2,3\n4,5\n", 2),
        ("a,y\nCode:,5\n2020-01-01,2\n2020-01-02,3\n2020-01-04,5\n", 2),
        ("a,y\n1,2\n2,3\n4,5\nestimated,8\n", 5),
        ('a,b,y\n1,"two\nlines",2\n2,u,3\n4,u,5\nestimated,u,8\n', 6),
    ],
)
def test_a_row_of_units_codes_or_notes_is_named(train, text, line):
    with pytest.raises(TableError, match=f"line {line},.*add {line} to `skip_rows`"):
        train(text)
    assert train(text, skip_rows=[line]).y.tolist() == [2, 3, 5]


def test_a_repeated_header_is_no_row_even_among_words(train):
    trained = train("g,y\nu,yes\nv,no\n\ufeffg,y\nu,no\nv,yes\n")
    assert (trained.classes, trained.inputs.feature_names) == (["no", "yes"], ["g=v"])
    assert "line 4" in next(notice.message for notice in trained.warnings if notice.code == "repeated_header")


@pytest.mark.parametrize(
    "text",
    [
        "# a note, with y in it\n" * 500 + "a,b,y\n1,3,2\n2,1,4\n",
        "# y is price\na b y\n1 3 2\n2 1 4\n",
        "% it's a 5\" pipe\n\n// more\n" * 30 + "a;b;y\n1;3;2\n# in between\n2;1;4\n# the end\n",
        "# a b y\n1 3 2\n2 1 4\n",
        "# made by a script\n# a,b,y\n# ------\n1,3,2\n2,1,4\n",
        "#     a     b     y\n    1.0   3.0   2.0\n    2.0   1.0   4.0\n",
        "a\tb y\n1   3\t2\n2 \t 1   4\n",
        "a,b,y\n2,1,3,2\n5,2,1,4\n11,,,7\n",
        '"a","b","y"\n"9",1,3,2\n"4",2,1,4\n',
    ],
)
def test_comments_and_layouts(train, text):
    trained = train(text)
    assert trained.inputs.feature_names == ["a", "b"]
    assert trained.X[:2].tolist() == [[1, 3], [2, 1]]


@pytest.mark.parametrize("name", ["#", "# of rooms", "% fat", "#rooms"])
def test_a_name_may_begin_like_a_comment(train, name):
    assert train(f"{name},y\n1,2\n2,4\n").inputs.feature_names == [name]


def test_a_cell_may_begin_like_a_comment(train):
    assert len(train("#f00,1,2\n#0f0,2,4\n#f00,3,5\nred,4,9\n", header=False, target="x2").y) == 4


@pytest.mark.parametrize("delimiter", [",", "\t", ";", " "])
@pytest.mark.parametrize("notes", [['"big', "ok", '12"'], ['"', '"', "ok"]])
@pytest.mark.parametrize("slot", range(3))
def test_stray_quotes_swallow_no_rows(train, encode, delimiter, notes, slot):
    rows = [["a", "y"], ["1", "2"], ["2", "4"], ["3", "5"], ["4", "9"], ["5", "8"]]
    cells = ["note", "ok", *notes, "ok"]
    text = "".join(
        delimiter.join([*row[:slot], cell, *row[slot:]]) + "\n" for row, cell in zip(rows, cells, strict=True)
    )
    with pytest.raises(TableError, match=r"line 3 .*quote"):
        train(text, exclude=["note"])
    with pytest.raises(TableError, match=r"line 3 .*quote"):
        encode(train("a,y\n1,2\n2,5\n"), text)


def test_a_cell_may_span_lines(train):
    text = 'y,a,note\n1,5,"12 High St\nAyr, Scotland, UK"\n2,6,"one\n\nand two"\n4,7,\n'
    assert train(text, exclude=["note"]).y.tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    "data",
    [
        "a,b\n1,2\n,\n\n3,4\n,\n\n",
        'a, b\r\n1, "2"\r\n,\r\n3, "4"\r\n',
        "a\tb\n1\t2\n\t\n3\t4\n",
        workbook(Data=[["a", "b"], [1, 2], [], [3, 4]]),
    ],
)
def test_an_empty_row_keeps_its_place_when_predicting(train, encode, data):
    features, warnings = encode(train("a,b,y\n1,2,1\n,,\n3,6,2\n"), data)
    assert features.tolist() == [[1, 2], [2, 4], [3, 4]]
    assert re.search("(line|row) 3", warnings["empty_rows"])
