"""How well a model predicts known targets, at one λ and along its path."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from service.errors import Invalid
from service.models.predictor import Predictor, predictions
from service.parsing import Parsed, ScoreRequest
from service.tables import Design, Encoder, Limits, TableError, TooLarge
from solver.arrays import Floats
from solver.results import Notice

_BLOCK_CELLS = 1 << 22  # the path is scored a few λ at a time, so that memory does not grow with rows × λ


def score(predictor: Predictor, request: Parsed[ScoreRequest], limits: Limits) -> dict[str, Any]:
    """A `Scores` answer, holding arrays."""
    options = request.options
    point = predictor.point(options)
    read = partial(_labelled, request=request, limits=limits)
    design = read(point.encoder)
    errors = _Errors(design)
    residuals = errors.y - predictions(design, point.coefficients, point.intercept)
    mse = errors.mean_square(residuals)
    answer = {"lambda": point.lambda_, "n_samples": design.n_rows, "r2": errors.r2(mse), "mse": mse}
    answer |= {"mae": errors.weights @ np.abs(residuals), "warnings": design.warnings}
    encoder, coefficients = predictor.whole_path
    try:
        whole = design if coefficients.shape[1] == len(point.features) else read(encoder)
    except TooLarge:
        raise
    except TableError as error:  # a column that only other points of the path use may be absent
        notice = Notice("path_not_scored", f"The rest of the path was not scored: {error}")
        return answer | {"path": None, "best_lambda": None, "warnings": [*design.warnings, notice]}
    path_mse = _path_errors(whole, errors, coefficients, predictor.intercepts)
    path = {"lambdas": predictor.lambdas, "mse": path_mse, "r2": errors.r2(path_mse)}
    return answer | {"path": path, "best_lambda": predictor.lambdas[np.argmin(path_mse)]}


def _labelled(encoder: Encoder, request: Parsed[ScoreRequest], limits: Limits) -> Design:
    options = request.options
    y = None if options.y is None else np.asarray(options.y, dtype=float)
    return encoder.labelled(request.require_table(), options, limits, options.target, y, options.weights)


class _Errors:
    """Weighted measures of error against one set of targets."""

    def __init__(self, design: Design) -> None:
        assert design.y is not None
        self.y = design.y
        weights = np.ones(design.n_rows) if design.weights is None else design.weights / design.weights.max()
        self.weights = weights / weights.sum()
        shifted = self.y - self.y[0]  # so that a constant target has no variance at all
        self._variance = self.mean_square(shifted - self.weights @ shifted)

    def mean_square(self, residuals: Floats) -> Any:
        """One number for a vector of residuals; one for each column of a matrix."""
        with np.errstate(over="ignore"):
            result = self.weights @ np.square(residuals)
        if not np.isfinite(result).all():
            raise Invalid("the squared errors overflow: the target or the predictions are too large")
        return result

    def r2(self, mse: Any) -> Any:
        """NaN, which is sent as null, if the target is constant."""
        return 1 - mse / (self._variance or np.nan)


def _path_errors(design: Design, errors: _Errors, coefficients: csr_array, intercepts: Floats) -> Floats:
    step = max(1, _BLOCK_CELLS // max(design.n_rows, coefficients.shape[1]))
    blocks = (slice(start, start + step) for start in range(0, len(intercepts), step))
    predicted = (predictions(design, coefficients[block].toarray().T, intercepts[block]) for block in blocks)
    return np.concatenate([errors.mean_square(errors.y[:, None] - values) for values in predicted])
