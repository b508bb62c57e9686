"""A spreadsheet's row of totals, which would otherwise be fitted as one huge observation."""

import re

import numpy as np

from service.data.columns.notation import Notation
from service.data.spelling import is_number
from service.data.table import Hints, Table, default_names
from service.errors import TableError
from service.options import ReadOptions
from solver.arrays import Floats

_COLUMNS = 6  # from each side of the table, beside the target: enough to tell
_SUMS = 8  # that stand for the inner rows of a chunk
_LABEL = re.compile(r"(?:grand |overall )?(?:totals?|totale|totaal|sum|summe|gesamt|average|mean)\W*", re.IGNORECASE)


def refuse_totals(table: Table, notation: Notation, target: str | None) -> None:
    """Refuse to fit or score a file with a totals row."""
    if (row := totals_row(table, notation, target)) is not None:
        raise TableError(
            f"{table.place(row)} looks like a totals row, as it sums up the other rows; remove it, or move it among "
            "the others if it is data"
        )


def totals_row(table: Table, notation: Notation, target: str | None = None) -> int | None:
    """A file's last or first row, if it sums up the others."""
    if table.lines is None or table.n_rows < 3:
        return None
    every = list(table.slots.values())
    slots = sorted({*every[:_COLUMNS], *every[-_COLUMNS:], *([table.slots[target]] if target else [])})
    for row, others in ((table.n_rows - 1, slice(-1)), (0, slice(1, None))):
        at = int(row if table.rows is None else table.rows[row])
        text = {slot: (table.texts[slot][at] or "").strip() for slot in slots if slot in table.texts}
        labelled = any(
            _LABEL.fullmatch(cell) and table.stacked_text([slot]).eq(cell).sum() == 1 for slot, cell in text.items()
        )
        # Totals are far from the next rows, so the first few clear most tables before all of it is parsed.
        written = [slot for slot, cell in text.items() if is_number(cell)]
        if not labelled and not _stands_out(table, notation, slots, written, row):
            continue
        numbers = _numbers(table, notation, slots, written)
        if _sums_up(numbers[row], numbers[others], labelled):
            return row
    return None


def condensed(table: Table, y: Floats, numbers: Floats) -> Floats:
    """A chunk's first row, a few sums of the rows between, and its last row. The first column is their line."""
    assert table.lines is not None
    starts = np.unique([0, *np.linspace(1, len(y) - 1, _SUMS + 1, dtype=int)]) if len(y) > 1 else np.array([0])
    lines = [table.lines[row] for row in (starts if table.rows is None else table.rows[starts]).tolist()]
    values = np.nan_to_num(np.column_stack([y, numbers[:, : 2 * _COLUMNS - 1]]), copy=False)
    return np.column_stack([lines, np.add.reduceat(values, starts)])


def refuse_condensed_totals(rows: Floats) -> None:
    """For a file that is never in memory at once: a row that sums up the others also sums up their sums."""
    slots = {name: slot for slot, name in enumerate(default_names(rows.shape[1] - 1))}
    table = Table(rows[:, 1:], slots, lines=rows[:, 0].astype(int).tolist(), line_word="line")
    refuse_totals(table, Notation(table, ReadOptions(), Hints()), None)


def _stands_out(table: Table, notation: Notation, slots: list[int], written: list[int], row: int) -> bool:
    """Whether, in a long table, some cell of the row is larger than any of the thousand rows beside it."""
    if table.n_rows <= 10_000:
        return True
    numbers = np.abs(_numbers(table.keep(np.abs(np.arange(table.n_rows) - row) <= 1000), notation, slots, written))
    edge, others = (numbers[0], numbers[1:]) if row == 0 else (numbers[-1], numbers[:-1])
    return bool((edge > np.nan_to_num(others).max(axis=0)).any())


def _numbers(table: Table, notation: Notation, slots: list[int], written: list[int]) -> Floats:
    numbers = np.array(table.block(slots), order="F")
    for readings in notation.readings(table, written):
        for index, slot in enumerate(readings.slots):
            values = readings.under(notation.mark_for(readings, index))[index]
            np.copyto(numbers[:, slots.index(slot)], values, where=~np.isnan(values))
    return numbers


def _sums_up(row: Floats, others: Floats, labelled: bool) -> bool:
    """With a label, one sum or mean is proof. Without, most columns must be sums that chance does not explain."""
    there = ~np.isnan(others)
    others = np.where(there, others, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        sums = others.sum(axis=0)
        # A spreadsheet saves numbers as shown, so each may have been rounded.
        is_sum = np.abs(row - sums) <= 2e-3 * np.abs(sums)
        if labelled:
            return bool((is_sum | (np.abs(row * there.sum(axis=0) - sums) <= 1e-2 * np.abs(sums))).any())
    telling = ~np.isnan(row) & (np.abs(sums) > np.abs(others).max(axis=0)) & (np.count_nonzero(others, axis=0) >= 3)
    n_sums = int((is_sum & telling).sum())
    return 2 * n_sums > int(telling.sum()) and (n_sums >= 2 or len(others) >= 8)
