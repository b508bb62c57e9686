"""The one way in: data in any form becomes a `Table`."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from service.data.formats import columnar, delimited, frames, json_rows, libsvm, packing, sparse, workbook
from service.data.formats.json_rows import Matrix
from service.data.formats.layout import detect_layout
from service.data.formats.sparse import CsrMatrix
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import Allowance
from service.options import ReadOptions

# A file's bytes, JSON rows as they were parsed or packed, a sparse matrix, or a DataFrame. None is checked yet.
type Data = bytes | list[Any] | Matrix | CsrMatrix | pl.DataFrame

TEXT_OPTIONS = ("header", "delimiter", "encoding")
_FORMAT_OPTIONS = (*TEXT_OPTIONS, "sheet", "columns")  # each suits only some formats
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


def as_data(given: Any) -> Data:
    """What a caller of the library passed, in one of the forms that `read` takes."""
    if isinstance(given, str | os.PathLike):
        return Path(given).read_bytes()
    if isinstance(given, bytes | pl.DataFrame):
        return given
    if isinstance(given, list):
        return json_rows.from_python(given)
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return json_rows.from_numpy(given)
    if frames.is_pandas(given):
        return frames.from_pandas(given)
    raise TableError(
        "the data must be a path, bytes, a DataFrame, a list of rows or a two-dimensional array, "
        f"not {type(given).__name__}"
    )


def require_data(data: Data | None) -> Data:
    """Refuse work that came without a table."""
    if data is None:
        raise TableError("there is no data; in a request, send X in JSON, or file in a multipart form")
    return data


def read(data: Data, options: ReadOptions, hints: Hints, allowance: Allowance) -> Table:
    """Read a table that has at least one row."""
    if isinstance(data, bytes):
        table = _read_file(packing.gunzipped(data, allowance), options, hints, allowance)
    elif isinstance(data, pl.DataFrame):
        refuse_options(options, "a DataFrame")
        table = frames.read(data, hints, allowance)
    elif isinstance(data, CsrMatrix):
        refuse_options(options, "JSON", "columns")
        table = sparse.read(data, options.columns, allowance)
    else:
        refuse_options(options, "JSON", "columns")
        table = json_rows.read(data, options.columns, hints, allowance)
    if not table.n_rows:
        raise TableError("the data has no rows" + (", only a header" if table.lines is not None else ""))
    return table


def _read_file(content: bytes, options: ReadOptions, hints: Hints, allowance: Allowance) -> Table:
    if name := columnar.format_of(content):
        refuse_options(options, name)
        return columnar.read(content, name, hints, allowance)
    if content.startswith(b"PK\x03\x04"):
        refuse_options(options, "a workbook", "header", "sheet")
        return workbook.read(content, options, hints, allowance)
    if unread := [description for magic, description in _UNREAD.items() if content.startswith(magic)]:
        raise TableError(f"file is {unread[0]}; {_FORMATS}")
    text, warnings = packing.utf8(content, options.encoding)
    if _JSON.match(text):
        raise TableError(f"file is JSON; send its rows as `X` in a JSON request, or {_FORMATS}")
    if _MARKUP.match(text):
        raise TableError(f"file is HTML or XML; {_FORMATS}")
    if options.delimiter is None and libsvm.recognises(text):
        refuse_options(options, "a libsvm file", "encoding")
        return libsvm.read(text, hints, allowance)
    refuse_options(options, "a text file", *TEXT_OPTIONS)
    return delimited.read(text, detect_layout(text, options, hints, allowance), allowance).warned(*warnings)


def refuse_options(options: ReadOptions, what: str, *used: str) -> None:
    """Refuse the options for other formats, which `what` has no use for."""
    if unused := [option for option in _FORMAT_OPTIONS if option not in used and getattr(options, option) is not None]:
        raise TableError(f"`{unused[0]}` does not apply to {what}; leave it out")
