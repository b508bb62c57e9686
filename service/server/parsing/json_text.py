"""JSON text to Python values, within a limit on nesting."""

from collections.abc import Callable
from typing import Any

import orjson

from service.errors import Invalid, Malformed, quoted

_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_PLAIN = bytes(set(range(256)) - set(b'[]{}"'))


def loads(text: bytes, nesting: int, what: str = "The body", locate: Callable[[int], int] = int) -> Any:
    """Parse JSON. `locate` turns a position in `text` into one in what the caller sent."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if error.msg.startswith("depth limit"):  # orjson's own, which is above ours
            raise _too_deep(what, nesting) from None
        near = error.doc[error.pos : error.pos + 20]
        hint = (
            " JSON has no NaN or infinity; a missing value is null." if near.lstrip("-")[:3] in ("NaN", "Inf") else ""
        )
        place = f"character {locate(error.pos) + 1:,}, {quoted(near)}"
        raise Malformed(f"{what} is not valid JSON: {error.msg} at {place}.{hint}") from None
    if _deeper_than(text, nesting):
        raise _too_deep(what, nesting)
    return value


def _too_deep(what: str, nesting: int) -> Invalid:
    return Invalid(f"{what} nests arrays and objects more than {nesting} deep (LASSO_MAX_NESTING).")


def _deeper_than(valid_json: bytes, limit: int) -> bool:
    unescaped = valid_json.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in valid_json else valid_json
    marks = unescaped.translate(_AS_BRACKETS, _PLAIN).replace(b'""', b"")
    if len(marks) <= 2 * limit:
        return False
    brackets = b"".join(marks.split(b'"')[::2])  # those outside strings
    for _ in range(limit):
        brackets = brackets.replace(b"[]", b"")  # each pass takes off the innermost level
    return bool(brackets)
