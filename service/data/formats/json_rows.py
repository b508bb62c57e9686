"""Reading rows of JSON values. They are first packed into an array, so that no Python object is kept for a number."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from service.data.formats.naming import with_names
from service.data.spelling import label
from service.data.table import Hints, Table, default_names
from service.errors import TableError, quoted
from service.limits import Allowance
from solver.arrays import Floats

EXACT = 2.0**53  # past this a float loses an integer's last digits, which matter if it is a label
_LONG = 10**19  # an integer of 20 digits is a code
_AS_DIGITS = bytes.maketrans(b"123456789,:[\t\n", b"000000000     ")
_NUMBERS = {int, float, type(None)}
_TEXT = {str, type(None)}
_CELLS = _NUMBERS | {str, bool}


@dataclass(eq=False)
class Matrix:
    """Rows of one width, in which NaN is null. `names` are their keys if they were objects."""

    values: Floats
    names: tuple[str, ...] | None = None
    # By position, the cells of the columns that floats cannot hold. These columns are NaN in `values`.
    others: dict[int, list[Any]] = field(default_factory=dict)

    def cells(self, column: int) -> list[Any]:
        """One column as JSON values."""
        if column in self.others:
            return self.others[column]
        numbers = self.values[:, column]
        return list(np.where(np.isnan(numbers), np.array(None), numbers))


def parse(text: bytes) -> Any:
    """JSON as Python values. orjson would round an integer past 64 bits, and so merge labels."""
    value = orjson.loads(text)
    return json.loads(text) if b" " + b"0" * 20 in text.translate(_AS_DIGITS) else value


def about_nan(error: orjson.JSONDecodeError) -> str:
    """A sentence to add to a complaint about JSON, if it is about what Python's own writer allows."""
    near = error.doc[error.pos : error.pos + 4].lstrip("-")[:3]
    return " JSON has no NaN or infinity; a missing value is null." * (near in ("NaN", "Inf"))


def read(rows: list[Any] | Matrix, columns: Sequence[str] | None, hints: Hints, allowance: Allowance) -> Table:
    """Check the rows' shape, and sort their cells into numbers and text. A given `Matrix` is never changed."""
    matrix = rows if isinstance(rows, Matrix) else pack(rows) or _irregular(rows, allowance)
    if matrix.names is not None and columns is not None:
        raise TableError("`columns` names the values of arrays; leave it out when the rows of X are objects")
    check_shape(*matrix.values.shape, allowance=allowance)
    names, numbers = matrix.names or columns, matrix.values
    if matrix is rows:
        numbers = numbers.copy() if matrix.others else numbers.view()
        numbers.flags.writeable = bool(matrix.others)
    table = Table(numbers)
    labels = hints.text_slots(names or default_names(numbers.shape[1])) if matrix.others else set()
    for slot, cells in matrix.others.items():
        _store(table, slot, cells, slot in labels)
    for slot in hints.kept_slots(names or default_names(numbers.shape[1])) & matrix.others.keys() - table.faults.keys():
        table.originals[slot] = [
            str(cell) if type(cell) is int and not -(2**63) <= cell < 2**64 else cell for cell in matrix.others[slot]
        ]
    return with_names(table, names, hints)


def pack(rows: list[Any]) -> Matrix | None:
    """None unless the rows are arrays of one length, or objects with the same keys."""
    kinds = set(map(type, rows))
    if kinds == {dict} and len(keys := set(map(tuple, rows))) == 1 and rows[0]:
        return _of_cells(list(chain.from_iterable(map(dict.values, rows))), len(rows[0]), tuple(map(str, keys.pop())))
    if kinds == {list} and len(set(map(len, rows))) == 1 and rows[0]:
        return _of_cells(list(chain.from_iterable(rows)), len(rows[0]), None)
    return None


def from_python(rows: Iterable[Any]) -> list[Any]:
    """A program's own rows, such as a database cursor gives, as the JSON values that it would send."""
    return list(map(_json_row, rows))


def from_numpy(array: NDArray[Any]) -> list[Any] | Matrix:
    """The rows of a two-dimensional array. A masked cell is missing."""
    if array.dtype.kind in "iuf":
        return Matrix(np.asarray(np.ma.filled(array.astype(float, copy=False), np.nan)))
    return from_python(array)


def check_shape(n_rows: int, width: int, *, allowance: Allowance, stored: int | None = None) -> None:
    """Refuse an X that is empty, or past the limits."""
    if not n_rows or not width:
        raise TableError(f"X is empty: it has no {'columns' if n_rows else 'rows'}")
    allowance.check_shape(n_rows, width, stored, "X")


def _json_row(row: Any) -> Any:
    """What is no row stays as it is, for `read` to refuse."""
    if hasattr(row, "keys"):
        return {name: cell if type(cell) in _CELLS else _json_cell(cell) for name, cell in dict(row).items()}
    if isinstance(row, Sequence | np.ndarray) and not isinstance(row, str | bytes):
        return [cell if type(cell) in _CELLS else _json_cell(cell) for cell in row]
    return row


def _json_cell(cell: Any) -> Any:
    if isinstance(cell, date | np.datetime64):
        return str(cell)
    if isinstance(cell, timedelta | np.timedelta64):
        return float(np.timedelta64(cell) / np.timedelta64(1, "D"))  # as a frame's durations are read
    if isinstance(cell, Decimal | np.floating):
        return float(cell)
    if cell is np.ma.masked:
        return None
    return cell.item() if isinstance(cell, np.generic) else cell


def _irregular(rows: list[Any], allowance: Allowance) -> Matrix:
    """Objects may lack some keys. Whatever else `pack` would not take is refused."""
    shape = dict if rows and isinstance(rows[0], dict) else list
    if (at := next((at for at, row in enumerate(rows) if not isinstance(row, shape)), None)) is not None:
        raise TableError(f"X, row {at + 1}: every row must be an array, or every row an object; not {quoted(rows[at])}")
    if shape is list and (at := next((at for at, row in enumerate(rows) if len(row) != len(rows[0])), None)):
        raise TableError(f"X, row {at + 1} has {len(rows[at]):,} values, but row 1 has {len(rows[0]):,}")
    names = tuple(dict.fromkeys(chain.from_iterable(rows))) if shape is dict else ()
    check_shape(len(rows), len(names), allowance=allowance)
    return _of_cells([row.get(name) for row in rows for name in names], len(names), tuple(map(str, names)))


def _of_cells(cells: list[Any], width: int, names: tuple[str, ...] | None) -> Matrix:
    """From the cells of one row after another, which are overwritten."""
    others = {}
    if not _NUMBERS.issuperset(map(type, cells)):
        for column in range(width):
            if not _NUMBERS.issuperset(map(type, own := cells[column::width])):
                others[column], cells[column::width] = _shared(own), [None] * len(own)
    values = np.fromiter(cells, np.float64, len(cells)).reshape(-1, width)
    for column in np.flatnonzero((np.abs(values) >= EXACT).any(axis=0)).tolist():
        others[column], values[:, column] = cells[column::width], np.nan
    return Matrix(values, names, others)


def _shared(cells: list[Any]) -> list[Any]:
    """The same cells, with one object for each distinct text."""
    seen: dict[Any, Any] = {}
    return list(map(seen.setdefault, cells, cells, strict=True)) if _TEXT.issuperset(map(type, cells)) else cells


def _store(table: Table, slot: int, cells: Sequence[Any], as_labels: bool) -> None:
    types = set(map(type, cells))
    as_labels = as_labels or (int in types and any(type(cell) is int and cell >= _LONG for cell in cells))
    if not types <= _CELLS:
        row = next(at for at, cell in enumerate(cells) if type(cell) not in _CELLS)
        table.faults[slot] = f"holds {quoted(cells[row])} in row {row + 1}; a cell is a number, string, boolean or null"
    elif types <= _NUMBERS and not as_labels:
        table.numbers[:, slot] = cells
    elif types <= _TEXT:
        table.texts[slot] = pl.Series(cells, dtype=pl.String)
    else:
        table.texts[slot] = pl.Series([_text(cell, as_labels) for cell in cells], dtype=pl.String)
        table.numbers[:, slot] = [cell if type(cell) in _NUMBERS else None for cell in cells]


def _text(cell: str | float | None, as_label: bool) -> str | None:
    if isinstance(cell, str | bool):
        return str(cell)
    return label(cell) if as_label and cell is not None else None
