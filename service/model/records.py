"""The small records that a model document is made of."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, model_validator

from service.validation import Numbers, NumbersOrNulls
from solver.arrays import Floats
from solver.options import FamilyName
from solver.results import Level

Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """A part of a document. It never changes, and has no unknown field and no number that is not finite."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


def require(holds: object, message: str) -> None:
    """Refuse a record that is inconsistent."""
    if not holds:
        raise ValueError(message)


class Notice(Record):
    """Something the caller should know about a result."""

    code: str = Field(description="The kind of warning, for programs.", examples=["constant_column"])
    message: str = Field(description="The warning in words, with columns and counts, and what to do.")
    level: Level | None = Field(
        None, description="`note` for a routine choice, `doubt` for something to act on. Older models have none."
    )


class Calibration(Record):
    """The held-out rows in bins, by the predicted probability of the positive class, or else of the likeliest."""

    predicted: Numbers = Field(description="Each bin's mean probability.")
    observed: Numbers = Field(description="The share of its rows that were of that class.")
    shares: Numbers = Field(description="Its share of the weight.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.predicted) == len(self.observed) == len(self.shares) <= 100, "it needs up to 100 whole bins")
        require(all(((part >= 0) & (part < 1 + 1e-9)).all() for _, part in self), "its figures must lie in [0, 1]")
        return self


class Baseline(Record):
    """The cumulative hazard of the mean training row, at the model's λ."""

    times: Numbers = Field(description="The times at which it steps up, ascending.")
    hazards: Numbers = Field(description="Its value from each of them on.")
    end: float = Field(description="The last time at which any row was observed.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.times) == len(self.hazards), "times and hazards differ in length")
        rising = all((np.diff(part, prepend=0) >= 0).all() for part in (self.times, self.hazards))
        require(rising, "times and hazards must ascend from 0")
        return self


class CrossValidation(Record):
    """The held-out error along the path."""

    mse: NumbersOrNulls | None = Field(
        None, description="For `gaussian`: the mean of the folds' errors at each λ, weighted by fold weight."
    )
    mse_se: NumbersOrNulls | None = Field(None, description="Its standard error at each λ; null with a single fold.")
    deviance: NumbersOrNulls | None = Field(None, description="For the other families: likewise, the mean deviance.")
    deviance_se: NumbersOrNulls | None = Field(None, description="Its standard error.")
    r2: float | None = Field(
        description="The share of the deviance explained out of fold, at the model's λ; null if the target is constant."
    )
    auc: Share | None = Field(None, description="For `binomial`: the area under the ROC curve, likewise.")
    accuracy: Share | None = Field(None, description="For classes: the share of rows labelled rightly, likewise.")
    concordance: Share | None = Field(None, description="For `cox`: Harrell's C, likewise.")
    mae: NonNegativeFloat | None = Field(None, description="For counts and amounts: the mean absolute error, likewise.")
    calibration: Calibration | None = None
    lambda_min: float = Field(description="The λ with the least error.")
    lambda_1se: float = Field(description="The largest λ within one standard error of the least error.")
    n_folds: int = Field(ge=1, description="The number of folds.")

    def curve(self, family: FamilyName) -> tuple[Floats, Floats]:
        """The error at each λ and its standard error, by whichever name the family has them."""
        errors, spreads = (self.mse, self.mse_se) if family == "gaussian" else (self.deviance, self.deviance_se)
        if errors is None or spreads is None:
            raise ValueError("cv needs mse and mse_se for family gaussian, and deviance and deviance_se for the others")
        return errors, spreads


class Stability(Record):
    """How one feature came to be selected."""

    fold_share: Share | None = Field(
        description="The share of folds that also chose it; null without folds. Folds share most of their rows, so "
        "noise can score highly."
    )
    probability: Share | None = Field(None, description="With `stability`: the share of half-samples that select it.")
    entered_at: NonNegativeFloat = Field(description="The last λ of the path before it first became non-zero.")
    stand_ins: list[str] = Field(description="Unselected features whose absolute correlation with it is above 0.95.")


class Provenance(Record):
    """How a model was made."""

    options: dict[str, Any] = Field(description="Those that were given, but for any with a value for each row.")
    file_name: str | None = Field(description="The name of the file that was fitted, if it had one.")
    data_sha256: str | None = Field(description="Of that file, or of a JSON request's `X` and `y`; otherwise null.")
    created_at: float = Field(description="When it was fitted, in seconds since 1970.")
    service_version: str = Field(description="The release that fitted it.")


class Figures(Record):
    """How well a model predicts some rows."""

    n_samples: int = Field(description="The number of rows scored.")
    r2: float | None = Field(
        description="The share of the deviance explained; null if the target is constant.", examples=[0.36]
    )
    deviance: float = Field(description="The mean deviance.")
    mse: float | None = Field(None, description="For `gaussian`: the same, which is the mean squared error.")
    mae: float | None = Field(None, description="For numbers, counts and amounts: the mean absolute error.")
    auc: float | None = Field(None, description="For `binomial`: the area under the ROC curve; null with one class.")
    accuracy: float | None = Field(None, description="For classes: the share of rows whose likeliest class is right.")
    concordance: float | None = Field(None, description="For `cox`: Harrell's C; null if no two rows compare.")
