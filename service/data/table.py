"""A table as it was read: every cell is a number, some text or empty, and nothing has been interpreted yet."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from service.errors import TableError, listed, quoted
from service.options import DateOrder, DecimalMark, FirstIndex
from solver.arrays import Floats, Indices, Mask
from solver.results import Notice

NUMPY_MARK = re.compile("^# +(?!of )")  # what `savetxt` writes before the first name; `# of rooms` is a name


def tidy(name: str) -> str:
    """A name or level without padding, in one Unicode form."""
    return unicodedata.normalize("NFC", name.strip())


def folded(name: str) -> str:
    """What is left of a name when letter case does not count, nor the mark that makes a header a comment."""
    return NUMPY_MARK.sub("", tidy(name).casefold())


def all_tidy(names: Iterable[str]) -> list[str]:
    """`tidy` for a whole header, at no cost per name where all are ASCII."""
    stripped = list(map(str.strip, names))
    return stripped if "".join(stripped).isascii() else list(map(tidy, stripped))


class Names:
    """Finds a name, which may be padded, or differ in letter case if that leaves no doubt."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def find(self, name: str) -> str | None:
        """The name as it is spelled here."""
        for spelling in (name, tidy(name)):
            if spelling in self._names:
                return spelling
        return self._by_folded.get(folded(name))

    @cached_property
    def _by_folded(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self._names:
            key = folded(name) if name.startswith("#") else name.casefold()
            names[key] = None if key in names else name
        return names


@dataclass(frozen=True)
class Hints:
    """What the request or the model already knows about a table. Names are `folded`."""

    names: frozenset[str] = frozenset()  # a row that holds one of these is a header
    wanted: frozenset[str] = frozenset()  # columns to keep even if the file calls them an index
    quantities: frozenset[str] = frozenset()  # columns whose numbers are never codes
    text: frozenset[str] = frozenset()  # columns whose cells are labels, even if they look like numbers
    headerless: bool = False  # the training table had no names
    kept: frozenset[str] = frozenset()  # columns to give back as they came
    keeps_empty_rows: bool = False  # each row gets an answer, so one of empty cells must hold its place
    # How the training table, or an earlier chunk, was written.
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    na_values: Sequence[float | str] = ()
    na_default: bool = True
    first_index: FirstIndex | None = None
    encoding: str | None = None
    # What a model knows of single columns.
    trained: bool = False
    units: Mapping[str, str] = field(default_factory=dict)
    levels_like_missing: Mapping[str, Collection[str]] = field(default_factory=dict)  # such as NA for North America
    last_years: Mapping[str, int] = field(default_factory=dict)  # the latest year that two digits may stand for

    def text_slots(self, names: Sequence[str]) -> set[int]:
        """The positions of the columns to keep as text."""
        return {slot for slot, name in enumerate(names) if folded(name) in self.text} if self.text else set()

    def kept_slots(self, names: Sequence[str]) -> set[int]:
        """The positions of the columns to give back."""
        return {slot for slot, name in enumerate(names) if folded(name) in self.kept} if self.kept else set()


def default_names(width: int) -> list[str]:
    """The names of columns that came without any."""
    return [f"x{slot}" for slot in range(width)]


@dataclass(frozen=True, eq=False)
class Table:
    """Cells by slot, which is a column's position as read. Leaving out rows or columns copies nothing."""

    numbers: Floats | csr_array  # NaN where a cell is not a number
    slots: dict[str, int] = field(default_factory=dict)  # the columns, in order; see `formats.naming`
    texts: dict[int, pl.Series] = field(default_factory=dict)  # null where a cell is not text
    dates: frozenset[int] = frozenset()  # slots whose numbers are days since 1970
    times: frozenset[int] = frozenset()  # slots whose numbers are lengths of time, in days
    categories: frozenset[int] = frozenset()  # slots that the file declares to be categories
    typed: bool = False  # the format has types and nulls, so no level is missing for its spelling
    originals: dict[int, list[Any]] = field(default_factory=dict)  # kept slots' JSON values, where the format has types
    faults: dict[int, str] = field(default_factory=dict)  # why a slot cannot be used
    named: bool = True
    row_numbers: frozenset[str] = frozenset()  # the headers, such as `Unnamed: 0`, of columns left out as such
    rows: Indices | None = None  # the rows that count; None for all
    lines: Sequence[int] | None = None  # where each row stands in its file
    n_empty: int = 0  # the empty rows that were skipped among the data
    line_word: str = "row"
    decimal: DecimalMark | None = None  # as shown by numbers that the reader has already converted
    usual_decimal: DecimalMark | None = "."  # as suggested by the delimiter
    labels: Floats | None = None  # a libsvm file's target
    first_index: FirstIndex | None = None  # where a libsvm file's indices begin
    sheet: str | None = None  # of a workbook
    encoding: str | None = None  # of a text file that is not Unicode
    guessed: bool = False  # whether that was a guess
    warnings: tuple[Notice, ...] = ()

    @property
    def n_rows(self) -> int:
        """The number of rows that count."""
        return int(self.numbers.shape[0] if self.rows is None else len(self.rows))

    @property
    def is_sheet(self) -> bool:
        """Whether it is from text or a workbook, where people put notes and totals among the data."""
        return self.lines is not None and not self.typed

    def keep(self, mask: Mask) -> Table:
        """The same table with only some of its rows."""
        if mask.all():
            return self
        return replace(self, rows=np.flatnonzero(mask) if self.rows is None else self.rows[mask])

    def warned(self, *warnings: Notice) -> Table:
        """The same table with further warnings."""
        return replace(self, warnings=(*self.warnings, *warnings)) if warnings else self

    def place(self, row: int, name: str | None = None) -> str:
        """A row or cell as the caller would find it."""
        where = f"{self.line_word} {self.line(row)}"
        return where if name is None else f"{where}, column {quoted(name)}"

    def line(self, row: int) -> int:
        """The number by which messages and `skip_rows` know a row."""
        row = int(row if self.rows is None else self.rows[row])
        return row + 1 if self.lines is None else int(self.lines[row])

    def or_skip(self, row: int) -> str:
        """The end of a complaint about a row that may hold units, codes or a note."""
        return skip_advice(self.line(row)) if self.is_sheet else ""

    @property
    def or_encoding(self) -> str:
        """The end of a complaint about a name that was not found."""
        return f"; the file's encoding was guessed to be {self.encoding}, so set `encoding` if it is not" * self.guessed

    def refuse(self, rows: Mask, name: str, complaint: str) -> None:
        """If any of the rows is marked, refuse the first one's cell in this column."""
        if rows.any():
            raise TableError(f"{self.place(int(rows.argmax()), name)}: {complaint}")

    @cached_property
    def names(self) -> Names:
        """Finds the columns by name."""
        return Names(self.slots)

    def require(self, name: str, option: str) -> str:
        """The table's spelling of a column that an option names."""
        found = self.names.find(name)
        if found is None:
            offer = suggestion(name, list(self.slots)) + self.or_encoding
            raise TableError(f"{option}: there is no column {quoted(name)}; {offer}")
        return found

    def block(self, slots: Sequence[int]) -> Floats | csr_array:
        """The numbers of some slots; a view of the table's own where that is possible."""
        return submatrix(self.numbers, self.rows, slots)

    def column(self, slot: int) -> Floats:
        """The numbers of one slot."""
        return dense_column(self.block([slot]), 0)

    def as_given(self, slot: int) -> list[Any]:
        """One slot's cells as JSON values."""
        if slot in self.originals:
            return self.originals[slot] if self.rows is None else [self.originals[slot][row] for row in self.rows]
        numbers = self.column(slot)
        cells = np.where(np.isnan(numbers), np.array(None), numbers)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**53)
        cells[whole] = numbers[whole].astype(np.int64)
        if slot in self.texts:
            texts = self.texts[slot] if self.rows is None else self.texts[slot].gather(self.rows)
            cells[texts.is_not_null().to_numpy()] = texts.drop_nulls().to_numpy()
        return list(cells.tolist())

    def stacked_text(self, slots: Iterable[int]) -> pl.Series:
        """The unpadded text of some slots, one after another, so that one expression serves many columns."""
        parts = [self.texts[slot] for slot in slots]
        cells = pl.concat(parts, rechunk=True)
        if self.rows is not None:
            cells = cells.gather((np.arange(len(parts))[:, None] * len(parts[0]) + self.rows).ravel())
        return cells.str.strip_chars()


def skip_advice(line: int) -> str:
    """The end of a complaint about a line or a sheet's row."""
    return f"; if the row is not data, add {line} to `skip_rows`"


def submatrix(matrix: Floats | csr_array, rows: Indices | None, columns: Sequence[int]) -> Floats | csr_array:
    """Some rows and columns, in the matrix's own memory order. Neighbouring dense columns are a view."""
    first = columns[0] if columns else 0
    neighbours = list(columns) == list(range(first, first + len(columns)))
    if not isinstance(matrix, np.ndarray):
        matrix = matrix if rows is None else matrix[rows]
        return matrix if neighbours and len(columns) == matrix.shape[1] else matrix[:, list(columns)]
    if rows is None and neighbours:
        return matrix[:, first : first + len(columns)]
    chosen = np.array(columns, dtype=np.int64)
    if matrix.flags.f_contiguous:
        return (matrix.T[chosen] if rows is None else matrix.T[np.ix_(chosen, rows)]).T
    return matrix.take(chosen, axis=1) if rows is None else matrix[np.ix_(rows, chosen)]


def writable(block: Floats | csr_array) -> Floats | csr_array:
    """The block itself if it is ours to change, and otherwise a copy."""
    if isinstance(block, np.ndarray):
        return block if block.flags.writeable else block.copy(order="K")
    return block.copy()


def dense_column(matrix: Floats | csr_array, column: int) -> Floats:
    """One column, with a sparse one's zeros written out."""
    values: Floats = matrix[:, column] if isinstance(matrix, np.ndarray) else matrix[:, [column]].toarray()[:, 0]
    return values


def suggestion(name: str, names: Sequence[str]) -> str:
    """What to offer in place of a name that is not among `names`."""
    close = get_close_matches(name[:100], [other[:100] for other in names[:5000]], n=3)
    return f"did you mean {listed(close)}?" if close else f"there are {listed(names)}"
