"""A JSON body of any size, read in little more memory than its numbers take.

A parser holds the interpreter's lock and needs several times the text in memory. So the long arrays are cut into
blocks that are read one by one, and a marker is left where they were. A cut is a guess until its block parses; what
cannot be cut stays in the document, which is then parsed as usual.
"""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import simdjson

from service.errors import Invalid, Malformed
from service.parsing import json_rows
from service.parsing.json_rows import PackedRows
from service.parsing.json_text import loads
from service.settings import READING_FACTOR
from service.work.memory import Allowance

BLOCK_BYTES = 1 << 18
_TINY_BYTES = 512  # so few numbers are encoded sooner as they are
_BYTES_PER_OBJECT = 64  # of a parsed value, with its place in a list
_LONG_ARRAY = re.compile(rb'"(X|y|weights|indptr|indices|data)"\s*:\s*\[')
_BETWEEN_ROWS = re.compile(rb"[\]}]\s*(,)\s*[\[{]")
_OBJECT = re.compile(rb"\s*\{")
_TRIES = 100  # closing brackets looked at in search of one cut
_IN_CSR = ("indptr", "indices", "data")


@dataclass(frozen=True)
class _Block:
    """Items read from `content[start:end]`, where a comma follows."""

    start: int
    end: int
    items: Any


def read_json(content: bytes, allowance: Allowance) -> dict[str, Any]:
    """The body's fields. Rows that are alike come as `PackedRows`, and other long lists of numbers as arrays."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    if len(content) > BLOCK_BYTES and (fields := _BlockReader(content, allowance).read()) is not None:
        return fields
    fields = _read_object(content, allowance)
    return _with_packed_rows(fields) if len(content) > _TINY_BYTES else fields


def _read_object(text: bytes, allowance: Allowance, **locating: Any) -> dict[str, Any]:
    if len(text) > BLOCK_BYTES:
        allowance.memory.grow_by(text.count(b",") * _BYTES_PER_OBJECT)
    fields = loads(text, allowance.nesting, **locating)
    if not isinstance(fields, dict):
        raise Invalid("The body must be a JSON object.")
    return fields


def _with_packed_rows(fields: dict[str, Any]) -> dict[str, Any]:
    """Pack rows that hold only numbers. A short table with text is encoded sooner as it is."""
    if isinstance(rows := fields.get("X"), list):
        packed = json_rows.from_values(rows)
        fields["X"] = packed if packed and not packed.others else rows
    return fields


class _BlockReader:
    """One reading of one large body."""

    def __init__(self, content: bytes, allowance: Allowance) -> None:
        self._content = content
        self._allowance = allowance
        self._parser = simdjson.Parser()
        self._marker = secrets.token_hex(16)
        self._heads: dict[str, list[_Block]] = {}  # by field: all but the end of its array
        self._shifts = [(0, 0)]  # from this position on, the shortened text is this far behind the body

    def read(self) -> dict[str, Any] | None:
        """The fields, or None if an array that was cut proves not to be the field it seemed."""
        fields = _read_object(self._shorten(), self._allowance, locate=self._locate)
        for name, blocks in self._heads.items():
            holder = fields.get("X") if name in _IN_CSR else fields
            items = holder.get(name) if isinstance(holder, dict) else None
            if not isinstance(holder, dict) or not isinstance(items, list) or items[:1] != [self._marker + name]:
                return None
            holder[name] = self._join_rows(blocks, items[1:]) if name == "X" else _join_numbers(blocks, items[1:])
        return fields if "X" in self._heads else _with_packed_rows(fields)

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
                items = json_rows.vector_from_text(self._text(start, end), self._parser, name in _IN_CSR[:2])
            if items is None:
                return
            if isinstance(items, PackedRows):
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

    def _read_rows(self, text: bytes) -> PackedRows | list[Any] | None:
        if numeric := json_rows.from_text(text, self._parser):
            return numeric
        try:
            rows = loads(text, self._allowance.nesting - 1, "X")
        except Malformed:
            return None
        return json_rows.from_values(rows) or self._charged(rows, text)

    def _charged(self, rows: list[Any], text: bytes) -> list[Any]:
        self._allowance.memory.grow_by(text.count(b",") * _BYTES_PER_OBJECT + len(rows) * _BYTES_PER_OBJECT)
        return rows

    def _join_rows(self, blocks: list[_Block], tail: list[Any]) -> PackedRows | list[Any]:
        if stacked := json_rows.stack([*(block.items for block in blocks), json_rows.from_values(tail)]):
            return stacked
        rows = []
        for block in blocks:
            if isinstance(block.items, PackedRows):  # read again, for an array forgets which numbers were integers
                text = self._text(block.start, block.end)
                rows += self._charged(loads(text, self._allowance.nesting), text)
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
