"""Encoding JSON rows that need no interpretation, in microseconds.

It takes only finite numbers, levels spelled as in training and ISO dates, under exact names. For anything else it
gives None, and the general path reads the rows, or says what is wrong with them.
"""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from service.tables.dates import iso_days
from service.tables.design import NO_FEATURE, Plan
from service.tables.notation import Missing
from service.tables.sources import Matrix, Rows
from solver.arrays import Floats

_MOST_CELLS = 20_000  # past this, whole columns at a time are faster


class Shortcut:
    """Gives the design matrix, with the offset, if there is one, as a last column."""

    def __init__(self, plan: Plan, offset: str | None, unnamed: Sequence[str], missing: Missing) -> None:
        """`unnamed` are the columns of rows that come without names."""
        places = plan.numbers | ({} if offset is None else {offset: plan.width})
        self._width = plan.width + (offset is not None)
        self._numbers = [(name, at) for name, at in places.items() if plan.kinds.get(name) != "date"]
        self._dates = [(name, at) for name, at in places.items() if plan.kinds.get(name) == "date"]
        self._levels = [(name, indicators.position_of) for name, indicators in plan.indicators.items()]
        self._unnamed = {name: slot for slot, name in enumerate(unnamed)}
        self._missing_numbers = frozenset(missing.numbers)
        self._missing_text = frozenset(missing.text)

    def matrix(self, source: Rows | Matrix) -> Floats | None:
        """None if the rows need the general path."""
        slots = self._unnamed
        if source.columns is not None:
            slots = {name: slot for slot, name in enumerate(source.columns)}
            if len(slots) < len(source.columns):
                return None
        try:
            return self._take(source.values, slots) if isinstance(source, Matrix) else self._fill(source, slots)
        except (KeyError, TypeError, OverflowError):  # a column, level or type that was not expected
            return None

    def _take(self, values: Floats, slots: Mapping[str, int]) -> Floats | None:
        if self._dates or self._levels or not values.size or values.shape[1] != len(slots):
            return None
        matrix = values.take([slots[name] for name, _ in self._numbers], axis=1)
        missing = self._missing_numbers and np.isin(matrix, list(self._missing_numbers)).any()
        return None if missing or not np.isfinite(matrix).all() else matrix

    def _fill(self, source: Rows, slots: Mapping[str, int]) -> Floats | None:
        rows = source.rows
        if not rows or len(rows) * max(self._width, len(slots)) > _MOST_CELLS:
            return None
        shape = dict if type(rows[0]) is dict and source.columns is None else list
        encoded = []
        for row in rows:
            if type(row) is not shape or not row or (shape is list and len(row) != len(slots)):
                return None
            features = self._features(row if isinstance(row, dict) else dict(zip(slots, row, strict=True)))
            if features is None:
                return None
            encoded.append(features)
        return np.array(encoded, dtype=np.float64)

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
