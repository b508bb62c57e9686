"""The one way in: data in any form becomes a `Table`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from service.data.formats import delimited, frames, json_file, json_rows, libsvm, packing, sparse, workbook
from service.data.formats.json_rows import Matrix
from service.data.formats.layout import detect_layout
from service.data.formats.skipping import check_skips, emptied
from service.data.formats.sparse import CsrMatrix
from service.data.formats.unread import refuse_unread
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import Allowance
from service.options import ReadOptions
from solver.results import Notice

# A file's bytes, JSON rows as they were parsed or packed, a sparse matrix, or a DataFrame. None is checked yet.
type Data = bytes | list[Any] | Matrix | CsrMatrix | pl.DataFrame

TEXT_OPTIONS = ("header", "delimiter", "encoding", "skip_rows")
_FORMAT_OPTIONS = (*TEXT_OPTIONS, "sheet", "columns")  # each suits only some formats
_COLUMNAR = {b"PAR1\x15": "Parquet", b"ARROW1\0\0": "Arrow", b"\xff\xff\xff\xff": "an Arrow stream"}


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
    if issparse(given):
        matrix = csr_array(given, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        return CsrMatrix(shape=list(matrix.shape), indptr=matrix.indptr, indices=matrix.indices, data=matrix.data)
    if frames.is_pandas(given):
        return frames.from_pandas(given)
    raise TableError(
        f"the data must be a path, bytes, a DataFrame, a list of rows or a matrix, not {type(given).__name__}"
    )


def require_data(data: Data | None) -> Data:
    """Refuse work that came without a table."""
    if data is None:
        raise TableError("there is no data; name a file, or in a request send X in JSON or file in a multipart form")
    return data


def read(data: Data, options: ReadOptions, hints: Hints, allowance: Allowance) -> Table:
    """Read a table that has at least one row."""
    if isinstance(data, bytes):
        table = _read_file(packing.unzipped(packing.gunzipped(data, allowance), allowance), options, hints, allowance)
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


def columnar_format(content: bytes) -> str | None:
    """The one that the first bytes announce, if any."""
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return "Parquet"
    return next((name for magic, name in _COLUMNAR.items() if content.startswith(magic)), None)


def _read_file(content: bytes, options: ReadOptions, hints: Hints, allowance: Allowance) -> Table:
    if name := columnar_format(content):
        from service.data.formats import columnar  # only now, as PyArrow is slow to import

        refuse_options(options, name)
        return columnar.read(content, name, hints, allowance)
    if content.startswith((packing.ZIP, workbook.XLS)):
        refuse_options(options, "a workbook", "header", "sheet", "skip_rows")
        return workbook.read(content, options, hints, allowance)
    refuse_unread(content)
    encoding = options.encoding or packing.encoding_of(content, hints.encoding)
    table = _read_text(packing.utf8(content, encoding), options, hints, allowance)
    if (page := packing.code_page(encoding)) is None or page in (options.encoding, hints.encoding):
        return replace(table, encoding=page)
    message = f"The file is not UTF-8 and was read as {page}; set `encoding` if any name looks wrong."
    return replace(table, encoding=page, guessed=True).warned(Notice("encoding", message))


def _read_text(text: bytes, options: ReadOptions, hints: Hints, allowance: Allowance) -> Table:
    if options.skip_rows:
        check_skips(options.skip_rows, text.count(b"\n") + (not text.endswith(b"\n")), "line")
        text = emptied(text, options.skip_rows)
    if json_file.recognises(text):
        refuse_options(options, "a JSON file", "encoding", "skip_rows")
        return json_file.read(text, hints, allowance)
    if options.delimiter is None and libsvm.recognises(text):
        refuse_options(options, "a libsvm file", "encoding", "skip_rows")
        return libsvm.read(text, hints, allowance)
    refuse_options(options, "a text file", *TEXT_OPTIONS)
    return delimited.read(text, detect_layout(text, options, hints, allowance), hints, allowance)


def refuse_options(options: ReadOptions, what: str, *used: str) -> None:
    """Refuse the options for other formats, which `what` has no use for."""
    given = (option for option in _FORMAT_OPTIONS if getattr(options, option) not in (None, []))
    if unused := [option for option in given if option not in used]:
        raise TableError(f"`{unused[0]}` does not apply to {what}; leave it out")
