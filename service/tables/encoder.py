"""From new rows to the features of a stored model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array, csr_array

from service.tables import notices
from service.tables.cells import Cells, interpret
from service.tables.design import Plan, Unseen
from service.tables.errors import TableError, listed
from service.tables.inputs import Inputs
from service.tables.limits import Limits
from service.tables.notation import Missing, Notation
from service.tables.options import ReadOptions
from service.tables.reading import read
from service.tables.shortcut import Shortcut
from service.tables.sources import Matrix, Rows, Source
from service.tables.table import Hints, Names, Table, folded
from service.tables.targets import numbers_of, targets
from service.tables.totals import refuse_totals, totals_row
from solver.arrays import Floats
from solver.results import Notice

_READ_OPTIONS = tuple(ReadOptions.model_fields)


@dataclass(eq=False)
class Design:
    """Encoded rows. The matrix is reached through `dot`, which keeps unseen levels from filling a sparse one."""

    matrix: Floats | csc_array
    offset: Floats | None = None
    unseen: Sequence[Unseen] = ()
    warnings: tuple[Notice, ...] = ()
    y: Floats | None = None  # only from `Encoder.labelled`
    weights: Floats | None = None

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.matrix.shape[0])

    def dot(self, coefficients: Floats) -> Floats:
        """X @ coefficients + offset, for dense coefficients shaped (features,) or (features, models)."""
        products: Floats = self.matrix @ coefficients
        for column in self.unseen:
            products[column.rows] += column.indicators.means @ coefficients[column.indicators.positions]
        if self.offset is not None:
            products += self.offset if products.ndim == 1 else self.offset[:, None]
        return products


class Encoder:
    """Prepared once for a model and the features it needs; safe to share between threads."""

    def __init__(self, inputs: Inputs, features: ArrayLike) -> None:
        """`features` are ascending indices into `inputs.feature_names`."""
        self._inputs = inputs
        self._plan = Plan(inputs, features)
        self._columns = [column["name"] for column in inputs.columns]
        self._without_target = [name for name in self._columns if name != inputs.target]
        self._needed = [*self._plan.kinds, *filter(None, [inputs.offset_column])]
        self._shortcut = Shortcut(self._plan, inputs.offset_column, self._without_target, Missing.of(inputs.na_values))
        self._hints = Hints(
            names=frozenset(map(folded, self._columns)),
            text=frozenset(map(folded, self._plan.indicators)),
            headerless=not inputs.named,
            decimal=inputs.decimal,
            first_index=inputs.first_index,
        )

    def encode(self, source: Source, options: ReadOptions, limits: Limits) -> Design:
        """One row of features per input row, in order."""
        if isinstance(source, Rows | Matrix) and all(getattr(options, name) is None for name in _READ_OPTIONS):
            matrix = self._shortcut.matrix(source)
            if matrix is not None:
                limits.check_shape(len(matrix), self._plan.width, what="X")
                return Design(matrix) if self._inputs.offset_column is None else Design(matrix[:, :-1], matrix[:, -1])
            if isinstance(source, Rows) and (plain := self._shortcut.cells(source)):
                return self._design(*plain, (), limits)
        table = self._matched(read(source, options, self._hints, limits))
        notation = Notation(table, options, self._inputs)
        if (row := totals_row(table, notation)) is not None:
            table = table.warned(Notice("totals_row", f"The totals in {table.place(row)} were predicted like data."))
        return self.apply(table, notation, limits)

    def labelled(
        self,
        source: Source,
        options: ReadOptions,
        limits: Limits,
        target: str | None = None,
        y: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Design:
        """The rows that have a target and a positive weight. Without `target` or `y`, the model's target is used."""
        if target is not None and y is not None:
            raise TableError("y cannot be combined with target")
        hints = self._hints if target is None else replace(self._hints, names=self._hints.names | {folded(target)})
        table = read(source, options, hints, limits)
        if target is None and y is None and table.labels is None:
            target = self._inputs.target
        table = self._matched(table, target)
        notation = Notation(table, options, self._inputs)
        target = None if target is None else table.require(target, "target")
        weight_column = self._inputs.weight_column and table.names.find(self._inputs.weight_column)
        if weight_column and weights is not None:
            raise TableError("weights cannot be combined with the model's weight_column, which the data has")
        refuse_totals(table, notation, target)
        counted = targets(table, notation, y if target is None else target, weight_column or weights)
        design = self.apply(counted.table, notation, limits)
        return replace(design, y=counted.y, weights=counted.weights, warnings=design.warnings + counted.warnings)

    def apply(self, table: Table, notation: Notation, limits: Limits) -> Design:
        """Encode a table that has the needed columns under the model's names."""
        offset = None
        if (name := self._inputs.offset_column) is not None:
            offset = numbers_of(table, name, notation)
            for row in np.flatnonzero(np.isnan(offset))[:1]:
                raise TableError(f"{table.place(row, name)}: the offset is missing")
        return self._design(interpret(table, self._plan.kinds, notation), offset, table.warnings, limits)

    def _design(self, cells: Cells, offset: Floats | None, warnings: tuple[Notice, ...], limits: Limits) -> Design:
        missing = {name: len(rows) for name, rows in cells.missing().items() if name not in cells.categories}
        matrix, unseen = self._plan.matrix(cells, limits)
        warnings = (*warnings, *notices.imputed(missing), *notices.unseen_levels(unseen))
        return Design(matrix, offset, unseen, warnings)

    def _matched(self, table: Table, target: str | None = None) -> Table:
        """The table with the needed columns under the model's names."""
        if not table.named:
            return self._by_position(table, target)
        if all(name in table.slots for name in self._needed):
            return table
        spare = Names(table.slots.keys() - self._columns)
        found = {name: spare.find(name) for name in self._needed if name not in table.slots}
        if absent := [name for name, spelling in found.items() if spelling is None]:
            offset = "; it is the model's offset_column" if absent == [self._inputs.offset_column] else ""
            raise TableError(
                f"the model needs the column{'s' * (len(absent) > 1)} {listed(absent)}{offset}, but the data has "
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
