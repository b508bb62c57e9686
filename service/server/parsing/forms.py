"""A multipart form as options and a file."""

import io
from collections import defaultdict
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from service.errors import Invalid, Malformed, quoted
from service.server.parsing.json_body import loads, read_map
from service.validation import shapes_of, switches_of

_SLICE_BYTES = 1 << 20  # other threads get their turn between slices
_ABSENT = (b"", b"None", b"null")  # as browsers, generated Python clients and JavaScript send no value


def read_form(
    content: bytes, boundary: bytes, schema: type[BaseModel], nesting: int
) -> tuple[dict[str, Any], bytes | None, str | None]:
    """The form's fields, with lists and maps decoded where `schema` has them, and its file and that file's name."""
    parts = (form := _Parts(content, boundary)).by_name
    if "X" in parts:
        raise Invalid("X is for JSON requests; a form carries its data as file")
    file = _single("file", parts.pop("file")) if "file" in parts else None
    fields: dict[str, Any] = {}
    shapes, switches = shapes_of(schema), switches_of(schema)
    for name, values in parts.items():
        # "None" is a spelling that a caller may well want to count as missing.
        if len(values) == 1 and values[0] in (_ABSENT[:1] if name == "na_values" else _ABSENT):
            fields[name] = None
        elif shapes.get(name) is list and not (name in switches and b",".join(values).lower() in (b"true", b"false")):
            fields[name] = _list(name, values, nesting)
        elif shapes.get(name) is dict:
            fields[name] = read_map(_single(name, values), nesting, name)
        else:
            fields[name] = _text(name, _single(name, values))
    return fields, file, form.file_name


def _single(name: str, values: list[bytes]) -> bytes:
    if len(values) > 1:
        raise Invalid(f"{quoted(name)} is given {len(values)} times, and takes one value")
    return values[0]


def _text(name: str, value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise Invalid(f"{quoted(name)} is not UTF-8 text; the form's file must be named file") from None


def _list(name: str, values: list[bytes], nesting: int) -> Any:
    """A list is a repeated field, or one JSON array. A name that merely begins with a bracket stays a name."""
    if len(values) == 1 and values[0].lstrip().startswith(b"["):
        with suppress(Malformed):
            return loads(values[0], nesting, name)
    return [_text(name, value) for value in values]


class _Parts:
    """Collects each part's content under its name."""

    def __init__(self, content: bytes, boundary: bytes) -> None:
        self.by_name: dict[str, list[bytes]] = defaultdict(list)
        self.file_name: str | None = None
        self._headers = bytearray()
        self._content = io.BytesIO()
        self._complete = False
        callbacks: Any = {
            "on_header_field": self._add_to_header,
            "on_header_value": self._add_to_header,
            "on_header_end": lambda: self._headers.extend(b"\n"),
            "on_part_data": lambda data, start, end: self._content.write(memoryview(data)[start:end]),
            "on_part_end": self._end_part,
            "on_end": lambda: setattr(self, "_complete", True),
        }
        try:
            parser = MultipartParser(boundary, callbacks)
            for start in range(0, len(content), _SLICE_BYTES):
                parser.write(content[start : start + _SLICE_BYTES])
        except FormParserError as error:
            raise Malformed(f"The form cannot be read: {error}") from None
        if not self._complete:
            raise Malformed("The form is cut short: its closing boundary is missing.")

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]

    def _end_part(self) -> None:
        for header in bytes(self._headers).split(b"\n"):
            parameters = parse_options_header(header)[1] if header.lower().startswith(b"content-disposition") else {}
            if name := parameters.get(b"name"):
                if name == b"file":
                    self.file_name = parameters.get(b"filename", b"").decode(errors="replace") or None
                self.by_name[name.decode(errors="replace")].append(self._content.getvalue())
                self._headers, self._content = bytearray(), io.BytesIO()
                return
        raise Malformed("A part of the form has no name.")
