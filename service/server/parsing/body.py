"""A request's body, and its division into options and data."""

import hashlib
from typing import Any

from python_multipart.multipart import parse_options_header

from service.data.formats.json_rows import Matrix
from service.data.formats.reading import Data
from service.data.formats.sparse import CsrMatrix
from service.errors import Invalid, Malformed, UnsupportedType, quoted
from service.limits import READING_FACTOR, Allowance, Budget
from service.options import ReadOptions
from service.server.parsing.forms import read_form
from service.server.parsing.json_body import read_json
from service.server.settings import Settings
from service.validation import validate


class Body:
    """The bytes of a JSON or multipart request."""

    def __init__(self, content_type: str, content: bytes = b"") -> None:
        self.content_type = content_type
        self.content = content
        self.boundary = _boundary(content_type)  # None for JSON
        self.file_name: str | None = None  # once a form has been parsed

    def fingerprint(self) -> str:
        """A digest that a retry shares, though its form has another boundary."""
        content = self.content.replace(self.boundary, b"") if self.boundary else self.content
        return hashlib.sha256(content).hexdigest()


def parse[Request: ReadOptions](
    body: Body, schema: type[Request], settings: Settings, memory: Budget, *, keep: bool = False
) -> tuple[Request, Data | None]:
    """A body's options, and its table if it has one. Unless told to `keep` them, its bytes are let go."""
    memory.grow_to(len(body.content) * READING_FACTOR)
    if body.boundary is None:
        fields = read_json(body.content, Allowance(settings, memory), settings.max_nesting)
        rows = fields.pop("X", None)
        request, data = validate(schema, fields, strict=True), _table(rows)
    else:
        fields, data, body.file_name = read_form(body.content, body.boundary, schema, settings.max_nesting)
        request = validate(schema, fields, strict=False)
        if request.columns is not None:
            raise Invalid("columns names the columns of X; a file is named by its header")
    if not keep:
        body.content = b""
    return request, data


def _boundary(content_type: str) -> bytes | None:
    if content_type == "application/json":
        return None
    media_type, parameters = parse_options_header(content_type)
    if media_type.lower() == b"application/json":
        return None
    if media_type.lower() != b"multipart/form-data":
        raise UnsupportedType(
            f"Content-Type must be application/json or multipart/form-data, not {quoted(content_type)}."
        )
    if not parameters.get(b"boundary"):
        raise Malformed("The form's Content-Type has no boundary.")
    return parameters[b"boundary"]


def _table(rows: Any) -> Data | None:
    if rows is None or isinstance(rows, list | Matrix):
        return rows
    if isinstance(rows, dict) and rows.keys() & {"indptr", "indices"}:
        return validate(CsrMatrix, rows, strict=True, within="X")
    raise Invalid("X must be a list of rows (arrays or objects), or CSR as {shape, indptr, indices, data}")
