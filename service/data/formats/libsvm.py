"""Reading libsvm text: a label, then `index:value` pairs, on each line."""

import re
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.data.formats.naming import with_names
from service.data.formats.sparse import canonical_csr
from service.data.table import Hints, Table
from service.errors import TableError, quoted
from service.limits import Allowance
from service.options import FirstIndex
from solver.arrays import Floats, Indices

_CHUNK = 1 << 21
_NUMBER = rb"[-+]?(?:[0-9]+\.?[0-9]*+|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_START = re.compile(rb"(?:\s|#[^\n]*+|%s(?=[ \t]*+[\r\n#]))*+%s[ \t]+(?:qid|[0-9]+):" % (_NUMBER, _NUMBER))
_COMMENT = re.compile(rb"#[^\n]*")
_ONE_TO_A_LINE = bytes.maketrans(b" \t\r:", b"\n\n\n\n")
_PAIR = re.compile(rb"[0-9]{1,9}:" + _NUMBER)


@dataclass(frozen=True, eq=False)
class _Parsed:
    labels: Floats
    counts: Indices  # pairs by line
    indices: NDArray[np.int32]
    values: Floats


def recognises(text: bytes) -> bool:
    """Whether the first line with more than a label continues with a pair."""
    return _START.match(text, 0, 1 << 16) is not None


def read(text: bytes, hints: Hints, allowance: Allowance) -> Table:
    """Indices begin where they did in training; else at 1, unless there is a 0."""
    parts: list[_Parsed] = []
    start = n_rows = stored = 0
    while start < len(text):
        end = text.find(b"\n", start + _CHUNK) + 1 or len(text)
        parts.append(_parse(text[start:end]) or _refuse(text, start, end))
        n_rows, stored, start = n_rows + len(parts[-1].labels), stored + len(parts[-1].values), end
        allowance.check_shape(n_rows, 1, stored)
    labels, counts, indices, values = (
        np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)
    )
    parts.clear()

    first: FirstIndex = (1 if indices.min() else 0) if hints.first_index is None else hints.first_index
    if indices.min() < first:
        raise TableError("file has a feature index 0, but the indices of the training file began at 1")
    indices -= first
    width = int(indices.max()) + 1
    allowance.check_shape(n_rows, width, stored)
    matrix, repeat = canonical_csr(values, indices, np.concatenate([[0], counts.cumsum()]), width)
    if repeat:
        raise TableError(f"file has the index {repeat[1] + first} twice in row {repeat[0] + 1}")
    return with_names(Table(matrix, labels=labels, first_index=first), None, hints)


def _parse(chunk: bytes) -> _Parsed | None:
    """Polars parses every token as a number; the character that ends each token says what it is."""
    chunk = b"\n" + (_COMMENT.sub(b"", chunk) if b"#" in chunk else chunk) + b"\n"
    column = chunk.translate(_ONE_TO_A_LINE)
    try:
        frame = pl.read_csv(column, has_header=False, schema={"token": pl.Float64}, quote_char=None)
    except pl.exceptions.PolarsError:
        return None
    ends = np.frombuffer(chunk, np.uint8)[np.frombuffer(column, np.uint8) == ord("\n")]
    tokens, there = frame.to_series().to_numpy(), frame.to_series().is_not_null().to_numpy()
    if len(tokens) != len(ends):
        return None
    is_index = ends == ord(":")
    is_value = np.roll(is_index, 1)
    at_index, at_label = np.flatnonzero(is_index), np.flatnonzero(there & ~is_index & ~is_value)
    at_token = np.flatnonzero(there)
    firsts = at_token[np.unique(at_token.searchsorted(np.flatnonzero(ends == ord("\n")), "right"))[:-1]]
    indices, values = tokens[at_index], tokens[at_index + 1]
    if (
        np.array_equal(at_label, firsts)
        and not (is_index & is_value).any()
        and there[is_value].all()
        and ((indices >= 0) & (indices < 2**31) & (indices == np.floor(indices))).all()
    ):
        counts = np.diff(np.searchsorted(at_index, at_label), append=len(at_index))
        return _Parsed(tokens[at_label], counts, indices.astype(np.int32), values)
    return None


def _refuse(text: bytes, start: int, end: int) -> NoReturn:
    for number, line in enumerate(text[start:end].split(b"\n"), text.count(b"\n", 0, start) + 1):
        for position, token in enumerate(line.partition(b"#")[0].split()):
            if not (_PAIR.fullmatch(token) if position else re.fullmatch(_NUMBER, token)):
                expected = "an index:value pair" if position else "a numeric label"
                raise TableError(
                    f"line {number} of the libsvm file has {quoted(token.decode())} in place of {expected}"
                )
    raise TableError("file begins like libsvm, but does not go on so")
