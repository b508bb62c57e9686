"""What the readers of both of Excel's formats give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from solver.arrays import Floats

_LONGEST_SPAN = 1000  # days; as a date, this would be in 1902
_FILLER = r"^1899-12-3[01] | 00:00:00$"  # what a cell that holds only a time, or only a date, is written with


@dataclass(frozen=True, eq=False)
class Grid:
    """A sheet's cells, from its first row. Dates, times and truth values are words; an error is neither."""

    numbers: Floats  # rows × columns; NaN where a cell is no number
    words: pl.Series  # one column after another; null where a cell is no text
    merged: Sequence[tuple[slice, slice]]  # the rows and columns of each merged cell


class Book(Protocol):
    """An open workbook."""

    names: list[str]

    def shows_cells(self, name: str) -> bool:
        """Whether a sheet is visible, and not empty."""

    def glance(self, name: str) -> Grid:
        """Enough of a sheet to find its header in; its numbers may be words."""

    def grid(self, name: str) -> Grid:
        """A sheet's cells."""


def as_times(words: pl.Series, serials: Floats | None) -> pl.Series:
    """A sheet holds dates and lengths of time alike, as `serials`. A column of small ones is of the second kind."""
    if serials is not None:
        spans = ~np.isnan(serials) & ~(np.abs(serials) >= _LONGEST_SPAN).any(axis=0)
        cells = np.flatnonzero(spans.ravel(order="F"))
        seconds = np.round(86_400 * serials.ravel(order="F")[cells], 3)
        words = words.scatter(cells, list(map(_clock, seconds.tolist()))) if cells.size else words
    return words.str.replace(_FILLER, "")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")
