"""Reading a sheet of an Excel workbook: which sheet, its header, and its merged cells."""

from dataclasses import replace
from itertools import batched
from math import isnan

import numpy as np
import polars as pl

from service.data.formats.header import HEAD_ROWS, Head, find_header, row_with_names
from service.data.formats.naming import with_names
from service.data.formats.sheets import Book, Grid
from service.data.formats.skipping import blank_rows, check_skips, without_blank_rows, without_repeated_header
from service.data.formats.xls import Xls
from service.data.formats.xlsx import Xlsx
from service.data.spelling import label
from service.data.table import Hints, Names, Table
from service.errors import TableError, listed, quoted
from service.limits import Allowance
from service.options import ReadOptions

XLS = b"\xd0\xcf\x11\xe0"


def read(content: bytes, options: ReadOptions, hints: Hints, allowance: Allowance) -> Table:
    """Read xlsx or xls."""
    comma = "," in (options.decimal, hints.decimal)
    book = Xls(content, allowance) if content.startswith(XLS) else Xlsx(content, comma, allowance)
    sheet = _choose_sheet(book, options.sheet, hints)
    grid, skip_rows = book.grid(sheet), frozenset(options.skip_rows or ())
    n_rows = len(grid.numbers)
    check_skips(skip_rows, n_rows, "row")
    grid = _as_shown(grid, skip_rows)
    start, head = _head(grid)
    header = find_header(head, options.header, hints)
    top, width = start + header.first_data_row, grid.numbers.shape[1]
    words = {slot: grid.words.slice(slot * n_rows + top, n_rows - top) for slot in range(width)}
    texts = {slot: cells for slot, cells in words.items() if cells.null_count() < len(cells)}
    lines = range(top + 1, n_rows + 1)
    table = Table(grid.numbers[top:], texts=texts, lines=lines, sheet=sheet, warnings=header.warnings)
    table = without_blank_rows(table, blank_rows(table), hints.keeps_empty_rows, skip_rows)
    return with_names(without_repeated_header(table, header.names), header.names, hints)


def _choose_sheet(book: Book, name: str | None, hints: Hints) -> str:
    """The named sheet; or the only visible one with cells, or the only one of those that has the known columns."""
    if name is not None:
        found = name if name in book.names else Names(book.names).find(name)
        if found is None:
            raise TableError(f"sheet: there is no sheet {quoted(name)}; there are {listed(book.names)}")
        return found
    filled = list(filter(book.shows_cells, book.names))
    if not filled:
        raise TableError("file is a workbook whose visible sheets are empty")
    if len(filled) > 1:
        filled = [at for at in filled if row_with_names(_head(book.glance(at))[1], hints) is not None] or filled
    if len(filled) > 1:
        raise TableError(f"the workbook has several sheets of data; set `sheet` to one of {listed(filled)}")
    return filled[0]


def _as_shown(grid: Grid, skip_rows: frozenset[int]) -> Grid:
    """With a merged cell's value in each of its rows, a number in each of its columns too, and skipped rows empty."""
    if not grid.merged and not skip_rows:
        return grid
    origins = np.arange(grid.numbers.size).reshape(grid.numbers.shape, order="F")
    for rows, columns in grid.merged:
        if (area := origins[rows, columns]).size:
            area[:, : 1 if np.isnan(grid.numbers[rows.start, columns.start]) else None] = area[0, 0]
    origins[[row - 1 for row in skip_rows]] = grid.numbers.size  # the empty cell that is appended below
    numbers = np.append(grid.numbers.ravel(order="F"), np.nan)[origins]
    words = pl.concat([grid.words, grid.words.clear(1)]).gather(origins.ravel(order="F"))
    return replace(grid, numbers=np.asfortranarray(numbers), words=words)


def _head(grid: Grid) -> tuple[int, Head]:
    """The first row that has cells, and the rows from there."""
    (n_rows, width), words = grid.numbers.shape, grid.words
    filled = words.is_not_null().to_numpy().reshape(width, n_rows).any(axis=0) | ~np.isnan(grid.numbers).all(axis=1)
    start = int(filled.argmax()) if n_rows else 0
    rows = np.arange(start, min(start + HEAD_ROWS, n_rows))
    texts = words.gather(np.add.outer(rows, n_rows * np.arange(width)).ravel()).fill_null("").str.strip_chars()
    numbers = grid.numbers[rows].ravel().tolist()
    cells = [text if isnan(number) else label(number) for text, number in zip(texts.to_list(), numbers, strict=True)]
    return start, list(batched(cells, width or 1, strict=True))
