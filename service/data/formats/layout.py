"""How a delimited text file is laid out, judged from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from service.data.formats.header import HEAD_ROWS, Head, find_header, row_with_names
from service.data.spelling import MISSING, is_number, marks_shown
from service.data.table import Hints, default_names
from service.errors import TableError, quoted
from service.limits import Allowance
from service.options import DecimalMark, ReadOptions
from solver.results import Notice

SPACE = " "  # any run of spaces
GAP = "  "  # two spaces or more, so that a cell may hold single ones
NONE = "\x1f"  # a file of one column
WIDE = 1000  # columns from which work per column outweighs work per cell

_DELIMITERS = ("\t", ";", "|", ",", SPACE, GAP)  # the earlier wins a tie: 1,5;2,5 splits evenly at either
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACE, "whitespace": SPACE}
_HEAD_BYTES = 1 << 16
_COSTLY_CELLS = 1_000_000  # in one line: checked against the limit before it is split
_GAPS = re.compile(" {2,}")
_PLAIN = {
    mark: re.compile(
        "|".join(
            [rf" *[-+]?(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?", "", *map(re.escape, MISSING)]
        )
    )
    for mark in ".,"
}


@dataclass(frozen=True)
class Layout:
    """All that reading the rest of the file needs."""

    delimiter: str
    names: list[str] | None
    width: int
    skipped_lines: int  # before the data
    skipped_bytes: int
    decimal: DecimalMark | None  # as given, or as the first lines show
    points_in_doubt: bool  # 1.234 may be a thousand and more
    text_slots: frozenset[int]  # the columns that do not begin with plain numbers
    shows_missing: bool  # the first lines have a cell such as NA
    warnings: tuple[Notice, ...]
    lines_before: int = 0  # in the file, where the text is a later part of it


def records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, after the number of the line on which it ends."""
    if delimiter in (SPACE, GAP):
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    if delimiter == GAP:
        lines, delimiter = (_GAPS.sub("\t", line) for line in lines), "\t"
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, record) for record in reader)


def detect_layout(text: bytes, options: ReadOptions, hints: Hints, allowance: Allowance) -> Layout:
    """Work out the delimiter, the header and the columns of plain numbers. `text` may be just a file's start."""
    raw_lines = _first_lines(text)
    lines = [line.decode() for line in raw_lines]
    delimiter, parsed = _split(lines, _given_delimiter(options), hints, allowance)
    head = [record for _, record in parsed]
    header = find_header(head, options.header, hints)
    body = [record for record in head[header.first_data_row :] if any(record)]
    names = None if header.names is None else _with_row_names(header.names, body, delimiter)
    width = len(body[0] if names is None else names)
    skipped = parsed[header.first_data_row - 1][0] if header.first_data_row else 0

    cells = "\n".join(map("\n".join, body))
    if " " in cells:
        cells = "\n".join(map(str.strip, chain.from_iterable(body)))
    shown = [options.decimal] if options.decimal else marks_shown(cells)
    decimal = shown[0] if len(shown) == 1 else None
    text_slots = _text_slots(body, cells, width, decimal)
    if hints.text:
        text_slots |= hints.text_slots(names or default_names(width))
    return Layout(
        delimiter=delimiter,
        names=names,
        width=width,
        skipped_lines=skipped,
        skipped_bytes=sum(map(len, raw_lines[:skipped])),
        decimal=decimal,
        points_in_doubt=decimal == "," or (decimal is None and (delimiter == ";" or hints.decimal == ",")),
        text_slots=frozenset(text_slots),
        shows_missing=any(marker[-1] in cells and f"\n{marker}\n" in f"\n{cells}\n" for marker in MISSING),
        warnings=header.warnings,
    )


def _text_slots(body: Head, cells: str, width: int, decimal: DecimalMark | None) -> set[int]:
    """The columns to read as text. A column missed here only costs a second pass."""
    if decimal is None and "," in cells and any("," in cell and is_number(cell) for cell in cells.split("\n")):
        return set(range(width))  # any column may hold the number that settles the mark
    if width >= WIDE and not cells.encode().translate(None, b"0123456789.-+eE\n"):
        return set()
    plain = _PLAIN[decimal or "."].fullmatch
    return {slot for record in body for slot, cell in enumerate(record[:width]) if not plain(cell)}


def _first_lines(text: bytes) -> list[bytes]:
    """Only a few if they are long, for then every cell looked at costs more than the fit."""
    lines, size, past_budget = [], 0, 0
    for line in islice(io.BytesIO(text), HEAD_ROWS):
        lines.append(line)
        size += len(line)
        past_budget += size > _HEAD_BYTES and len(line) > 2
        if past_budget >= 2:
            break
    return lines


def _given_delimiter(options: ReadOptions) -> str | None:
    given = options.delimiter and _SPELLED.get(options.delimiter.lower(), options.delimiter)
    if given is not None and not (len(given) == 1 and given.isascii() and given not in '"\r\n\0'):
        raise TableError(f"delimiter must be one ASCII character, `tab` or `space`, not {quoted(options.delimiter)}")
    return given


def _split(
    lines: list[str], given: str | None, hints: Hints, allowance: Allowance
) -> tuple[str, list[tuple[int, list[str]]]]:
    """The delimiter that finds the known names and splits the lines most evenly, and the lines so split."""
    candidates = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines)] + [NONE]
    if given is not None:
        candidates = [SPACE, GAP] if given == SPACE else [given]
    best: tuple[tuple[bool, float], str, list[tuple[int, list[str]]]] | None = None
    for delimiter in candidates:
        if (most := max((line.count(delimiter) for line in lines), default=0)) > _COSTLY_CELLS:
            allowance.check_shape(1, 1 + most)
        try:
            parsed = list(records(lines, delimiter))
        except csv.Error:  # a cell far too long
            continue
        score = _score([record for _, record in parsed], delimiter, hints)
        if best is None or score > best[0]:
            best = (score, delimiter, parsed)
        if score == (bool(hints.names), 1.0):
            break
    if best is None:
        raise TableError("file has a very long cell in its first lines; set `delimiter`, or look for an unclosed quote")
    return best[1:]


def _score(head: Head, delimiter: str, hints: Hints) -> tuple[bool, float]:
    """Whether a row holds a known name, and the share of the rows from there on that have one width."""
    row = row_with_names(head, hints)
    if delimiter == NONE:
        return row is not None, 0.5
    if row is not None and len(head[row]) == 1:
        row = None
    widths = Counter(len(record) for record in head[row:] if any(record))
    even = max((count for width, count in widths.items() if width > 1), default=0) / max(1, widths.total())
    return row is not None, even


def _with_row_names(names: list[str], body: Head, delimiter: str) -> list[str]:
    """R writes no cell above its row names, so that its header is one short."""
    if not body or any(len(record) != len(names) + 1 for record in body) or not any(record[-1] for record in body):
        return names
    labels = [record[0].strip() for record in body]
    numbered = all(map(str.isdigit, labels)) and sorted(labels, key=lambda label: (len(label), label)) == labels
    if len(names) > 1 and len(set(labels)) == len(labels) and (not any(map(is_number, labels)) or numbered):
        return ["", *names] if delimiter != "," or labels[:3] == ["1", "2", "3"] else names
    return names
