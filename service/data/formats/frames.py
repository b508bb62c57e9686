"""Reading a DataFrame, whether a caller made it or a file's reader did."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from service.data.formats.naming import with_names
from service.data.table import Hints, Table
from service.errors import TableError, listed, quoted
from service.limits import Allowance

_DAY_IN_MICROSECONDS = 86_400e6
# The columns of pandas that Polars has no plain type for. They are read from their text, as they would be from a file.
_READ_AS_TEXT = ("mixed", "mixed-integer", "categorical", "period", "interval")


def read(frame: pl.DataFrame, hints: Hints, allowance: Allowance, declared: Sequence[pl.DataType] = ()) -> Table:
    """A frame of any types as a table. Dates become days since 1970, and booleans text.

    `declared` are the types of the file, if some of its columns were left unread.
    """
    names, types = frame.columns, declared or frame.dtypes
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
    """The columns, without the index."""
    frame = frame.set_axis(frame.columns.map(str), axis=1)
    if frame.columns.has_duplicates:
        raise TableError(f"duplicate column names: {listed(list(frame.columns[frame.columns.duplicated()]))}")
    try:
        parts = [_of_one_type(frame[names.index]) for _, names in frame.dtypes.groupby(frame.dtypes.map(repr))]
    except (TypeError, ValueError, NotImplementedError, OverflowError, pl.exceptions.PolarsError) as error:
        raise TableError(f"the DataFrame has columns that cannot be read ({str(error)[:200]})") from None
    columns = {column.name: column for part in parts for column in part}
    return pl.DataFrame([columns[name] for name in frame.columns])


def _of_one_type(frame: Any) -> pl.DataFrame:
    """Plain numbers go as one block, since pandas is slow to hand out single columns."""
    dtype = frame.dtypes.iloc[0]
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return pl.from_numpy(frame.to_numpy(), list(frame.columns), orient="row")
    infer = sys.modules["pandas"].api.types.infer_dtype
    return pl.from_pandas(frame.astype({name: "string" for name in frame if infer(frame[name]) in _READ_AS_TEXT}))
