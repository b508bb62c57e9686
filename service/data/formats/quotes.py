"""Cells that span lines. Two stray quotes, such as inch marks, make one such cell of all the rows between them."""

import re
from collections.abc import Iterator

import numpy as np

from service.data.formats.layout import GAP, GAPS, SPACE, Layout
from service.data.spelling import MISSING_QUANTITY, is_number
from service.data.table import Table
from service.errors import TableError
from solver.arrays import Indices

_RUNS = {SPACE: "[ \t]+", GAP: GAPS.pattern}


def line_breaks(table: Table) -> Indices:
    """How many there are within the cells of each row."""
    counts = np.zeros(table.n_rows, np.int64)
    for cells in table.texts.values():
        counts += cells.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
    return counts


def refuse_swallowed_rows(table: Table, layout: Layout) -> None:
    """Refuse a cell whose lines would all be rows of the table, were it not for its quotes."""
    separator = "\t" if layout.delimiter == GAP else layout.delimiter
    for slot, cells in table.texts.items():
        enough = cells.str.count_matches(separator, literal=True) >= layout.width - 1
        for row in (enough & cells.str.contains("\n", literal=True)).arg_true():
            lines = _lines(cells[row], slot, layout)
            if all(len(line) == layout.width and _is_like(line, table, row) for line in lines):
                raise stray_quote(table.line(row), table.line(row) + cells[row].count("\n"))


def stray_quote(first: int, last: int) -> TableError:
    """The refusal of a quote that closes rows later."""
    return TableError(
        f"line {first} opens a quote that closes only on line {last}, which makes one cell of the rows between; "
        "remove the stray quotes, or quote their cells whole and double them"
    )


def _lines(cell: str, slot: int, layout: Layout) -> Iterator[list[str]]:
    """The cell's lines as records. Empty cells stand for those before its start, and after its end."""
    lines = cell.replace('"', "").replace("\r", "").split("\n")
    separator = _RUNS.get(layout.delimiter, re.escape(layout.delimiter))
    for at, line in enumerate(lines):
        before, after = slot * (at == 0), (layout.width - 1 - slot) * (at == len(lines) - 1)
        if line or at in (0, len(lines) - 1):
            yield [""] * before + re.split(separator, line) + [""] * after


def _is_like(record: list[str], table: Table, row: int) -> bool:
    """Whether a record has no word where a row of the table has a number."""
    words = (
        at for at, cell in enumerate(record) if not is_number(cell) and cell.strip().lower() not in MISSING_QUANTITY
    )
    return not any(is_number(table.texts[at][row] or "") if at in table.texts else True for at in words)
