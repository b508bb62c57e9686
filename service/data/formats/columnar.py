"""Reading Parquet and Arrow IPC."""

import io
import struct
from typing import Literal

import polars as pl

from service.data.formats import frames
from service.data.formats.arrow_size import arrow_size
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import Allowance

type Format = Literal["Parquet", "Arrow", "an Arrow stream"]

_MAGIC: dict[bytes, Format] = {b"PAR1\x15": "Parquet", b"ARROW1\0\0": "Arrow", b"\xff\xff\xff\xff": "an Arrow stream"}
_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, struct.error, LookupError)


def format_of(content: bytes) -> Format | None:
    """The format that the first bytes announce."""
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return "Parquet"
    return next((name for magic, name in _MAGIC.items() if content.startswith(magic)), None)


def read(content: bytes, name: Format, hints: Hints, allowance: Allowance) -> Table:
    """Read a file whose declared size is within the limits."""
    try:
        if name == "Parquet":
            return _parquet(content, hints, allowance)
        return frames.read(_arrow(content, name == "Arrow", allowance), hints, allowance)
    except _DAMAGE:
        raise TableError(f"file begins like {name}, but is damaged or cut short") from None


def _parquet(content: bytes, hints: Hints, allowance: Allowance) -> Table:
    scan = pl.scan_parquet(io.BytesIO(content))
    schema = scan.collect_schema()
    types, n_rows = schema.dtypes(), scan.select(pl.len()).collect().item()
    allowance.check_shape(n_rows, len(types))
    allowance.check_bytes(8 * n_rows * len(types))
    if not all(dtype.is_numeric() for dtype in set(types)):
        allowance.check_bytes(_unpacked_bytes(content))
        # A few bytes can stand for very long lists. Such a column cannot be used, so it is not decoded.
        scan = scan.with_columns(pl.lit(None).alias(name) for name, dtype in schema.items() if dtype.is_nested())
    return frames.read(scan.head(n_rows).collect(), hints, allowance, types)


def _unpacked_bytes(content: bytes) -> int:
    """The size that the row groups declare. Polars has no way to ask."""
    import pyarrow as pa  # only now, as it is slow to import
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(pa.BufferReader(content))
    except (pa.ArrowException, UnicodeError) as error:
        raise OSError from error
    # Never ask a row group about one column: where that entry is damaged, PyArrow aborts the process.
    return sum(abs(metadata.row_group(group).total_byte_size) for group in range(metadata.num_row_groups))


def _arrow(content: bytes, has_footer: bool, allowance: Allowance) -> pl.DataFrame:
    n_rows, width, size = arrow_size(content, has_footer)
    allowance.check_shape(n_rows, width)
    allowance.check_bytes(max(size, 8 * n_rows * width))
    return (pl.read_ipc if has_footer else pl.read_ipc_stream)(io.BytesIO(content))
