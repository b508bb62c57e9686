"""The model document: the answer of `/fit`, and all that prediction needs."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, model_validator

from service.store import NewModel
from service.store.schema import new_id
from service.tables import Inputs

FORMAT_VERSION = 1

Share = Annotated[float, Field(ge=0, le=1)]
Numbers = Annotated[list[float], Field(fail_fast=True)]
Counts = Annotated[list[NonNegativeInt], Field(fail_fast=True)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Notice(_Record):
    """Something the caller should know about a result."""

    code: str = Field(description="The kind of warning, for programs.", examples=["constant_column"])
    message: str = Field(description="The warning in words, with columns and counts.")


class PathPoint(_Record):
    """The non-zero coefficients at one λ."""

    indices: Counts = Field(description="Ascending positions in `feature_names`.")
    values: Numbers = Field(description="The coefficients, in the caller's units.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(len(self.indices) == len(self.values), "indices and values differ in length")
        _require(self.indices == sorted(set(self.indices)), "indices must ascend")
        return self


class ModelPath(_Record):
    """One model for each λ, from the largest λ down."""

    exact: bool = Field(description="Whether every knot is present, so that the path is linear between its points.")
    lambdas: list[NonNegativeFloat] = Field(min_length=1, description="The values of λ.")
    intercepts: Numbers = Field(description="The intercept at each λ.")
    r2: list[float | None] = Field(description="R² on the training rows at each λ.")
    n_nonzero: Counts = Field(description="The number of non-zero coefficients at each λ.")
    coefficients: list[PathPoint] = Field(description="The coefficients at each λ.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("intercepts", "r2", "n_nonzero", "coefficients"):
            _require(len(getattr(self, name)) == len(self.lambdas), f"{name} needs one entry for each of lambdas")
        _require(all(above > below for above, below in pairwise(self.lambdas)), "lambdas must descend")
        counts = [len(point.indices) for point in self.coefficients]
        _require(self.n_nonzero == counts, "n_nonzero disagrees with coefficients")
        return self


class CrossValidation(_Record):
    """The held-out error along the path."""

    mse: list[float | None] = Field(description="The mean of the folds' errors at each λ, weighted by fold weight.")
    mse_se: list[float | None] = Field(description="Its standard error at each λ; null with a single fold.")
    r2: float | None = Field(description="Cross-validated R² at the model's λ; null if the target is constant.")
    lambda_min: float = Field(description="The λ with the least error.")
    lambda_1se: float = Field(description="The largest λ within one standard error of the least error.")
    n_folds: int = Field(ge=1, description="The number of folds.")


class Stability(_Record):
    """How far to trust that one feature was selected."""

    fold_share: Share | None = Field(description="The share of folds that also chose it; null without folds.")
    entered_at: NonNegativeFloat = Field(description="The last λ of the path before it first became non-zero.")
    stand_ins: list[str] = Field(description="Unselected features whose absolute correlation with it is above 0.95.")


class ModelFacts(_Record):
    """What lists show of a model."""

    lambda_: float = Field(alias="lambda", description="The model's λ.")
    l1_ratio: Share = Field(description="The penalty's L1 share.")
    r2: float | None = Field(description="R² on the training rows; null if the target is constant.")
    n_samples: int = Field(ge=1, le=2**53, description="The number of rows fitted.")
    converged: bool = Field(description="Whether `kkt_violation` is within `tol`, and within 100 `tol` in each fold.")


class ModelDocument(ModelFacts):
    """A fitted model. It is all that prediction needs, and holds no training rows."""

    model_id: str | None = Field(None, description="Absent if the model was not stored.")
    format_version: Literal[1] = Field(description="The version of this document's format.")
    chosen_by: Literal["min", "1se", "aic", "bic", "lambda", "l1_budget"] | None = Field(
        None, description="The rule, or the option, that settled λ."
    )
    relax_gamma: Share | None = Field(
        None, description="With `relax`, the path is γ · penalised + (1 − γ) · unpenalised refit."
    )
    intercept: float = Field(description="The intercept.")
    coefficients: dict[str, float] = Field(description="The non-zero coefficients, in the caller's units.")
    standardized_coefficients: dict[str, float] = Field(description="The same, times each feature's scale.")
    feature_names: list[str] = Field(description="Every feature, after encoding.")
    scales: Numbers | None = Field(None, description="Each feature's scale: times it, a coefficient is standardised.")
    kkt_violation: NonNegativeFloat = Field(description="The worst relative breach of the optimality conditions.")
    cv: CrossValidation | None = Field(description="Null without cross-validation.")
    path: ModelPath
    inputs: Inputs
    selection: dict[str, Stability] = Field(description="For each selected feature, how far to trust its selection.")
    residual_quantiles: Numbers = Field(
        description="Out-of-fold residuals at equally spaced probabilities from 0 to 1; empty without folds."
    )
    warnings: list[Notice] = Field(description="Choices made for the caller, and doubts about the result.")

    @property
    def index(self) -> int:
        """The model's own point on the path."""
        return self.path.lambdas.index(self.lambda_)

    @model_validator(mode="after")
    def _check(self) -> Self:
        path, names = self.path, self.feature_names
        _require(names == self.inputs.feature_names, "feature_names disagrees with inputs")
        _require(self.scales is None or len(self.scales) == len(names), "scales needs one entry for each feature")
        inside = all(point.indices[-1] < len(names) for point in path.coefficients if point.indices)
        _require(inside, "path.coefficients has an index past the end of feature_names")
        _require(self.lambda_ in path.lambdas, "lambda is not one of path.lambdas")
        self._check_own_point()
        if cv := self.cv:
            _require(len(cv.mse) == len(cv.mse_se) == len(path.lambdas), "cv needs one entry for each of path.lambdas")
            _require({cv.lambda_min, cv.lambda_1se} <= set(path.lambdas), "cv chooses a λ that is not on the path")
        _require(self.residual_quantiles == sorted(self.residual_quantiles), "residual_quantiles must ascend")
        return self

    def _check_own_point(self) -> None:
        """Predictions come from the path, so an edit to `coefficients` alone must not pass unnoticed."""
        point = self.path.coefficients[self.index]
        own = {self.feature_names[index]: value for index, value in zip(point.indices, point.values, strict=True)}
        agree = own.keys() == self.coefficients.keys() and all(math.isclose(own[n], self.coefficients[n]) for n in own)
        _require(agree, "coefficients disagrees with the path at lambda")
        _require(math.isclose(self.intercept, self.path.intercepts[self.index]), "intercept disagrees with the path")
        _require(self.standardized_coefficients.keys() == own.keys(), "standardized_coefficients names other features")
        _require(self.selection.keys() <= own.keys(), "selection names a feature that was not selected")


class ModelSummary(ModelFacts):
    """A stored model, as lists show it."""

    model_id: str = Field(description="The model's id.")
    created_at: float = Field(description="When it was stored, in seconds since 1970.")
    target: str | None = Field(description="The column it predicts, if that had a name.")
    n_features: int = Field(description="The number of features.")
    n_nonzero: int = Field(description="The number of them that it uses.")


def seal(document: dict[str, Any], *, store: bool) -> NewModel:
    """Serialise a document, under a new id if it is to be stored. NaN becomes null."""
    model_id = new_id() if store else None
    facts = (field.alias or name for name, field in ModelFacts.model_fields.items())
    summary = {
        **{name: document[name] for name in facts},
        "target": document["inputs"]["target"],
        "n_features": len(document["feature_names"]),
        "n_nonzero": len(document["coefficients"]),
    }
    document = {"model_id": model_id, **document} if store else document
    return NewModel(model_id, *(orjson.dumps(part, option=orjson.OPT_SERIALIZE_NUMPY) for part in (summary, document)))


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)
