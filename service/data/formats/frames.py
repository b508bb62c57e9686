"""Reading a DataFrame, whether a caller made it or a file's reader did."""

import sys
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from service.data.formats.naming import with_names
from service.data.table import Hints, Table
from service.errors import TableError, listed, quoted
from service.limits import Allowance

_DAY_IN_MICROSECONDS = 86_400e6


def read(frame: pl.DataFrame, hints: Hints, allowance: Allowance) -> Table:
    """A frame of any types as a table. Dates become days since 1970, and booleans text."""
    names, types = frame.columns, frame.dtypes
    allowance.check_shape(*frame.shape)
    allowance.check_bytes(_text_bytes(frame))
    labels = hints.text_slots(names)
    texts, dates, faults, casts = set(), set(), {}, []
    for slot, dtype in enumerate(types):
        column = pl.nth(slot) if dtype != pl.Float64 else None
        if column is None:
            continue
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            faults[slot] = f"has the type {quoted(dtype)}, which cannot be a feature; name it in `exclude`"
            casts.append(pl.lit(None, pl.Float64).alias(names[slot]))
        elif dtype in (pl.Date, pl.Datetime) and slot not in labels:
            dates.add(slot)
            casts.append(column.dt.epoch("us") / _DAY_IN_MICROSECONDS)
        elif dtype == pl.Duration:
            casts.append(column.dt.total_microseconds() / _DAY_IN_MICROSECONDS)
        elif dtype == pl.Null or dtype.is_float() or (dtype.is_numeric() and slot not in labels):
            casts.append(column.cast(pl.Float64))
        else:
            texts.add(slot)
            casts.append(column.cast(pl.String))
    table = table_of(frame.with_columns(casts) if casts else frame, texts)
    return with_names(replace(table, dates=frozenset(dates), faults=faults), names)


def _text_bytes(frame: pl.DataFrame) -> int:
    """The size of the text once it is spelled out in every cell; a dictionary stores each distinct text once."""
    lengths = (
        (frame.to_series(slot).str if dtype == pl.String else frame.to_series(slot).cat).len_bytes()
        for slot, dtype in enumerate(frame.dtypes)
        if isinstance(dtype, pl.String | pl.Categorical | pl.Enum)
    )
    return sum(int(column.cast(pl.Int64).sum()) for column in lengths)


def table_of(frame: pl.DataFrame, text_slots: Collection[int]) -> Table:
    """A frame whose columns are all Float64, but for some of text."""
    texts = {slot: frame.to_series(slot) for slot in sorted(text_slots)}
    if not texts:
        return Table(frame.to_numpy(order="fortran", writable=True))
    numbers = np.full(frame.shape, np.nan, order="F")
    for slot, column in enumerate(frame.iter_columns()):
        if slot not in texts:
            numbers[:, slot] = column.to_numpy()
    return Table(numbers, texts=texts)


def is_pandas(given: object) -> bool:
    """Whether this is a pandas DataFrame. pandas is no dependency, and whoever has one has imported it."""
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def from_pandas(frame: Any) -> pl.DataFrame:
    """The columns, without the index. One that mixes types is read from its text, as it would be from a file."""
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise TableError(f"duplicate column names: {listed(list(names[names.duplicated()]))}")
    infer = sys.modules["pandas"].api.types.infer_dtype
    mixed = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O" and "mixed" in infer(frame[name])]
    try:
        return pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string")).set_axis(names, axis=1))
    except (TypeError, ValueError, NotImplementedError, OverflowError, pl.exceptions.PolarsError) as error:
        raise TableError(f"the DataFrame has columns that cannot be read ({str(error)[:200]})") from None
