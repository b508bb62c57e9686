"""The model: a document that predicts and scores, at any λ that its path answers."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

import solver
from service.data.encoding.encoder import Encoder
from service.data.encoding.inputs import Inputs
from service.data.formats.reading import Data, as_data
from service.errors import Invalid, TableError
from service.limits import BYTES_PER_COLUMN, Allowance
from service.model import document as records
from service.model.document import FORMAT_VERSION, ModelDocument, ModelPath, PathPoint, named_coefficients
from service.model.scoring import Errors, predictions
from service.options import PointOptions, PredictOptions, ScoreOptions
from service.validation import validate_arguments
from solver.arrays import Floats, Indices
from solver.options import ChosenBy

_ON_PATH = 1e-6  # a λ this near a point of the path, relatively, is that point
_BYTES_PER_NAME = 64  # in a list of stand-ins


@dataclass(frozen=True, eq=False)
class Point:
    """The model at one λ, with an encoder for just the features it uses."""

    lambda_: float
    intercept: float
    coefficients: Floats
    encoder: Encoder


class Model(ModelDocument):
    """A fitted model. Its attributes are the fields of its document. It never changes, so threads may share it."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # its arrays have no one truth value

    @classmethod
    def of_fit(cls, fit: solver.Fit, inputs: Inputs, chosen_by: ChosenBy, notices: Sequence[solver.Notice]) -> Model:
        """The solver's result, with its features named. `notices` are the warnings about the table."""
        names, path = inputs.feature_names, _path(fit.path)
        own = path.coefficients[fit.index]
        standardized = PathPoint(indices=own["indices"], values=own["values"] * fit.scales[own["indices"]])
        return cls.model_construct(
            format_version=FORMAT_VERSION,
            lambda_=fit.lambda_,
            chosen_by=chosen_by,
            l1_ratio=fit.l1_ratio,
            relax_gamma=fit.relax_gamma,
            intercept=fit.intercept,
            coefficients=named_coefficients(own, names),
            standardized_coefficients=named_coefficients(standardized, names),
            r2=_defined(fit.path.r2[fit.index]),
            n_samples=int(fit.n_samples),
            converged=fit.converged,
            kkt_violation=fit.kkt_violation,
            warnings=[records.Notice(**vars(notice)) for notice in (*notices, *fit.warnings)],
            feature_names=names,
            scales=np.ascontiguousarray(fit.scales),
            cv=records.CrossValidation(**vars(fit.cv) | {"r2": _defined(fit.cv.r2)}) if fit.cv else None,
            path=path,
            inputs=inputs,
            selection={
                names[feature]: records.Stability(**vars(trust) | {"stand_ins": [names[at] for at in trust.stand_ins]})
                for feature, trust in fit.selection.items()
            },
            residual_quantiles=fit.residual_quantiles,
        )

    @classmethod
    def of_document(cls, document: ModelDocument) -> Model:
        """For a document that has been checked already."""
        return cls.model_construct(**dict(document))

    def predict(self, data: Any, **options: Any) -> Floats:
        """One prediction for each row of a path, bytes or a DataFrame. Any warning is issued as a Python warning."""
        validate_arguments(PointOptions, options)
        answer = self.predict_in_full(data, **options)
        for notice in answer["warnings"]:
            warnings.warn(notice.message, stacklevel=2)
        return np.asarray(answer["predictions"])

    def predict_in_full(self, data: Any, **options: Any) -> dict[str, Any]:
        """All that `/predict` answers with these options, intervals included."""
        return self.predictions(as_data(data), validate_arguments(PredictOptions, options), Allowance())

    def score(self, data: Any, **options: Any) -> dict[str, Any]:
        """All that `/score` answers with these options."""
        return self.scores(as_data(data), validate_arguments(ScoreOptions, options), Allowance())

    def predictions(self, data: Data, options: PredictOptions, allowance: Allowance) -> dict[str, Any]:
        """As `predict_in_full`, for options that have been checked, and within an allowance."""
        point = self._point(options)
        margins = None if options.interval is None else self._margins(point, options.interval)
        design = point.encoder.encode(data, options, allowance)
        values = predictions(design, point.coefficients, point.intercept)
        answer = {"predictions": values, "lambda": point.lambda_, "warnings": design.warnings}
        if margins is not None:
            answer["lower"], answer["upper"] = values + margins[0], values + margins[1]
        return answer

    def scores(self, data: Data, options: ScoreOptions, allowance: Allowance) -> dict[str, Any]:
        """As `score`, likewise."""
        point, (features, encoder) = self._point(options), self._whole_path
        design, targets = point.encoder.labelled(data, options, allowance)
        errors = Errors(targets.y, targets.weights)
        answer = {"lambda": point.lambda_, **errors.of(predictions(design, point.coefficients, point.intercept))}
        try:
            whole = (
                design if len(features) == len(point.coefficients) else encoder.labelled(data, options, allowance)[0]
            )
        except TableError as error:  # a column that only other points of the path use may be absent
            notice = solver.Notice("path_not_scored", f"The rest of the path was not scored: {error}")
            return answer | {"warnings": [*design.warnings, notice], "path": None, "best_lambda": None}
        return answer | {"warnings": design.warnings, **errors.along(self.path, features, whole)}

    def prepare(self) -> None:
        """Do now the work that its first prediction would wait for."""
        self._point(PointOptions())

    @property
    def nbytes(self) -> int:
        """About the memory that it takes once it has predicted and scored."""
        stand_ins = sum(len(trust.stand_ins) for trust in self.selection.values())
        described = BYTES_PER_COLUMN * (len(self.feature_names) + len(self.selection) + len(self.path.lambdas))
        return 16 * self.n_coefficients + described + _BYTES_PER_NAME * stand_ins + 20_000

    def __repr__(self) -> str:
        kept = f"{len(self.coefficients)} of {len(self.feature_names)} features"
        return f"<Model of {self.inputs.target or 'y'!r} at λ = {self.lambda_:.4g}, with {kept}>"

    __str__ = __repr__

    @cached_property
    def _own_point(self) -> Point:
        return self._blend(self.lambda_, {self.index: 1.0})

    @cached_property
    def _whole_path(self) -> tuple[Indices, Encoder]:
        features = self.path.features(range(len(self.path.lambdas)), len(self.feature_names))
        return features, Encoder(self.inputs, features)

    def _point(self, options: PointOptions) -> Point:
        """The point that the options ask for: by `select`, by `lambda`, or else the model's own."""
        if options.select is None:
            return self._own_point if options.lambda_ is None else self._at(options.lambda_)
        if self.cv is None:
            raise Invalid("select needs a cross-validated model, and this one was fitted without folds")
        return self._at(self.cv.lambda_min if options.select == "min" else self.cv.lambda_1se)

    def _at(self, lambda_: float) -> Point:
        path, lambdas = self.path, self.path.lambdas
        nearest = int(np.argmin(np.abs(lambdas - lambda_)))
        if abs(lambdas[nearest] - lambda_) <= _ON_PATH * lambdas[nearest]:
            return self._own_point if nearest == self.index else self._blend(float(lambdas[nearest]), {nearest: 1.0})
        below = int(np.count_nonzero(lambdas > lambda_))  # the first point under λ
        if path.exact and 0 < below < len(lambdas):
            share = (lambdas[below - 1] - lambda_) / (lambdas[below - 1] - lambdas[below])
            return self._blend(lambda_, {below - 1: 1 - share, below: share})
        if path.exact and below == 0 and path.n_nonzero[0] == 0:  # above λmax the model stays empty
            return self._blend(lambda_, {0: 1.0})
        neighbours = " and ".join(f"{value:.9g}" for value in lambdas[max(below - 1, 0) : below + 1])
        advice = "" if path.exact else ", or with exact_path"
        raise Invalid(
            f"lambda {lambda_:.9g} is not on the model's path; nearest to it: {neighbours}. "
            f"For another value, fit with that lambda{advice}."
        )

    def _blend(self, lambda_: float, share_of: dict[int, float]) -> Point:
        points, shares = list(share_of), np.array(list(share_of.values()))
        features = self.path.features(points, len(self.feature_names))
        coefficients, intercept = self.path.dense(points, features) @ shares, self.path.intercepts[points] @ shares
        return Point(lambda_, float(intercept), coefficients, Encoder(self.inputs, features))

    def _margins(self, point: Point, coverage: float) -> Floats:
        """What to add to a prediction for the two ends of its interval."""
        quantiles = self.residual_quantiles
        if len(quantiles) < 2:
            raise Invalid("interval needs out-of-fold residuals, and this model was fitted without cross-validation")
        if point.lambda_ != self.lambda_:
            raise Invalid(f"interval is only for the model's own lambda, {self.lambda_:.9g}")
        ends = [(1 - coverage) / 2, (1 + coverage) / 2]
        return np.asarray(np.interp(ends, np.linspace(0, 1, len(quantiles)), quantiles))


def _defined(r2: float) -> float | None:
    return None if math.isnan(r2) else float(r2)


def _path(path: solver.Path) -> ModelPath:
    matrix = path.coefficients
    indices, values = np.ascontiguousarray(matrix.indices), np.ascontiguousarray(matrix.data)
    spans = pairwise(matrix.indptr.tolist())
    return ModelPath.model_construct(
        exact=bool(path.exact),
        lambdas=np.ascontiguousarray(path.lambdas),
        intercepts=np.ascontiguousarray(path.intercepts),
        r2=np.ascontiguousarray(path.r2),
        n_nonzero=np.diff(matrix.indptr),
        coefficients=[PathPoint(indices=indices[start:end], values=values[start:end]) for start, end in spans],
    )
