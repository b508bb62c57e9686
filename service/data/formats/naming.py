"""Giving a table's columns their names, and leaving out those that are empty or an index."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from service.data.table import Hints, Table, all_tidy, default_names, folded
from service.errors import TableError, listed
from solver.arrays import Mask
from solver.results import Notice

# What pandas, Dask and R call an index that had no name, and any column that had none.
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_NAMELESS = re.compile(rf"^(?:|Unnamed: \d+(?:\.\d+)?|{_INDEX.pattern}|\.\.\.\d+)$", re.MULTILINE)
_ONCE_FIRST = re.compile(r"Unnamed: 0(?:\.\d+)?")


def with_names(table: Table, header: Sequence[str] | None, hints: Hints, index: Collection[str] = ()) -> Table:
    """Name the columns. `index` are those that the file declares to be one; they stay only if they are wanted."""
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
    wanted = [slot for slot in used if f"x{slot}" in hints.wanted and f"x{slot}" not in names]
    numbering = [slot for slot in used if slot not in wanted and _is_index(table, slot, names[slot])]
    renamed = {slot: f"x{slot}" for slot in used if slot not in numbering}
    unwanted = [name for name in all_tidy(index) if not _NAMELESS.fullmatch(name) and folded(name) not in hints.wanted]
    indices = [names.index(name) for name in unwanted if name in names]
    dropped = {*nameless, *indices} - renamed.keys()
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
        message = f"Left out the index in the unnamed column at position {positions}; if it is data, give it a name."
        warnings.append(Notice("row_numbers", message))
    if indices:
        message = f"Left out the file's index, {listed([names[slot] for slot in indices])}; to make it a feature, "
        warnings.append(Notice("index_column", message + "name it in `numeric` or `categorical`."))
    if renamed:
        message = f"Columns without a name were named {listed(list(renamed.values()))}; `exclude` takes these names."
        warnings.append(Notice("unnamed_column", message))
    return replace(table, slots=slots, row_numbers=frozenset(names[slot] for slot in dropped), warnings=tuple(warnings))


def filled(table: Table, slot: int) -> Mask:
    """The rows that have something in a column."""
    there: Mask = ~np.isnan(table.column(slot))
    if slot in table.texts:
        there |= (table.stacked_text([slot]) != "").fill_null(False).to_numpy()
    return there


def _is_index(table: Table, slot: int, name: str) -> bool:
    """One that is named so, or whole numbers: distinct ones anywhere, and any that stand or once stood first."""
    if _INDEX.fullmatch(name):
        return True
    values, first = table.column(slot), slot == 0 or _ONCE_FIRST.fullmatch(name) is not None
    if slot in table.texts:
        values = np.fmax(values, table.stacked_text([slot]).cast(pl.Float64, strict=False).to_numpy())
    return bool((values == np.round(values)).all()) and (first or len(np.unique(values)) == len(values))
