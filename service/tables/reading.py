"""The one way in: any source becomes a `Table`."""

import re

from service.tables.errors import TableError
from service.tables.formats import columnar, delimited, json_rows, libsvm, packing, workbook
from service.tables.formats.layout import detect_layout
from service.tables.limits import Limits
from service.tables.options import ReadOptions
from service.tables.sources import Csr, Matrix, Rows, Source
from service.tables.table import Hints, Table

TEXT_OPTIONS = ("header", "delimiter", "encoding")
_FILE_OPTIONS = (*TEXT_OPTIONS, "sheet")
_FORMATS = "upload CSV or other delimited text, xlsx, Parquet, Arrow or libsvm"
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "compressed twice",
    b"\x28\xb5\x2f\xfd": "compressed with zstd, not gzip",
    b"\xfd7zXZ": "compressed with xz, not gzip",
    b"BZh91AY": "compressed with bzip2, not gzip",
    b"\x93NUMPY": "a NumPy array",
    b"SQLite format 3": "an SQLite database",
}
_JSON = re.compile(rb'\s*(?:\[\s*[\[{\]]|\{\s*")')
_MARKUP = re.compile(rb"\s*<(?:\?xml|!doctype|html|table)", re.IGNORECASE)


def read(source: Source, options: ReadOptions, hints: Hints, limits: Limits) -> Table:
    """Read a table that has at least one row."""
    if isinstance(source, Rows | Matrix | Csr):
        refuse_options(options, "JSON")
        table = json_rows.read(source, hints, limits)
    else:
        table = _read_file(packing.gunzipped(source.content, limits), options, hints, limits)
    if not table.n_rows:
        raise TableError("the data has no rows" + (", only a header" if table.lines is not None else ""))
    return table


def _read_file(content: bytes, options: ReadOptions, hints: Hints, limits: Limits) -> Table:
    if name := columnar.format_of(content):
        refuse_options(options, name)
        return columnar.read(content, name, hints, limits)
    if content.startswith(b"PK\x03\x04"):
        refuse_options(options, "a workbook", "header", "sheet")
        return workbook.read(content, options, hints, limits)
    for magic, description in _UNREAD.items():
        if content.startswith(magic):
            raise TableError(f"file is {description}; {_FORMATS}")
    text, warnings = packing.utf8(content, options.encoding)
    if _JSON.match(text):
        raise TableError(f"file is JSON; send its rows as `X` in a JSON request, or {_FORMATS}")
    if _MARKUP.match(text):
        raise TableError(f"file is HTML or XML; {_FORMATS}")
    if options.delimiter is None and libsvm.recognises(text):
        refuse_options(options, "a libsvm file", "encoding")
        return libsvm.read(text, hints, limits)
    refuse_options(options, "a text file", *TEXT_OPTIONS)
    return delimited.read(text, detect_layout(text, options, hints, limits), limits).warned(*warnings)


def refuse_options(options: ReadOptions, what: str, *used: str) -> None:
    """Refuse the options for files that `what` has no use for."""
    for option in _FILE_OPTIONS:
        if option not in used and getattr(options, option) is not None:
            raise TableError(f"`{option}` does not apply to {what}; leave it out")
