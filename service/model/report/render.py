"""Filling in the report's template, and what its script works from: the slider's stops and the table's rows."""

from collections.abc import Iterator
from typing import Any

import orjson
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from service.data.columns.response import class_name
from service.errors import counted
from service.model import Model
from service.model.report import assets, chart, effects, wording
from service.model.report.view import PathView
from solver.arrays import Floats

_MOST_WARNINGS = 50  # far more than a fit gives; an imported model may have any number
_WARNING_LENGTH = 1500
_NAME_LENGTH = 300
_MOST_BARS = 20
_MOST_STAND_INS = 8
_TABLE_BYTES = 2_200_000  # keeps the whole file under 3 MB

_environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_environment.filters |= {"number": wording.number, "counted": counted, "shortened": wording.shortened}
_template = _environment.from_string(assets.text("report.html"))


def render(model: Model) -> str:
    """The report of a model."""
    view, words = PathView.of(model), wording.vocabulary(model)
    bins = model.cv.calibration if model.cv else None
    sizes = chart.SIZES if len(view.lambdas) > 1 else ()
    slider, rows, warnings = _slider(view), _table(model), model.warnings[:_MOST_WARNINGS]
    return _template.render(
        model=model,
        view=view,
        words=words,
        classes=[wording.shortened(class_name(label), _NAME_LENGTH) for label in model.classes or ()],
        calibration=bins and Markup(chart.draw_calibration(bins)),
        method=wording.method(model),
        headline=wording.headline(model),
        warnings={
            level: [
                wording.shortened(one.message, _WARNING_LENGTH) for one in warnings if (one.level or "doubt") == level
            ]
            for level in ("doubt", "note")
        },
        n_hidden=len(model.warnings) - len(warnings),
        charts=[(size.name, size.axis_width(view), Markup(chart.draw(view, words, size))) for size in sizes],
        effects=effects.effects(model),
        pairs=effects.pairs(model),
        n_bars=len(slider["bars"]),
        n_rows=len(rows),
        data=Markup(
            _embedded(
                {"slider": slider, "rows": rows, "intercepts": _intercepts(model), "words": words._asdict()}
            ).decode()
        ),
        policy=assets.policy(),
        style=Markup(assets.text("base.css", "report.css")),
        script=Markup(assets.script()),
    )


def _embedded(value: object) -> bytes:
    """JSON that no name can break out of, inside a `<script>` element."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", rb"\u003c")


def _slider(view: PathView) -> dict[str, Any]:
    """The model at each stop, as far as the bars show it."""
    bars = zip(view.names[:_MOST_BARS], view.lines, strict=False)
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
        "bars": [{"name": wording.shortened(name, _NAME_LENGTH), "values": _rounded(line)} for name, line in bars],
    }


def _intercepts(model: Model) -> list[tuple[str, float]]:
    if model.class_intercepts is None:
        return [("(intercept)", model.intercept)] * (model.family != "cox")
    names = (f"{class_name(label)}: (intercept)" for label in model.classes or ())
    return list(zip(names, model.class_intercepts.tolist(), strict=True))


def _table(model: Model) -> list[orjson.Fragment]:
    """The selected features, largest first, for as long as the file has room."""
    rows, room = [], _TABLE_BYTES
    for row in map(_embedded, _rows(model)):
        if (room := room - len(row) - 1) < 0:
            break
        rows.append(orjson.Fragment(row))
    return rows


def _rows(model: Model) -> Iterator[list[Any]]:
    """Name, coefficient, standardised, share of half-samples, λ at entry, some stand-ins, and how many more."""
    standardized = model.standardized_coefficients
    for name in sorted(standardized, key=lambda name: -abs(standardized[name])):
        trust = model.selection.get(name)
        stand_ins = trust.stand_ins if trust else []
        figures = (standardized[name], *((trust.probability, trust.entered_at) if trust else (None, None)))
        named = stand_ins[:_MOST_STAND_INS]
        yield [name, model.coefficients[name], *map(_round, figures), named, len(stand_ins) - len(named)]


def _round(value: float | None) -> float | None:
    return value and float(f"{value:.6g}")


def _rounded(values: Floats) -> list[float | None]:
    return list(map(_round, values.tolist()))
