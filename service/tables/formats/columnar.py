"""Reading Parquet and Arrow IPC."""

import io
import struct
from dataclasses import replace
from typing import Literal, TypeAlias

import polars as pl

from service.tables.errors import TableError, quoted
from service.tables.formats import unpacked_size
from service.tables.formats.frames import table_of
from service.tables.limits import Limits
from service.tables.naming import with_names
from service.tables.table import Hints, Table

Format: TypeAlias = Literal["Parquet", "Arrow", "an Arrow stream"]

_MAGIC: dict[bytes, Format] = {b"PAR1\x15": "Parquet", b"ARROW1\0\0": "Arrow", b"\xff\xff\xff\xff": "an Arrow stream"}
_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, struct.error, LookupError, RecursionError)
_DAY_IN_MICROSECONDS = 86_400e6


def format_of(content: bytes) -> Format | None:
    """The format that the first bytes announce."""
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return "Parquet"
    return next((name for magic, name in _MAGIC.items() if content.startswith(magic)), None)


def read(content: bytes, name: Format, hints: Hints, limits: Limits) -> Table:
    """Read a file whose declared size is within the limits."""
    try:
        frame = _parquet(content, limits) if name == "Parquet" else _arrow(content, name == "Arrow", limits)
        return from_frame(frame, hints, limits)
    except _DAMAGE:
        raise TableError(f"file begins like {name}, but is damaged or cut short") from None


def _parquet(content: bytes, limits: Limits) -> pl.DataFrame:
    scan = pl.scan_parquet(io.BytesIO(content))
    types = scan.collect_schema().dtypes()
    n_rows = scan.select(pl.len()).collect().item()
    limits.check_shape(n_rows, len(types))
    limits.check_bytes(8 * n_rows * len(types))
    if not all(dtype.is_numeric() for dtype in set(types)):
        limits.check_bytes(unpacked_size.parquet(content))
    return scan.head(n_rows).collect()


def _arrow(content: bytes, has_footer: bool, limits: Limits) -> pl.DataFrame:
    n_rows, width, size = unpacked_size.arrow(content, has_footer)
    limits.check_shape(n_rows, width)
    limits.check_bytes(max(size, 8 * n_rows * width))
    return (pl.read_ipc if has_footer else pl.read_ipc_stream)(io.BytesIO(content))


def from_frame(frame: pl.DataFrame, hints: Hints, limits: Limits) -> Table:
    """A frame of any types as a table. Dates become days since 1970, and booleans text."""
    names, types = frame.columns, frame.dtypes
    limits.check_shape(*frame.shape)
    limits.check_bytes(_text_bytes(frame))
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
