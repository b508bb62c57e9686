"""Reading a very wide file of plain numbers as a narrow one, because Polars pays for every column."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from service.data.formats.layout import Layout
from solver.arrays import Floats

_NARROW = 16
_CHUNK_CELLS = 75_000  # few enough that each chunk reuses the memory of the last


def read(text: bytes, layout: Layout) -> Floats | None:
    """None unless every line holds just the layout's number of plain cells."""
    lines = list(_lines(text, layout.skipped_bytes))
    numbers = np.empty((len(lines), layout.width))
    step = 1 + _CHUNK_CELLS // layout.width

    def read_chunk(start: int) -> bool:
        rows = numbers[start : start + step].reshape(-1)
        narrow = _narrowed(lines[start : start + step], layout)
        cells = None if narrow is None else _parse(narrow, layout)
        if cells is None or len(cells) < len(rows):
            return False
        rows[:] = cells[: len(rows)]
        return True

    with ThreadPoolExecutor(2) as pool:  # one chunk is narrowed while another is parsed
        if all(pool.map(read_chunk, range(0, len(lines), step))):
            return numbers
        pool.shutdown(cancel_futures=True)
    return None


def _lines(text: bytes, start: int) -> Iterator[memoryview]:
    view = memoryview(text)
    while start < len(text):
        end = found if (found := text.find(b"\n", start)) >= 0 else len(text)
        yield view[start : end - text.endswith(b"\r", start, end)]
        start = end + 1


def _narrowed(lines: Sequence[memoryview], layout: Layout) -> bytes | None:
    """The same cells a few to a line, below an empty one, with zeros to fill the last. None if a line is uneven."""
    delimiter, buffer, line_ends = layout.delimiter.encode(), io.BytesIO(), []
    buffer.write(b"\n")
    for line in lines:
        buffer.writelines([line, delimiter])
        line_ends.append(buffer.tell() - 1)
    n_cells = len(lines) * layout.width
    buffer.write((b"0" + delimiter) * (-n_cells % _NARROW))
    codes = np.frombuffer(buffer.getbuffer(), np.uint8)
    ends = np.flatnonzero(codes == delimiter[0])
    if ends[layout.width - 1 : n_cells : layout.width].tolist() != line_ends:
        return None
    codes[ends[_NARROW - 1 :: _NARROW]] = ord("\n")
    del codes  # so that the buffer is handed over without a copy
    return buffer.getvalue()


def _parse(narrow: bytes, layout: Layout) -> Floats | None:
    try:
        frame = pl.read_csv(
            narrow,
            has_header=False,
            skip_lines=1,
            separator=layout.delimiter,
            schema=dict.fromkeys(map(str, range(_NARROW)), pl.Float64()),
            null_values=layout.missing if layout.shows_missing else None,
            decimal_comma=layout.decimal == ",",
            quote_char=None,
        )
    except pl.exceptions.PolarsError:
        return None
    return frame.to_numpy(order="c").reshape(-1)
