"""JSON rows that hold only numbers and nulls, as an array."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from solver.arrays import Floats

_NUMERIC = {float, int, type(None)}
_NOT_NUMBERS = (TypeError, ValueError, RuntimeError)  # how simdjson refuses a text or a conversion


@dataclass(eq=False)
class NumericRows:
    """Rows of one width, in which NaN is null; `names` are their keys if they were objects."""

    values: Floats
    names: tuple[str, ...] | None = None

    @property
    def layout(self) -> object:
        """What other rows must share to be stacked under these."""
        return self.values.shape[1], self.names


def from_values(rows: list[Any]) -> NumericRows | None:
    """Parsed rows as an array, if they are numeric and all alike."""
    kinds, names = set(map(type, rows)), None
    if kinds == {dict} and len(keys := set(map(tuple, rows))) == 1:
        names, rows = keys.pop(), [list(row.values()) for row in rows]
    elif kinds != {list} or len(set(map(len, rows))) > 1:
        return None
    cells = list(chain.from_iterable(rows))
    if not cells or not _NUMERIC.issuperset(map(type, cells)):
        return None
    return NumericRows(np.fromiter(cells, np.float64, len(cells)).reshape(len(rows), -1), names)


def from_text(text: bytes, parser: simdjson.Parser) -> NumericRows | None:
    """`[[1, 2], [3, 4]]` as an array, without a Python object for each number; None for anything else."""
    try:
        rows: Any = parser.parse(text)
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        widths = set(map(len, rows))
    except _NOT_NUMBERS:
        return None
    # The buffer is flattened to any depth, so a cell that is itself an array shows only in the count of brackets.
    brackets = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("["))
    if len(widths) > 1 or not values.size or brackets != len(rows) + 1:
        return None
    return NumericRows(values.reshape(len(rows), -1))


def vector_from_text(text: bytes, parser: simdjson.Parser, integers: bool) -> NDArray[Any] | None:
    """`[1, 2, 3]` as an array; None for anything else."""
    try:
        numbers: Any = parser.parse(text)
        values = np.frombuffer(numbers.as_buffer(of_type="i" if integers else "d"), np.int64 if integers else float)
    except _NOT_NUMBERS:
        return None
    return values if text.find(b"[", 1) < 0 else None
