"""A table's notation: which values mean missing, its decimal mark, and the order of its dates."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.data import spelling
from service.data.columns.categories import Category, vocabulary
from service.data.columns.dates import iso_days
from service.data.table import Hints, Table, folded, tidy
from service.errors import TableError, quoted
from service.options import DateOrder, DecimalMark, ReadOptions
from solver.arrays import Floats, Mask

_BATCH_CELLS = 250_000
_SAMPLE = 1000  # cells


@dataclass(frozen=True, eq=False)
class Readings:
    """Text columns read under both decimal marks. Arrays have a row per column, with NaN for no number."""

    slots: Sequence[int]
    cells: pl.Series  # stacked; null where empty, or one of `na_values`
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
    days: list[float]  # in a column of dates
    usual: list[str]  # these may be levels too
    among_quantities: frozenset[str]  # in lower case

    @classmethod
    def of(cls, na_values: Sequence[float | str], na_default: bool) -> Self:
        """The usual spellings and the caller's own. A form sends numbers as text, so text may match by value."""
        numbers = [number for value in na_values if (number := _as_number(value)) is not None]
        spelled = [tidy(value) for value in na_values if isinstance(value, str)]
        days = [day for text in spelled if (day := iso_days(text)) is not None]
        usual = (["", *spelling.MISSING], spelling.MISSING_QUANTITY) if na_default else ([""], frozenset([""]))
        return cls(numbers, [*spelled, *map(spelling.label, numbers)], days, *usual)


def unmatched(na_values: Sequence[float | str], matched: Collection[float | str]) -> list[str]:
    """The values with digits in them that made no cell missing. Words are often listed just in case."""
    spellings = {value: Missing.of([value], False) for value in na_values}
    unused = [value for value, own in spellings.items() if set(matched).isdisjoint(own.numbers + own.text + own.days)]
    written = [value if isinstance(value, str) else spelling.label(value) for value in unused]
    return [value for value in written if any(map(str.isdigit, value))]


class Notation:
    """Settled by an option, else by the table's own cells, else as in training; and otherwise ambiguous."""

    def __init__(self, table: Table, options: ReadOptions, hints: Hints) -> None:
        self._table = table
        self.options = options
        self.hints = hints
        na_default = hints.na_default if options.na_default is None else options.na_default
        self.missing = Missing.of([*hints.na_values, *(options.na_values or ())], na_default)
        self._marks: set[DecimalMark] = {table.decimal} if table.decimal else set()
        # What the columns read so far have shown.
        self.orders: set[DateOrder] = set()
        self.units: dict[str, str] = {}
        self.matched: set[float | str] = set()  # the members of `missing` that were met
        self.thousands: dict[str, str] = {}  # a cell of each column whose points were taken for thousands, unproven

    @property
    def decimal(self) -> DecimalMark | None:
        """The mark, as far as the columns read so far agree on one."""
        return self.options.decimal or (next(iter(self._marks)) if len(self._marks) == 1 else None)

    @property
    def date_order(self) -> DateOrder | None:
        """The order, as far as the columns read so far agree on one."""
        return self.options.date_order or (next(iter(self.orders)) if len(self.orders) == 1 else None)

    def cells(self, table: Table, slots: Sequence[int]) -> Iterator[tuple[Sequence[int], pl.Series]]:
        """Text columns, stacked in batches, with null for each of `na_values`."""
        step = max(1, _BATCH_CELLS // max(1, table.numbers.shape[0]))
        for start in range(0, len(slots), step):
            batch = slots[start : start + step]
            cells = table.stacked_text(batch)
            if self.missing.text:
                self.matched.update(cells.filter(listed := cells.is_in(self.missing.text)).unique())
                cells = cells.set(listed, None)
            yield batch, cells

    def with_missing_level(self, table: Table, name: str, text: Category) -> Category:
        """With NA and the like missing; unless the file has nulls for that, or the model has such a level."""
        if table.typed and not self.hints.trained:
            return text
        missing = set(self.missing.usual).difference(self.hints.levels_like_missing.get(folded(name), ()))
        return Category([None if level in missing else level for level in text.levels], text.codes)

    def blank(self, values: Floats, are_dates: bool = False) -> None:
        """Put NaN in place of the numbers in `na_values`, or else of the dates, each of which covers its whole day."""
        for number in self.missing.days if are_dates else self.missing.numbers:
            if (found := (np.floor(values) if are_dates and number.is_integer() else values) == number).any():
                values[found] = np.nan
                self.matched.add(number)

    def readings(self, table: Table, slots: Sequence[int]) -> Iterator[Readings]:
        """Text columns read as numbers, in batches."""
        for batch, cells in self.cells(table, slots):
            sample = cells.gather_every(1 + len(cells) // _SAMPLE)
            repeats = 2 * sample.n_unique() < len(sample) < len(cells)  # then each distinct text is read only once
            words, codes = vocabulary(cells) if repeats else (cells, slice(None))
            point, comma, filled = (part[codes] for part in self._read(words))
            shape = (len(batch), table.n_rows)
            readings = Readings(batch, cells, point.reshape(shape), comma.reshape(shape), filled.reshape(shape))
            self._marks |= readings.marks()
            yield readings

    def _read(self, cells: pl.Series) -> tuple[NDArray[Any], ...]:
        """The fields `point`, `comma` and `filled` of `Readings`."""
        filled = (~cells.is_in(self.missing.usual)).fill_null(False).to_numpy(writable=True)
        point, comma = _numbers(cells, ".", filled), _numbers(cells, ",", filled)
        if (words := np.flatnonzero(filled & np.isnan(point) & np.isnan(comma))).size:
            filled[words] = ~cells.gather(words).str.to_lowercase().is_in(self.missing.among_quantities).to_numpy()
        return point, comma, filled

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


def ambiguous_number(place: str, cell: object) -> TableError:
    """The refusal of a number for which `mark_for` has no answer."""
    return TableError(
        f"{place}: {quoted(cell)} is ambiguous, as its mark may separate thousands or decimals; "
        "set `decimal` to '.' or ','"
    )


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
