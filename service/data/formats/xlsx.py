"""Reading xlsx with calamine, which neither tells of merged cells nor knows Excel's newer errors."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from service.data.formats.packing import ZIP_DAMAGE
from service.data.formats.sheets import Grid, as_times
from service.data.formats.workbook_size import check_size, column_number
from service.errors import TableError
from service.limits import Allowance

# How calamine writes a number cell, rounded to nine decimals. Text such as 007 or 1.50 does not match.
_WRITTEN_NUMBER = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]*[1-9])?$"
_EARLY = r"^(?:1899|190[0-6])-..-.. "  # a date that may be a length of time
_DAMAGE = (fastexcel.FastExcelError, pl.exceptions.PanicException, ElementTree.ParseError, LookupError, *ZIP_DAMAGE)
_MERGED = re.compile(rb"""mergeCell\s+ref\s*=\s*["']([A-Za-z]{1,3})([0-9]{1,7}):([A-Za-z]{1,3})([0-9]{1,7})""")
_ERROR = re.compile(rb"""(\bt\s*=\s*["']e["'][^<>]*+>(?:<(?:\w+:)?f\b[^<]*+(?:</(?:\w+:)?f>)?)?\s*<(?:\w+:)?v>)[^<]*""")


class Xlsx:
    """A `Book`. A sheet is read as text for its words, and again as numbers for their full precision."""

    def __init__(self, content: bytes, decimal_comma: bool, allowance: Allowance) -> None:
        self._merging = check_size(content, allowance)
        self._content, self._decimal_comma = content, decimal_comma
        self._texts: dict[str, fastexcel.ExcelSheet] = {}
        with _undamaged():
            self._book = fastexcel.read_excel(content)
        self.names = self._book.sheet_names

    def shows_cells(self, name: str) -> bool:
        sheet = self._text(name)
        return sheet.visible == "visible" and sheet.width > 0

    def glance(self, name: str) -> Grid:
        sheet = self._text(name)
        return Grid(np.full((sheet.height, sheet.width), np.nan), _stacked(sheet), ())

    def grid(self, name: str) -> Grid:
        sheet = self._text(name)
        if not sheet.width:
            return Grid(np.empty((0, 0)), pl.Series(dtype=pl.String), ())
        with _undamaged():
            cells = _stacked(sheet)
            numbers = pl.DataFrame(self._load(name, "float")).to_numpy(order="fortran", writable=True)
            is_number = cells.str.contains(_WRITTEN_NUMBER).fill_null(False)
            if self._decimal_comma or cells.str.contains("[0-9],[0-9]").any():
                # Then it matters whether 1.234 was a number or text, and only a number can be read as true or false.
                is_number &= _stacked(self._load(name, "boolean")).is_not_null()
            serials = None
            if cells.str.contains(_EARLY).any():
                spans = _stacked(self._load(name, "duration")).dt.total_milliseconds()
                serials = (spans / 86_400_000).to_numpy().reshape(numbers.shape, order="F")
            merged = list(self._merged(name, sheet.available_columns()[0].absolute_index)) if self._merging else []
        numbers[~is_number.to_numpy().reshape(numbers.shape, order="F")] = np.nan
        return Grid(numbers, as_times(cells.set(is_number, None), serials), merged)

    def _text(self, name: str) -> fastexcel.ExcelSheet:
        if name not in self._texts:
            with _undamaged():
                try:
                    self._texts[name] = self._load(name, "string")
                except fastexcel.FastExcelError:
                    self._book = fastexcel.read_excel(_with_plain_errors(self._content))
                    self._texts[name] = self._load(name, "string")
        return self._texts[name]

    def _load(self, name: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
        return self._book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

    def _merged(self, name: str, first_column: int) -> Iterator[tuple[slice, slice]]:
        with zipfile.ZipFile(io.BytesIO(self._content)) as archive:
            sheet = archive.read(_member(archive, name))
        for left, top, right, bottom in _MERGED.findall(sheet, max(0, sheet.rfind(b"sheetData"))):
            if int(top) > 0 and (start := column_number(left) - 1 - first_column) >= 0:
                yield slice(int(top) - 1, int(bottom)), slice(start, max(start, column_number(right) - first_column))


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise TableError("file is a damaged workbook") from None


def _stacked(sheet: fastexcel.ExcelSheet) -> pl.Series:
    return pl.concat(pl.DataFrame(sheet).get_columns(), rechunk=True)


def _member(archive: zipfile.ZipFile, name: str) -> str:
    """The file of the archive that holds a sheet."""
    paths = {path.lower(): path for path in archive.namelist()}
    sheets = ElementTree.fromstring(archive.read(paths["xl/workbook.xml"])).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read(paths["xl/_rels/workbook.xml.rels"]))
    ids = {sheet.get("name"): value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    target = {link.get("Id"): link.get("Target", "") for link in links}[ids[name]]
    return paths[posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower()]


def _with_plain_errors(content: bytes) -> bytes:
    """The workbook with #N/A in place of each error, such as #SPILL!."""
    mended = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(mended, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, _ERROR.sub(rb"\1#N/A", archive.read(name)))
    return mended.getvalue()
