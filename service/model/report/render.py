"""Filling in the report's template."""

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from service.data.columns.response import class_name
from service.errors import counted
from service.model import Model
from service.model.report import assets, chart, effects, headline, wording
from service.model.report.account import LeftOut, Warnings, account
from service.model.report.choice import Choice
from service.model.report.embedded import NAME_LENGTH, embedded, has_two_scales
from service.model.report.view import MOST_BARS, PathView

_environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_environment.filters |= {"number": wording.number, "counted": counted, "shortened": wording.shortened}
_template = _environment.from_string(assets.text("report.html"))


def render(model: Model) -> str:
    """The report of a model."""
    view, words, choice, left_out = PathView.of(model), wording.vocabulary(model), Choice.of(model), LeftOut.of(model)
    bins = model.cv.calibration if model.cv else None
    sizes = chart.SIZES if len(view.lambdas) > 1 else ()
    data = embedded(model, view, left_out)
    return _template.render(
        model=model,
        view=view,
        words=words,
        choice=choice,
        classes=[wording.shortened(class_name(label), NAME_LENGTH) for label in model.classes or ()],
        method=wording.method(model),
        predicts=headline.predicts(model),
        warnings=Warnings.of(model),
        headline=headline.headline(model),
        account=account(model, choice, left_out),
        charts=[(size, Markup(chart.draw(view, words, size))) for size in sizes],
        most_bars=MOST_BARS,
        effects=effects.effects(model),
        lacks_ranges=effects.lacks_ranges(model),
        pairs=effects.pairs(model),
        calibration=bins and Markup(chart.draw_calibration(bins)),
        has_two_scales=has_two_scales(model),
        has_stand_ins=any(trust.stand_ins for trust in model.selection.values()),
        n_rows=data.n_rows,
        data=Markup(data.text),
        policy=assets.policy(),
        style=Markup(assets.text("base.css", "report.css")),
        script=Markup(assets.script()),
    )
