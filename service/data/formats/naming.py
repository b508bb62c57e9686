"""Giving a table's columns their names, and dropping what is only the file's furniture."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from service.data.table import Table, all_tidy, default_names
from service.errors import TableError, listed
from solver.arrays import Indices, Mask
from solver.results import Notice

# What pandas and R call a column that had no name.
_NAMELESS = re.compile(r"^(?:|Unnamed: \d+(?:\.\d+)?|__index_level_\d+__|\.\.\.\d+)$", re.MULTILINE)


def with_names(table: Table, header: Sequence[str] | None) -> Table:
    """Name the columns, leaving out nameless ones that are empty or number the rows."""
    width = table.numbers.shape[1]
    if header is None:
        return replace(table, slots=dict(zip(default_names(width), range(width), strict=True)), named=False)
    if len(header) != width:
        raise TableError(f"columns has {len(header):,} names, but the rows have {width:,} values")
    names = all_tidy(header)
    nameless = (
        [slot for slot, name in enumerate(names) if _NAMELESS.fullmatch(name)]
        if _NAMELESS.search("\n".join(names))
        else []
    )
    used = [slot for slot in nameless if filled(table, slot).any()]
    numbering = [slot for slot in used if _numbers_rows(table, slot)]
    renamed = {slot: f"x{slot}" for slot in used if slot not in numbering}
    dropped = set(nameless) - renamed.keys()
    slots = {renamed.get(slot, name): slot for slot, name in enumerate(names) if slot not in dropped}
    if len(slots) < width - len(dropped):
        counts = Counter(renamed.get(slot, name) for slot, name in enumerate(names) if slot not in dropped)
        repeated = [name for name, count in counts.items() if count > 1]
        raise TableError(
            f"duplicate column names: {listed(repeated)}; give each column a name of its own, or set header=false "
            "if the first row is data"
        )
    warnings = list(table.warnings)
    if numbering:
        positions = listed([slot + 1 for slot in numbering]).replace("'", "")
        warnings.append(
            Notice("row_numbers", f"Left out the row numbers in the unnamed column at position {positions}.")
        )
    if renamed:
        warnings.append(
            Notice("unnamed_column", f"Columns without a name were named {listed(list(renamed.values()))}.")
        )
    return replace(table, slots=slots, row_numbers=frozenset(names[slot] for slot in dropped), warnings=tuple(warnings))


def blank_rows(table: Table) -> Indices:
    """The rows with nothing in them. Each column narrows the search, and the first usually ends it."""
    rows = np.arange(table.numbers.shape[0])
    for slot in range(table.numbers.shape[1]):
        rows = rows[~filled(replace(table, rows=rows) if slot else table, slot)]
        if not rows.size:
            break
    return rows


def without_rows(table: Table, blank: Indices) -> Table:
    """Leave out a file's blank rows. In a single column only the last ones are: the others are missing values."""
    n_rows, width = table.numbers.shape
    trailing = blank == np.arange(n_rows - len(blank), n_rows)
    kept = np.ones(n_rows, np.bool_)
    kept[blank[trailing] if width == 1 else blank] = False
    if width > 1 and (n_empty := int(np.sum(~trailing))):
        message = f"Skipped empty rows among the data ({n_empty:,}), the first at {table.place(blank[0])}."
        table = replace(table, n_empty=n_empty).warned(Notice("empty_rows", message))
    return table.keep(kept)


def filled(table: Table, slot: int) -> Mask:
    """The rows that have something in a column."""
    there: Mask = ~np.isnan(table.column(slot))
    if slot in table.texts:
        there |= (table.stacked_text([slot]) != "").fill_null(False).to_numpy()
    return there


def _numbers_rows(table: Table, slot: int) -> bool:
    """Whole numbers: distinct ones anywhere, and any in first place, where a stacked frame repeats its index."""
    values = table.column(slot)
    if slot in table.texts:
        values = np.fmax(values, table.stacked_text([slot]).cast(pl.Float64, strict=False).to_numpy())
    return bool((values == np.round(values)).all()) and (slot == 0 or len(np.unique(values)) == len(values))
