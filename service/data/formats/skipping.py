"""The rows of a text file or a sheet that are not data: empty ones, a repeated header, and those in `skip_rows`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from service.data.formats.naming import filled
from service.data.table import Table
from service.errors import TableError
from solver.arrays import Indices, Mask
from solver.results import Notice


def check_skips(skip_rows: Collection[int] | None, n_lines: int, line_word: str) -> None:
    """Refuse a number past the end of the file."""
    if (last := max(skip_rows or [0])) > n_lines:
        raise TableError(f"skip_rows: there is no {line_word} {last}; the last is {n_lines}")


def emptied(text: bytes, skip_rows: Collection[int] | None, lines_before: int = 0) -> bytes:
    """Text with nothing left on the lines to skip, so that every other line keeps its number."""
    if not skip_rows:
        return text
    ends = np.concatenate([[-1], np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), [len(text)]])
    lines = np.unique([line - lines_before for line in skip_rows if 0 < line - lines_before < len(ends)]).astype(int)
    spans = zip([0, *ends[lines]], [*ends[lines - 1] + 1, len(text)], strict=True)
    return b"".join(memoryview(text)[start:stop] for start, stop in spans)


def blank_rows(table: Table) -> Indices:
    """The rows with nothing in them. Each column narrows the search, and the first usually ends it."""
    rows = np.arange(table.numbers.shape[0])
    for slot in range(table.numbers.shape[1]):
        rows = rows[~filled(replace(table, rows=rows) if slot else table, slot)]
        if not rows.size:
            break
    return rows


def without_blank_rows(table: Table, blank: Indices, placeholders: Mask | bool, skip_rows: Collection[int]) -> Table:
    """Leave out a file's blank rows, but for the `placeholders` among them that come before the end of the data.

    In a single column, every blank row is a missing value.
    """
    n_rows, width = table.numbers.shape
    inner = blank != np.arange(n_rows - len(blank), n_rows)
    if skip_rows:
        inner &= np.array([table.line(row) not in skip_rows for row in blank.tolist()], np.bool_)
    held, kept = inner & (placeholders | (width == 1)), np.ones(n_rows, np.bool_)
    kept[blank[~held]] = False
    if (skipped := blank[inner & ~held]).size:
        table = replace(table, n_empty=len(skipped)).warned(empty_rows(len(skipped), table.place(skipped[0])))
    if width > 1 and held.any():
        message = f"Rows of empty cells ({held.sum():,}, the first at {table.place(blank[held][0])}) were predicted "
        table = table.warned(Notice("empty_rows", message + "with every value missing; `skip_rows` leaves rows out."))
    return table.keep(kept)


def empty_rows(count: int, first: str | None = None) -> Notice:
    """The warning about empty rows that were skipped."""
    where = f", the first at {first}" if first else ""
    return Notice("empty_rows", f"Skipped empty rows among the data ({count:,}{where}); check that no data was lost.")


def without_repeated_header(table: Table, names: Sequence[str] | None) -> Table:
    """Files that were joined end to end repeat their header, which makes every named column text."""
    if not table.texts:
        return table
    named = {slot: name.strip() for slot, name in enumerate(names or ()) if name.strip()}
    if len(named) < 2 or not named.keys() <= table.texts.keys():
        return table
    rows = np.arange(table.numbers.shape[0]) if table.rows is None else table.rows
    for slot, name in reversed(named.items()):
        cells = table.texts[slot].gather(rows).str.strip_chars(' \t"\ufeff')
        if not (rows := rows[(cells == name).fill_null(False).to_numpy()]).size:
            return table
    kept = ~np.isin(np.arange(table.n_rows) if table.rows is None else table.rows, rows)
    message = f"Skipped the header where it is repeated ({len(rows):,}, the first at {table.place(int(kept.argmin()))})"
    return table.keep(kept).warned(Notice("repeated_header", f"{message}; `skip_rows` leaves out any other row."))
