"""The target and weights of a table's rows, and which rows they leave to count."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from service.data.columns.categories import Category, loose
from service.data.columns.cells import interpret, single
from service.data.columns.notation import Notation
from service.data.spelling import is_number
from service.data.table import Table
from service.errors import TableError, counted, quoted
from service.options import Kind
from solver.arrays import Floats, Mask
from solver.options import FamilyName
from solver.results import Notice

_EVENTS = {0.0: 0.0, 1.0: 1.0, "no": 0.0, "yes": 1.0}  # by `loose` spelling


@dataclass(frozen=True, eq=False)
class Targets:
    """The rows with a target, a positive weight and some exposure."""

    table: Table
    kept: Mask  # by row of the table that was given
    y: Floats | Category
    weights: Floats | None
    omitted: Counter[str]  # the rows that lack a "target", a "weight", or "exposure"
    events: Floats | None = None  # of a survival target

    def without(self, rows: Mask, lack: str) -> Targets:
        """Leave out some more rows."""
        if not rows.any():
            return self
        kept, omitted = self.kept.copy(), self.omitted + Counter({lack: int(rows.sum())})
        kept[self.kept] = ~rows
        weights, events = (None if values is None else values[~rows] for values in (self.weights, self.events))
        return Targets(self.table.keep(~rows), kept, self.y[~rows], weights, omitted, events)


def targets(
    table: Table,
    notation: Notation,
    target: str | NDArray[Any] | None,
    weights: str | ArrayLike | None,
    kind: Kind | None,
    drop_unweighted: bool = False,
) -> Targets:
    """`target` and `weights` are each a column's name or one value per row. It may be that no row is left.

    The target is read as `kind`; or for None as labels if it looks like them, and otherwise as numbers.
    """
    if table.labels is not None:
        if target is not None:
            raise TableError("a libsvm file carries its own target, so `target` and `y` cannot be given")
        target = table.labels
    if target is None:
        raise TableError("name the column to predict in `target`, or give its values in `y`")
    row_weights = None if weights is None else _weights(table, notation, weights, drop_unweighted)
    kept = np.ones(table.n_rows, np.bool_) if row_weights is None else row_weights > 0
    y: Floats | Category
    if not kept.any():
        y = np.empty(0)
    elif isinstance(target, str):
        y = _target_column(table.keep(kept), target, notation, kind)
    elif target.dtype == object and not {str, bool}.isdisjoint(map(type, target)):
        check_length(table, len(target), "y")
        y = _target_column(_as_table(target).keep(kept), "y", notation, kind)
    else:
        y = _listed(table, target, "y")[kept]
        notation.blank(y)
    omitted = Counter(weight=0 if row_weights is None else int(np.isnan(row_weights).sum()))
    found = Targets(table.keep(kept), kept, y, None if row_weights is None else row_weights[kept], omitted)
    return found.without(y.missing() if isinstance(y, Category) else np.isnan(y), "target")


def target_kind(family: FamilyName | None) -> Kind | None:
    """How a family's target is read, as `targets` takes it."""
    return None if family in (None, "binomial") else "category" if family == "multinomial" else "number"


def with_events(found: Targets, name: str | None, notation: Notation) -> Targets:
    """With the events of a survival target, if it is one. A row without its event is without its target."""
    if name is None or not found.table.n_rows:
        return found
    column = single(found.table, name, "category", notation)
    assert isinstance(column, Category)
    meanings = [np.nan if level is None else _EVENTS.get(loose(level), -1) for level in column.levels]
    events = np.array(meanings)[column.codes]
    found.table.refuse(events < 0, name, "an event must be 1, true or yes, and a censored time 0, false or no")
    return replace(found, events=events).without(np.isnan(events), "target")


def with_exposure(found: Targets, name: str | None, notation: Notation) -> Targets:
    """Without the rows that had no exposure, which can have had no outcome either, and so say nothing."""
    if name is None or not found.table.n_rows:
        return found
    none = exposures(found.table, name, notation) == 0
    found.table.refuse(none & (np.asarray(found.y) != 0), name, "the exposure is 0, so the target must be 0 too")
    return found.without(none, "exposure")


def exposures(table: Table, name: str, notation: Notation) -> Floats:
    """A column of exposures; NaN where one is missing."""
    values = numbers_of(table, name, notation)
    table.refuse(values < 0, name, "an exposure must be 0 or more")
    return values


def omitted_rows(target: str | None, n_left: int, omitted: Counter[str]) -> list[Notice]:
    """The warnings about the rows that do not count; a refusal if none does."""
    what = "y" if target is None else f"target {quoted(target)}"
    if not n_left and omitted["exposure"]:
        raise TableError("exposure_column: no row has an exposure above 0")
    if not n_left:
        raise TableError(
            f"{what} is missing in every row" if omitted["target"] else "weights: no row has a weight above 0"
        )
    causes = {
        "target": ("missing_target", f"in which {what} is missing; fill it in to use them"),
        "weight": ("dropped_rows", "without a weight; fill it in to use them"),
        "exposure": ("dropped_rows", "with an exposure of 0; correct it if they were exposed"),
    }
    return [
        Notice(code, f"Left out {counted(omitted[lack], 'row')} {why}.")
        for lack, (code, why) in causes.items()
        if omitted[lack]
    ]


def numbers_of(table: Table, name: str, notation: Notation) -> Floats:
    """A column that must hold numbers; NaN where one is missing."""
    values = single(table, name, "number", notation)
    assert isinstance(values, np.ndarray)
    return values


def check_length(table: Table, length: int, option: str) -> None:
    """Refuse a list that does not have one value per row."""
    if length != table.n_rows:
        raise TableError(f"{option} has {length:,} values, but the data has {counted(table.n_rows, 'row')}")


def _target_column(table: Table, name: str, notation: Notation, kind: Kind | None) -> Floats | Category:
    if kind is None and table.slots[name] in table.texts:
        with suppress(TableError):  # read as numbers below, it is refused in words that suit a target
            labels = interpret(table, {name: None}, notation).categories.get(name)
            declared = table.slots[name] in table.categories
            if labels is not None and (
                declared or not all(level is None or is_number(level) for level in labels.levels)
            ):
                return labels
    return single(table, name, kind or "number", notation)


def _as_table(cells: NDArray[Any]) -> Table:
    """A list `y` as a table's one column."""
    text = pl.Series([str(cell) if isinstance(cell, str | bool) else None for cell in cells], dtype=pl.String)
    numbers = np.where(text.is_null().to_numpy(), cells, np.nan).astype(np.float64)
    return Table(numbers[:, None], {"y": 0}, {0: text})


def _listed(table: Table, values: ArrayLike, option: str) -> Floats:
    """A list of numbers that came beside the table."""
    array = np.asarray(values, dtype=np.float64)
    check_length(table, len(array), option)
    if np.isinf(array).any():
        raise TableError(f"{option}[{np.isinf(array).argmax()}] is infinite")
    return array


def _weights(table: Table, notation: Notation, weights: str | ArrayLike, may_be_missing: bool) -> Floats:
    name = weights if isinstance(weights, str) else None
    values = _listed(table, weights, "weights") if name is None else numbers_of(table, name, notation)
    if (bad := (values < 0) | (np.isnan(values) & (not may_be_missing))).any():
        row = int(bad.argmax())
        where = f"weights[{row}]" if name is None else table.place(row, name)
        raise TableError(
            f"{where}: a weight must be 0 or more, and this one is {'negative' if values[row] < 0 else 'missing'}"
        )
    with np.errstate(over="ignore"):
        if np.isinf(np.nansum(values)):
            raise TableError("weights: too large to add; rescale them")
    return values
