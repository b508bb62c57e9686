"""Numbers written with a unit that a whole column shares: a currency, per cent, or hours and minutes.

Per cent is divided by 100 and a time is counted in days, so that each is the number that a spreadsheet holds.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from service.data.columns import dates
from service.data.columns.categories import Category
from service.data.columns.notation import Notation, ambiguous_number
from service.data.spelling import MINUS, SPACERS
from service.data.table import Table, folded
from service.errors import TableError, quoted
from solver.arrays import Floats, Mask

TIME, PER_CENT = "time", "%"
CURRENCY = r"[A-Z]{0,3}[$¢-¥₠-⃀]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Kč|円"

_WITH_POINTS = ("$", "US$", "£", "¥", "₹")  # currencies in which 1,000 is a thousand
# The patterns are in the syntax that Python and Polars share.
_SIGN = f"[-+{MINUS}]"
_AMOUNT = (
    rf"^(?P<sign>{_SIGN}|\()?\s*(?P<before>{CURRENCY})?\s*(?P<inner>{_SIGN}|\()?"
    rf"(?P<number>[0-9.,][0-9.,{SPACERS}]*?|-)\s*\)?\s*(?P<after>{CURRENCY}|%)?\)?$"
)
_CLOCK = (
    r"(?i)^(?P<sign>-)?(?:(?P<days>[0-9]+) days?,? )?(?P<first>[0-9]+)"
    r"(?::(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?(?P<fraction>[.,][0-9]+)?|\.(?P<minute>[0-5][0-9])\.(?P<rest>[0-5][0-9]))"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?$"
)


def _unit_of(words: pl.Series) -> pl.Series:
    """Each word's unit; null if it is no amount."""
    parts = words.str.extract_groups(_AMOUNT).struct.unnest()
    one = pl.when(pl.col("before").is_null() | pl.col("after").is_null()).then(pl.coalesce("before", "after"))
    return parts.select(pl.when(words.str.contains(_CLOCK)).then(pl.lit(TIME)).otherwise(one)).to_series()


def are_amounts(words: Sequence[str]) -> bool:
    """Whether most of some distinct words have a unit. 18.00.00 is a time only because it is no date."""
    amounts = [
        match for match in map(re.compile(_AMOUNT).match, words) if match and (match["before"] or match["after"])
    ]
    times = [word for word in filter(re.compile(_CLOCK).match, words) if not dates.readings(word)]
    return 2 * (len(amounts) + len(times)) > len(words)


@dataclass(frozen=True, eq=False)
class Amounts:
    """A column that must hold numbers, some of which are words as they stand."""

    table: Table
    name: str
    category: Category
    words: Mask
    notation: Notation

    def values(self, numbers: Floats) -> Floats:
        """`numbers`, with the amounts filled in where there is the column's unit."""
        counts = self.category.counts(self.words.astype(np.float64))
        levels = pl.Series(self.category.levels, dtype=pl.String).scatter(np.flatnonzero(counts == 0), None)
        units = _unit_of(levels)
        if units.null_count() == len(units):
            return numbers
        unit = units.drop_nulls().mode().sort()[0]
        self._check(unit, units, numbers)
        self.notation.units[self.name] = unit
        return np.where(
            self.words, (self._days if unit == TIME else self._amounts)(levels, unit)[self.category.codes], numbers
        )

    def _check(self, unit: str, units: pl.Series, numbers: Floats) -> None:
        """Among amounts of money a bare number is money too, but among others it could be on another scale."""
        hints, scaled = self.notation.hints, unit in (TIME, PER_CENT)
        if others := (units != unit).arg_true().to_list():
            raise self._error(others, f"is not in {quoted(unit)} like the other cells; use one unit in the column")
        trained = hints.units.get(folded(self.name))
        if hints.trained and trained != unit and (trained or scaled):
            how = f"in {quoted(trained)}" if trained else "as plain numbers"
            raise self._error(units.is_not_null().arg_true().to_list(), f"is not written as in training, {how}")
        if scaled and not hints.trained and (bare := np.nan_to_num(numbers) != 0).any():
            few = units.is_not_null().to_numpy()[self.category.codes]
            rows = few if few.sum() < bare.sum() else bare
            complaint = f"the column mixes plain numbers with {'times' if unit == TIME else 'per cent'}"
            self.table.refuse(rows, self.name, f"{complaint}; write all its cells alike")

    def _amounts(self, levels: pl.Series, unit: str) -> Floats:
        parts = levels.str.extract_groups(_AMOUNT).struct.unnest()
        digits = parts["number"].replace("-", "0")  # as the accounting format shows zero
        bare = Table(np.empty((len(levels), 1)), texts={0: digits})
        [readings] = self.notation.readings(bare, [0])
        mark = self.notation.mark_for(readings, 0) or ("." if unit in _WITH_POINTS else None)
        if mark is None:
            row = self.category.first_row(np.flatnonzero(readings.ambiguous[0]).tolist())
            raise ambiguous_number(self.table.place(row, self.name), levels[int(self.category.codes[row])])
        signs = parts.select(
            negative=pl.coalesce("sign", "inner").fill_null("+") != "+",
            usable=pl.coalesce("before", "after").is_not_null()
            & (pl.col("sign").is_null() | pl.col("inner").is_null()),
        )
        scale = np.where(signs["usable"], np.where(signs["negative"], -1, 1), np.nan)
        values: Floats = readings.under(mark)[0] * scale / (100 if unit == PER_CENT else 1)
        return values

    def _days(self, levels: pl.Series, _: str) -> Floats:
        """Two fields are hours and minutes, or minutes and seconds if they have a fraction."""
        parts = levels.str.extract_groups(_CLOCK).struct.unnest()

        def number(*fields: str) -> pl.Expr:
            return pl.coalesce(fields).str.replace(",", ".").cast(pl.Float64).fill_null(0)

        short, first = pl.coalesce("third", "rest").is_null(), pl.col("first").cast(pl.Float64)
        in_minutes, afternoon = short & pl.col("fraction").is_not_null(), pl.col("half").str.to_lowercase() == "p"
        unclear = parts.select(short & ~in_minutes & (first > 24) & (~short).any()).to_series().arg_true().to_list()
        if unclear:
            raise self._error(unclear, "may be hours or minutes, beside times that have both; write it as 0:45:10")
        hours = pl.when(afternoon.is_null()).then(first).otherwise(first % 12 + 12 * afternoon) + 24 * number("days")
        minutes = 60 * hours + number("second", "minute")
        seconds = pl.when(in_minutes).then(minutes).otherwise(60 * minutes + number("third", "rest")) + number(
            "fraction"
        )
        days: Floats = parts.select(seconds * (1 - 2 * pl.col("sign").is_not_null()) / 86_400).to_series().to_numpy()
        return days

    def _error(self, levels: list[int], complaint: str) -> TableError:
        return self.category.error(self.table, self.name, levels, complaint)
