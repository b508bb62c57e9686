"""Reading a very wide file of plain numbers as a narrow one, because Polars pays for every column."""

import numpy as np
import polars as pl

from service.tables.formats.layout import Layout
from service.tables.spelling import MISSING
from solver.arrays import Floats

_NARROW = 32
_CHUNK = 1 << 23
_NEWLINE, _BREAK = b"\n;"


def read(text: bytes, layout: Layout) -> Floats | None:
    """None unless every line holds just the layout's number of plain cells."""
    if text.find(b'"', layout.skipped_bytes) >= 0 or (layout.delimiter != ";" and b";" in text):
        return None
    parts, start = [], layout.skipped_bytes
    while start < len(text):
        end = text.find(b"\n", start + _CHUNK) + 1 or len(text)
        if (part := _read_lines(bytearray(memoryview(text)[start:end]), layout)) is None:
            return None
        parts.append(part)
        start = end
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _read_lines(lines: bytearray, layout: Layout) -> Floats | None:
    """Break the lines after every few cells instead, with zeros to fill the last."""
    lines = lines.replace(b"\r\n", b"\n") if b"\r" in lines else lines
    lines += b"\n" * (lines[-1] != _NEWLINE) + b"0\n" * _NARROW
    codes = np.frombuffer(lines, np.uint8)
    ends = np.flatnonzero((codes == ord(layout.delimiter)) | (codes == _NEWLINE))
    n_cells = len(ends) - _NARROW
    line_ends = np.flatnonzero(codes[ends[:n_cells]] == _NEWLINE)
    if not np.array_equal(line_ends, np.arange(layout.width - 1, n_cells, layout.width)) or n_cells % layout.width:
        return None
    codes[ends] = _BREAK
    codes[ends[_NARROW - 1 :: _NARROW]] = _NEWLINE
    try:
        frame = pl.read_csv(
            b"".join([b"\n", codes[: ends[_NARROW - 1 :: _NARROW][-1] + 1].data]),
            has_header=False,
            skip_lines=1,
            separator=";",
            schema=dict.fromkeys(map(str, range(_NARROW)), pl.Float64()),
            null_values=MISSING if layout.shows_missing else None,
            decimal_comma=layout.decimal == ",",
            quote_char=None,
        )
    except pl.exceptions.PolarsError:
        return None
    numbers: Floats = frame.to_numpy(order="c", writable=True).reshape(-1)[:n_cells].reshape(-1, layout.width)
    return numbers
