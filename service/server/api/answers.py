"""The shapes of the answers, for the spec. Routes build them as plain data, which serialises faster."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from service.data.columns.response import Label
from service.model.records import Figures, Notice
from service.model.summary import ModelSummary
from service.server.problems import Problem
from service.server.store import Status

_Used = Annotated[str | None, Field(description="The stored model that answered; absent for one that came inline.")]


class Predictions(BaseModel):
    """One prediction for each row, in order."""

    predictions: list[float] = Field(
        description="The mean; the probability of the positive class, or else of the likeliest; for `cox`, "
        "the risk relative to the mean training row.",
        examples=[[151.9, 72.4]],
    )
    lambda_: float = Field(alias="lambda", description="The λ of the model that made them.")
    model_id: _Used = None
    kept: dict[str, list[bool | int | float | str | None]] | None = Field(
        None, description="With `keep`: each of those columns, as it came."
    )
    baseline: float | list[float] | None = Field(
        None, description="With `explain`: the training rows' mean linear predictor; for `multinomial`, each class's."
    )
    contributions: list[dict[str, float | None]] | None = Field(
        None, description="With `explain`: for each row, what each column or pair of columns adds to `baseline`."
    )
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


class Scores(Figures):
    """How well a model predicts the rows it was given."""

    model_config = ConfigDict(extra="ignore")

    model_id: _Used = None
    lambda_: float = Field(alias="lambda", description="The λ that the single figures are for.")
    path: PathScores | None = Field(description="Null, with a warning, if the table lacks a column that it needs.")
    best_lambda: float | None = Field(description="The λ of the path with the least error on these rows.")
    warnings: list[Notice] = Field(description="Dropped rows, unseen levels and other choices made for the caller.")


class ModelPage(BaseModel):
    """Some of the caller's models, newest first."""

    models: list[ModelSummary] = Field(description="The models.")
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.")


class NameSummary(BaseModel):
    """A name, and the model that it stands for."""

    name: str = Field(description="The name.")
    version: int | None = Field(description="Its current version; null if none has been promoted.")
    model_id: str | None = Field(description="That version's id.")
    n_versions: int = Field(description="How many versions it has.")


class NameHistory(NameSummary):
    """A name and its versions."""

    versions: list[ModelSummary] = Field(description="Newest first.")


class NamePage(BaseModel):
    """Some of the caller's names, in order."""

    names: list[NameSummary] = Field(description="The names.")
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
