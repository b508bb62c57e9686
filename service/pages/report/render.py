"""Filling in the report's template."""

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from service.pages import assets
from service.pages.report import chart, data, wording
from service.pages.report.view import read

_MOST_WARNINGS = 50  # far more than a fit gives; an imported model may have any number
_WARNING_LENGTH = 1500

_environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_environment.filters |= {"number": wording.number, "counted": wording.counted, "shortened": wording.shortened}
_template = _environment.from_string(assets.text("report/report.html"))


def render(document: bytes) -> str:
    """The report of a stored model."""
    model, view = read(document)
    sizes = chart.SIZES if len(view.lambdas) > 1 else ()
    slider, rows = data.slider(view), data.table(model)
    return _template.render(
        model=model,
        view=view,
        method=wording.method(model),
        headline=wording.headline(model),
        warnings=[wording.shortened(note["message"], _WARNING_LENGTH) for note in model["warnings"][:_MOST_WARNINGS]],
        charts=[(size.name, size.axis_width(view), Markup(chart.draw(view, size))) for size in sizes],
        n_bars=len(slider["bars"]),
        n_rows=len(rows),
        data=Markup(data.embedded({"slider": slider, "rows": rows, "intercept": model["intercept"]}).decode()),
        policy=assets.report_policy(),
        style=Markup(assets.report_style()),
        script=Markup(assets.report_script()),
    )
