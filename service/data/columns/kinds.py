"""What a column with words in it is: dates, a category, or numbers that need mending."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from service.data.columns import dates, units
from service.data.columns.categories import Category
from service.data.columns.notation import Notation
from service.data.spelling import TRUTH, number_and_unit
from service.data.table import Table, folded
from service.errors import TableError, quoted
from service.options import DateOrder, Kind
from solver.arrays import Floats, Indices, Mask

_SAMPLE = 200  # levels enough to tell a category, so that a million names are not each tried as a date
_YEAR = 365.25
_OTHERWISE = "or name the column in `categorical` or `exclude`"


def kind_of(words: Sequence[str], word_rows: Floats | Indices, numbers: Floats, number_rows: Indices) -> Kind:
    """The kind of a column that has these distinct words and numbers, each in so many rows."""
    if number_rows.sum() > word_rows.sum():
        return "number"
    step = 1 + len(words) // _SAMPLE
    texts, counts = words[::step], word_rows[::step]
    if units.are_amounts(texts):
        return "number"
    if 2 * counts[[dates.readings(text) is not None for text in texts]].sum() > counts.sum():
        return "date"
    # Measurements vary, while the words among them (`<LOD`) and their units repeat.
    if len(numbers) > max(4, 2 * len(words)):
        return "number"
    parts = [part for text in texts if (part := number_and_unit(text))]
    amounts, suffixes = {amount for amount, _ in parts}, {unit for _, unit in parts}
    return "number" if len(parts) > 0.8 * len(texts) and len(amounts) >= 3 * len(suffixes) else "category"


@dataclass(frozen=True, eq=False)
class WordyColumn:
    """A column in which some cells are not numbers."""

    table: Table
    name: str
    category: Category
    words: Mask  # the rows that are neither a number nor missing
    numbers: Floats  # NaN in the other rows

    def kind(self) -> Kind:
        """The kind that most of its cells have."""
        counts = self.category.counts(self.words.astype(np.float64))
        words, numbers = [str(self.category.levels[level]) for level in counts.nonzero()[0]], self.numbers
        return kind_of(words, counts[counts > 0], *np.unique(numbers[~np.isnan(numbers)], return_counts=True))

    def as_numbers(self, notation: Notation, inferred: bool) -> Floats:
        """The column as numbers, which it is only if its words are true and false, or amounts in one unit."""
        truth = np.array([TRUTH.get(str(level).lower(), np.nan) for level in self.category.levels])
        values = np.where(self.words, truth[self.category.codes], self.numbers)
        if (unread := self.words & np.isnan(values)).any():
            values = units.Amounts(self.table, self.name, self.category, unread, notation).values(values)
        if not (strays := self.words & np.isnan(values)).any():
            return values
        row = int(strays.argmax())
        cell = str(self.category.levels[self.category.codes[row]])
        others = f" (nor are {strays.sum() - 1:,} more cells)" if strays.sum() > 1 else ""
        advice = "correct it, or list it in `na_values` if it means missing"
        if cell.startswith("(") or cell.endswith("-"):
            advice = "write a negative number as -12.5"
        elif number_and_unit(cell) and strays.sum() > 1:
            advice = "remove the units from the cells"
        raise TableError(
            f"{self.table.place(row, self.name)}: {quoted(cell)} is not a number{others}; {advice}"
            + (f", {_OTHERWISE}" if inferred else "")
            + self.table.or_skip(row)
        )


class DateColumn:
    """A column of dates in text, whose order of day and month may rest on other columns."""

    def __init__(self, table: Table, name: str, category: Category, notation: Notation) -> None:
        self._table, self._name, self._category, self._notation = table, name, category, notation
        hints, missing = notation.hints, notation.missing.among_quantities
        last = hints.last_years.get(folded(name), dates.POSIX_LAST_YEAR) if hints.trained else dates.last_year()
        self._readings = [
            np.nan if level is None or level.lower() in missing else dates.readings(level, last)
            for level in category.levels
        ]
        self._open = {level: found for level, found in enumerate(self._readings) if isinstance(found, dict)}
        self._orders = self._best_orders()
        if self._open and len(self._orders) == 1:
            notation.orders.add(self._orders[0])

    def _best_orders(self) -> list[DateOrder]:
        """The orders that read the most levels. A two-digit year comes first only in dates with hyphens."""
        if self._notation.options.date_order:
            return [self._notation.options.date_order]
        valid = {order: sum(order in found for found in self._open.values()) for order in dates.ORDERS}
        best = [order for order in dates.ORDERS if valid[order] == max(valid.values())]
        hyphens = any("-" in str(self._category.levels[level])[:3] for level in self._open)
        trained = self._notation.hints.date_order
        return best if hyphens or trained == "ymd" else [order for order in best if order != "ymd"] or best

    def days(self) -> Floats:
        """Days since 1970, by row."""
        order = self._order()
        days = [found.get(order) if isinstance(found, dict) else found for found in self._readings]
        if strays := [level for level, value in enumerate(days) if value is None]:
            raise self._error(strays, f"is not a date like the others; write it as 2020-03-31, {_OTHERWISE}")
        by_level = np.array(days, dtype=np.float64)
        if not self._notation.hints.trained:
            self._check_century(by_level)
        return by_level[self._category.codes]

    def _check_century(self, days: Floats) -> None:
        """Years such as 25 to 30 run from the past into the future, and would be torn a century apart."""
        known = np.sort(days[~np.isnan(days)])
        if known.size > 1 and known[-1] - known[0] > 85 * _YEAR and np.diff(known).max() > 50 * _YEAR:
            earliest = str(self._category.levels[level := int(np.nanargmin(days))])
            if dates.readings(earliest, dates.last_year() + 100) != self._readings[level]:
                raise self._error([level], "leaves its century unclear; write the years with four digits")

    def _order(self) -> DateOrder:
        trained = self._notation.hints.date_order
        for order in (self._notation.date_order, trained):
            if order and order in self._orders:
                return order
        unsettled = [
            level for level, found in self._open.items() if len({found.get(order) for order in self._orders}) > 1
        ]
        if unsettled:
            raise self._error(unsettled, f"is an ambiguous date; set `date_order` to {' or '.join(self._orders)}")
        return self._orders[0]

    def _error(self, levels: list[int], complaint: str) -> TableError:
        return self._category.error(self._table, self._name, levels, complaint)
