"""The target and weights of a table's rows, and which rows they leave to count."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from service.tables.cells import single
from service.tables.errors import TableError, quoted
from service.tables.notation import Notation
from service.tables.table import Table
from solver.arrays import Floats, Mask
from solver.results import Notice


@dataclass(frozen=True, eq=False)
class Targets:
    """The rows with a target and a positive weight."""

    table: Table
    kept: Mask  # by row of the table that was given
    y: Floats
    weights: Floats | None
    without_target: int
    without_weight: int
    warnings: tuple[Notice, ...] = ()


def targets(
    table: Table,
    notation: Notation,
    target: str | ArrayLike | None,
    weights: str | ArrayLike | None,
    drop_unweighted: bool = False,
) -> Targets:
    """`target` and `weights` are each a column's name or one number per row."""
    counted = counted_rows(table, notation, target, weights, drop_unweighted)
    name = target if isinstance(target, str) else None
    return replace(counted, warnings=uncounted(name, len(counted.y), counted.without_target, counted.without_weight))


def counted_rows(
    table: Table,
    notation: Notation,
    target: str | ArrayLike | None,
    weights: str | ArrayLike | None,
    drop_unweighted: bool,
) -> Targets:
    """As `targets`, for a table that may be one chunk of many: no row need count, and nothing is reported yet."""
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
        y = per_row(table, target, "y")[kept]
        y[np.isin(y, notation.missing.numbers)] = np.nan
    there = ~np.isnan(y)
    kept[kept] = there
    unweighted = 0 if row_weights is None else int(np.isnan(row_weights).sum())
    kept_weights = None if row_weights is None else row_weights[kept]
    return Targets(table.keep(kept), kept, y[there], kept_weights, int(np.sum(~there)), unweighted)


def uncounted(target: str | None, n_counted: int, without_target: int, without_weight: int) -> tuple[Notice, ...]:
    """The warnings about the rows that do not count; a refusal if none does."""
    what = "y" if target is None else f"target {quoted(target)}"
    if not n_counted:
        raise TableError(
            f"{what} is missing in every row" if without_target else "weights: no row has a weight above 0"
        )
    warnings = []
    if without_target:
        warnings.append(Notice("missing_target", f"Left out {rows(without_target)} in which {what} is missing."))
    if without_weight:
        warnings.append(Notice("dropped_rows", f"Left out {rows(without_weight)} without a weight."))
    return tuple(warnings)


def rows(count: int) -> str:
    """A number of rows, in words."""
    return f"{count:,} row" + "s" * int(count != 1)


def numbers_of(table: Table, name: str, notation: Notation) -> Floats:
    """A column that must hold numbers; NaN where one is missing."""
    values = single(table, name, "number", notation)
    assert isinstance(values, np.ndarray)
    return values


def check_length(table: Table, shape: tuple[int, ...], option: str) -> None:
    """Refuse a list that does not have one value per row."""
    if shape != (table.n_rows,):
        raise TableError(f"{option} has {shape[0] if shape else 1:,} values, but the data has {rows(table.n_rows)}")


def per_row(table: Table, values: ArrayLike, option: str) -> Floats:
    """A list of numbers that came beside the table."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise TableError(f"{option} must be a list of numbers") from None
    if array.ndim != 1:
        raise TableError(f"{option} must be a flat list of numbers")
    check_length(table, array.shape, option)
    for index in np.flatnonzero(np.isinf(array))[:1]:
        raise TableError(f"{option}[{index}] is infinite")
    return array


def _weights(table: Table, notation: Notation, weights: str | ArrayLike, may_be_missing: bool) -> Floats:
    name = weights if isinstance(weights, str) else None
    values = per_row(table, weights, "weights") if name is None else numbers_of(table, name, notation)
    for row in np.flatnonzero((values < 0) | (np.isnan(values) & (not may_be_missing)))[:1]:
        where = f"weights[{row}]" if name is None else table.place(row, name)
        raise TableError(
            f"{where}: a weight must be 0 or more, and this one is {'negative' if values[row] < 0 else 'missing'}"
        )
    with np.errstate(over="ignore"):
        if np.isinf(np.nansum(values)):
            raise TableError("weights: too large to add; rescale them")
    return values
