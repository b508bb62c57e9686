"""Columns of labels, held as their distinct levels and a code per row."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from service.data.spelling import TRUTH, is_number, label
from service.data.table import tidy
from solver.arrays import Floats, Indices, Mask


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


def of_text(cells: pl.Series, n_columns: int) -> Iterator[Category]:
    """Split stacked text into one category per column."""
    vocabulary = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(vocabulary)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    words = np.array([*vocabulary.to_list(), None], dtype=object)
    for column in codes.reshape(n_columns, -1):
        used, local = np.unique(column, return_inverse=True)
        yield Category(words[used].tolist(), local)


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


def _value(level: str) -> float | None:
    try:
        value = float(level) if is_number(level) else math.nan
    except ValueError:
        return None
    return value if math.isfinite(value) else None
