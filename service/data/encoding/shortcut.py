"""Encoding a few JSON rows that need no interpretation, in microseconds.

It takes only numbers in range, nulls, known levels and ISO dates, under exact names. For anything else it gives
None, and the general path reads the rows, or says what is wrong.
"""

from collections.abc import Mapping, Sequence
from math import inf, isfinite
from typing import Any

import numpy as np

from service.data.columns.dates import iso_days
from service.data.columns.notation import Missing
from service.data.encoding.design import Design, Plan
from service.data.encoding.indicators import NO_FEATURE, UNSEEN
from service.data.encoding.inputs import ADDED, Inputs
from service.data.encoding.learning import imputed
from service.data.spelling import label
from service.data.table import tidy
from service.limits import Allowance

# Past either of these, whole columns at a time are faster.
_MOST_CELLS = 4_000
_MOST_FEATURES = 40_000
_UNLIMITED = Allowance()
_UNEXPECTED = (LookupError, TypeError, AttributeError, OverflowError)  # from a column, a level or a type


class Shortcut:
    """Encodes row by row, with any offset and exposure as last features."""

    def __init__(self, plan: Plan, inputs: Inputs, unnamed: Sequence[str]) -> None:
        """`unnamed` are the columns of rows that come without names."""
        self._added = [role for role in ADDED if getattr(inputs, role)]
        added = [getattr(inputs, role) for role in self._added]
        missing = Missing.of(inputs.na_values, inputs.na_default is not False)
        self._plan, self._width = plan, plan.width + len(added)
        places = plan.numbers | {name: at for at, name in enumerate(added, plan.width)}
        limits: dict[str, tuple[float, float]] = dict(
            zip(plan.numbers, zip(*(ends.tolist() for ends in plan.limits), strict=True), strict=True)
        )
        self._numbers: list[tuple[str, int, bool, float, float]] = [
            (name, at, plan.kinds.get(name) == "date", *limits.get(name, (-inf, inf))) for name, at in places.items()
        ]
        self._means = dict(zip(plan.numbers, plan.means.tolist(), strict=True))
        self._by_name = {name: name for name in (*places, *plan.indicators)}
        self._most_rows = min(_MOST_CELLS // max(len(self._by_name), 1), _MOST_FEATURES // max(self._width, 1))
        self._by_position = {name: slot for slot, name in enumerate(unnamed)}
        self._missing_numbers, self._missing_text = frozenset(missing.numbers), frozenset(missing.text)
        self._usually_missing = frozenset(missing.usual)
        if missing.days or plan.calendar:
            self._most_rows = 0

    def design(self, rows: list[Any], columns: Sequence[str] | None) -> Design | None:
        """None unless the rows are few, and every cell is plain."""
        if not 0 < len(rows) <= self._most_rows or (keys := self._keys(rows, columns)) is None:
            return None
        gaps: dict[str, int] = {}
        try:
            matrix = np.array([self._features(row, keys, gaps) for row in rows], np.float64)
        except _UNEXPECTED:
            return None
        warnings = imputed({name: gaps[name] for name in self._means if name in gaps}) if gaps else []
        out_of_range = np.zeros(len(rows), np.bool_) if self._plan.has_ranges else None
        features, terms = matrix[:, : self._plan.width], self._plan.terms
        if terms is not None:
            features = terms.expand(features, (), _UNLIMITED)[0]
        added = dict(zip(self._added, matrix[:, self._plan.width :].T, strict=True)) if self._added else {}
        if "exposure_column" in added:
            if not (added["exposure_column"] > 0).all():
                return None
            added["exposure_column"] = np.log(added["exposure_column"])
        return Design(features, added, (), warnings, out_of_range)

    def _keys(self, rows: list[Any], columns: Sequence[str] | None) -> Mapping[str, Any] | None:
        """Where each column is in a row; None unless the rows are all alike."""
        if columns is None and all(type(row) is dict and row for row in rows):
            return self._by_name
        slots = self._by_position if columns is None else {name: slot for slot, name in enumerate(columns)}
        distinct = columns is None or len(slots) == len(columns)
        return slots if distinct and all(type(row) is list and len(row) == len(slots) > 0 for row in rows) else None

    def _features(self, row: Any, keys: Mapping[str, Any], gaps: dict[str, int]) -> list[float]:
        """Missing numbers are counted in `gaps`."""
        features = [0.0] * self._width
        for name, at, is_date, low, high in self._numbers:
            cell = row[keys[name]]
            if cell is None:
                features[at], gaps[name] = self._means[name], gaps.get(name, 0) + 1
                continue
            value = iso_days(cell) if is_date and cell not in self._missing_text else cell
            if value is None or not isfinite(value) or not low <= value <= high or value in self._missing_numbers:
                raise LookupError
            features[at] = value
        for name, indicators in self._plan.indicators.items():
            cell = row[keys[name]]
            level = cell if cell is None else tidy(str(cell)) if type(cell) in (str, bool) else label(cell)
            if level in self._missing_text or (level in self._usually_missing and level not in indicators.position_of):
                level = None
            if (at := indicators.position(level)) == UNSEEN:
                raise LookupError
            if at != NO_FEATURE:
                features[at] = 1.0
        return features
