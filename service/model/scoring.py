"""Predictions of encoded rows, and how far they are from known targets."""

from typing import Any

import numpy as np

from service.data.encoding.design import Design
from service.errors import Invalid
from service.model.document import ModelPath
from solver.arrays import Floats, Indices

_BLOCK_CELLS = 1 << 22  # the path is scored a few λ at a time, so that memory does not grow with rows × λ


@np.errstate(over="ignore", invalid="ignore")
def predictions(design: Design, coefficients: Floats, intercepts: Floats | float) -> Floats:
    """The rows' predictions by one model or by several, which must all be finite."""
    values = design.dot(coefficients) + intercepts
    if np.count_nonzero(finite := np.isfinite(values)) < values.size:
        raise Invalid(f"the prediction for row {np.argwhere(~finite)[0, 0] + 1} overflows: its values are too large")
    return values


class Errors:
    """Weighted measures of error against one set of targets, under the names that `/score` gives them."""

    def __init__(self, y: Floats, weights: Floats | None) -> None:
        weights = np.ones(len(y)) if weights is None else weights / weights.max()
        self._y, self._weights = y, weights / weights.sum()
        shifted = y - y[0]  # so that a constant target has no variance at all
        self._variance = self._mean_square(shifted - self._weights @ shifted) or np.nan  # NaN is sent as null

    def of(self, predicted: Floats) -> dict[str, Any]:
        """Of one prediction for each row."""
        residuals = self._y - predicted
        mse, mae = float(self._mean_square(residuals)), float(self._weights @ np.abs(residuals))
        return {"n_samples": len(residuals), "r2": float(1 - mse / self._variance), "mse": mse, "mae": mae}

    def along(self, path: ModelPath, features: Indices, design: Design) -> dict[str, Any]:
        """Of every point of a path, for rows encoded as the features that it uses."""
        points, step = range(len(path.lambdas)), max(1, _BLOCK_CELLS // max(design.n_rows, len(features)))
        blocks = (points[start : start + step] for start in points[::step])
        predicted = (predictions(design, path.dense(block, features), path.intercepts[block]) for block in blocks)
        mse = np.concatenate([self._mean_square(self._y[:, None] - values) for values in predicted])
        scores = {"lambdas": path.lambdas, "mse": mse, "r2": 1 - mse / self._variance}
        return {"path": scores, "best_lambda": float(path.lambdas[mse.argmin()])}

    def _mean_square(self, residuals: Floats) -> Any:
        """One number for a vector of residuals; one for each column of a matrix."""
        with np.errstate(over="ignore"):
            result = self._weights @ np.square(residuals)
        if not np.isfinite(result).all():
            raise Invalid("the squared errors overflow: the target or the predictions are too large")
        return result
