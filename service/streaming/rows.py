"""One chunk's rows, interpreted by the code that interprets an upload."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from service.tables import ColumnOptions, Inputs, ReadOptions, TableError
from service.tables.categories import Category, of_text, with_numbers
from service.tables.cells import Cells, interpret
from service.tables.errors import listed
from service.tables.kinds import Kind
from service.tables.notation import Notation
from service.tables.options import DateOrder, DecimalMark
from service.tables.roles import Roles, hints_for
from service.tables.table import Hints, Table, folded
from service.tables.targets import Targets, counted_rows
from service.tables.training import complete_rows, per_row_columns
from solver.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Reading:
    """What an upload would decide from its whole table, so that no chunk may decide it alone.

    It begins as a guess, and `revision` corrects it.
    """

    read_options: ReadOptions
    column_options: ColumnOptions
    first_file: str
    header: Table  # without rows
    roles: Roles
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # the other features have held only numbers so far
    crowded: frozenset[str] = frozenset()  # text with too many levels for features; it is only counted
    cased: frozenset[str] = frozenset()  # True and False keep their case here, as other levels come with them
    unused: frozenset[str] = frozenset()  # their gaps drop no row
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None

    @classmethod
    def of(cls, table: Table, file: str, read_options: ReadOptions, column_options: ColumnOptions) -> "Reading":
        """The first guess, from the first chunk's names alone."""
        header = Table(np.empty((0, table.numbers.shape[1])), table.slots, named=table.named)
        roles = Roles.of(table, column_options)
        kinds = {name: kind for name, kind in roles.features.items() if kind}
        return cls(read_options, column_options, file, header, roles, kinds, unused=frozenset(roles.features))

    @property
    def hints(self) -> Hints:
        """What the reader must know: in a category, 007 is not 7."""
        hints = hints_for(self.column_options)
        labels = {folded(name) for name, kind in self.kinds.items() if kind == "category"}
        return replace(hints, text=hints.text | labels, decimal=self.decimal)

    def notation(self, table: Table) -> Notation:
        """What a chunk leaves ambiguous is read as in the others."""
        others = Inputs.model_construct(columns=[], decimal=self.decimal, date_order=self.date_order)
        return Notation(table, self.read_options, others)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that have a target and a weight."""

    cells: Cells
    y: Floats
    weights: Floats | None
    special: dict[str, Floats | Category]  # offsets, folds, groups and times, by option

    @property
    def fold_source(self) -> Floats | Category | None:
        """The column of folds, groups or times; a fit has at most one."""
        return next((column for option, column in self.special.items() if option != "offset_column"), None)

    def keep(self, mask: Mask) -> "Rows":
        """Only some of the rows."""
        special = {
            option: Category(column.levels, column.codes[mask]) if isinstance(column, Category) else column[mask]
            for option, column in self.special.items()
        }
        return Rows(self.cells.keep(mask), self.y[mask], None if self.weights is None else self.weights[mask], special)


@dataclass(frozen=True, eq=False)
class Interpreted:
    """A chunk, before and after `missing` has dropped rows. Either is None if it would be empty."""

    targets: Targets
    notation: Notation
    counted: Rows | None = None
    complete: Rows | None = None
    gaps: dict[str, int] = field(default_factory=dict)  # the missing cells that dropped rows, by column


def interpreted(table: Table, reading: Reading) -> Interpreted:
    """Apply `reading` to a chunk."""
    roles, notation, policy = reading.roles, reading.notation(table), reading.column_options.missing or "impute"
    weights = roles.special.get("weight_column")
    targets = counted_rows(table, notation, roles.special["target"], weights, drop_unweighted=policy == "drop")
    if not len(targets.y):
        return Interpreted(targets, notation)
    cells = _cells(targets.table, reading, notation)
    special, gaps = per_row_columns(targets.table, roles, notation)
    counted = Rows(cells, targets.y, targets.weights, special)
    if policy != "impute":
        gaps |= {name: found for name, found in cells.missing().items() if name not in reading.unused}
    if not gaps:
        return Interpreted(targets, notation, counted, counted)
    mask = complete_rows(targets.table, gaps, refuse=policy != "drop")
    complete = counted.keep(mask) if mask.any() else None
    return Interpreted(targets, notation, counted, complete, {name: len(found) for name, found in gaps.items()})


def text_of(table: Table, name: str, notation: Notation) -> pl.Series:
    """A column's text, with null for what is missing."""
    if table.slots[name] not in table.texts:
        return pl.Series([None] * table.n_rows, dtype=pl.String)
    return next(notation.cells(table, [table.slots[name]]))[1]


def _cells(table: Table, reading: Reading, notation: Notation) -> Cells:
    kinds = {name: reading.kinds.get(name) for name in reading.roles.features if name not in reading.crowded}
    cells = interpret(table, kinds, notation)
    for name in reading.cased - reading.crowded:
        written = next(of_text(text_of(table, name, notation), 1))
        beside_others = Category([*written.levels, "other"], written.codes)  # a level without rows is then dropped
        cells.categories[name] = with_numbers(beside_others, np.full(table.n_rows, np.nan))
    return cells


def check_names(table: Table, reading: Reading) -> None:
    """Refuse a chunk whose columns are not those of the first, in some order."""
    lacks = [name for name in reading.header.slots if name not in table.slots]
    if lacks or len(table.slots) > len(reading.header.slots):
        extra = [name for name in table.slots if name not in reading.header.slots]
        faults = [f"{verb} {listed(names)}" for verb, names in (("lacks", lacks), ("adds", extra)) if names]
        raise TableError(f"the columns differ from those of {reading.first_file}: it {' and '.join(faults)}")
