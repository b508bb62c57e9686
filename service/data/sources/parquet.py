"""A Parquet file in pieces of whole row groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from service.data.formats import arrow_types, frames
from service.data.formats.columnar import open_parquet
from service.data.sources.storage import File, Footprint, reaching
from service.data.table import Hints, Table, tidy
from service.errors import TableError
from service.limits import Allowance

_PIECE_CELLS = 10_000_000  # work enough to outweigh a task's cost on a cluster
_CHUNK_BYTES = 16 << 20
_LEAST_CHUNK_ROWS = 4096  # or merging a wide chunk's moments would cost more than computing them
_BUFFER_BYTES = 32 << 20  # over all columns; so that a huge row group's bytes are never held whole
_PAGE_BYTES = 1 << 20  # the usual writers' limit
_PAGE_COPIES = 3  # a column that is being read holds a page packed, unpacked, and as a dictionary
_COLUMNS_AT_ONCE = 16


@dataclass(frozen=True)
class RowGroups:
    """Consecutive row groups of one file."""

    file: File
    groups: range
    rows_before: int
    n_rows: int
    chunk: Footprint
    by_column: bool  # whether each row group is decoded whole, a few columns at a time

    def tables(self, hints: Hints) -> Iterator[Table]:
        """The rows, a chunk at a time."""
        metadata, first = _metadata(self.file), self.rows_before + 1
        width, declared = metadata.num_columns, _declared(metadata)
        with self.file.open() as opened:
            reader = open_parquet(
                opened,
                metadata=metadata,
                buffer_size=max(_BUFFER_BYTES // width, 1 << 16),
                page_checksum_verification=True,
            )
            index = arrow_types.index_columns(reader.schema_arrow)
            for batch in self._batches(reader):
                table = frames.read(arrow_types.frame_of(batch, declared), hints, Allowance(), index)
                yield replace(table, lines=range(first, first := first + table.n_rows))
            if first != self.rows_before + 1 + self.n_rows:
                raise TableError("file is damaged: it holds fewer rows than it declares")

    def _batches(self, reader: Any) -> Iterator[Any]:
        if not self.by_column:
            yield from reader.iter_batches(self.chunk.rows, self.groups, use_threads=False)
            return
        for group in self.groups:
            yield from _decoded(reader, group).to_batches(self.chunk.rows)


def describe(file: File) -> tuple[list[RowGroups], dict[str, str]]:
    """The file's pieces, and what its schema says that each column holds."""
    metadata, pieces = _metadata(file), []
    start = before = n_rows = 0
    for group in range(metadata.num_row_groups):
        n_rows += metadata.row_group(group).num_rows
        if n_rows * metadata.num_columns >= _PIECE_CELLS or (n_rows and group == metadata.num_row_groups - 1):
            pieces.append(_piece(file, metadata, range(start, group + 1), before))
            start, before, n_rows = group + 1, before + n_rows, 0
    with file.blamed(), reaching(file.name):
        stored = metadata.schema.to_arrow_schema()
        empty = pa.Table.from_batches([], stored)
        schema, index = arrow_types.frame_of(empty, _declared(metadata)).schema, arrow_types.index_columns(stored)
    return pieces, {
        tidy(name): _contents(held) for name, held in schema.items() if held != pl.Null and name not in index
    }


def _piece(file: File, metadata: Any, groups: range, before: int) -> RowGroups:
    """Row groups, with the leaner of two ways to read them: whole, or with a page of every column open."""
    width, described = metadata.num_columns, [metadata.row_group(group) for group in groups]
    n_rows, stored = sum(group.num_rows for group in described), sum(group.total_byte_size for group in described)
    row_bytes, longest = max(8 * width, stored // n_rows), max(group.num_rows for group in described)
    rows = min(max(_CHUNK_BYTES // row_bytes, _LEAST_CHUNK_ROWS), n_rows)
    pages = _PAGE_COPIES * min(max(group.total_byte_size for group in described), width * _PAGE_BYTES)
    whole = longest * row_bytes + pages * min(_COLUMNS_AT_ONCE, width) // width
    by_column = longest >= rows and whole < pages
    chunk = Footprint(rows, width, stored * rows // n_rows, rows == n_rows, whole if by_column else pages)
    return RowGroups(file, groups, before, n_rows, chunk, by_column)


def _decoded(reader: Any, group: int) -> Any:
    schema, columns = reader.schema_arrow, list[Any]()
    for first in range(0, len(schema), _COLUMNS_AT_ONCE):
        names = [schema.field(at).name for at in range(first, min(first + _COLUMNS_AT_ONCE, len(schema)))]
        columns += map(reader.read_row_group(group, names, use_threads=False).column, names)
    return pa.Table.from_arrays(columns, schema=schema)


@lru_cache(maxsize=4)
def _metadata(file: File) -> Any:
    """Kept, as the footer of a file with thousands of row groups takes longer to read than one of them."""
    with file.open() as opened:
        metadata = pq.read_metadata(opened)
        if any(metadata.row_group(group).num_rows < 0 for group in range(metadata.num_row_groups)):
            raise TableError("file is damaged: it declares a negative number of rows")
    return metadata


def _declared(metadata: Any) -> Any:
    return arrow_types.declared_schema((metadata.metadata or {}).get(b"ARROW:schema"))


def _contents(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "numbers"
    if dtype in (pl.Date, pl.Datetime):
        return "dates"
    return "text" if dtype in (pl.String, pl.Categorical, pl.Enum) else f"{dtype.base_type()} values"
