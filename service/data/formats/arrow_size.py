"""How large an Arrow file says it will be once decompressed, which neither Polars nor PyArrow has a way to ask."""

import struct
from collections.abc import Iterator


def arrow_size(content: bytes, has_footer: bool) -> tuple[int, int, int]:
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

    def table(self, number: int) -> _Flat:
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
