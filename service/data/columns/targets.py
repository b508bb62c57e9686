"""The target and weights of a table's rows, and which rows they leave to count."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from service.data.columns.cells import single
from service.data.columns.notation import Notation
from service.data.table import Table
from service.errors import TableError, counted, quoted
from solver.arrays import Floats, Mask
from solver.results import Notice


@dataclass(frozen=True, eq=False)
class Targets:
    """The rows with a target and a positive weight."""

    table: Table
    kept: Mask  # by row of the table that was given
    y: Floats
    weights: Floats | None
    omitted: Counter[str]  # the rows that lack a "target", and those that lack a "weight"


def targets(
    table: Table,
    notation: Notation,
    target: str | ArrayLike | None,
    weights: str | ArrayLike | None,
    drop_unweighted: bool = False,
) -> Targets:
    """`target` and `weights` are each a column's name or one number per row. It may be that no row is left."""
    if table.labels is not None:
        if target is not None:
            raise TableError("a libsvm file carries its own target, so `target` and `y` cannot be given")
        target = table.labels
    if target is None:
        raise TableError("name the column to predict in `target`, or give its values in `y`")
    row_weights = None if weights is None else _weights(table, notation, weights, drop_unweighted)
    kept = np.ones(table.n_rows, np.bool_) if row_weights is None else row_weights > 0
    if not kept.any():
        y = np.empty(0)
    elif isinstance(target, str):
        y = numbers_of(table.keep(kept), target, notation)
    else:
        y = _listed(table, target, "y")[kept]
        y[np.isin(y, notation.missing.numbers)] = np.nan
    there = ~np.isnan(y)
    kept[kept] = there
    unweighted = 0 if row_weights is None else int(np.isnan(row_weights).sum())
    kept_weights = None if row_weights is None else row_weights[kept]
    return Targets(
        table.keep(kept), kept, y[there], kept_weights, Counter(target=int(np.sum(~there)), weight=unweighted)
    )


def omitted_rows(target: str | None, n_left: int, omitted: Counter[str]) -> list[Notice]:
    """The warnings about the rows that do not count; a refusal if none does."""
    what = "y" if target is None else f"target {quoted(target)}"
    if not n_left:
        raise TableError(
            f"{what} is missing in every row" if omitted["target"] else "weights: no row has a weight above 0"
        )
    warnings = []
    if count := omitted["target"]:
        warnings.append(Notice("missing_target", f"Left out {counted(count, 'row')} in which {what} is missing."))
    if count := omitted["weight"]:
        warnings.append(Notice("dropped_rows", f"Left out {counted(count, 'row')} without a weight."))
    return warnings


def numbers_of(table: Table, name: str, notation: Notation) -> Floats:
    """A column that must hold numbers; NaN where one is missing."""
    values = single(table, name, "number", notation)
    assert isinstance(values, np.ndarray)
    return values


def check_length(table: Table, length: int, option: str) -> None:
    """Refuse a list that does not have one value per row."""
    if length != table.n_rows:
        raise TableError(f"{option} has {length:,} values, but the data has {counted(table.n_rows, 'row')}")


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
