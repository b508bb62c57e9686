"""Each leading column's effect on η while the others stay at their means, and the pairs that interact."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from service.data.columns import dates
from service.data.columns.response import class_name
from service.data.encoding.expansion import Expansion
from service.data.encoding.inputs import MISSING_LEVEL, CategoryColumn, NumberColumn, features_of, first_indicator
from service.limits import Allowance
from service.model import Model
from service.model.report.wording import number
from solver.arrays import Floats

MOST_COLUMNS = 6
MOST_LEVELS = 12
_POINTS = 101


class Effect(NamedTuple):
    """One column's, at even steps through its range, or at each level."""

    name: str
    of_class: str | None  # for `multinomial`, the class that it moves most
    labels: list[str]  # of the levels; or of a curve's two ends
    values: Floats  # less the effect at the mean
    is_curve: bool
    n_hidden: int = 0  # levels


class Pair(NamedTuple):
    """Two columns with products in the model."""

    names: tuple[str, ...]
    n_terms: int
    largest: str  # the key of its largest standardised coefficient


def effects(model: Model) -> list[Effect]:
    """The largest first."""
    point, inputs = model.own_point, model.inputs
    variables = [column for column in inputs.variables if column["kind"] != "unused"]
    owner = {name: at for at, column in enumerate(variables) for name in features_of(column)}
    sources = {term["name"]: [factor["feature"] for factor in term["factors"]] for term in inputs.terms or ()}
    sizes, scales = Counter[int](), np.ones(len(model.feature_names)) if model.scales is None else model.scales
    kept = (model.feature_names[feature] for feature in point.features.tolist())
    made_from = [{owner[source] for source in sources.get(name, [name])} for name in kept]
    standardized = np.abs(point.coefficients).max(axis=1) * scales[point.features]
    for columns, size in zip(made_from, standardized.tolist(), strict=True):
        for at in columns:
            sizes[at] = max(sizes[at], size)
    leading = {at: variables[at] for at, _ in sizes.most_common(2 * MOST_COLUMNS)}
    moved = np.flatnonzero([not columns.isdisjoint(leading) for columns in made_from])  # no other feature changes
    expansion = Expansion(inputs, point.features[moved])
    place = {model.feature_names[feature]: at for at, feature in enumerate(expansion.needed.tolist())}
    means = inputs.means[expansion.needed]

    def effect(column: NumberColumn | CategoryColumn) -> Effect:
        labels, settings = _settings(column)
        rows = np.tile(means, (len(settings) + 1, 1))
        for name, values in zip(features_of(column), settings.T, strict=True):
            if name in place:
                rows[1:, place[name]] = values
        with np.errstate(all="ignore"):
            eta = expansion.expand(rows, (), Allowance())[0] @ point.coefficients[moved]
            changes = np.nan_to_num(eta[1:] - eta[0]).clip(-1e300, 1e300)
        output = int(np.ptp(changes, axis=0).argmax())
        of_class = class_name(model.classes[output]) if model.classes and model.n_outputs > 1 else None
        hidden = len(column["levels"]) - len(labels) if column["kind"] == "category" else 0
        return Effect(column["name"], of_class, labels, changes[:, output], column["kind"] != "category", hidden)

    drawn = [effect(column) for column in leading.values() if _can_draw(column)]
    return sorted((own for own in drawn if np.ptp(own.values) > 0), key=lambda own: -np.ptp(own.values))[:MOST_COLUMNS]


def lacks_ranges(model: Model) -> bool:
    """Whether it has numbers whose effect cannot be drawn, as a model of the first release does."""
    return not all(_can_draw(column) for column in model.inputs.columns if column["kind"] != "unused")


def _can_draw(column: NumberColumn | CategoryColumn) -> bool:
    return column["kind"] == "category" or ("min" in column and "max" in column)


def pairs(model: Model) -> list[Pair]:
    """The strongest first."""
    found: dict[tuple[str, ...], list[str]] = {}
    if model.inputs.terms:
        own = model.path.coefficients[model.index]["indices"].tolist()
        owners = {model.coefficient_name(at): model.inputs.owners[at % len(model.feature_names)] for at in own}
        for key in sorted(owners, key=lambda key: -abs(model.standardized_coefficients[key])):
            if len(owners[key]) == 2:
                found.setdefault(owners[key], []).append(key)
    return [Pair(names, len(keys), keys[0]) for names, keys in found.items()]


def _end(value: float) -> str:
    """Four digits go without a comma, as they may be a year."""
    return number(value).replace(",", "") if abs(value) < 10_000 else number(value)


def _settings(column: NumberColumn | CategoryColumn) -> tuple[list[str], Floats]:
    """The labels, and for each point the column's own features. Of many levels, the commonest are taken."""
    if column["kind"] != "category":
        written = dates.as_text if column["kind"] == "date" else _end
        shares = np.linspace(0, 1, _POINTS)[:, None]
        return [written(column["min"]), written(column["max"])], (1 - shares) * column["min"] + shares * column["max"]
    most = 24 if "part" in column else MOST_LEVELS
    shown = np.sort(np.argsort(np.negative(column["means"]), kind="stable")[:most])
    labels = [MISSING_LEVEL if (level := column["levels"][at]) is None else level for at in shown]
    return labels, 1.0 * (shown[:, None] == np.arange(first_indicator(column), len(column["levels"])))
