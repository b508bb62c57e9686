"""A request's body, and its division into options and data."""

import hashlib
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from python_multipart.multipart import parse_options_header

from service.errors import Invalid, Malformed, UnsupportedType
from service.models.document import ModelDocument
from service.parsing.forms import read_form
from service.parsing.json_body import read_json
from service.parsing.json_rows import PackedRows
from service.parsing.schemas import CsrMatrix, TableRequest
from service.parsing.validation import validate
from service.settings import READING_FACTOR
from service.tables import Csr, Matrix, Rows, Source, Upload
from service.tables.errors import quoted
from service.work.memory import Allowance

Request = TypeVar("Request", bound=TableRequest)


class Body:
    """The bytes of a JSON or multipart request."""

    def __init__(self, content_type: str, content: bytes = b"") -> None:
        self.content_type = content_type
        self.content = content
        self.boundary = _boundary(content_type)  # None for JSON

    def fingerprint(self) -> str:
        """A digest that a retry shares, though its form has another boundary."""
        content = self.content.replace(self.boundary, b"") if self.boundary else self.content
        return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Parsed(Generic[Request]):
    """A request's options, and its table if it carries one."""

    options: Request
    table: Source | None

    def require_table(self) -> Source:
        """The table, which must be there."""
        if self.table is None:
            raise Invalid("the request has no data: send X in JSON, or file in a multipart form")
        return self.table


def parse(body: Body, schema: type[Request], allowance: Allowance, *, keep: bool = False) -> Parsed[Request]:
    """Parse and validate a body. Unless told to `keep` them, its bytes are let go: they may be large."""
    allowance.memory.grow_to(len(body.content) * READING_FACTOR)
    if body.boundary is None:
        fields = read_json(body.content, allowance)
        rows = fields.pop("X", None)
        options = validate(schema, fields, strict=True)
        table = None if rows is None else _table(rows, options.columns)
    else:
        fields, file = read_form(body.content, body.boundary, schema, allowance)
        options = validate(schema, fields, strict=False)
        if options.columns is not None:
            raise Invalid("columns names the columns of X; a file is named by its header")
        table = None if file is None else Upload(file)
    if not keep:
        body.content = b""
    return Parsed(options, table)


def parse_document(body: Body, allowance: Allowance) -> ModelDocument:
    """Validate a body that is a model document."""
    if body.boundary is not None:
        raise UnsupportedType("Send the model as application/json.")
    allowance.memory.grow_to(len(body.content) * READING_FACTOR)
    return validate(ModelDocument, read_json(body.content, allowance), strict=True, within="model")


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


def _table(rows: Any, columns: list[str] | None) -> Source:
    if isinstance(rows, PackedRows):
        if rows.names is not None and columns is not None:
            raise Invalid("columns is for rows that are arrays; objects name their own")
        return Matrix(rows.values, rows.names or columns, rows.others)
    if isinstance(rows, list):
        return Rows(rows, columns)
    if isinstance(rows, dict) and rows.keys() & {"indptr", "indices"}:
        csr = validate(CsrMatrix, rows, strict=True, within="X")
        return Csr(csr.shape, csr.indptr, csr.indices, csr.data, columns)
    raise Invalid("X must be a list of rows (arrays or objects), or CSR as {shape, indptr, indices, data}")
