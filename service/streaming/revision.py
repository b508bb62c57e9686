"""Correcting the `Reading` when later rows prove it wrong. The survey then starts again.

Each correction moves one way only, so there are few; and the first chunk alone brings about nearly all of them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from service.streaming.rows import Interpreted, Reading
from service.streaming.survey import MAX_WIDTH, Survey, only_truths, too_wide
from service.tables import TableError
from service.tables.categories import Category
from service.tables.errors import listed
from service.tables.kinds import Kind, WordyColumn
from service.tables.summary import Levels, Summary
from service.tables.table import Table

_MINIATURE_ROWS = 100_000


class Revised(Exception):
    """Carries the better reading."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.reading = reading


def check_chunk(chunk: Interpreted, reading: Reading) -> None:
    """Revise for a column that proves to be no number, and for the first sight of a decimal mark or a date order."""
    changes: dict[str, Any] = {}
    for option in ("decimal", "date_order"):
        shown, known = getattr(chunk.notation, option), getattr(reading, option)
        if shown and known and shown != known:
            raise TableError(f"`{option}` is {shown!r} here, but {known!r} in other rows; write them all alike")
        if shown and not known:
            changes[option] = shown
    if chunk.counted is not None:
        cells = chunk.counted.cells
        kinds = dict.fromkeys(cells.dates, "date") | dict.fromkeys(cells.categories, "category")
        if kinds.keys() - reading.kinds.keys():
            changes["kinds"] = {**kinds, **reading.kinds}
    if changes:
        raise Revised(replace(reading, **changes))


def check_levels(survey: Survey, reading: Reading) -> None:
    """Revise for a column with too many levels to keep. It is an identifier, or else the end will refuse it."""
    if (summary := survey.counted) is None:
        return
    crowded = {name for name, levels in summary.levels.items() if len(levels.rows) > MAX_WIDTH}
    if named := sorted(crowded & reading.roles.categorical):
        raise too_wide(f"the levels of {listed(named)} alone are more")
    if crowded:
        _check_categories(summary, crowded, reading)
        raise Revised(replace(reading, crowded=reading.crowded | crowded))


def check_whole(survey: Survey, reading: Reading) -> None:
    """Revise for what only all the rows together show."""
    if (summary := survey.counted) is None:
        return
    _check_categories(summary, summary.levels.keys() - reading.roles.categorical, reading)
    if cased := {name for name in survey.lowered if not only_truths(summary, name)} - reading.cased:
        raise Revised(replace(reading, cased=reading.cased | cased))
    unused = frozenset(survey.unused(reading)[0])
    if unused != reading.unused and reading.column_options.missing in ("drop", "error"):
        raise Revised(replace(reading, unused=unused))


def _check_categories(summary: Summary, names: set[str], reading: Reading) -> None:
    """Words that filled one chunk may be strays among the whole column's numbers or dates."""
    if others := {name: kind for name in names if (kind := _kind(summary.levels[name], reading)) != "category"}:
        raise Revised(replace(reading, kinds={**reading.kinds, **others}, cased=reading.cased - others.keys()))


def _kind(levels: Levels, reading: Reading) -> Kind:
    """The kind of a short column that has the same levels in the same proportions."""
    share = min(1.0, _MINIATURE_ROWS / levels.rows.total())
    codes = np.repeat(np.arange(len(levels.rows)), np.ceil(share * np.array(list(levels.rows.values()))).astype(int))
    category = Category(list(levels.rows), codes)
    text = pl.Series(category.levels, dtype=pl.String).gather(codes)
    table = Table(np.full((len(codes), 1), np.nan), texts={0: text})
    readings = next(reading.notation(table).readings(table, [0]))
    numbers = np.fmax(readings.point, readings.comma)[0]
    words = readings.filled[0] & np.isnan(numbers)
    return WordyColumn(table, "", category, words, numbers).kind() if words.any() else "category"
