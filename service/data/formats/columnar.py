"""Reading Parquet and Arrow IPC."""

import io
import struct
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from service.data.formats import arrow_types, frames
from service.data.formats.arrow_size import arrow_size
from service.data.table import Hints, Table
from service.errors import Refusal, TableError
from service.limits import Allowance

_DAMAGE = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException),
    *(OSError, ValueError, struct.error, LookupError, AssertionError),  # pandas asserts what its types' details hold
)


def read(content: bytes, name: str, hints: Hints, allowance: Allowance) -> Table:
    """Read a file whose declared size is within the limits."""
    try:
        frame, schema = (
            _parquet(content, allowance) if name == "Parquet" else _arrow(content, name == "Arrow", allowance)
        )
        return frames.read(frame, hints, allowance, arrow_types.index_columns(schema))
    except Refusal:
        raise
    except _DAMAGE:
        raise TableError(f"file begins like {name}, but is damaged or cut short") from None


def open_parquet(source: Any, **settings: Any) -> Any:
    """PyArrow's reader. Spark's timestamps reach the year 9999, which in nanoseconds would wrap round to 1816."""
    return pq.ParquetFile(source, pre_buffer=False, coerce_int96_timestamp_unit="us", **settings)


def _parquet(content: bytes, allowance: Allowance) -> tuple[pl.DataFrame, Any]:
    declared = arrow_types.declared_schema(pl.read_parquet_metadata(io.BytesIO(content)).get("ARROW:schema"))
    schema = open_parquet(pa.BufferReader(content)).schema_arrow if declared is None else declared
    if arrow_types.suits_polars(schema):
        scan = pl.scan_parquet(io.BytesIO(content))
        types = scan.collect_schema().dtypes()
        if not any(dtype.is_nested() for dtype in set(types)):
            n_rows = scan.select(pl.len()).collect().item()
            _check_size(n_rows, len(types), 0, allowance)
            if not all(dtype.is_numeric() for dtype in set(types)):
                allowance.check_bytes(_unpacked_bytes(pq.read_metadata(pa.BufferReader(content))))
            return scan.head(n_rows).collect(), schema
    return _any_parquet(content, schema, allowance), schema


def _any_parquet(content: bytes, declared: Any, allowance: Allowance) -> pl.DataFrame:
    """A few bytes can stand for long lists, which are of no use and so stay unread; or for text that repeats."""
    described = open_parquet(pa.BufferReader(content))
    metadata, schema = described.metadata, described.schema_arrow
    n_rows = sum(abs(metadata.row_group(group).num_rows) for group in range(metadata.num_row_groups))
    _check_size(n_rows, metadata.num_columns, _unpacked_bytes(metadata), allowance)
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    lists = [leaf.path for leaf in leaves if leaf.max_repetition_level]
    unread = {name for name in schema.names for path in lists if f"{path}.".startswith(f"{name}.")}
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    reader = open_parquet(pa.BufferReader(content), metadata=metadata, read_dictionary=texts)
    table = reader.read([name for name in schema.names if name not in unread] if unread else None)
    for at, field in enumerate(schema):
        if field.name in unread:
            table = table.add_column(at, field.name, pa.nulls(len(table), pa.list_(pa.null())))
        elif pa.types.is_dictionary(table.field(at).type) and not pa.types.is_dictionary(field.type):
            parts = (pc.binary_length(part.dictionary).take(part.indices) for part in table.column(at).chunks)
            allowance.check_bytes(table.nbytes + sum(pc.sum(lengths).as_py() or 0 for lengths in parts))
            table = table.set_column(at, field.name, table.column(at).cast(table.field(at).type.value_type))
    return arrow_types.frame_of(table, declared)


def _unpacked_bytes(metadata: Any) -> int:
    """The size that the row groups declare."""
    # Never ask a row group about one column: where that entry is damaged, PyArrow aborts the process.
    return sum(abs(metadata.row_group(group).total_byte_size) for group in range(metadata.num_row_groups))


def _arrow(content: bytes, has_footer: bool, allowance: Allowance) -> tuple[pl.DataFrame, Any]:
    _check_size(*arrow_size(content, has_footer), allowance)
    reader = (pa.ipc.open_file if has_footer else pa.ipc.open_stream)(content)
    # Polars takes the code −1, which pandas writes under a null, for damage.
    if arrow_types.suits_polars(reader.schema) and not any(map(pa.types.is_dictionary, reader.schema.types)):
        return (pl.read_ipc if has_footer else pl.read_ipc_stream)(io.BytesIO(content)), reader.schema
    (table := reader.read_all()).validate(full=True)
    return arrow_types.frame_of(table), reader.schema


def _check_size(n_rows: int, width: int, size: int, allowance: Allowance) -> None:
    allowance.check_shape(n_rows, width)
    allowance.check_bytes(max(size, 8 * n_rows * width))
