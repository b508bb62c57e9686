"""Merged cells, xls, zip and JSON files give the plain table; the formats that are not read are named."""

import io
import zipfile
from datetime import date, time

import pandas as pd
import pytest
import xlsxwriter
import xlwt

from service.errors import TableError, TooLarge
from service.limits import Limits
from tests.service.data.test_binary_files import workbook

FRAME = pd.DataFrame({"a": [1.5, 2, None, 4], "g": list("uvuv"), "y": [2, 4, 5, 9]})
CSV = FRAME.to_csv(index=False)


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def xls(rows, merged=()):
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    styles = {date: xlwt.easyxf(num_format_str="yyyy-mm-dd"), time: xlwt.easyxf(num_format_str="hh:mm")}
    for row, cells in rows.items() if isinstance(rows, dict) else enumerate(rows):
        for slot, cell in enumerate(cells):
            if cell is not None:
                sheet.write(row, slot, cell, styles.get(type(cell), xlwt.Style.default_style))
    for area in merged:
        sheet.write_merge(*area)
    book.save(content := io.BytesIO())
    return content.getvalue()


ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
FORMS = {
    "xls": xls([["Title"], [], *ROWS]),
    "zip": zipped(**{"data/table.csv": CSV, "README.txt": "About", "__MACOSX/data/._table.csv": "\0"}),
    "zipped workbook": zipped(table=workbook(Data=ROWS)),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "indented JSON": FRAME.to_json(orient="records", indent=2),
    "JSON with a row on each line": "[" + ",\n".join(FRAME.to_json(orient="records", lines=True).split()) + "]",
    **{f"JSON by {orient}": FRAME.to_json(orient=orient) for orient in ("records", "columns", "split")},
    "JSON with a schema": FRAME.to_json(orient="table", index=False),
    "JSON lists": '{"a": [1.5, 2, null, 4], "g": ["u", "v", "u", "v"], "y": [2, 4, 5, 9]}',
}


@pytest.mark.parametrize("form", FORMS)
def test_it_gives_the_plain_table(train, form):
    trained, plain = train(FORMS[form]), train(CSV)
    assert (trained.X.tolist(), trained.y.tolist()) == (plain.X.tolist(), plain.y.tolist())


@pytest.mark.parametrize("make", [xls, lambda rows: workbook(Data=rows)])
def test_a_sheets_dates_and_times(train, make):
    rows = [["day", "at", "flag", "y"], [date(1970, 1, 3), time(18), True, 1], [date(1970, 1, 5), time(0), False, 3]]
    assert train(make(rows + rows[1:])).X.tolist() == [[2, 0.75, 1], [4, 0, 0]] * 2


def test_elapsed_hours_in_a_sheet(train):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["spent", "y"])
        sheet.write_column(1, 0, [0.25, 1.5, 100.75], book.add_format({"num_format": "[h]:mm"}))
        sheet.write_column(1, 1, [1, 5, 2])
    assert train(content.getvalue()).X[:, 0].tolist() == [0.25, 1.5, 100.75]


def test_a_merged_cell_holds_its_value_in_every_row(train):
    rows = {0: [None, "dose", "site", "y"], **{row: [None, None, None, row * row] for row in range(1, 5)}}
    merged = [(1, 3, 1, 1, 10), (4, 4, 1, 1, 20), (1, 2, 2, 2, "Ayr"), (3, 4, 2, 2, "Cork")]
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet()
        for row, cells in rows.items():
            sheet.write_row(row, 0, cells)
        for top, bottom, slot, _, value in merged:
            sheet.merge_range(top, slot, bottom, slot, value) if top < bottom else sheet.write(top, slot, value)
    for data in (content.getvalue(), xls(rows, merged)):
        assert train(data).X.tolist() == [[10, 0], [10, 0], [10, 1], [20, 1]]


def test_a_newer_error_in_a_cell_is_missing(train):
    with zipfile.ZipFile(io.BytesIO(workbook(Data=[["a", "y"], [1, 2], ["=A1", 4], [3, 9]]))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    files[sheet] = files[sheet].replace(b'"A3"><f>A1</f><v>0', b'"A3" t="e" vm="1"><f>A1</f><v>#SPILL!')
    assert train(zipped(**files)).X[:, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (zipped(one=CSV, two=CSV), "'one', 'two'; upload one table"),
        (zipped(**{"content.xml": ""}), "OpenDocument"),
        (zipped(one=CSV)[:60], "damaged"),
        (xls(ROWS)[:1500], "damaged"),
        ('{"a": 1, "y": 2}\n{"a": NaN, "y": 3}\n', "line 2.*a missing value is null"),
        ('{"a": [1], "y": {"b": 2}}', "not one table"),
        ("% about\n@RELATION iris\n@attribute y numeric\n", "ARFF"),
        (b"$FL2@(#) SPSS DATA FILE", "SPSS"),
        (bytes(12) + b"\xc2\xea\x81\x60", "SAS"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "picture"),
        (
            "Dear reader, this is a letter about y.\nIt has sentences of\nvery different lengths and no table.\n",
            "prose",
        ),
    ],
    ids=range(11),
)
def test_what_is_not_a_table_is_named(train, content, says):
    with pytest.raises(TableError, match=says):
        train(content)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_is_named(train, version):
    FRAME.to_stata(content := io.BytesIO(), version=version)
    with pytest.raises(TableError, match="Stata"):
        train(content.getvalue())


@pytest.mark.parametrize(
    "content",
    [zipped(table="a,y\n" + "1,2\n" * 300_000), xls({0: ["a", "y"], 60_000: [None] * 250 + [1]})],
    ids=["zip", "xls"],
)
def test_a_small_file_may_not_unpack_past_the_limit(train, content):
    with pytest.raises(TooLarge, match="1,000,000 bytes"):
        train(content, limits=Limits(max_decompressed_bytes=1_000_000))
