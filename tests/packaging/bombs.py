"""Small files that unpack to gigabytes, made without ever holding what they unpack to."""

import gzip
import io
import zipfile
from collections.abc import Iterable

import polars as pl
import xlsxwriter

_SHEET = "xl/worksheets/sheet1.xml"
_XMLNS = b'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def gzipped() -> bytes:
    """2 GB of CSV."""
    return gzip.compress(b"a,y\n") + gzip.compress(b"1,2\n" * 2_500_000) * 200


def long_parquet() -> bytes:
    """40 million rows of five constants: 1.6 GB as numbers."""
    block = pl.DataFrame(dict.fromkeys("abcdy", pl.repeat(1.0, 1_000_000, eager=True)))
    pl.concat([block] * 40, rechunk=False).write_parquet(file := io.BytesIO())
    return file.getvalue()


def wordy_parquet() -> bytes:
    """One long word in each of few rows: 2 GB as text."""
    words = pl.repeat("w" * 100_000, 20_000, dtype=pl.Categorical, eager=True)
    pl.DataFrame({"a": words, "y": range(20_000)}).write_parquet(file := io.BytesIO(), statistics=False)
    return file.getvalue()


def long_workbook() -> bytes:
    """A sheet of 200 MB of XML."""
    return _workbook([b"<row>" + b"<c><v>1</v></c>" * 13_000 + b"</row>"] * 1000)


def vast_workbook() -> bytes:
    """Two cells in opposite corners of a sheet, which span 17 billion."""
    return _workbook([b'<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'])


def _workbook(rows: Iterable[bytes]) -> bytes:
    with xlsxwriter.Workbook(blank := io.BytesIO()) as book:
        book.add_worksheet()
    file = io.BytesIO()
    with zipfile.ZipFile(blank) as parts, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
        for name in sorted(set(parts.namelist()) - {_SHEET}):
            packed.writestr(name, parts.read(name))
        with packed.open(_SHEET, "w") as sheet:
            sheet.writelines([b"<worksheet %s><sheetData>" % _XMLNS, *rows, b"</sheetData></worksheet>"])
    return file.getvalue()
