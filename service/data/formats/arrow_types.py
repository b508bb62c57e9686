"""What an Arrow schema declares, and its columns as types that Polars takes. Parquet files carry such a schema too."""

import base64
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import polars as pl
import pyarrow as pa

from service.errors import TableError

_EXTENSION, _ITS_DETAILS = b"ARROW:extension:name", b"ARROW:extension:metadata"
# A pandas period is a count since 1970: by its frequency, the unit in NumPy's terms and how many of them it lasts.
_PERIODS = {
    **dict.fromkeys(("Y-DEC", "A-DEC"), ("Y", 1)),
    **{"Q-DEC": ("M", 3), "M": ("M", 1), "D": ("D", 1), "h": ("h", 1), "H": ("h", 1), "min": ("m", 1), "s": ("s", 1)},
}
_WEEKS = ("W-SUN", "W-MON", "W-TUE", "W-WED", "W-THU", "W-FRI", "W-SAT")  # by the day on which they end


def declared_schema(stored: str | bytes | None) -> Any:
    """The schema that a Parquet file's writer stored under `ARROW:schema`, if it did."""
    with suppress(pa.ArrowException, OSError, ValueError):
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else None
    return None


def index_columns(schema: Any) -> list[str]:
    """The columns in which pandas or Dask saved an index."""
    with suppress(LookupError, TypeError, ValueError):
        listed = orjson.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        return [name for name in listed if isinstance(name, str)]
    return []


def suits_polars(schema: Any) -> bool:
    """Whether Polars, which is faster on wide files, reads every column as what it is."""
    types = pa.types
    plain = (types.is_integer, types.is_floating, types.is_boolean, types.is_date, _is_text)
    usual = all(any(test(dtype) for test in plain) for dtype in set(schema.types))
    return usual and not any(_EXTENSION in (field.metadata or ()) for field in schema)


def frame_of(table: Any, declared: Any = None) -> pl.DataFrame:
    """An Arrow table or batch. Parquet stores categories of numbers plainly, so only `declared` shows them."""
    fields = declared if declared is not None and declared.names == table.schema.names else table.schema
    try:
        if suits_polars(fields):
            return pl.DataFrame(table)
        columns = zip(fields, table.columns, strict=True)
        return pl.DataFrame([_series(field, pa.chunked_array(column)).alias(field.name) for field, column in columns])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TableError(f"file has columns that cannot be read ({str(error)[:200]})") from None


def _is_text(dtype: Any) -> bool:
    dtype = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    return bool(pa.types.is_string(dtype) or pa.types.is_large_string(dtype) or pa.types.is_string_view(dtype))


def _series(field: Any, column: Any) -> pl.Series:
    if pa.types.is_dictionary(field.type) and not _is_text(field.type):
        values = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        series = _series(field.with_type(values.type), values)
        if series.dtype.is_float():
            series = series.cast(pl.String).str.strip_suffix(".0")
        return series if series.dtype.is_nested() else series.cast(pl.String).cast(pl.Categorical)
    name, details = _extension(field)
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    if pa.types.is_timestamp(column.type):  # the numbers are UTC's in any zone, and Polars knows no zone like +05:30
        return pl.Series(column.cast(pa.timestamp(column.type.unit)))
    if name == "pandas.interval" and pa.types.is_struct(column.type) and column.type.num_fields == 2:
        return _intervals(column, str(details.get("closed")))
    if pa.types.is_nested(column.type) or pa.types.is_interval(column.type):
        return pl.Series(dtype=pl.List(pl.Null)).extend_constant(None, len(column))
    if name == "pandas.period" and pa.types.is_int64(column.type):
        return _periods(pl.Series(column), str(details.get("freq")))
    return pl.Series(column)


def _extension(field: Any) -> tuple[str, dict[str, Any]]:
    """An extension's name and parameters. Its type is known to PyArrow only if pandas has been imported."""
    tags = field.metadata or {}
    name, details = tags.get(_EXTENSION, b"").decode(errors="replace"), tags.get(_ITS_DETAILS, b"")
    if isinstance(field.type, pa.ExtensionType):
        name, details = field.type.extension_name, field.type.__arrow_ext_serialize__()
    with suppress(TypeError, ValueError):
        return name, dict(orjson.loads(details))
    return name, {}


def _periods(counts: pl.Series, frequency: str) -> pl.Series:
    """The time at which each begins. Those of other calendars, such as a fiscal year's, stay counts."""
    if frequency in _WEEKS:
        return (7 * counts + _WEEKS.index(frequency) - 10).cast(pl.Date, strict=False)
    if frequency not in _PERIODS:
        return counts
    unit, length = _PERIODS[frequency]
    starts = (counts.fill_null(0).to_numpy() * length).astype(f"datetime64[{unit}]").astype("datetime64[us]")
    return pl.Series(np.where(counts.is_null().to_numpy(), np.datetime64("NaT", "us"), starts))


def _intervals(column: Any, closed: str) -> pl.Series:
    """Levels such as (0, 10], as pandas prints them."""
    left, right = (
        _series(field, end).cast(pl.String) for field, end in zip(column.type, column.flatten(), strict=True)
    )
    opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
    return (opening + left + ", " + right + closing).cast(pl.Categorical)
