"""Finding the row of names among the first rows of a text file or a sheet."""

from collections.abc import Sequence
from dataclasses import dataclass

from service.data.spelling import MISSING_QUANTITY, is_number
from service.data.table import Hints, all_tidy
from service.errors import TableError, listed
from solver.results import Notice

HEAD_ROWS = 40

Head = Sequence[Sequence[str]]  # a cell of nothing but spaces is given as empty


@dataclass(frozen=True)
class Header:
    """Where the table begins among the first rows."""

    names: list[str] | None
    first_data_row: int
    warnings: tuple[Notice, ...]


def find_header(head: Head, header: bool | None, hints: Hints, comments: Sequence[str] = ()) -> Header:
    """The header is the row that holds a known name, or else the first full row, if that is not data."""
    filled = _filled(head)
    if not any(filled):
        raise TableError("file is empty, or begins with too many empty rows")
    row = None if header is False else row_with_names(head, hints)
    if row is None and header is not False:
        row = next(at for at, count in enumerate(filled) if count >= max(filled) - 1 and 2 * count > max(filled))
        if header is None and not _looks_like_names(head[row], head[row + 1 :], hints):
            if not hints.headerless:
                raise TableError(
                    f"file seems to have no header, as it begins {listed(head[row][:5])}; set header=false to name "
                    "the columns x0, x1, …, or header=true if these are the names"
                )
            row = None
    top = _first_data_row(head, filled) if row is None else row
    skipped = [next(filter(None, cells)) for cells, count in zip(head[:top], filled, strict=False) if count]
    message = f"Skipped the rows above the table: {listed([*comments, *skipped])}; check that none of them is data."
    warnings = (Notice("title_rows", message),) if comments or skipped else ()
    return Header(None, top, warnings) if row is None else Header(list(head[row]), row + 1, warnings)


def row_with_names(head: Head, hints: Hints) -> int | None:
    """The row that holds most of the known names. A title or a group's heading may hold one too, but is sparser."""
    filled = _filled(head) if hints.names else []
    widest = max(filled, default=0)
    full = [at for at, count in enumerate(filled) if count and 2 * count >= widest]
    scores: dict[int, tuple[int, int]] = {}
    for at in full:
        known = hints.names.intersection(map(str.casefold, all_tidy(head[at])))
        if known and (at == full[0] or not any(map(is_number, known))):
            if filled[at] == widest and not scores:
                return at
            if at == full[0] or not any(map(is_number, head[at])):
                scores[at] = (len(known), filled[at])
    return max(scores, key=scores.__getitem__, default=None)


def _filled(head: Head) -> list[int]:
    return [len(row) - row.count("") for row in head]


def _looks_like_names(row: Sequence[str], below: Head, hints: Hints) -> bool:
    """A word above a number is a name. So is a row of words alone, unless training had no names."""
    numbers = list(map(is_number, row))
    if not any(numbers) and not hints.headerless:
        return True
    under = next((cells for cells in below if len(cells) == len(row) and any(cells)), ())
    return any(
        not number and name.strip().lower() not in MISSING_QUANTITY and is_number(cell)
        for name, number, cell in zip(row, numbers, under, strict=False)
    )


def _first_data_row(head: Head, filled: Sequence[int]) -> int:
    """Without a header, only a lone piece of text in a wider table is taken for a title."""
    widest = max(filled)
    for at, (row, count) in enumerate(zip(head, filled, strict=True)):
        title = count == 1 and widest > min(2, len(row)) and not any(map(is_number, row))
        if count and not title:
            return at
    return 0
