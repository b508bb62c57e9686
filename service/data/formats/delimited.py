"""Reading delimited text whose layout is known.

One typed pass reads most files. If a cell does not fit its type, every column is read as text. If the rows are
uneven or oddly quoted, Python's reader writes them out again evenly, or names the line at fault.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from service.data.formats import quotes, wide
from service.data.formats.comments import COMMENT
from service.data.formats.frames import table_of
from service.data.formats.layout import GAP, SPACE, WIDE, Layout, records
from service.data.formats.naming import filled, with_names
from service.data.formats.skipping import blank_rows, without_blank_rows, without_repeated_header
from service.data.table import Hints, Table, skip_advice
from service.errors import TableError, quoted
from service.limits import Allowance
from service.options import DecimalMark

_USUAL_DECIMAL: dict[str, DecimalMark] = {",": ".", ";": ","}
_QUOTED = re.compile(rb'"[^"]*"')
_ZLIB_LIKE = (b"x^", b"x\x01")  # Polars would try to inflate text that begins so
_END = "\x1e"
_CHUNK = 1 << 20


def read(text: bytes, layout: Layout, hints: Hints, allowance: Allowance) -> Table:
    """Read UTF-8 text."""
    table = _read_even(text, layout, allowance) if _suits_polars(text, layout) else None
    if table is None:
        text, lines = _evened(text, layout, allowance)
        even = replace(layout, delimiter=";", skipped_lines=1, skipped_bytes=1)
        table = _read_even(text, even, allowance, (layout, lines))
    if table is None:
        raise TableError("file cannot be read as delimited text; check `delimiter` and the quotes")
    table = replace(table, decimal=layout.decimal, usual_decimal=_USUAL_DECIMAL.get(layout.delimiter))
    return with_names(without_repeated_header(table.warned(*layout.warnings), layout.names), layout.names, hints)


def _suits_polars(text: bytes, layout: Layout) -> bool:
    """Polars knows nothing of aligned columns."""
    if layout.delimiter == SPACE:
        start = max(0, layout.skipped_bytes - 1)
        if any(text.find(gap, start) >= 0 for gap in (b"  ", b"\n ", b" \n", b" \r", b"\t")):
            return False
    return layout.delimiter != GAP and not text.startswith(_ZLIB_LIKE)


def _read_even(
    text: bytes, layout: Layout, allowance: Allowance, origin: tuple[Layout, Sequence[int]] | None = None
) -> Table | None:
    """None if the rows are not all of the layout's width. `origin` is the layout and the lines of text since evened."""
    start, width, (written, lines) = layout.skipped_bytes, layout.width, origin or (layout, ())
    if start >= len(text):
        return Table(np.empty((0, width)), lines=())
    n_lines = _count(text, b"\n", start) + (not text.endswith(b"\n"))
    if n_lines * (width - 1) > len(text) and not origin:  # many blank lines, each of which Polars would pad
        return None
    allowance.check_shape(len(lines) or n_lines, width)
    for table in _attempts(text, layout):
        table = replace(table, lines=lines or _lines(table, layout, n_lines), line_word="line")
        if table.n_rows < n_lines:
            quotes.refuse_swallowed_rows(table, written)
        if filled(table, width - 1).all():  # so no row is blank or short
            return table
        blank, blank_lines = blank_rows(table), _blank_lines(text, layout)
        if len(blank_lines) != len(blank) and len(table.texts) < width:
            continue  # a row of nothing but NA is still a row, as the text will show
        if origin:
            return without_blank_rows(table, blank, True, layout.skip_rows)
        if len(blank_lines) != len(blank) or not _all_full(text, layout, table.n_rows, blank_lines):
            return None
        has_cells = np.array([layout.delimiter.encode() in line for line in blank_lines], np.bool_)
        return without_blank_rows(table, blank, has_cells & layout.keeps_empty_rows, layout.skip_rows)
    return None


def _lines(table: Table, layout: Layout, n_lines: int) -> Sequence[int]:
    """The line on which each row begins."""
    first = layout.lines_before + layout.skipped_lines + 1
    if table.n_rows == n_lines:
        return range(first, first + n_lines)
    lengths = 1 + quotes.line_breaks(table)
    return list((first + lengths.cumsum() - lengths).tolist())


def _attempts(text: bytes, layout: Layout) -> Iterator[Table]:
    """The readings that succeed, the fastest first. Looking out for NA in every cell has a cost."""
    everything = frozenset(range(layout.width))
    typed = layout.text_slots != everything
    passes: list[tuple[frozenset[int], Sequence[str] | None]] = [(everything, None)]
    if typed and not (layout.points_in_doubt and text.find(b".", layout.skipped_bytes) >= 0):
        if layout.missing:
            passes.insert(0, (layout.text_slots, layout.missing))
        if not layout.shows_missing:
            passes.insert(0, (layout.text_slots, None))
        if layout.width >= WIDE and not layout.text_slots and (numbers := wide.read(text, layout)) is not None:
            yield Table(numbers)
    for text_slots, missing in passes:
        if text_slots and _has_padded_quote(text, layout):
            return
        table = _pass(text, layout, text_slots, missing)
        if table is not None and (codes := _late_codes(table, text, layout)):
            table = _pass(text, layout, text_slots | codes, missing)
        if table is not None:
            yield table


def _late_codes(table: Table, text: bytes, layout: Layout) -> set[int]:
    """The columns read as numbers that may have lost leading zeros, which the first lines did not show."""
    short = {slot for slot, width in layout.code_widths.items() if (table.column(slot) < 10 ** (width - 1)).any()}
    codes = np.frombuffer(text, np.uint8)
    for at in range(0, len(text) if short else 0, _CHUNK):
        part = codes[at : at + _CHUNK + 2]
        before = part[:-2][(part[1:-1] == ord("0")) & (part[:-2] - ord(".") > 11) & (part[2:] - ord("0") < 10)]
        if np.isin(before, list(b'\n" ' + layout.delimiter.encode())).any():
            return short
    return set()


def _pass(text: bytes, layout: Layout, text_slots: frozenset[int], missing: Sequence[str] | None) -> Table | None:
    types = (pl.Float64(), pl.String())
    try:
        frame = pl.read_csv(
            text,
            has_header=False,
            separator=layout.delimiter,
            skip_lines=layout.skipped_lines,
            schema={str(slot): types[slot in text_slots] for slot in range(layout.width)},
            null_values=missing,
            decimal_comma=layout.decimal == "," and len(text_slots) < layout.width,
        )
    except pl.exceptions.PolarsError, pl.exceptions.PanicException:  # a lone quote among numbers is a panic
        return None
    return table_of(frame, text_slots)


def _has_padded_quote(text: bytes, layout: Layout) -> bool:
    """Polars would keep a quote that follows a space as part of the cell."""
    pattern = b'[\n%s] +"' % re.escape(layout.delimiter.encode())
    return b'"' in text and b' "' in text and re.search(pattern, text) is not None


def _blank_lines(text: bytes, layout: Layout) -> list[bytes]:
    delimiter = re.escape(layout.delimiter.encode())
    pattern = re.compile(rb'\n(?!\Z)((?:[ \t\r%s]|"")*+)(?=\n|\Z)' % delimiter)
    return pattern.findall(text, max(0, layout.skipped_bytes - 1))


def _all_full(text: bytes, layout: Layout, n_rows: int, blank_lines: list[bytes]) -> bool:
    """Polars refuses a long row but pads a short one, so count the delimiters."""
    delimiter, start = layout.delimiter.encode(), layout.skipped_bytes
    count = _count(text, delimiter, start) - sum(line.count(delimiter) for line in blank_lines)
    if text.find(b'"', start) >= 0:
        count -= sum(cell[0].count(delimiter) for cell in _QUOTED.finditer(text, start))
    return count == (n_rows - len(blank_lines)) * (layout.width - 1)


def _count(text: bytes, character: bytes, start: int) -> int:
    """Several times faster than `bytes.count`, and lets other threads run."""
    codes = np.frombuffer(text, np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + _CHUNK] == character[0])) for at in range(start, len(text), _CHUNK))


def _evened(text: bytes, layout: Layout, allowance: Allowance) -> tuple[bytes, list[int]]:
    """The rows as plain semicolon-separated text below one empty line, and the line that each came from."""
    raw = io.BytesIO(text)
    raw.seek(layout.skipped_bytes)
    source = chain(io.TextIOWrapper(raw, encoding="utf-8", newline=""), [_END])
    target = io.TextIOWrapper(packed := io.BytesIO(), encoding="utf-8", newline="")
    target.write("\n")
    writer = csv.writer(target, delimiter=";", lineterminator="\r\n")
    width, line = layout.width, layout.lines_before + layout.skipped_lines + 1
    lines: list[int] = []
    least = width if layout.names is None else max((at + 1 for at, name in enumerate(layout.names) if name), default=0)
    try:
        for end, record in records(source, layout.delimiter):
            if record == [_END]:
                target.flush()
                return packed.getvalue(), lines
            if record and record[-1].rstrip("\n").endswith(_END):
                break
            last = layout.lines_before + layout.skipped_lines + end
            if _is_row(record, layout):
                if 0 < len(record) < least or any(map(str.strip, record[width:])):
                    raise quotes.stray_quote(line, last) if last > line else _ragged(line, record, layout)
                writer.writerow(record[:width] + [""] * (width - len(record)))
                lines.append(line)
                allowance.check_shape(len(lines), width)
            line = last + 1
    except csv.Error:
        pass
    raise TableError(f"line {line} has a quote that is never closed, or a cell that is far too long")


def _is_row(record: list[str], layout: Layout) -> bool:
    if not any(map(str.strip, record)):
        return layout.width == 1 or (layout.keeps_empty_rows and len(record) >= layout.width)
    return len(record) == layout.width or not COMMENT.match(record[0])


def _ragged(line: int, record: list[str], layout: Layout) -> TableError:
    advice = "quote any cell that holds the delimiter" if len(record) > layout.width else "complete it"
    return TableError(
        f"line {line}, which begins {quoted(record[0])}, has a width of {len(record):,} where the "
        f"{'first row' if layout.names is None else 'header'} has {layout.width:,} cells; {advice}, or set `delimiter`"
        + skip_advice(line)
    )
