"""What a file holds and how it was read, for checking it and choosing the target before a fit."""

from collections.abc import Iterator
from math import isfinite
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from service.data.columns import dates, doubts
from service.data.columns.cells import Cells, interpret
from service.data.columns.notation import Notation, unmatched
from service.data.columns.summary import Summary, summarise
from service.data.formats.reading import read
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import BYTES_PER_COLUMN, Allowance
from service.options import DateOrder, DecimalMark, ReadOptions
from solver.results import Level

PreviewKind = Literal["number", "date", "category", "identifier", "empty", "unreadable"]
_Value = float | str | None

_MOST_PROBLEMS = 50
_LIKE_THE_OTHERS = "This column, or one near it, has a problem like the others."
_FIRST_ROWS = 5
_MOST_SHOWN = 10_000  # columns whose first cells are given
_LONGEST_CELL = 100  # characters


class PreviewColumn(BaseModel):
    """One column of a file. Its values are as they were read, with a date as its day in ISO 8601."""

    name: str = Field(description="The name to use in options.")
    kind: PreviewKind = Field(description="How a fit would read it.")
    problem: str | None = Field(default=None, description="Why it is unreadable.")
    n_missing: int | None = Field(default=None, description="How many of its cells are missing, if it is readable.")
    min: _Value = Field(default=None, description="Its least number, or earliest date.")
    max: _Value = Field(default=None, description="Its greatest, or latest.")
    unit: str | None = Field(default=None, description="What its numbers were written in: a currency, `%` or `time`.")
    n_levels: int | None = Field(default=None, description="How many different labels it has, if it holds any.")
    first: list[_Value] | None = Field(
        default=None,
        description=f"Its first {_FIRST_ROWS} cells, with null for a missing one and text cut to {_LONGEST_CELL} "
        f"characters. Only the first {_MOST_SHOWN:,} columns have them.",
    )


class PreviewNotice(BaseModel):
    """Something to know before fitting, as a fit would warn of it."""

    code: str = Field(description="The kind of warning, for programs.")
    message: str = Field(description="The warning in words.")
    level: Level = Field(description="`note` for a routine choice, `doubt` for something to act on.")


class Preview(BaseModel):
    """What a file holds."""

    n_rows: int = Field(description="The number of data rows.")
    columns: list[PreviewColumn] = Field(description="The columns, in order.")
    has_target: bool = Field(description="Whether the file carries its own target, as libsvm files do.")
    sheet: str | None = Field(description="The sheet that was read, if the file is a workbook.")
    decimal: DecimalMark | None = Field(description="The decimal mark, if it was given or the text shows one.")
    date_order: DateOrder | None = Field(description="The order of dates, if it was given or any date depends on it.")
    warnings: list[PreviewNotice] = Field(description="What was skipped or guessed, and values that seem to be codes.")


def preview(file: bytes, options: ReadOptions, allowance: Allowance) -> Preview:
    """Read a file and say what each column is."""
    table = read(file, options, Hints(), allowance)
    allowance.memory.grow_by(2 * BYTES_PER_COLUMN * len(table.slots))
    notation = Notation(table, options, Hints())
    described: dict[str, PreviewColumn] = {}
    notices = list(table.warnings)
    for names, cells in _parts(table, notation):
        if isinstance(cells, str):
            described |= {name: _unreadable(table, name, cells) for name in names}
        else:
            summary = summarise(cells, None).with_level_names()
            described |= {column.name: column for column in _readable(table, cells, summary, notation)}
            notices += doubts.sentinels(summary, "", None)
    numbers = {name for name, column in described.items() if column.kind == "number"}
    notices += doubts.thousands({name: cell for name, cell in notation.thousands.items() if name in numbers})
    notices += doubts.unused_na_values(unmatched(options.na_values or (), notation.matched))
    kinds = {notice.code: notice for notice in notices}  # one of a kind, however many parts were read
    return Preview(
        n_rows=table.n_rows,
        columns=[described[name] for name in table.slots],
        has_target=table.labels is not None,
        sheet=table.sheet,
        decimal=notation.decimal,
        date_order=notation.date_order,
        warnings=[PreviewNotice(**vars(notice)) for notice in kinds.values()],
    )


def _parts(table: Table, notation: Notation) -> Iterator[tuple[list[str], Cells | str]]:
    """Columns with their cells, or else their problem: all at once, and if one is unreadable, each half in turn."""
    pending, problems = [list(table.slots)], 0
    while pending:
        part = pending.pop()
        try:
            yield part, interpret(table, dict.fromkeys(part), notation)
        except TableError as error:
            if len(part) == 1 or problems >= _MOST_PROBLEMS:
                yield part, str(error) if len(part) == 1 else _LIKE_THE_OTHERS
                problems += 1
            else:
                pending += [part[len(part) // 2 :], part[: len(part) // 2]]


def _readable(table: Table, cells: Cells, summary: Summary, notation: Notation) -> Iterator[PreviewColumn]:
    missing, head = summary.missing(), cells.keep(np.arange(table.n_rows) < _FIRST_ROWS)
    unused: dict[str, PreviewKind] = dict.fromkeys(summary.identifiers(), "identifier")
    unused.update(dict.fromkeys(summary.empty(), "empty"))

    def column(name: str, kind: PreviewKind, **facts: Any) -> PreviewColumn:
        return PreviewColumn(name=name, kind=unused.get(name, kind), n_missing=missing.get(name, 0), **facts)

    numbers = head.numbers[:, :_MOST_SHOWN]
    firsts = (numbers if isinstance(numbers, np.ndarray) else numbers.toarray()).T.tolist()
    ranges = zip(cells.names, summary.extremes.low.tolist(), summary.extremes.high.tolist(), strict=True)
    for at, (name, *ends) in enumerate(ranges):
        is_date = name in cells.dates
        values = ends + (firsts[at] if _is_shown(table, name) else [])
        low, high, *first = (_number(value, is_date) for value in values)
        kind: PreviewKind = "date" if is_date else "number"
        yield column(name, kind, min=low, max=high, unit=notation.units.get(name), first=first or None)
    for name, category in head.categories.items():
        labels = [_short(category.levels[code]) for code in category.codes] if _is_shown(table, name) else None
        yield column(name, "category", n_levels=len(summary.levels[name].rows.keys() - {None}), first=labels)


def _unreadable(table: Table, name: str, problem: str) -> PreviewColumn:
    """Its first cells are as the file has them."""
    first = None
    if _is_shown(table, name):
        first = list(map(_short, table.keep(np.arange(table.n_rows) < _FIRST_ROWS).as_given(table.slots[name])))
    return PreviewColumn(name=name, kind="unreadable", problem=problem, first=first)


def _is_shown(table: Table, name: str) -> bool:
    return table.slots[name] < _MOST_SHOWN


def _number(value: float, is_date: bool) -> _Value:
    return None if not isfinite(value) else dates.as_text(value) if is_date else value


def _short(cell: _Value) -> _Value:
    return cell[:_LONGEST_CELL] if isinstance(cell, str) else cell
