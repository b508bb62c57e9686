"""Reading a DataFrame, whether a caller made it or a file's reader did."""

import sys
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from service.data.formats.naming import with_names
from service.data.table import Hints, Table
from service.errors import TableError, listed
from service.limits import Allowance

_DAY_IN_MICROSECONDS = 86_400e6
# The columns of pandas that Polars has no plain type for. They are read from their text, as they would be from a file.
_READ_AS_TEXT = ("mixed", "mixed-integer", "categorical", "period", "interval")
_LONG = 1e19  # a whole number of 20 digits is a code


def read(frame: pl.DataFrame, hints: Hints, allowance: Allowance, index: Collection[str] = ()) -> Table:
    """A frame of any types as a table. Dates and times become days, and booleans text."""
    if extensions := [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.BaseExtension)]:
        frame = frame.with_columns(frame[name].ext.storage() for name in extensions)
    names = frame.columns
    allowance.check_shape(*frame.shape)
    allowance.check_bytes(_text_bytes(frame))
    labels = hints.text_slots(names)
    texts, dates, times, categories, faults, casts = set(), set(), set(), set(), {}, []
    for slot, dtype in enumerate(frame.dtypes):
        column = pl.nth(slot) if dtype != pl.Float64 else None
        if column is None:
            continue
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            held = "lists or records" if dtype.is_nested() else "bytes or objects"
            faults[slot] = f"holds {held}, which cannot be a feature; name it in `exclude`"
            casts.append(pl.lit(None, pl.Float64).alias(names[slot]))
        elif dtype in (pl.Date, pl.Datetime) and slot not in labels:
            dates.add(slot)
            casts.append(column.dt.epoch("us") / _DAY_IN_MICROSECONDS)
        elif dtype == pl.Duration or (dtype == pl.Time and slot not in labels):
            times.add(slot)
            span = column if dtype == pl.Duration else column.cast(pl.Duration("us"))
            casts.append(span.dt.total_microseconds() / _DAY_IN_MICROSECONDS)
        elif dtype == pl.Null or dtype.is_float() or (slot not in labels and _are_quantities(frame, slot, dtype)):
            casts.append(column.cast(pl.Float64))
        else:
            texts.add(slot)
            categories.update([slot] * isinstance(dtype, pl.Categorical | pl.Enum))
            casts.append(column.cast(pl.String))
    table = replace(table_of(frame.with_columns(casts) if casts else frame, texts), typed=True, faults=faults)
    table = replace(table, dates=frozenset(dates), times=frozenset(times), categories=frozenset(categories))
    table.originals.update(
        (slot, _json_values(frame.to_series(slot))) for slot in hints.kept_slots(names) - faults.keys()
    )
    return with_names(table, names, hints, index)


def _json_values(column: pl.Series) -> list[Any]:
    """What JSON has no type for is text."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso").to_list()
    plain = column.dtype in (pl.Boolean, pl.Null) or column.dtype.is_float() or column.dtype.is_integer()
    return (column if plain and column.dtype not in (pl.Int128, pl.UInt128) else column.cast(pl.String)).to_list()


def _are_quantities(frame: pl.DataFrame, slot: int, dtype: pl.DataType) -> bool:
    if dtype in (pl.UInt64, pl.Int128, pl.UInt128) or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        return not (frame.to_series(slot).cast(pl.Float64) >= _LONG).any()
    return dtype.is_numeric()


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
    pandas = sys.modules["pandas"]
    if isinstance(dtype, pandas.DatetimeTZDtype):  # Polars knows no zone like +05:30
        return pl.from_pandas(frame.apply(lambda column: column.dt.tz_convert(None)))
    kinds = {name: pandas.api.types.infer_dtype(frame[name]) for name in frame}
    as_text = [name for name, kind in kinds.items() if kind in _READ_AS_TEXT or (kind == "integer" and dtype == "O")]
    part = pl.from_pandas(frame.astype(dict.fromkeys(as_text, "string")))
    if isinstance(dtype, pandas.CategoricalDtype) and dtype.categories.dtype.kind in "iuf":
        part = part.select(pl.all().str.strip_suffix(".0"))
    return part.cast({name: pl.Categorical for name, kind in kinds.items() if kind in ("categorical", "interval")})
