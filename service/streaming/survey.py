"""What is learnt from reading some rows. The surveys of chunks merge into that of the whole source."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import polars as pl

from service.streaming.distinct import Distinct
from service.streaming.rows import Interpreted, Reading, Rows, text_of
from service.tables import Inputs, TableError, notices
from service.tables.categories import Category
from service.tables.errors import listed
from service.tables.notation import Notation
from service.tables.spelling import TRUTH
from service.tables.summary import Summary, summarise
from service.tables.table import Table
from service.tables.targets import uncounted
from service.tables.training import incomplete, learn_inputs, left_out
from solver.results import Notice

Part = TypeVar("Part")

MAX_WIDTH = 4096


@dataclass(frozen=True, eq=False)
class Survey:
    """A summary is None if it would be of no rows."""

    counted: Summary | None = None  # the rows with a target and a weight
    complete: Summary | None = None  # those of them that `missing` keeps
    omitted: Counter[str] = field(default_factory=Counter)  # the other rows, by cause
    gaps: Counter[str] = field(default_factory=Counter)
    crowded: dict[str, Distinct] = field(default_factory=dict)
    fold_source: Distinct | None = None
    lowered: frozenset[str] = frozenset()  # categories that held only true and false in some chunk
    warnings: dict[str, Notice] = field(default_factory=dict)  # the reader's first of each code

    @classmethod
    def of(cls, table: Table, chunk: Interpreted, reading: Reading) -> "Survey":
        """Survey one chunk."""
        targets, counted, complete = chunk.targets, chunk.counted, chunk.complete
        warnings = {notice.code: notice for notice in table.warnings}
        empty = table.numbers.shape[0] - table.n_rows if warnings.pop("empty_rows", None) else 0
        omitted = Counter(target=targets.without_target, weight=targets.without_weight, empty=empty)
        if counted is None:
            return cls(omitted=omitted, warnings=warnings)
        summary = summarise(counted.cells, counted.weights)
        kept = summary if complete is counted else summarise(complete.cells, complete.weights) if complete else None
        return cls(
            counted=summary,
            complete=kept,
            omitted=omitted,
            gaps=Counter(chunk.gaps),
            crowded={name: Distinct.of(text_of(targets.table, name, chunk.notation)) for name in reading.crowded},
            fold_source=_fold_source(complete) if complete else None,
            lowered=frozenset(name for name in summary.levels if only_truths(summary, name)),
            warnings=warnings,
        )

    def merge(self, later: "Survey") -> "Survey":
        """The survey of both sets of rows."""
        both = self.crowded.keys() & later.crowded.keys()
        return Survey(
            counted=_merged(self.counted, later.counted, Summary.merge),
            complete=_merged(self.complete, later.complete, Summary.merge),
            omitted=self.omitted + later.omitted,
            gaps=self.gaps + later.gaps,
            crowded=self.crowded | later.crowded | {at: self.crowded[at].merge(later.crowded[at]) for at in both},
            fold_source=_merged(self.fold_source, later.fold_source, Distinct.merge),
            lowered=self.lowered | later.lowered,
            warnings=self.warnings | later.warnings | self.warnings,
        )

    @property
    def n_rows(self) -> int:
        """The number of rows to fit."""
        return self.complete.n_rows if self.complete else 0

    def unused(self, reading: Reading) -> tuple[set[str], list[Notice]]:
        """The columns that give no feature, and the warnings that say so. A crowded column never gives one."""
        assert self.counted is not None
        crowded = {name: self.crowded[name].estimate() for name in reading.header.slots if name in self.crowded}
        return left_out(self.counted, reading.roles.categorical, crowded)

    def conclude(self, reading: Reading) -> tuple[Inputs, list[Notice]]:
        """The model's inputs, and the warnings that an upload of the same rows would get."""
        n_counted = self.counted.n_rows if self.counted else 0
        warnings = list(self.warnings.values())
        if self.omitted["empty"]:
            warnings.append(Notice("empty_rows", f"Skipped empty rows among the data ({self.omitted['empty']:,})."))
        target = reading.roles.special["target"]
        warnings += uncounted(target, n_counted, self.omitted["target"], self.omitted["weight"])
        if wide := [name for name, values in self.crowded.items() if 2 * values.estimate(singles=True) <= n_counted]:
            raise too_wide(f"the levels of {listed(sorted(wide))} alone are more")
        unused, about_unused = self.unused(reading)
        warnings += [*about_unused, *(incomplete(self.gaps, n_counted, self.n_rows) if self.gaps else ())]
        assert self.complete is not None
        notation = Notation(replace(reading.header, decimal=reading.decimal), reading.read_options)
        notation.orders.update(filter(None, [reading.date_order]))
        inputs = learn_inputs(reading.header, reading.roles, notation, self.complete, unused)
        if len(inputs.feature_names) > MAX_WIDTH:
            raise too_wide(f"this one has {len(inputs.feature_names):,}")
        return inputs, [*warnings, *notices.encoded(inputs, self.complete)]


def too_wide(finding: str) -> TableError:
    """The refusal of more features than moments can hold."""
    return TableError(
        f"a source may have at most {MAX_WIDTH:,} encoded columns, and {finding}; name some columns in `exclude`"
    )


def only_truths(summary: Summary, name: str) -> bool:
    """Whether a category has levels, and none but true and false."""
    levels = summary.levels[name].rows
    return any(levels) and all(level is None or level.lower() in TRUTH for level in levels)


def _fold_source(rows: Rows) -> Distinct | None:
    column = rows.fold_source
    if isinstance(column, Category):
        return Distinct.of(pl.Series(column.levels, dtype=pl.String).gather(column.codes))
    return None if column is None else Distinct.of(pl.Series(column))


def _merged(first: Part | None, second: Part | None, merge: Callable[[Part, Part], Part]) -> Part | None:
    return second if first is None else first if second is None else merge(first, second)
