"""A document from its JSON, in little more memory than its numbers take."""

import re
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import simdjson

from service.errors import Malformed
from service.limits import BYTES_PER_VALUE, READING_FACTOR, Budget
from service.model.document import ModelDocument
from service.model.points import PackedPoints, PathPoint
from service.validation import validate

SHORT_BYTES = 1 << 16  # a text of up to this size is quicker to parse whole
_KEY = b'"coefficients"'
_FIRST_POINT = re.compile(_KEY + rb"\s*:\s*\[\s*(?=\{)")
_AFTER_POINT = re.compile(rb"\s*(?:,\s*(?=\{)|(?=(\])))")
_BYTES_PER_POINT = 1000  # its dictionary and arrays, however empty


def read_document[Document: ModelDocument](schema: type[Document], text: bytes, memory: Budget) -> Document:
    """Read and check a document that may come from anywhere."""

    def parse(text: bytes) -> Any:
        memory.grow_by(READING_FACTOR * len(text) + BYTES_PER_VALUE * text.count(b","))
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise Malformed(f"The model is not valid JSON: {error}") from None

    return validate(schema, parse_around_points(text, parse, memory), strict=True, within="model")


def read_outline(text: bytes, points: PackedPoints, emptied: Collection[str]) -> ModelDocument:
    """A stored outline and its points, as a document. The maps that are to be `emptied` are passed over."""
    parsed: Any = simdjson.Parser().parse(text)
    fields: dict[str, Any] = {name: {} if name in emptied else _plain(parsed[name]) for name in parsed}
    fields["path"]["coefficients"] = points
    return validate(ModelDocument, fields, strict=True, within="model")


def parse_around_points(text: bytes, parse: Callable[[bytes], Any], memory: Budget, within: str | None = None) -> Any:
    """What `parse` makes of a document, or of a request that has one `within` a field; but many points come as arrays.

    They may hold millions of numbers, so they are cut out and read one by one. The cut is a guess until its marker is
    found in the path. If anything is amiss, `parse` gets the whole text, so that it or the schema names the fault.
    """
    key = text.find(_KEY) if len(text) > SHORT_BYTES else -1  # `find` is far faster than a pattern
    if key >= 0 and (first := _FIRST_POINT.search(text, key)):
        with suppress(LookupError, TypeError, Malformed):
            points, end = _read_points(text, first.end(), memory)
            marker = secrets.token_hex(16)
            fields = parse(b'%s"%s"%s' % (text[: first.end()], marker.encode(), text[end:]))
            path = (fields[within] if within else fields)["path"]
            if path["coefficients"] == [marker]:
                path["coefficients"] = points
                return fields
    return parse(text)


def _read_points(text: bytes, start: int, memory: Budget) -> tuple[list[PathPoint], int]:
    """The points from `start` on, and where their list closes."""
    points, parser, held = list[PathPoint](), simdjson.Parser(), memory.size
    while (end := text.find(b"}", start) + 1) and (after := _AFTER_POINT.match(text, end)):
        count = _count(b",", memoryview(text)[start:end])
        held += 8 * count + _BYTES_PER_POINT
        memory.grow_to(held + BYTES_PER_VALUE * count + READING_FACTOR * (end - start))
        point = _read_point(text[start:end], parser)
        if points and np.array_equal(points[-1]["indices"], point["indices"]):  # as all along a ridge path
            point["indices"] = points[-1]["indices"]
        points.append(point)
        start = after.end()
        if after[1]:
            return points, start
    raise Malformed


def _read_point(text: bytes, parser: simdjson.Parser) -> PathPoint:
    try:
        point: Any = parser.parse(text)
        indices, values = point["indices"].as_buffer(of_type="i"), point["values"].as_buffer(of_type="d")
    except ValueError, AttributeError, RuntimeError:
        raise Malformed from None
    if len(point) > 2 or _count(b"[", text) > 2:  # a buffer is flattened to any depth
        raise Malformed
    return PathPoint(indices=np.frombuffer(indices, np.int64), values=np.frombuffer(values, np.float64))


def _count(character: bytes, text: bytes | memoryview) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def _plain(parsed: Any) -> Any:
    if isinstance(parsed, simdjson.Object):
        return parsed.as_dict()
    return parsed.as_list() if isinstance(parsed, simdjson.Array) else parsed
