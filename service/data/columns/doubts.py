"""What a colleague would ask about on seeing the columns, before any fit."""

from collections.abc import Iterator, Mapping

import numpy as np

from service.data.columns import dates
from service.data.columns.extremes import Extremes
from service.data.columns.summary import Summary, date_columns
from service.data.spelling import label
from service.errors import listed, quoted
from solver.results import Notice

_LEAST_COUNTED = 20  # rows; in fewer, 1, 2, 3 are as likely to be doses or days
_YEARS = range(1700, 2101)  # a column that begins at one of these is a trend
_MOST_VALUES = 4  # that a warning names


def sentinels(summary: Summary, target: str, of_target: Extremes | None) -> Iterator[Notice]:
    """Values such as −200 that seem to stand for "missing"."""
    found: dict[str, dict[str, int]] = {}  # by value, its rows in each column
    for _, value, count in of_target.sentinels() if of_target else ():
        found.setdefault(label(value), {})[target] = count
    for column, value, count in summary.extremes.sentinels(date_columns(summary.names, summary.dates)):
        name = summary.names[column]
        found.setdefault(dates.as_text(value) if name in summary.dates else label(value), {})[name] = count
    parts = [f"{value} in {listed(list(rows), list(rows.values()))}" for value, rows in found.items()][:_MOST_VALUES]
    if parts:
        message = f"Far from all other values, and fitted as they stand (rows): {'; '.join(parts)}. "
        yield Notice("suspected_sentinel", message + "If that is a code for missing, list it in `na_values`.", "doubt")


def row_counters(summary: Summary, n_read: int, time_column: str | None) -> Iterator[Notice]:
    """Columns that number the rows: in order, perhaps with gaps, or in any order without. `n_read` rows were read."""
    low, high = summary.extremes.low, summary.extremes.high
    with np.errstate(invalid="ignore", over="ignore"):
        span, total = high - low + 1, summary.weights * (low + high) / 2
    shuffled = (span == summary.n_rows) & (summary.sums == total)
    counting = np.flatnonzero(shuffled | (summary.extremes.rising & (span <= 1.5 * n_read)))
    names = [summary.names[column] for column in counting if int(low[column]) not in _YEARS]
    if summary.n_rows >= _LEAST_COUNTED and (names := [n for n in names if n not in (time_column, *summary.dates)]):
        message = f"These features only count the rows: {listed(names)}. Name them in `exclude`; or, if the rows are "
        yield Notice("row_counter", message + "in time order and you want the trend, in `time_column`.", "doubt")


def thousands(cells: Mapping[str, str]) -> Iterator[Notice]:
    """Columns whose points were read as separators only because other columns have decimal commas."""
    if cells:
        message = (
            f"In {listed(list(cells))}, the point in a number such as {quoted(next(iter(cells.values())))} was read as "
            "separating thousands, since other columns have decimal commas. If it is a decimal point, write it as a "
            "comma; if not, set `decimal` to ','."
        )
        yield Notice("thousands", message, "doubt")


def unused_na_values(values: list[str]) -> Iterator[Notice]:
    """Members of `na_values` that may be mistyped."""
    if values:
        message = f"No cell of the columns in use is {listed(values)}; check `na_values`, which takes each value apart."
        yield Notice("unused_na_values", message, "doubt")
