"""How large a Parquet or Arrow file says it will be once decompressed, which Polars has no way to ask."""

import struct
from collections.abc import Iterator
from typing import Any


def parquet(content: bytes) -> int:
    """The sum over column chunks of their size, or 8 bytes a value if that is more."""
    footer = _Thrift(content, len(content) - 8 - _unpack("<I", content, len(content) - 8)).struct()
    try:
        # FileMetaData.row_groups, RowGroup.columns, ColumnChunk.meta_data; then its num_values and uncompressed size
        return sum(max(8 * chunk[3][5], chunk[3][6], 0) for group in footer.get(4, ()) for chunk in group[1])
    except TypeError:
        raise LookupError("not a Parquet footer") from None


class _Thrift:
    """Just enough of Thrift's compact protocol to get integers out of nested structs and lists."""

    def __init__(self, content: bytes, start: int) -> None:
        self._content, self._at = content, start

    def struct(self) -> dict[int, Any]:
        fields, field = {}, 0
        while head := self._byte():
            field = field + (head >> 4) if head >> 4 else self._integer()
            fields[field] = None if head & 15 in (1, 2) else self._value(head & 15)
        return fields

    def _value(self, kind: int) -> Any:
        if kind in (4, 5, 6):
            return self._integer()
        if kind == 12:
            return self.struct()
        if kind in (9, 10):
            head = self._byte()
            size = self._varint() if head >> 4 == 15 else head >> 4
            if size > len(self._content) - self._at:
                raise IndexError("a list longer than the file")
            return [self._value(head & 15) for _ in range(size)]
        size = self._varint() if kind == 8 else {1: 1, 2: 1, 3: 1, 7: 8}[kind]
        self._at += size
        return None

    def _byte(self) -> int:
        self._at += 1
        return self._content[self._at - 1]

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            value |= (byte & 127) << shift
            if byte < 128:
                break
        return value

    def _integer(self) -> int:
        value = self._varint()
        return (value >> 1) ^ -(value & 1)


def arrow(content: bytes, has_footer: bool) -> tuple[int, int, int]:
    """Rows, columns and bytes. A compressed buffer begins with its true length."""
    n_rows = width = size = 0
    for message, body in _file_messages(content) if has_footer else _stream_messages(content):
        kind = message.number(1, "<B")
        if kind not in (2, 3):  # neither a dictionary nor a batch of rows
            continue
        batch = message.table(2).table(1) if kind == 2 else message.table(2)
        if kind == 3:
            n_rows, width = n_rows + abs(batch.number(0, "<q")), max(width, len(batch.vector(1, "<qq")))
        for offset, length in batch.vector(2, "<QQ"):
            size += max(length, _unpack("<q", content, body + offset) if length and batch.field(3) else 0)
    return n_rows, width, size


class _Flat:
    """A FlatBuffers table, whose fields are numbered as in Arrow's schema."""

    def __init__(self, content: bytes, pointer: int) -> None:
        self._content = content
        self._at = pointer + _unpack("<I", content, pointer)

    def field(self, number: int) -> int:
        """Where a field is stored, or 0 if it is absent."""
        offsets = self._at - _unpack("<i", self._content, self._at)
        if 4 + 2 * number >= _unpack("<H", self._content, offsets):
            return 0
        offset = _unpack("<H", self._content, offsets + 4 + 2 * number)
        return offset and self._at + offset

    def number(self, number: int, layout: str) -> int:
        return (at := self.field(number)) and _unpack(layout, self._content, at)

    def table(self, number: int) -> "_Flat":
        return _Flat(self._content, self.field(number))

    def vector(self, number: int, layout: str) -> list[tuple[int, ...]]:
        if not (at := self.field(number)):
            return []
        at += _unpack("<I", self._content, at)
        end = at + 4 + _unpack("<I", self._content, at) * struct.calcsize(layout)
        return list(struct.iter_unpack(layout, self._content[at + 4 : end]))


def _message(content: bytes, at: int) -> tuple[_Flat, int]:
    """The message at an offset, and where its body begins."""
    at += 4 * (_unpack("<i", content, at) == -1)
    return _Flat(content, at + 4), at + 4 + _unpack("<I", content, at)


def _file_messages(content: bytes) -> Iterator[tuple[_Flat, int]]:
    footer = _Flat(content, len(content) - 10 - _unpack("<I", content, len(content) - 10))
    for offset, length, _ in (*footer.vector(2, "<QI4xQ"), *footer.vector(3, "<QI4xQ")):
        yield _message(content, offset)[0], offset + length


def _stream_messages(content: bytes) -> Iterator[tuple[_Flat, int]]:
    at = 0
    while at + 8 < len(content) and _unpack("<I", content, at + 4):
        message, body = _message(content, at)
        yield message, body
        at = body + message.number(3, "<Q")
    if at > len(content):
        raise IndexError("a message longer than the file")


def _unpack(layout: str, content: bytes, at: int) -> int:
    if not 0 <= at < len(content):
        raise IndexError("an offset outside the file")
    return int(struct.unpack_from(layout, content, at)[0])
