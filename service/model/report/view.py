"""The part of a model that a report can show: a screen's worth of its path's points, and of its features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from service.model import Model
from service.model.document import PathPoint
from solver.arrays import Floats, Indices

_MOST_POINTS = 400  # about one for each pixel of a chart's width
_MOST_LINES = 100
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
    names: list[str]  # the model's features, largest first, then others as they enter
    lines: Floats  # a row for each of `names`
    n_entering: int  # the features that are non-zero somewhere
    envelope: Floats  # the least and the greatest coefficient of those without a line
    standardized: bool  # false for an imported model without `scales`, which is drawn in its own units

    @classmethod
    def of(cls, model: Model) -> Self:
        """The view of a model's path."""
        path, cv, lambdas, size = model.path, model.cv, model.path.lambdas, model.n_outputs * len(model.feature_names)
        rules = {"min": cv.lambda_min, "1se": cv.lambda_1se} if cv else {}
        positions = _positions(lambdas)
        shown = _thinned(positions) | np.isin(lambdas, [model.lambda_, *rules.values()])
        place = {value: at for at, value in enumerate(lambdas[shown].tolist())}
        scales = np.ones(size) if model.scales is None else np.tile(model.scales, model.n_outputs)
        points = [_standardized(path.coefficients[point], scales) for point in np.flatnonzero(shown)]
        ranked = _ranked(points, points[place[model.lambda_]], size)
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
            names=list(map(model.coefficient_name, ranked[:_MOST_LINES].tolist())),
            lines=lines,
            n_entering=len(ranked),
            envelope=envelope,
            standardized=model.scales is not None,
        )

    @property
    def shares(self) -> Floats:
        """How far along the axis each point is, from 0 to 1."""
        return np.asarray((self.positions - self.positions[0]) / (np.ptp(self.positions) or 1))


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


def _ranked(points: list[PathPoint], own: PathPoint, n_features: int) -> Indices:
    """The features that are ever non-zero: by size in the model, then by when they enter."""
    entry, size = np.full(n_features, -1), np.zeros(n_features)
    for at in reversed(range(len(points))):
        entry[points[at]["indices"]] = at
    size[own["indices"]] = np.abs(own["values"])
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
