"""A CSV file in pieces of whole rows.

A line feed ends a row if an even number of quotes comes before it. So that workers can share one large file, each
`scan`s a block for its last row's end in both cases, and `cut` then picks between the two, block after block.
"""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from service.data.formats import delimited, json_file, libsvm
from service.data.formats.layout import Layout, detect_layout
from service.data.formats.naming import with_names
from service.data.formats.packing import ZIP, code_page, is_wide, utf8
from service.data.formats.reading import columnar_format
from service.data.formats.skipping import emptied
from service.data.formats.unread import refuse_unread
from service.data.formats.workbook import XLS
from service.data.sources.storage import File, Footprint
from service.data.table import Hints, Table, default_names
from service.errors import TableError
from service.limits import Allowance
from service.options import ReadOptions

GZIP = b"\x1f\x8b"
_BLOCK_BYTES = 16 << 20
_BLOCK_BYTES_PER_COLUMN = 32 << 10  # a wide file needs larger blocks, to hold rows enough to repay their moments
_FORMATS = "a source must be Parquet, or CSV in UTF-8 or a code page"
_HEAD_BYTES = 1 << 20
_UNPACKING_COPIES = 5  # of a block: the one in hand, and the next as it is unpacked, joined and cut
_LONGEST_CELL_LINES = 1000  # a quote still open after more lines than this is taken for a stray one


@dataclass(frozen=True)
class Lines:
    """Consecutive lines of one file. A gzip file can be read only from its start, so it is a single piece."""

    file: File
    layout: Layout
    encoding: str | None
    gzipped: bool
    span: range  # of bytes
    chunk: Footprint

    @property
    def whole(self) -> bool:
        """Whether the piece's one chunk is all of its file."""
        return not self.gzipped and len(self.span) == self.file.size

    def tables(self, hints: Hints) -> Iterator[Table]:
        """The rows, a chunk at a time."""
        labels = hints.text_slots(self.layout.names or default_names(self.layout.width))
        layout = replace(self.layout, text_slots=self.layout.text_slots | labels)
        with self.file.open() as opened:
            if not self.gzipped:
                yield _table(opened.read_at(len(self.span), self.span.start), layout, self.encoding, hints)
                return
            for content in _unpacked(opened, _block_bytes(layout)):
                yield _table(content, layout, self.encoding, hints)
                layout = _after(layout, layout.lines_before + content.count(b"\n"))


class RowEnd(NamedTuple):
    """The last end of a row in a block."""

    offset: int  # from the block's start
    lines: int  # that end in the block, up to there
    open_after: bool  # whether the block ends inside quotes


class Scan(NamedTuple):
    """One block."""

    span: range
    lines: int
    ends: tuple[RowEnd, RowEnd]  # if it begins outside quotes, and if inside


def describe(file: File, gzipped: bool, options: ReadOptions, hints: Hints) -> Lines:
    """The whole file as one piece, laid out as its first lines show."""
    with file.open() as opened:
        stream = pa.CompressedInputStream(opened, "gzip") if gzipped else opened
        size = len(head := stream.read(_HEAD_BYTES))
        _refuse_other_formats(head, options)
        if size == _HEAD_BYTES:
            head = head[: _row_end(head, False).offset]
        head = emptied(_decoded(head, options.encoding), options.skip_rows)
        layout = detect_layout(head, options, hints, Allowance())
        with_names(Table(np.empty((0, layout.width))), layout.names, hints)  # refuses repeated names
        while gzipped and size < _block_bytes(layout) and (more := stream.read(_HEAD_BYTES)):
            size += len(more)  # only unpacking shows how long the first block is
    rows = (head.count(b"\n") + 1) * size // max(len(head), 1)
    chunk = Footprint(rows, layout.width, size, alone=size < _block_bytes(layout), buffers=_UNPACKING_COPIES * size)
    return Lines(file, layout, options.encoding, gzipped, range(file.size), chunk)


def blocks(whole: Lines) -> list[range]:
    """The spans to scan."""
    size = _block_bytes(whole.layout)
    return [] if whole.gzipped else [whole.span[at : at + size] for at in whole.span[::size]]


def scan(file: File, span: range) -> Scan:
    """Count a block's lines, and find where it can be cut."""
    with file.open() as opened:
        content = opened.read_at(len(span), span.start)
        lines = content.count(b"\n")
        if span.stop == file.size:
            end = RowEnd(len(span), lines + (not content.endswith(b"\n")), False)
            return Scan(span, lines, (end, end))
        return Scan(span, lines, (_row_end(content, False, lines), _row_end(content, True, lines)))


def cut(whole: Lines, scans: Iterable[Scan]) -> list[Lines]:
    """A piece for each block."""
    pieces, layout = [], whole.layout
    start, lines, inside = 0, 0, False
    for block in scans:
        end = block.ends[inside]
        stop, lines_to_stop = block.span.start + end.offset, lines + end.lines
        n_rows = lines_to_stop - layout.lines_before - layout.skipped_lines
        chunk = Footprint(n_rows, layout.width, stop - start, alone=True)
        pieces.append(replace(whole, layout=layout, span=range(start, stop), chunk=chunk))
        start, lines, inside, layout = stop, lines + block.lines, end.open_after, _after(layout, lines_to_stop)
    return pieces or [whole]


def _refuse_other_formats(head: bytes, options: ReadOptions) -> None:
    refuse_unread(head)
    text = head.removeprefix(codecs.BOM_UTF8)
    for kind, found in (
        ("a workbook or a zip archive", head.startswith((ZIP, XLS))),
        (columnar_format(head), columnar_format(head) is not None),
        ("JSON", json_file.recognises(text)),
        ("in libsvm's format", options.delimiter is None and libsvm.recognises(text)),
    ):
        if found:
            raise TableError(f"file is {kind}, which can only be uploaded; {_FORMATS}")


def _row_end(content: bytes, begins_inside: bool, lines: int = 0) -> RowEnd:
    last = content.rfind(b"\n")
    if last < 0:
        raise TableError("file has a line of over a megabyte, or lines that do not end in a line feed")
    open_after = inside = begins_inside ^ (b'"' in content and content.count(b'"') % 2 == 1)
    after = len(content)
    for back in range(_LONGEST_CELL_LINES):
        if (at := content.rfind(b"\n", 0, after)) < 0:
            break
        inside ^= content.count(b'"', at, after) % 2 == 1
        if not inside:
            return RowEnd(at + 1, lines - back, open_after)
        after = at
    return RowEnd(last + 1, lines, content.count(b'"', last) % 2 == 1)


def _block_bytes(layout: Layout) -> int:
    return max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * layout.width)


def _unpacked(opened: Any, size: int) -> Iterator[bytes]:
    stream, content = pa.CompressedInputStream(opened, "gzip"), b""
    while more := stream.read(size):
        content += more
        end = _row_end(content, False).offset if len(more) == size else len(content)
        yield content[:end]
        content = content[end:]
    if content:
        yield content


def _after(layout: Layout, lines: int) -> Layout:
    """The layout of what follows the file's first `lines` lines."""
    return replace(layout, skipped_lines=0, skipped_bytes=0, lines_before=lines, warnings=())


def _table(content: bytes, layout: Layout, encoding: str | None, hints: Hints) -> Table:
    text = emptied(_decoded(content, encoding), layout.skip_rows, layout.lines_before)
    if layout.lines_before:  # the reader looks for a line feed before each row
        text = b"\n" + text
        layout = replace(layout, skipped_lines=1, skipped_bytes=1, lines_before=layout.lines_before - 1)
    return replace(delimited.read(text, layout, hints, Allowance()), encoding=code_page(encoding))


def _decoded(content: bytes, encoding: str | None) -> bytes:
    """No encoding is guessed, for each chunk might guess another."""
    if is_wide(content):
        raise TableError(f"file is binary or UTF-16; {_FORMATS}")
    return utf8(content, None if encoding is None and content.isascii() else encoding or "utf-8")
