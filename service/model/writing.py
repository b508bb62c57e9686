"""A document as JSON, and the splicing of its path into and out of that text.

The JSON of every release has no spaces, and has `inputs` right after `path`, which begins with `exact` and ends with
its points. No string can imitate these marks, because its quotes are escaped, and no earlier field can hold them.
"""

import io
from collections.abc import Iterable
from functools import cache
from typing import Any

import orjson
from pydantic import BaseModel

from service.model.document import ModelDocument
from service.model.path import SinglePoint
from service.model.points import PathPoint

# These fields are left out of a document that they do not apply to.
_WHERE_THEY_APPLY = frozenset(
    {
        "model_id",
        "tweedie_power",
        "classes",
        "class_intercepts",
        "centres",
        "baseline",
        "exposure_column",
        "event_column",
    }
    | {"na_default", "units", "encoding", "level", "calendar", "terms", "log_target"}
    | {"probability", "stable_features", "false_stable_bound"}
    | {"name", "version", "metadata", "provenance", "holdout", "mae", "added_means"}
    | {"mse", "mse_se", "deviance", "deviance_se", "auc", "accuracy", "concordance", "calibration"}
)

_PATH, _AFTER_PATH = b',"path":{"exact":', b',"inputs":{"columns":'
_AFTER_POINTS = b"]}" + _AFTER_PATH
_ARRAYS = orjson.OPT_SERIALIZE_NUMPY

_JSON_PER_VALUE = 24
_JSON_PER_TERM = 400
_JSON_PER_STEP = 50  # of a baseline: a time and a hazard
_JSON_PER_FEATURE = 140  # its figures, and as many again if it is selected


def outline(model: ModelDocument) -> bytes:
    """The document with an empty list for its path's points. NaN becomes null."""
    fields = _fields(model)
    if isinstance(model.known_path, SinglePoint):
        del fields["path"]
    else:
        fields["path"] = _fields(model.known_path) | {"coefficients": []}
    return orjson.dumps(fields, default=_fields, option=_ARRAYS)


def with_points(text: bytes, points: Iterable[PathPoint]) -> bytes:
    """An outline filled in. The points are taken one at a time, so that only the text is ever whole in memory."""
    place, whole = text.index(_AFTER_POINTS), io.BytesIO()
    whole.write(memoryview(text)[:place])
    for at, point in enumerate(points):
        whole.writelines((b"," * (at > 0), orjson.dumps(point, option=_ARRAYS)))
    whole.write(memoryview(text)[place:])
    return whole.getvalue()


def without_path(text: bytes) -> bytes:
    """A document or an outline, less any path."""
    end = text.index(_AFTER_PATH)
    start = text.find(_PATH, 0, end)
    return text if start < 0 else b"".join((memoryview(text)[:start], memoryview(text)[end:]))


def points_size(model: ModelDocument) -> int:
    """About the length that the points add to the outline, and no less."""
    return (_JSON_PER_VALUE + len(f"{model.width},")) * model.n_coefficients


def outline_size(model: ModelDocument) -> int:
    """About the length of the outline, and no less."""
    names = model.feature_names
    mentions = (name for own, trust in model.selection.items() for name in (own, own, own, *trust.stand_ins))
    figures = _JSON_PER_FEATURE * (len(names) + len(model.selection))
    figures += _JSON_PER_STEP * len(model.baseline.times) if model.baseline else 0
    figures += _JSON_PER_TERM * len(model.inputs.terms or ())
    pooled = (column.get("other", []) for column in model.inputs.columns if column["kind"] == "category")
    figures += sum(len(level or "") + 8 for levels in pooled for level in levels)
    figures += len(orjson.dumps([model.provenance, model.metadata], default=_fields))
    return figures + 2 * len("".join(names).encode()) + sum(len(name) + 4 for name in mentions)


def _fields(record: BaseModel) -> dict[str, Any]:
    values = vars(record)
    return {key: values[name] for name, key, always in _keys(type(record)) if always or values[name] is not None}


@cache
def _keys(schema: type[BaseModel]) -> list[tuple[str, str, bool]]:
    """Each field's name, its key in JSON, and whether it is written even if it is null."""
    return [(name, field.alias or name, name not in _WHERE_THEY_APPLY) for name, field in schema.model_fields.items()]
