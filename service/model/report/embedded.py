"""What the report's script works from: the slider's stops, the path's lines, the table's rows and what was left out."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson

from service.data.columns.response import class_name
from service.model import Model
from service.model.report import chart, wording
from service.model.report.account import LeftOut
from service.model.report.view import PathView
from solver.arrays import Floats

NAME_LENGTH = 300
_MOST_STAND_INS = 8
_MOST_BYTES = 2_300_000  # keeps the whole file under 3 MB
_LEVELS = 1000  # in the height of the path's panel: finer than its pixels


class Embedded(NamedTuple):
    """The JSON, and how many of the coefficients it has room for."""

    text: str
    n_rows: int


def embedded(model: Model, view: PathView, left_out: LeftOut) -> Embedded:
    """The table's rows have the first claim on the room that the path leaves, and then the names that have no row."""
    fixed = {"slider": _json(_slider(view)), "lines": _json(_lines(view)), "intercepts": _json(_intercepts(model))}
    rows, room = _fitting(_rows(model), _MOST_BYTES - sum(map(len, fixed.values())))
    columns, room = _fitting(left_out.columns, room)
    features, _ = _fitting(left_out.features, room)
    n_names = len(model.coefficients) + len(left_out.columns) + len(left_out.features)
    data = {
        **{name: orjson.Fragment(text) for name, text in fixed.items()},
        "rows": rows,
        "absent": {"columns": columns, "features": features, "whole": len(rows + columns + features) == n_names},
        "words": wording.vocabulary(model)._asdict(),
    }
    return Embedded(orjson.dumps(data).decode(), len(rows))


def has_two_scales(model: Model) -> bool:
    """Whether its standardised coefficients are other than its raw ones."""
    return model.standardized_coefficients != model.coefficients


def _json(value: object) -> bytes:
    """JSON that no name can break out of, inside a `<script>` element."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", rb"\u003c")


def _fitting(values: Iterable[object], room: int) -> tuple[list[orjson.Fragment], int]:
    """The first values, for as long as there is room; and the room that is left."""
    kept = []
    for text in map(_json, values):
        if (room := room - len(text) - 1) < 0:
            break
        kept.append(orjson.Fragment(text))
    return kept, room


def _slider(view: PathView) -> dict[str, Any]:
    """The model at each stop, as far as the bars show it. A bar is an index into `features`, and a value."""
    names = (wording.shortened(name, NAME_LENGTH) for name in view.names)
    return {
        "own": view.own,
        "marks": view.marks,
        "lambdas": view.lambdas.tolist(),  # in full, since `/predict` takes them
        "indices": view.indices.tolist(),
        "shares": _rounded(view.shares),
        "counts": view.counts.tolist(),
        "r2": _rounded(view.r2),
        "errors": None if view.errors is None else _rounded(view.errors),
        "colours": chart.COLOURS,
        "features": [{"name": name, "own": own} for name, own in zip(names, _rounded(view.own_values), strict=True)],
        "bars": [list(zip(bars["indices"].tolist(), _rounded(bars["values"]), strict=True)) for bars in view.bars],
    }


def _lines(view: PathView) -> dict[str, Any]:
    """The first features' lines, in whole levels above zero; and the levels of the panel's top and of its height."""
    low, high = view.span
    levels = np.round(view.lines / (high - low) * _LEVELS).astype(np.int64)
    return {"levels": levels.tolist(), "top": high / (high - low) * _LEVELS, "height": _LEVELS}


def _intercepts(model: Model) -> list[tuple[str, float]]:
    if model.class_intercepts is None:
        return [("(intercept)", model.intercept)] * (model.family != "cox")
    names = (f"{class_name(label)}: (intercept)" for label in model.classes or ())
    return list(zip(names, model.class_intercepts.tolist(), strict=True))


def _rows(model: Model) -> Iterator[list[Any]]:
    """Name, coefficient, standardised, share of half-samples, λ at entry, some stand-ins, and how many more."""
    standardized, scaled = model.standardized_coefficients, has_two_scales(model)
    round_entry = cache(_round)  # many features enter at each λ
    for name in sorted(standardized, key=lambda name: -abs(standardized[name])):
        trust = model.selection.get(name)
        stand_ins = trust.stand_ins if trust else []
        share, entry = (trust.probability, trust.entered_at) if trust else (None, None)
        named = stand_ins[:_MOST_STAND_INS]
        size = _round(standardized[name]) if scaled else None
        yield [name, model.coefficients[name], size, share, round_entry(entry), named, len(stand_ins) - len(named)]


def _round(value: float | None) -> float | None:
    return value and float(f"{value:.6g}")


def _rounded(values: Floats) -> list[float | None]:
    return list(map(_round, values.tolist()))
