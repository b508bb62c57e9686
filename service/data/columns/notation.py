"""A table's notation: which values mean missing, its decimal mark, and the order of its dates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.data import spelling
from service.data.table import Hints, Table, tidy
from service.options import DateOrder, DecimalMark, ReadOptions
from solver.arrays import Floats, Mask

_BATCH_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class Readings:
    """Text columns read under both decimal marks. Arrays have a row per column, with NaN for no number."""

    slots: Sequence[int]
    cells: pl.Series  # stacked; null where missing
    point: Floats
    comma: Floats
    filled: Mask  # not missing in a column of numbers

    @cached_property
    def votes(self) -> NDArray[np.int_]:
        """By column, how many more cells only the point can read than only the comma."""
        votes: NDArray[np.int_] = np.isnan(self.comma).sum(axis=1) - np.isnan(self.point).sum(axis=1)
        return votes

    @cached_property
    def ambiguous(self) -> Mask:
        """The cells that are a different number under each mark."""
        return (self.point < self.comma) | (self.point > self.comma)

    def under(self, mark: DecimalMark | None) -> Floats:
        """The numbers if `mark` is the decimal one."""
        return self.comma if mark == "," else self.point

    def marks(self) -> set[DecimalMark]:
        """The marks shown by columns that are mostly numbers."""
        numbers = (~np.isnan(self.point) | ~np.isnan(self.comma)).sum(axis=1)
        votes = self.votes[2 * numbers > self.filled.sum(axis=1)]
        return {"." if vote > 0 else "," for vote in np.unique(np.sign(votes)) if vote}


@dataclass(frozen=True)
class Missing:
    """What means missing."""

    numbers: list[float]
    text: list[str]

    @classmethod
    def of(cls, na_values: Sequence[float | str]) -> Self:
        """The usual spellings and the caller's own. A form sends numbers as text, so text may match by value."""
        numbers = [number for value in na_values if (number := _as_number(value)) is not None]
        spelled = [tidy(value) for value in na_values if isinstance(value, str)]
        return cls(numbers, ["", *spelling.MISSING, *spelled, *map(spelling.label, numbers)])


class Notation:
    """Settled by an option, else by the table's own cells, else as in training; and otherwise ambiguous."""

    def __init__(self, table: Table, options: ReadOptions, hints: Hints) -> None:
        self._table = table
        self.options = options
        self.hints = hints
        self.missing = Missing.of([*hints.na_values, *(options.na_values or ())])
        self._marks: set[DecimalMark] = {table.decimal} if table.decimal else set()
        self.orders: set[DateOrder] = set()  # those that a column has shown so far

    @property
    def decimal(self) -> DecimalMark | None:
        """The mark, as far as the columns read so far agree on one."""
        return self.options.decimal or (next(iter(self._marks)) if len(self._marks) == 1 else None)

    @property
    def date_order(self) -> DateOrder | None:
        """The order, as far as the columns read so far agree on one."""
        return self.options.date_order or (next(iter(self.orders)) if len(self.orders) == 1 else None)

    def cells(self, table: Table, slots: Sequence[int]) -> Iterator[tuple[Sequence[int], pl.Series]]:
        """Text columns, stacked in batches, with null for what is missing."""
        step = max(1, _BATCH_CELLS // max(1, table.numbers.shape[0]))
        for start in range(0, len(slots), step):
            batch = slots[start : start + step]
            cells = table.stacked_text(batch)
            yield batch, cells.set(cells.is_in(self.missing.text), None)

    def readings(self, table: Table, slots: Sequence[int]) -> Iterator[Readings]:
        """Text columns read as numbers, in batches."""
        for batch, cells in self.cells(table, slots):
            filled = cells.is_not_null().to_numpy(writable=True)
            point, comma = _numbers(cells, ".", filled), _numbers(cells, ",", filled)
            words = np.flatnonzero(filled & np.isnan(point) & np.isnan(comma))
            if words.size:
                filled[words] = ~cells.gather(words).str.to_lowercase().is_in(spelling.MISSING_QUANTITY).to_numpy()
            shape = (len(batch), table.n_rows)
            readings = Readings(batch, cells, point.reshape(shape), comma.reshape(shape), filled.reshape(shape))
            self._marks |= readings.marks()
            yield readings

    def mark_for(self, readings: Readings, column: int) -> DecimalMark | None:
        """The decimal mark of one column of a batch; None if it matters and nothing settles it."""
        if self.options.decimal:
            return self.options.decimal
        own: DecimalMark = "," if readings.votes[column] < 0 else "."
        ambiguous = readings.ambiguous[column]
        if not ambiguous.any():
            return own
        if readings.votes[column]:
            return own if self._table.decimal in (own, None) else None
        if self._marks or self._marks_anywhere:
            return self.decimal
        # A cell with a point, such as 1.234, is the smaller number when the point is the decimal mark.
        with_point = np.abs(readings.point[column, ambiguous]) < np.abs(readings.comma[column, ambiguous])
        return self._assumed_mark("." if with_point.all() else ",")

    @cached_property
    def _marks_anywhere(self) -> bool:
        """Look through every text column, used or not, for one that shows a mark."""
        return any(readings.marks() for readings in self.readings(self._table, list(self._table.texts)))

    def _assumed_mark(self, written: DecimalMark) -> DecimalMark | None:
        trained, usual = self.hints.decimal, self._table.usual_decimal
        if trained:
            return trained if written == trained or written != usual else None
        return "." if written == "." and usual != "," else None


def _numbers(cells: pl.Series, mark: DecimalMark, filled: Mask) -> Floats:
    """Plain numbers are cast; only the rest meet the pattern for separated thousands."""
    plain = cells
    if mark == ",":
        plain = cells.set(cells.str.contains(".", literal=True), None).str.replace(",", ".", literal=True)
    values: Floats = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    rest = np.flatnonzero(filled & np.isnan(values))
    if rest.size:
        rest = rest[cells.gather(rest).str.contains(f"^(?:{spelling.NUMBER[mark]})$").to_numpy()]
    if rest.size:
        changes = dict.fromkeys(spelling.SPACERS + spelling.other_mark(mark), "") | {mark: ".", spelling.MINUS: "-"}
        values[rest] = cells.gather(rest).str.replace_many(changes).cast(pl.Float64).to_numpy()
    return values


def _as_number(value: float | str) -> float | None:
    """A comma is a decimal mark here, unless it may separate thousands."""
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) and value[-4:-3] != "," else value)
    except ValueError:
        return None
    return None if np.isnan(number) else number
