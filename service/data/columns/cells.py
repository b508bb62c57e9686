"""A table's columns interpreted as numbers, dates and categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from service.data.columns import categories
from service.data.columns.categories import Category
from service.data.columns.kinds import DateColumn, WordyColumn
from service.data.columns.notation import Notation, Readings, ambiguous_number
from service.data.columns.units import TIME
from service.data.spelling import CODE
from service.data.table import Table, dense_column, folded, submatrix, writable
from service.errors import TableError, quoted
from service.options import Kind
from solver.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Cells:
    """Interpreted columns."""

    names: list[str]  # of the columns of `numbers`
    numbers: Floats | csr_array  # finite, or NaN where missing
    gaps: Indices  # the columns of `numbers` that may have a missing cell
    dates: set[str]
    categories: dict[str, Category]

    def keep(self, mask: Mask) -> Cells:
        """Only some of the rows."""
        numbers = submatrix(self.numbers, np.flatnonzero(mask), range(len(self.names)))
        kept = {name: column[mask] for name, column in self.categories.items()}
        return replace(self, numbers=numbers, categories=kept)

    def column(self, name: str) -> Floats:
        """One of `numbers`."""
        return dense_column(self.numbers, self.names.index(name))

    def missing(self) -> dict[str, Indices]:
        """The rows in which a cell is missing, for each column that has any."""
        if isinstance(self.numbers, np.ndarray):
            rows = {self.names[gap]: np.flatnonzero(np.isnan(self.numbers[:, gap])) for gap in self.gaps}
        else:
            part = self.numbers[:, self.gaps].tocsc()
            stored = zip(self.gaps, map(slice, part.indptr[:-1], part.indptr[1:], strict=True), strict=True)
            rows = {self.names[gap]: part.indices[span][np.isnan(part.data[span])] for gap, span in stored}
        rows |= {name: np.flatnonzero(column.missing()) for name, column in self.categories.items()}
        return {name: found for name, found in rows.items() if found.size}


def interpret(table: Table, kinds: Mapping[str, Kind | None], notation: Notation) -> Cells:
    """Read some columns, each as the given kind or, for None, as what it looks like.

    Numbers read from text are written into the table's own block, which changes no later reading of it.
    """
    return _CellReader(table, kinds, notation).cells()


def single(table: Table, name: str, kind: Kind | None, notation: Notation) -> Floats | Category:
    """One column, as a category or as an array of its own."""
    cells = interpret(table, {name: kind}, notation)
    return cells.categories[name] if cells.categories else dense_column(cells.numbers, 0).copy()


class _CellReader:
    def __init__(self, table: Table, kinds: Mapping[str, Kind | None], notation: Notation) -> None:
        self.table, self.kinds, self.notation = table, kinds, notation
        self.names = list(kinds)
        slots = [table.slots[name] for name in self.names]
        self.column_of = dict(zip(slots, range(len(slots)), strict=True))
        if faulty := sorted(table.faults.keys() & self.column_of):
            raise TableError(f"column {quoted(self._name(faulty[0]))} {table.faults[faulty[0]]}")
        self.text_slots = [slot for slot in table.texts if slot in self.column_of]
        self.block = table.block(slots)
        if self.text_slots or notation.missing.numbers or notation.missing.days:
            self.block = writable(self.block)
        self.categories: dict[str, Category] = {}
        self.written_dates: dict[int, DateColumn] = {}

    def cells(self) -> Cells:
        self._blank_missing_numbers()
        labels = {slot for slot in self.text_slots if self.kinds[self._name(slot)] == "category"}
        labels.update(slot for slot in self.table.categories if slot in self.column_of and self._may_be_labels(slot))
        for slots, text in self.notation.cells(self.table, sorted(labels)):
            for slot, category in zip(slots, categories.of_text(text, len(slots)), strict=True):
                self.categories[self._name(slot)] = self._labels(self.column_of[slot], category)
        for readings in self.notation.readings(self.table, [slot for slot in self.text_slots if slot not in labels]):
            self._read_batch(readings)
        self._read_numbers_as_other_kinds()
        for column, written in self.written_dates.items():
            self.block[:, column] = written.days()
        if self.text_slots:
            self._blank_missing_numbers()
        native = [self.column_of[slot] for slot in self.table.dates if slot in self.column_of]
        for column in (*native, *self.written_dates):
            self.notation.blank(self.block[:, column], are_dates=True)
        self.notation.units |= {self._name(slot): TIME for slot in self.table.times if slot in self.column_of}
        names, numbers = self.names, self.block
        if self.categories:
            kept = [column for column, name in enumerate(names) if name not in self.categories]
            names, numbers = [names[column] for column in kept], submatrix(numbers, None, kept)
        dates = {self.names[column] for column in (*native, *self.written_dates)}
        return Cells(names, numbers, _gaps(self.table, names, numbers), dates, self.categories)

    def _name(self, slot: int) -> str:
        return self.names[self.column_of[slot]]

    def _may_be_labels(self, slot: int) -> bool:
        name = self._name(slot)
        return self.kinds[name] is None and folded(name) not in self.notation.hints.quantities

    def _labels(self, column: int, text: Category | None = None) -> Category:
        text = text and self.notation.with_missing_level(self.table, self.names[column], text)
        return categories.with_numbers(text, dense_column(self.block, column))

    def _blank_missing_numbers(self) -> None:
        values = self.block if isinstance(self.block, np.ndarray) else self.block.data
        if 0 in self.notation.missing.numbers and values is not self.block:
            raise TableError("na_values: 0 cannot mean missing in sparse data, where every absent cell is 0")
        self.notation.blank(values)

    def _read_batch(self, readings: Readings) -> None:
        """Store a batch's numbers, and look further into the columns that also hold words."""
        n_rows = self.table.n_rows
        wordy: dict[int, Mask] = {}
        unsettled, codes = [], self._codes(readings)
        for index, slot in enumerate(readings.slots):
            mark = self.notation.mark_for(readings, index)
            if mark is None:
                unsettled.append(index)
            values = readings.under(mark)[index]
            absent = np.isnan(values)
            np.copyto(self.block[:, self.column_of[slot]], values, where=~absent)
            if (words := absent & readings.filled[index]).any() or index in codes:
                wordy[index] = words
            if mark == "," and not readings.votes[index] and not self.notation.options.decimal:
                self._note_thousands(readings, index)
        if wordy:
            text = readings.cells.gather((np.array(list(wordy))[:, None] * n_rows + np.arange(n_rows)).ravel())
            for (index, words), category in zip(wordy.items(), categories.of_text(text, len(wordy)), strict=True):
                self._read_words(self.column_of[readings.slots[index]], category, words, index in codes)
        if unsettled := [index for index in unsettled if self._name(readings.slots[index]) not in self.categories]:
            index, row = unsettled[0], int(readings.ambiguous[unsettled[0]].argmax())
            place = self.table.place(row, self._name(readings.slots[index]))
            raise ambiguous_number(place, readings.cells[index * n_rows + row])

    def _codes(self, readings: Readings) -> set[int]:
        """The columns of a batch whose numbers are labels, such as postcodes."""
        there, n_rows = ~np.isnan(readings.point), self.table.n_rows
        firsts = readings.point[np.arange(len(there)), there.argmax(axis=1)]
        whole = [
            at for at in np.flatnonzero(firsts == np.floor(firsts)).tolist() if self._may_be_labels(readings.slots[at])
        ]
        if not whole:
            return set()
        shown = (
            readings.cells.str.contains(f"^(?:{CODE})$").fill_null(False).to_numpy().reshape(there.shape).any(axis=1)
        )
        numbers = {at: readings.cells.slice(at * n_rows, n_rows).filter(there[at]) for at in whole if shown[at]}
        return {at for at, cells in numbers.items() if categories.are_codes(cells)}

    def _note_thousands(self, readings: Readings, index: int) -> None:
        """Other columns have decimal commas; but where no cell of this one proves it, 48.137 may be a latitude."""
        if (grouped := np.abs(readings.comma[index]) > np.abs(readings.point[index])).any():
            cell = readings.cells[index * self.table.n_rows + int(grouped.argmax())]
            self.notation.thousands[self._name(readings.slots[index])] = cell

    def _read_words(self, column: int, text: Category, words: Mask, are_codes: bool) -> None:
        name = self.names[column]
        wordy = WordyColumn(self.table, name, self._labels(column, text), words, self.block[:, column])
        kind = self.kinds[name] or ("category" if are_codes else wordy.kind())
        if kind == "category":
            self.categories[name] = wordy.category
        elif kind == "date":
            self.written_dates[column] = DateColumn(self.table, name, wordy.category, self.notation)
        else:
            self.block[:, column] = wordy.as_numbers(self.notation, inferred=self.kinds[name] is None)

    def _read_numbers_as_other_kinds(self) -> None:
        """Numbers may be labels. They are never dates, for programs count days from different origins."""
        for column, (name, kind) in enumerate(self.kinds.items()):
            if kind == "category" and name not in self.categories:
                self.categories[name] = self._labels(column)
            elif kind == "date" and column not in self.written_dates and self.table.slots[name] not in self.table.dates:
                numbers = ~np.isnan(dense_column(self.block, column))
                self.table.refuse(numbers, name, "a number is not a date; write it as 2020-03-31")


def _gaps(table: Table, names: Sequence[str], numbers: Floats | csr_array) -> Indices:
    """Refuse infinities, and find the columns with missing cells. One sum clears most columns of both."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.flatnonzero(~np.isfinite(np.ones(numbers.shape[0]) @ numbers))
    if isinstance(numbers, np.ndarray):
        infinite = ((row, gap) for gap in gaps for row in np.flatnonzero(np.isinf(numbers[:, gap])))
    else:
        stored = np.flatnonzero(np.isinf(numbers.data))
        infinite = ((np.searchsorted(numbers.indptr, at, "right") - 1, numbers.indices[at]) for at in stored)
    if found := next(infinite, None):
        place = table.place(int(found[0]), names[int(found[1])])
        raise TableError(f"{place}: the number is infinite; correct it or leave it empty")
    return gaps
