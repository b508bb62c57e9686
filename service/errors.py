"""The ways work can be refused, and how messages quote what the caller sent. The server gives each a status."""

from collections.abc import Sequence

_CELL_LENGTH = 40
_LISTED = 8


class Refusal(Exception):
    """A request that cannot be served; the message names the cause and is shown to the caller."""


class Malformed(Refusal, ValueError):
    """The body is not the JSON or the form that it claims to be."""


class Unauthenticated(Refusal):
    """The key is missing or unknown."""


class Forbidden(Refusal):
    """The request comes from, or reaches for, a place that the service does not trust."""


class NotFound(Refusal):
    """The caller has no such model or job."""


class Conflict(Refusal):
    """The request would break something that is in use."""


class Stalled(Refusal):
    """The caller stopped sending its request."""


class TooLarge(Refusal, ValueError):
    """The request is past a stated limit on size."""


class UnsupportedType(Refusal):
    """The body is neither JSON nor a multipart form."""


class Invalid(Refusal, ValueError):
    """The request is well formed, but cannot be answered as asked."""


class TableError(Invalid):
    """The data cannot be read as it stands; the message names the cause and what settles it."""


class Busy(Refusal):
    """There is no room now; the same request may succeed later."""


class Unreachable(Refusal):
    """The cluster or the storage of a `source` failed. A job fails with it, where `Unavailable` makes it wait."""


class Unavailable(Refusal):
    """The store cannot be used, or the service is starting or stopping."""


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


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2,930 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
