"""The comment lines with which a text file begins. One of them may be its header, as NumPy writes it."""

import re
from dataclasses import dataclass

from service.data.spelling import is_number
from service.data.table import NUMPY_MARK, Hints, folded

COMMENT = re.compile(r'"?(?:#+|%+|//+)(?![^\s=*-])')  # a mark that stands alone, unlike that of #ff0000 or %fat

_BLANK_LINES = re.compile(rb"(?:[ \t\r]*+\n)*+")
_MARKED_LINES = re.compile(rb'(?:[ \t\r]*+\n|"?(?:#|%|//)[^\n]*+\n)*+')
_LOOKED_AT = 1000  # of the last comment lines, in search of the header
_LINE_BYTES = 1 << 16  # of a line, likewise


@dataclass(frozen=True)
class Preamble:
    """The blank lines and comments above a table."""

    size: int  # in bytes
    n_lines: int
    comments: list[str]
    header: str | None = None  # a comment that may hold the names, without its mark


def preamble(text: bytes, has_header: bool | None, hints: Hints) -> Preamble:
    """A marked line is the header if the line below them all is not: that has no known name, and looks like data."""
    size = _end(_MARKED_LINES, text)
    if size == len(text):  # the first cell of every row begins with such a mark
        size = _end(_BLANK_LINES, text)
    lines = text[:size].decode().split("\n")[:-1]
    marked = [at for at, line in enumerate(lines) if line.strip()]
    if not marked:
        return Preamble(size, len(lines), [])
    below = _cells(text[size : size + _LINE_BYTES].partition(b"\n")[0].decode(errors="ignore"))
    first = None  # the first line of the table, if it is a marked one
    if has_header is not False and not any(name in hints.names for name in below if not is_number(name)):
        known = [at for at in marked[-_LOOKED_AT:] if hints.names.intersection(_cells(lines[at]))]
        first = known[-1] if known else marked[-1] if any(map(is_number, below)) and not hints.headerless else None
    if first is None and (has_header is False or hints.headerless):
        first = next((at for at in marked if not COMMENT.match(lines[at])), None)
    if first is not None and not (COMMENT.match(lines[first]) and lines[first][1:2] == " "):
        above = lines[:first]
        return Preamble(sum(len(line.encode()) + 1 for line in above), first, [line for line in above if line.strip()])
    header = None if first is None else NUMPY_MARK.sub("", lines[first]) + "\n"
    return Preamble(size, len(lines), [lines[at].strip() for at in marked if at != first], header)


def _end(pattern: re.Pattern[bytes], text: bytes) -> int:
    return match.end() if (match := pattern.match(text)) else 0


def _cells(line: str) -> list[str]:
    """Roughly, as the delimiter is not known yet."""
    cells = re.split("[,;|\t]", line := line[:_LINE_BYTES])
    return [folded(cell.strip('"\r ')) for cell in (cells if len(cells) > 1 else line.split())]
