"""Reading the `X` of a JSON request."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from service.tables.errors import TableError, quoted
from service.tables.limits import Limits
from service.tables.naming import with_names
from service.tables.sources import Csr, Matrix, Rows
from service.tables.spelling import label
from service.tables.table import Hints, Table, default_names

_NUMBERS = {int, float, type(None)}
_CELLS = _NUMBERS | {str, bool}


def read(source: Rows | Matrix | Csr, hints: Hints, limits: Limits) -> Table:
    """Check the data's shape and sort its cells into numbers and text."""
    if isinstance(source, Rows):
        return _rows(source, hints, limits)
    if isinstance(source, Csr):
        return with_names(Table(_csr(source, limits)), source.columns)
    _check_shape(source.values.shape[0], source.values.shape[1], limits)
    if source.others:
        return _with_columns(Table(source.values.copy()), source.others.items(), source.columns, hints)
    values = source.values.view()
    values.flags.writeable = False
    return with_names(Table(values), source.columns)


def _check_shape(n_rows: int, width: int, limits: Limits, stored: int | None = None) -> None:
    if not n_rows or not width:
        raise TableError(f"X is empty: it has no {'columns' if n_rows else 'rows'}")
    limits.check_shape(n_rows, width, stored, "X")


def _rows(source: Rows, hints: Hints, limits: Limits) -> Table:
    rows, names = source.rows, source.columns
    shape = dict if rows and isinstance(rows[0], dict) else list
    for at in (at for at, row in enumerate(rows) if not isinstance(row, shape)):
        raise TableError(f"X, row {at + 1}: every row must be an array, or every row an object; not {quoted(rows[at])}")
    if shape is dict:
        if names is not None:
            raise TableError("`columns` names the values of arrays; leave it out when the rows of X are objects")
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        width = len(names)
        columns = ([row.get(name) for row in rows] for name in names)
    else:
        width = len(rows[0]) if rows else 0
        for at in (at for at, row in enumerate(rows) if len(row) != width):
            raise TableError(f"X, row {at + 1} has {len(rows[at]):,} values, but row 1 has {width:,}")
        columns = (list(column) for column in zip(*rows, strict=True))
    _check_shape(len(rows), width, limits)
    return _with_columns(Table(np.full((len(rows), width), np.nan, order="F")), enumerate(columns), names, hints)


def _with_columns(
    table: Table, columns: Iterable[tuple[int, Sequence[Any]]], names: Sequence[str] | None, hints: Hints
) -> Table:
    labels = hints.text_slots(names or default_names(table.numbers.shape[1]))
    for slot, cells in columns:
        _store(table, slot, cells, slot in labels)
    return with_names(table, names)


def _store(table: Table, slot: int, cells: Sequence[Any], as_labels: bool) -> None:
    types = set(map(type, cells))
    if not types <= _CELLS:
        row = next(at for at, cell in enumerate(cells) if type(cell) not in _CELLS)
        table.faults[slot] = f"holds {quoted(cells[row])} in row {row + 1}; a cell is a number, string, boolean or null"
    elif types <= _NUMBERS and not as_labels:
        table.numbers[:, slot] = cells
    elif types <= {str, type(None)}:
        table.texts[slot] = pl.Series(cells, dtype=pl.String)
    else:
        table.texts[slot] = pl.Series([_text(cell, as_labels) for cell in cells], dtype=pl.String)
        table.numbers[:, slot] = [cell if type(cell) in _NUMBERS else None for cell in cells]


def _text(cell: str | float | None, as_label: bool) -> str | None:
    if isinstance(cell, str | bool):
        return str(cell)
    return label(cell) if as_label and cell is not None else None


def _csr(source: Csr, limits: Limits) -> csr_array:
    """Every index is checked here, because the solver's kernels trust them."""
    shape, indptr, indices = (_whole(getattr(source, name), name) for name in ("shape", "indptr", "indices"))
    data = _flat(source.data, "data", np.float64)
    if len(shape) != 2 or (shape < 0).any():
        raise TableError("X.shape must be [rows, columns]")
    n_rows, width = shape.tolist()
    _check_shape(n_rows, width, limits, len(data))
    if len(indptr) != n_rows + 1:
        raise TableError(f"X.indptr has {len(indptr):,} entries, but {n_rows:,} rows need {n_rows + 1:,}")
    if len(indices) != len(data):
        raise TableError(f"X.indices has {len(indices):,} entries, but X.data has {len(data):,}")
    if indptr[0] != 0 or indptr[-1] != len(data) or (indptr[1:] < indptr[:-1]).any():
        raise TableError(f"X.indptr must rise from 0 to the length of X.data, {len(data):,}, and never fall")
    for at in np.flatnonzero((indices < 0) | (indices >= width))[:1]:
        raise TableError(f"X.indices[{at}] is {indices[at]}, outside the columns 0 to {width - 1} of X.shape")
    matrix, repeat = canonical_csr(data, indices, indptr, width)
    if repeat:
        raise TableError(f"X.indices names column {repeat[1]} twice in row {repeat[0] + 1}")
    return matrix


def canonical_csr(
    data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], width: int
) -> tuple[csr_array, tuple[int, int] | None]:
    """A matrix with sorted indices, and the row and column of a cell given twice, if one is."""
    index_type = np.int32 if max(len(data), width) < 2**31 else np.int64
    matrix = csr_array((data, indices.astype(index_type), indptr.astype(index_type)), (len(indptr) - 1, width))
    if matrix.has_canonical_format:
        return matrix, None
    matrix = matrix.sorted_indices()
    repeats = np.setdiff1d(np.flatnonzero(np.diff(matrix.indices) == 0) + 1, indptr)
    if not repeats.size:
        return matrix, None
    return matrix, (int(np.searchsorted(indptr, repeats[0], "right")) - 1, int(matrix.indices[repeats[0]]))


def _flat(values: ArrayLike, name: str, dtype: type[np.float64] | None = None) -> NDArray[Any]:
    try:
        array = np.asarray(values, dtype=dtype)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(())
    if array.ndim != 1:
        raise TableError(f"X.{name} must be a flat list of numbers")
    return array


def _whole(values: ArrayLike, name: str) -> NDArray[np.int64]:
    array = _flat(values, name)
    kind = array.dtype.kind
    if kind != "i" and not (kind in "uf" and ((np.abs(array) < 2**53) & (array == np.round(array))).all()):
        raise TableError(f"X.{name} must hold whole numbers within the matrix")
    return array.astype(np.int64, copy=False)
