"""How a delimited text file is laid out, judged from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from service.data.formats.comments import preamble
from service.data.formats.header import HEAD_ROWS, Head, find_header, row_with_names
from service.data.spelling import CODE, MISSING, is_number, marks_shown
from service.data.table import Hints, default_names
from service.errors import TableError, quoted
from service.limits import Allowance
from service.options import DecimalMark, ReadOptions
from solver.results import Notice

SPACE = " "  # any run of spaces and tabs
GAP = "  "  # two spaces or more, so that a cell may hold single ones
NONE = "\x1f"  # a file of one column
WIDE = 1000  # columns from which work per column outweighs work per cell

_DELIMITERS = ("\t", ";", "|", ",", SPACE, GAP)  # the earlier wins a tie: 1,5;2,5 splits evenly at either
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACE, "whitespace": SPACE}
_HEAD_BYTES = 1 << 16
_COSTLY_CELLS = 1_000_000  # in one line: checked against the limit before it is split
GAPS = re.compile(" *\t *| {2,}")
_CODE = re.compile(f"\n(?=0[0-9]|[0-9]{{20}})(?:{CODE})(?![^\n])")
_SEVERAL_NUMBERS = re.compile(r"[-+.0-9]+(?: {2,}[-+.0-9]+)+")  # in one cell
_WORD = re.compile(r"\W*[^\W\d_]+(?:['’-][^\W\d_]+)*\W*")
_LEAST_CODE = 3  # digits
_PLAIN = {
    mark: re.compile(
        "|".join(
            [
                rf" *(?!(?:{CODE})$)[-+]?(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?",
                "",
                *map(re.escape, MISSING),
            ]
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
    code_widths: dict[int, int]  # of the other columns that begin with a fixed number of digits, as codes do
    missing: Sequence[str]  # the words that are missing in every column
    shows_missing: bool  # the first lines have a cell such as NA
    keeps_empty_rows: bool
    skip_rows: frozenset[int]
    warnings: tuple[Notice, ...]
    lines_before: int = 0  # in the file, where the text is a later part of it


def records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, after the number of the line on which it ends."""
    if delimiter in (SPACE, GAP):
        lines = ((line.replace("\t", " ") if delimiter == SPACE else line).strip(" \r\n") + "\n" for line in lines)
    if delimiter == GAP:
        lines = (GAPS.sub("\t", line) for line in lines)
    reader = csv.reader(lines, delimiter="\t" if delimiter == GAP else delimiter, skipinitialspace=True)
    return ((reader.line_num, record) for record in reader)


def detect_layout(text: bytes, options: ReadOptions, hints: Hints, allowance: Allowance) -> Layout:
    """Work out the delimiter, the header and the columns of plain numbers. `text` may be just a file's start."""
    above = preamble(text, options.header, hints)
    raw_lines, commented = _first_lines(text, above.size), [above.header] if above.header else []
    lines = commented + [line.decode() for line in raw_lines]
    delimiter, parsed = _split(lines, _given_delimiter(options), hints, allowance)
    head = [record for _, record in parsed]
    header = find_header(head, options.header, hints, above.comments)
    body = [record for record in head[header.first_data_row :] if any(record)]
    skipped = max(0, parsed[header.first_data_row - 1][0] - len(commented)) if header.first_data_row else 0
    has_quotes = all(line.startswith(b'"') for line in raw_lines[skipped : skipped + 1])
    names = None if header.names is None else _with_row_names(header.names, body, delimiter == ",", has_quotes)
    width = len(body[0] if names is None else names)

    cells = "\n".join(map("\n".join, body))
    if " " in cells:
        cells = "\n".join(map(str.strip, chain.from_iterable(body)))
    shown = [options.decimal] if options.decimal else marks_shown(cells)
    decimal = shown[0] if len(shown) == 1 else None
    text_slots = _text_slots(body, cells, width, decimal)
    if hints.text or hints.kept:
        text_slots |= hints.text_slots(known := names or default_names(width)) | hints.kept_slots(known)
    usual = hints.na_default if options.na_default is None else options.na_default
    missing = MISSING if usual and not hints.levels_like_missing and not hints.kept else ()
    return Layout(
        delimiter=delimiter,
        names=names,
        width=width,
        skipped_lines=above.n_lines + skipped,
        skipped_bytes=above.size + sum(map(len, raw_lines[:skipped])),
        decimal=decimal,
        points_in_doubt=decimal == "," or (decimal is None and (delimiter == ";" or hints.decimal == ",")),
        text_slots=frozenset(text_slots),
        code_widths=_code_widths(body, text_slots) if width < WIDE else {},
        missing=missing,
        shows_missing=any(marker[-1] in cells and f"\n{marker}\n" in f"\n{cells}\n" for marker in missing),
        keeps_empty_rows=hints.keeps_empty_rows,
        skip_rows=frozenset(options.skip_rows or ()),
        warnings=header.warnings,
    )


def _text_slots(body: Head, cells: str, width: int, decimal: DecimalMark | None) -> set[int]:
    """The columns to read as text. A column missed here only costs a second pass."""
    if decimal is None and "," in cells and any("," in cell and is_number(cell) for cell in cells.split("\n")):
        return set(range(width))  # any column may hold the number that settles the mark
    if width >= WIDE and not cells.encode().translate(None, b"0123456789.-+eE\n") and not _CODE.search(f"\n{cells}"):
        return set()
    plain = _PLAIN[decimal or "."].fullmatch
    return {slot for record in body for slot, cell in enumerate(record[:width]) if not plain(cell)}


def _code_widths(body: Head, text_slots: set[int]) -> dict[int, int]:
    widths = {}
    for slot, first in enumerate(body[0] if body else ()):
        if first.isdigit() and len(first) >= _LEAST_CODE and slot not in text_slots:
            cells = [record[slot] for record in body if len(record) > slot and record[slot] not in ("", *MISSING)]
            if all(cell.isdigit() and len(cell) == len(first) for cell in cells):
                widths[slot] = len(first)
    return widths


def _first_lines(text: bytes, start: int) -> list[bytes]:
    """Only a few if they are long, for then every cell looked at costs more than the fit."""
    lines, size, past_budget = [], 0, 0
    (source := io.BytesIO(text)).seek(start)
    for line in islice(source, HEAD_ROWS):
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
    (known, even), delimiter, parsed = best
    if given is None and even < 0.6 and not (known and delimiter != SPACE) and _is_prose(lines):
        raise TableError("file is prose, not a table; if it has columns after all, set `delimiter`")
    return delimiter, parsed


def _is_prose(lines: list[str]) -> bool:
    words = " ".join(lines).split()
    n_lines = sum(map(bool, map(str.strip, lines)))
    return len(words) >= 5 * n_lines > 0 and sum(map(bool, map(_WORD.fullmatch, words))) > 0.8 * len(words)


def _score(head: Head, delimiter: str, hints: Hints) -> tuple[bool, float]:
    """Whether a row holds a known name, and the share of the rows from there on that have one width."""
    row = row_with_names(head, hints)
    if delimiter == NONE:
        return row is not None, 0.5
    if row is not None and len(head[row]) == 1:
        row = None
    if delimiter == "\t" and any(_SEVERAL_NUMBERS.fullmatch(cell.strip()) for cell in head[-1][:WIDE]):
        return False, 0.0  # the columns are aligned with spaces too
    widths = Counter(len(record) for record in head[row:] if any(record))
    even = max((count for width, count in widths.items() if width > 1), default=0) / max(1, widths.total())
    return row is not None, even


def _with_row_names(names: list[str], body: Head, commas: bool, has_quotes: bool) -> list[str]:
    """R writes no cell above its row names, so that its header is one short."""
    if not body or any(len(record) != len(names) + 1 for record in body) or not any(record[-1] for record in body):
        return names
    labels = [record[0].strip() for record in body]
    numbered = all(map(str.isdigit, labels))
    if len(names) < 2 or len(set(labels)) < len(labels) or not (numbered or not any(map(is_number, labels))):
        return names
    # A decimal comma that is not quoted makes every row one longer too.
    ascending = numbered and len(labels) >= 3 and sorted(labels, key=lambda label: (len(label), label)) == labels
    return ["", *names] if not commas or has_quotes or ascending else names
