"""Reading a sheet of an xlsx workbook."""

from collections.abc import Callable
from dataclasses import replace

import fastexcel
import numpy as np
import polars as pl

from service.data.formats.header import HEAD_ROWS, find_header, row_with_names
from service.data.formats.naming import blank_rows, with_names, without_rows
from service.data.formats.workbook_size import check_size
from service.data.table import Hints, Names, Table
from service.errors import TableError, listed, quoted
from service.limits import Allowance
from service.options import ReadOptions

# How calamine writes a number cell, rounded to nine decimals. Text such as 007 or 1.50 does not match.
_WRITTEN_NUMBER = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]*[1-9])?$"
# What it adds to a cell that holds only a time or only a date.
_FILLER = r"^1899-12-3[01] | 00:00:00$"


def read(content: bytes, options: ReadOptions, hints: Hints, allowance: Allowance) -> Table:
    """The sheet is read as text for its words, and again as numbers for their full precision."""
    check_size(content, allowance)
    try:
        book = fastexcel.read_excel(content)
        sheet, text = _choose_sheet(book, options.sheet, hints)
        header = find_header(_head(text), options.header, hints)
        top = header.first_data_row
        comma = "," in (options.decimal, hints.decimal)
        table = _cells(text[top:], lambda dtype: pl.DataFrame(_load(book, sheet, dtype))[top:], comma)
    except fastexcel.FastExcelError, pl.exceptions.PanicException:
        raise TableError("file is a damaged workbook") from None
    table = replace(table, lines=range(top + 1, len(text) + 1), warnings=header.warnings)
    return with_names(without_rows(table, blank_rows(table)), header.names)


def _load(book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(book: fastexcel.ExcelReader, name: str | None, hints: Hints) -> tuple[str, pl.DataFrame]:
    """The named sheet; or the only visible one with cells, or the only one of those that has the known columns."""
    if name is not None:
        found = name if name in book.sheet_names else Names(book.sheet_names).find(name)
        if found is None:
            raise TableError(f"sheet: there is no sheet {quoted(name)}; there are {listed(book.sheet_names)}")
        return found, pl.DataFrame(_load(book, found, "string"))
    sheets = (_load(book, at, "string") for at in book.sheet_names)
    filled = {sheet.name: pl.DataFrame(sheet) for sheet in sheets if sheet.visible == "visible" and sheet.width}
    if not filled:
        raise TableError("file is a workbook whose visible sheets are empty")
    fitting = [at for at, text in filled.items() if row_with_names(_head(text), hints) is not None] or list(filled)
    if len(fitting) > 1:
        raise TableError(f"the workbook has several sheets of data; set `sheet` to one of {listed(fitting)}")
    return fitting[0], filled[fitting[0]]


def _head(text: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip().removesuffix(" 00:00:00") for cell in row] for row in text.head(HEAD_ROWS).rows()]


def _cells(text: pl.DataFrame, load: Callable[[fastexcel.DType], pl.DataFrame], decimal_comma: bool) -> Table:
    n_rows, width = text.shape
    cells = pl.concat(text.get_columns(), rechunk=True)
    numbers = load("float").to_numpy(order="fortran", writable=True)
    is_number = cells.str.contains(_WRITTEN_NUMBER).fill_null(False)
    if decimal_comma or cells.str.contains("[0-9],[0-9]").any():
        # Then it matters whether 1.234 was a number or text, and only a number can be read as true or false.
        is_number &= pl.concat(load("boolean").get_columns()).is_not_null()
    numbers[~is_number.to_numpy().reshape(width, n_rows).T] = np.nan
    words = cells.set(is_number, None).str.replace(_FILLER, "")
    wordy = np.flatnonzero(words.is_not_null().to_numpy().reshape(width, n_rows).any(axis=1)).tolist()
    return Table(numbers, texts={slot: words.slice(slot * n_rows, n_rows) for slot in wordy})
