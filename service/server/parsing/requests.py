"""What each request takes: the options of the library, and those that only a store gives a meaning to."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from service.model.document import ModelDocument
from service.model.references import Name
from service.options import FitAndWriteOptions, PointOptions, PredictOptions, ReadOptions, ScoreOptions

_Promote = Annotated[bool | None, Field(description="False leaves the name's current version as it is. Default true.")]


class ColumnsRequest(ReadOptions):
    """Asks what a file holds."""


class FitRequest(FitAndWriteOptions):
    """Asks for a fit."""

    store: bool | None = Field(None, description="False keeps nothing and returns no `model_id`. Default true.")
    name: Name | None = Field(None, description="Stores the model as this name's next version.")
    promote: _Promote = None

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.name is not None and self.store is False:
            raise ValueError("name cannot be combined with store=false")
        if self.promote is not None and self.name is None:
            raise ValueError("promote needs a name")
        return self


class ImportedModel(ModelDocument):
    """A model to store. If it has a `name`, it becomes that name's next version."""

    promote: _Promote = None


class Switch(BaseModel):
    """Asks for another version of a name."""

    model_config = ConfigDict(extra="forbid")

    version: int | None = Field(None, ge=1, lt=2**31, description="The version to make current.")
    model_id: str | None = Field(
        None, description="In its place, a model's id; one without a name becomes the next version."
    )

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if (self.version is None) == (self.model_id is None):
            raise ValueError("give either version or model_id")
        return self


class ModelRequest(PointOptions):
    """Names a model, or brings one."""

    model_id: str | None = Field(None, description="A stored model: its id, its name, or `name@3` for one version.")
    model: ModelDocument | None = Field(None, description="An answer of `/fit`, in place of `model_id`.")

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if (self.model_id is None) == (self.model is None):
            raise ValueError("give either model_id or model")
        return self


class PredictRequest(PredictOptions, ModelRequest):
    """Asks for predictions."""


class ScoreRequest(ScoreOptions, ModelRequest):
    """Asks how well a model predicts known targets."""
