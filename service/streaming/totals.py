"""Finding a totals row in a CSV file that is never in memory at once."""

import numpy as np

from service.streaming.rows import Rows
from service.streaming.storage import File
from service.tables import ReadOptions
from service.tables.notation import Notation
from service.tables.table import Table, default_names
from service.tables.totals import refuse_totals
from solver.arrays import Floats

_COLUMNS = 11  # beside the target: enough to tell
_SUMS = 8


def condensed(table: Table, rows: Rows) -> Floats:
    """A chunk's first row, a few sums of the rows between, and its last row. The first column is their line."""
    assert table.lines is not None
    n_rows = len(rows.y)
    starts = np.unique([0, *np.linspace(1, n_rows - 1, _SUMS + 1, dtype=int)]) if n_rows > 1 else np.array([0])
    lines = [table.lines[row] for row in (starts if table.rows is None else table.rows[starts]).tolist()]
    values = np.nan_to_num(np.column_stack([rows.y, rows.cells.numbers[:, :_COLUMNS]]), copy=False)
    return np.column_stack([lines, np.add.reduceat(values, starts)])


def refuse_condensed_totals(file: File, chunks: list[Floats]) -> None:
    """Refuse a file whose first or last row sums up the others, as it then sums up their sums."""
    rows = np.concatenate(chunks)
    slots = {name: slot for slot, name in enumerate(default_names(rows.shape[1] - 1))}
    table = Table(rows[:, 1:], slots, lines=rows[:, 0].astype(int).tolist(), line_word="line")
    with file.blamed():
        refuse_totals(table, Notation(table, ReadOptions()), None)
