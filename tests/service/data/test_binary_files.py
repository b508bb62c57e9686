"""Workbooks, Parquet and Arrow, and the limits on what a small file may unpack to."""

import gzip
import io
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from service.errors import Refusal, TableError, TooLarge
from service.limits import Limits


def workbook(**sheets):
    """Each sheet is a list of rows, or a map from row number to row."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(at, 0, row)
    return content.getvalue()


def written(frame, form, compression="zstd"):
    content = io.BytesIO()
    getattr(frame, f"write_{form}")(content, compression=compression)
    return content.getvalue()


COLUMNAR = ["parquet", "ipc", "ipc_stream"]


def test_a_workbook_keeps_precision_and_text(train):
    rows = [
        ["Report"],
        [],
        ["tiny", None, "code", "when", "hour", "flag", "y"],
        [1.23456789012345e-12, None, "007", date(1970, 1, 2), time(18), True, 1],
        ["NA", None, "None", datetime(1970, 1, 3, 12), time(6), False, 2],
        [],
        [3e-12, None, "007", date(1970, 1, 5), time(18), True, "4"],
        [1e-12, None, "None", date(1970, 1, 6), time(6), True, 5],
    ]
    trained = train(workbook(Empty=[], Notes=[["about the data"]], Data=rows), categorical=["code"])
    assert trained.inputs.feature_names == ["tiny", "code=None", "when", "hour", "flag=true"]
    assert trained.X[0].tolist() == [1.23456789012345e-12, 0, 1, 0.75, 1]
    assert trained.X[1, 1:].tolist() == [1, 2.5, 0.25, 0]
    assert trained.y.tolist() == [1, 2, 4, 5]


def test_a_workbooks_numbers_are_not_read_as_its_text_is(train):
    trained = train(workbook(Data=[["number", "text", "y"], [1.234, "1.234", "1,5"], [2.345, "2.345", "2,5"]]))
    assert trained.X.tolist() == [[1.234, 1234], [2.345, 2345]]


def test_several_sheets_need_a_choice(train):
    content = workbook(Old=[["a", "y"], [1, 2], [2, 3]], New=[["a", "y"], [5, 6], ["x", 7], [7, 7]])
    with pytest.raises(TableError, match="set `sheet` to one of 'Old', 'New'"):
        train(content)
    assert train(content, sheet="old").y.tolist() == [2, 3]
    with pytest.raises(TableError, match="row 3, column 'a': 'x'"):
        train(content, sheet="New")


@pytest.mark.parametrize("form", COLUMNAR)
@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_columnar_types(train, form, compression):
    frame = pl.DataFrame(
        {
            "__index_level_0__": [4, 9, 2],
            "small": pl.Series([1, None, 3], dtype=pl.Int8),
            "kind": pl.Series(["b", "a", "b"], dtype=pl.Categorical),
            "flag": [True, False, False],
            "day": [date(1970, 1, 2), date(1970, 1, 4), None],
            "moment": [datetime(1970, 1, 1, 6)] * 3,
            "nested": [[1], [2], [3]],
            "y": [1.0, 2.0, 4.0],
        }
    )
    content = written(frame, form, compression)
    trained = train(content, exclude=["nested"])
    assert trained.X.tolist() == [[1, 1, 1, 1, 0.25], [2, 0, 0, 3, 0.25], [3, 1, 0, 2, 0.25]]
    assert [column["kind"] for column in trained.inputs.columns[3:5]] == ["date", "date"]
    with pytest.raises(TableError, match=r"'nested'.*`exclude`"):
        train(content)


@pytest.mark.parametrize("form", [*COLUMNAR, "xlsx"])
def test_a_file_cut_short_is_refused(train, form):
    frame = pl.DataFrame({"a": np.arange(50.0), "b": ["u", "v"] * 25, "y": np.arange(50.0)})
    content = workbook(Data=[frame.columns, *frame.rows()]) if form == "xlsx" else written(frame, form)
    for end in range(20, len(content) - 20, len(content) // 12):
        with pytest.raises(TableError):
            train(content[:end])


def test_a_parquet_file_with_a_damaged_footer_is_read_or_refused(train):
    frame = pl.DataFrame({"a": ["u", "v", None] * 2, "list": [[1]] * 6, "y": np.arange(6.0)})
    frame.write_parquet(file := io.BytesIO(), use_pyarrow=True)
    content, outcomes = file.getvalue(), set()
    for at in range(len(content) - 8 - int.from_bytes(content[-8:-4], "little"), content.index(b"ARROW:schema")):
        try:
            train(content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :], exclude=["list"])
            outcomes.add("read")
        except Refusal:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


LONG_TEXT = pl.DataFrame({"a": [letter * 600_000 for letter in "uv"], "y": [1.0, 2.0]})
MANY_ROWS = pl.DataFrame({"a": np.zeros(100_000), "y": np.zeros(100_000)})


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(gzip.compress(b"a,y\n") + gzip.compress(b"1,2\n" * 300_000), id="gzip"),
        *(pytest.param(written(LONG_TEXT, form), id=f"{form} text") for form in COLUMNAR),
        *(pytest.param(written(MANY_ROWS, form), id=f"{form} rows") for form in COLUMNAR),
        pytest.param(written(pl.DataFrame({"a": ["u" * 9000] * 200, "y": 1}), "parquet"), id="parquet dictionary"),
        pytest.param(workbook(Data=[["a", "y"], *[["u" * 30_000, 1]] * 50]), id="xlsx shared string"),
        pytest.param(workbook(Data=[[f"{at}" + "u" * 30_000] for at in range(50)]), id="xlsx text"),
    ],
)
def test_a_small_file_may_not_unpack_past_the_limit(train, content):
    assert len(content) < 20_000
    with pytest.raises(TooLarge, match="1,000,000 bytes"):
        train(content, limits=Limits(max_decompressed_bytes=1_000_000))


def test_a_far_cell_does_not_make_a_huge_grid(train):
    with pytest.raises(TooLarge, match="sheet"):
        train(workbook(Data={0: ["a", "y"], 1: [1, 2], 1_000_000: [None] * 16_000 + [1]}))


@pytest.mark.parametrize(
    ("limits", "says"),
    [
        (Limits(max_rows=5), "6 rows"),
        (Limits(max_columns=3), "encoded table has 4 columns"),
        (Limits(max_cells=17), "18 cells"),
    ],
)
def test_limits_on_shape(train, limits, says):
    frame = pl.DataFrame({"a": [1, 2, 3, 4, 5, 6], "g": list("uuvvww"), "y": [1, 2, 1, 2, 1, 2]})
    for data in (
        frame.write_csv(),
        written(frame, "parquet"),
        frame.to_dicts(),
        workbook(Data=[frame.columns, *frame.rows()]),
    ):
        with pytest.raises(TooLarge, match=None if data[:2] == b"PK" else says):
            train(data, limits=limits)
