"""The shapes of the answers, for the spec. Routes build them as plain data, which serialises faster."""

from typing import Literal

from pydantic import BaseModel, Field

from service.data.columns.response import Label
from service.model.document import ModelSummary, Notice
from service.server.problems import Problem
from service.server.store import Status


class Predictions(BaseModel):
    """One prediction for each row, in order."""

    predictions: list[float] = Field(
        description="The mean; the probability of the positive class, or else of the likeliest; for `cox`, "
        "the risk relative to the mean training row.",
        examples=[[151.9, 72.4]],
    )
    lambda_: float = Field(alias="lambda", description="The λ of the model that made them.")
    labels: list[Label] | None = Field(None, description="For classes: each row's label.")
    probabilities: list[list[float]] | None = Field(
        None, description="For classes: each row's, in the order of `classes`."
    )
    survival: list[list[float]] | None = Field(
        None, description="With `times`: each row's chance to pass each of them."
    )
    lower: list[float] | None = Field(None, description="With `interval`, each interval's lower end.")
    upper: list[float] | None = Field(None, description="With `interval`, each interval's upper end.")
    out_of_range: list[bool] | None = Field(
        None, description="For each row, whether a column that the model uses lies far outside its training range."
    )
    warnings: list[Notice] = Field(description="Missing values, unseen levels and other choices made for the caller.")


class PathScores(BaseModel):
    """The error at every λ of the path."""

    lambdas: list[float] = Field(description="The values of λ.")
    deviance: list[float] = Field(description="The mean deviance at each.")
    mse: list[float] | None = Field(None, description="For `gaussian`: the same, which is the mean squared error.")
    r2: list[float | None] = Field(
        description="The share of the deviance explained at each; null if the target is constant."
    )


class Scores(BaseModel):
    """How well a model predicts the rows it was given."""

    lambda_: float = Field(alias="lambda", description="The λ that the single figures are for.")
    n_samples: int = Field(description="The number of rows scored.")
    r2: float | None = Field(
        description="The share of the deviance explained; null if the target is constant.", examples=[0.36]
    )
    deviance: float = Field(description="The mean deviance.")
    mse: float | None = Field(None, description="For `gaussian`: the same, which is the mean squared error.")
    mae: float | None = Field(None, description="For `gaussian`: the mean absolute error.")
    auc: float | None = Field(None, description="For `binomial`: the area under the ROC curve; null with one class.")
    accuracy: float | None = Field(None, description="For classes: the share of rows whose likeliest class is right.")
    concordance: float | None = Field(None, description="For `cox`: Harrell's C; null if no two rows compare.")
    path: PathScores | None = Field(description="Null, with a warning, if the table lacks a column that it needs.")
    best_lambda: float | None = Field(description="The λ of the path with the least error on these rows.")
    warnings: list[Notice] = Field(description="Dropped rows, unseen levels and other choices made for the caller.")


class ModelPage(BaseModel):
    """Some of the caller's models, newest first."""

    models: list[ModelSummary] = Field(description="The models.")
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.")


class Job(BaseModel):
    """A fit that runs in the background."""

    job_id: str = Field(description="The job's id.")
    status: Status = Field(description="Where it stands; the last three are final.")
    progress: float = Field(description="The share of the fit that is done, from 0 to 1.", examples=[0.4])
    created_at: float = Field(description="When it was accepted, in seconds since 1970.")
    model_id: str | None = Field(description="The model, once the job has succeeded.")
    error: Problem | None = Field(description="The reason, if it failed.")


class Health(BaseModel):
    """A probe's answer."""

    status: Literal["ok"] = Field(description="Always `ok`; a failure is a 503.")
