"""Encoding JSON rows that need no interpretation, in microseconds.

It takes only numbers, nulls, labels and ISO dates, under exact names. For anything else it gives None, and the
general path reads the rows, or says what is wrong with them.
"""

from collections.abc import Mapping, Sequence
from math import isfinite, nan
from typing import Any

import numpy as np

from service.tables.categories import Category
from service.tables.cells import Cells
from service.tables.dates import iso_days
from service.tables.design import NO_FEATURE, Plan
from service.tables.notation import Missing
from service.tables.sources import Matrix, Rows
from service.tables.spelling import label
from service.tables.table import tidy
from solver.arrays import Floats

_MOST_CELLS = 20_000  # past this, whole columns at a time are faster
_UNEXPECTED = (KeyError, TypeError, AttributeError, OverflowError)  # from a column, level or type


class Shortcut:
    """Gives the design matrix, with the offset, if there is one, as a last column."""

    def __init__(self, plan: Plan, offset: str | None, unnamed: Sequence[str], missing: Missing) -> None:
        """`unnamed` are the columns of rows that come without names."""
        places = plan.numbers | ({} if offset is None else {offset: plan.width})
        self._plan, self._offset = plan, offset
        self._width = plan.width + (offset is not None)
        self._numbers = [(name, at) for name, at in places.items() if plan.kinds.get(name) != "date"]
        self._dates = [(name, at) for name, at in places.items() if plan.kinds.get(name) == "date"]
        self._levels = [(name, indicators.position_of) for name, indicators in plan.indicators.items()]
        self._unnamed = {name: slot for slot, name in enumerate(unnamed)}
        self._missing_numbers = frozenset(missing.numbers)
        self._missing_text = frozenset(missing.text)

    def matrix(self, source: Rows | Matrix) -> Floats | None:
        """None unless every cell is a finite number, an ISO date or a level spelled as in training."""
        slots = self._slots(source)
        try:
            return self._take(source, slots) if isinstance(source, Matrix) else self._fill(source, slots)
        except _UNEXPECTED:
            return None

    def cells(self, source: Rows) -> tuple[Cells, Floats | None] | None:
        """A little slower, for rows that also have nulls or other labels: their cells, and their offsets."""
        rows = self._objects(source, self._slots(source))
        if not rows or self._missing_numbers:
            return None
        try:
            numbers = np.array([[self._number(row, name) for name in self._plan.numbers] for row in rows])
            offset = None if self._offset is None else np.array([self._number(row, self._offset) for row in rows])
            categories = {name: self._category([row[name] for row in rows]) for name in self._plan.indicators}
        except _UNEXPECTED:
            return None
        if np.isinf(numbers).any() or (offset is not None and not np.isfinite(offset).all()):
            return None
        gaps = np.flatnonzero(np.isnan(numbers).any(axis=0))
        return Cells(list(self._plan.numbers), numbers, gaps, set(), categories), offset

    def _slots(self, source: Rows | Matrix) -> Mapping[str, int]:
        """Where each column is in an array; nowhere, if the names repeat."""
        if source.columns is None:
            return self._unnamed
        slots = {name: slot for slot, name in enumerate(source.columns)}
        return slots if len(slots) == len(source.columns) else {}

    def _objects(self, source: Rows, slots: Mapping[str, int]) -> list[dict[str, Any]]:
        """The rows as objects; none, if they are many or not all alike."""
        rows = source.rows
        if len(rows) * max(self._width, len(slots)) > _MOST_CELLS:
            return []
        if source.columns is None and all(type(row) is dict and row for row in rows):
            return rows
        if all(type(row) is list and len(row) == len(slots) > 0 for row in rows):
            return [dict(zip(slots, row, strict=True)) for row in rows]
        return []

    def _number(self, row: Mapping[str, Any], name: str) -> float:
        value = row[name]
        if value is None:
            return nan
        if self._plan.kinds.get(name) == "date":
            value = None if value in self._missing_text else iso_days(value)
        number: float = value + 0.0  # a TypeError for anything else
        return number

    def _category(self, cells: Sequence[Any]) -> Category:
        labels = [
            cell if cell is None else tidy(str(cell) if type(cell) in (str, bool) else label(cell)) for cell in cells
        ]
        codes: dict[str | None, int] = {}
        rows = [codes.setdefault(None if text in self._missing_text else text, len(codes)) for text in labels]
        return Category(list(codes), np.array(rows))

    def _take(self, source: Matrix, slots: Mapping[str, int]) -> Floats | None:
        values = source.values
        if source.others or self._dates or self._levels or not values.size or values.shape[1] != len(slots):
            return None
        matrix = values.take([slots[name] for name, _ in self._numbers], axis=1)
        missing = self._missing_numbers and np.isin(matrix, list(self._missing_numbers)).any()
        return None if missing or not np.isfinite(matrix).all() else matrix

    def _fill(self, source: Rows, slots: Mapping[str, int]) -> Floats | None:
        encoded = [self._features(row) for row in self._objects(source, slots)]
        return np.array(encoded, dtype=np.float64) if encoded and None not in encoded else None

    def _features(self, row: Mapping[str, Any]) -> list[float] | None:
        features = [0.0] * self._width
        for name, at in self._numbers:
            features[at] = value = row[name]
            if not isfinite(value) or value in self._missing_numbers:
                return None
        for name, at in self._dates:
            days = iso_days(row[name])
            if days is None or days in self._missing_numbers or row[name] in self._missing_text:
                return None
            features[at] = days
        for name, position_of in self._levels:
            level = row[name]
            at = position_of[str(level).lower() if type(level) is bool else level]
            if at != NO_FEATURE:
                features[at] = 1.0
        return features
