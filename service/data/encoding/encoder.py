"""From new rows to the features of a stored model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from service.data.columns import dates
from service.data.columns.cells import Cells, interpret
from service.data.columns.notation import Notation
from service.data.columns.targets import (
    Targets,
    exposures,
    numbers_of,
    omitted_rows,
    targets,
    with_events,
    with_exposure,
)
from service.data.columns.totals import with_doubt_of_totals, without_totals
from service.data.encoding.design import Design, Plan
from service.data.encoding.indicators import Unseen
from service.data.encoding.inputs import ADDED, MISSING_LEVEL, Inputs
from service.data.encoding.learning import imputed
from service.data.encoding.shortcut import Shortcut
from service.data.formats.reading import Data, read
from service.data.spelling import MISSING
from service.data.table import Hints, Names, Table, folded
from service.errors import TableError, counted, listed, quoted
from service.limits import BYTES_PER_LABEL, Allowance
from service.options import Kind, ReadOptions, ScoreOptions
from solver.arrays import Indices
from solver.results import Notice

_NOTATION_OPTIONS = tuple(ReadOptions.model_fields.keys() - {"columns"})
_NAMED_COLUMNS = 5  # in a warning
_LIKE_MISSING = frozenset(["", *MISSING])


class Encoder:
    """Prepared once for a model and the features it needs; safe to share between threads."""

    def __init__(self, inputs: Inputs, features: ArrayLike) -> None:
        """`features` are ascending indices into `inputs.feature_names`."""
        self._inputs = inputs
        self._plan = Plan(inputs, features)
        self._columns = [column["name"] for column in inputs.columns]
        self._without_target = [name for name in self._columns if name not in (inputs.target, inputs.event_column)]
        self._added = {getattr(inputs, role): role for role in ADDED if getattr(inputs, role)}
        self._needed = [*self._plan.kinds, *self._added]
        self._shortcut = Shortcut(self._plan, inputs, self._without_target)
        like_missing = {name: _LIKE_MISSING & own.position_of.keys() for name, own in self._plan.indicators.items()}
        self._hints = Hints(
            wanted=frozenset(
                map(folded, [*self._needed, *filter(None, [inputs.target, inputs.weight_column, inputs.event_column])])
            ),
            names=frozenset(map(folded, self._columns)),
            text=frozenset(map(folded, self._plan.indicators.keys() & self._plan.kinds.keys())),
            headerless=not inputs.named,
            decimal=inputs.decimal,
            date_order=inputs.date_order,
            na_values=inputs.na_values,
            na_default=inputs.na_default is not False,
            first_index=inputs.first_index,
            encoding=inputs.encoding,
            trained=True,
            units={folded(name): unit for name, unit in (inputs.units or {}).items()},
            levels_like_missing={folded(name): levels for name, levels in like_missing.items() if levels},
            last_years={
                folded(column["name"]): dates.last_year(column["min"], column.get("max"))
                for column in inputs.columns
                if column["kind"] == "date" and "min" in column
            },
        )

    def encode(self, data: Data, options: ReadOptions, allowance: Allowance, keep: Sequence[str] = ()) -> Design:
        """One row of features per input row, in order; and the columns to `keep`."""
        if isinstance(data, list) and all(getattr(options, name) is None for name in _NOTATION_OPTIONS):
            design = self._shortcut.design(data, options.columns)
            if design is not None and (not keep or (design := _with_plain_cells(design, data, keep))):
                allowance.check_shape(len(data), self._plan.width, what="X")
                return design
        kept = frozenset(map(folded, keep))
        hints = replace(self._hints, keeps_empty_rows=True, kept=kept, wanted=self._hints.wanted | kept)
        table = self._matched(read(data, options, hints, allowance))
        notation, slots = (
            Notation(table, options, self._hints),
            {name: table.slots[table.require(name, "keep")] for name in keep},
        )
        if faulty := [name for name, slot in slots.items() if slot in table.faults]:
            raise TableError(f"keep: {listed(faulty)} must hold single numbers, dates or texts")
        allowance.memory.grow_by(BYTES_PER_LABEL * table.n_rows * len(slots))
        cells = {name: table.as_given(slot) for name, slot in slots.items()}  # before reading changes any
        return replace(self._design(with_doubt_of_totals(table, notation), notation, allowance), kept=cells or None)

    def labelled(
        self, data: Data, options: ScoreOptions, kind: Kind | None, classes: Sequence[object], allowance: Allowance
    ) -> tuple[Design, Targets]:
        """The rows that have a target and a positive weight. Without `target` or `y`, the model's target is used."""
        target, y = options.target, options.y
        if target is not None and y is not None:
            raise TableError("y cannot be combined with target")
        hints = self._target_hints(target, kind, classes)
        table = read(data, options, hints, allowance)
        if target is None and y is None and table.labels is None:
            target = self._inputs.target
        table = self._matched(table, target)
        notation = Notation(table, options, hints)
        target = None if target is None else table.require(target, "target")
        weight_column = self._inputs.weight_column and table.names.find(self._inputs.weight_column)
        if weight_column and options.weights is not None:
            raise TableError("weights cannot be combined with the model's weight_column, which the data has")
        table = without_totals(table, notation, target)
        found = targets(table, notation, y if target is None else target, weight_column or options.weights, kind)
        event_column = self._inputs.event_column and table.require(self._inputs.event_column, "event_column")
        found = with_exposure(with_events(found, event_column, notation), self._inputs.exposure_column, notation)
        omitted = omitted_rows(target, len(found.y), found.omitted)
        design = self._design(found.table, notation, allowance)
        return replace(design, warnings=[*design.warnings, *omitted]), found

    def _target_hints(self, target: str | None, kind: Kind | None, classes: Sequence[object]) -> Hints:
        """With what is known of the column that holds the target, whatever it was called in training."""
        hints, own = self._hints, folded(self._inputs.target or "y")
        name = own if target is None else folded(target)
        like_missing = {name: levels} if (levels := _LIKE_MISSING.intersection(classes)) else {}
        return replace(
            hints,
            names=hints.names if target is None else hints.names | {name},
            wanted=hints.wanted | {name},
            text=hints.text | {name} if kind == "category" else hints.text,
            units={name: hints.units[own], **hints.units} if own in hints.units else hints.units,
            levels_like_missing={**hints.levels_like_missing, **like_missing},
        )

    def _design(self, table: Table, notation: Notation, allowance: Allowance) -> Design:
        """Encode a table that has the needed columns under the model's names."""
        added = {}
        if (name := self._inputs.offset_column) is not None:
            added["offset_column"] = offset = numbers_of(table, name, notation)
            table.refuse(np.isnan(offset), name, "the offset is missing")
        if (name := self._inputs.exposure_column) is not None:
            exposure = exposures(table, name, notation)
            table.refuse(np.isnan(exposure), name, "the exposure is missing")
            with np.errstate(divide="ignore"):  # without exposure, the mean is e^−∞
                added["exposure_column"] = np.log(exposure)
        cells = interpret(table, self._plan.kinds, notation)
        missing = {name: len(rows) for name, rows in cells.missing().items() if name not in cells.categories}
        beyond, out_of_range = self._plan.beyond_limits(cells), np.zeros(table.n_rows, np.bool_)
        for rows in beyond.values():
            out_of_range[rows] = True
        warnings = [*table.warnings, *imputed(missing), *self._out_of_range(table, cells, beyond)]
        matrix, unseen = self._plan.matrix(cells, allowance)
        warnings += _unseen_levels(unseen)
        return Design(matrix, added, unseen, warnings, out_of_range if self._plan.has_ranges else None)

    def _out_of_range(self, table: Table, cells: Cells, beyond: dict[str, Indices]) -> list[Notice]:
        """The warning about the rows in `beyond`, with the first of each column's as an example."""
        parts = []
        for name, rows in islice(beyond.items(), _NAMED_COLUMNS):
            column, written = (
                cells.names.index(name),
                dates.as_text if self._plan.kinds[name] == "date" else "{:.6g}".format,
            )
            value, low, high = map(
                written, (cells.numbers[rows[0], column], *(ends[column] for ends in self._plan.ranges))
            )
            example = f"as {value} at {table.place(rows[0])}, against {low} to {high}"
            parts.append(f"{quoted(name)} in {counted(len(rows), 'row')}, such {example}")
        lead = "These values lie far outside the training range; check their units, and do not trust their predictions"
        return _about("out_of_range", lead, parts, len(beyond))

    def _matched(self, table: Table, target: str | None = None) -> Table:
        """The table with the needed columns under the model's names."""
        if not table.named:
            return self._by_position(table, target)
        if all(name in table.slots for name in self._needed):
            return table
        spare = Names(table.slots.keys() - self._columns)
        found = {name: spare.find(name) for name in self._needed if name not in table.slots}
        if absent := [name for name, spelling in found.items() if spelling is None]:
            role = f"; it is the model's {self._added[absent[0]]}" if absent[0] in self._added else ""
            raise TableError(
                f"the model needs the column{'s' * (len(absent) > 1)} {listed(absent)}{role}, but the data has "
                f"only {listed(list(table.slots))}{table.or_encoding}"
            )
        renamed = {name: table.slots[spelling] for name, spelling in found.items() if spelling is not None}
        if len(set(renamed.values())) < len(renamed):
            raise TableError(f"the columns {listed(list(renamed))} must be named in the letter case of training")
        return replace(table, slots=table.slots | renamed)

    def _by_position(self, table: Table, target: str | None) -> Table:
        """Rows without names have the training columns in order, and the target too where it may be expected."""
        may_hold_target = target is not None or table.lines is not None or not self._inputs.named
        names, numbers = self._without_target, table.numbers
        n_rows, width = numbers.shape
        if table.labels is not None and isinstance(numbers, csr_array) and width < len(names):
            numbers = csr_array((numbers.data, numbers.indices, numbers.indptr), (n_rows, len(names)))
        elif may_hold_target and table.labels is None and width == len(self._columns):
            names = self._columns
        elif target == f"x{len(names)}" and target not in names:
            names = [*names, target]
        if numbers.shape[1] != len(names):
            raise TableError(
                f"the rows have {width:,} values, but the model was trained on {len(names):,} columns: "
                f"{listed(names)}; send them all in that order, or name the ones you send"
            )
        return replace(table, numbers=numbers, slots={name: slot for slot, name in enumerate(names)})


def _with_plain_cells(design: Design, rows: list[Any], keep: Sequence[str]) -> Design | None:
    """None unless every row is an object with a text or a small integer under each of these exact names."""
    kept = {name: [row.get(name) if type(row) is dict else None for row in rows] for name in keep}
    cells = (cell for column in kept.values() for cell in column)
    plain = all(type(cell) is str or (type(cell) is int and abs(cell) < 2**63) for cell in cells)
    return replace(design, kept=kept) if plain else None


def _unseen_levels(unseen: Sequence[Unseen]) -> list[Notice]:
    """Levels first met when predicting."""
    parts = [
        f"{listed([MISSING_LEVEL if level is None else level for level in column.levels])} in {quoted(column.name)} "
        f"({len(column.rows):,} of the rows)"
        for column in unseen[:_NAMED_COLUMNS]
    ]
    lead = "Levels not seen in training count as their column's (other), or else its average; check their spelling"
    return _about("unseen_level", lead, parts, len(unseen))


def _about(code: str, lead: str, parts: list[str], n_columns: int) -> list[Notice]:
    """A doubt with a part for each of the first few columns."""
    more = [f"and others in {n_columns - len(parts):,} more columns"] * (n_columns > len(parts))
    return [Notice(code, f"{lead}: {'; '.join(parts + more)}.", "doubt")] if parts else []
