"""How a table is refused, and how messages quote what the caller sent."""

from collections.abc import Sequence

_CELL_LENGTH = 40
_LISTED = 8


class TableError(ValueError):
    """The data cannot be read as it stands; the message names the cause and what settles it."""


class TooLarge(TableError):
    """The data is past one of the `Limits`."""


def quoted(cell: object) -> str:
    """A name or cell, shortened and with control characters escaped."""
    text = str(cell)
    return repr(text if len(text) <= _CELL_LENGTH else text[:_CELL_LENGTH] + "…")


def listed(cells: Sequence[object], counts: Sequence[object] | None = None) -> str:
    """The first few names or cells, each with its count if there is one."""
    shown = [quoted(cell) for cell in cells[:_LISTED]]
    if counts is not None:
        shown = [f"{cell} ({count})" for cell, count in zip(shown, counts, strict=False)]
    return ", ".join(shown) + (f" and {len(cells) - _LISTED} more" if len(cells) > _LISTED else "")
