"""The part of a model that a report can show: a screen's worth of its path's points, and of its features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from service.model import Model
from service.model.points import PathPoint
from solver.arrays import Floats, Indices

_MOST_POINTS = 400  # about one for each pixel of a chart's width
_MOST_LINES = 100
MOST_BARS = 20
_ZERO_GAP = 0.08  # λ = 0 has no logarithm, so it stands this share of the axis past the last positive λ
_LARGEST = 1e300  # leaves an axis room for its margins


@dataclass(frozen=True, eq=False)
class PathView:
    """Arrays have an entry, or a column, for each point shown."""

    lambdas: Floats
    indices: Indices  # on the model's whole path
    positions: Floats  # along the axis: −log10 λ
    own: int  # the model's point
    counts: Indices
    r2: Floats
    errors: Floats | None  # cross-validated
    standard_errors: Floats | None
    marks: dict[str, int]  # the points that `min` and `1se` choose
    names: list[str]  # of those with a line or a bar: the model's features, largest first, then others as they enter
    own_values: Floats  # their coefficients in the model
    lines: Floats  # a row for each of the first `names`
    bars: list[PathPoint]  # at each point, with indices into `names`
    n_entering: int  # the features that are non-zero somewhere
    envelope: Floats  # the least and the greatest coefficient of those without a line
    standardized: bool  # false if the coefficients are drawn in their own units: `scales` are absent, or all 1

    @classmethod
    def of(cls, model: Model) -> Self:
        """The view of a model's path."""
        path, cv, lambdas, size = model.path, model.cv, model.path.lambdas, model.n_outputs * len(model.feature_names)
        rules = {"min": cv.lambda_min} if cv else {}
        if cv and cv.n_folds > 1:  # a single fold has no standard error
            rules["1se"] = cv.lambda_1se
        positions = _positions(lambdas)
        shown = _thinned(positions) | np.isin(lambdas, [model.lambda_, *rules.values()])
        place = {value: at for at, value in enumerate(lambdas[shown].tolist())}
        scales = np.ones(size) if model.scales is None else np.tile(model.scales, model.n_outputs)
        points = [_standardized(path.coefficients[point], scales) for point in np.flatnonzero(shown)]
        own_values = _dense(points[place[model.lambda_]], size)
        ranked = _ranked(points, own_values)
        named, bars = _bars(points, ranked, size)
        lines, envelope = _lines(points, ranked[:_MOST_LINES], size)
        errors, standard_errors = (_drawable(part)[shown] for part in cv.curve(model.family)) if cv else (None, None)
        return cls(
            lambdas=lambdas[shown],
            indices=np.flatnonzero(shown),
            positions=positions[shown],
            own=place[model.lambda_],
            counts=path.n_nonzero[shown],
            r2=_drawable(path.r2)[shown],
            errors=errors,
            standard_errors=standard_errors,
            marks={rule: place[value] for rule, value in rules.items()},
            names=list(map(model.coefficient_name, named.tolist())),
            own_values=own_values[named],
            lines=lines,
            bars=bars,
            n_entering=len(ranked),
            envelope=envelope,
            standardized=not np.isin(scales, (0, 1)).all(),  # a constant feature's scale is 0
        )

    @property
    def shares(self) -> Floats:
        """How far along the axis each point is, from 0 to 1."""
        return np.asarray((self.positions - self.positions[0]) / (np.ptp(self.positions) or 1))

    @property
    def span(self) -> tuple[float, float]:
        """The ends of the coefficients' axis, which holds zero and has margins."""
        low, high = self.lines.min(initial=self.envelope.min()), self.lines.max(initial=self.envelope.max())
        margin = 0.05 * (high - low) or 1
        return float(low - margin), float(high + margin)


def _drawable(values: Floats) -> Floats:
    return values.clip(-_LARGEST, _LARGEST)


def _positions(lambdas: Floats) -> Floats:
    positions = -np.log10(lambdas[lambdas > 0])
    if lambdas[-1] > 0:
        return positions
    return np.append(positions, positions[-1] + (_ZERO_GAP * np.ptp(positions) or 1) if len(positions) else 0.0)


def _thinned(positions: Floats) -> Any:
    """Which points to keep: all of a short path; of a long one, the first in each of equal steps, and the last."""
    keep = np.full(len(positions), len(positions) <= _MOST_POINTS)
    keep[positions.searchsorted(np.linspace(positions[0], positions[-1], _MOST_POINTS))] = True
    return keep


def _standardized(point: PathPoint, scales: Floats) -> PathPoint:
    with np.errstate(over="ignore"):
        return PathPoint(indices=point["indices"], values=_drawable(point["values"] * scales[point["indices"]]))


def _dense(point: PathPoint, n_features: int) -> Floats:
    values = np.zeros(n_features)
    values[point["indices"]] = point["values"]
    return values


def _ranked(points: list[PathPoint], own_values: Floats) -> Indices:
    """The features that are ever non-zero: by size in the model, then by when they enter."""
    entry, size = np.full(len(own_values), -1), np.abs(own_values)
    for at in reversed(range(len(points))):
        entry[points[at]["indices"]] = at
    features = np.flatnonzero(entry >= 0)
    return features[np.lexsort((entry[features], -size[features]))]


def _lines(points: list[PathPoint], leading: Indices, n_features: int) -> tuple[Floats, Floats]:
    """The paths of the leading features, and the envelope of the others'."""
    line_of = np.full(n_features, -1)
    line_of[leading] = np.arange(len(leading))
    lines, envelope = np.zeros((len(leading), len(points))), np.zeros((2, len(points)))
    for at, point in enumerate(points):
        rows, values = line_of[point["indices"]], point["values"]
        lines[rows[rows >= 0], at] = values[rows >= 0]
        others = values[rows < 0]
        envelope[:, at] = others.min(initial=0), others.max(initial=0)
    return lines, envelope


def _bars(points: list[PathPoint], ranked: Indices, n_features: int) -> tuple[Indices, list[PathPoint]]:
    """The features that need a name, in rank order, and the bars of each point among them.

    A few features all keep their place, zero or not. Of many, each point has its own largest.
    """
    if len(ranked) <= MOST_BARS:
        places = np.arange(len(ranked))
        return ranked, [PathPoint(indices=places, values=_dense(point, n_features)[ranked]) for point in points]
    largest = list(map(_largest, points))
    needed = np.concatenate([ranked[:_MOST_LINES], *(point["indices"] for point in largest)])
    named, place = ranked[np.isin(ranked, needed)], np.zeros(n_features, np.int64)
    place[named] = np.arange(len(named))
    return named, [PathPoint(indices=place[point["indices"]], values=point["values"]) for point in largest]


def _largest(point: PathPoint) -> PathPoint:
    keys = -np.abs(point["values"])
    chosen = keys.argpartition(MOST_BARS)[:MOST_BARS] if len(keys) > MOST_BARS else np.arange(len(keys))
    chosen = chosen[keys[chosen].argsort(kind="stable")]
    return PathPoint(indices=point["indices"][chosen], values=point["values"][chosen])
