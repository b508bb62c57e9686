"""What a colleague would ask about on seeing the fitted model beside its table."""

from collections.abc import Iterator, Mapping

import numpy as np

import solver
from service.data.columns.summary import Levels
from service.data.encoding.inputs import OTHER_LEVEL, Inputs, features_of, first_indicator
from service.errors import listed
from solver.arrays import Floats
from solver.options import FamilyName
from solver.results import Notice

_FEW_COLUMNS = 5
_LEAST_ROWS = 20  # and five for each feature; fewer are fitted exactly by chance
_EXACT = 1e-5  # the share of a number's variance that rounding may leave unexplained
_EXACT_CLASSES = 0.01  # of the deviance, which falls slowly once classes are separated
_HANDFUL = 5  # rows, and at most one in twenty
_LEADING = 10


def model_doubts(fit: solver.Fit, family: FamilyName, inputs: Inputs, levels: Mapping[str, Levels]) -> list[Notice]:
    """`levels` are those of each category in the training rows."""
    return [*_leak(fit, family, inputs), *_rare_levels(fit, inputs, levels)]


def _leak(fit: solver.Fit, family: FamilyName, inputs: Inputs) -> Iterator[Notice]:
    path = fit.path
    if not path.r2[-1] > 1 - _EXACT_CLASSES:
        return
    coefficients, left = path.coefficients[-2:].toarray(), 1 - path.r2[-2:]
    if family == "gaussian" and len(left) == 2:
        # Without the penalty: along its last piece, the path is linear in λ, and its error in λ².
        ratio = path.lambdas[-1] / path.lambdas[-2]
        coefficients = (coefficients[1:] - ratio * coefficients[:1]) / (1 - ratio)
        left = np.minimum(left, abs(left[1] - ratio**2 * left[0]) / (1 - ratio**2))
    if left[-1] > _EXACT and family not in ("binomial", "multinomial"):
        return
    sizes = _sizes(coefficients[-1], fit, inputs)
    features = np.flatnonzero(sizes > 0.003 * sizes.max())  # a smaller one explains less than `_EXACT`
    names = list(dict.fromkeys(name for at in features[np.argsort(-sizes[features])] for name in inputs.owners[at]))
    if 0 < len(names) <= _FEW_COLUMNS and fit.n_samples >= max(_LEAST_ROWS, 5 * len(features)):
        message = f"The target follows almost exactly from {listed(names)}. If that is computed from the target, or "
        yield Notice("suspected_leak", message + "not yet known when you predict, name it in `exclude`.", "doubt")


def _rare_levels(fit: solver.Fit, inputs: Inputs, levels: Mapping[str, Levels]) -> Iterator[Notice]:
    if not levels:
        return
    sizes, rows = _sizes(fit.coefficients, fit, inputs), list[int]()
    for column in inputs.columns:
        if column["kind"] != "category":
            rows += [fit.n_samples] * len(features_of(column))
        else:
            own = levels[column["name"]].rows
            pooled = {OTHER_LEVEL: sum(map(own.__getitem__, column["other"]))} if "other" in column else {}
            counts = [pooled.get(level or "", own[level]) for level in column["levels"]]
            rows += [min(counts)] if first_indicator(column) else counts
    leading = [at for at in np.argsort(-sizes)[:_LEADING] if sizes[at] > 0.1 * sizes.max()]
    if rare := [at for at in leading if at < len(rows) and rows[at] <= min(_HANDFUL, fit.n_samples / 20)]:
        names = listed([inputs.feature_names[at] for at in rare], [rows[at] for at in rare])
        message = f"These leading coefficients were learnt from very few rows: {names}. Check those rows, or merge "
        yield Notice("rare_level", message + "rare levels with `min_level_rows`.", "doubt")


def _sizes(coefficients: Floats, fit: solver.Fit, inputs: Inputs) -> Floats:
    """Each feature's largest standardised coefficient, over the classes."""
    return np.asarray(np.abs(coefficients * fit.scales).reshape(-1, len(inputs.feature_names)).max(axis=0))
