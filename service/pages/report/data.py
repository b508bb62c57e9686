"""What the report's script works from: the slider's stops and the table's rows."""

from collections.abc import Iterator
from typing import Any

import orjson

from service.models.stored import Json
from service.pages.report.chart import COLOURS
from service.pages.report.view import PathView
from service.pages.report.wording import shortened
from solver.arrays import Floats

_NAME_LENGTH = 300
_MOST_BARS = 20
_MOST_STAND_INS = 8
_TABLE_BYTES = 2_200_000  # keeps the whole file under 3 MB


def embedded(value: object) -> bytes:
    """JSON that no name can break out of, inside a `<script>` element."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", rb"\u003c")


def slider(view: PathView) -> Json:
    """The model at each stop, as far as the bars show it."""
    bars = zip(view.names[:_MOST_BARS], view.lines, strict=False)
    return {
        "own": view.own,
        "marks": view.marks,
        "lambdas": _rounded(view.lambdas),
        "shares": _rounded(view.shares),
        "counts": view.counts.tolist(),
        "r2": _rounded(view.r2),
        "mse": None if view.mse is None else _rounded(view.mse),
        "colours": COLOURS,
        "bars": [{"name": shortened(name, _NAME_LENGTH), "values": _rounded(line)} for name, line in bars],
    }


def table(model: Json) -> list[orjson.Fragment]:
    """The selected features, largest first, for as long as the file has room."""
    rows, room = [], _TABLE_BYTES
    for row in map(embedded, _rows(model)):
        if (room := room - len(row) - 1) < 0:
            break
        rows.append(orjson.Fragment(row))
    return rows


def _rows(model: Json) -> Iterator[list[Any]]:
    """Name, coefficient, standardised, share of folds, λ at entry, some stand-ins, and the number of the others."""
    standardized = model["standardized_coefficients"]
    for name in sorted(standardized, key=lambda name: -abs(standardized[name])):
        stability = model["selection"].get(name, {})
        stand_ins = stability.get("stand_ins", [])
        figures = (standardized[name], stability.get("fold_share"), stability.get("entered_at"))
        named = stand_ins[:_MOST_STAND_INS]
        yield [name, model["coefficients"][name], *map(_round, figures), named, len(stand_ins) - len(named)]


def _round(value: float | None) -> float | None:
    return value and float(f"{value:.6g}")


def _rounded(values: Floats) -> list[float | None]:
    return list(map(_round, values.tolist()))
