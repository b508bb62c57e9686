"""A JSON body of any size, read in little more memory than its numbers take.

A parser holds the interpreter's lock and needs several times the text in memory. So the long arrays are cut into
blocks that are read one by one, and a marker is left where they were. A cut is a guess until its block parses; what
cannot be cut stays in the document, which is then parsed as usual.
"""

import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import orjson
import simdjson

from service.data.formats.json_rows import EXACT, Matrix, about_nan, pack, parse
from service.errors import Invalid, Malformed, quoted
from service.limits import BYTES_PER_VALUE, READING_FACTOR, Allowance, Budget
from service.model.reading import parse_around_points

BLOCK_BYTES = 1 << 18
_LONG_ARRAY = re.compile(rb'"(X|y|weights|indptr|indices|data)"\s*:\s*\[')
_BETWEEN_ROWS = re.compile(rb"[\]}]\s*(,)\s*[\[{]")
_OBJECT = re.compile(rb"\s*\{")
_TRIES = 100  # closing brackets looked at in search of one cut
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_PLAIN = bytes(set(range(256)) - set(b'[]{}"'))
_IN_CSR = ("indptr", "indices", "data")
_NOT_NUMBERS = (TypeError, ValueError, RuntimeError)  # how simdjson refuses a text or a conversion


@dataclass(frozen=True)
class _Block:
    """Items read from `content[start:end]`, where a comma follows."""

    start: int
    end: int
    items: Any


def read_json(content: bytes, allowance: Allowance, nesting: int) -> dict[str, Any]:
    """The body's fields. In a large one, rows that are alike come as a `Matrix`, and other numbers as arrays."""
    read = partial(_read_fields, allowance=allowance, nesting=nesting)
    fields: dict[str, Any] = parse_around_points(content.removeprefix(b"\xef\xbb\xbf"), read, allowance.memory, "model")
    return fields


def read_map(text: bytes, nesting: int, what: str) -> Any:
    """A field of a form that holds a JSON object, which may be a model."""
    return parse_around_points(text, partial(loads, nesting=nesting, what=what), Budget())


def _read_fields(content: bytes, allowance: Allowance, nesting: int) -> dict[str, Any]:
    if len(content) > BLOCK_BYTES and (fields := _BlockReader(content, allowance, nesting).read()) is not None:
        return fields
    return _read_object(content, allowance, nesting)


def loads(text: bytes, nesting: int, what: str = "The body", locate: Callable[[int], int] = int) -> Any:
    """Parse JSON. `locate` turns a position in `text` into one in what the caller sent."""
    try:
        value = parse(text)
    except orjson.JSONDecodeError as error:
        if error.msg.startswith("depth limit"):  # orjson's own, which is above ours
            raise _too_deep(what, nesting) from None
        near = error.doc[error.pos : error.pos + 20]
        place = f"character {locate(error.pos) + 1:,}, {quoted(near)}"
        raise Malformed(f"{what} is not valid JSON: {error.msg} at {place}.{about_nan(error)}") from None
    if _deeper_than(text, nesting):
        raise _too_deep(what, nesting)
    return value


def _too_deep(what: str, nesting: int) -> Invalid:
    return Invalid(f"{what} nests arrays and objects more than {nesting} deep (LASSO_MAX_NESTING).")


def _deeper_than(valid_json: bytes, limit: int) -> bool:
    unescaped = valid_json.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in valid_json else valid_json
    marks = unescaped.translate(_AS_BRACKETS, _PLAIN).replace(b'""', b"")
    if len(marks) <= 2 * limit:
        return False
    brackets = b"".join(marks.split(b'"')[::2])  # those outside strings
    for _ in range(limit):
        brackets = brackets.replace(b"[]", b"")  # each pass takes off the innermost level
    return bool(brackets)


def _read_object(text: bytes, allowance: Allowance, nesting: int, **locating: Any) -> dict[str, Any]:
    if len(text) > BLOCK_BYTES:
        allowance.memory.grow_by(text.count(b",") * BYTES_PER_VALUE)
    fields = loads(text, nesting, **locating)
    if not isinstance(fields, dict):
        raise Invalid("The body must be a JSON object.")
    return fields


class _BlockReader:
    """One reading of one large body."""

    def __init__(self, content: bytes, allowance: Allowance, nesting: int) -> None:
        self._content = content
        self._allowance, self._nesting = allowance, nesting
        self._parser = simdjson.Parser()
        self._marker = secrets.token_hex(16)
        self._heads: dict[str, list[_Block]] = {}  # by field: all but the end of its array
        self._shifts = [(0, 0)]  # from this position on, the shortened text is this far behind the body

    def read(self) -> dict[str, Any] | None:
        """The fields, or None if an array that was cut proves not to be the field it seemed."""
        fields = _read_object(self._shorten(), self._allowance, self._nesting, locate=self._locate)
        for name, blocks in self._heads.items():
            holder = fields.get("X") if name in _IN_CSR else fields
            items = holder.get(name) if isinstance(holder, dict) else None
            if not isinstance(holder, dict) or not isinstance(items, list) or items[:1] != [self._marker + name]:
                return None
            holder[name] = self._join_rows(blocks, items[1:]) if name == "X" else _join_numbers(blocks, items[1:])
        return fields

    def _shorten(self) -> bytes:
        """Read the long arrays' blocks, and return the body with markers in their place."""
        kept, copied, position, tried = bytearray(), 0, 0, set()
        while found := _LONG_ARRAY.search(self._content, position):
            name, position = found[1].decode(), found.end()
            if name not in tried and (blocks := list(self._blocks(name, position))):
                self._heads[name] = blocks
                kept += self._content[copied:position] + f'"{self._marker}{name}"'.encode()
                copied = position = blocks[-1].end
                self._shifts.append((len(kept), copied - len(kept)))
            tried.add(name)
        return b"".join((kept, memoryview(self._content)[copied:])) if copied else self._content

    def _locate(self, position: int) -> int:
        return position + max(shift for start, shift in self._shifts if start <= position)

    def _blocks(self, name: str, start: int) -> Iterator[_Block]:
        rows = cells = 0
        while (end := self._cut_rows(start) if name == "X" else self._content.find(b",", start + BLOCK_BYTES)) >= 0:
            if name == "X":
                items: Any = self._read_rows(self._text(start, end))
            else:
                items = _vector(self._text(start, end), self._parser, name in _IN_CSR[:2])
            if items is None:
                return
            if isinstance(items, Matrix):
                rows, cells = rows + len(items.values), cells + items.values.size
                self._allowance.check_shape(rows, items.values.shape[1], cells, "the start of X")
            elif isinstance(items, np.ndarray):
                cells += items.size
                self._allowance.memory.grow_to(8 * cells * READING_FACTOR)
            yield _Block(start, end, items)
            start = end + 1

    def _cut_rows(self, start: int) -> int:
        """A comma between two rows, at least a block after `start`, or -1. `find` is far faster than a pattern."""
        closer, position = b"}" if _OBJECT.match(self._content, start) else b"]", start + BLOCK_BYTES
        for _ in range(_TRIES):
            if (position := self._content.find(closer, position + 1)) < 0:
                break
            if cut := _BETWEEN_ROWS.match(self._content, position):
                return cut.start(1)
        return -1

    def _text(self, start: int, end: int) -> bytes:
        return b"".join((b"[", memoryview(self._content)[start:end], b"]"))

    def _read_rows(self, text: bytes) -> Matrix | list[Any] | None:
        if numeric := _numeric_rows(text, self._parser):
            return numeric
        try:
            rows = loads(text, self._nesting - 1, "X")
        except Malformed:
            return None
        return pack(rows) or self._charged(rows, text)

    def _charged(self, rows: list[Any], text: bytes) -> list[Any]:
        self._allowance.memory.grow_by(text.count(b",") * BYTES_PER_VALUE + len(rows) * BYTES_PER_VALUE)
        return rows

    def _join_rows(self, blocks: list[_Block], tail: list[Any]) -> Matrix | list[Any]:
        if stacked := _stack([*(block.items for block in blocks), pack(tail)]):
            return stacked
        rows = []
        for block in blocks:
            if isinstance(block.items, Matrix):  # read again, for an array forgets which numbers were integers
                text = self._text(block.start, block.end)
                rows += self._charged(loads(text, self._nesting), text)
            else:
                rows += block.items
        return rows + tail


def _join_numbers(blocks: list[_Block], tail: list[Any]) -> Any:
    """One array; or, if the tail holds anything else, a list for the schema to judge."""
    head = np.concatenate([block.items for block in blocks])
    allowed = {int} if head.dtype == np.int64 else {int, float}
    if allowed.issuperset(map(type, tail)) and max(map(abs, tail), default=0) < 2**63:
        return np.concatenate([head, np.array(tail, head.dtype)])
    return head.tolist() + tail


def _stack(parts: list[Any]) -> Matrix | None:
    """The parts one under another, if all are packed alike."""
    layouts = {(part.values.shape[1], part.names) if isinstance(part, Matrix) else None for part in parts}
    if len(layouts) > 1 or None in layouts:
        return None
    columns = sorted({column for part in parts for column in part.others})
    others = {column: list(chain.from_iterable(part.cells(column) for part in parts)) for column in columns}
    values = np.concatenate([part.values for part in parts])
    values[:, columns] = np.nan
    return Matrix(values, parts[0].names, others)


def _numeric_rows(text: bytes, parser: simdjson.Parser) -> Matrix | None:
    """`[[1, 2], [3, 4]]` packed straight from the text; None for anything else."""
    try:
        rows: Any = parser.parse(text)
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        widths = set(map(len, rows))
    except _NOT_NUMBERS:
        return None
    # The buffer is flattened to any depth, so a cell that is itself an array shows only in the count of brackets.
    brackets = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("["))
    if len(widths) > 1 or not values.size or brackets != len(rows) + 1 or np.abs(values).max() >= EXACT:
        return None
    return Matrix(values.reshape(len(rows), -1))


def _vector(text: bytes, parser: simdjson.Parser, integers: bool) -> Any:
    """`[1, 2, 3]` as an array; None for anything else."""
    try:
        numbers: Any = parser.parse(text)
        values = np.frombuffer(numbers.as_buffer(of_type="i" if integers else "d"), np.int64 if integers else float)
    except _NOT_NUMBERS:
        return None
    return values if text.find(b"[", 1) < 0 else None
