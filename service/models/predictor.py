"""A model document made ready to predict, at any λ that its path answers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from service.errors import Invalid
from service.models.document import ModelDocument
from service.models.stored import Stored, bytes_to_load
from service.parsing import ModelRequest, Parsed, PredictRequest
from service.tables import Design, Encoder, Inputs, Limits
from service.work.memory import BYTES_PER_COLUMN, Reservation
from solver.arrays import Floats, Indices

_ON_PATH = 1e-6  # a λ this near a point of the path, relatively, is that point


@dataclass(frozen=True, eq=False)
class Point:
    """The model at one λ, with an encoder for just the features it uses."""

    lambda_: float
    intercept: float
    features: Indices
    coefficients: Floats
    encoder: Encoder


class Predictor:
    """Prepared once for a model, and safe to share between threads."""

    def __init__(self, document: bytes) -> None:
        """`document` is the JSON of a model that has been checked."""
        stored = Stored(document)
        path, cv = stored.path, stored["cv"]
        self.inputs = Inputs.model_validate_json(stored.inputs_json)
        self.lambdas, self.intercepts = np.array(path["lambdas"], float), np.array(path["intercepts"], float)
        starts = np.cumsum([0, *path["n_nonzero"]], dtype=np.int32)
        indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        for (start, end), point in zip(pairwise(starts), stored.points(), strict=True):
            indices[start:end], values[start:end] = point
        self.coefficients = csr_array((values, indices, starts), (len(self.lambdas), len(self.inputs.feature_names)))
        self._exact = path["exact"]
        self._rules = {"min": cv["lambda_min"], "1se": cv["lambda_1se"]} if cv else {}
        self._quantiles = np.array(stored["residual_quantiles"], float)
        self._index = path["lambdas"].index(stored["lambda"])
        self.own = self._on_path(self._index)

    @classmethod
    def of(cls, document: ModelDocument, memory: Reservation) -> Self:
        """For a model that came with the request."""
        text = document.model_dump_json(by_alias=True).encode()
        memory.grow_by(bytes_to_load(len(text), len(document.feature_names)))
        return cls(text)

    @property
    def size(self) -> int:
        """About the bytes that it takes, once `whole_path` has been asked for too."""
        return int(24 * self.coefficients.nnz + BYTES_PER_COLUMN * self.coefficients.shape[1] + 20_000)

    @cached_property
    def whole_path(self) -> tuple[Encoder, csr_array]:
        """An encoder for every feature that the path uses, and the path's coefficients of those."""
        features = np.unique(self.coefficients.indices)
        return Encoder(self.inputs, features), self.coefficients[:, features]

    def predict(self, request: Parsed[PredictRequest], limits: Limits) -> dict[str, Any]:
        """A `Predictions` answer, holding arrays."""
        options = request.options
        point = self.point(options)
        margins = None if options.interval is None else self._margins(point, options.interval)
        design = point.encoder.encode(request.require_table(), options, limits)
        values = predictions(design, point.coefficients, point.intercept)
        answer = {"predictions": values, "lambda": point.lambda_, "warnings": design.warnings}
        if margins is not None:
            answer["lower"], answer["upper"] = values + margins[0], values + margins[1]
        return answer

    def point(self, request: ModelRequest) -> Point:
        """The model that a request asks for: by `select`, by `lambda`, or else its own."""
        if request.select is not None:
            if not self._rules:
                raise Invalid("select needs a cross-validated model, and this one was fitted without folds")
            return self._at(self._rules[request.select])
        return self.own if request.lambda_ is None else self._at(request.lambda_)

    def _at(self, lambda_: float) -> Point:
        lambdas = self.lambdas
        nearest = int(np.argmin(np.abs(lambdas - lambda_)))
        if abs(lambdas[nearest] - lambda_) <= _ON_PATH * lambdas[nearest]:
            return self.own if nearest == self._index else self._on_path(nearest)
        below = int(np.count_nonzero(lambdas > lambda_))  # the first point under λ
        if self._exact and 0 < below < len(lambdas):
            share = (lambdas[below - 1] - lambda_) / (lambdas[below - 1] - lambdas[below])
            return self._blend(lambda_, [below - 1, below], np.array([1 - share, share]))
        if self._exact and below == 0 and self.coefficients.indptr[1] == 0:  # above λmax the model stays empty
            return self._blend(lambda_, [0], np.ones(1))
        neighbours = " and ".join(f"{value:.9g}" for value in lambdas[max(below - 1, 0) : below + 1])
        advice = "" if self._exact else ", or with exact_path"
        raise Invalid(
            f"lambda {lambda_:.9g} is not on the model's path; nearest to it: {neighbours}. "
            f"For another value, fit with that lambda{advice}."
        )

    def _on_path(self, index: int) -> Point:
        return self._blend(float(self.lambdas[index]), [index], np.ones(1))

    def _blend(self, lambda_: float, points: list[int], shares: Floats) -> Point:
        coefficients = shares @ self.coefficients[points]
        features = np.flatnonzero(coefficients)
        intercept = float(shares @ self.intercepts[points])
        return Point(lambda_, intercept, features, coefficients[features], Encoder(self.inputs, features))

    def _margins(self, point: Point, coverage: float) -> Floats:
        """What to add to a prediction for the two ends of its interval."""
        if len(self._quantiles) < 2:
            raise Invalid("interval needs out-of-fold residuals, and this model was fitted without cross-validation")
        if point is not self.own:
            raise Invalid(f"interval is only for the model's own lambda, {self.own.lambda_:.9g}")
        probabilities = np.linspace(0, 1, len(self._quantiles))
        return np.asarray(np.interp([(1 - coverage) / 2, (1 + coverage) / 2], probabilities, self._quantiles))


@np.errstate(over="ignore", invalid="ignore")
def predictions(design: Design, coefficients: Floats, intercepts: Floats | float) -> Floats:
    """The rows' predictions by one model or by several, which must all be finite."""
    values = design.dot(coefficients) + intercepts
    if np.count_nonzero(finite := np.isfinite(values)) < values.size:
        raise Invalid(f"the prediction for row {np.argwhere(~finite)[0, 0] + 1} overflows: its values are too large")
    return values
