"""JSON rows packed into an array, so that no Python object is kept for each number."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from solver.arrays import Floats

_NUMERIC = {float, int, type(None)}
_TEXT = {str, type(None)}
_EXACT = 2.0**53  # past this a float loses an integer's last digits, which matter if it is a label
_NOT_NUMBERS = (TypeError, ValueError, RuntimeError)  # how simdjson refuses a text or a conversion


@dataclass(eq=False)
class PackedRows:
    """Rows of one width, in which NaN is null; `names` are their keys if they were objects."""

    values: Floats
    names: tuple[str, ...] | None = None
    others: dict[int, list[Any]] = field(default_factory=dict)  # the cells of columns that floats cannot hold

    def cells(self, column: int) -> list[Any]:
        """One column as JSON values."""
        if column in self.others:
            return self.others[column]
        numbers = self.values[:, column]
        return list(np.where(np.isnan(numbers), np.array(None), numbers))


def stack(parts: list[Any]) -> PackedRows | None:
    """The parts one under another, if all are packed alike."""
    layouts = {(part.values.shape[1], part.names) if isinstance(part, PackedRows) else None for part in parts}
    if len(layouts) > 1 or None in layouts:
        return None
    columns = sorted({column for part in parts for column in part.others})
    others = {column: list(chain.from_iterable(part.cells(column) for part in parts)) for column in columns}
    values = np.concatenate([part.values for part in parts])
    values[:, columns] = np.nan
    return PackedRows(values, parts[0].names, others)


def from_values(rows: list[Any]) -> PackedRows | None:
    """Parsed rows, packed if they are arrays of one length or objects with the same keys."""
    kinds, names = set(map(type, rows)), None
    if kinds == {dict} and len(keys := set(map(tuple, rows))) == 1:
        names, cells = keys.pop(), list(chain.from_iterable(map(dict.values, rows)))
    elif kinds == {list} and len(set(map(len, rows))) == 1:
        cells = list(chain.from_iterable(rows))
    else:
        return None
    if not (width := len(rows[0])):
        return None
    others, numbers = {}, cells
    if not _NUMERIC.issuperset(map(type, cells)):
        numbers = cells.copy()
        for column in range(width):
            if not _NUMERIC.issuperset(map(type, cells[column::width])):
                others[column], numbers[column::width] = _shared(cells[column::width]), [None] * len(rows)
    values = np.fromiter(numbers, np.float64, len(numbers)).reshape(-1, width)
    for column in np.flatnonzero((np.abs(values) >= _EXACT).any(axis=0)).tolist():
        others[column], values[:, column] = cells[column::width], np.nan
    return PackedRows(values, names, others)


def _shared(cells: list[Any]) -> list[Any]:
    """The same cells, with one object for each distinct text."""
    seen: dict[Any, Any] = {}
    return list(map(seen.setdefault, cells, cells)) if _TEXT.issuperset(map(type, cells)) else cells


def from_text(text: bytes, parser: simdjson.Parser) -> PackedRows | None:
    """`[[1, 2], [3, 4]]` packed straight from the text; None for anything else."""
    try:
        rows: Any = parser.parse(text)
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        widths = set(map(len, rows))
    except _NOT_NUMBERS:
        return None
    # The buffer is flattened to any depth, so a cell that is itself an array shows only in the count of brackets.
    brackets = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("["))
    if len(widths) > 1 or not values.size or brackets != len(rows) + 1 or np.abs(values).max() >= _EXACT:
        return None
    return PackedRows(values.reshape(len(rows), -1))


def vector_from_text(text: bytes, parser: simdjson.Parser, integers: bool) -> NDArray[Any] | None:
    """`[1, 2, 3]` as an array; None for anything else."""
    try:
        numbers: Any = parser.parse(text)
        values = np.frombuffer(numbers.as_buffer(of_type="i" if integers else "d"), np.int64 if integers else float)
    except _NOT_NUMBERS:
        return None
    return values if text.find(b"[", 1) < 0 else None
