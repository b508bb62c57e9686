"""What each request takes: the options of the library, and those that only a store gives a meaning to."""

from typing import Self

from pydantic import Field, model_validator

from service.model.document import ModelDocument
from service.options import FitOptions, PointOptions, PredictOptions, ReadOptions, ScoreOptions


class ColumnsRequest(ReadOptions):
    """Asks what a file holds."""


class FitRequest(FitOptions):
    """Asks for a fit."""

    store: bool | None = Field(None, description="False keeps nothing and returns no `model_id`. Default true.")


class ModelRequest(PointOptions):
    """Names a model, or brings one."""

    model_id: str | None = Field(None, description="A stored model.")
    model: ModelDocument | None = Field(None, description="A whole answer of `/fit`, in place of `model_id`.")

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if (self.model_id is None) == (self.model is None):
            raise ValueError("give either model_id or model")
        return self


class PredictRequest(PredictOptions, ModelRequest):
    """Asks for predictions."""


class ScoreRequest(ScoreOptions, ModelRequest):
    """Asks how well a model predicts known targets."""
