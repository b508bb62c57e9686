"""Columns of labels, held as their distinct levels and a code per row."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from service.data.spelling import CODE, TRUTH, is_number, label
from service.data.table import Table, tidy
from service.errors import TableError, quoted
from solver.arrays import Floats, Indices, Mask

_PUNCTUATION = re.compile(r"(?<!\d)[\s_.,]|[\s_.,](?!\d)|['’\u200b]|(?<=[^\W\d])[-–/](?=[^\W\d])")


@dataclass(frozen=True, eq=False)
class Category:
    """Row i holds `levels[codes[i]]`. The level None is missing."""

    levels: list[str | None]
    codes: Indices

    def counts(self, weights: Floats | None = None) -> Floats:
        """The number of rows, or their weight, by level."""
        return np.bincount(self.codes, weights, len(self.levels)).astype(np.float64)

    def first_row(self, levels: Sequence[int]) -> int:
        """The first row that holds one of some levels."""
        return int(np.isin(self.codes, levels).argmax())

    def error(self, table: Table, name: str, levels: Sequence[int], complaint: str) -> TableError:
        """The refusal of the first cell that holds one of some levels."""
        row = self.first_row(levels)
        return TableError(
            f"{table.place(row, name)}: {quoted(self.levels[self.codes[row]])} {complaint}{table.or_skip(row)}"
        )

    def missing(self) -> Mask:
        """The rows without a label."""
        return np.array([level is None for level in self.levels])[self.codes]

    def __getitem__(self, rows: Mask) -> Category:
        return Category(self.levels, self.codes[rows])

    def __len__(self) -> int:
        return len(self.codes)

    def ranks(self) -> Indices:
        """Each row's position among the sorted levels."""
        names = level_names(self.levels)
        rank = {level: position for position, level in enumerate(sorted_levels(list(set(names))))}
        return np.array([rank[level] for level in names])[self.codes]


def vocabulary(cells: pl.Series) -> tuple[pl.Series, Indices]:
    """The distinct texts with a null after them, and each cell's position among those."""
    words = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(words)).to_physical().cast(pl.Int64).fill_null(len(words)).to_numpy()
    return words.extend_constant(None, 1), codes


def of_text(cells: pl.Series, n_columns: int) -> Iterator[Category]:
    """Split stacked text into one category per column."""
    distinct, codes = vocabulary(cells)
    words, local = np.array(distinct.to_list(), dtype=object), np.zeros(len(distinct), np.int64)
    for column in codes.reshape(n_columns, -1):
        used = np.unique(column) if len(words) > 4 * len(column) else np.flatnonzero(np.bincount(column))
        local[used] = np.arange(len(used))
        yield Category(words[used].tolist(), local[column])


def with_numbers(text: Category | None, numbers: Floats) -> Category:
    """A column's levels, each without padding. `numbers` fills the cells that were not text."""
    text = Category([None], np.zeros(len(numbers), np.int64)) if text is None else text
    levels, codes = text.levels, text.codes
    rows = np.flatnonzero(~np.isnan(numbers) & text.missing())
    if rows.size:
        values, local = np.unique(numbers[rows], return_inverse=True)
        codes = codes.copy()
        codes[rows] = len(levels) + local
        levels = [*levels, *map(label, values.tolist())]
    merged: dict[str | None, int] = {}
    recode = [
        merged.setdefault(level and tidy(level), len(merged)) if count else -1
        for level, count in zip(levels, np.bincount(codes, minlength=len(levels)).tolist(), strict=True)
    ]
    return Category(list(merged), np.array(recode, dtype=np.int64)[codes])


def are_codes(numbers: pl.Series) -> bool:
    """Whether numbers, as they are written, are labels: digits padded with zeros to a width, or very many digits."""
    lengths = numbers.str.len_bytes().to_numpy()
    codes = lengths[numbers.str.contains(f"^(?:{CODE})$").to_numpy()]
    if not codes.size or not numbers.str.contains("^[0-9]+$").all():
        return False
    return bool(codes.min() == lengths.min() or codes.max() >= 20)


def level_names(levels: Sequence[str | None]) -> Sequence[str | None]:
    """What all the levels of a column are called. If they are only true and false, letter case does not count."""
    if all(level is None or level.lower() in TRUTH for level in levels):
        return [level and level.lower() for level in levels]
    return levels


def sorted_levels(levels: Sequence[str | None]) -> list[str | None]:
    """Numbers by value, other text by code point, and the missing level last."""
    words = sorted(level for level in levels if level is not None)
    if all(_value(word) is not None for word in words):
        words.sort(key=float)
    return [*words, None] if len(words) < len(levels) else [*words]


def loose(level: str) -> str | float:
    """What survives a trip through another program: 007 may come back as 7, and true as TRUE or 1."""
    value = _value(level)
    if value is not None and abs(value) < 2**53:
        return value
    return TRUTH.get(level.casefold(), level.casefold())


def similar(levels: Sequence[str | None]) -> list[str]:
    """The first levels that differ only in letter case, spaces or punctuation. A+ is not A-, and 1.5 is not 15."""
    by_key: dict[str, list[str]] = {}
    for level in filter(None, levels):
        by_key.setdefault(_PUNCTUATION.sub("", unicodedata.normalize("NFKC", level).casefold()), []).append(level)
    return next((alike for alike in by_key.values() if len(alike) > 1), [])


def _value(level: str) -> float | None:
    try:
        value = float(level) if is_number(level) else math.nan
    except ValueError:
        return None
    return value if math.isfinite(value) else None
