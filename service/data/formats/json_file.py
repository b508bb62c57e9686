"""A file of JSON or JSON Lines, as the rows that a JSON request would hold."""

import re
from typing import Any

import orjson

from service.data.formats import json_rows
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import Allowance

_START = re.compile(rb'\s*+(?:\[\s*+(?:[\[{\]]|[-0-9][^\]\n]*+\][ \r]*+\n\s*+\[)|\{\s*+")')
_SECOND_LINE = re.compile(rb"\s*+[^\n]*[\]}][ \t\r]*+\n\s*+[\[{]")
_BYTES_PER_VALUE = 200  # as a Python object in its row, and again as it is packed


def recognises(text: bytes) -> bool:
    """Whether the text begins like rows of JSON."""
    return _START.match(text) is not None


def read(text: bytes, hints: Hints, allowance: Allowance) -> Table:
    """Rows, one to a line or in an array; or one object that holds the rows or the columns, as pandas writes them."""
    allowance.memory.grow_to(3 * len(text) + _BYTES_PER_VALUE * (text.count(b",") + text.count(b"\n")))
    if _SECOND_LINE.match(text):
        rows = [_parsed(line, number) for number, line in enumerate(text.split(b"\n")) if line.strip()]
        return json_rows.read(rows, None, hints, allowance)
    value = _parsed(text, 0)
    rows, names = (value, None) if isinstance(value, list) else _within(value, allowance)
    return json_rows.read(rows, names, hints, allowance)


def _parsed(text: bytes, lines_before: int) -> Any:
    try:
        return json_rows.parse(text)
    except orjson.JSONDecodeError as error:
        where = f"line {lines_before + error.lineno}, character {error.colno}"
        raise TableError(f"file is not valid JSON: {error.msg} at {where}.{json_rows.about_nan(error)}") from None


def _within(fields: dict[str, Any], allowance: Allowance) -> tuple[list[Any], list[str] | None]:
    """The rows of an object, and the names of their values if it gives them apart."""
    values = list(fields.values())
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], list | dict)]
    if len(tables) == 1:
        names = fields.get("columns")
        return tables[0], list(map(str, names)) if isinstance(names, list) and names is not tables[0] else None
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        values = [list(map(value.get, values[0])) for value in values]
    if not any(isinstance(value, list | dict) for value in values):
        return [fields], None
    if not tables and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        allowance.check_shape(len(values[0]), len(values))
        return list(map(list, zip(*values, strict=True))), list(fields)
    raise TableError("file is JSON, but not one table; write an array of rows, or one row on each line")
