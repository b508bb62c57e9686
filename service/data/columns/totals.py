"""A spreadsheet's totals, subtotals and averages, which would otherwise be fitted as observations.

A label such as "Total" only raises the question. The numbers decide it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from service.data.columns.categories import vocabulary
from service.data.columns.notation import Notation
from service.data.columns.units import CURRENCY
from service.data.formats.naming import filled
from service.data.spelling import SPACERS, other_mark
from service.data.table import Hints, Table, default_names
from service.errors import TableError
from service.options import ReadOptions
from solver.arrays import Floats, Indices, Mask
from solver.results import Notice

_COLUMNS = 6  # from each side of the table, beside the target: enough to tell
_END_ROWS = 200  # at each end of a long table; all of it is searched only if these give a reason
_LAST_ROWS = 10  # among which a grand total stands, above any notes and averages
_LEAST_SUMMED = 8  # rows, whose sum in a single column is beyond chance
_SUMS = 8  # that stand for the inner rows of a chunk
_MOST_LISTED = 200
_ROUNDING = 2e-3  # a spreadsheet saves numbers as shown, so each may have been rounded
_SUM = (
    r"\b(?:(?:sub)?tota(?:ls?|le|al)|\w*summ[ae]|sum|\w*gesamt\w*|(?:over)?all|razem|celkem|итого|всего)\b"
    r"|[合小総总]\s?[計计]"
)
_STATISTICS: dict[str, Callable[..., Any]] = {
    r"average|mean|avg|mittelwert|durchschnitt|moyenne|promedio|平均": np.nanmean,
    "median": np.nanmedian,
    "min(?:imum)?": np.nanmin,
    "max(?:imum)?": np.nanmax,
    r"sd|std|st(?:d|andard)?\.? ?dev(?:iation)?": lambda rows, axis: np.nanstd(rows, axis, ddof=1),
}
_LABELS = [f"(?i){_SUM}", *(rf"(?i)^(?:\w+ )?(?:{words})\W*$" for words in _STATISTICS)]
_ANY_LABEL = "|".join(f"(?:{label})" for label in _LABELS)


def without_totals(table: Table, notation: Notation, target: str | None, whole_file: bool = True) -> Table:
    """Refuse to fit or score a file with totals. Once `skip_rows` has been given, they are only a doubt."""
    if notation.options.skip_rows is not None:
        return with_doubt_of_totals(table, notation, target)
    if (rows := _totals(table, notation, target)).size:
        remedy = _skipping(table, rows) + ("" if whole_file else " (and any like them further on)")
        raise TableError(f"{_finding(table, rows)}; {remedy}, or set `skip_rows` to [] if every row is data")
    return table


def with_doubt_of_totals(table: Table, notation: Notation, target: str | None = None) -> Table:
    """The table, with a warning about any totals; unless an empty `skip_rows` says that every row is data."""
    if notation.options.skip_rows == [] or not (rows := _totals(table, notation, target)).size:
        return table
    return table.warned(
        Notice("totals_row", f"Read as data, but {_finding(table, rows)}; {_skipping(table, rows)}.", "doubt")
    )


def condensed(table: Table, y: Floats, numbers: Floats) -> Floats:
    """A chunk's first row, a few sums of the rows between, and its last rows. The first column is their line."""
    last = np.arange(len(y))[-_LAST_ROWS:]
    starts = np.unique([0, *np.linspace(min(1, last[0]), last[0], _SUMS + 1, dtype=int), *last])
    values = np.nan_to_num(np.column_stack([y, numbers[:, : 2 * _COLUMNS - 1]]), copy=False)
    return np.column_stack([list(map(table.line, starts)), np.add.reduceat(values, starts)])


def refuse_condensed_totals(rows: Floats) -> None:
    """For a file that is never in memory at once: a row that sums up the others also sums up their sums."""
    slots = {name: slot for slot, name in enumerate(default_names(rows.shape[1] - 1))}
    table = Table(rows[:, 1:], slots, lines=rows[:, 0].astype(int).tolist(), line_word="line")
    without_totals(table, Notation(table, ReadOptions(), Hints()), None)


def _finding(table: Table, rows: Indices) -> str:
    if len(rows) == 1:
        return f"{table.place(rows[0])} looks like a totals row, as it sums up other rows"
    return f"{table.place(rows[0])} and {len(rows) - 1:,} more look like totals, as they sum up other rows"


def _skipping(table: Table, rows: Indices) -> str:
    if len(rows) > _MOST_LISTED:
        return "remove them, or list them in `skip_rows`"
    return f"add {list(map(table.line, rows))} to `skip_rows`"


def _totals(table: Table, notation: Notation, target: str | None) -> Indices:
    """The rows that sum up others, ascending."""
    if not table.is_sheet or table.n_rows < 3:
        return np.empty(0, np.int64)
    every = list(table.slots.values())
    slots = sorted({*every[:_COLUMNS], *every[-_COLUMNS:], *([table.slots[target]] if target else [])})
    if table.n_rows > 2 * _END_ROWS:
        rows = np.r_[:_END_ROWS, table.n_rows - _END_ROWS : table.n_rows]
        if not _Search(
            replace(table, rows=rows if table.rows is None else table.rows[rows]), notation, slots
        ).has_signs():
            return np.empty(0, np.int64)
    return np.flatnonzero(_Search(table, notation, slots).totals())


class _Search:
    """Some columns of a table, as numbers and labels."""

    def __init__(self, table: Table, notation: Notation, slots: list[int]) -> None:
        (self._numbers, self._labels), self._n_rows = _cells(table, notation, slots), table.n_rows
        self._nameless = ~filled(table, slots[0])  # as subtotals often are

    @np.errstate(invalid="ignore", over="ignore")
    def totals(self) -> Mask:
        """The rows that a label marks and their numbers bear out, and those that are sums beyond chance."""
        found = np.zeros(self._n_rows, np.bool_)
        for rows, verified in self._labelled():
            found[rows] |= 2 * verified.sum() > len(rows)
        plain = np.flatnonzero(~found)
        last = np.arange(len(plain)) >= max(_LEAST_SUMMED, len(plain) - _LAST_ROWS)
        found[plain[list(_subtotals(self._numbers[plain], self._nameless[plain] | last))]] = True
        # A grand total, above the other rows or below them, passes over the subtotals.
        plain = np.flatnonzero(~found)
        for rows, n_ends in [(plain[::-1], 1), (plain, _LAST_ROWS)][: 1 + found.any()]:
            found[rows[-n_ends:]] |= _sum_up(self._numbers[rows], np.arange(len(rows)) >= _LEAST_SUMMED)[-n_ends:]
        return found

    def has_signs(self) -> bool:
        """For the two ends of a table: whether they have totals, a label, or a row that may sum up the middle."""
        sizes = np.nan_to_num(np.abs(self._numbers))
        edges = np.maximum(sizes[0], sizes[-_LAST_ROWS:].max(axis=0))
        stands_out = (edges / 2 > sizes[1:-_LAST_ROWS].max(axis=0)).any()
        return bool(stands_out or self._labels[:, np.r_[0, -_LAST_ROWS:0]].any() or self.totals().any())

    def _labelled(self) -> Iterator[tuple[Indices, Mask]]:
        """The rows with each kind of label, and which of them hold what it says."""
        marked = self._labels.any(axis=0)
        if (rows := np.flatnonzero(self._labels[0])).size:
            yield rows, _are_sums(self._numbers, marked, rows)
        for has_label, statistic in zip(self._labels[1:], _STATISTICS.values(), strict=True):
            if 0 < len(rows := np.flatnonzero(has_label)) <= _MOST_LISTED:
                yield rows, np.array([_is_statistic(self._numbers, marked, row, statistic) for row in rows.tolist()])


def _cells(table: Table, notation: Notation, slots: list[int]) -> tuple[Floats, Mask]:
    """Some columns as numbers, roughly read; and for each of `_LABELS`, the rows that have it."""
    numbers, labels = np.array(table.block(slots), order="F"), np.zeros((len(_LABELS), table.n_rows), np.bool_)
    if not (written := [at for at, slot in enumerate(slots) if slot in table.texts]):
        return numbers, labels
    words, codes = vocabulary(table.stacked_text(slots[at] for at in written))
    codes = codes.reshape(len(written), -1).T
    mark = notation.decimal or notation.hints.decimal or table.usual_decimal or "."
    bare = words.str.replace_all(f"{CURRENCY}|[%{SPACERS}{other_mark(mark)}]", "").str.replace(",", ".", literal=True)
    numbers[:, written] = np.fmax(numbers[:, written], bare.cast(pl.Float64, strict=False).to_numpy()[codes])
    short = words.str.len_bytes() < 60
    if (short & words.str.contains(_ANY_LABEL)).any():
        for rows, label in zip(labels, _LABELS, strict=True):
            rows[:] = (short & words.str.contains(label)).fill_null(False).to_numpy()[codes].any(axis=1)
    return numbers, labels


def _are_sums(numbers: Floats, marked: Mask, rows: Indices) -> Mask:
    """Whether each row sums the unmarked ones next to it, above or below, or all those above, or all."""
    values = np.nan_to_num(numbers) * ~marked[:, None]
    sums, counts = (np.pad(part.cumsum(axis=0), ((1, 0), (0, 0))) for part in (values, values != 0))
    edges, own, verified = np.r_[0, rows, len(numbers)], numbers[rows], np.zeros(len(rows), np.bool_)
    for start, stop in ((edges[:-2], rows), (rows, edges[2:]), (0, rows), (0, -1)):
        total, terms = sums[stop] - sums[start], counts[stop] - counts[start]
        equal = (np.abs(own - total) <= _ROUNDING * np.abs(total)) & (terms >= 2)
        # Other columns may hold rates. But then the one sum must be too large to be a coincidence of small counts.
        most = 2 * equal.sum(axis=1) >= np.count_nonzero(np.nan_to_num(own), axis=1).clip(1)
        verified |= most | (equal & (terms >= 3) & ((np.abs(own) >= 10) | (own % 1 != 0))).any(axis=1)
    return verified


def _is_statistic(numbers: Floats, marked: Mask, row: int, statistic: Callable[..., Any]) -> bool:
    """Whether all of a row's numbers are this statistic of the unmarked rows: of all, or of the run just above it."""
    plain, there = np.flatnonzero(~marked), ~np.isnan(numbers[row])
    above = plain[plain < row]
    for rows in (plain, np.split(above, np.flatnonzero(np.diff(above) > 1) + 1)[-1]):
        if len(rows) >= 3 and there.any():
            values = numbers[np.ix_(rows, there)]
            spread = np.fmax.reduce(values) - np.fmin.reduce(values)
            margin = spread * (0.01 if np.count_nonzero(spread) > 1 else 0.001)
            enough = (np.count_nonzero(~np.isnan(values), axis=0) > 1).all() and spread.any()
            if enough and (np.abs(numbers[row, there] - statistic(values, axis=0)) <= margin).all():
                return True
    return False


def _subtotals(numbers: Floats, likely: Mask) -> Iterator[int]:
    """Each row that sums those since the last such row."""
    start, size = 0, 2 * _END_ROWS
    while start < len(numbers):
        window = slice(start, start + size)
        if (found := np.flatnonzero(_sum_up(numbers[window], likely[window], 2 if start else 3))).size:
            yield start + int(found[0])
            start, size = start + int(found[0]) + 1, 4 * int(found[0])
        elif window.stop >= len(numbers):
            return
        else:
            size *= 8


def _sum_up(numbers: Floats, likely: Mask, least_terms: int = 3) -> Mask:
    """The rows in which most columns hold the sum of all above. Two must be beyond chance, or one in a `likely` row."""
    above, rows = np.nan_to_num(numbers[:-1]), numbers[1:]
    sums = above.cumsum(axis=0)
    found, sizes, errors = np.zeros(len(numbers), np.bool_), np.abs(sums), np.abs(rows - sums)
    if ((errors <= _ROUNDING * sizes) & (sizes > 0))[least_terms - 1 :].any():
        largest, terms = np.maximum.accumulate(np.abs(above)), (above != 0).cumsum(axis=0)
        # In a series that doubles, each term is nearly the sum of all before it; but only twice the largest.
        equal = (errors <= np.where(sizes >= 3 * largest, _ROUNDING, 1e-9) * sizes) & (terms > 0)
        telling = (equal & (sizes > largest) & (terms >= least_terms)).sum(axis=1)
        found[1:] = (2 * equal.sum(axis=1) > (~np.isnan(rows) & (terms > 0)).sum(axis=1)) & (telling >= 2 - likely[1:])
    return found
