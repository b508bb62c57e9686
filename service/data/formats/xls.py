"""Reading Excel's older format, xls. xlrd holds only the cells that are there, so sheets can be sized first."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import xlrd

from service.data.formats.sheets import Grid, as_times
from service.data.formats.workbook_size import grid_bytes
from service.errors import Refusal, TableError
from service.limits import Allowance

_BYTES_PER_BYTE = 4  # beside those that reading any file takes: each cell is a Python object


class Xls:
    """A `Book`."""

    def __init__(self, content: bytes, allowance: Allowance) -> None:
        allowance.check_bytes(len(content) * _BYTES_PER_BYTE)
        self._allowance, self._size = allowance, 0
        with _undamaged():
            self._book = xlrd.open_workbook(
                file_contents=content, logfile=io.StringIO(), on_demand=True, ragged_rows=True, formatting_info=True
            )
        self.names: list[str] = self._book.sheet_names()

    def shows_cells(self, name: str) -> bool:
        with _undamaged():
            sheet = self._book.sheet_by_name(name)
            shown = not sheet.visibility and any(any(_kinds(sheet, row)) for row in range(sheet.nrows))
            if not shown:
                self._book.unload_sheet(name)
        return shown

    def grid(self, name: str) -> Grid:
        with _undamaged():
            sheet = self._book.sheet_by_name(name)
            self._size += grid_bytes(sheet.nrows, sheet.ncols, self._allowance)
            self._allowance.check_bytes(self._size)
            numbers = np.full((sheet.nrows, sheet.ncols), np.nan, order="F")
            words, serials = np.full(numbers.shape, None, order="F"), numbers.copy()
            for row in range(sheet.nrows):
                for slot, (kind, value) in enumerate(zip(_kinds(sheet, row), sheet.row_values(row), strict=True)):
                    if kind == xlrd.XL_CELL_NUMBER:
                        numbers[row, slot] = value
                    elif kind:
                        words[row, slot] = self._word(kind, value)
                        serials[row, slot] = value if kind == xlrd.XL_CELL_DATE else np.nan
            cells = words.ravel(order="F").tolist()
            self._size += sum(map(len, filter(None, cells)))
            self._allowance.check_bytes(self._size)
        merged = [(slice(top, bottom), slice(left, right)) for top, bottom, left, right in sheet.merged_cells]
        return Grid(numbers, as_times(pl.Series(cells, dtype=pl.String), serials), merged)

    glance = grid

    def _word(self, kind: int, value: Any) -> str:
        if kind != xlrd.XL_CELL_DATE:
            return str(bool(value)).lower() if kind == xlrd.XL_CELL_BOOLEAN else str(value)
        return str(xlrd.xldate_as_datetime(value, self._book.datemode))


def _kinds(sheet: Any, row: int) -> list[int]:
    """Of a row's cells; 0 for those that hold nothing, or an error."""
    return [kind * (kind not in (xlrd.XL_CELL_BLANK, xlrd.XL_CELL_ERROR)) for kind in sheet.row_types(row)]


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except Refusal, MemoryError:
        raise
    except Exception:  # xlrd meets damage with any exception, assertions included
        raise TableError("file is a damaged or password-protected workbook, or another Office document") from None
