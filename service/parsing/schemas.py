"""The options of each request, the same in JSON and in a form. None means the default.

Ranges and contradictions among the fit's options are checked by `solver.Options`.
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from service.models.document import ModelDocument
from service.tables import ColumnOptions, ReadOptions
from solver.options import Selection


def _keep_array(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, np.ndarray) else validate(value)


# A long list of JSON numbers arrives as a NumPy array, already checked, and stays one.
_FIRST_FAULT, _OR_ARRAY = Field(fail_fast=True), WrapValidator(_keep_array)
Numbers = Annotated[list[float], _FIRST_FAULT, _OR_ARRAY]
Targets = Annotated[list[float | None], _FIRST_FAULT, _OR_ARRAY]
Positions = Annotated[list[Annotated[int, Field(ge=0, le=2**53)]], _FIRST_FAULT, _OR_ARRAY]
Labels = Annotated[list[Annotated[float | str, Field(union_mode="left_to_right")]], _FIRST_FAULT]
Names = Annotated[list[str], _FIRST_FAULT]

_CLOSED = ConfigDict(extra="forbid", allow_inf_nan=False)


class CsrMatrix(BaseModel):
    """A sparse matrix in compressed sparse row form, as SciPy's `csr_array` holds it."""

    model_config = _CLOSED

    shape: Positions = Field(min_length=2, max_length=2, description="The numbers of rows and of columns.")
    indptr: Positions = Field(description="Row i holds the entries from `indptr[i]` up to `indptr[i + 1]`.")
    indices: Positions = Field(description="Each entry's column, from 0.")
    data: Numbers = Field(description="Each entry's value.")


class TableRequest(ReadOptions):
    """A request that carries a table, as `X` or as `file`."""

    model_config = _CLOSED

    columns: Names | None = Field(None, description="The names of the columns of `X`; by default x0, x1, …")


class ColumnsRequest(TableRequest):
    """Asks what a file holds."""


class FitRequest(TableRequest, ColumnOptions):
    """Asks for a fit."""

    source: str | None = Field(
        None,
        max_length=4096,
        description="In place of `X` or `file`: the path, glob or `s3://` URL of Parquet or CSV files to stream. "
        "It must lie under `LASSO_SOURCE_ROOTS`.",
    )
    y: Targets | None = Field(None, description="The target, one per row; a row whose target is null is dropped.")
    store: bool | None = Field(None, description="False keeps nothing and returns no `model_id`. Default true.")

    lambda_: float | None = Field(
        None, alias="lambda", description="Fit at exactly this λ, without cross-validation; 0 is least squares."
    )
    lambdas: Numbers | None = Field(None, description="The grid of λ, in place of the default one.")
    n_lambdas: int | None = Field(None, description="The number of points on the grid. Default 100.")
    lambda_min_ratio: float | None = Field(
        None,
        description="The grid's end as a share of λmax. Default 1e-4 with more rows than features, else 1e-2; "
        "lower if a ridge term needs it.",
    )
    select: Selection | None = Field(
        None,
        description="How λ is chosen: the least cross-validated error (`min`, the default), the largest λ within "
        "one standard error of it (`1se`), or an information criterion (`aic`, `bic`).",
    )
    max_features: int | None = Field(None, description="The model never has more non-zero coefficients than this.")
    l1_budget: float | None = Field(
        None, description="Solve the constrained form, Σ f·s·|β| ≤ this, exactly; the answer reports its λ."
    )
    exact_path: bool | None = Field(
        None, description="Add every knot to the path, so that predictions are exact at any λ. Default false."
    )
    relax: bool | None = Field(
        None, description="Blend with the unpenalised refit on each support, by cross-validation. Default false."
    )

    cv_folds: int | None = Field(None, description="The number of folds. Default 10, or the rows if fewer.")
    seed: int | None = Field(None, description="Seeds the shuffling of rows into folds. Default 0.")
    fold_ids: Labels | None = Field(None, description="Each row's fold, in place of shuffled ones; −1 is never tested.")
    weights: Numbers | None = Field(None, description="Each row's weight, 0 or more.")
    standardize: bool | None = Field(None, description="Penalise standardised coefficients. Default true.")
    fit_intercept: bool | None = Field(None, description="Fit an unpenalised intercept. Default true.")
    tol: float | None = Field(None, description="The largest `kkt_violation` that counts as converged. Default 1e-5.")

    l1_ratio: float | None = Field(None, description="The penalty's L1 share: 1, the default, is lasso; 0 is ridge.")
    l1_ratios: list[float] | None = Field(None, max_length=100, description="L1 shares to cross-validate.")
    penalty_factors: dict[str, float] | None = Field(
        None, description="Name → factor on its penalty, 1 by default; 0 keeps a column in, unpenalised."
    )
    positive: bool | None = Field(None, description="Allow no negative coefficient. Default false.")
    lower_bounds: dict[str, float] | None = Field(None, description="Name → least coefficient, 0 or less.")
    upper_bounds: dict[str, float] | None = Field(None, description="Name → greatest coefficient, 0 or more.")


class ModelRequest(TableRequest):
    """Applies a model, at one point of its path, to a table."""

    model_id: str | None = Field(None, description="A stored model.")
    model: ModelDocument | None = Field(None, description="A whole answer of `/fit`, in place of `model_id`.")
    lambda_: float | None = Field(
        None, alias="lambda", description="A λ on the model's path, or between its points if the path is exact."
    )
    select: Literal["min", "1se"] | None = Field(None, description="Use the λ that this rule chose.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.model_id is None) == (self.model is None):
            raise ValueError("give either model_id or model")
        if self.lambda_ is not None and self.select is not None:
            raise ValueError("lambda cannot be combined with select")
        return self


class PredictRequest(ModelRequest):
    """Asks for predictions."""

    interval: float | None = Field(
        None, gt=0, lt=1, description="Also give prediction intervals of this coverage, at the model's own λ only."
    )


class ScoreRequest(ModelRequest):
    """Asks how well a model predicts known targets."""

    y: Targets | None = Field(None, description="The target, one per row; a row whose target is null is dropped.")
    target: str | None = Field(None, description="The column that holds the target; by default the model's.")
    weights: Numbers | None = Field(None, description="Each row's weight; by default the model's weight column.")
