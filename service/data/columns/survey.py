"""What only all the training rows together show: which columns can be features, and which rows are left out.

Each chunk is surveyed alone, and the surveys merge. A table in memory is the case of one chunk.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from service.data.columns import calendar, doubts
from service.data.columns.calendar import Part
from service.data.columns.extremes import Extremes
from service.data.columns.holdout import held_out
from service.data.columns.notation import unmatched
from service.data.columns.rows import Interpreter, Rows, Schema, hints_for
from service.data.columns.summary import Distinct, Levels, Summary, summarise
from service.data.columns.targets import omitted_rows
from service.data.formats.reading import Data, read
from service.data.formats.skipping import empty_rows
from service.errors import TableError, counted, listed
from service.limits import Allowance
from service.options import ColumnOptions
from solver.arrays import Floats
from solver.results import Level, Notice


@dataclass(frozen=True, eq=False)
class Survey:
    """What some rows hold."""

    schema: Schema  # as these rows show it
    summary: Summary | None = None  # None if there are no rows
    omitted: Counter[str] = field(default_factory=Counter)  # the rows left out, by cause
    gaps: Counter[str] = field(default_factory=Counter)  # the missing cells of each role's column
    warnings: dict[str, Notice] = field(default_factory=dict)  # the format's first of each code
    target: Extremes | None = None  # if it holds numbers
    matched: frozenset[float | str] = frozenset()  # as `Notation` has them
    calendar: dict[tuple[str, Part], Levels] = field(default_factory=dict)  # of the dates that the option asks for
    added: dict[str, Floats] = field(default_factory=dict)  # Σ w·a and Σ w, for each of `Rows.added`
    # What stands in for the rows, where they cannot be kept.
    crowded: dict[str, Distinct] = field(default_factory=dict)
    values: dict[str, Distinct] = field(default_factory=dict)  # of the columns that `curves` names
    fold_values: Distinct | None = None  # of the fold, group or time column
    target_values: frozenset[float] = frozenset()  # as `few_values` gives them
    condensed: dict[str, Floats] = field(default_factory=dict)  # by file, for finding a row of totals

    @classmethod
    def of(cls, rows: Rows, interpreter: Interpreter) -> Survey:
        """Survey one chunk, which `interpreter` gave."""
        y, weights = rows.values["y"], np.asarray(rows.values.get("weights", np.broadcast_to(1.0, rows.n_rows)))
        thousands = {name: cell for name, cell in rows.notation.thousands.items() if name not in rows.cells.categories}
        return cls(
            target=Extremes.of(y[:, None]) if isinstance(y, np.ndarray) and rows.n_rows else None,
            added={role: np.array([weights @ values, weights.sum()]) for role, values in rows.added().items()},
            matched=frozenset(rows.notation.matched),
            schema=interpreter.schema.updated(rows),
            calendar=_calendar(rows, interpreter),
            summary=summarise(rows.cells, rows.numbers("weights")) if rows.n_rows else None,
            omitted=rows.omitted + Counter(empty=rows.table.n_empty),
            gaps=Counter({name: len(found) for name, found in rows.gaps.items()}),
            warnings={notice.code: notice for notice in (*rows.table.warnings, *doubts.thousands(thousands))},
        )

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.summary.n_rows if self.summary else 0

    def merge(self, later: Survey) -> Survey:
        """The survey of both sets of rows, which must agree on their schema."""
        omitted, warnings = self.omitted + later.omitted, self.warnings | later.warnings | self.warnings
        if self.omitted["empty"] and later.omitted["empty"]:
            warnings["empty_rows"] = empty_rows(omitted["empty"])
        return Survey(
            schema=self.schema,
            summary=_either(self.summary, later.summary, Summary.merge),
            omitted=omitted,
            gaps=self.gaps + later.gaps,
            warnings=warnings,
            target=_either(self.target, later.target, Extremes.merge),
            added=_by_key(self.added, later.added, np.add),
            matched=self.matched | later.matched,
            crowded=_by_key(self.crowded, later.crowded, Distinct.merge),
            calendar=_by_key(self.calendar, later.calendar, Levels.merge),
            values=_by_key(self.values, later.values, Distinct.merge),
            fold_values=_either(self.fold_values, later.fold_values, Distinct.merge),
            target_values=frozenset(sorted(self.target_values | later.target_values)[:3]),
            condensed=_by_key(self.condensed, later.condensed, lambda *both: np.concatenate(both)),
        )


class Chunks(ABC):
    """Training rows that can be gone through again."""

    interpreter: Interpreter

    @abstractmethod
    def survey(self) -> Survey:
        """Go through the rows."""

    def require_complete(self, unused: frozenset[str]) -> None:
        """From now on, leave out or refuse the rows with gaps that cannot be filled."""
        self.interpreter = replace(self.interpreter, unused=unused)


class OneChunk(Chunks):
    """A table in memory. It is read and interpreted once, and its rows are kept."""

    held_out: Rows | None  # no survey sees these

    def __init__(
        self, data: Data, options: ColumnOptions, allowance: Allowance, holdout: float = 0.0, seed: int = 0
    ) -> None:
        table = read(data, options, hints_for(options), allowance)
        self.interpreter = Interpreter.of(table, options)
        self.rows, self.held_out = self.interpreter.rows(table, whole_file=True), None
        if holdout and self.rows.n_rows:
            held = held_out(self.rows, holdout, seed)
            self.rows, self.held_out = self.rows.keep(~held), self.rows.keep(held)
            self.rows = replace(self.rows, omitted=self.rows.omitted + Counter(holdout=self.held_out.n_rows))

    def survey(self) -> Survey:
        return Survey.of(self.rows, self.interpreter)

    def require_complete(self, unused: frozenset[str]) -> None:
        self.rows = self.interpreter.complete(self.rows, unused)


@dataclass(frozen=True, eq=False)
class Findings:
    """What is known of the rows to fit."""

    schema: Schema
    summary: Summary
    unused: frozenset[str]  # the features that cannot be used
    calendar: dict[tuple[str, Part], Levels]
    added: dict[str, Floats]
    values: dict[str, Distinct]
    fold_values: Distinct | None
    target_values: frozenset[float]
    warnings: list[Notice]


def survey_columns(chunks: Chunks) -> Findings:
    """Survey the rows; and once more, if some must be left out for their gaps."""
    survey, interpreter = chunks.survey(), chunks.interpreter
    warnings = [
        *survey.warnings.values(),
        *omitted_rows(interpreter.roles.get("target"), survey.n_rows, survey.omitted),
    ]
    summary = _summary(survey)
    identifiers = {name: len(summary.levels[name].rows) for name in summary.identifiers(interpreter.categorical)}
    identifiers |= {name: survey.crowded[name].estimate() for name in interpreter.features if name in survey.crowded}
    lead = "These columns were left out as identifiers; name one in `categorical` to keep it (distinct values)"
    warnings += about_columns("identifier", lead, identifiers)
    lead = "These columns have no values and were left out; check that the export filled them"
    warnings += about_columns("empty_column", lead, summary.empty())
    warnings += doubts.sentinels(summary, interpreter.roles.get("target", "y"), survey.target)
    warnings += doubts.row_counters(
        summary, survey.n_rows + survey.omitted.total(), interpreter.roles.get("time_column")
    )
    warnings += doubts.unused_na_values(unmatched(interpreter.options.na_values or (), survey.matched))
    unused = frozenset([*identifiers, *summary.empty()])

    features = {} if interpreter.imputes else summary.missing()
    if gaps := dict(survey.gaps) | {name: count for name, count in features.items() if name not in unused}:
        chunks.require_complete(unused)
        survey = chunks.survey()
        warnings += _incomplete(gaps, summary.n_rows, survey.n_rows)
        summary = _summary(survey)
    return Findings(
        survey.schema,
        summary,
        unused,
        survey.calendar,
        survey.added,
        survey.values,
        survey.fold_values,
        survey.target_values,
        warnings,
    )


def about_columns(
    code: str, lead: str, columns: Sequence[str] | Mapping[str, int], level: Level = "note"
) -> list[Notice]:
    """A warning that lists some columns, with any counts; none if there are none. It is short however many they are."""
    counts = list(columns.values()) if isinstance(columns, Mapping) else None
    return [Notice(code, f"{lead}: {listed(list(columns), counts)}.", level)] if columns else []


def _calendar(rows: Rows, interpreter: Interpreter) -> dict[tuple[str, Part], Levels]:
    if not interpreter.options.calendar:
        return {}
    asked = interpreter.named_by("calendar") or rows.cells.names
    return {
        (name, part): Levels.of(calendar.part_of(rows.cells.column(name), part), rows.numbers("weights"))
        for name in asked
        if name in rows.cells.dates or (interpreter.schema.kinds.get(name) == "date" and name in rows.cells.names)
        for part in calendar.LEVELS
    }


def _summary(survey: Survey) -> Summary:
    assert survey.summary is not None
    return survey.summary.with_level_names()


def _incomplete(gaps: Mapping[str, int], n_rows: int, n_complete: int) -> list[Notice]:
    """The warning about the rows dropped for their gaps, which are counted by column; a refusal if none is left."""
    gaps = dict(sorted(gaps.items(), key=lambda gap: (-gap[1], gap[0])))
    if not n_complete:
        columns = listed(list(gaps), list(gaps.values()))
        raise TableError(f"missing=drop leaves no row; the columns with missing cells are {columns}")
    lead = f"Left out {counted(n_rows - n_complete, 'row')} with missing values; to keep them, set missing=impute, "
    lead += "or name some of these columns in `exclude` (cells)"
    return about_columns("dropped_rows", lead, gaps, "doubt" if 2 * n_complete < n_rows else "note")


def _either[Value](first: Value | None, second: Value | None, merge: Callable[[Value, Value], Value]) -> Value | None:
    return second if first is None else first if second is None else merge(first, second)


def _by_key[Key, Value](
    first: dict[Key, Value], second: dict[Key, Value], merge: Callable[[Value, Value], Value]
) -> dict[Key, Value]:
    return first | second | {key: merge(first[key], second[key]) for key in first.keys() & second.keys()}
