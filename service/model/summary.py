"""What lists show of a stored model. It is kept beside the document, so that listing reads no document."""

from typing import Any

import orjson
from pydantic import Field

from service.model.document import ModelDocument, ModelFacts
from solver.options import FamilyName


class ModelSummary(ModelFacts):
    """A stored model, as lists show it."""

    model_id: str = Field(description="The model's id.")
    created_at: float = Field(description="When it was stored, in seconds since 1970.")
    name: str | None = Field(description="The name that it is stored under, if any.")
    version: int | None = Field(description="Its number among that name's versions.")
    current: bool = Field(description="Whether it is the version that the name stands for.")
    size_bytes: int = Field(description="The room that it takes in the store.")
    family: FamilyName = Field(description="The kind of target.")
    file_name: str | None = Field(description="The file that it was fitted to, if known.")
    cv_r2: float | None = Field(description="The cross-validated `r2`, if known.")
    holdout_r2: float | None = Field(description="The `r2` on its holdout, if it had one.")
    metadata: dict[str, str] = Field(description="The caller's own text.")
    target: str | None = Field(description="The column it predicts, if that had a name.")
    n_features: int = Field(description="The number of features.")
    n_nonzero: int = Field(description="The number of them that it uses.")


def summary_json(model: ModelDocument) -> bytes:
    """The fields of a summary that the document settles."""
    facts = {field.alias or name: getattr(model, name) for name, field in ModelFacts.model_fields.items()}
    counts = {"n_features": len(model.feature_names), "n_nonzero": len(model.coefficients)}
    scores = {"cv_r2": model.cv and model.cv.r2, "holdout_r2": model.holdout and model.holdout.r2}
    origin = {"file_name": model.provenance and model.provenance.file_name, "metadata": model.metadata or {}}
    return orjson.dumps({**facts, "target": model.inputs.target, "family": model.family, **counts, **scores, **origin})


def read_summary(text: bytes) -> dict[str, Any]:
    """What `summary_json` wrote, in this release or in the first, which had only Gaussian models."""
    unknown: dict[str, Any] = {
        "family": "gaussian",
        "file_name": None,
        "cv_r2": None,
        "holdout_r2": None,
        "metadata": {},
    }
    return unknown | dict(orjson.loads(text))
