"""Reading Parquet and Arrow IPC."""

import io
import struct
from typing import Literal, TypeAlias

import polars as pl

from service.data.formats import frames
from service.data.formats.arrow_size import arrow_size
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import Allowance

Format: TypeAlias = Literal["Parquet", "Arrow", "an Arrow stream"]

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
        frame = _parquet(content, allowance) if name == "Parquet" else _arrow(content, name == "Arrow", allowance)
        return frames.read(frame, hints, allowance)
    except _DAMAGE:
        raise TableError(f"file begins like {name}, but is damaged or cut short") from None


def _parquet(content: bytes, allowance: Allowance) -> pl.DataFrame:
    scan = pl.scan_parquet(io.BytesIO(content))
    types = scan.collect_schema().dtypes()
    n_rows = scan.select(pl.len()).collect().item()
    allowance.check_shape(n_rows, len(types))
    allowance.check_bytes(8 * n_rows * len(types))
    if not all(dtype.is_numeric() for dtype in set(types)):
        allowance.check_bytes(_unpacked_bytes(content))
    return scan.head(n_rows).collect()


def _unpacked_bytes(content: bytes) -> int:
    """The declared size of every column chunk, or 8 bytes a value if that is more. Polars has no way to ask."""
    import pyarrow as pa  # only now, as it is slow to import
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(pa.BufferReader(content))
    except pa.ArrowException as error:
        raise OSError from error
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(max(8 * chunk.num_values, chunk.total_uncompressed_size, 0) for chunk in chunks)


def _arrow(content: bytes, has_footer: bool, allowance: Allowance) -> pl.DataFrame:
    n_rows, width, size = arrow_size(content, has_footer)
    allowance.check_shape(n_rows, width)
    allowance.check_bytes(max(size, 8 * n_rows * width))
    return (pl.read_ipc if has_footer else pl.read_ipc_stream)(io.BytesIO(content))
