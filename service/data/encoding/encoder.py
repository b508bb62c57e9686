"""From new rows to the features of a stored model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from service.data.columns.cells import interpret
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
from service.data.columns.totals import refuse_totals, totals_row
from service.data.encoding.design import Design, Plan, Unseen
from service.data.encoding.inputs import MISSING_LEVEL, Inputs
from service.data.encoding.learning import imputed
from service.data.encoding.shortcut import Shortcut
from service.data.formats.reading import Data, read
from service.data.table import Hints, Names, Table, folded
from service.errors import TableError, listed, quoted
from service.limits import Allowance
from service.options import Kind, ReadOptions, ScoreOptions
from solver.results import Notice

_NOTATION_OPTIONS = tuple(ReadOptions.model_fields.keys() - {"columns"})
_UNSEEN_COLUMNS = 5  # that a warning names


class Encoder:
    """Prepared once for a model and the features it needs; safe to share between threads."""

    def __init__(self, inputs: Inputs, features: ArrayLike) -> None:
        """`features` are ascending indices into `inputs.feature_names`."""
        self._inputs = inputs
        self._plan = Plan(inputs, features)
        self._columns = [column["name"] for column in inputs.columns]
        self._without_target = [name for name in self._columns if name not in (inputs.target, inputs.event_column)]
        self._added = {
            getattr(inputs, role): role for role in ("offset_column", "exposure_column") if getattr(inputs, role)
        }
        self._needed = [*self._plan.kinds, *self._added]
        self._shortcut = Shortcut(self._plan, inputs, self._without_target)
        self._hints = Hints(
            names=frozenset(map(folded, self._columns)),
            text=frozenset(map(folded, self._plan.indicators)),
            headerless=not inputs.named,
            decimal=inputs.decimal,
            date_order=inputs.date_order,
            na_values=inputs.na_values,
            first_index=inputs.first_index,
        )

    def encode(self, data: Data, options: ReadOptions, allowance: Allowance) -> Design:
        """One row of features per input row, in order."""
        if isinstance(data, list) and all(getattr(options, name) is None for name in _NOTATION_OPTIONS):
            design = self._shortcut.design(data, options.columns)
            if design is not None:
                allowance.check_shape(len(data), self._plan.width, what="X")
                return design
        table = self._matched(read(data, options, self._hints, allowance))
        notation = Notation(table, options, self._hints)
        if (row := totals_row(table, notation)) is not None:
            table = table.warned(Notice("totals_row", f"The totals in {table.place(row)} were predicted like data."))
        return self._design(table, notation, allowance)

    def labelled(
        self, data: Data, options: ScoreOptions, kind: Kind | None, allowance: Allowance
    ) -> tuple[Design, Targets]:
        """The rows that have a target and a positive weight. Without `target` or `y`, the model's target is used."""
        target, y = options.target, options.y
        if target is not None and y is not None:
            raise TableError("y cannot be combined with target")
        hints = self._hints if target is None else replace(self._hints, names=self._hints.names | {folded(target)})
        if kind == "category" and (name := target or self._inputs.target):
            hints = replace(hints, text=hints.text | {folded(name)})
        table = read(data, options, hints, allowance)
        if target is None and y is None and table.labels is None:
            target = self._inputs.target
        table = self._matched(table, target)
        notation = Notation(table, options, hints)
        target = None if target is None else table.require(target, "target")
        weight_column = self._inputs.weight_column and table.names.find(self._inputs.weight_column)
        if weight_column and options.weights is not None:
            raise TableError("weights cannot be combined with the model's weight_column, which the data has")
        refuse_totals(table, notation, target)
        found = targets(table, notation, y if target is None else target, weight_column or options.weights, kind)
        event_column = self._inputs.event_column and table.require(self._inputs.event_column, "event_column")
        found = with_exposure(with_events(found, event_column, notation), self._inputs.exposure_column, notation)
        omitted = omitted_rows(target, len(found.y), found.omitted)
        design = self._design(found.table, notation, allowance)
        return replace(design, warnings=[*design.warnings, *omitted]), found

    def _design(self, table: Table, notation: Notation, allowance: Allowance) -> Design:
        """Encode a table that has the needed columns under the model's names."""
        offset = None
        if (name := self._inputs.offset_column) is not None:
            offset = numbers_of(table, name, notation)
            table.refuse(np.isnan(offset), name, "the offset is missing")
        if (name := self._inputs.exposure_column) is not None:
            exposure = exposures(table, name, notation)
            table.refuse(np.isnan(exposure), name, "the exposure is missing")
            with np.errstate(divide="ignore"):  # without exposure, the mean is e^−∞
                offset = np.log(exposure) + (0 if offset is None else offset)
        cells = interpret(table, self._plan.kinds, notation)
        missing = {name: len(rows) for name, rows in cells.missing().items() if name not in cells.categories}
        matrix, unseen = self._plan.matrix(cells, allowance)
        return Design(matrix, offset, unseen, [*table.warnings, *imputed(missing), *_unseen_levels(unseen)])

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
                f"only {listed(list(table.slots))}"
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


def _unseen_levels(unseen: Sequence[Unseen]) -> list[Notice]:
    """Levels first met when predicting."""
    parts = [
        f"{listed([MISSING_LEVEL if level is None else level for level in column.levels])} in {quoted(column.name)} "
        f"({len(column.rows):,} of the rows)"
        for column in unseen[:_UNSEEN_COLUMNS]
    ]
    if len(unseen) > _UNSEEN_COLUMNS:
        parts.append(f"and others in {len(unseen) - _UNSEEN_COLUMNS} more columns")
    lead = "Levels not seen in training count as their column's training average"
    return [Notice("unseen_level", f"{lead}: {'; '.join(parts)}.")] if unseen else []
